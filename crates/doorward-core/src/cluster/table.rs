//! The objects of a store under the keys of one index.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use doorward_json::Document;

use super::postings::Postings;
use super::slots::Id;
use super::spec::IndexError;
use super::{Index, LookupError, identity};

/// How many of the objects that an index leaves out are named.
const EXAMPLES: usize = 3;

/// A key's hash, which is smaller than its text. It is 96 bits of keyed SipHash, so keys collide
/// neither by chance nor by design.
type Digest = [u32; 3];

/// An object's keys are computed again on removal, not stored with it.
pub(super) struct Table {
    pub(super) index: Arc<Index>,
    secret: RandomState,
    keys: Postings<3>,
    /// The objects on which the expression fails, by namespace and name.
    failed: BTreeMap<(Box<str>, Box<str>), IndexError>,
}

/// The objects to which an index gives no keys, because its expression fails on them.
#[derive(Clone, Debug)]
pub struct Unindexed {
    /// The index.
    pub index: Arc<Index>,
    /// How many there are, which is at least one.
    pub objects: usize,
    /// The first few names, and why the first fails.
    examples: String,
}

impl fmt::Display for Unindexed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, objects, examples } = self;
        let index = index.name();
        write!(
            formatter,
            "the index {index:?} gives no keys to {objects} of the objects, such as {examples}"
        )
    }
}

impl Table {
    pub(super) fn new(index: &Arc<Index>) -> Self {
        let (secret, keys, failed) = Default::default();
        Self { index: Arc::clone(index), secret, keys, failed }
    }

    pub(super) fn add(&mut self, id: Id, object: &Document) {
        match self.index.keys(object) {
            Ok(keys) => keys.iter().for_each(|key| self.keys.insert(self.digest(key), id)),
            Err(error) => drop(self.failed.insert(owned_identity(object), error)),
        }
    }

    /// `object` must have been added.
    pub(super) fn remove(&mut self, id: Id, object: &Document) {
        if !self.failed.is_empty() && self.failed.remove(&owned_identity(object)).is_some() {
            return;
        }
        for key in self.index.keys(object).unwrap_or_default() {
            self.keys.remove(self.digest(&key), id);
        }
    }

    /// An index that needs a left-out field for every one of the `stored` objects is at fault itself.
    pub(super) fn find(
        &self,
        key: &str,
        stored: usize,
    ) -> Result<impl Iterator<Item = Id>, LookupError> {
        if self.failed.len() == stored
            && let Some(IndexError { why, .. }) = self.failed.values().next()
            && self.failed.values().all(|error| error.is_not_kept)
        {
            let message = format!("the index {:?} fails: {why}", self.index.name());
            return Err(LookupError::BrokenIndex(message.into()));
        }
        Ok(self.keys.under(self.digest(key)).map(|(_, id)| id))
    }

    pub(super) fn unindexed(&self) -> Option<Unindexed> {
        let why = &self.failed.values().next()?.why;
        let names = self.failed.keys().take(EXAMPLES).map(|(namespace, name)| {
            if namespace.is_empty() { name.to_string() } else { format!("{namespace}/{name}") }
        });
        let examples = format!("{}: {why}", names.collect::<Vec<_>>().join(", "));
        Some(Unindexed { index: Arc::clone(&self.index), objects: self.failed.len(), examples })
    }

    fn digest(&self, key: &str) -> Digest {
        let [first, second] = [0_u8, 1].map(|half| self.secret.hash_one((half, key)));
        [first as u32, (first >> 32) as u32, second as u32]
    }
}

fn owned_identity(object: &Document) -> (Box<str>, Box<str>) {
    let (namespace, name) = identity(object);
    (namespace.into(), name.into())
}
