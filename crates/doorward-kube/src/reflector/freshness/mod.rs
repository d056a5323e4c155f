//! The freshness check of a watch cache.
//!
//! A quiet watch proves nothing: the connection may be dead. Nor does one that ends cleanly: an API
//! server that has lost etcd still ends its watches, and one with a backlog ends them with events
//! unsent. So heartbeats, which are consistent reads, go beside the watches. The cache is current when
//! it has reached
//!
//! - the cluster's version that a heartbeat saw, or
//! - the kind's version in the watch cache of the heartbeat's API server, read after a watch fell idle.
//!
//! Neither depends on who serves the watch. Only where a watch cannot reach the kind's version does
//! its silence stand in, and only for a heartbeat on the same connection.
//!
//! The cache is then current as of the moment at which the heartbeat was *sent*, so a slow network
//! makes it older and never younger.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::transport::ConnectionId;

/// Enough for a few watches. Older heartbeats are of no use.
const MAX_PENDING: usize = 64;

/// The API server sends a bookmark two seconds before a watch ends, so a shorter one gets none.
pub(super) const BOOKMARK_WATCH: Duration = Duration::from_secs(3);

/// The version of a list.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) sent: Instant,
    /// `None` if the server's versions are not numbers.
    pub(crate) version: Option<u64>,
    pub(crate) connection: ConnectionId,
}

impl Sample {
    /// Whether the cluster has lost writes that were seen before this was sent. A watch from their
    /// version would be silent whatever happened.
    pub(super) fn is_behind(&self, seen_before: Option<u64>) -> bool {
        self.version.zip(seen_before).is_some_and(|(newest, seen)| newest < seen)
    }
}

/// A watch that ended cleanly.
pub(super) struct Watch {
    /// How long it was to last.
    pub(super) length: Duration,
    pub(super) connection: ConnectionId,
    pub(super) requested: Instant,
    pub(super) opened: Instant,
    pub(super) last_change: Option<Instant>,
    pub(super) ended: Instant,
}

impl Watch {
    /// Only silence at the very end counts: one before may have been a stall, with a backlog behind it.
    fn ended_idle(&self) -> bool {
        self.ended - self.opened >= self.length * 3 / 4
            && self.ended - self.last_change.unwrap_or(self.opened) >= self.length / 4
    }

    /// A server ends its watches early when it shuts down or reloads the kind. It also ends one that
    /// cannot keep up, but that has events until its end.
    pub(super) fn was_cut_short(&self) -> bool {
        self.ended - self.requested < self.length * 3 / 4
            && self.last_change.is_none_or(|it| self.ended - it >= Duration::from_millis(250))
    }

    /// A write that finished later may not have had the time to be sent.
    fn covers_writes_until(&self) -> Instant {
        self.requested + self.length * 2 / 3
    }
}

/// What has been learnt of how the API server keeps the kind.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Storage {
    #[default]
    Unknown,
    /// With no watch cache. The kind has no version of its own, and there are no bookmarks.
    Uncached,
    /// In a watch cache.
    Cached,
    /// In a watch cache whose version also advances without events, as etcd reports its progress.
    /// Only a bookmark then brings a watch to that version.
    Progressing,
}

/// What a heartbeat still lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaits {
    IdleWatch,
    KindVersion,
    /// The kind's version has replaced the cluster's, by a read that was sent at this moment.
    Events(Instant),
}

/// A method that takes an observation returns the moment as of which the cache is current, if that
/// has advanced.
pub(super) struct FreshnessCheck {
    /// The version that the cache has reached.
    pub(super) version: Option<u64>,
    pub(super) storage: Storage,
    /// The heartbeats that the cache is not yet known to have caught up with, oldest first.
    pending: VecDeque<(Sample, Awaits)>,
}

impl FreshnessCheck {
    pub(super) fn new(version: Option<u64>, storage: Storage) -> Self {
        Self { version, storage, pending: VecDeque::new() }
    }

    pub(super) fn storage_probed(&mut self, is_cached: bool) {
        if self.storage == Storage::Unknown {
            self.storage = if is_cached { Storage::Cached } else { Storage::Uncached };
        }
    }

    pub(super) fn heartbeat_answered(&mut self, heartbeat: Sample) -> Option<Instant> {
        if self.pending.len() == MAX_PENDING {
            // The oldest is kept, as it shows for how long the watch has been behind.
            self.pending.remove(MAX_PENDING / 2);
        }
        self.pending.push_back((heartbeat, Awaits::IdleWatch));
        self.version_reached(self.version)
    }

    pub(super) fn version_reached(&mut self, version: Option<u64>) -> Option<Instant> {
        self.version = version;
        self.take_through(|heartbeat| heartbeat.version.is_some() && version >= heartbeat.version)
    }

    pub(super) fn bookmark_reached(&mut self, version: Option<u64>) -> Option<Instant> {
        if version > self.version {
            self.storage = Storage::Progressing;
        }
        self.version_reached(version)
    }

    pub(super) fn watch_ended(&mut self, watch: &Watch) -> Option<Instant> {
        let covers = |it: &Sample| watch.ended_idle() && it.sent <= watch.covers_writes_until();
        for (heartbeat, awaits) in &mut self.pending {
            if *awaits == Awaits::IdleWatch && heartbeat.version.is_some() && covers(heartbeat) {
                *awaits = Awaits::KindVersion;
            }
        }
        let trusts_silence = self.storage == Storage::Uncached
            || watch.length < BOOKMARK_WATCH && self.can_skip_bookmark(watch.connection);
        self.take_through(|heartbeat| {
            covers(heartbeat)
                && heartbeat.connection == watch.connection
                && (trusts_silence || heartbeat.version.is_none())
        })
    }

    pub(super) fn needs_kind_version(&self) -> bool {
        self.pending.iter().any(|(_, awaits)| *awaits == Awaits::KindVersion)
    }

    pub(super) fn kind_version_read(&mut self, kind: Sample) -> Option<Instant> {
        self.pending.retain_mut(|(heartbeat, awaits)| {
            if *awaits != Awaits::KindVersion {
                return true;
            }
            heartbeat.version = heartbeat.version.min(kind.version.or(heartbeat.version));
            *awaits = Awaits::Events(kind.sent);
            heartbeat.connection == kind.connection
        });
        self.version_reached(self.version)
    }

    /// Since when the kind has been known to have a version that the watches have not reached.
    pub(super) fn behind_since(&self) -> Option<Instant> {
        self.pending.iter().find_map(|(_, awaits)| match awaits {
            Awaits::Events(since) if self.storage != Storage::Uncached => Some(*since),
            _ => None,
        })
    }

    /// Whether the next watch must be long enough for a bookmark, even if a request waits.
    pub(super) fn needs_bookmark(&self, connection: ConnectionId) -> bool {
        (self.behind_since().is_some() || self.storage == Storage::Progressing)
            && !self.can_skip_bookmark(connection)
    }

    /// Whether this watch would have caught up, if its API server had the kind's version.
    pub(super) fn shows_lagging_server(&self, watch: &Watch) -> bool {
        watch.length >= BOOKMARK_WATCH
            && watch.ended_idle()
            && self.behind_since().is_some_and(|since| since < watch.requested)
    }

    /// A request cannot wait for a bookmark. It need not if the watch shares the heartbeat's connection.
    fn can_skip_bookmark(&self, connection: ConnectionId) -> bool {
        self.storage == Storage::Progressing && connection.is_some()
    }

    fn take_through(&mut self, is_reached: impl Fn(&Sample) -> bool) -> Option<Instant> {
        let last = self.pending.iter().rposition(|(heartbeat, _)| is_reached(heartbeat))?;
        self.pending.drain(..=last).next_back().map(|(heartbeat, _)| heartbeat.sent)
    }
}

#[cfg(test)]
mod tests;
