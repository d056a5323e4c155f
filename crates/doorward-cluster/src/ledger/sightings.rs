//! The latest `resourceVersion` at which each object was seen, for the objects that have changed lately.
//!
//! A reservation ends when its object is seen at a later version. A cache cannot show that: it keeps no
//! versions, and forgets an object that is deleted.

use doorward_core::serializable::Uid;
use doorward_json::Json;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

/// At least so many are remembered. For one that is not, the API server is asked.
const CAPACITY: usize = 4096;

#[derive(Default)]
pub(crate) struct Sightings {
    seen: Mutex<Seen>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct Seen {
    newer: HashMap<Uid, u64>,
    older: HashMap<Uid, u64>,
    resets: u64,
}

impl Sightings {
    /// Records a stored object, or the last state of a deleted one.
    pub(crate) fn record(&self, object: Json<'_>) {
        let metadata = |key| object.text_at(&["metadata", key]);
        if let Ok(version) = metadata("resourceVersion").parse() {
            self.record_version(Uid::of(metadata("uid")), version);
        }
    }

    pub(super) fn record_version(&self, uid: Uid, version: u64) {
        let mut seen = self.seen.lock();
        if seen.newer.len() >= CAPACITY {
            seen.older = std::mem::take(&mut seen.newer);
        }
        let highest = seen.version_of(uid).unwrap_or(0).max(version);
        seen.newer.insert(uid, highest);
    }

    pub(super) fn version_of(&self, uid: Uid) -> Option<u64> {
        self.seen.lock().version_of(uid)
    }

    /// Forgets all versions, since they may be given out again.
    pub(crate) fn reset(&self) {
        let mut seen = self.seen.lock();
        *seen = Seen { resets: seen.resets + 1, ..Seen::default() };
    }

    pub(super) fn resets(&self) -> u64 {
        self.seen.lock().resets
    }

    /// Tells the subscribers that a cache has advanced.
    pub(crate) fn notify(&self) {
        self.changed.send_replace(());
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}

impl Seen {
    fn version_of(&self, uid: Uid) -> Option<u64> {
        self.newer.get(&uid).or_else(|| self.older.get(&uid)).copied()
    }
}
