//! Compares a document with an edited one in the time that the edit takes.

use std::ptr;

use crate::{Document, Json, View};

/// What an old and a new document are known to have in common.
///
/// [`Draft::freeze_over`](crate::Draft::freeze_over) makes a document that begins with all of the old
/// one. In two such documents the same node is the same value, however much lies below it.
#[derive(Clone, Copy)]
pub struct Lineage<'a>(Option<(&'a Document, &'a Document)>);

impl<'a> Lineage<'a> {
    /// Of the documents that hold these values. It takes one pass over the old one's memory.
    pub fn between(old: Json<'a>, new: Json<'a>) -> Self {
        let (old, new) = (old.document, new.document);
        let is_heir = ptr::eq(old, new)
            || new.text.starts_with(&*old.text) && new.nodes.starts_with(&old.nodes);
        Self(is_heir.then_some((old, new)))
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
                    let (old, new) = (old.iter(), new.iter());
                    old.len() == new.len()
                        && old.zip(new).all(|(old, new)| old.0 == new.0 && self.equal(old.1, new.1))
                }
                _ => old == new,
            }
    }
}

impl Json<'_> {
    /// Whether `self != old`, found quickly if this was frozen over `old`.
    pub fn differs_from(self, old: Json<'_>) -> bool {
        !Lineage::between(old, self).equal(old, self)
    }
}
