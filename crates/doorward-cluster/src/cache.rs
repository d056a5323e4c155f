//! The watch cache of one kind, and how old it may be.

use std::time::{Duration, Instant};

use doorward_core::cluster::{LookupError, Objects, Query, Scope, Shape, Store};
use parking_lot::{RwLock, RwLockWriteGuard};

/// A kind's objects, with the time at which they were last known to be current.
pub(crate) struct Cache {
    contents: RwLock<Contents>,
    max_staleness: Duration,
}

pub(crate) struct Contents {
    pub(crate) store: Store,
    /// `None` until the first list is complete.
    pub(crate) current: Option<Current>,
}

/// The store holds every write that finished before `as_of`.
#[derive(Clone, Copy)]
pub(crate) struct Current {
    pub(crate) as_of: Instant,
    pub(crate) scope: Scope,
}

/// What a fresh cache says.
pub(crate) struct Hit {
    pub(crate) objects: Result<Objects, LookupError>,
    /// How many objects of the kind there are.
    pub(crate) population: usize,
}

pub(crate) struct Statistics {
    pub(crate) objects: usize,
    pub(crate) bytes: usize,
    pub(crate) age: Option<Duration>,
}

impl Cache {
    pub(crate) fn new(shape: &Shape, max_staleness: Duration) -> Self {
        Self {
            contents: RwLock::new(Contents { store: Store::new(&shape.indexes), current: None }),
            max_staleness,
        }
    }

    pub(crate) fn max_staleness(&self) -> Duration {
        self.max_staleness
    }

    /// Answers only while the contents are known to be current within the bound.
    pub(crate) fn select(&self, query: &Query<'_>) -> Option<Hit> {
        let contents = self.contents.read();
        let current =
            contents.current.filter(|current| current.as_of.elapsed() < self.max_staleness)?;
        Some(Hit {
            objects: contents.store.select(query, current.scope),
            population: contents.store.len(),
        })
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Contents> {
        self.contents.write()
    }

    /// The objects for which `is_stale` holds.
    pub(crate) fn find(
        &self,
        is_stale: impl Fn(&std::sync::Arc<doorward_json::Document>) -> bool,
    ) -> Objects {
        self.contents.read().store.iter().filter(|object| is_stale(object)).cloned().collect()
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
