//! Chooses how to get an exact answer about a watched kind.
//!
//! A live read is quick, but a list costs the API server the whole kind. A freshness check of the cache
//! costs the same at any size, but on a quiet kind it takes a second.

use std::time::Duration;

use crate::cache::Extent;

/// A list of this much takes milliseconds.
const SMALL: Extent = Extent { population: 500, large_bytes: 1 << 20 };

/// A list of this much is still better than no answer.
const LISTABLE: Extent = Extent { population: 5000, large_bytes: 16 << 20 };

/// More reads of one kind than this cost more than a check.
const MAX_READS: usize = 64;

/// A check takes at most the shortest watch and a third of another.
const CHECK_TIME: Duration = Duration::from_millis(1350);

/// What one request needs of one kind.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    /// How many reads.
    pub(crate) reads: usize,
    /// Whether any of them is more than a read by name.
    pub(crate) lists: bool,
    pub(crate) time_left: Duration,
}

impl Extent {
    pub(crate) fn is_small(self) -> bool {
        self.is_within(SMALL)
    }

    pub(crate) fn is_listable(self) -> bool {
        self.is_within(LISTABLE)
    }

    fn is_within(self, limit: Self) -> bool {
        self.population <= limit.population && self.large_bytes <= limit.large_bytes
    }
}

impl Demand {
    /// `is_fresh` is whether the cache is within its bound, which makes a check likely to succeed.
    pub(crate) fn prefers_a_check(self, extent: Extent, is_fresh: bool) -> bool {
        let is_costly = self.reads > MAX_READS || self.lists && !extent.is_small();
        let is_hopeless = self.lists && !extent.is_listable();
        is_hopeless || is_costly && is_fresh && self.time_left >= CHECK_TIME
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE_LIST: Demand = Demand { reads: 1, lists: true, time_left: Duration::from_secs(2) };

    fn extent(population: usize, large_bytes: usize) -> Extent {
        Extent { population, large_bytes }
    }

    #[test]
    fn only_a_small_kind_is_listed() {
        assert!(!ONE_LIST.prefers_a_check(extent(500, 0), true));
        assert!(ONE_LIST.prefers_a_check(extent(501, 0), true));
        assert!(ONE_LIST.prefers_a_check(extent(3, 3 << 20), true));
    }

    #[test]
    fn a_few_names_are_read_at_any_size() {
        let names = |reads| Demand { reads, lists: false, ..ONE_LIST };
        assert!(!names(64).prefers_a_check(extent(100_000, 1 << 30), true));
        assert!(names(65).prefers_a_check(extent(1, 0), true));
    }

    #[test]
    fn a_list_stands_in_for_a_doubtful_check_unless_it_cannot_finish() {
        let hurried = Demand { time_left: Duration::from_millis(800), ..ONE_LIST };
        for (demand, is_fresh) in [(hurried, true), (ONE_LIST, false)] {
            assert!(!demand.prefers_a_check(extent(5000, 0), is_fresh));
            assert!(demand.prefers_a_check(extent(5001, 0), is_fresh));
            assert!(demand.prefers_a_check(extent(200, 200 << 20), is_fresh));
        }
    }
}
