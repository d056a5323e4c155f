//! Whether an object would decode into the API server's Go struct for its kind.

use std::collections::HashSet;

use doorward_json::{Json, Lineage, View};

use crate::merge::is_type_meta;
use crate::types::{Definitions, Shape, Type, type_name};

/// Why kube-apiserver could not decode an object, in nearly its words. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// Fails any patch. It is reported before any unknown field.
    #[error("json: cannot unmarshal {found} into Go struct field {kind}.{path} of type {expected}")]
    WrongType {
        /// The kind of the object.
        kind: String,
        /// Such as `spec.containers[0].image`.
        path: String,
        /// The type that the field has.
        expected: &'static str,
        /// The JSON type of the value.
        found: &'static str,
    },
    /// Fails a MutatingAdmissionPolicy's patch. From a webhook's, the field is dropped.
    #[error("strict decoding error: unknown field \"{path}\"")]
    UnknownField {
        /// Such as `spec.containers[0].imgae`.
        path: String,
    },
}

impl DecodeError {
    /// The field at fault.
    pub fn path(&self) -> &str {
        let (Self::WrongType { path, .. } | Self::UnknownField { path }) = self;
        path
    }
}

pub(crate) fn check_change(
    definitions: &Definitions,
    root: &Type,
    kind: &str,
    before: Json<'_>,
    after: Json<'_>,
) -> Result<(), DecodeError> {
    let faults = Finder::faults(definitions, root, before, after);
    if faults.is_empty() {
        return Ok(());
    }
    let old = Finder::faults(definitions, root, Json::null(), before);
    let excused: HashSet<_> = old.iter().map(Fault::identity).collect();
    let new = faults.iter().filter(|fault| !excused.contains(&fault.identity()));
    new.min_by_key(|fault| fault.wrong.is_none()).map_or(Ok(()), |fault| Err(fault.error(kind)))
}

pub(crate) fn check_configuration(
    definitions: &Definitions,
    root: &Type,
    kind: &str,
    configuration: Json<'_>,
) -> Result<(), DecodeError> {
    let faults = Finder::faults(definitions, root, Json::null(), configuration);
    let is_merged = |fault: &&Fault<'_>| !matches!(fault.path.first(), Some(Step::Key(key)) if is_type_meta(key));
    faults.iter().find(is_merged).map_or(Ok(()), |fault| Err(fault.error(kind)))
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

struct Fault<'a> {
    path: Vec<Step<'a>>,
    /// The value and the type that it should have, unless the field is unknown.
    wrong: Option<(Json<'a>, &'static str)>,
}

impl<'a> Fault<'a> {
    /// Leaves out positions in lists, which a patch may shift.
    fn identity(&self) -> (Vec<&'a str>, Option<Json<'a>>) {
        let keys = self
            .path
            .iter()
            .filter_map(|step| if let Step::Key(key) = step { Some(*key) } else { None });
        (keys.collect(), self.wrong.map(|(value, _)| value))
    }

    fn error(&self, kind: &str) -> DecodeError {
        let spell = |(position, step): (usize, &Step<'_>)| match step {
            Step::Key(key) if position == 0 => (*key).to_owned(),
            Step::Key(key) => format!(".{key}"),
            Step::Index(index) => format!("[{index}]"),
        };
        let path = self.path.iter().enumerate().map(spell).collect();
        match self.wrong {
            Some((value, expected)) => DecodeError::WrongType {
                kind: kind.into(),
                path,
                expected,
                found: type_name(value),
            },
            None => DecodeError::UnknownField { path },
        }
    }
}

struct Finder<'a> {
    definitions: &'a Definitions,
    lineage: Lineage<'a>,
    path: Vec<Step<'a>>,
    faults: Vec<Fault<'a>>,
}

impl<'a> Finder<'a> {
    /// The faults of `value`. Those in parts of `old` that are known to be untouched may be left out.
    fn faults(
        definitions: &'a Definitions,
        ty: &Type,
        old: Json<'a>,
        value: Json<'a>,
    ) -> Vec<Fault<'a>> {
        let lineage = Lineage::between(old, value);
        let mut finder = Self { definitions, lineage, path: Vec::new(), faults: Vec::new() };
        finder.value(ty, Some(old), value);
        finder.faults
    }

    fn value(&mut self, ty: &Type, old: Option<Json<'a>>, value: Json<'a>) {
        let expected = match (self.definitions.shape(ty, value), value.view()) {
            (_, View::Null) => None,
            (Shape::Scalar(scalar), _) => scalar.decoder_expects(value),
            (Shape::List(list), View::Array(items)) => {
                items.iter().enumerate().for_each(|(index, item)| {
                    let old = old.and_then(|old| old.as_array()?.get(index));
                    self.step(Step::Index(index), || Some(list.item()), old, item);
                });
                None
            }
            (Shape::List(_), _) => Some("list"),
            (Shape::Map { map, .. }, View::Object(members)) => {
                members.iter().for_each(|(key, member)| {
                    self.step(
                        Step::Key(key),
                        || map.member(key),
                        old.and_then(|old| old.get(key)),
                        member,
                    );
                });
                None
            }
            (Shape::Map { .. }, _) => Some("map"),
        };
        self.faults.extend(
            expected
                .map(|expected| Fault { path: self.path.clone(), wrong: Some((value, expected)) }),
        );
    }

    fn step<'t>(
        &mut self,
        step: Step<'a>,
        ty: impl FnOnce() -> Option<&'t Type>,
        old: Option<Json<'a>>,
        value: Json<'a>,
    ) {
        if old.is_some_and(|old| self.lineage.shares(old, value)) {
            return;
        }
        self.path.push(step);
        match ty() {
            Some(ty) => self.value(ty, old, value),
            None => self.faults.push(Fault { path: self.path.clone(), wrong: None }),
        }
        self.path.pop();
    }
}
