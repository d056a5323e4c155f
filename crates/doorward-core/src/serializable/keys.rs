//! Keys for the results of lookups. A write changes a result only if it has all the keys of that read.

use std::sync::Arc;

use doorward_cel::LookupUses;
use doorward_json::Document;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::KindRef;
use crate::cluster::{Query, Select, identity};
use crate::policy::{LookedUpKind, Lookup};

/// A write that has more keys for one lookup is taken to change all of its results.
const MAX_KEYS: usize = 256;

/// Stands for some texts. A collision between keys only makes a write wait for another.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Digest(u32);

/// Stands for an object's uid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Uid(u64);

impl Digest {
    /// The digest of these texts, in this order.
    pub fn of(texts: &[&str]) -> Self {
        Self(hash(texts) as u32)
    }

    /// The digest of a kind, which is the same in all its versions.
    pub fn of_kind(kind: &KindRef) -> Self {
        Self::of(&[kind.group(), kind.kind()])
    }

    /// A key of the lookup that this is the id of.
    fn key(self, texts: &[&str]) -> Self {
        Self(self.0 ^ Self::of(texts).0)
    }
}

impl Uid {
    /// The digest of a uid.
    pub fn of(uid: &str) -> Self {
        Self(hash(&[uid]))
    }
}

fn hash(texts: &[&str]) -> u64 {
    let mut context = Context::new(&SHA256);
    for text in texts {
        context.update(&(text.len() as u64).to_be_bytes());
        context.update(text.as_bytes());
    }
    u64::from_be_bytes(context.finish().as_ref().first_chunk().copied().unwrap_or_default())
}

pub(crate) fn lookup_id(kind: &LookedUpKind, namespaces: &[Arc<str>], uses: &LookupUses) -> Digest {
    let indexes = Vec::from_iter(kind.indexes.iter().map(|index| &index.definition));
    let rest = format!("{:?}", (&kind.fields, indexes, namespaces, uses));
    Digest::of(&[kind.kind.api_version(), kind.kind.kind(), &rest])
}

/// One call of a Serializable lookup, for one of its kinds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    /// The [digest](Digest::of_kind) of the kind.
    pub kind: Digest,
    lookup: Digest,
    keys: Vec<Digest>,
}

impl Read {
    /// A query ignores its namespace if the kind is cluster-scoped, which is not known here. So the
    /// namespace is a key of its own, which [`Changes::affect`] waives for such a kind.
    pub(crate) fn of(kind: &LookedUpKind, query: &Query<'_>) -> Self {
        let id = kind.id;
        let mut keys = vec![id.key(&["namespace", &query.namespace])];
        match &query.select {
            Select::Name(name) => keys.push(id.key(&["name", name])),
            Select::Labels(selector) => {
                keys.extend(
                    selector.match_labels.iter().map(|(key, it)| id.key(&["label", key, it])),
                );
            }
            Select::Key(index, key) => keys.push(id.key(&["index", index.name(), key])),
        }
        Self { kind: Digest::of_kind(&kind.kind), lookup: id, keys }
    }
}

/// The results that one write changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// The lookups for which `keys` is complete. Of any other, such as one from another version of a
    /// policy, every result may change.
    lookups: Vec<Digest>,
    /// In order.
    keys: Vec<Digest>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_cluster_scoped: bool,
}

impl Changes {
    pub(super) fn new(is_cluster_scoped: bool) -> Self {
        Self { is_cluster_scoped, ..Self::default() }
    }

    /// Whether the result of a read of the written kind may change.
    pub fn affect(&self, read: &Read) -> bool {
        let mut keys = read.keys.iter().skip(self.is_cluster_scoped.into());
        !self.lookups.contains(&read.lookup) || keys.all(|key| self.keys.binary_search(key).is_ok())
    }

    /// How many digests it has.
    pub fn size(&self) -> usize {
        self.lookups.len() + self.keys.len()
    }

    /// Adds the results of one lookup that have any of these versions of the object, and tells whether
    /// there are any.
    pub(super) fn add(
        &mut self,
        lookup: &Lookup,
        kind: &LookedUpKind,
        versions: &[Document],
    ) -> bool {
        let mut keys = Vec::from_iter(versions.iter().flat_map(|it| keys(lookup, kind, it)));
        keys.sort_unstable();
        keys.dedup();
        let is_any = !keys.is_empty();
        if keys.len() <= MAX_KEYS {
            self.lookups.push(kind.id);
            self.keys.append(&mut keys);
            self.keys.sort_unstable();
        }
        is_any
    }
}

/// The keys of all the reads that find `object`.
fn keys(Lookup { uses, .. }: &Lookup, kind: &LookedUpKind, object: &Document) -> Vec<Digest> {
    let (id, (namespace, name)) = (kind.id, identity(object));
    let mut keys = Vec::from_iter(uses.gets.then(|| id.key(&["name", name])));
    if uses.lists_by_label {
        let labels = object.root().entries_at(&["metadata", "labels"]);
        keys.extend(
            labels.map(|(key, it)| id.key(&["label", key, it.as_str().unwrap_or_default()])),
        );
    }
    for index in uses.indexes.iter().filter_map(|&position| kind.indexes.get(position)) {
        let found = index.keys(object).unwrap_or_default();
        keys.extend(found.iter().map(|key| id.key(&["index", index.name(), key])));
    }
    if uses.lists || !keys.is_empty() {
        keys.extend([namespace, ""].map(|it| id.key(&["namespace", it])));
    }
    keys
}
