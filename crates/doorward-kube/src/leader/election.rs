//! Whether a replica may claim the Lease, from what it has seen of it.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

pub(super) struct Election {
    identity: String,
    duration: Duration,
    /// The last record, and when this replica first saw it.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Election {
    pub(super) fn new(identity: String, duration: Duration) -> Self {
        Self { identity, duration, seen: None }
    }

    /// The record to write, unless another replica may still be leading.
    pub(super) fn claim(&mut self, stored: Option<&LeaseSpec>, now: Instant) -> Option<LeaseSpec> {
        // Deleting the Lease does not end its holder's term, so the last record seen still counts.
        if let Some(stored) = stored
            && self.seen.as_ref().is_none_or(|(record, _)| record != stored)
        {
            self.seen = Some((stored.clone(), now));
        }
        let (record, since) = self.seen.clone().unwrap_or((LeaseSpec::default(), now));
        let holder = record.holder_identity.as_deref().unwrap_or_default();
        let held_for = record.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        let has_expired = now - since >= held_for.map_or(self.duration, Duration::from_secs);
        (holder.is_empty() || holder == self.identity || has_expired).then(|| self.renewed(record))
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

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn held(renewed: &str) -> LeaseSpec {
        LeaseSpec {
            holder_identity: Some("other".into()),
            lease_duration_seconds: Some(30),
            renew_time: Some(MicroTime(renewed.parse().unwrap())),
            ..LeaseSpec::default()
        }
    }

    #[test]
    fn the_holders_clock_does_not_matter_but_its_duration_does() {
        for record in [held("1999-01-01T00:00:00Z"), held("2999-01-01T00:00:00Z")] {
            let (mut election, start) = (Election::new("me".into(), 15 * SECOND), Instant::now());
            assert_eq!(election.claim(Some(&record), start), None);
            assert_eq!(election.claim(Some(&record), start + 29 * SECOND), None);
            let claim = election.claim(Some(&record), start + 30 * SECOND).unwrap();
            assert_eq!(claim.holder_identity.as_deref(), Some("me"));
        }
    }

    #[test]
    fn a_renewal_restarts_the_wait_and_a_deletion_does_not_end_it() {
        let (mut election, start) = (Election::new("me".into(), 15 * SECOND), Instant::now());
        assert_eq!(election.claim(Some(&held("2001-01-01T00:00:01Z")), start), None);
        assert_eq!(election.claim(Some(&held("2001-01-01T00:00:00Z")), start + 30 * SECOND), None);
        assert_eq!(election.claim(None, start + 59 * SECOND), None);
        assert!(election.claim(None, start + 60 * SECOND).is_some());
    }
}
