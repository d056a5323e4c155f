//! The stored objects at one moment, and the writes that change them.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_core::cluster::{
    Access, AccessReview, CacheSpec, Cluster, LookupError, Objects, Origin, Query, Reading, Scope,
    Store,
};
use doorward_core::{KindRef, PolicySet, Review};
use doorward_json::{Document, Projection};
use doorward_schema::{Catalog, Schema};
use serde_json::{Value, json};

pub(super) const KINDS: [&str; 2] = ["Slice", "Export"];

/// A kind and a name.
pub(super) type Key = (&'static str, String);

/// A creation, an update or a deletion.
#[derive(Clone, Debug)]
pub(super) struct Change {
    pub(super) key: Key,
    pub(super) old: Option<Arc<Document>>,
    pub(super) new: Option<Value>,
}

impl Change {
    pub(super) fn review(&self) -> Review {
        let operation = match (&self.old, &self.new) {
            (None, _) => "CREATE",
            (_, None) => "DELETE",
            _ => "UPDATE",
        };
        let ((kind, name), group) = (&self.key, "example.com");
        let request = json!({
            "uid": "1",
            "kind": {"group": group, "version": "v1", "kind": kind},
            "resource": {"group": group, "version": "v1", "resource": kind.to_lowercase() + "s"},
            "namespace": "shop",
            "name": name,
            "operation": operation,
            "userInfo": {"username": "user"},
            "object": self.new,
            "oldObject": self.old.as_ref().map(|it| it.root()),
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        Review::new(Document::from_value(&review).unwrap()).unwrap()
    }
}

#[derive(Clone)]
pub(super) struct State {
    pub(super) objects: BTreeMap<Key, Arc<Document>>,
    specs: Arc<[CacheSpec]>,
}

impl State {
    pub(super) fn new(policies: &PolicySet) -> Self {
        Self { objects: BTreeMap::new(), specs: policies.cache_specs().into() }
    }

    pub(super) fn with(&self, key: &Key, object: Option<Arc<Document>>) -> Self {
        let mut next = self.clone();
        next.objects.remove(key);
        next.objects.extend(object.map(|it| (key.clone(), it)));
        next
    }

    pub(super) fn select(&self, query: &Query<'_>) -> Result<Objects, LookupError> {
        let specs = self.specs.iter().filter(|it| it.kind == *query.kind);
        let mut store = Store::new(&Vec::from_iter(specs.flat_map(|it| it.indexes.clone())));
        for (_, object) in self.objects.iter().filter(|((kind, _), _)| *kind == query.kind.kind()) {
            store.insert(Arc::clone(object));
        }
        store.select(query, Scope::Namespaced)
    }
}

/// A cluster that answers queries by a function.
pub(super) struct Answering<F>(F, Catalog);

impl<F: Fn(&Query<'_>) -> Reading<Objects>> Answering<F> {
    pub(super) fn new(answer: F) -> Self {
        Self(answer, Catalog::builtin())
    }
}

impl<F: Fn(&Query<'_>) -> Reading<Objects>> Cluster for Answering<F> {
    fn objects(&self, query: &Query<'_>, _: Option<&Projection>) -> Reading<Objects> {
        self.0(query)
    }

    fn access(&self, _: &AccessReview) -> Reading<Access> {
        Reading::MustFetch
    }

    fn schema(&self, _: &KindRef) -> Reading<Schema> {
        Reading::Exact(Ok(Schema::untyped()))
    }

    fn catalog(&self) -> &Catalog {
        &self.1
    }

    fn origin(&self) -> Origin {
        Origin::ApiServer
    }
}
