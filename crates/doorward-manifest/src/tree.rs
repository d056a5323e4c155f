//! A document's nodes with their positions. An alias shares its anchor's node, so the tree is never
//! larger than the text.

use std::ops::Range;
use std::sync::Arc;

use granit_parser::ScalarKind;
use serde_json::{Map, Value};

use crate::Segment;
use crate::scalar::Scalar;

pub(crate) struct Node {
    /// Bytes of the whole source. For a list or a mapping, only where it opens.
    pub span: Range<usize>,
    pub shape: Shape,
}

pub(crate) enum Shape {
    Scalar(Scalar, ScalarKind),
    List(Vec<Node>),
    /// A later entry overrides an earlier one, whichever of them is a merge.
    Mapping(Vec<Entry>),
    Anchored(Arc<Node>),
}

pub(crate) enum Entry {
    Field {
        key: String,
        key_span: Range<usize>,
        value: Node,
    },
    /// One mapping named by `<<`.
    Merge(Node),
}

/// The node at a path, or its nearest ancestor.
pub(crate) struct Found<'t> {
    pub node: &'t Node,
    /// Where the node's key is, if it is in a mapping.
    pub key_span: Option<Range<usize>>,
    /// False for an ancestor of what was asked for.
    pub exact: bool,
}

impl Node {
    /// The node itself, or what it is an alias of.
    pub(crate) fn target(&self) -> &Self {
        match &self.shape {
            Shape::Anchored(node) => node,
            _ => self,
        }
    }

    /// The value with aliases expanded, or the position of a number that JSON does not have.
    pub(crate) fn to_value(&self) -> Result<Value, Range<usize>> {
        match &self.shape {
            Shape::Scalar(scalar, _) => scalar.to_value().ok_or_else(|| self.span.clone()),
            Shape::List(items) => items.iter().map(Self::to_value).collect(),
            Shape::Anchored(node) => node.to_value(),
            Shape::Mapping(_) => {
                let mut fields = Map::new();
                self.add_fields_to(&mut fields)?;
                Ok(Value::Object(fields))
            }
        }
    }

    fn add_fields_to(&self, fields: &mut Map<String, Value>) -> Result<(), Range<usize>> {
        for entry in self.entries() {
            match entry {
                Entry::Field { key, value, .. } => {
                    drop(fields.insert(key.clone(), value.to_value()?));
                }
                Entry::Merge(mapping) => mapping.add_fields_to(fields)?,
            }
        }
        Ok(())
    }

    /// Follows `path` as far as it exists.
    pub(crate) fn find(&self, path: &[Segment]) -> Found<'_> {
        let mut found = Found { node: self, key_span: None, exact: true };
        for segment in path {
            let next = match (segment, &found.node.target().shape) {
                (Segment::Index(index), Shape::List(items)) => {
                    items.get(*index).map(|node| Found { node, key_span: None, exact: true })
                }
                (Segment::Index(index), _) => found.node.field(&index.to_string()),
                (Segment::Key(key), _) => found.node.field(key),
            };
            match next {
                Some(next) => found = next,
                None => return Found { exact: false, ..found },
            }
        }
        found
    }

    fn field(&self, wanted: &str) -> Option<Found<'_>> {
        self.entries().iter().rev().find_map(|entry| match entry {
            Entry::Field { key, .. } if key != wanted => None,
            Entry::Field { key_span, value, .. } => {
                Some(Found { node: value, key_span: Some(key_span.clone()), exact: true })
            }
            Entry::Merge(mapping) => mapping.field(wanted),
        })
    }

    fn entries(&self) -> &[Entry] {
        match &self.target().shape {
            Shape::Mapping(entries) => entries,
            _ => &[],
        }
    }
}

impl Found<'_> {
    /// Where the field begins: its key, or the node itself in a list.
    pub(crate) fn head(&self) -> Range<usize> {
        self.key_span.clone().unwrap_or_else(|| self.node.span.clone())
    }

    /// Where to point for the value: at a scalar itself, or at the key of a collection or a missing value.
    pub(crate) fn value(&self) -> Range<usize> {
        let span = &self.node.span;
        let is_scalar = matches!(self.node.target().shape, Shape::Scalar(..));
        if self.exact && is_scalar && !span.is_empty() { span.clone() } else { self.head() }
    }
}
