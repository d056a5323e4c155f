//! Counts the cached objects that a step scans. CEL's cost counts only the results, and a list by
//! a selector can scan many and find none.

use std::cell::Cell;
use std::time::Instant;

use doorward_core::Effort;

/// Selecting and sorting this many objects takes about a millisecond.
pub(crate) const BRIEF_OBJECTS: usize = 2000;

pub(crate) struct ScanBudget {
    effort: Effort,
    deadline: Instant,
    seen: Cell<usize>,
}

impl ScanBudget {
    pub(crate) fn new(effort: Effort, deadline: Instant) -> Self {
        Self { effort, deadline, seen: Cell::new(0) }
    }

    /// Counts this many more objects, and tells whether the step may scan them.
    pub(crate) fn try_spend(&self, objects: usize) -> bool {
        self.seen.set(self.seen.get().saturating_add(objects));
        self.seen.get() <= BRIEF_OBJECTS
            || (self.effort == Effort::Full && Instant::now() < self.deadline)
    }

    /// Whether the step went over its budget, and must start over with full effort.
    pub(crate) fn is_too_heavy(&self) -> bool {
        self.effort == Effort::Brief && self.seen.get() > BRIEF_OBJECTS
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_brief_step_ends_by_count_and_a_full_one_by_time() {
        let much_later = Instant::now() + Duration::from_secs(3600);
        let brief = ScanBudget::new(Effort::Brief, much_later);
        assert!(brief.try_spend(BRIEF_OBJECTS) && !brief.is_too_heavy());
        assert!(!brief.try_spend(1) && brief.is_too_heavy());

        assert!(ScanBudget::new(Effort::Full, much_later).try_spend(100_000));
        let late = ScanBudget::new(Effort::Full, Instant::now());
        assert!(!late.try_spend(100_000) && !late.is_too_heavy());
    }
}
