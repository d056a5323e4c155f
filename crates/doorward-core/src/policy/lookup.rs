//! What a policy reads of a cluster: its lookups, and namespaces.

use std::sync::{Arc, LazyLock};

use doorward_cel::LookupUses;
use doorward_json::Projection;

use crate::KindRef;
use crate::cluster::{CacheSpec, Index};
use crate::kind::NAMESPACE;
use crate::serializable::Digest;
use crate::spec::Consistency;

/// A compiled lookup.
pub struct Lookup {
    /// Its name under `lookups`.
    pub name: String,
    /// The one that it names, or else the default for its use.
    pub consistency: Consistency,
    /// Whether the policy names that consistency.
    pub is_explicit: bool,
    /// Whether a kind that is not served has no objects.
    pub is_optional: bool,
    /// How the policy's verdict reads it.
    pub(crate) uses: LookupUses,
    /// Whether any of the policy's expressions lists it by label.
    pub(crate) is_listed_by_label: bool,
    /// The only namespaces that it reads, in name order. It is empty for all.
    pub namespaces: Vec<Arc<str>>,
    /// The kinds that it reads as one.
    pub kinds: Vec<LookedUpKind>,
}

/// One kind of a lookup.
pub struct LookedUpKind {
    /// The kind.
    pub kind: KindRef,
    /// What this lookup may read, though a shared cache may keep more.
    pub fields: Option<Projection>,
    /// In the order of their names.
    pub indexes: Vec<Arc<Index>>,
    /// Stands for all that its results depend on, so it is the same in every replica.
    pub(crate) id: Digest,
}

impl Lookup {
    /// Whether its reads are checked against the ledger.
    pub fn is_serializable(&self) -> bool {
        self.consistency == Consistency::Serializable
    }

    /// One for each of its kinds, in each of its namespaces.
    pub fn cache_specs(&self) -> impl Iterator<Item = CacheSpec> {
        let everywhere = self.namespaces.is_empty().then_some(None);
        let namespaces = self.namespaces.iter().cloned().map(Some).chain(everywhere);
        namespaces.flat_map(move |namespace| {
            self.kinds.iter().map(move |LookedUpKind { kind, fields, indexes, .. }| CacheSpec {
                kind: kind.clone(),
                namespace: namespace.clone(),
                fields: fields.clone(),
                indexes: indexes.clone(),
                by_label: self.is_listed_by_label,
                cached: self.consistency != Consistency::Strong && !kind.is_discovery(),
                serializable: self.is_serializable(),
                optional: self.is_optional,
            })
        })
    }
}

pub(crate) fn metadata(keys: &[&str]) -> Projection {
    let mut projection = Projection::default();
    keys.iter().for_each(|key| projection.keep(&["metadata", key]));
    projection
}

/// A cache of these fields of namespaces.
pub(crate) fn namespaces(fields: &Projection) -> CacheSpec {
    CacheSpec { fields: Some(fields.clone()), ..CacheSpec::whole(NAMESPACE.clone()) }
}

/// What a namespace selector needs.
pub(crate) static NAMESPACE_LABELS: LazyLock<Projection> =
    LazyLock::new(|| metadata(&["name", "labels"]));

/// The fields that show a namespace is being deleted. They are read seldom, and then live.
pub(crate) static NAMESPACE_DELETION: LazyLock<Projection> =
    LazyLock::new(|| metadata(&["name", "deletionTimestamp"]));

/// The fields that kube-apiserver gives `namespaceObject`.
pub static NAMESPACE_OBJECT: LazyLock<Projection> = LazyLock::new(|| {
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
    fields
});
