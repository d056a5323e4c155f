//! The objects of a store under the keys of one index.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use doorward_json::Document;
use foldhash::HashMap;

use super::spec::IndexError;
use super::{Index, LookupError, Objects, identity};

/// How many of the objects that an index leaves out are named.
const EXAMPLES: usize = 3;

/// A key's hash, which is smaller than its text. It is 128 bits of keyed SipHash, so keys collide
/// neither by chance nor by design.
type Digest = [u64; 2];

/// An object's keys are computed again on removal, not stored with it.
pub(super) struct Table {
    pub(super) index: Arc<Index>,
    secret: RandomState,
    /// Most keys belong to one object.
    unique: HashMap<Digest, Arc<Document>>,
    /// Some belong to a whole kind, so their objects are found by address.
    shared: HashMap<Digest, HashMap<usize, Arc<Document>>>,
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
        let (secret, unique, shared, failed) = Default::default();
        Self { index: Arc::clone(index), secret, unique, shared, failed }
    }

    pub(super) fn add(&mut self, object: &Arc<Document>) {
        let keys = match self.index.keys(object) {
            Ok(keys) => keys,
            Err(error) => return drop(self.failed.insert(owned_identity(object), error)),
        };
        for key in keys {
            let (key, object) = (self.digest(&key), Arc::clone(object));
            if let Some(others) = self.shared.get_mut(&key) {
                others.insert(address(&object), object);
            } else if let Some(first) = self.unique.remove(&key) {
                let both = [first, object].map(|object| (address(&object), object));
                self.shared.insert(key, both.into_iter().collect());
            } else {
                self.unique.insert(key, object);
            }
        }
    }

    /// `object` must have been added.
    pub(super) fn remove(&mut self, object: &Arc<Document>) {
        if !self.failed.is_empty() && self.failed.remove(&owned_identity(object)).is_some() {
            return;
        }
        for key in self.index.keys(object).unwrap_or_default() {
            let key = self.digest(&key);
            self.unique.remove(&key);
            if let Some(others) = self.shared.get_mut(&key) {
                others.remove(&address(object));
                if others.is_empty() {
                    self.shared.remove(&key);
                }
            }
        }
    }

    pub(super) fn count(&self, key: &str) -> usize {
        let key = self.digest(key);
        self.shared.get(&key).map_or_else(|| self.unique.contains_key(&key).into(), HashMap::len)
    }

    /// An index that needs a left-out field for every one of the `stored` objects is at fault itself.
    pub(super) fn find(&self, key: &str, stored: usize) -> Result<Objects, LookupError> {
        if self.failed.len() == stored
            && let Some(IndexError { why, .. }) = self.failed.values().next()
            && self.failed.values().all(|error| error.is_not_kept)
        {
            let message = format!("the index {:?} fails: {why}", self.index.name());
            return Err(LookupError::BrokenIndex(message.into()));
        }
        let key = self.digest(key);
        let shared = self.shared.get(&key).into_iter().flat_map(HashMap::values);
        Ok(shared.chain(self.unique.get(&key)).cloned().collect())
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
        [0_u8, 1].map(|half| self.secret.hash_one((half, key)))
    }
}

fn address(object: &Arc<Document>) -> usize {
    Arc::as_ptr(object).addr()
}

fn owned_identity(object: &Document) -> (Box<str>, Box<str>) {
    let (namespace, name) = identity(object);
    (namespace.into(), name.into())
}
