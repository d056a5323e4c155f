//! Builds the tree of one YAML document from the parser's events.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, Marker, Parser, ScalarKind, ScanError, StrInput, Tag};

use crate::scalar::Scalar;
use crate::tree::{Entry, Node, Shape};
use crate::{Diagnostic, Source};

/// How deeply lists and mappings may nest, aliases expanded. `serde_json` stops at the same depth.
pub const MAX_DEPTH: usize = 127;

/// About what a value costs in memory, besides its text.
const NODE_BYTES: usize = 128;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Parses the document in `range`. Aliases are not expanded, but what they would add, in bytes of
/// memory, is taken from `alias_budget`.
pub(crate) fn parse(
    source: &Source,
    range: Range<usize>,
    alias_budget: &mut usize,
) -> Result<Option<Node>> {
    let options =
        granit_parser::options! { emit_comments: false, block_scalar_indent_at_least_one: true };
    let mut builder = Builder {
        parser: Parser::new_from_str_with_options(source.slice(range.clone()), options),
        source,
        range,
        anchors: HashMap::new(),
        alias_budget: *alias_budget,
        bytes: 0,
        deepest: 0,
    };
    let root = builder.document()?;
    *alias_budget = builder.alias_budget;
    Ok(root)
}

struct Builder<'s> {
    parser: Parser<'s, StrInput<'s>>,
    source: &'s Source,
    range: Range<usize>,
    anchors: HashMap<usize, Anchor>,
    alias_budget: usize,
    /// The memory that the nodes so far would take, expanded.
    bytes: usize,
    /// The greatest depth reached inside the node being built.
    deepest: usize,
}

struct Anchor {
    node: Arc<Node>,
    bytes: usize,
    height: usize,
}

type Spanned<'s> = (Event<'s>, Range<usize>);

impl<'s> Builder<'s> {
    fn document(&mut self) -> Result<Option<Node>> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(root),
                (event, span) if event.is_node() && root.is_some() => {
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
                (event, span) if event.is_node() => root = Some(self.node((event, span), 0)?),
                _ => {}
            }
        }
    }

    fn node(&mut self, (event, span): Spanned<'s>, depth: usize) -> Result<Node> {
        let anchor = event.anchor_id();
        let bytes_before = self.bytes;
        let deepest_outside = std::mem::replace(&mut self.deepest, depth);
        let mut node = Node { shape: self.shape(event, &span, depth)?, span };
        if let Some(id) = anchor {
            let shared = Arc::new(node);
            node = Node { span: shared.span.clone(), shape: Shape::Anchored(Arc::clone(&shared)) };
            let (bytes, height) = (self.bytes - bytes_before, self.deepest - depth);
            self.anchors.insert(id, Anchor { node: shared, bytes, height });
        }
        self.deepest = self.deepest.max(deepest_outside);
        Ok(node)
    }

    fn shape(&mut self, event: Event<'s>, span: &Range<usize>, depth: usize) -> Result<Shape> {
        self.bytes += NODE_BYTES;
        match event {
            Event::Scalar { value, style, tag, .. } => {
                self.bytes += value.len();
                // The parser reports an omitted value as `~`.
                let text = if style.is_omitted() { "" } else { &value };
                let scalar = resolve(text, style.kind(), tag.as_deref())
                    .map_err(|why| self.error(span.clone(), why))?;
                Ok(Shape::Scalar(scalar, style.kind()))
            }
            Event::SequenceStart { .. } => self.list(span, depth + 1),
            Event::MappingStart { .. } => self.mapping(span, depth + 1),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span, depth),
            _ => Err(self.error(span.clone(), "expected a value")),
        }
    }

    fn list(&mut self, span: &Range<usize>, depth: usize) -> Result<Shape> {
        self.check_depth(depth, span)?;
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Shape::List(items)),
                item => items.push(self.node(item, depth)?),
            }
        }
    }

    fn mapping(&mut self, span: &Range<usize>, depth: usize) -> Result<Shape> {
        self.check_depth(depth, span)?;
        let mut entries = Vec::new();
        loop {
            let key = match self.next()? {
                (Event::MappingEnd { .. }, _) => return Ok(Shape::Mapping(entries)),
                key => key,
            };
            let merges = is_merge_key(&key.0);
            let key = self.node(key, depth)?;
            let value = self.next().and_then(|value| self.node(value, depth))?;
            if merges {
                self.merge(value, &mut entries)?;
            } else {
                entries.push(Entry::Field { key: self.key_text(&key)?, key_span: key.span, value });
            }
        }
    }

    fn key_text(&self, key: &Node) -> Result<String> {
        if let Shape::Scalar(scalar, _) = &key.target().shape
            && let Some(text) = scalar.to_key()
        {
            return Ok(text);
        }
        let error = self.error(key.span.clone(), "a key must be a string, a number or a boolean");
        if self.source.slice(key.span.start.saturating_sub(1)..key.span.start + 1) == "{{" {
            return Err(error.with_help("this looks like a template: render it first"));
        }
        Err(error)
    }

    fn merge(&self, value: Node, entries: &mut Vec<Entry>) -> Result<()> {
        let mappings = match value.shape {
            Shape::List(items) => items,
            _ => vec![value],
        };
        // Within one list, the first mapping wins.
        for mapping in mappings.into_iter().rev() {
            if !matches!(mapping.target().shape, Shape::Mapping(_)) {
                return Err(self.error(mapping.span, "`<<` takes a mapping or a list of mappings"));
            }
            entries.push(Entry::Merge(mapping));
        }
        Ok(())
    }

    fn alias(&mut self, id: usize, span: &Range<usize>, depth: usize) -> Result<Shape> {
        let Some(Anchor { node, bytes, height }) = self.anchors.get(&id) else {
            return Err(self.error(span.clone(), "this alias is inside its own anchor"));
        };
        let (node, bytes, height) = (Arc::clone(node), *bytes, *height);
        self.alias_budget = self.alias_budget.checked_sub(bytes).ok_or_else(|| {
            self.error(span.clone(), "the aliases in this file expand to too much data")
                .with_help("look for anchors that repeat other aliases many times")
        })?;
        self.bytes += bytes;
        self.check_depth(depth + height, span)?;
        Ok(Shape::Anchored(node))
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

pub(crate) fn too_deep() -> String {
    format!("lists and mappings nest more than {MAX_DEPTH} deep")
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
