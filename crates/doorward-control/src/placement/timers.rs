//! How long each policy has been stored as it should be.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Whether the API servers have had time to load what is stored for a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Loading {
    /// It is not stored.
    Absent,
    /// It was stored a moment ago.
    Recent,
    /// It was there when this leader began, a moment ago.
    Inherited,
    Done,
}

/// By the key of a policy's version. A new leader starts every timer again.
pub(super) struct Timers {
    delay: Duration,
    /// `None` until the first observation. The flag is set for what that one found.
    running: Option<BTreeMap<String, (Instant, bool)>>,
}

impl Timers {
    pub(super) fn new(delay: Duration) -> Self {
        Self { delay, running: None }
    }

    /// Goes on timing `stored`, and forgets the rest.
    pub(super) fn observe<'k>(&mut self, stored: impl Iterator<Item = &'k str>, now: Instant) {
        let timer = |key: &str| match &self.running {
            Some(running) => (key.to_owned(), running.get(key).copied().unwrap_or((now, false))),
            None => (key.to_owned(), (now, true)),
        };
        self.running = Some(stored.map(timer).collect());
    }

    pub(super) fn start(&mut self, key: &str, now: Instant) {
        self.running.get_or_insert_default().insert(key.to_owned(), (now, false));
    }

    /// Stops a timer that has not run out.
    pub(super) fn cancel(&mut self, key: &str, now: Instant) {
        if self.loading(key, now) != Loading::Done {
            self.running.iter_mut().for_each(|running| _ = running.remove(key));
        }
    }

    pub(super) fn restart(&mut self, now: Instant) {
        self.running.iter_mut().flatten().for_each(|(_, timer)| *timer = (now, false));
    }

    pub(super) fn loading(&self, key: &str, now: Instant) -> Loading {
        match self.running.as_ref().and_then(|running| running.get(key)) {
            None => Loading::Absent,
            Some((since, _)) if now - *since >= self.delay => Loading::Done,
            Some((_, true)) => Loading::Inherited,
            Some((_, false)) => Loading::Recent,
        }
    }

    /// The time until the next timer runs out.
    pub(super) fn next_due(&self, now: Instant) -> Option<Duration> {
        let ends = self.running.iter().flatten().map(|(_, (since, _))| *since + self.delay);
        ends.filter(|end| *end > now).min().map(|end| end - now)
    }
}
