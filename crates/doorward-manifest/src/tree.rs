//! A YAML document's nodes with their positions, in sixteen bytes each. An alias is not expanded, and
//! most scalars stay in the text.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::ScalarKind;
use serde_json::{Map, Value};

use crate::limits::{MAPPING_VALUES, MAX_OBJECT_BYTES, MAX_OBJECT_VALUES};
use crate::scalar::Scalar;
use crate::{Segment, Source};

/// The root is the first node, and each node is followed by those inside it.
#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) nodes: Vec<Stored>,
    /// The scalars that are not written as they are meant.
    pub(crate) resolved: Vec<Scalar>,
}

pub(crate) struct Stored {
    /// Bytes of the whole source. For a list or a mapping, only where it opens.
    pub(crate) span: Range<u32>,
    pub(crate) shape: Shape,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// A scalar that means what is written, between any quotes.
    Written(ScalarKind),
    /// Any other, by its position among the resolved ones.
    Resolved(ScalarKind, u32),
    /// With the position of the first node that is not inside it.
    List(u32),
    /// The same. Keys and values alternate, and a later entry overrides an earlier one.
    Mapping(u32),
    /// `<<` as a key.
    Merge,
    /// With the position of the anchor's node.
    Alias(u32),
}

/// One node of a tree.
#[derive(Clone, Copy)]
pub(crate) struct Node<'t> {
    pub(crate) tree: &'t Tree,
    pub(crate) source: &'t Source,
    pub(crate) index: usize,
}

/// The node at a path, or its nearest ancestor.
pub(crate) struct Found<'t> {
    pub node: Node<'t>,
    /// Where the node's key is, if it is in a mapping.
    pub key_span: Option<Range<usize>>,
    /// False for an ancestor of what was asked for.
    pub exact: bool,
}

impl<'t> Node<'t> {
    pub(crate) fn shape(self) -> Shape {
        self.tree.nodes.get(self.index).map_or(Shape::Merge, |it| it.shape)
    }

    pub(crate) fn span(self) -> Range<usize> {
        self.tree
            .nodes
            .get(self.index)
            .map_or(0..0, |it| it.span.start as usize..it.span.end as usize)
    }

    /// The node itself, or what it is an alias of.
    pub(crate) fn target(self) -> Self {
        match self.shape() {
            Shape::Alias(index) => Self { index: index as usize, ..self },
            _ => self,
        }
    }

    /// The position of the first node that is not inside it.
    pub(crate) fn end(self) -> usize {
        match self.shape() {
            Shape::List(end) | Shape::Mapping(end) => end as usize,
            _ => self.index + 1,
        }
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        let parent = self.target();
        let at = move |index| (index < parent.end()).then_some(Self { index, ..self });
        std::iter::successors(at(parent.index + 1), move |child| at(child.end()))
    }

    /// How it is written, if it is a scalar.
    pub(crate) fn style(self) -> Option<ScalarKind> {
        match self.target().shape() {
            Shape::Written(style) | Shape::Resolved(style, _) => Some(style),
            _ => None,
        }
    }

    pub(crate) fn scalar(self) -> Option<Cow<'t, Scalar>> {
        let Range { start, end } = self.target().span();
        Some(match self.target().shape() {
            Shape::Written(ScalarKind::Plain) => {
                Cow::Owned(Scalar::plain(self.source.slice(start..end)))
            }
            Shape::Written(_) => {
                Cow::Owned(Scalar::Text(self.source.slice(start + 1..end - 1).into()))
            }
            Shape::Resolved(_, index) => Cow::Borrowed(self.tree.resolved.get(index as usize)?),
            Shape::Merge => Cow::Owned(Scalar::Text("<<".into())),
            _ => return None,
        })
    }

    /// The mappings that a `<<` with this value names, of which the last wins.
    pub(crate) fn merged(self) -> Vec<Self> {
        let Shape::List(_) = self.shape() else { return vec![self] };
        Vec::from_iter(self.children()).into_iter().rev().collect()
    }

    /// Calls `visit` with each key and value of a mapping. Of two with one key, the later counts.
    fn try_for_each_field<E>(
        self,
        visit: &mut impl FnMut(String, Self, Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut children =
            self.children().filter(|_| matches!(self.target().shape(), Shape::Mapping(_)));
        while let Some((key, value)) = children.next().zip(children.next()) {
            match key.shape() {
                Shape::Merge => {
                    value.merged().into_iter().try_for_each(|it| it.try_for_each_field(visit))?
                }
                _ => visit(
                    key.scalar().and_then(|it| it.into_owned().into_key()).unwrap_or_default(),
                    key,
                    value,
                )?,
            }
        }
        Ok(())
    }

    /// Whether it is within the limits on an object, with its aliases expanded and without `skipped`.
    pub(crate) fn fits(self, skipped: Option<Self>) -> bool {
        self.spend(skipped.map(|it| it.index), &mut (MAX_OBJECT_VALUES, MAX_OBJECT_BYTES)).is_some()
    }

    fn spend(self, skipped: Option<usize>, (values, bytes): &mut (usize, usize)) -> Option<()> {
        let (mut index, end) = (self.index, self.end());
        while index < end {
            let node = Self { index, ..self };
            index = if Some(index) == skipped { node.end() } else { index + 1 };
            let count = if let Shape::Mapping(_) = node.shape() { MAPPING_VALUES } else { 1 };
            let mut left = (values.checked_sub(count)?, bytes.checked_sub(node.span().len())?);
            if let Shape::Alias(_) = node.shape()
                && Some(node.index) != skipped
            {
                node.target().spend(None, &mut left)?;
            }
            (*values, *bytes) = left;
        }
        Some(())
    }

    /// The value with aliases expanded and `skipped` as null, or the position of a number that JSON does
    /// not have.
    pub(crate) fn to_value(self, skipped: Option<Self>) -> Result<Value, Range<usize>> {
        match self.target().shape() {
            Shape::List(_) => self.children().map(|it| it.to_value(None)).collect(),
            Shape::Mapping(_) => {
                let mut fields = Map::new();
                self.try_for_each_field(&mut |key, _, value| {
                    let is_skipped = skipped.is_some_and(|it| it.index == value.index);
                    fields
                        .insert(key, if is_skipped { Value::Null } else { value.to_value(None)? });
                    Ok::<_, Range<usize>>(())
                })?;
                Ok(Value::Object(fields))
            }
            _ => self
                .scalar()
                .and_then(|it| it.into_owned().into_value())
                .ok_or_else(|| self.target().span()),
        }
    }

    /// Follows `path` as far as it exists.
    pub(crate) fn find(self, path: &[Segment]) -> Found<'t> {
        let mut found = Found { node: self, key_span: None, exact: true };
        for segment in path {
            let next = match (segment, found.node.target().shape()) {
                (Segment::Index(index), Shape::List(_)) => found
                    .node
                    .children()
                    .nth(*index)
                    .map(|node| Found { node, key_span: None, exact: true }),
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

    pub(crate) fn field(self, wanted: &str) -> Option<Found<'t>> {
        let mut found = None;
        let Ok(()) = self.try_for_each_field::<std::convert::Infallible>(&mut |name, key, node| {
            if name == wanted {
                found = Some(Found { node, key_span: Some(key.span()), exact: true });
            }
            Ok(())
        });
        found
    }
}

impl Found<'_> {
    /// Where the field begins: its key, or the node itself in a list.
    pub(crate) fn head(&self) -> Range<usize> {
        self.key_span.clone().unwrap_or_else(|| self.node.span())
    }

    /// Where to point for the value: at a scalar itself, or at the key of a collection or a missing value.
    pub(crate) fn value(&self) -> Range<usize> {
        let (span, is_scalar) = (self.node.span(), self.node.style().is_some());
        if self.exact && is_scalar && !span.is_empty() { span } else { self.head() }
    }
}
