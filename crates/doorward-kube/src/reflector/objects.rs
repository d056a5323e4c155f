//! A copy of a small collection, for those who act on every change to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{Scope, identity};
use doorward_json::Document;
use doorward_telemetry::ThrottledLogger;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use super::{Listed, Reflector, Store};
use crate::{Endpoint, Error};

const RESYNC: Duration = Duration::from_secs(30);

/// With watches this long, a checked copy is known to be current as of at most 4.5 s ago, or
/// 6.5 s where it takes a bookmark.
const CHECKED_WATCH: Duration = Duration::from_secs(3);

/// Objects by name, once they have been listed. An outage keeps the last ones, and a kind
/// that is not served has none.
pub type Objects = Option<BTreeMap<String, Arc<Value>>>;

struct ObjectStore {
    endpoint: Endpoint,
    is_optional: bool,
    published: watch::Sender<Objects>,
    /// Holds the first list until it is complete.
    first: Mutex<BTreeMap<String, Arc<Value>>>,
    freshness: watch::Sender<Freshness>,
    /// When the latest attempt to list began.
    attempted: Mutex<Option<Instant>>,
    log: ThrottledLogger,
}

/// A copy of a collection, and how current it is.
pub struct CheckedObjects {
    /// The copy.
    pub objects: watch::Receiver<Objects>,
    /// How current it is.
    pub freshness: watch::Receiver<Freshness>,
    /// Asks for the copy to be shown current as of a moment soon.
    pub wanted: watch::Sender<Option<Instant>>,
}

/// How current a copy is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Freshness {
    /// The copy holds every write that finished before this.
    pub as_of: Option<Instant>,
    /// When the watch last broke off, or a list began.
    pub interrupted: Option<Instant>,
    /// Whether the kind is not served or may not be listed, so that no check can be made.
    pub is_absent: bool,
}

impl Freshness {
    /// How current this copy and that of an optional kind are together.
    #[must_use]
    pub fn and(self, optional: Self) -> Self {
        if optional.is_absent {
            return self;
        }
        let interrupted = self.interrupted.max(optional.interrupted);
        Self { as_of: self.as_of.min(optional.as_of), interrupted, ..self }
    }

    /// Whether the copy was current at `moment`, and nothing has put that in doubt. etcd may have been
    /// restored during an interruption.
    pub fn is_current_as_of(self, moment: Instant) -> bool {
        self.as_of >= self.interrupted.max(Some(moment))
    }

    /// Whether the copy was current less than `age` before `now`, in doubt or not.
    pub fn is_younger_than(self, age: Duration, now: Instant) -> bool {
        self.as_of.is_some_and(|as_of| now < as_of + age)
    }
}

/// Reflects a collection for as long as somebody holds a receiver.
pub fn reflect_objects(endpoint: Endpoint) -> watch::Receiver<Objects> {
    let reflector = ObjectStore::reflector(endpoint, RESYNC, false);
    spawn_while_read(reflector.store.published.clone(), reflector.relist_and_watch())
}

/// Like [`reflect_objects`], with the freshness checks of a cache. A kind that `is_optional` has no
/// objects if it may not be listed, either.
pub fn reflect_checked_objects(endpoint: Endpoint, is_optional: bool) -> CheckedObjects {
    CheckedObjects::spawn(ObjectStore::reflector(endpoint, CHECKED_WATCH, is_optional))
}

impl CheckedObjects {
    /// Reflects a second kind, which is checked whenever this one is asked to be. If it is not served, or
    /// may not be listed, it has no objects.
    pub fn and_optional(&self, endpoint: Endpoint) -> Self {
        let reflector = ObjectStore::reflector(endpoint, CHECKED_WATCH, true);
        Self::spawn(Reflector { wanted: self.wanted.clone(), ..reflector })
    }

    fn spawn(reflector: Reflector<ObjectStore>) -> Self {
        let (freshness, wanted) = (reflector.store.freshness.subscribe(), reflector.wanted.clone());
        let objects = spawn_while_read(reflector.store.published.clone(), reflector.run());
        Self { objects, freshness, wanted }
    }
}

fn spawn_while_read(
    published: watch::Sender<Objects>,
    reflect: impl Future<Output = ()> + Send + 'static,
) -> watch::Receiver<Objects> {
    let receiver = published.subscribe();
    tokio::spawn(async move {
        tokio::select! {
            () = reflect => {}
            () = published.closed() => {}
        }
    });
    receiver
}

impl ObjectStore {
    fn reflector(endpoint: Endpoint, watch_length: Duration, is_optional: bool) -> Reflector<Self> {
        let (published, first, freshness, attempted, log, wanted) = Default::default();
        let store =
            Arc::new(Self { endpoint, is_optional, published, first, freshness, attempted, log });
        Reflector { store, watch_length, wanted }
    }

    fn interrupt(&self) {
        self.freshness.send_modify(|it| it.interrupted = Some(Instant::now()));
    }

    fn set_absent(&self) {
        self.retain(&Listed::default());
        let attempted = *self.attempted.lock();
        self.freshness.send_modify(|it| (it.as_of, it.is_absent) = (attempted, true));
    }

    /// `change` tells whether it changed anything.
    fn update(&self, change: impl FnOnce(&mut BTreeMap<String, Arc<Value>>) -> bool) {
        self.published.send_if_modified(|published| match published {
            Some(objects) => change(objects),
            None => {
                change(&mut self.first.lock());
                false
            }
        });
    }
}

impl Store for ObjectStore {
    async fn endpoint(&self) -> Result<Endpoint, Error> {
        // An absent kind is asked for every few seconds, and no watch has broken off then.
        if !self.freshness.borrow().is_absent {
            self.interrupt();
        }
        *self.attempted.lock() = Some(Instant::now());
        Ok(self.endpoint.clone())
    }

    fn insert(&self, document: Document, _: usize) -> usize {
        let (name, mut object) = (identity(&document).1, document.root().to_value());
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        let mut stored = Arc::new(object);
        self.update(|objects| {
            let same = objects.get(name).filter(|old| **old == stored).cloned();
            let is_new = same.map(|same| stored = same).is_none();
            objects.insert(name.to_owned(), Arc::clone(&stored));
            is_new
        });
        Arc::as_ptr(&stored).addr()
    }

    fn remove(&self, object: &Document) {
        self.update(|objects| objects.remove(identity(object).1).is_some());
    }

    fn retain(&self, listed: &Listed) {
        self.published.send_if_modified(|published| {
            let before = published.as_ref().map(BTreeMap::len);
            let objects = published.get_or_insert_with(|| std::mem::take(&mut self.first.lock()));
            objects.retain(|_, object| listed.contains(Arc::as_ptr(object).addr()));
            before != Some(objects.len())
        });
    }

    fn set_current(&self, as_of: Instant, _: Scope) {
        self.freshness.send_modify(|it| (it.as_of, it.is_absent) = (Some(as_of), false));
    }

    fn is_current_as_of(&self, moment: Instant) -> bool {
        self.freshness.borrow().as_of >= Some(moment)
    }

    fn report(&self, result: Result<(), Error>) {
        match result {
            Ok(()) => {}
            Err(Error::NotServed) => self.set_absent(),
            Err(error) => {
                if matches!(error, Error::Transport(_)) {
                    self.interrupt();
                }
                if self.is_optional && error.is(&[403]) {
                    // Objects that were listed before stay, and grow old.
                    if self.published.borrow().as_ref().is_none_or(BTreeMap::is_empty) {
                        self.set_absent();
                    }
                    self.freshness.send_modify(|it| it.is_absent = true);
                }
                self.log.warn(&format!("cannot follow {}", self.endpoint.plural), &error);
            }
        }
    }
}
