//! A cluster made of files.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_json::{Document, Draft, Projection};
use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use doorward_schema::{Catalog, Kind, Schema, split_api_version};
use foldhash::HashMap;

use super::rbac::Rbac;
use super::{
    Access, AccessReview, CacheSpec, Cluster, LookupError, Objects, Origin, Query, Reading, Scope,
    Store, identity,
};
use crate::KindRef;
use crate::kind::qualified;
use crate::names::NAMESPACE_NAME_LABEL;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Objects read from files. A later one replaces an earlier one of the same name.
#[derive(Clone)]
pub struct State {
    /// By group and kind: every version of a kind shows the same objects.
    objects: BTreeMap<(String, String), Objects>,
    catalog: Catalog,
}

impl Default for State {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), catalog: Catalog::builtin() }
    }
}

impl State {
    /// Adds an object.
    pub fn add(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        let object = Document::from_value(manifest.value())
            .map_err(|error| manifest.error_at(&FieldPath::root(), error.to_string()))?;
        let root = object.root();
        let (api_version, kind) = (root.text_at(&["apiVersion"]), root.text_at(&["kind"]));
        let required =
            [("apiVersion", api_version), ("kind", kind), ("metadata.name", identity(&object).1)];
        if let Some(&(field, _)) = required.iter().find(|(_, value)| value.is_empty()) {
            let message = format!("an object in the state needs `{field}`, as a string");
            return Err(manifest.error_at(&field.into(), message));
        }
        let (group, _) = split_api_version(api_version);
        if (group, kind) == ("apiextensions.k8s.io", "CustomResourceDefinition") {
            let added = self.catalog.add_crd(root);
            added.map_err(|error| manifest.error_at(&"spec".into(), error.to_string()))?;
        }
        self.objects.entry((group.to_owned(), kind.to_owned())).or_default().push(Arc::new(object));
        Ok(())
    }

    /// The built-in kinds, and those of the CRDs among the objects.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Whether the state has objects of a kind with this name, or knows of such a kind.
    pub fn knows_kind(&self, name: &str) -> bool {
        self.objects.keys().any(|(_, kind)| kind == name)
            || self.catalog.iter().any(|kind| kind.kind == name)
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The kind's objects as an API server would store them, and its scope if anything tells it.
    fn store(&self, kind: &KindRef, indexes: &[Arc<super::Index>]) -> (Store, Option<Scope>) {
        let mut store = Store::new(indexes);
        if kind.is_discovery() {
            self.served_resources().for_each(|resource| drop(store.insert(Arc::new(resource))));
            return (store, Some(Scope::Cluster));
        }
        let key = (kind.group().to_owned(), kind.kind().to_owned());
        let objects = self.objects.get(&key).map_or(&[][..], Objects::as_slice);
        let known = self.catalog.kind(kind.group(), kind.version(), kind.kind());
        let seen = objects.iter().map(|object| !identity(object).0.is_empty()).max();
        let scope = known.map(|kind| kind.namespaced).or(seen).map(Scope::of);
        for object in objects {
            let stored = self.catalog.without_nulls(object.root());
            let stored = as_stored(stored, object, scope == Some(Scope::Namespaced));
            store.insert(stored.map_or_else(|| Arc::clone(object), Arc::new));
        }
        (store, scope)
    }

    fn served_resources(&self) -> impl Iterator<Item = Document> {
        // The store keeps the last of each name, and `v1` must win over `v1beta1`.
        let mut kinds: Vec<_> = self.catalog.iter().collect();
        kinds.sort_by_key(|kind| {
            (!kind.version.contains("alpha"), !kind.version.contains("beta"), &kind.version)
        });
        kinds.into_iter().map(api_resource)
    }
}

/// The object that a lookup of `meta.k8s.io/v1` `APIResource` finds. It is named as a CRD would be.
pub fn api_resource(kind: &Kind) -> Document {
    let object = serde_json::json!({
        "metadata": {"name": qualified(&kind.plural, &kind.group)},
        "group": kind.group,
        "version": kind.version,
        "kind": kind.kind,
        "name": kind.plural,
        "singularName": kind.singular,
        "namespaced": kind.namespaced,
    });
    Document::from_value(&object).unwrap_or_default()
}

/// The object after `kubectl apply`: in the default namespace or in none, and a Namespace with its
/// name label, its finalizer and its phase. `stored` is a draft of it.
fn as_stored<'a>(
    mut stored: Draft<'a>,
    object: &'a Document,
    namespaced: bool,
) -> Option<Document> {
    let (root, (namespace, name)) = (object.root(), identity(object));
    let is_namespace =
        root.text_at(&["apiVersion"]) == "v1" && root.text_at(&["kind"]) == "Namespace";
    let metadata = stored.members()?.get_mut("metadata")?.members()?;
    if !namespaced {
        metadata.remove("namespace");
    } else if namespace.is_empty() {
        metadata.insert("namespace".into(), Draft::String("default".into()));
    }
    if is_namespace {
        let labels = metadata.get_mut("labels").and_then(Draft::members);
        let mut labels = labels.cloned().unwrap_or_default();
        labels.insert(NAMESPACE_NAME_LABEL.into(), Draft::String(name.into()));
        metadata.insert("labels".into(), Draft::Object(labels));
        let only = |key: &'static str, value| Draft::Object([(key.into(), value)].into());
        let finalizers = Draft::Array(vec![Draft::String("kubernetes".into())]);
        let members = stored.members()?;
        members.entry("spec".into()).or_insert(only("finalizers", finalizers));
        members.entry("status".into()).or_insert(only("phase", Draft::String("Active".into())));
    }
    stored.freeze().ok()
}

/// Answers every lookup at once from a [`State`].
pub struct MemoryCluster {
    stores: HashMap<KindRef, (Store, Option<Scope>)>,
    rbac: Rbac,
    catalog: Catalog,
    unavailable: Vec<String>,
    origin: Origin,
}

impl MemoryCluster {
    /// Prepares the state for policies with these cache specs.
    pub fn new(state: &State, specs: &[CacheSpec]) -> Self {
        let store = |spec: &CacheSpec| (spec.kind.clone(), state.store(&spec.kind, &spec.indexes));
        Self {
            stores: specs.iter().map(store).collect(),
            rbac: Rbac::new(|kind| {
                let (store, _) = state.store(&KindRef::new(RBAC, kind), &[]);
                store.iter().cloned().collect()
            }),
            catalog: state.catalog.clone(),
            unavailable: Vec::new(),
            origin: Origin::ServedFiles,
        }
    }

    /// Makes every lookup of these kinds fail, as in an outage.
    #[must_use]
    pub fn with_unavailable(self, kinds: Vec<String>) -> Self {
        Self { unavailable: kinds, ..self }
    }

    /// Lets errors quote values, since the files are those of the user who gets the answers.
    #[must_use]
    pub fn showing_values(self) -> Self {
        Self { origin: Origin::OwnFiles, ..self }
    }

    /// See [`Store::unindexed`].
    pub fn unindexed(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (kind, (store, _)) in &self.stores {
            all.extend(store.unindexed().map(|it| format!("{kind}: {it}")));
        }
        all.sort();
        all
    }

    fn check_available(&self, kind: &str) -> Result<(), LookupError> {
        if self.unavailable.iter().any(|unavailable| unavailable == kind) {
            let reason = "the test case makes this kind unavailable";
            return Err(LookupError::Unreachable(reason.into()));
        }
        Ok(())
    }
}

impl Cluster for MemoryCluster {
    fn objects(&self, query: &Query<'_>, _: Option<&Projection>) -> Reading<Objects> {
        Reading::Exact(self.check_available(query.kind.kind()).and_then(|()| {
            match self.stores.get(&*query.kind) {
                Some((store, Some(scope))) => store.select(query, *scope),
                _ => Ok(Objects::new()),
            }
        }))
    }

    fn access(&self, review: &AccessReview) -> Reading<Access> {
        Reading::Exact(
            self.check_available("SubjectAccessReview").map(|()| self.rbac.decide(review)),
        )
    }

    fn schema(&self, kind: &KindRef) -> Reading<Schema> {
        let schema = self.catalog.schema(kind.group(), kind.version(), kind.kind());
        Reading::Exact(Ok(schema.unwrap_or_else(Schema::untyped)))
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn origin(&self) -> Origin {
        self.origin
    }
}
