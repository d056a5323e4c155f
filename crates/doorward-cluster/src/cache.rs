//! The watch cache of one kind, and how old it may be.

use std::time::{Duration, Instant};

use doorward_core::cluster::{Candidates, LookupError, Objects, Query, Scope, Shape, Store};
use parking_lot::{RwLock, RwLockWriteGuard};

use crate::meter::BRIEF_OBJECTS;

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

/// How large a query is, by a cache of any age.
#[derive(Default)]
pub(crate) struct Extent {
    /// How many objects of the kind there are.
    pub(crate) population: usize,
    /// How many of them the query looks at.
    pub(crate) breadth: usize,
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

    /// Answers only while the contents are known to be current within the bound, and if `affords`
    /// agrees to the number of objects to look at.
    pub(crate) fn select(
        &self,
        query: &Query<'_>,
        affords: impl FnOnce(usize) -> bool,
    ) -> Option<Result<Objects, LookupError>> {
        let contents = self.contents.read();
        let Current { scope, .. } =
            contents.current.filter(|current| current.as_of.elapsed() < self.max_staleness)?;
        match contents.store.breadth(query, scope) {
            breadth if !affords(breadth) => None,
            ..=BRIEF_OBJECTS => Some(contents.store.select(query, scope)),
            _ => {
                // The watcher waits for this lock, and every other reader waits for the watcher.
                let candidates = contents.store.candidates(query, scope);
                drop(contents);
                Some(candidates.map(Candidates::select))
            }
        }
    }

    pub(crate) fn extent(&self, query: &Query<'_>) -> Extent {
        let Contents { store, current } = &*self.contents.read();
        let breadth = current.map_or(store.len(), |current| store.breadth(query, current.scope));
        Extent { population: store.len(), breadth }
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
