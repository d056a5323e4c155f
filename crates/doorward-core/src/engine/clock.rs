//! When to stop evaluating.

use std::cell::Cell;
use std::time::Instant;

use super::Effort;

/// The clock ticks once for each policy, and once in about a thousand units of CEL cost. This many
/// ticks take a millisecond or two. Counting, unlike timing, does not take a busy machine for a
/// heavy request.
const BRIEF_TICKS: u32 = 100;

pub(super) struct Clock {
    deadline: Option<Instant>,
    effort: Effort,
    ticks: Cell<u32>,
    is_late: Cell<bool>,
}

impl Clock {
    pub(super) fn new(deadline: Option<Instant>, effort: Effort) -> Self {
        Self { deadline, effort, ticks: Cell::new(0), is_late: Cell::new(false) }
    }

    /// Whether evaluation must stop, at the deadline or to start over with full effort.
    pub(super) fn should_stop(&self) -> bool {
        self.ticks.set(self.ticks.get().saturating_add(1));
        // A brief effort that began in time is over soon enough.
        if self.effort == Effort::Full || self.ticks.get() == 1 {
            self.is_late.set(self.deadline.is_some_and(|deadline| Instant::now() >= deadline));
        }
        self.is_too_heavy() || self.is_late.get()
    }

    /// Whether the deadline has been seen to pass.
    pub(super) fn is_late(&self) -> bool {
        self.is_late.get()
    }

    pub(super) fn is_too_heavy(&self) -> bool {
        self.effort == Effort::Brief && self.ticks.get() > BRIEF_TICKS
    }
}
