//! Compares a document with an edited one in time proportional to the edit.

use std::ptr;

use crate::{Document, Json, View};

/// What an old and a new document are known to have in common.
///
/// [`Draft::freeze_over`](crate::Draft::freeze_over) makes a document that begins with all of the old
/// one. In two such documents the same node is the same value, however much lies below it.
#[derive(Clone, Copy)]
pub struct Lineage<'a>(Option<(&'a Document, &'a Document)>);

impl<'a> Lineage<'a> {
    /// Relates the documents that hold these values. It takes one pass over the old one's memory.
    pub fn between(old: Json<'a>, new: Json<'a>) -> Self {
        let (old, new) = (old.document, new.document);
        let extends_old = ptr::eq(old, new)
            || new.text.starts_with(&*old.text) && new.nodes.starts_with(&old.nodes);
        Self(extends_old.then_some((old, new)))
    }

    /// Whether `new` is `old`, untouched. If not, they may still be equal.
    pub fn shares(self, old: Json<'_>, new: Json<'_>) -> bool {
        self.0.is_some_and(|(older, newer)| {
            old.node == new.node && ptr::eq(old.document, older) && ptr::eq(new.document, newer)
        })
    }

    /// Whether `old == new`.
    pub fn equal(self, old: Json<'_>, new: Json<'_>) -> bool {
        self.shares(old, new)
            || match (old.view(), new.view()) {
                (View::Array(old), View::Array(new)) => {
                    old.len() == new.len()
                        && old.iter().zip(new.iter()).all(|(old, new)| self.equal(old, new))
                }
                (View::Object(old), View::Object(new)) => {
                    // Counting the old members would sort them, so that waits until no other differs.
                    new.iter()
                        .all(|(key, new)| old.get(key).is_some_and(|old| self.equal(old, new)))
                        && old.len() == new.len()
                }
                _ => old == new,
            }
    }
}

/// A value before and after an edit, with what the two have in common.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    /// The value as it was, which is null for one that is all new.
    pub before: Json<'a>,
    /// The value as it is.
    pub after: Json<'a>,
    /// What `before` and `after` share.
    pub lineage: Lineage<'a>,
}

impl<'a> Edit<'a> {
    /// It takes one pass over the memory of `before`.
    pub fn new(before: Json<'a>, after: Json<'a>) -> Self {
        Self { before, after, lineage: Lineage::between(before, after) }
    }

    /// Whether a member differs. A null one is like a missing one.
    pub fn changes(self, key: &str) -> bool {
        let member = |object: Json<'a>| object.get(key).unwrap_or(Json::null());
        !self.lineage.equal(member(self.before), member(self.after))
    }

    /// Whether both are objects, and all their other members are the same.
    pub fn changes_only(self, key: &str) -> bool {
        let (Some(old), Some(new)) = (self.before.as_object(), self.after.as_object()) else {
            return false;
        };
        let is_same = |key, new| old.get(key).is_some_and(|old| self.lineage.equal(old, new));
        new.iter().all(|(other, new)| other == key || is_same(other, new))
            && old.iter().all(|(other, _)| other == key || new.get(other).is_some())
    }
}

impl Json<'_> {
    /// Whether `self != old`, found quickly if this was frozen over `old`.
    pub fn differs_from(self, old: Json<'_>) -> bool {
        !Lineage::between(old, self).equal(old, self)
    }
}
