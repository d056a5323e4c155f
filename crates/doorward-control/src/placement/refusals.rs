//! What the API server has refused, so that it is not asked again at once.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The reasons, by a key for what was refused.
pub(crate) struct Refusals {
    retry_after: Duration,
    reasons: BTreeMap<String, (String, Instant)>,
}

impl Refusals {
    pub(crate) fn new(retry_after: Duration) -> Self {
        Self { retry_after, reasons: BTreeMap::new() }
    }

    /// Tells whether the refusal is news.
    pub(crate) fn record(&mut self, key: &str, reason: String, now: Instant) -> bool {
        self.reasons.insert(key.to_owned(), (reason, now)).is_none()
    }

    pub(crate) fn expire(&mut self, now: Instant) {
        self.reasons.retain(|_, (_, since)| now - *since < self.retry_after);
    }

    pub(crate) fn reason(&self, key: &str) -> Option<&str> {
        Some(&self.reasons.get(key)?.0)
    }
}
