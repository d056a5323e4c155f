//! Builds the tree of one YAML document from the parser's events.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Marker, Parser, ScalarKind, ScanError, StrInput, Tag};

use crate::limits::{MAX_DEPTH, MAX_DOCUMENT_VALUES, too_deep};
use crate::scalar::Scalar;
use crate::tree::{Node, Shape, Stored, Tree};
use crate::{Diagnostic, Source};

/// About what a value costs in memory, besides its text.
const NODE_BYTES: usize = 128;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Parses the document in `range`. Aliases are not expanded, but what they would add, in bytes of
/// memory, is taken from `alias_budget`.
pub(crate) fn parse(
    source: &Source,
    range: Range<usize>,
    alias_budget: &mut usize,
) -> Result<Option<Tree>> {
    let options =
        granit_parser::options! { emit_comments: false, block_scalar_indent_at_least_one: true };
    let mut builder = Builder {
        parser: Parser::new_from_str_with_options(source.slice(range.clone()), options),
        source,
        range,
        tree: Tree::default(),
        anchors: HashMap::new(),
        alias_budget: *alias_budget,
        bytes: 0,
        deepest: 0,
    };
    builder.document()?;
    *alias_budget = builder.alias_budget;
    Ok(Some(builder.tree).filter(|it| !it.nodes.is_empty()))
}

struct Builder<'s> {
    parser: Parser<'s, StrInput<'s>>,
    source: &'s Source,
    range: Range<usize>,
    tree: Tree,
    anchors: HashMap<usize, Anchor>,
    alias_budget: usize,
    /// The memory that the nodes so far would take, expanded.
    bytes: usize,
    /// The greatest depth reached inside the node being built.
    deepest: usize,
}

#[derive(Clone, Copy)]
struct Anchor {
    index: u32,
    bytes: usize,
    height: usize,
}

type Spanned<'s> = (Event<'s>, Range<usize>);

impl<'s> Builder<'s> {
    fn document(&mut self) -> Result<()> {
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(()),
                (event, span) if event.is_node() && !self.tree.nodes.is_empty() => {
                    let after_bare_cr =
                        self.source.slice(0..span.start).trim_end_matches(' ').ends_with('\r');
                    let error = self
                        .error(span, "kubectl would ignore everything from here to the next `---`");
                    return Err(error.with_help(if after_bare_cr {
                        "lines here end in a bare CR; save the file with LF or CRLF endings"
                    } else {
                        "begin each document with a line of `---`"
                    }));
                }
                (event, span) if event.is_node() => _ = self.node((event, span), 0)?,
                _ => {}
            }
        }
    }

    /// Adds a node and those inside it, and returns its position.
    fn node(&mut self, (event, span): Spanned<'s>, depth: usize) -> Result<usize> {
        let (anchor, index, bytes_before) = (event.anchor_id(), self.tree.nodes.len(), self.bytes);
        // A scalar that is not as written takes as much as four nodes.
        if index + 3 * (self.tree.resolved.len() + self.anchors.len()) >= MAX_DOCUMENT_VALUES {
            let error = self.error(span, "this document has too many keys and values");
            return Err(error.with_help("split it into several documents"));
        }
        let deepest_outside = std::mem::replace(&mut self.deepest, depth);
        self.tree
            .nodes
            .push(Stored { span: span.start as u32..span.end as u32, shape: Shape::Merge });
        let shape = self.shape(event, &span, depth)?;
        self.set_shape(index, shape);
        if let Some(id) = anchor {
            let (bytes, height) = (self.bytes - bytes_before, self.deepest - depth);
            self.anchors.insert(id, Anchor { index: index as u32, bytes, height });
        }
        self.deepest = self.deepest.max(deepest_outside);
        Ok(index)
    }

    fn set_shape(&mut self, index: usize, shape: Shape) {
        self.tree.nodes.get_mut(index).into_iter().for_each(|it| it.shape = shape);
    }

    fn at(&self, index: usize) -> Node<'_> {
        Node { tree: &self.tree, source: self.source, index }
    }

    fn shape(&mut self, event: Event<'s>, span: &Range<usize>, depth: usize) -> Result<Shape> {
        self.bytes += NODE_BYTES;
        match event {
            Event::Scalar { value, style, tag, .. } => {
                self.bytes += value.len();
                // The parser reports an omitted value as `~`.
                let (text, style) = (if style.is_omitted() { "" } else { &value }, style.kind());
                let written = self.source.slice(span.clone());
                let written = match style {
                    ScalarKind::Plain => Some(written),
                    ScalarKind::SingleQuoted | ScalarKind::DoubleQuoted => {
                        written.get(1..written.len().saturating_sub(1))
                    }
                    _ => None,
                };
                if tag.is_none() && written == Some(text) {
                    return Ok(Shape::Written(style));
                }
                let scalar = resolve(text, style, tag.as_deref());
                self.tree.resolved.push(scalar.map_err(|why| self.error(span.clone(), why))?);
                Ok(Shape::Resolved(style, self.tree.resolved.len() as u32 - 1))
            }
            Event::SequenceStart { .. } => self.list(span, depth + 1),
            Event::MappingStart { .. } => self.mapping(span, depth + 1),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span, depth),
            _ => Err(self.error(span.clone(), "expected a value")),
        }
    }

    fn list(&mut self, span: &Range<usize>, depth: usize) -> Result<Shape> {
        self.check_depth(depth, span)?;
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => {
                    return Ok(Shape::List(self.tree.nodes.len() as u32));
                }
                item => self.node(item, depth)?,
            };
        }
    }

    fn mapping(&mut self, span: &Range<usize>, depth: usize) -> Result<Shape> {
        self.check_depth(depth, span)?;
        loop {
            let key = match self.next()? {
                (Event::MappingEnd { .. }, _) => {
                    return Ok(Shape::Mapping(self.tree.nodes.len() as u32));
                }
                key => key,
            };
            let merges = is_merge_key(&key.0);
            let key = self.node(key, depth)?;
            let value = self.next().and_then(|value| self.node(value, depth))?;
            if merges {
                self.set_shape(key, Shape::Merge);
                self.check_merge(self.at(value))?;
            } else {
                self.check_key(self.at(key))?;
            }
        }
    }

    fn check_key(&self, key: Node<'_>) -> Result<()> {
        if key.scalar().is_some_and(|it| *it != Scalar::Null) {
            return Ok(());
        }
        let span = key.span();
        let error = self.error(span.clone(), "a key must be a string, a number or a boolean");
        if self.source.slice(span.start.saturating_sub(1)..span.start + 1) == "{{" {
            return Err(error.with_help("this looks like a template: render it first"));
        }
        Err(error)
    }

    fn check_merge(&self, value: Node<'_>) -> Result<()> {
        match value
            .merged()
            .into_iter()
            .find(|it| !matches!(it.target().shape(), Shape::Mapping(_)))
        {
            Some(other) => {
                Err(self.error(other.span(), "`<<` takes a mapping or a list of mappings"))
            }
            None => Ok(()),
        }
    }

    fn alias(&mut self, id: usize, span: &Range<usize>, depth: usize) -> Result<Shape> {
        let Some(&Anchor { index, bytes, height }) = self.anchors.get(&id) else {
            return Err(self.error(span.clone(), "this alias is inside its own anchor"));
        };
        self.alias_budget = self.alias_budget.checked_sub(bytes).ok_or_else(|| {
            self.error(span.clone(), "the aliases in this file expand to too much data")
                .with_help("look for anchors that repeat other aliases many times")
        })?;
        self.bytes += bytes;
        self.check_depth(depth + height, span)?;
        Ok(Shape::Alias(index))
    }

    fn check_depth(&mut self, depth: usize, span: &Range<usize>) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH { Err(self.error(span.clone(), too_deep())) } else { Ok(()) }
    }

    fn next(&mut self) -> Result<Spanned<'s>> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                Ok((event, self.offset(&span.start)..self.offset(&span.end)))
            }
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Err(self.error(self.range.end..self.range.end, "the document ends too early")),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> Diagnostic {
        let at = self.offset(error.marker());
        match error.kind() {
            granit_parser::ErrorKind::RecursionLimitExceeded => self.error(at..at, too_deep()),
            _ => self.error(at..at, format!("invalid YAML: {}", error.info())),
        }
    }

    fn offset(&self, marker: &Marker) -> usize {
        self.range.start + marker.byte_offset().unwrap_or_default()
    }

    fn error(&self, span: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::in_source(self.source, span, message)
    }
}

fn resolve(text: &str, style: ScalarKind, tag: Option<&Tag>) -> Result<Scalar, String> {
    match tag {
        Some(tag) => Scalar::tagged(&yaml_type(tag), text),
        None if style == ScalarKind::Plain => Ok(Scalar::plain(text)),
        None => Ok(Scalar::Text(text.to_owned())),
    }
}

fn is_merge_key(event: &Event<'_>) -> bool {
    let Some(("<<", style)) = event.scalar() else { return false };
    event.tag().map_or(style.kind() == ScalarKind::Plain, |tag| yaml_type(tag) == "merge")
}

fn yaml_type(tag: &Tag) -> std::borrow::Cow<'_, str> {
    tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default()
}
