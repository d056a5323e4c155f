//! Keeps an outage from flooding the log.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_secs(10);

/// Lets one log line through for each key in ten seconds. Keys must come from a small set.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<String, (Instant, u64)>>);

impl Throttle {
    /// If the line is to be logged, how many were held back since the last one.
    pub fn admit(&self, key: &str) -> Option<u64> {
        let mut lines = self.0.lock();
        match lines.get_mut(key) {
            Some((logged, suppressed)) if logged.elapsed() < INTERVAL => {
                *suppressed += 1;
                None
            }
            _ => Some(
                lines
                    .insert(key.to_owned(), (Instant::now(), 0))
                    .map_or(0, |(_, suppressed)| suppressed),
            ),
        }
    }
}
