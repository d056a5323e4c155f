//! An owned JSON value.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::builder::Builder;
use crate::deferred::Deferred;
use crate::node::Node;
use crate::{Json, Projection};

/// An immutable JSON value in two allocations: eight bytes for each key and value, and their text.
#[derive(Clone)]
pub struct Document {
    /// The last one is the root.
    pub(crate) nodes: Vec<Node>,
    pub(crate) text: String,
    /// `None` unless some node is deferred.
    pub(crate) deferred: Option<Box<Deferred>>,
}

impl Document {
    /// The value, for reading.
    #[inline]
    pub fn root(&self) -> Json<'_> {
        Json { document: self, node: self.nodes.last().copied().unwrap_or(Node::NULL) }
    }

    /// Copies a value out of another document.
    pub fn copy_of(value: Json<'_>) -> Self {
        Self::copy(value, None)
    }

    /// Like [`copy_of`](Self::copy_of), but a whole document is cloned, and so keeps its lineage.
    pub fn of(value: Json<'_>) -> Self {
        if value.node == value.document.root().node {
            value.document.clone()
        } else {
            Self::copy_of(value)
        }
    }

    /// Copies the fields that `projection` keeps.
    pub fn project(value: Json<'_>, projection: &Projection) -> Self {
        Self::copy(value, Some(projection))
    }

    fn copy(value: Json<'_>, projection: Option<&Projection>) -> Self {
        let mut builder = Builder::default();
        // A part of a document is within the limits that the whole was built under.
        builder.copy(value, projection).map(|()| builder.finish_compactly()).unwrap_or_default()
    }

    /// The bytes that the document's contents take on the heap.
    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.nodes) + self.text.len()
    }
}

/// `null`.
impl Default for Document {
    fn default() -> Self {
        Builder::default().finish()
    }
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.root() == other.root()
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.root().serialize(serializer)
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root().fmt(formatter)
    }
}
