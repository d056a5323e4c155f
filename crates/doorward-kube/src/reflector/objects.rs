//! A copy of a small collection, for those who act on every change to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use doorward_core::cluster::identity;
use doorward_json::Document;
use doorward_telemetry::ThrottledLogger;
use foldhash::HashSet;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use super::{Reflector, Store};
use crate::{Endpoint, Error};

const RESYNC: Duration = Duration::from_secs(30);

/// Objects by name, once they have been listed. An outage keeps the last ones, and a kind
/// that is not served has none.
pub type Objects = Option<BTreeMap<String, Arc<Value>>>;

struct ObjectStore {
    endpoint: Endpoint,
    published: watch::Sender<Objects>,
    /// Holds the first list until it is complete.
    first: Mutex<BTreeMap<String, Arc<Value>>>,
    log: ThrottledLogger,
}

/// Reflects a collection for as long as somebody holds a receiver.
pub fn reflect_objects(endpoint: Endpoint) -> watch::Receiver<Objects> {
    let (published, receiver) = watch::channel(None);
    let store = Arc::new(ObjectStore {
        endpoint,
        published: published.clone(),
        first: Mutex::default(),
        log: ThrottledLogger::default(),
    });
    let reflector = Reflector { store, watch_length: RESYNC, wanted: Default::default() };
    tokio::spawn(async move {
        tokio::select! {
            () = reflector.relist_and_watch() => {}
            () = published.closed() => {}
        }
    });
    receiver
}

impl ObjectStore {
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

    fn retain(&self, listed: &HashSet<usize>) {
        self.published.send_if_modified(|published| {
            let before = published.as_ref().map(BTreeMap::len);
            let objects = published.get_or_insert_with(|| std::mem::take(&mut self.first.lock()));
            objects.retain(|_, object| listed.contains(&Arc::as_ptr(object).addr()));
            before != Some(objects.len())
        });
    }

    fn report(&self, result: Result<(), Error>) {
        match result {
            Ok(()) => {}
            Err(Error::NotServed) => self.retain(&HashSet::default()),
            Err(error) => self.log.warn(&format!("cannot follow {}", self.endpoint.plural), &error),
        }
    }
}
