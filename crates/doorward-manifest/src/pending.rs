//! A document that has been found and not yet made into a value, which takes ten times the memory or more.
//! So the items of a `List` can be read one at a time.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::json::{json_items, json_value};
use crate::limits::object_too_large;
use crate::tree::{Node, Shape, Tree};
use crate::{Diagnostic, Manifest, Source};

pub(crate) struct Pending {
    pub(crate) source: Arc<Source>,
    pub(crate) range: Range<usize>,
    pub(crate) form: Form,
}

pub(crate) enum Form {
    /// JSON that was small enough to read at once.
    Value(Value),
    /// Other JSON, whose syntax has been checked.
    Json,
    /// A node of a tree.
    Yaml(Arc<Tree>, usize),
}

/// The items of a list that are still to come.
pub(crate) struct Items {
    source: Arc<Source>,
    /// Positions in the tree, or else in the text.
    rest: Range<usize>,
    tree: Option<Arc<Tree>>,
}

impl Pending {
    pub(crate) fn into_manifest(self) -> Result<Manifest, Diagnostic> {
        let Self { source, range, form } = self;
        match form {
            Form::Value(value) => Ok(Manifest::from_text(source, range.start, range, value)),
            Form::Json => {
                let value = json_value(&source, range.start, source.slice(range.clone()))?;
                Ok(Manifest::from_text(source, range.start, range, value))
            }
            Form::Yaml(tree, index) => {
                let node = Node { tree: &tree, source: &source, index };
                let (start, value) = (node.span().start, yaml_value(node, None)?);
                let manifest = Manifest::from_text(source, start, range, value);
                // An item cannot be parsed again by itself.
                Ok(if index == 0 { manifest } else { manifest.in_tree(tree, index) })
            }
        }
    }

    /// The manifest. If it has a list of `items` that are not values yet, that is null in it, and given apart.
    pub(crate) fn without_items(self) -> Result<(Manifest, Option<Items>), Diagnostic> {
        let (source, range) = (Arc::clone(&self.source), self.range.clone());
        if let Form::Yaml(tree, index) = &self.form {
            let root = Node { tree, source: &source, index: *index };
            if let Some(items) = root.field("items").map(|it| it.node)
                && let Shape::List(end) = items.target().shape()
            {
                let (start, value) = (root.span().start, yaml_value(root, Some(items))?);
                let rest = items.target().index + 1..end as usize;
                let list = Manifest::from_text(Arc::clone(&source), start, range, value);
                let list = list.in_tree(Arc::clone(tree), *index);
                return Ok((list, Some(Items { source, rest, tree: Some(Arc::clone(tree)) })));
            }
        } else if let Form::Json = self.form
            && let Some(items) = json_items(&source, range.clone())
        {
            let text = [
                source.slice(range.start..items.start),
                "null",
                source.slice(items.end..range.end),
            ];
            let value = json_value(&source, range.start, &text.concat())?;
            let list = Manifest::from_text(
                Arc::clone(&source),
                range.start,
                range.start..range.start,
                value,
            );
            return Ok((
                list,
                Some(Items { source, rest: items.start + 1..items.end - 1, tree: None }),
            ));
        }
        Ok((self.into_manifest()?, None))
    }
}

impl Iterator for Items {
    type Item = Pending;

    fn next(&mut self) -> Option<Pending> {
        let (source, Range { start, end }) = (Arc::clone(&self.source), self.rest.clone());
        if let Some(tree) = self.tree.as_ref() {
            let item = (start < end).then_some(Node { tree, source: &source, index: start })?;
            self.rest.start = item.end();
            return Some(Pending {
                range: item.span(),
                form: Form::Yaml(Arc::clone(tree), start),
                source,
            });
        }
        let text = source.slice(start..end).trim_start_matches([',', ' ', '\t', '\r', '\n']);
        let item: &RawValue = serde_json::Deserializer::from_str(text).into_iter().next()?.ok()?;
        self.rest.start = end - text.len() + item.get().len();
        Some(Pending { range: end - text.len()..self.rest.start, form: Form::Json, source })
    }
}

fn yaml_value(node: Node<'_>, skipped: Option<Node<'_>>) -> Result<Value, Diagnostic> {
    if !node.fits(skipped) {
        return Err(Diagnostic::in_source(node.source, node.span(), object_too_large()));
    }
    node.to_value(skipped).map_err(|span| {
        Diagnostic::in_source(node.source, span, "Kubernetes has no infinite or undefined numbers")
            .with_help("quote it to make it a string")
    })
}
