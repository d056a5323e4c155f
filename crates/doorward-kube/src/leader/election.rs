//! Whether a replica may claim the Lease, from what it has seen of it.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

/// Repeats `leaseTransitions`. An earlier release does not write it, and so shows that it has led.
const TERM_ANNOTATION: &str = "doorward.dev/term";

/// An unbroken time in which one replica leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// When it was won.
    pub began: Instant,
    /// When it ends, unless the Lease is renewed.
    pub ends: Instant,
}

/// One candidate's view of the Lease.
pub struct Election {
    identity: String,
    duration: Duration,
    /// The last record, and when this replica first saw it.
    seen: Option<(LeaseSpec, Instant)>,
    is_of_earlier_release: bool,
}

impl Election {
    /// `duration` is how long the others wait for a silent leader.
    pub fn new(identity: String, duration: Duration) -> Self {
        Self { identity, duration, seen: None, is_of_earlier_release: false }
    }

    /// The Lease to write, unless another replica may still be leading.
    ///
    /// Replicas of an earlier release cannot answer what this one registers, and nothing lists them.
    /// But each takes a free Lease at once. So after one has led, the Lease is left free for its whole
    /// duration, and only if nobody takes it are they all gone.
    pub fn claim(&mut self, mut lease: Lease, now: Instant) -> Option<Lease> {
        // Deleting the Lease does not end its holder's term, so the last record seen still counts.
        if let Some(stored) = &lease.spec
            && self.seen.as_ref().is_none_or(|(record, _)| record != stored)
        {
            self.seen = Some((stored.clone(), now));
            self.is_of_earlier_release =
                lease.annotations().get(TERM_ANNOTATION) != Some(&term_of(stored));
        }
        let (record, since) = self.seen.clone().unwrap_or((LeaseSpec::default(), now));
        let holder = record.holder_identity.as_deref().unwrap_or_default();
        let held_for = record.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        let held_for = held_for.map_or(self.duration, Duration::from_secs);
        let waits = [!holder.is_empty() && holder != self.identity, self.is_of_earlier_release];
        if now - since < waits.into_iter().filter(|waits| *waits).map(|_| held_for).sum() {
            return None;
        }
        let record = self.renewed(record);
        lease.annotations_mut().insert(TERM_ANNOTATION.to_owned(), term_of(&record));
        Some(Lease { spec: Some(record), ..lease })
    }

    /// The term after a claim that was begun at `sent` has been stored.
    pub fn won(&self, earlier: Option<Term>, sent: Instant, now: Instant) -> Term {
        let began = earlier.filter(|term| now < term.ends).map_or(now, |term| term.began);
        Term { began, ends: sent + self.duration * 2 / 3 }
    }

    /// The times are for people, and to make each record differ from the last.
    fn renewed(&self, mut record: LeaseSpec) -> LeaseSpec {
        record.renew_time = Some(MicroTime(Timestamp::now()));
        record.lease_duration_seconds = Some(self.duration.as_secs_f64().ceil() as i32);
        if record.holder_identity.as_ref() != Some(&self.identity) {
            record.holder_identity = Some(self.identity.clone());
            record.acquire_time = record.renew_time.clone();
            record.lease_transitions =
                Some(record.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        record
    }
}

fn term_of(record: &LeaseSpec) -> String {
    record.lease_transitions.unwrap_or_default().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn held(renewed: &str) -> Lease {
        let mut other = Election::new("other".into(), 30 * SECOND);
        let mut lease = other.claim(Lease::default(), Instant::now()).unwrap();
        lease.spec.as_mut().unwrap().renew_time = Some(MicroTime(renewed.parse().unwrap()));
        lease
    }

    fn candidate() -> (Election, Instant) {
        (Election::new("me".into(), 15 * SECOND), Instant::now())
    }

    #[test]
    fn the_holders_clock_does_not_matter_but_its_duration_does() {
        for lease in [held("1999-01-01T00:00:00Z"), held("2999-01-01T00:00:00Z")] {
            let (mut election, start) = candidate();
            assert_eq!(election.claim(lease.clone(), start), None);
            assert_eq!(election.claim(lease.clone(), start + 29 * SECOND), None);
            let claim = election.claim(lease, start + 30 * SECOND).unwrap();
            assert_eq!(claim.spec.unwrap().holder_identity.as_deref(), Some("me"));
        }
    }

    #[test]
    fn a_renewal_restarts_the_wait_and_a_deletion_does_not_end_it() {
        let (mut election, start) = candidate();
        assert_eq!(election.claim(held("2001-01-01T00:00:01Z"), start), None);
        assert_eq!(election.claim(held("2001-01-01T00:00:00Z"), start + 30 * SECOND), None);
        assert_eq!(election.claim(Lease::default(), start + 59 * SECOND), None);
        assert!(election.claim(Lease::default(), start + 60 * SECOND).is_some());
    }

    #[test]
    fn a_released_lease_is_taken_at_once_unless_an_earlier_release_held_it() {
        let mut lease = held("2001-01-01T00:00:00Z");
        lease.spec.as_mut().unwrap().holder_identity = None;
        let (mut election, start) = candidate();
        assert!(election.claim(lease.clone(), start).is_some());

        lease.spec.as_mut().unwrap().lease_transitions = Some(1);
        assert_eq!(election.claim(lease.clone(), start), None);
        assert_eq!(election.claim(lease.clone(), start + 29 * SECOND), None);
        assert!(election.claim(lease, start + 30 * SECOND).is_some());
    }

    #[test]
    fn a_term_that_has_lapsed_is_not_extended() {
        let (election, start) = candidate();
        let first = election.won(None, start, start);
        let at =
            |second| election.won(Some(first), start + second * SECOND, start + second * SECOND);
        assert_eq!([at(9).began, at(10).began], [start, start + 10 * SECOND]);
    }
}
