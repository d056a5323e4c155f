//! What shows that a cache is current.
//!
//! A quiet watch proves nothing: the link may be dead. Nor does one that ends cleanly: an API server
//! that has lost etcd still ends its watches, and one with a backlog ends them with events unsent. So
//! halfway through each short watch goes a heartbeat, a consistent read. The cache is current when
//!
//! - it has reached the version that a heartbeat saw, or
//! - the heartbeat succeeded, and the watch ran its length and was silent before it ended.
//!
//! It is then current as of the moment at which the heartbeat was *sent*, so a slow link makes the
//! cache older and never younger.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// A watch lasts a third of the bound, so older heartbeats than these could prove nothing of use.
const REMEMBERED: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Heartbeat {
    pub(crate) sent: Instant,
    /// `None` if the server's versions are not numbers.
    pub(crate) newest: Option<u64>,
}

impl Heartbeat {
    /// Whether the cluster has lost writes that were seen before this was sent. A watch from their
    /// version would be silent whatever happened.
    pub(crate) fn is_behind(&self, seen_before: Option<u64>) -> bool {
        self.newest.zip(seen_before).is_some_and(|(newest, seen)| newest < seen)
    }
}

/// A watch that ended cleanly.
pub(crate) struct Watch {
    /// How long it was to last.
    pub(crate) length: Duration,
    pub(crate) asked: Instant,
    pub(crate) opened: Instant,
    pub(crate) last_change: Instant,
    pub(crate) ended: Instant,
}

impl Watch {
    /// A server that shuts down ends its watches early. And only silence at the very end counts: one
    /// before may have been a stall, with a backlog behind it.
    fn fell_silent(&self) -> bool {
        self.ended - self.opened >= self.length * 3 / 4
            && self.ended - self.last_change >= self.length / 4
    }
}

/// The heartbeats that have proved nothing so far, oldest first.
#[derive(Default)]
pub(crate) struct Proof(VecDeque<Heartbeat>);

impl Proof {
    /// When the cache, which this watch has brought to `version`, was current, if that is news.
    pub(crate) fn current_as_of(
        &mut self,
        watch: &Watch,
        heartbeat: Heartbeat,
        version: Option<u64>,
    ) -> Option<Instant> {
        if watch.fell_silent() {
            self.0.clear();
            return Some(heartbeat.sent.min(watch.asked + watch.length / 2));
        }
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(heartbeat);
        let is_reached = |beat: &Heartbeat| beat.newest.is_some() && version >= beat.newest;
        let last_reached = self.0.iter().rposition(is_reached)?;
        self.0.drain(..=last_reached).next_back().map(|heartbeat| heartbeat.sent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which a 3 s watch was asked for, opened, last changed and ended; the
    /// version that its heartbeat saw; and the version that it reached.
    type Round = ([u64; 4], u64, u64);

    /// The millisecond as of which each round shows the cache to be current.
    fn proves(rounds: &[Round]) -> Vec<Option<u128>> {
        let (start, mut proof) = (Instant::now(), Proof::default());
        let prove = |&(times, newest, version): &Round| {
            let [asked, opened, last_change, ended] =
                times.map(|millis| start + Duration::from_millis(millis));
            let watch = Watch { length: Duration::from_secs(3), asked, opened, last_change, ended };
            let heartbeat = Heartbeat { sent: asked + watch.length / 2, newest: Some(newest) };
            Some((proof.current_as_of(&watch, heartbeat, Some(version))? - start).as_millis())
        };
        rounds.iter().map(prove).collect()
    }

    #[test]
    fn silence_or_the_heartbeats_version_is_proof() {
        assert_eq!(proves(&[([0, 5, 1400, 3005], 90, 10)]), [Some(1500)]);
        assert_eq!(proves(&[([0, 5, 3000, 3005], 90, 95)]), [Some(1500)]);
    }

    #[test]
    fn a_slow_link_makes_the_cache_older() {
        assert_eq!(proves(&[([0, 4000, 4000, 7000], 90, 10)]), [Some(1500)]);
    }

    #[test]
    fn a_backlog_after_a_stall_is_no_proof() {
        assert_eq!(proves(&[([0, 5, 6000, 6001], 90, 50)]), [None]);
    }

    #[test]
    fn a_watch_that_was_cut_short_is_no_proof_however_late_it_arrives() {
        assert_eq!(proves(&[([0, 3000, 3000, 4000], 90, 10)]), [None]);
    }

    #[test]
    fn a_busy_watch_that_lags_is_current_as_of_an_earlier_heartbeat() {
        let rounds = [([0, 5, 3000, 3000], 90, 80), ([3000, 3005, 6000, 6000], 190, 180)];
        assert_eq!(proves(&rounds), [None, Some(1500)]);
    }

    #[test]
    fn a_restored_cluster_is_noticed() {
        let heartbeat = Heartbeat { sent: Instant::now(), newest: Some(50) };
        assert!(heartbeat.is_behind(Some(51)));
        assert!(!heartbeat.is_behind(Some(50)) && !heartbeat.is_behind(None));
    }
}
