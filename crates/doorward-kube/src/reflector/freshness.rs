//! The freshness check of a watch cache.
//!
//! A quiet watch proves nothing: the connection may be dead. Nor does one that ends cleanly: an API
//! server that has lost etcd still ends its watches, and one with a backlog ends them with events
//! unsent. So heartbeats, which are consistent reads, go beside the watches. The cache is current when
//!
//! - it has reached the version that a heartbeat saw, or
//! - a heartbeat succeeded, and then a watch ran its length and was silent before it ended.
//!
//! It is then current as of the moment at which the heartbeat was *sent*, so a slow network makes the
//! cache older and never younger.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Enough for a few watches. Older heartbeats are of no use.
const MAX_PENDING: usize = 64;

/// A consistent read that succeeded.
#[derive(Clone, Copy)]
pub(super) struct Heartbeat {
    pub(super) sent: Instant,
    /// `None` if the server's versions are not numbers.
    pub(super) newest: Option<u64>,
}

impl Heartbeat {
    /// Whether the cluster has lost writes that were seen before this was sent. A watch from their
    /// version would be silent whatever happened.
    pub(super) fn is_behind(&self, seen_before: Option<u64>) -> bool {
        self.newest.zip(seen_before).is_some_and(|(newest, seen)| newest < seen)
    }
}

/// A watch that ended cleanly.
pub(super) struct Watch {
    /// How long it was to last.
    pub(super) length: Duration,
    pub(super) requested: Instant,
    pub(super) opened: Instant,
    pub(super) last_change: Instant,
    pub(super) ended: Instant,
}

impl Watch {
    /// A server that shuts down ends its watches early. And only silence at the very end counts: one
    /// before may have been a stall, with a backlog behind it.
    fn ended_idle(&self) -> bool {
        self.ended - self.opened >= self.length * 3 / 4
            && self.ended - self.last_change >= self.length / 4
    }

    /// A write that finished later may not have had the time to be sent.
    fn covers_writes_until(&self) -> Instant {
        self.requested + self.length * 2 / 3
    }
}

/// Each method takes one observation, and returns the moment as of which the cache is current, if
/// that has advanced.
pub(super) struct FreshnessCheck {
    /// The version that the cache has reached.
    pub(super) version: Option<u64>,
    /// The heartbeats that the cache is not yet known to have caught up with, oldest first.
    pending: VecDeque<Heartbeat>,
}

impl FreshnessCheck {
    pub(super) fn new(version: Option<u64>) -> Self {
        Self { version, pending: VecDeque::new() }
    }

    pub(super) fn heartbeat_answered(&mut self, heartbeat: Heartbeat) -> Option<Instant> {
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
        }
        self.pending.push_back(heartbeat);
        self.version_reached(self.version)
    }

    pub(super) fn version_reached(&mut self, version: Option<u64>) -> Option<Instant> {
        self.version = version;
        self.take_through(|heartbeat| heartbeat.newest.is_some() && version >= heartbeat.newest)
    }

    pub(super) fn watch_ended(&mut self, watch: &Watch) -> Option<Instant> {
        self.take_through(|heartbeat| {
            watch.ended_idle() && heartbeat.sent <= watch.covers_writes_until()
        })
    }

    fn take_through(&mut self, is_reached: impl Fn(&Heartbeat) -> bool) -> Option<Instant> {
        let last = self.pending.iter().rposition(is_reached)?;
        self.pending.drain(..=last).next_back().map(|heartbeat| heartbeat.sent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    enum Seen {
        /// The millisecond at which it was sent, and the version that it saw.
        Heartbeat(u64, u64),
        Version(u64),
        /// The milliseconds at which a 3 s watch was requested, opened, last changed and ended.
        End([u64; 4]),
    }
    use Seen::{End, Heartbeat as Beat, Version};

    /// The millisecond as of which each observation shows a cache at version 10 to be current.
    fn proves<const N: usize>(observations: [Seen; N]) -> [Option<u128>; N] {
        let (start, mut check) = (Instant::now(), FreshnessCheck::new(Some(10)));
        let at = |millis| start + Duration::from_millis(millis);
        let prove = |seen| match seen {
            Beat(sent, newest) => {
                check.heartbeat_answered(Heartbeat { sent: at(sent), newest: Some(newest) })
            }
            Version(version) => check.version_reached(Some(version)),
            End(times) => {
                let ([requested, opened, last_change, ended], length) =
                    (times.map(at), Duration::from_secs(3));
                check.watch_ended(&Watch { length, requested, opened, last_change, ended })
            }
        };
        observations.map(prove).map(|as_of| Some((as_of? - start).as_millis()))
    }

    #[test]
    fn silence_or_the_heartbeats_version_is_proof() {
        assert_eq!(proves([Beat(1500, 90), End([0, 5, 1400, 3005])]), [None, Some(1500)]);
        assert_eq!(proves([Beat(1500, 90), Version(89), Version(95)]), [None, None, Some(1500)]);
        assert_eq!(proves([Beat(1500, 10)]), [Some(1500)]);
    }

    #[test]
    fn silence_without_a_heartbeat_is_no_proof() {
        assert_eq!(proves([End([0, 5, 5, 3005])]), [None]);
    }

    #[test]
    fn a_heartbeat_late_in_a_watch_waits_for_the_next() {
        let seen =
            [Beat(1900, 90), Beat(2100, 91), End([0, 5, 5, 3005]), End([3005, 3010, 3010, 6010])];
        assert_eq!(proves(seen), [None, None, Some(1900), Some(2100)]);
    }

    #[test]
    fn a_slow_link_makes_the_cache_older() {
        let seen = [Beat(1500, 90), Beat(4500, 91), End([0, 4000, 4000, 7000])];
        assert_eq!(proves(seen), [None, None, Some(1500)]);
    }

    #[test]
    fn a_backlog_after_a_stall_is_no_proof() {
        assert_eq!(proves([Beat(1500, 90), Version(50), End([0, 5, 6000, 6001])]), [None; 3]);
    }

    #[test]
    fn a_watch_that_was_cut_short_is_no_proof_however_late_it_arrives() {
        assert_eq!(proves([Beat(1500, 90), End([0, 3000, 3000, 4000])]), [None; 2]);
    }

    #[test]
    fn a_busy_watch_that_lags_is_current_as_of_an_earlier_heartbeat() {
        assert_eq!(
            proves([Beat(1500, 90), Beat(4500, 190), Version(180)]),
            [None, None, Some(1500)]
        );
    }

    #[test]
    fn a_restored_cluster_is_noticed() {
        let heartbeat = Heartbeat { sent: Instant::now(), newest: Some(50) };
        assert!(heartbeat.is_behind(Some(51)));
        assert!(!heartbeat.is_behind(Some(50)) && !heartbeat.is_behind(None));
    }
}
