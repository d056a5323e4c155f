//! A document that has been found and not yet made into a value, which takes ten times the memory or more.
//! So the items of a `List` can be read one at a time.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::limits::{MAX_OBJECT_BYTES, MAX_OBJECT_VALUES, object_too_large, too_deep};
use crate::scalar::float_value;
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

/// Where the array `items` is, in an object.
fn json_items(source: &Source, range: Range<usize>) -> Option<Range<usize>> {
    #[derive(Deserialize)]
    struct List<'t> {
        #[serde(borrow)]
        items: &'t RawValue,
    }
    let text = Some(source.slice(range)).filter(|it| it.starts_with('{'))?;
    let items = Some(serde_json::from_str::<List<'_>>(text).ok()?.items.get())
        .filter(|it| it.starts_with('['))?;
    let start = items.as_ptr().addr() - source.text().as_ptr().addr();
    Some(start..start + items.len())
}

/// The value of `text`, which stands at `start` in `source`.
fn json_value(source: &Source, start: usize, text: &str) -> Result<Value, Diagnostic> {
    if text.len() > MAX_OBJECT_BYTES
        || text.len() > MAX_OBJECT_VALUES && count_values(text) > MAX_OBJECT_VALUES
    {
        return Err(Diagnostic::in_source(source, start..start, object_too_large()));
    }
    let value = serde_json::from_str(text).map_err(|error| json_error(source, start, &error))?;
    Ok(with_kubectl_numbers(value))
}

/// About how many keys and values JSON has: each follows one of these marks.
fn count_values(json: &str) -> usize {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let is_mark = |byte: &u8| {
        is_in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !is_in_string && b"[{,:".contains(byte)
    };
    json.bytes().filter(is_mark).count()
}

/// The error in the JSON that begins at `start`.
pub(crate) fn json_error(source: &Source, start: usize, error: &serde_json::Error) -> Diagnostic {
    let lines = source.slice(start..source.text().len()).split_inclusive('\n');
    let line_start =
        start + lines.take(error.line().saturating_sub(1)).map(str::len).sum::<usize>();
    let at = line_start + error.column().saturating_sub(1);
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    let message = match cause {
        "recursion limit exceeded" => too_deep(),
        _ => format!("invalid JSON: {cause}"),
    };
    Diagnostic::in_source(source, at..at, message)
}

/// kubectl decodes every number as an `int64` or a `float64`, and sends it on as Go writes those.
pub(crate) fn with_kubectl_numbers(mut value: Value) -> Value {
    fn normalize(value: &mut Value) {
        match value {
            Value::Number(number) if !number.is_i64() => {
                *value = number.as_f64().map_or(Value::Null, float_value);
            }
            Value::Array(items) => items.iter_mut().for_each(normalize),
            Value::Object(fields) => fields.values_mut().for_each(normalize),
            _ => {}
        }
    }
    normalize(&mut value);
    value
}
