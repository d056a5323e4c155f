//! The objects of a store under the keys of one index.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use doorward_json::Document;
use foldhash::HashMap;

use super::spec::IndexError;
use super::{Index, LookupError, Objects, identity};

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
    /// Why the expression is at fault, by the address of each object on which it failed.
    broken: HashMap<usize, String>,
    /// The objects that have no keys for a reason worth logging.
    unindexed: HashMap<usize, (Arc<Document>, String)>,
}

impl Table {
    pub(super) fn new(index: &Arc<Index>) -> Self {
        let (secret, unique, shared, broken, unindexed) = Default::default();
        Self { index: Arc::clone(index), secret, unique, shared, broken, unindexed }
    }

    pub(super) fn add(&mut self, object: &Arc<Document>) {
        let keys = match self.index.keys(object) {
            Ok(keys) => keys,
            Err(IndexError::NotKept(why)) => return drop(self.broken.insert(address(object), why)),
            Err(IndexError::Unindexed(why)) => {
                return drop(self.unindexed.insert(address(object), (Arc::clone(object), why)));
            }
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
        self.broken.remove(&address(object));
        self.unindexed.remove(&address(object));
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

    pub(super) fn find(&self, key: &str) -> Result<Objects, LookupError> {
        if let Some(why) = self.broken.values().next() {
            let message = format!("the index {:?} fails: {why}", self.index.name());
            return Err(LookupError::BrokenIndex(message.into()));
        }
        let key = self.digest(key);
        let shared = self.shared.get(&key).into_iter().flat_map(HashMap::values);
        Ok(shared.chain(self.unique.get(&key)).cloned().collect())
    }

    pub(super) fn unindexed(&self) -> Option<String> {
        let (object, why) = self.unindexed.values().min_by_key(|(object, _)| identity(object))?;
        let ((namespace, name), count) = (identity(object), self.unindexed.len());
        let index = self.index.name();
        Some(format!(
            "the index {index:?} gives no keys to {count} of the objects, such as {namespace}/{name}: {why}"
        ))
    }

    fn digest(&self, key: &str) -> Digest {
        [0_u8, 1].map(|half| self.secret.hash_one((half, key)))
    }
}

fn address(object: &Arc<Document>) -> usize {
    Arc::as_ptr(object).addr()
}
