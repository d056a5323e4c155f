//! Objects from files, and what a cluster would store for them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use doorward_json::{Document, Draft};
use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use doorward_schema::{Catalog, Kind, Schema, guess_plural, split_api_version};
use serde_json::Value;

use super::{CacheSpec, Scope, Store, identity};
use crate::kind::qualified;
use crate::names::NAMESPACE_NAME_LABEL;
use crate::{Defaults, KindRef, is_kubernetes_group};

/// The most stores that are remembered for one batch.
const MAX_STORES: usize = 4;

/// Objects read from files. A later one replaces an earlier one of the same name. A clone shares them,
/// and their stores, so adding to it costs only what is added.
#[derive(Clone)]
pub struct State {
    /// By group and kind: every version of a kind shows the same objects.
    objects: BTreeMap<(String, String), Vec<Arc<Batch>>>,
    /// The first object of each kind that Kubernetes' own groups do not have.
    of_unknown_kinds: BTreeMap<KindRef, Manifest>,
    /// The built-in kinds, and those of the CRDs among the objects.
    pub catalog: Catalog,
    /// What becomes of the objects when they are stored.
    pub defaults: Defaults,
    /// The namespace of namespaced objects that name none.
    pub namespace: String,
}

/// Objects of one kind that were added together.
#[derive(Default)]
struct Batch {
    objects: Vec<Arc<Document>>,
    has_namespaced: bool,
    stores: Mutex<Vec<(Storage, Arc<Store>)>>,
}

/// All that a store of a batch depends on.
#[derive(PartialEq)]
struct Storage {
    spec: CacheSpec,
    /// The namespace of objects that name none, unless the kind is cluster-scoped.
    namespace: Option<String>,
    defaults: Defaults,
    /// The kind's schema in each of its versions.
    schemas: Vec<Option<Schema>>,
}

impl Default for State {
    fn default() -> Self {
        let (objects, of_unknown_kinds, defaults) = Default::default();
        Self {
            objects,
            of_unknown_kinds,
            catalog: Catalog::builtin(),
            defaults,
            namespace: "default".into(),
        }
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
        let (group, version) = split_api_version(api_version);
        if is_kubernetes_group(group) && self.catalog.kind(group, version, kind).is_none() {
            self.of_unknown_kinds
                .entry(KindRef::new(api_version, kind))
                .or_insert_with(|| manifest.clone());
        }
        if (group, kind) == ("apiextensions.k8s.io", "CustomResourceDefinition") {
            let added = self.catalog.add_crd(root);
            added.map_err(|error| manifest.error_at(&"spec".into(), error.to_string()))?;
        }
        let batches = self.objects.entry((group.to_owned(), kind.to_owned())).or_default();
        if batches.last_mut().and_then(Arc::get_mut).is_none() {
            batches.push(Arc::default());
        }
        if let Some(batch) = batches.last_mut().and_then(Arc::get_mut) {
            batch.has_namespaced |= !identity(&object).0.is_empty();
            batch.objects.push(Arc::new(object));
            batch.stores = Mutex::default();
        }
        Ok(())
    }

    /// The first object of each kind that cannot be a custom resource, and is not built in either.
    pub fn of_unknown_kinds(&self) -> impl Iterator<Item = &Manifest> {
        self.of_unknown_kinds.values()
    }

    /// Forgets the objects, and keeps the kinds.
    pub fn clear(&mut self) {
        self.objects.clear();
    }

    /// Whether there is an object of this kind, in any version.
    pub fn has_objects_of(&self, kind: &KindRef) -> bool {
        self.objects.contains_key(&(kind.group().to_owned(), kind.kind().to_owned()))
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

    /// The kinds that there are objects of, each in the version of its first object.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.objects.iter().filter_map(|((group, kind), batches)| {
            let (_, version) = split_api_version(
                batches.first()?.objects.first()?.root().text_at(&["apiVersion"]),
            );
            let guessed = || Kind {
                group: group.clone(),
                version: version.to_owned(),
                kind: kind.clone(),
                plural: guess_plural(kind),
                singular: kind.to_lowercase(),
                namespaced: batches.iter().any(|it| it.has_namespaced),
                subresources: Vec::new(),
            };
            Some(self.catalog.kind(group, version, kind).cloned().unwrap_or_else(guessed))
        })
    }

    /// The objects of a kind, as an API server would store them.
    pub fn stored(&self, kind: &KindRef) -> Store {
        let (stores, _) = self.stores(&CacheSpec::whole(kind.clone()), &self.catalog);
        let mut all = Store::default();
        stores.iter().flat_map(|it| it.iter()).for_each(|object| _ = all.insert(object));
        all
    }

    /// The kind's objects as an API server would store them, and its scope if anything tells it. An object
    /// in a later store hides any of its name in the earlier ones.
    pub(super) fn stores(
        &self,
        spec: &CacheSpec,
        catalog: &Catalog,
    ) -> (Vec<Arc<Store>>, Option<Scope>) {
        let kind = &spec.kind;
        if kind.is_discovery() {
            let mut store = Store::for_spec(spec);
            self.served_resources().for_each(|resource| _ = store.insert(Arc::new(resource)));
            return (vec![Arc::new(store)], Some(Scope::Cluster));
        }
        let key = (kind.group().to_owned(), kind.kind().to_owned());
        let batches = self.objects.get(&key).map_or(&[][..], Vec::as_slice);
        let known = catalog.kind(kind.group(), kind.version(), kind.kind());
        let seen = batches.iter().map(|it| it.has_namespaced).max();
        let scope = known.map(|kind| kind.namespaced).or(seen).map(Scope::of);
        let storage = || {
            let versions = catalog.in_group(kind.group()).filter(|it| it.kind == kind.kind());
            Storage {
                spec: spec.clone(),
                namespace: (scope == Some(Scope::Namespaced)).then(|| self.namespace.clone()),
                defaults: self.defaults,
                schemas: versions
                    .map(|it| catalog.schema(&it.group, &it.version, &it.kind))
                    .collect(),
            }
        };
        (batches.iter().map(|it| it.store(storage(), catalog)).collect(), scope)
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

impl Batch {
    fn store(&self, storage: Storage, catalog: &Catalog) -> Arc<Store> {
        let mut stores = self.stores.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, store)) = stores.iter().find(|(known, _)| *known == storage) {
            return Arc::clone(store);
        }
        let mut store = Store::for_spec(&storage.spec);
        for object in &self.objects {
            let defaulted = (storage.defaults == Defaults::Applied)
                .then(|| with_defaults(object, catalog))
                .flatten();
            let source = defaulted.as_ref().unwrap_or(object);
            let draft = catalog.without_nulls(source.root());
            let stored = as_stored(draft, source, storage.namespace.as_deref());
            store.insert(
                stored.filter(|it| it != &**object).map_or_else(|| Arc::clone(object), Arc::new),
            );
        }
        // The first are likeliest to be those of the policies that every case has.
        stores.truncate(MAX_STORES - 1);
        Arc::clone(&stores.push_mut((storage, Arc::new(store))).1)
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

fn with_defaults(object: &Document, catalog: &Catalog) -> Option<Document> {
    let Value::Object(mut members) = object.root().to_value() else { return None };
    catalog.prepare_stored(&mut members);
    Document::from_value(&members.into()).ok()
}

/// The object after `kubectl apply`: in the default namespace or in none, and a Namespace with its
/// name label, its finalizer and its phase. `stored` is a draft of it.
fn as_stored<'a>(
    mut stored: Draft<'a>,
    object: &'a Document,
    default_namespace: Option<&'a str>,
) -> Option<Document> {
    let (root, (namespace, name)) = (object.root(), identity(object));
    let is_namespace =
        root.text_at(&["apiVersion"]) == "v1" && root.text_at(&["kind"]) == "Namespace";
    let metadata = stored.members()?.get_mut("metadata")?.members()?;
    match default_namespace {
        None => drop(metadata.remove("namespace")),
        Some(default) if namespace.is_empty() => {
            metadata.insert("namespace".into(), Draft::String(default.into()));
        }
        Some(_) => {}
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
