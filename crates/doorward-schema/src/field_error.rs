//! A part of an object that the API server would refuse, or not store as it is written.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::{self, Write};

use doorward_json::{Edit, Json, View};

use crate::types::type_name;

/// What is wrong with one field. It never holds the field's value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {problem}")]
pub struct FieldError {
    /// The field.
    pub location: Location,
    /// What is wrong.
    pub problem: Problem,
}

/// The kinds of [`FieldError`], the most severe first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum Problem {
    /// The API server cannot decode the value, or drops it with all its neighbours.
    #[error("expected {expected}, got {found}")]
    WrongType {
        /// The type that the field has.
        expected: &'static str,
        /// The JSON type of the value.
        found: &'static str,
    },
    /// The API server refuses the null, or stores another value in its place.
    #[error("may not be null")]
    Null,
    /// The API server sets the field itself.
    #[error("the API server does not let a mutation change it")]
    ReadOnly,
    /// The API server drops the field.
    #[error("field not declared in schema")]
    Unknown,
    /// The API server's validation refuses the object for this reason.
    #[error("{0}")]
    Invalid(Cow<'static, str>),
}

/// The path to a field. The keys of a map are data, so it has a second form without them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Such as `metadata.labels.team`.
    pub path: String,
    /// Such as `metadata.labels.*`.
    pub summary: String,
}

impl FieldError {
    /// The error without any key that the schema does not name.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.location.summary, self.problem)
    }
}

impl Problem {
    pub(crate) fn wrong_type(expected: &'static str, value: Json<'_>) -> Self {
        Self::WrongType { expected, found: type_name(value) }
    }
}

impl Location {
    /// A path that has only the names of fields.
    pub fn field(path: &str) -> Self {
        Self { path: path.to_owned(), summary: path.to_owned() }
    }

    /// An entry of the map at such a path.
    pub fn entry(map: &str, key: &str) -> Self {
        Self { path: format!("{map}.{key}"), summary: format!("{map}.*") }
    }

    fn of(steps: &[Step<'_>]) -> Self {
        let format = |shows_keys: bool| {
            let mut path = String::new();
            for step in steps {
                let dot = if path.is_empty() { "" } else { "." };
                // Writing to a `String` cannot fail.
                let _ = match step {
                    Step::Key(_) if !shows_keys => write!(path, "{dot}*"),
                    Step::Field(name) | Step::Key(name) => write!(path, "{dot}{name}"),
                    Step::Index(index) => write!(path, "[{index}]"),
                };
            }
            path
        };
        Self { path: format(true), summary: format(false) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.path)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    /// A name that the schema has.
    Field(&'a str),
    /// Any other key.
    Key(&'a str),
    Index(usize),
}

/// A [`FieldError`] as a walk over an object finds it.
pub(crate) struct Finding<'a> {
    pub path: Vec<Step<'a>>,
    pub value: Json<'a>,
    pub problem: Problem,
}

impl<'a> Finding<'a> {
    pub(crate) fn into_error(self) -> FieldError {
        FieldError { location: Location::of(&self.path), problem: self.problem }
    }

    /// Leaves out positions in lists, which a patch may shift.
    fn identity(&self) -> (Vec<&'a str>, Problem, Option<Json<'a>>) {
        let key = |step: &Step<'a>| match *step {
            Step::Field(key) | Step::Key(key) => Some(key),
            Step::Index(_) => None,
        };
        let is_scalar = !matches!(self.value.view(), View::Object(_) | View::Array(_));
        let value = Some(self.value).filter(|_| is_scalar && self.problem != Problem::Unknown);
        (self.path.iter().filter_map(key).collect(), self.problem.clone(), value)
    }
}

/// The most severe finding that an edit introduced. `walk` may skip what an edit left untouched.
pub(crate) fn worst_new_error<'a>(
    edit: Edit<'a>,
    walk: impl Fn(Edit<'a>) -> Vec<Finding<'a>>,
) -> Result<(), FieldError> {
    let mut findings = walk(edit);
    if findings.is_empty() {
        return Ok(());
    }
    let existing: HashSet<_> =
        walk(Edit::new(Json::null(), edit.before)).iter().map(Finding::identity).collect();
    findings.retain(|finding| !existing.contains(&finding.identity()));
    let worst = findings.into_iter().min_by(|left, right| left.problem.cmp(&right.problem));
    worst.map_or(Ok(()), |finding| Err(finding.into_error()))
}
