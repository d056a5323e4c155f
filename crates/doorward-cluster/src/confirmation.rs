//! Chooses how to get an exact answer about a watched kind.
//!
//! A live read is quick, but a list costs the API server the whole kind. A freshness check of the cache
//! costs the same at any size, but on a quiet kind it takes a second.

use std::time::Duration;

use crate::cache::KindSize;

/// A list of this much takes milliseconds.
const SMALL: KindSize = KindSize { objects: 500, large_bytes: 1 << 20 };

/// A list of this much is still better than no answer.
const LISTABLE: KindSize = KindSize { objects: 5000, large_bytes: 16 << 20 };

/// More reads of one kind than this cost more than a check.
const MAX_READS: usize = 64;

/// A check takes at most the shortest watch and a third of another.
const CHECK_TIME: Duration = Duration::from_millis(1350);

/// The reads of one kind that a request waits for.
#[derive(Clone, Copy)]
pub(crate) struct PendingReads {
    pub(crate) reads: usize,
    /// Whether any of them is more than a read by name.
    pub(crate) lists: bool,
    pub(crate) time_left: Duration,
}

impl KindSize {
    pub(crate) fn is_small(self) -> bool {
        self.is_within(SMALL)
    }

    pub(crate) fn is_listable(self) -> bool {
        self.is_within(LISTABLE)
    }

    fn is_within(self, limit: Self) -> bool {
        self.objects <= limit.objects && self.large_bytes <= limit.large_bytes
    }
}

impl PendingReads {
    /// Whether a freshness check beats live reads. One that `is_quick` is likely to succeed in time.
    pub(crate) fn prefers_check(self, size: KindSize, is_quick: bool) -> bool {
        let is_costly = self.reads > MAX_READS || self.lists && !size.is_small();
        let is_too_large = self.lists && !size.is_listable();
        is_too_large || is_costly && is_quick && self.time_left >= CHECK_TIME
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE_LIST: PendingReads =
        PendingReads { reads: 1, lists: true, time_left: Duration::from_secs(2) };

    fn size(objects: usize, large_bytes: usize) -> KindSize {
        KindSize { objects, large_bytes }
    }

    #[test]
    fn only_a_small_kind_is_listed() {
        assert!(!ONE_LIST.prefers_check(size(500, 0), true));
        assert!(ONE_LIST.prefers_check(size(501, 0), true));
        assert!(ONE_LIST.prefers_check(size(3, 3 << 20), true));
    }

    #[test]
    fn a_few_names_are_read_at_any_size() {
        let names = |reads| PendingReads { reads, lists: false, ..ONE_LIST };
        assert!(!names(64).prefers_check(size(100_000, 1 << 30), true));
        assert!(names(65).prefers_check(size(1, 0), true));
    }

    #[test]
    fn a_list_replaces_a_check_that_may_fail_unless_it_is_too_large() {
        let hurried = PendingReads { time_left: Duration::from_millis(800), ..ONE_LIST };
        for (pending, is_quick) in [(hurried, true), (ONE_LIST, false)] {
            assert!(!pending.prefers_check(size(5000, 0), is_quick));
            assert!(pending.prefers_check(size(5001, 0), is_quick));
            assert!(pending.prefers_check(size(200, 200 << 20), is_quick));
        }
    }
}
