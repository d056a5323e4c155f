//! Assembles a document from values in the order that a parser or a copy meets them.

use crate::node::{Node, Tag};
use crate::{Document, Json, Kept, Projection, View};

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
    prune_depth: Option<usize>,
}

/// Where an open container's children begin.
pub(crate) struct Opened(usize);

impl Builder {
    /// Sized for typical Kubernetes JSON of that many bytes.
    pub(crate) fn for_input(bytes: usize) -> Self {
        Self {
            nodes: Vec::with_capacity(bytes.min(MAX_VALUES) / 8),
            text: String::with_capacity(bytes),
            open: Vec::with_capacity(128),
            ..Self::default()
        }
    }

    pub(crate) fn pruning_below(self, depth: usize) -> Self {
        Self { prune_depth: Some(depth), ..self }
    }

    /// Whether a container that begins here is to be left out.
    #[inline]
    pub(crate) fn prunes_here(&self) -> bool {
        self.prune_depth == Some(self.depth)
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
            None => self.wide(Tag::WideInt, value.cast_unsigned()),
        }
    }

    #[inline]
    pub(crate) fn uint(&mut self, value: u64) {
        match i64::try_from(value) {
            Ok(value) => self.int(value),
            Err(_) => self.wide(Tag::WideUint, value),
        }
    }

    pub(crate) fn float(&mut self, value: f64) {
        self.wide(Tag::Float, value.to_bits());
    }

    fn wide(&mut self, tag: Tag, bits: u64) {
        self.open.push(Node::pointing(tag, self.nodes.len(), 1));
        self.nodes.push(Node(bits));
    }

    /// Adds a string value, or the key of the member whose value comes next.
    #[inline]
    pub(crate) fn string(&mut self, value: &str) -> Result<(), LimitError> {
        if self.text.len() + value.len() > Node::MAX_LEN {
            return Err(LimitError::TooLarge);
        }
        self.open.push(Node::pointing(Tag::String, self.text.len(), value.len()));
        self.text.push_str(value);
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

    pub(crate) fn end_array(&mut self, opened: Opened) {
        self.end(Tag::Array, opened);
    }

    /// Closes an object whose keys came in order, each once.
    pub(crate) fn end_sorted_object(&mut self, opened: Opened) {
        self.end(Tag::Object, opened);
    }

    /// Closes an object whose keys came in any order. The last of a repeated key wins, as in Go.
    pub(crate) fn end_object(&mut self, opened: Opened) {
        let text = self.text.as_str();
        let (members, _) = self.open.get_mut(opened.0..).unwrap_or_default().as_chunks_mut::<2>();
        let mut repeats = false;
        members.sort_by(|[left, _], [right, _]| {
            let (left, right) = (left.bytes(text), right.bytes(text));
            // Most keys differ in their first byte, which spares the call to `memcmp`.
            let order = left.first().cmp(&right.first()).then_with(|| left.cmp(right));
            repeats |= order.is_eq();
            order
        });
        if repeats {
            let last_of_each: Vec<[Node; 2]> = members
                .chunk_by(|[left, _], [right, _]| left.bytes(text) == right.bytes(text))
                .filter_map(|same_key| same_key.last().copied())
                .collect();
            self.open.truncate(opened.0);
            self.open.extend(last_of_each.as_flattened());
        }
        self.end(Tag::Object, opened);
    }

    #[inline]
    fn end(&mut self, tag: Tag, Opened(first): Opened) {
        let children = self.open.get(first..).unwrap_or_default();
        let container = Node::pointing(tag, self.nodes.len(), children.len());
        self.nodes.extend_from_slice(children);
        self.open.truncate(first);
        self.open.push(container);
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
                    self.string(key)?;
                    self.copy(value, inner)?;
                }
                self.end_sorted_object(opened);
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Document {
        let root = self.open.pop().unwrap_or(Node::NULL);
        Document { nodes: self.nodes.into(), text: self.text.into(), root }
    }
}
