//! Assembles a document from values in the order that they are parsed or copied.

use std::ops::Range;

use crate::node::{Node, Tag};
use crate::order::{Order, append_sorted};
use crate::{Document, Json, Kept, Projection, View, common_keys};

/// How deeply arrays and objects may nest. Large CRD schemas stay under 100.
pub const MAX_DEPTH: usize = 200;

/// How many keys and values one document may hold: more than two 3 MiB objects can.
pub const MAX_VALUES: usize = 4_000_000;

/// A value is past one of the limits on documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    /// Past [`MAX_DEPTH`].
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// Past [`MAX_VALUES`], or half a gibibyte of text.
    #[error("too large: a document may hold {MAX_VALUES} keys and values")]
    TooLarge,
}

#[derive(Default)]
pub(crate) struct Builder {
    nodes: Vec<Node>,
    text: String,
    /// The children of every container that is still open. They move to `nodes` side by side.
    open: Vec<Node>,
    depth: usize,
    /// How many arrays are deferred.
    pub(crate) deferred: usize,
}

/// Where an open container's children begin.
pub(crate) struct Opened(usize);

impl Builder {
    /// For a document whose strings lie in `json`. It is sized for typical Kubernetes objects.
    pub(crate) fn over_text(json: &str) -> Result<Self, LimitError> {
        if json.len() > Node::MAX_LEN {
            return Err(LimitError::TooLarge);
        }
        Ok(Self::with_prefix(&[], json, json.len().min(MAX_VALUES) / 8))
    }

    /// For a document that begins with all of `base`, and so may [reuse](Self::reuse) its values.
    pub(crate) fn over(base: &Document) -> Self {
        let deferred = usize::from(base.deferred.is_some());
        Self { deferred, ..Self::with_prefix(&base.nodes, &base.text, 256) }
    }

    fn with_prefix(nodes: &[Node], text: &str, more_nodes: usize) -> Self {
        let mut builder = Self {
            nodes: Vec::with_capacity(nodes.len() + more_nodes),
            text: String::with_capacity(text.len() + 1024),
            open: Vec::with_capacity(128),
            depth: 0,
            deferred: 0,
        };
        builder.nodes.extend_from_slice(nodes);
        builder.text.push_str(text);
        builder
    }

    /// How many containers are open.
    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    /// Adds a value of the base document.
    #[inline]
    pub(crate) fn reuse(&mut self, value: Json<'_>) {
        self.open.push(value.node);
    }

    /// Adds a string that lies in the text already.
    #[inline]
    pub(crate) fn string_in_text(&mut self, range: Range<usize>) {
        self.open.push(Node::new(Tag::String, range.start, range.end - range.start));
    }

    #[inline]
    pub(crate) fn null(&mut self) {
        self.open.push(Node::NULL);
    }

    #[inline]
    pub(crate) fn bool(&mut self, value: bool) {
        self.open.push(if value { Node::TRUE } else { Node::FALSE });
    }

    #[inline]
    pub(crate) fn int(&mut self, value: i64) {
        match Node::small_int(value) {
            Some(node) => self.open.push(node),
            None => self.wide(Tag::Extended, &[Node(value.cast_unsigned()), Node::TRUE]),
        }
    }

    #[inline]
    pub(crate) fn uint(&mut self, value: u64) {
        match i64::try_from(value) {
            Ok(value) => self.int(value),
            Err(_) => self.wide(Tag::Extended, &[Node(value), Node::FALSE]),
        }
    }

    pub(crate) fn float(&mut self, value: f64) {
        self.wide(Tag::Float, &[Node(value.to_bits())]);
    }

    /// Adds JSON that lies in the text already, without parsing it.
    pub(crate) fn unparsed_in_text(&mut self, range: Range<usize>) {
        let text = Node::new(Tag::String, range.start, range.len());
        self.wide(Tag::Extended, &[text, Node::NULL]);
    }

    /// Adds an array that lies in the text already, to be parsed if it is read.
    pub(crate) fn deferred_in_text(&mut self, range: Range<usize>) {
        let text = Node::new(Tag::String, range.start, range.len());
        self.wide(Tag::Extended, &[text, Node::new(Tag::Array, self.deferred, 0)]);
        self.deferred += 1;
    }

    /// For a value that lies within so many containers of another document.
    pub(crate) fn at_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    pub(crate) fn unparsed(&mut self, json: &str) -> Result<(), LimitError> {
        let start = self.text.len();
        if start + json.len() > Node::MAX_LEN {
            return Err(LimitError::TooLarge);
        }
        self.text.push_str(json);
        self.unparsed_in_text(start..self.text.len());
        Ok(())
    }

    fn wide(&mut self, tag: Tag, parts: &[Node]) {
        self.open.push(Node::new(tag, self.nodes.len(), parts.len()));
        self.nodes.extend_from_slice(parts);
    }

    /// Adds a string value, or the key of the member whose value comes next.
    #[inline]
    pub(crate) fn string(&mut self, value: &str) -> Result<(), LimitError> {
        if self.text.len() + value.len() > Node::MAX_LEN {
            return Err(LimitError::TooLarge);
        }
        self.open.push(Node::new(Tag::String, self.text.len(), value.len()));
        self.text.push_str(value);
        Ok(())
    }

    /// Adds a string with every `unwanted` character removed.
    pub(crate) fn string_without(&mut self, value: &str, unwanted: char) -> Result<(), LimitError> {
        let start = self.text.len();
        if start + value.len() > Node::MAX_LEN {
            return Err(LimitError::TooLarge);
        }
        self.text.reserve(value.len());
        self.text.extend(value.split(unwanted));
        self.string_in_text(start..self.text.len());
        Ok(())
    }

    /// To be called for each child of a container.
    #[inline]
    pub(crate) fn check_size(&self) -> Result<(), LimitError> {
        if self.nodes.len() + self.open.len() > MAX_VALUES {
            Err(LimitError::TooLarge)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub(crate) fn begin(&mut self) -> Result<Opened, LimitError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(LimitError::TooDeep) } else { Ok(Opened(self.open.len())) }
    }

    #[inline]
    pub(crate) fn empty_object(&mut self) {
        self.open.push(Node::new(Tag::Object, 0, 0));
    }

    pub(crate) fn end_array(&mut self, opened: Opened) {
        self.end(Tag::Array, opened);
    }

    /// Closes an object whose keys came in order, each once.
    pub(crate) fn end_sorted_object(&mut self, opened: Opened) {
        self.end(Tag::Object, opened);
    }

    /// Closes an object whose keys came in any order.
    #[inline]
    pub(crate) fn end_object(&mut self, opened: Opened) {
        let (members, _) = self.open.get(opened.0..).unwrap_or_default().as_chunks::<2>();
        match members.len() {
            0 | 1 => self.end(Tag::Object, opened),
            _ if Order::can_sort_lazily(members) => self.end(Tag::UnsortedObject, opened),
            _ => {
                let start = self.nodes.len();
                append_sorted(members, &self.text, &mut self.nodes);
                self.close(Tag::Object, opened, start);
            }
        }
    }

    #[inline]
    fn end(&mut self, tag: Tag, opened: Opened) {
        let start = self.nodes.len();
        self.nodes.extend_from_slice(self.open.get(opened.0..).unwrap_or_default());
        self.close(tag, opened, start);
    }

    /// Puts a container in the place of its children, which `nodes` now has from `start` on.
    #[inline]
    fn close(&mut self, tag: Tag, Opened(first): Opened, start: usize) {
        self.open.truncate(first);
        self.open.push(Node::new(tag, start, self.nodes.len() - start));
        self.depth -= 1;
    }

    /// Adds a value of another document, or only the part of it that `projection` keeps.
    pub(crate) fn copy(
        &mut self,
        value: Json<'_>,
        projection: Option<&Projection>,
    ) -> Result<(), LimitError> {
        self.check_size()?;
        match value.view() {
            View::Null => self.null(),
            View::Bool(value) => self.bool(value),
            View::Int(value) => self.int(value),
            View::Uint(value) => self.uint(value),
            View::Float(value) => self.float(value),
            View::String(value) => self.string(value)?,
            View::Unparsed(json) => self.unparsed(json)?,
            View::Array(items) => {
                let opened = self.begin()?;
                items.iter().try_for_each(|item| self.copy(item, projection))?;
                self.end_array(opened);
            }
            View::Object(members) => {
                let opened = self.begin()?;
                for (key, value) in members.iter() {
                    let inner = match projection.map_or(Kept::Whole, |kept| kept.child(key)) {
                        Kept::Whole => None,
                        Kept::Part(inner) => Some(inner),
                        Kept::LeftOut => continue,
                    };
                    match common_keys::node(key) {
                        Some(node) => self.open.push(node),
                        None => self.string(key)?,
                    }
                    self.copy(value, inner)?;
                }
                self.end_sorted_object(opened);
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Document {
        self.nodes.extend(self.open.pop());
        Document {
            nodes: self.nodes,
            text: self.text,
            deferred: (self.deferred > 0).then(Box::default),
        }
    }

    /// For a document that may be kept for long. Unlike a shrunk vector, a clone has no spare capacity.
    pub(crate) fn finish_compactly(self) -> Document {
        Document::clone(&self.finish())
    }
}
