//! A value, and its position in the source text.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::tree::{Found, Node, Tree};
use crate::{Diagnostic, FieldPath, Source, align, yaml};

/// A document, or a part of one. Clones are cheap.
///
/// Paths are relative to this manifest. A missing one falls back to its nearest ancestor.
#[derive(Clone)]
pub struct Manifest {
    value: Arc<Value>,
    origin: Arc<Origin>,
    /// Where `value` is in its document.
    prefix: FieldPath,
}

enum Origin {
    Text {
        source: Arc<Source>,
        range: Range<usize>,
        /// Where the document's value begins, after any comments.
        start: usize,
        /// The tree of `range`, and the position of the value's node in it.
        tree: OnceLock<Option<(Arc<Tree>, usize)>>,
    },
    Named(String),
}

impl Manifest {
    /// An object that has no text, such as one from a cluster. Its diagnostics show `name` and a path.
    pub fn from_value(name: impl Into<String>, value: Value) -> Self {
        Self::new(Origin::Named(name.into()), value)
    }

    pub(crate) fn from_text(
        source: Arc<Source>,
        start: usize,
        range: Range<usize>,
        value: Value,
    ) -> Self {
        Self::new(Origin::Text { source, range, start, tree: OnceLock::new() }, value)
    }

    /// Has it find its positions in a tree that is built already.
    pub(crate) fn in_tree(self, built: Arc<Tree>, index: usize) -> Self {
        if let Origin::Text { tree, .. } = &*self.origin {
            tree.get_or_init(|| Some((built, index)));
        }
        self
    }

    fn new(origin: Origin, value: Value) -> Self {
        Self { value: Arc::new(value), origin: Arc::new(origin), prefix: FieldPath::root() }
    }

    /// The value, as kubectl would send it.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The string at a JSON pointer, which is empty if there is none.
    pub fn text(&self, pointer: &str) -> &str {
        self.value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The value at exactly `path`.
    pub fn get(&self, path: &FieldPath) -> Option<&Value> {
        path.find(&self.value)
    }

    /// Whether this is a clone of `other`.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.value, &other.value)
    }

    /// The value, copied only if this manifest has clones.
    pub fn into_value(self) -> Value {
        Arc::unwrap_or_clone(self.value)
    }

    /// This manifest with its value changed. An added field has its nearest ancestor's position.
    #[must_use]
    pub fn edited(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        edit(Arc::make_mut(&mut self.value));
        self
    }

    /// The same place in the file with another value, which is not copied.
    #[must_use]
    pub fn with_value(&self, value: Value) -> Self {
        self.nested(&FieldPath::root(), value)
    }

    /// The name of the file, or the one given to [`from_value`](Self::from_value).
    pub fn file(&self) -> &str {
        match &*self.origin {
            Origin::Text { source, .. } => source.name(),
            Origin::Named(name) => name,
        }
    }

    /// The line on which the value begins, from 1, if it came from a text.
    pub fn line(&self) -> Option<usize> {
        self.line_of(&FieldPath::root())
    }

    /// The line on which a field begins, from 1, if it came from a text.
    pub fn line_of(&self, path: &FieldPath) -> Option<usize> {
        if let (Origin::Text { source, start, .. }, [], []) =
            (&*self.origin, self.prefix.segments(), path.segments())
        {
            return Some(source.line_at(*start).0);
        }
        let (source, span) = self.locate(path, |_, found| found.head())?;
        Some(source.line_at(span.start).0)
    }

    /// A copy of the value at exactly `path`, which keeps its position in the file.
    pub fn child(&self, path: &FieldPath) -> Option<Self> {
        Some(self.nested(path, path.find(&self.value)?.clone()))
    }

    /// An error in the value at `path`.
    pub fn error_at(&self, path: &FieldPath, message: impl Into<String>) -> Diagnostic {
        self.error(path, message, |_, found| found.value())
    }

    /// An error in the last key of `path` itself.
    pub fn error_at_key(&self, path: &FieldPath, message: impl Into<String>) -> Diagnostic {
        self.error(path, message, |_, found| found.head())
    }

    /// An error in a range of bytes of the string at `path`, however the file quotes or folds it.
    pub fn error_in_string(
        &self,
        path: &FieldPath,
        range: Range<usize>,
        message: impl Into<String>,
    ) -> Diagnostic {
        let Some(string) = path.find(&self.value).and_then(Value::as_str) else {
            return self.error_at(path, message);
        };
        let error = self.error(path, message, |source, found| match found.node.style() {
            Some(style) if found.exact => {
                let span = found.node.target().span();
                let inner = align::locate(source.slice(span.clone()), style, string, range.clone());
                span.start + inner.start..span.start + inner.end
            }
            _ => found.head(),
        });
        if error.position().is_some() { error } else { error.with_excerpt(string, range) }
    }

    pub(crate) fn nested(&self, path: &FieldPath, value: Value) -> Self {
        let origin = Arc::clone(&self.origin);
        Self { value: Arc::new(value), origin, prefix: self.prefix.join(path) }
    }

    pub(crate) fn take_items(&mut self) -> Vec<Value> {
        let items = Arc::make_mut(&mut self.value).get_mut("items").and_then(Value::as_array_mut);
        items.map(std::mem::take).unwrap_or_default()
    }

    fn error(
        &self,
        path: &FieldPath,
        message: impl Into<String>,
        choose: impl FnOnce(&Source, Found<'_>) -> Range<usize>,
    ) -> Diagnostic {
        match self.locate(path, choose) {
            Some((source, span)) => Diagnostic::in_source(source, span, message),
            None => Diagnostic::in_field(self.file(), self.prefix.join(path), message),
        }
    }

    fn locate(
        &self,
        path: &FieldPath,
        choose: impl FnOnce(&Source, Found<'_>) -> Range<usize>,
    ) -> Option<(&Source, Range<usize>)> {
        let Origin::Text { source, range, tree, .. } = &*self.origin else { return None };
        let tree = tree.get_or_init(|| {
            // This document's aliases were charged to the budget when it was first read.
            let mut alias_budget = usize::MAX;
            Some((Arc::new(yaml::parse(source, range.clone(), &mut alias_budget).ok()??), 0))
        });
        // JSON is read again as YAML. The rare JSON that is not YAML is located by its first line.
        let root = tree.as_ref().map(|(tree, index)| Node { tree, source, index: *index });
        let found = root.map(|root| root.find(self.prefix.join(path).segments()));
        Some((source, found.map_or(range.start..range.start, |found| choose(source, found))))
    }
}

/// Leaves the value out: it may be a Secret.
impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest")
            .field("file", &self.file())
            .field("line", &self.line())
            .finish_non_exhaustive()
    }
}
