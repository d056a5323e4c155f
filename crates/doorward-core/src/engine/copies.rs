//! Bounds the memory of the copies that a large cache makes at each read.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::sync::Arc;

use doorward_json::Document;
use foldhash::HashMap;

/// Copies are not compared until an evaluation holds this much.
const FREE_BYTES: usize = 1 << 20;

/// The objects that only one evaluation holds.
#[derive(Default)]
pub(super) struct Copies {
    bytes: Cell<usize>,
    by_hash: RefCell<Option<HashMap<u64, Arc<Document>>>>,
}

impl Copies {
    /// The object, or an equal one that is held already.
    #[inline]
    pub(super) fn intern(&self, object: Arc<Document>) -> Arc<Document> {
        if Arc::strong_count(&object) > 1 {
            return object;
        }
        self.bytes.update(|it| it + object.heap_size());
        if self.bytes.get() <= FREE_BYTES {
            return object;
        }
        let mut by_hash = self.by_hash.borrow_mut();
        let by_hash = by_hash.get_or_insert_default();
        let hash = by_hash.hasher().hash_one(object.root());
        let earlier = by_hash.entry(hash).or_insert_with(|| Arc::clone(&object));
        if *earlier == object { Arc::clone(earlier) } else { object }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_that_is_read_over_and_over_is_held_once() {
        let (copies, text) = (Copies::default(), "x".repeat(FREE_BYTES));
        let read = |name| {
            copies.intern(Arc::new(Document::from_value(&serde_json::json!([name, text])).unwrap()))
        };
        let [first, other, again] = ["a", "b", "a"].map(read);
        assert!(Arc::ptr_eq(&first, &again) && first != other);
    }
}
