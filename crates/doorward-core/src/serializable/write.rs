//! The write that a request would make, as the ledger knows it.

use std::collections::BTreeMap;

use doorward_json::{Document, Json};
use serde::{Deserialize, Serialize};

use super::{Changes, Digest, Uid};
use crate::formats::admission_policy::plurals;
use crate::policy::{LookedUpKind, Lookup};
use crate::{KindRef, Operation, PolicySet, Request};

/// A creation, an update or a deletion. It holds no contents of the object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Write {
    api_version: String,
    kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// The object's uid.
    pub uid: Uid,
    /// The `resourceVersion` that the object must still have for the write to be stored. A creation has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<u64>,
    /// Whether it is part of the deletion of a collection, for which the API server has longer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_collection: bool,
    /// Who makes it.
    pub user: Digest,
    /// `None` if it changes no lookup's results, and so needs no reservation.
    pub changes: Option<Changes>,
}

impl Write {
    /// The write of a request for which these policies are called, if it is to be checked against the ledger.
    pub fn of(request: &Request<'_>, policies: &PolicySet) -> Option<Self> {
        let Request { object, old_object, operation, subresource, .. } = *request;
        let is_terminating = !old_object.text_at(&["metadata", "deletionTimestamp"]).is_empty();
        let is_exempt = match operation {
            // The creation of a subresource, such as an eviction, has neither a uid nor a version to wait for.
            Operation::Create => !subresource.is_empty(),
            Operation::Update => request.cleanup().is_some(),
            Operation::Delete => is_terminating,
            Operation::Connect => true,
        };
        if is_exempt || request.json.get("dryRun").and_then(Json::as_bool) == Some(true) {
            return None;
        }
        let lookups =
            policies.serializable_lookups().chain(policies.whole().serializable_lookups());
        let kinds = lookups.flat_map(|lookup| lookup.kinds.iter().map(move |kind| (lookup, kind)));
        let kinds = kinds.filter(|(_, it)| is_written(request, &it.kind));
        let kinds = BTreeMap::from_iter(kinds.map(|(lookup, kind)| (kind.id, (lookup, kind))));
        let (group, version, kind) = request.kind();
        let mut kind = KindRef::of(group, version, kind);
        let (mut changes, mut is_any) = (Changes::new(!request.is_namespaced()), false);
        for (lookup, looked_up) in kinds.into_values() {
            is_any |= add(&mut changes, request, lookup, looked_up);
            if subresource == "scale" {
                kind = looked_up.kind.clone();
            }
        }
        if !(is_any || policies.serializable_lookups().any(|lookup| lookup.is_explicit)) {
            return None;
        }
        let stored = if operation == Operation::Create { object } else { old_object };
        let metadata = |key| stored.text_at(&["metadata", key]);
        Some(Self {
            api_version: kind.api_version().to_owned(),
            kind: kind.kind().to_owned(),
            namespace: if request.is_namespaced() { request.namespace } else { "" }.to_owned(),
            name: metadata("name").to_owned(),
            uid: Uid::of(metadata("uid")),
            base: (operation != Operation::Create)
                .then(|| metadata("resourceVersion").parse().unwrap_or_default()),
            is_in_collection: operation == Operation::Delete && request.name.is_empty(),
            user: Digest::of(&[request.json.text_at(&["userInfo", "username"])]),
            changes: is_any.then_some(changes),
        })
    }

    /// The kind of the object.
    pub fn kind(&self) -> KindRef {
        KindRef::new(&self.api_version, &self.kind)
    }

    /// Whether both are of the same name, of which one object can exist at a time.
    pub fn has_name_of(&self, other: &Self) -> bool {
        (&self.name, &self.namespace, &self.kind) == (&other.name, &other.namespace, &other.kind)
            && self.kind().group() == other.kind().group()
    }
}

/// Whether the request writes an object of this kind, in any version.
fn is_written(request: &Request<'_>, kind: &KindRef) -> bool {
    let resource = request.resource;
    resource.group == kind.group()
        && match request.subresource {
            "scale" => plurals(kind, None).iter().any(|plural| plural == resource.resource),
            _ => request.kind().2 == kind.kind(),
        }
}

/// Adds what the request changes of one lookup, and tells whether that may be anything.
fn add(changes: &mut Changes, request: &Request<'_>, lookup: &Lookup, kind: &LookedUpKind) -> bool {
    if !(lookup.namespaces.is_empty()
        || lookup.namespaces.iter().any(|it| **it == *request.namespace))
    {
        return changes.add(lookup, kind, &[]);
    }
    // Neither a Scale nor another version of the object shows what the lookup will find.
    if request.kind() != (kind.kind.group(), kind.kind.version(), kind.kind.kind()) {
        return request.object != request.old_object;
    }
    let kept = |object: Json<'_>| match &kind.fields {
        Some(fields) => Document::project(object, fields),
        None => Document::copy_of(object),
    };
    let versions = [request.old_object, request.object].into_iter().filter(|it| !it.is_null());
    match &Vec::from_iter(versions.map(kept))[..] {
        [old, new] if old == new => changes.add(lookup, kind, &[]),
        versions => changes.add(lookup, kind, versions),
    }
}
