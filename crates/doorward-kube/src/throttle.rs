//! Spares an overloaded API server the reads that cannot wait for it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Error;

/// After fewer 429s in a row, the next read may well be served.
const TOLERATED: u32 = 3;

/// One read is let through this often, so that a review is refused only while the overload lasts.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// While the API server sheds every read, further ones fail at once with its last answer.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<Option<Shedding>>);

struct Shedding {
    in_a_row: u32,
    error: Error,
    next_read: Instant,
}

impl Throttle {
    pub(crate) fn admit(&self, now: Instant) -> Result<(), Error> {
        match self.0.lock().as_mut().filter(|it| it.in_a_row >= TOLERATED) {
            Some(shedding) if now < shedding.next_read => return Err(shedding.error.clone()),
            Some(shedding) => shedding.next_read = now + PROBE_INTERVAL,
            None => {}
        }
        Ok(())
    }

    pub(crate) fn record(&self, error: Option<&Error>, now: Instant) {
        let mut shedding = self.0.lock();
        let in_a_row = shedding.as_ref().map_or(1, |it| it.in_a_row.saturating_add(1));
        let shed = error.filter(|error| error.is(&[429])).cloned();
        *shedding = shed.map(|error| Shedding { in_a_row, error, next_read: now + PROBE_INTERVAL });
    }
}

#[cfg(test)]
mod tests {
    use http::StatusCode;

    use super::*;

    #[test]
    fn after_three_429s_one_read_a_second_passes_until_one_is_served() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        for _ in 0..3 {
            assert!(throttle.admit(now).is_ok());
            throttle.record(Some(&Error::status(StatusCode::TOO_MANY_REQUESTS, Some(8), b"")), now);
        }
        assert!(throttle.admit(now).unwrap_err().is(&[429]));
        let later = now + PROBE_INTERVAL;
        assert!(throttle.admit(later).is_ok() && throttle.admit(later).is_err());
        throttle.record(None, later);
        assert!(throttle.admit(later).is_ok());
    }
}
