//! What a policy reads of a cluster: its lookups, and namespaces.

use std::sync::Arc;

use doorward_json::Projection;

use crate::KindRef;
use crate::cluster::{CacheSpec, Index};
use crate::kind::NAMESPACE;
use crate::spec::Consistency;

/// A compiled lookup.
pub struct Lookup {
    /// Its name under `lookups`.
    pub name: String,
    pub(crate) consistency: Consistency,
    /// The kinds that it reads as one.
    pub kinds: Vec<LookedUpKind>,
}

/// One kind of a lookup.
pub struct LookedUpKind {
    /// The kind.
    pub kind: KindRef,
    /// What this lookup may read, though a shared cache may keep more.
    pub(crate) fields: Option<Projection>,
    /// In the order of their names.
    pub(crate) indexes: Vec<Arc<Index>>,
}

impl Lookup {
    pub(super) fn cache_specs(&self) -> impl Iterator<Item = CacheSpec> {
        self.kinds.iter().map(|LookedUpKind { kind, fields, indexes }| CacheSpec {
            kind: kind.clone(),
            fields: fields.clone(),
            indexes: indexes.clone(),
            cached: self.consistency == Consistency::Cached && !kind.is_discovery(),
        })
    }
}

pub(crate) fn metadata(keys: &[&str]) -> Projection {
    let mut projection = Projection::default();
    keys.iter().for_each(|key| projection.keep(&["metadata", key]));
    projection
}

fn namespaces(fields: Projection) -> CacheSpec {
    CacheSpec { kind: NAMESPACE.clone(), fields: Some(fields), indexes: Vec::new(), cached: true }
}

/// What a namespace selector needs.
pub(crate) fn namespace_labels() -> CacheSpec {
    namespaces(metadata(&["name", "labels"]))
}

/// The fields that show a namespace is being deleted. They are read seldom, and then live.
pub(crate) fn namespace_deletion() -> CacheSpec {
    CacheSpec { cached: false, ..namespaces(metadata(&["name", "deletionTimestamp"])) }
}

/// The fields that kube-apiserver gives `namespaceObject`.
pub(super) fn namespace_object() -> CacheSpec {
    let mut fields = metadata(&[
        "name",
        "generateName",
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "labels",
        "annotations",
        "finalizers",
    ]);
    fields.keep(&["spec"]);
    fields.keep(&["status"]);
    namespaces(fields)
}
