//! The kinds that a cluster serves.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_json::{Draft, Json};

use crate::openapi::flag;
use crate::{Kind, Schema, Subresource, builtin, nulls};

/// Events are the one resource that two groups serve from the same storage.
pub const EVENT_GROUPS: [&str; 2] = ["", "events.k8s.io"];

/// Kinds by name and by resource. A clone shares everything until one of them is added to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    groups: Arc<BTreeMap<Arc<str>, Arc<Vec<Entry>>>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    kind: Kind,
    /// Known for the kinds of a CRD, and for those whose schema was read from a cluster.
    schema: Option<Schema>,
}

/// A CustomResourceDefinition that the API server would refuse too.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a CustomResourceDefinition needs {expected} at {path}")]
pub struct CrdError {
    /// The invalid field, such as `spec.names.plural`.
    pub path: String,
    expected: &'static str,
}

impl Catalog {
    /// What kube-apiserver 1.34 serves with all its alpha and beta APIs turned on.
    pub fn builtin() -> Self {
        builtin::CATALOG.clone()
    }

    /// Adds the served versions of an `apiextensions.k8s.io/v1` CustomResourceDefinition, in place of
    /// any that the resource had.
    pub fn add_crd(&mut self, crd: Json<'_>) -> Result<(), CrdError> {
        let entries = crd_entries(crd)?;
        let plural = crd.text_at(&["spec", "names", "plural"]);
        let group = self.group_mut(crd.text_at(&["spec", "group"]));
        group.retain(|entry| entry.kind.plural != plural);
        group.extend(entries);
        Ok(())
    }

    /// Adds the `APIResourceList` of `/api/v1` or `/apis/GROUP/VERSION`, in place of what that version had.
    pub fn add_discovery(&mut self, list: Json<'_>) {
        let (group, version) = split_api_version(list.text_at(&["groupVersion"]));
        let entries = self.group_mut(group);
        entries.retain(|entry| entry.kind.version != version);
        for resource in list.items_at(&["resources"]) {
            if !resource.text_at(&["name"]).contains('/') {
                entries
                    .push(Entry { kind: discovered(list, resource, group, version), schema: None });
            }
        }
    }

    /// Adds a kind in place of any of its name. Without `schema`, a built-in kind has its own.
    pub fn add_kind(&mut self, kind: Kind, schema: Option<Schema>) {
        let entries = self.group_mut(&kind.group);
        entries.retain(|it| (&it.kind.version, &it.kind.plural) != (&kind.version, &kind.plural));
        entries.push(Entry { kind, schema });
    }

    /// Adds the kinds for which `other` has a schema from a CRD or from a cluster.
    pub fn add_custom_kinds(&mut self, other: &Self) {
        let entries = other.groups.values().flat_map(|entries| entries.iter());
        for Entry { kind, schema } in entries.filter(|entry| entry.schema.is_some()) {
            self.add_kind(kind.clone(), schema.clone());
        }
    }

    /// The kind of this name.
    pub fn kind(&self, group: &str, version: &str, kind: &str) -> Option<&Kind> {
        self.entry(group, version, kind).map(|entry| &entry.kind)
    }

    /// The kind served under this plural.
    pub fn resource(&self, group: &str, version: &str, plural: &str) -> Option<&Kind> {
        let mut kinds = self.group(group).iter().map(|entry| &entry.kind);
        kinds.find(|kind| kind.plural == plural && kind.version == version)
    }

    /// The kinds of one group, in every version.
    pub fn in_group(&self, group: &str) -> impl Iterator<Item = &Kind> + Clone + use<'_> {
        self.group(group).iter().map(|entry| &entry.kind)
    }

    /// Every kind, by group.
    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.groups.values().flat_map(|entries| entries.iter()).map(|entry| &entry.kind)
    }

    /// The other groups and versions that serve the same stored objects, for `matchPolicy: Equivalent`.
    pub fn equivalents<'c>(
        &'c self,
        group: &str,
        version: &str,
        plural: &str,
    ) -> impl Iterator<Item = &'c Kind> {
        let is_events = plural == "events" && EVENT_GROUPS.contains(&group);
        let other_groups =
            EVENT_GROUPS.into_iter().filter(move |other| is_events && *other != group);
        let entries = self.group(group).iter().filter(move |entry| entry.kind.version != version);
        let entries = entries.chain(other_groups.flat_map(|other| self.group(other)));
        entries.map(|entry| &entry.kind).filter(move |kind| kind.plural == plural)
    }

    /// The schema of a CRD's kind or of a built-in one, those of subresources such as `Scale` included.
    pub fn schema(&self, group: &str, version: &str, kind: &str) -> Option<Schema> {
        let of_crd = self.entry(group, version, kind).and_then(|entry| entry.schema.as_ref());
        of_crd.or_else(|| builtin::TYPES.schema(group, version, kind)).cloned()
    }

    /// `object` without the null fields that the API server would drop before admission. Of an unknown
    /// kind, only the metadata is known.
    pub fn without_nulls<'a>(&self, object: Json<'a>) -> Draft<'a> {
        let (group, version) = split_api_version(object.text_at(&["apiVersion"]));
        let schema = self.schema(group, version, object.text_at(&["kind"]));
        let schema = schema.unwrap_or_else(Schema::untyped);
        nulls::without_nulls(&schema, &schema.0.root, object)
    }

    fn entry(&self, group: &str, version: &str, kind: &str) -> Option<&Entry> {
        let mut entries = self.group(group).iter();
        entries.find(|entry| entry.kind.kind == kind && entry.kind.version == version)
    }

    fn group(&self, group: &str) -> &[Entry] {
        self.groups.get(group).map_or(&[], |entries| entries)
    }

    fn group_mut(&mut self, group: &str) -> &mut Vec<Entry> {
        Arc::make_mut(Arc::make_mut(&mut self.groups).entry(group.into()).or_default())
    }
}

/// The group and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn discovered(list: Json<'_>, resource: Json<'_>, group: &str, version: &str) -> Kind {
    let (plural, kind) = (resource.text_at(&["name"]), resource.text_at(&["kind"]));
    let subresources = list.items_at(&["resources"]).filter_map(|other| {
        let name = other.text_at(&["name"]).strip_prefix(plural)?.strip_prefix('/')?;
        let takes = match other.text_at(&["version"]) {
            "" => [group, version, other.text_at(&["kind"])],
            version => [other.text_at(&["group"]), version, other.text_at(&["kind"])],
        };
        Some(Subresource::new(name, takes))
    });
    Kind {
        group: group.into(),
        version: version.into(),
        kind: kind.into(),
        plural: plural.into(),
        singular: singular(resource.text_at(&["singularName"]), kind),
        namespaced: flag(resource, "namespaced"),
        subresources: subresources.collect(),
    }
}

fn singular(given: &str, kind: &str) -> String {
    if given.is_empty() { kind.to_lowercase() } else { given.to_owned() }
}

fn crd_entries(crd: Json<'_>) -> Result<Vec<Entry>, CrdError> {
    let error = |path: String, expected| CrdError { path, expected };
    let required = |keys: &[&str]| match crd.text_at(keys) {
        "" => Err(error(keys.join("."), "a name")),
        text => Ok(text),
    };
    let group = required(&["spec", "group"])?;
    let kind = required(&["spec", "names", "kind"])?;
    let plural = required(&["spec", "names", "plural"])?;
    let namespaced = match crd.text_at(&["spec", "scope"]) {
        "Namespaced" => true,
        "Cluster" => false,
        _ => return Err(error("spec.scope".into(), "`Namespaced` or `Cluster`")),
    };
    let versions = crd.items_at(&["spec", "versions"]);
    if versions.clone().next().is_none()
        || versions.clone().any(|version| version.text_at(&["name"]).is_empty())
    {
        return Err(error("spec.versions".into(), "a list of named versions"));
    }
    let entries = versions.filter(|version| flag(*version, "served")).map(|version| {
        let name = version.text_at(&["name"]);
        let subresource = |key, kind| {
            version.at(&["subresources", key]).filter(|it| !it.is_null())?;
            Some(Subresource::new(key, kind))
        };
        let status = subresource("status", [group, name, kind]);
        let scale = subresource("scale", ["autoscaling", "v1", "Scale"]);
        let kind = Kind {
            group: group.into(),
            version: name.into(),
            kind: kind.into(),
            plural: plural.into(),
            singular: singular(crd.text_at(&["spec", "names", "singular"]), kind),
            namespaced,
            subresources: status.into_iter().chain(scale).collect(),
        };
        let schema = version.at(&["schema", "openAPIV3Schema"]).unwrap_or(Json::null());
        let schema = Schema::custom_resource(schema, kind.subresource("status").is_some());
        Entry { kind, schema: Some(schema) }
    });
    Ok(entries.collect())
}
