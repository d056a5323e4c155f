//! Throttled logging, the text of errors, the redaction of tokens, and the registration of metrics.

use std::collections::HashMap;
use std::error::Error;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::registry::{Metric, Registry};

const INTERVAL: Duration = Duration::from_secs(10);

/// Keeps an outage from flooding the log: one line for each key in ten seconds. Keys must come from a
/// small set.
#[derive(Default)]
pub struct ThrottledLogger(Mutex<HashMap<String, (Instant, u64)>>);

impl ThrottledLogger {
    /// If the line is to be logged, how many were held back since the last one.
    pub fn admit(&self, key: &str) -> Option<u64> {
        let mut lines = self.0.lock();
        if let Some((_, suppressed)) = lines.get_mut(key).filter(|(at, _)| at.elapsed() < INTERVAL)
        {
            *suppressed += 1;
            return None;
        }
        Some(lines.insert(key.to_owned(), (Instant::now(), 0)).map_or(0, |(_, count)| count))
    }

    /// Logs a recurring failure with its causes.
    pub fn warn(&self, message: &str, error: &(dyn Error + 'static)) {
        if let Some(suppressed) = self.admit(message) {
            tracing::warn!(error = describe(error), suppressed, "{message}");
        }
    }
}

/// An error with its causes, leaving out those that it already quotes.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}

/// A new metric, which `registry` shows.
pub fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// `text` with the secret part of every token in a registered path left out. The API server quotes
/// the path when a call fails.
pub fn redact(text: &str) -> String {
    let words = text.split_inclusive(|it: char| !it.is_ascii_hexdigit());
    let redact = |word: &str| match word.trim_start_matches(|it: char| it.is_ascii_hexdigit()) {
        rest if word.len() - rest.len() >= 64 => format!("…{rest}"),
        _ => word.to_owned(),
    };
    words.map(redact).collect()
}
