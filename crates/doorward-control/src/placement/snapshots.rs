//! Decides which snapshots the prechecks have, and when they are replaced.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_plan::{Location, SnapshotError};

use super::Assignment;
use crate::registration::Configuration;

/// What all snapshots may take of the configuration, which etcd limits to 1.5 MiB.
const MAX_BYTES: usize = 256 << 10;
/// Every API server compiles each entry again whenever the configuration is written.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

/// By the key of a policy's version, its precheck with the objects that the leader has now.
pub type Snapshots = BTreeMap<String, Result<Arc<str>, SnapshotError>>;

/// The snapshots that are being registered.
#[derive(Default)]
pub(crate) struct CurrentSnapshots {
    snapshots: Arc<Snapshots>,
    /// When they were written. It is `None` from when they are taken up until then.
    written: Option<Instant>,
}

impl CurrentSnapshots {
    /// Takes up the `latest`, or gives the time until it will.
    pub(crate) fn update(&mut self, latest: &Arc<Snapshots>, now: Instant) -> Option<Duration> {
        if self.snapshots == *latest {
            return None;
        }
        let wait = self.written.map(|it| it + MIN_INTERVAL - now).filter(|it| !it.is_zero());
        if wait.is_none() {
            *self = Self { snapshots: Arc::clone(latest), written: None };
        }
        wait
    }

    pub(crate) fn record_written(&mut self, now: Instant) {
        self.written.get_or_insert(now);
    }

    /// Gives each precheck its snapshot, or moves the policy to the webhook. Until this leader has a copy of
    /// its own, the registered one stands. The smallest are fitted first, so that one which grows pushes out
    /// no other.
    pub(crate) fn fill(&self, all: &mut [Assignment<'_>], stored: Option<&Configuration>) {
        let mut found = Vec::new();
        for it in all.iter_mut().filter(|it| matches!(it.location, Location::Precheck(None))) {
            let registered = || stored?.precheck_of(&it.phase.member)?.map(Arc::from);
            match self.snapshots.get(&it.version.key).cloned().or_else(|| registered().map(Ok)) {
                Some(Ok(condition)) => {
                    found.push((condition.len() * it.phase.precheck_copies(), condition, it))
                }
                Some(Err(error)) => it.drop_snapshot(error),
                None => it.drop_snapshot(SnapshotError::Unusable(
                    "its snapshot has not been taken yet".to_owned(),
                )),
            }
        }
        found.sort_by_key(|(bytes, ..)| *bytes);
        let mut total = 0;
        for (bytes, condition, it) in found {
            total += bytes;
            if total <= MAX_BYTES {
                it.location = Location::Precheck(Some(condition));
            } else {
                let why = format!(
                    "its snapshot takes {} KiB, and all of them share 256 KiB",
                    bytes.div_ceil(1024)
                );
                it.drop_snapshot(SnapshotError::TooLarge(why));
            }
        }
    }
}
