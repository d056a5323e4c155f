//! Writes values as CEL source that kube-apiserver accepts.

use std::mem::discriminant;
use std::ops::Range;

use doorward_json::{Json, View};

use crate::{Global, Program};

/// One mention of `params` or `request` in the source, with the selections that follow it.
#[derive(Debug)]
pub(crate) struct GlobalRead {
    pub global: Global,
    pub span: Range<usize>,
    pub steps: Vec<Step>,
}

impl GlobalRead {
    pub fn is_request_field(&self, field: &str) -> bool {
        self.global == Global::Request && self.steps.first().is_some_and(|it| it.field == field)
    }
}

/// What to write into an expression's source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Substitutions<'s> {
    /// The value of `params`.
    pub params: Option<Json<'s>>,
    /// An expression, in parentheses, to select `name` from in place of `request`.
    pub holder_of_name: Option<&'s str>,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub field: String,
    /// Whether this is `has(….field)` or `.?field`, which must stay in the source.
    pub tests_presence: bool,
}

/// `text` as a CEL string literal, on one line.
pub fn string_literal(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            c if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}') => {
                out.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            c => out.push(c),
        }
    }
    out + "\""
}

impl Program {
    /// The source with the substitutions made.
    ///
    /// The result can be too long for kube-apiserver, or hold a literal that it refuses, such as
    /// a bad regular expression: compile it and ask [`is_portable`](Self::is_portable).
    pub fn source_with(&self, with: Substitutions<'_>) -> String {
        let source = self.expanded_source();
        let mut out = String::new();
        let mut copied = 0;
        for read in &self.info.global_reads {
            let (text, end) = match (with.params, with.holder_of_name) {
                (Some(params), _) if read.global == Global::Params => {
                    let (literal, end) = replacement(source, read, params);
                    // `params` is dyn, and its replacement must be too for the rest to type-check as before.
                    (format!("dyn({literal})"), end)
                }
                (_, Some(holder)) if read.is_request_field("name") => {
                    (holder.to_owned(), read.span.end)
                }
                _ => continue,
            };
            out.push_str(source.get(copied..read.span.start).unwrap_or_default());
            out.push_str(&text);
            copied = end;
        }
        out + source.get(copied..).unwrap_or_default()
    }
}

/// The smallest literal that can stand for a read, and where the text that it replaces ends.
fn replacement(source: &str, read: &GlobalRead, mut value: Json<'_>) -> (String, usize) {
    let mut end = read.span.end;
    for step in &read.steps {
        let View::Object(object) = value.view() else { break };
        let Some(child) = object.get(&step.field) else { return ("{}".to_owned(), end) };
        let written = format!(".{}", step.field);
        let adjacent = source.get(end..).is_some_and(|rest| rest.starts_with(&written));
        if step.tests_presence || !adjacent {
            return (format!("{{{}: {}}}", string_literal(&step.field), json_literal(child)), end);
        }
        value = child;
        end += written.len();
    }
    (json_literal(value), end)
}

/// A value as a CEL literal.
pub fn json_literal(json: Json<'_>) -> String {
    match json.view() {
        View::Null => "null".to_owned(),
        View::Bool(value) => value.to_string(),
        View::Int(value) => value.to_string(),
        View::Uint(value) => format!("{:?}", value as f64),
        View::Float(value) => format!("{value:?}"),
        View::String(text) => string_literal(text),
        View::Unparsed(json) => json.to_owned(),
        View::Array(array) => format!("[{}]", members(array.iter().collect()).join(", ")),
        View::Object(object) => {
            let values = members(object.iter().map(|(_, value)| value).collect());
            let entries = object.iter().zip(values);
            let entries =
                entries.map(|((key, _), value)| format!("{}: {value}", string_literal(key)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

/// Kubernetes wants the members of a literal to have one type, which `dyn` can be.
fn members(values: Vec<Json<'_>>) -> Vec<String> {
    let first = values.first().map(|value| discriminant(&value.view()));
    let alike = values.iter().map(|value| value.view()).all(|view| {
        Some(discriminant(&view)) == first && !matches!(view, View::Array(_) | View::Object(_))
    });
    let written = values.into_iter().map(json_literal);
    written.map(|text| if alike { text } else { format!("dyn({text})") }).collect()
}
