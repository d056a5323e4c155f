//! How long a call may take.

use std::time::{Duration, Instant};

/// What the API server gives a webhook that sets no `timeoutSeconds`, and the most that one can set.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

/// The time that a call has.
#[derive(Clone, Copy)]
pub struct Deadline {
    /// When its head arrived.
    pub arrived: Instant,
    /// When its reply must be on its way.
    pub due: Instant,
}

impl Deadline {
    pub(crate) fn of(query: Option<&str>) -> Self {
        let arrived = Instant::now();
        Self { arrived, due: arrived + budget(query) }
    }
}

/// The time in which to answer a call with this query string. The API server rounds `timeout` up by
/// as much as a second, so that second may not exist.
fn budget(query: Option<&str>) -> Duration {
    let given = query.and_then(|query| query.split('&').find_map(|it| it.strip_prefix("timeout=")));
    let timeout = given.and_then(|timeout| humantime::parse_duration(timeout).ok());
    let timeout =
        timeout.filter(|it| !it.is_zero()).unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT);
    timeout.saturating_sub(Duration::from_secs(1)).max(timeout / 2)
}

#[cfg(test)]
mod tests {
    use super::budget;

    #[test]
    fn the_budget_is_a_second_less_or_half() {
        let millis = |query| budget(query).as_millis();
        assert_eq!(millis(Some("timeout=1s")), 500);
        assert_eq!(millis(Some("timeout=2s")), 1000);
        assert_eq!(millis(Some("a=b&timeout=10s")), 9000);
        assert_eq!(millis(Some("timeout=1h0m0s")), 29_000);
        for unusable in [None, Some("timeout=soon"), Some("timeout=0s"), Some("timeout=-1s")] {
            assert_eq!(millis(unusable), 9000);
        }
    }
}
