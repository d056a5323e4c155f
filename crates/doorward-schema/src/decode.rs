//! Whether an object would decode into the API server's Go struct for its kind.

use doorward_json::{Json, Lineage, View};

use crate::field_error::{Finding, Step};
use crate::types::{Definitions, Shape, Type};
use crate::{FieldError, Problem};

/// Why kube-apiserver could not decode an object, in nearly its words. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.message(&self.cause.location.path))]
pub struct DecodeError {
    pub(crate) kind: Box<str>,
    /// The invalid field.
    pub cause: FieldError,
}

impl DecodeError {
    /// The error without any key that the schema does not name.
    pub fn summary(&self) -> String {
        self.message(&self.cause.location.summary)
    }

    fn message(&self, path: &str) -> String {
        match self.cause.problem {
            Problem::WrongType { expected, found } => format!(
                "json: cannot unmarshal {found} into Go struct field {}.{path} of type {expected}",
                self.kind
            ),
            _ => format!("strict decoding error: unknown field \"{path}\""),
        }
    }
}

/// Finds what Go would not decode, or would decode as something else.
pub(crate) struct Decoder<'a> {
    definitions: &'a Definitions,
    lineage: Lineage<'a>,
    pub(crate) path: Vec<Step<'a>>,
    pub(crate) findings: Vec<Finding<'a>>,
}

impl<'a> Decoder<'a> {
    /// It skips what `lineage` knows to be untouched.
    pub(crate) fn new(definitions: &'a Definitions, lineage: Lineage<'a>) -> Self {
        Self { definitions, lineage, path: Vec::with_capacity(8), findings: Vec::new() }
    }

    pub(crate) fn is_untouched(&self, old: Option<Json<'_>>, value: Json<'_>) -> bool {
        old.is_some_and(|old| self.lineage.shares(old, value))
    }

    pub(crate) fn report(&mut self, value: Json<'a>, problem: Problem) {
        self.findings.push(Finding { path: self.path.clone(), value, problem });
    }

    pub(crate) fn value(&mut self, ty: &Type, old: Option<Json<'a>>, value: Json<'a>) {
        let expected = match (self.definitions.shape(ty, value), value.view()) {
            // In a struct it means "not set". In a list or a map, Go makes it a zero.
            (_, View::Null) => {
                let is_field = matches!(self.path.last(), None | Some(Step::Field(_)));
                if !(is_field || matches!(ty, Type::Any(_))) {
                    self.report(value, Problem::Null);
                }
                None
            }
            (_, View::Unparsed(_)) => None,
            (Shape::Scalar(scalar), _) => scalar.decoder_expects(value),
            (Shape::List(list), View::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    let old = old.and_then(|old| old.as_array()?.get(index));
                    if !self.is_untouched(old, item) {
                        self.step(Step::Index(index), Some(list.item()), old, item);
                    }
                }
                None
            }
            (Shape::List(_), _) => Some("list"),
            (Shape::Map { map, .. }, View::Object(members)) => {
                for (key, member) in members.iter() {
                    let old = old.and_then(|old| old.get(key));
                    if self.is_untouched(old, member) {
                        continue;
                    }
                    match map.fields.get(key) {
                        Some(field) => self.step(Step::Field(key), Some(&field.ty), old, member),
                        None => self.step(Step::Key(key), map.other_member(), old, member),
                    }
                }
                None
            }
            (Shape::Map { .. }, _) => Some("map"),
        };
        if let Some(expected) = expected {
            self.report(value, Problem::wrong_type(expected, value));
        }
    }

    fn step(&mut self, step: Step<'a>, ty: Option<&Type>, old: Option<Json<'a>>, value: Json<'a>) {
        self.path.push(step);
        match ty {
            Some(ty) => self.value(ty, old, value),
            None => self.report(value, Problem::Unknown),
        }
        self.path.pop();
    }
}
