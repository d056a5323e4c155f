//! Splits a file into documents as kubectl does: a run of JSON objects, or YAML cut at lines of `---`.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::scalar::float_value;
use crate::{Diagnostic, Manifest, Source, yaml};

/// Aliases may add this much memory to a file's values, and [`ALIAS_BYTES_PER_BYTE`] more for its size.
const ALIAS_BYTES: usize = 64 << 20;
const ALIAS_BYTES_PER_BYTE: usize = 32;

/// Each document of `source` that is not empty, as it is. An error in one YAML document does not
/// hide the documents after it.
pub fn documents(source: &Arc<Source>) -> Documents {
    let text = source.text();
    let is_json = text.trim_start().starts_with('{');
    let syntax = if is_json { Syntax::Json { read: 0 } } else { Syntax::Yaml };
    let alias_budget = text.len().saturating_mul(ALIAS_BYTES_PER_BYTE).saturating_add(ALIAS_BYTES);
    Documents { source: Arc::clone(source), offset: 0, syntax, alias_budget }
}

/// The iterator of [`documents`].
pub struct Documents {
    source: Arc<Source>,
    offset: usize,
    syntax: Syntax,
    alias_budget: usize,
}

#[derive(Clone, Copy)]
enum Syntax {
    /// Until two values have been read, the rest may still turn out to be YAML.
    Json {
        read: usize,
    },
    Yaml,
}

/// `None` is an empty document.
type Step = Result<Option<Manifest>, Diagnostic>;

impl Iterator for Documents {
    type Item = Result<Manifest, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.rest().is_empty() {
            let step = match self.syntax {
                Syntax::Json { read } => self.json(read),
                Syntax::Yaml => self.yaml(),
            };
            if let Some(item) = step.transpose() {
                return Some(item);
            }
        }
        None
    }
}

impl Documents {
    fn rest(&self) -> &str {
        self.source.slice(self.offset..self.source.text().len())
    }

    fn finish(&mut self) {
        self.offset = self.source.text().len();
    }

    fn json(&mut self, read: usize) -> Step {
        let mut values = serde_json::Deserializer::from_str(self.rest()).into_iter::<Value>();
        match (values.next(), values.byte_offset()) {
            (Some(Ok(mut value)), length) => {
                let range = self.offset + self.rest().len() - self.rest().trim_start().len()
                    ..self.offset + length;
                (self.offset, self.syntax) = (range.end, Syntax::Json { read: read + 1 });
                normalize_numbers(&mut value);
                Ok(self.manifest(range.start, range, value))
            }
            (Some(Err(error)), _) => self.not_json(read, &error),
            (None, _) => {
                self.finish();
                Ok(None)
            }
        }
    }

    fn not_json(&mut self, read: usize, error: &serde_json::Error) -> Step {
        let after_brace = self.rest().trim_start().strip_prefix('{');
        let meant_as_json = after_brace.is_some_and(|inner| inner.trim_start().starts_with('"'));
        let json_error = self.json_error(error);
        if read >= 2 {
            self.finish();
            return Err(json_error);
        }
        self.syntax = Syntax::Yaml;
        self.yaml().map_err(|yaml_error| if meant_as_json { json_error } else { yaml_error })
    }

    fn json_error(&self, error: &serde_json::Error) -> Diagnostic {
        let lines_before = self.rest().split_inclusive('\n').take(error.line().saturating_sub(1));
        let line_start = self.offset + lines_before.map(str::len).sum::<usize>();
        let at = line_start + error.column().saturating_sub(1);
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
        let message = match cause {
            "recursion limit exceeded" => yaml::too_deep(),
            _ => format!("invalid JSON: {cause}"),
        };
        Diagnostic::in_source(&self.source, at..at, message)
    }

    fn yaml(&mut self) -> Step {
        let range = self.next_yaml_range()?;
        let error = |span, message| Diagnostic::in_source(&self.source, span, message);
        let text = self.source.slice(range.clone());
        if let Some((at, found)) = text.match_indices(is_forbidden_in_yaml).next() {
            let at = range.start + at;
            return Err(error(at..at + found.len(), "control characters are not allowed in YAML"));
        }
        let Some(root) = yaml::parse(&self.source, range.clone(), &mut self.alias_budget)? else {
            return Ok(None);
        };
        let value = root.to_value().map_err(|span| {
            error(span, "Kubernetes has no infinite or undefined numbers")
                .with_help("quote it to make it a string")
        })?;
        Ok(self.manifest(root.span.start, range, value))
    }

    /// Steps over the lines up to the next separator, or over that separator alone.
    fn next_yaml_range(&mut self) -> Result<Range<usize>, Diagnostic> {
        let (start, rest) = (self.offset, self.rest());
        if !rest.starts_with("---") {
            self.offset += rest.find("\n---").map_or(rest.len(), |at| at + 1);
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

    fn manifest(&self, start: usize, range: Range<usize>, value: Value) -> Option<Manifest> {
        (!value.is_null())
            .then(|| Manifest::from_text(Arc::clone(&self.source), range, start, value))
    }
}

fn is_forbidden_in_yaml(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}'))
        || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// kubectl decodes every number as an `int64` or a `float64`, and sends it on as Go writes those.
fn normalize_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            *value = number.as_f64().map_or(Value::Null, float_value);
        }
        Value::Array(items) => items.iter_mut().for_each(normalize_numbers),
        Value::Object(fields) => fields.values_mut().for_each(normalize_numbers),
        _ => {}
    }
}
