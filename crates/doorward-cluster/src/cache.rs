//! The watch cache of one kind, and how old it may be.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{
    CacheSpec, Candidates, LookupError, Objects, Query, Scope, Store, identity,
};
use doorward_json::Document;
use foldhash::HashMap;
use parking_lot::{RwLock, RwLockWriteGuard};
use tokio::sync::{Notify, watch};

use crate::meter::BRIEF_OBJECTS;

/// The size of an object is remembered from this on. Below it, their number says enough.
const LARGE_OBJECT_BYTES: usize = 4 << 10;

/// A kind's objects, with the time at which they were last known to be current.
pub(crate) struct Cache {
    contents: RwLock<Contents>,
    max_staleness: Duration,
    /// The latest moment as of which some request has needed the cache to be current.
    wanted: watch::Sender<Option<Instant>>,
    advanced: Notify,
}

pub(crate) struct Contents {
    store: Store,
    /// `None` until the first list is complete.
    current: Option<Current>,
    /// The sizes of the large objects as the API server sends them, by a hash of their names.
    large: HashMap<u64, usize>,
    large_bytes: usize,
}

/// The store holds every write that finished before `as_of`.
#[derive(Clone, Copy)]
pub(crate) struct Current {
    pub(crate) as_of: Instant,
    pub(crate) scope: Scope,
}

/// How much a list would carry, by a cache of any age.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    /// How many objects of the kind there are.
    pub(crate) population: usize,
    /// The bytes of the large ones among them.
    pub(crate) large_bytes: usize,
}

pub(crate) struct Statistics {
    pub(crate) objects: usize,
    pub(crate) bytes: usize,
    pub(crate) age: Option<Duration>,
}

impl Contents {
    pub(crate) fn new(spec: &CacheSpec) -> Self {
        Self {
            store: Store::new(&spec.indexes),
            current: None,
            large: HashMap::default(),
            large_bytes: 0,
        }
    }

    /// See [`Store::insert`].
    pub(crate) fn insert(&mut self, object: Document, sent_bytes: usize) -> Arc<Document> {
        self.record_size(identity(&object), sent_bytes);
        self.store.insert(Arc::new(object))
    }

    pub(crate) fn remove(&mut self, object: &Document) {
        let (namespace, name) = identity(object);
        self.record_size((namespace, name), 0);
        self.store.remove(namespace, name);
    }

    fn record_size(&mut self, identity: (&str, &str), bytes: usize) {
        let key = self.large.hasher().hash_one(identity);
        self.large_bytes -= self.large.remove(&key).unwrap_or(0);
        if bytes >= LARGE_OBJECT_BYTES {
            self.large.insert(key, bytes);
            self.large_bytes += bytes;
        }
    }
}

impl Cache {
    pub(crate) fn new(spec: &CacheSpec, max_staleness: Duration) -> Self {
        Self {
            contents: RwLock::new(Contents::new(spec)),
            max_staleness,
            wanted: watch::Sender::new(None),
            advanced: Notify::new(),
        }
    }

    pub(crate) fn max_staleness(&self) -> Duration {
        self.max_staleness
    }

    /// The answer, and the moment as of which it is current. There is one only within the bound, and if
    /// `affords` agrees to the number of objects to look at.
    pub(crate) fn select(
        &self,
        query: &Query<'_>,
        affords: impl FnOnce(usize) -> bool,
    ) -> Option<(Result<Objects, LookupError>, Instant)> {
        let contents = self.contents.read();
        let Current { scope, as_of } =
            contents.current.filter(|current| current.as_of.elapsed() < self.max_staleness)?;
        let objects = match contents.store.breadth(query, scope) {
            breadth if !affords(breadth) => return None,
            ..=BRIEF_OBJECTS => contents.store.select(query, scope),
            _ => {
                // The watcher waits for this lock, and every other reader waits for the watcher.
                let candidates = contents.store.candidates(query, scope);
                drop(contents);
                candidates.map(Candidates::select)
            }
        };
        Some((objects, as_of))
    }

    /// How many objects a query looks at, by a cache of any age.
    pub(crate) fn breadth(&self, query: &Query<'_>) -> usize {
        let Contents { store, current, .. } = &*self.contents.read();
        current.map_or(store.len(), |current| store.breadth(query, current.scope))
    }

    pub(crate) fn extent(&self) -> Extent {
        let contents = self.contents.read();
        Extent { population: contents.store.len(), large_bytes: contents.large_bytes }
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Contents> {
        self.contents.write()
    }

    pub(crate) fn set_current(&self, current: Current) {
        self.contents.write().current = Some(current);
        self.advanced.notify_waiters();
    }

    /// Asks the watcher for a freshness check that begins after `moment`.
    pub(crate) fn want(&self, moment: Instant) {
        self.wanted.send_if_modified(|wanted| {
            let is_later = Some(moment) > *wanted;
            *wanted = Some(moment).max(*wanted);
            is_later
        });
    }

    pub(crate) fn wanted(&self) -> watch::Receiver<Option<Instant>> {
        self.wanted.subscribe()
    }

    /// Whether the cache holds every write that finished before `moment`.
    pub(crate) fn is_current_as_of(&self, moment: Instant) -> bool {
        self.contents.read().current.is_some_and(|current| current.as_of >= moment)
    }

    /// Waits until it does.
    pub(crate) async fn catch_up(&self, moment: Instant) {
        self.want(moment);
        loop {
            let advanced = self.advanced.notified();
            if self.is_current_as_of(moment) {
                return;
            }
            advanced.await;
        }
    }

    /// The objects for which `is_stale` holds.
    pub(crate) fn find(&self, is_stale: impl Fn(&Arc<Document>) -> bool) -> Objects {
        self.contents.read().store.iter().filter(|object| is_stale(object)).cloned().collect()
    }

    /// See [`Store::unindexed`].
    pub(crate) fn unindexed(&self) -> Vec<String> {
        self.contents.read().store.unindexed().collect()
    }

    pub(crate) fn statistics(&self) -> Statistics {
        let contents = self.contents.read();
        Statistics {
            objects: contents.store.len(),
            bytes: contents.store.bytes(),
            age: contents.current.map(|current| current.as_of.elapsed()),
        }
    }
}
