//! The types of parameters.

use std::collections::BTreeMap;
use std::fmt;

use doorward_cel::{Program, Scope, string_literal};
use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use serde_json::Value;

pub(crate) enum Type {
    Boolean,
    Integer,
    Number,
    String,
    Regex,
    OneOf(Vec<String>),
    List(Box<Type>),
    Map(Box<Type>),
    /// These keys and no others. One that ends in `?` may be left out.
    Record(BTreeMap<String, Type>),
}

impl Type {
    /// The type of a default, if it shows one.
    pub(crate) fn of(default: &Value) -> Option<Self> {
        match default {
            Value::Bool(_) => Some(Self::Boolean),
            Value::Number(number) if number.is_i64() => Some(Self::Integer),
            Value::Number(_) => Some(Self::Number),
            Value::String(_) => Some(Self::String),
            Value::Array(items) => Some(Self::List(Self::of(items.first()?)?.into())),
            Value::Null | Value::Object(_) => None,
        }
    }

    /// Reads an entry of `types.yaml`, which has the shape of the values that it allows.
    pub(crate) fn declared(declaration: &Value) -> Option<Self> {
        match declaration {
            Value::String(name) => match name.as_str() {
                "boolean" => Some(Self::Boolean),
                "integer" => Some(Self::Integer),
                "number" => Some(Self::Number),
                "string" => Some(Self::String),
                "regex" => Some(Self::Regex),
                choices => choices.contains('|').then(|| {
                    Self::OneOf(choices.split('|').map(|choice| choice.trim().to_owned()).collect())
                }),
            },
            Value::Array(items) => Some(Self::List(Self::declared(items.first()?)?.into())),
            Value::Object(fields) => match fields.get("*") {
                Some(values) => Some(Self::Map(Self::declared(values)?.into())),
                None => (fields.iter())
                    .map(|(key, field)| Some((key.clone(), Self::declared(field)?)))
                    .collect::<Option<_>>()
                    .map(Self::Record),
            },
            _ => None,
        }
    }

    /// Checks `value`, which stands at `path` in `file`.
    pub(crate) fn check(
        &self,
        value: &Value,
        path: &FieldPath,
        file: &Manifest,
    ) -> Result<(), Diagnostic> {
        let must_be = |detail: &str| format!("`{path}` must be {self}{detail}");
        match (self, value) {
            (Self::Boolean, Value::Bool(_))
            | (Self::Number, Value::Number(_))
            | (Self::String, Value::String(_)) => Ok(()),
            (Self::Integer, Value::Number(number)) if number.is_i64() => Ok(()),
            (Self::OneOf(choices), Value::String(choice)) if choices.contains(choice) => Ok(()),
            (Self::Regex, Value::String(pattern)) => {
                // CEL's own compiler, so that what passes here is what `matches` accepts.
                let call = format!("''.matches({})", string_literal(pattern));
                let compiled = Program::compile(&call, &Scope::default()).map(drop);
                compiled.map_err(|it| file.error_at(path, must_be(&format!(": {}", it.message))))
            }
            (Self::List(item), Value::Array(items)) => (items.iter().enumerate())
                .try_for_each(|(index, value)| item.check(value, &path.index(index), file)),
            (Self::Map(entry), Value::Object(entries)) => {
                entries.iter().try_for_each(|(key, value)| entry.check(value, &path.key(key), file))
            }
            (Self::Record(fields), Value::Object(entries))
                if fields.keys().all(|key| key.ends_with('?') || entries.contains_key(key)) =>
            {
                let field =
                    |key: &str| fields.iter().find(|(name, _)| name.trim_end_matches('?') == key);
                entries.iter().try_for_each(|(key, value)| match field(key) {
                    Some((_, field)) => field.check(value, &path.key(key), file),
                    None => Err(file.error_at_key(&path.key(key), must_be(""))),
                })
            }
            (Self::String | Self::Regex, Value::Bool(_) | Value::Number(_)) => {
                Err(file.error_at(path, must_be(": put it in quotes")))
            }
            _ => Err(file.error_at(path, must_be(""))),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("true or false"),
            Self::Integer => f.write_str("an integer"),
            Self::Number => f.write_str("a number"),
            Self::String => f.write_str("a string"),
            Self::Regex => f.write_str("a regular expression"),
            Self::OneOf(choices) => f.write_str(&choices.join(" or ")),
            Self::List(item) => write!(f, "a list, each item {item}"),
            Self::Map(entry) => write!(f, "a mapping, each value {entry}"),
            Self::Record(fields) => {
                let shown = |key: &String| key.replace('?', " (optional)");
                let keys: Vec<String> = fields.keys().map(shown).collect();
                write!(f, "a mapping with the keys {}", keys.join(", "))
            }
        }
    }
}
