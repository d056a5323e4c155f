//! Splits a file into documents as kubectl does: a run of JSON objects, or YAML cut at lines of `---`.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use serde::de::IgnoredAny;

use crate::json::{json_error, with_kubectl_numbers};
use crate::limits::{MAX_DOCUMENT_BYTES, MAX_OBJECT_VALUES, alias_bytes};
use crate::pending::{Form, Pending};
use crate::scalar::Scalar;
use crate::source::Unread;
use crate::tree::Node;
use crate::{Diagnostic, Manifest, Source, yaml};

/// Each document of `source` that is not empty, as it is. An error in one YAML document does not
/// hide the documents after it.
pub fn documents(source: &Arc<Source>) -> Documents {
    let source = Arc::clone(source);
    Documents { source, offset: 0, unread: None, syntax: Syntax::Unknown, alias_bytes: 0 }
}

/// The iterator of [`documents`].
pub struct Documents {
    /// The part of the file that is at hand.
    source: Arc<Source>,
    offset: usize,
    unread: Option<Unread>,
    syntax: Syntax,
    /// What the aliases so far would add.
    alias_bytes: usize,
}

#[derive(Clone, Copy)]
enum Syntax {
    Unknown,
    /// Until two values have been read, the rest may still turn out to be YAML.
    Json {
        read: usize,
    },
    Yaml,
}

/// `None` is an empty document.
type Step = Result<Option<Pending>, Diagnostic>;

impl Iterator for Documents {
    type Item = Result<Manifest, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_pending()?.and_then(Pending::into_manifest))
    }
}

impl Documents {
    /// Like [`documents`], for a file of at most `limit` bytes. It holds about one document at a time.
    pub fn read(name: impl Into<String>, reader: Box<dyn Read + Send>, limit: usize) -> Self {
        let nothing_yet = Source::part(name.into(), String::new(), (0, 0));
        Self { unread: Some(Unread::new(reader, limit)), ..documents(&nothing_yet) }
    }

    pub(crate) fn next_pending(&mut self) -> Option<Result<Pending, Diagnostic>> {
        while !self.rest().is_empty() || self.has_more() {
            let step = match self.syntax {
                Syntax::Unknown => self.detect_syntax().map(|()| None),
                Syntax::Json { read } => self.json(read),
                Syntax::Yaml => self.yaml(),
            };
            if let Some(item) = step.transpose() {
                return Some(item);
            }
        }
        None
    }

    fn rest(&self) -> &str {
        self.source.slice(self.offset..self.source.text().len())
    }

    fn has_more(&self) -> bool {
        self.unread.as_ref().is_some_and(|it| !it.has_ended)
    }

    fn finish(&mut self) {
        (self.offset, self.unread) = (self.source.text().len(), None);
    }

    /// Reads on until the text at hand `is_enough`, or the file ends.
    fn read_until(&mut self, mut is_enough: impl FnMut(&str) -> bool) -> Result<(), Diagnostic> {
        while self.has_more() && !is_enough(self.rest()) {
            self.check_size(self.rest().len())?;
            let Some(unread) = &mut self.unread else { break };
            let more = unread.after(&self.source, self.offset).inspect_err(|_| self.finish())?;
            (self.source, self.offset) = (more, 0);
        }
        Ok(())
    }

    fn check_size(&mut self, document_bytes: usize) -> Result<(), Diagnostic> {
        if document_bytes <= MAX_DOCUMENT_BYTES {
            return Ok(());
        }
        let message = format!("this document is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20);
        let error = Diagnostic::in_source(&self.source, self.offset..self.offset, message);
        self.finish();
        Err(error.with_help("split it into several documents"))
    }

    fn detect_syntax(&mut self) -> Result<(), Diagnostic> {
        self.read_until(|text| !text.trim_start().is_empty())?;
        let is_json = self.rest().trim_start().starts_with('{');
        self.syntax = if is_json { Syntax::Json { read: 0 } } else { Syntax::Yaml };
        Ok(())
    }

    fn json(&mut self, read: usize) -> Step {
        let mut found = None;
        self.read_until(|text| {
            // A number, too, may go on in what has not been read. Half of one is a syntax error.
            let text = text.trim_end_matches(['-', '+', '.', 'e', 'E']);
            found = json_length(text)
                .filter(|it| it.as_ref().map_or_else(|it| !it.is_eof(), |it| *it < text.len()));
            found.is_some()
        })?;
        let length = match found.or_else(|| json_length(self.rest())) {
            Some(Ok(length)) => length,
            Some(Err(error)) => return self.not_json(read, &error),
            None => {
                self.finish();
                return Ok(None);
            }
        };
        self.check_size(length)?;
        let text = self.source.slice(self.offset..self.offset + length);
        let range = self.offset + length - text.trim_start().len()..self.offset + length;
        let form = match (length <= MAX_OBJECT_VALUES).then(|| serde_json::from_str(text)) {
            Some(Ok(value)) => Form::Value(with_kubectl_numbers(value)),
            Some(Err(error)) => return self.not_json(read, &error),
            None => Form::Json,
        };
        (self.offset, self.syntax) = (range.end, Syntax::Json { read: read + 1 });
        let is_empty = self.source.slice(range.clone()) == "null";
        Ok((!is_empty).then(|| Pending { source: Arc::clone(&self.source), range, form }))
    }

    fn not_json(&mut self, read: usize, error: &serde_json::Error) -> Step {
        let after_brace = self.rest().trim_start().strip_prefix('{');
        let meant_as_json = after_brace.is_some_and(|inner| inner.trim_start().starts_with('"'));
        let json_error = json_error(&self.source, self.offset, error);
        if read >= 2 {
            self.finish();
            return Err(json_error);
        }
        self.syntax = Syntax::Yaml;
        self.yaml().map_err(|yaml_error| if meant_as_json { json_error } else { yaml_error })
    }

    fn yaml(&mut self) -> Step {
        let range = self.next_yaml_range()?;
        let text = self.source.slice(range.clone());
        if let Some((at, found)) = text.match_indices(is_forbidden_in_yaml).next() {
            let (at, message) = (range.start + at, "control characters are not allowed in YAML");
            return Err(Diagnostic::in_source(&self.source, at..at + found.len(), message));
        }
        let allowed =
            alias_bytes(self.unread.as_ref().map_or(self.source.text().len(), |it| it.read));
        let mut budget = allowed.saturating_sub(self.alias_bytes);
        let Some(tree) = yaml::parse(&self.source, range.clone(), &mut budget)? else {
            return Ok(None);
        };
        self.alias_bytes = allowed - budget;
        let root = Node { tree: &tree, source: &self.source, index: 0 };
        let is_empty = root.scalar().is_some_and(|it| *it == Scalar::Null);
        let form = Form::Yaml(Arc::new(tree), 0);
        Ok((!is_empty).then(|| Pending { source: Arc::clone(&self.source), range, form }))
    }

    /// Steps over the lines up to the next separator, or over that separator alone.
    fn next_yaml_range(&mut self) -> Result<Range<usize>, Diagnostic> {
        self.read_until(|text| {
            text.contains(if text.starts_with("---") { "\n" } else { "\n---" })
        })?;
        let (start, rest) = (self.offset, self.rest());
        if !rest.starts_with("---") {
            let length = rest.find("\n---").map_or(rest.len(), |at| at + 1);
            self.check_size(length)?;
            self.offset += length;
            return Ok(start..self.offset);
        }
        let line = rest.split_inclusive('\n').next().unwrap_or(rest);
        let trailer = line.strip_prefix("---").unwrap_or(line).trim();
        let is_separator = trailer.is_empty() || trailer.starts_with('#');
        self.offset += line.len();
        if is_separator {
            return Ok(self.offset..self.offset);
        }
        let span = start..self.offset;
        self.finish();
        Err(Diagnostic::in_source(
            &self.source,
            span,
            "only a comment may follow `---` on its line",
        ))
    }
}

/// Where the first JSON value of a text ends. It is `None` if there is only white space.
fn json_length(text: &str) -> Option<serde_json::Result<usize>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    Some(values.next()?.map(|_| values.byte_offset()))
}

fn is_forbidden_in_yaml(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}'))
        || matches!(c, '\u{fffe}' | '\u{ffff}')
}
