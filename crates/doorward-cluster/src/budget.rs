//! Counts the cached objects that a step looks at. CEL's cost counts only those that it is given, and a
//! list by label can look at a whole kind to give none.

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

    /// Whether the step may look at this many more.
    pub(crate) fn affords(&self, objects: usize) -> bool {
        self.seen.set(self.seen.get().saturating_add(objects));
        self.seen.get() <= BRIEF_OBJECTS
            || (self.effort == Effort::Full && Instant::now() < self.deadline)
    }

    /// Whether the step was refused something, and must start over with full effort.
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
        assert!(brief.affords(BRIEF_OBJECTS) && !brief.is_too_heavy());
        assert!(!brief.affords(1) && brief.is_too_heavy());

        assert!(ScanBudget::new(Effort::Full, much_later).affords(100_000));
        let late = ScanBudget::new(Effort::Full, Instant::now());
        assert!(!late.affords(100_000) && !late.is_too_heavy());
    }
}
