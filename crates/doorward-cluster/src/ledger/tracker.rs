//! Follows each pending reservation to its end, by this replica's own clock. There is no I/O here.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use doorward_core::serializable::{Uid, Write};

use super::Sightings;
use super::contents::{End, Reservation};

/// The API server gives up on a write after 34 s. The rest is a margin for etcd.
pub(super) const LIFETIME: Duration = Duration::from_secs(40);
/// The deletion of a collection has the API server's `--request-timeout`, which is 60 s.
const COLLECTION_LIFETIME: Duration = Duration::from_secs(65);
/// A reservation whose object cannot be read, as when its permission is gone, is dropped at this age.
const MAX_AGE: Duration = Duration::from_secs(600);
/// A watch usually reports a write sooner than this.
const FIRST_PROBE: Duration = Duration::from_millis(50);
const MAX_PROBE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PROBES: usize = 16;

/// What a live read of a reservation's name has found.
#[derive(Clone, Copy, Debug)]
pub(super) enum Probed {
    Listed {
        /// The uid and the `resourceVersion` of the object, if there is one.
        object: Option<(Uid, u64)>,
        /// The `resourceVersion` of the read.
        version: u64,
    },
    /// Discovery lists its kind in no version.
    NotServed,
}

#[derive(Default)]
pub(super) struct Tracker(BTreeMap<u64, Tracked>);

struct Tracked {
    /// The request had begun by then, so its time runs out no later than a lifetime after.
    first_seen: Instant,
    end: Option<End>,
    probe: Probe,
    /// Whether a request has waited for it since it was last probed.
    is_awaited: bool,
}

#[derive(Clone, Copy)]
enum Probe {
    Never,
    Running(Instant),
    /// The last one began at this moment.
    Done(Instant),
}

impl Tracked {
    fn new(now: Instant) -> Self {
        Self { first_seen: now, end: None, probe: Probe::Never, is_awaited: false }
    }

    fn expiry(&self, write: &Write) -> Instant {
        self.first_seen + if write.is_in_collection { COLLECTION_LIFETIME } else { LIFETIME }
    }

    fn is_probe_due(&self, write: &Write, now: Instant) -> bool {
        let expiry = self.expiry(write);
        let last = match self.probe {
            Probe::Running(_) => return false,
            Probe::Never => self.first_seen,
            Probe::Done(began) => began,
        };
        let pause = (last - self.first_seen).clamp(FIRST_PROBE, MAX_PROBE_INTERVAL);
        now >= expiry && last < expiry || (self.is_awaited || now >= expiry) && now >= last + pause
    }
}

impl Tracker {
    /// Follows the reservations of a stored ledger, and forgets the others. A withdrawal is kept for a
    /// while, since the write that reserved it may be stored late.
    pub(super) fn observe(&mut self, pending: &[Reservation], now: Instant) {
        let mut earlier = std::mem::take(&mut self.0);
        let tracked = |id| (id, earlier.remove(&id).unwrap_or_else(|| Tracked::new(now)));
        self.0.extend(pending.iter().map(|it| it.id).map(tracked));
        earlier.retain(|_, it| it.end == Some(End::Void) && now < it.first_seen + LIFETIME);
        self.0.append(&mut earlier);
    }

    /// Ends a reservation of this replica's for which no request was allowed.
    pub(super) fn withdraw(&mut self, id: u64, now: Instant) {
        self.0.entry(id).or_insert_with(|| Tracked::new(now)).end = Some(End::Void);
    }

    pub(super) fn mark_awaited(&mut self, id: u64) {
        self.0.entry(id).and_modify(|it| it.is_awaited = true);
    }

    /// For how long it has been followed. One that is not stored yet has no age.
    pub(super) fn age(&self, id: u64, now: Instant) -> Duration {
        self.0.get(&id).map_or(Duration::ZERO, |it| now - it.first_seen)
    }

    pub(super) fn end_of(
        &self,
        it: &Reservation,
        sightings: &Sightings,
        now: Instant,
    ) -> Option<End> {
        let seen =
            sightings.version_of(it.write.uid).filter(|version| Some(*version) > it.write.base);
        let known = self.0.get(&it.id).and_then(|it| it.end);
        seen.map(End::At).or(known).or((self.age(it.id, now) >= MAX_AGE).then_some(End::Void))
    }

    /// The reservations whose objects are to be read now.
    pub(super) fn start_probes(
        &mut self,
        pending: &[Reservation],
        now: Instant,
    ) -> Vec<Reservation> {
        let running = self.0.values().filter(|it| matches!(it.probe, Probe::Running(_))).count();
        let start = |it: &&Reservation| {
            let due = self.0.get_mut(&it.id).filter(|tracked| tracked.is_probe_due(&it.write, now));
            due.map(|it| (it.probe, it.is_awaited) = (Probe::Running(now), false)).is_some()
        };
        pending.iter().filter(start).take(MAX_PROBES.saturating_sub(running)).cloned().collect()
    }

    /// Takes in the result of a probe, which is `None` if it failed.
    pub(super) fn probed(
        &mut self,
        Reservation { id, write, .. }: &Reservation,
        result: Option<Probed>,
    ) {
        let Some(tracked) = self.0.get_mut(id) else { return };
        let Probe::Running(began) = tracked.probe else { return };
        tracked.probe = Probe::Done(began);
        let is_expired = began >= tracked.expiry(write);
        let end = match result {
            None => None,
            // Discovery also lacks a kind that is new, so this ends nothing that may yet be stored.
            Some(Probed::NotServed) => is_expired.then_some(End::Void),
            Some(Probed::Listed { object, version }) => {
                let own = object.filter(|(uid, _)| *uid == write.uid).map(|(_, version)| version);
                match (own, write.base) {
                    (Some(own), base) if Some(own) > base => Some(End::At(own)),
                    (None, Some(_)) => Some(End::At(version)),
                    _ => is_expired.then_some(End::At(version)),
                }
            }
        };
        tracked.end = tracked.end.or(end);
    }
}
