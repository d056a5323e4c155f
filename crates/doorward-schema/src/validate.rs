//! kube-apiserver's validation of the object and the configuration before a merge.

use std::collections::HashSet;

use doorward_json::{Array, Json, Object, View};

use crate::keys::Key;
use crate::merge::is_type_meta;
use crate::scalar::Scalar;
use crate::types::{Definitions, FREE_LIST, Identity, List, Map, Shape, Type, type_name};

/// At most this many atomic fields are named.
const MAX_ATOMIC_PATHS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    /// May have nulls and unknown fields.
    Object,
    Configuration,
}

/// Why one side of a merge does not fit the schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Mismatch {
    message: String,
    /// The same without the keys of maps and of list items, which are data.
    pub(crate) summary: String,
}

/// The atomic fields that a configuration sets, or the first mismatch.
pub(crate) fn validate(
    definitions: &Definitions,
    side: Side,
    ty: &Type,
    value: Json<'_>,
) -> Result<Vec<String>, Mismatch> {
    let mut validator = Validator { definitions, side, path: Vec::new(), atomic: Vec::new() };
    validator.value(ty, value).map(|()| validator.atomic)
}

struct Validator<'a> {
    definitions: &'a Definitions,
    side: Side,
    path: Vec<Step<'a>>,
    atomic: Vec<String>,
}

enum Step<'a> {
    Field { name: &'a str, declared: bool },
    Item { index: usize, key: Option<Key<'a>> },
}

impl<'a> Validator<'a> {
    fn value(&mut self, ty: &'a Type, value: Json<'a>) -> Result<(), Mismatch> {
        let expected = match (self.definitions.shape(ty, value), value.view()) {
            (_, View::Null | View::Unparsed(_)) if self.side == Side::Object => None,
            // OpenAPI 3 gives it no type, so only decoding rejects these.
            (Shape::Scalar(Scalar::IntOrString), View::Object(_)) => None,
            (Shape::Scalar(Scalar::IntOrString), View::Array(items)) => {
                return self.list(&FREE_LIST, items);
            }
            (Shape::Scalar(scalar), _) => scalar.merge_expects(value),
            (Shape::List(list), View::Array(items)) => return self.list(list, items),
            (Shape::List(_), _) => Some("list"),
            (Shape::Map { map, atomic }, View::Object(members)) => {
                return self.map(map, atomic, members);
            }
            (Shape::Map { .. }, _) => Some("map"),
        };
        expected.map_or(Ok(()), |expected| {
            Err(self.mismatch(&format!("expected {expected}, got {}", type_name(value))))
        })
    }

    fn map(&mut self, map: &'a Map, atomic: bool, members: Object<'a>) -> Result<(), Mismatch> {
        if atomic {
            self.note_atomic();
        }
        let is_root = self.path.is_empty();
        for (name, value) in members.iter().filter(|(name, _)| !(is_root && is_type_meta(name))) {
            let field = map.fields.get(name);
            self.path.push(Step::Field { name, declared: field.is_some() });
            match field.map(|field| &field.ty).or(map.other_member()) {
                Some(ty) => self.value(ty, value)?,
                None if self.side == Side::Object => {}
                None => return Err(self.mismatch("field not declared in schema")),
            }
            self.path.pop();
        }
        Ok(())
    }

    fn list(&mut self, list: &'a List, items: Array<'a>) -> Result<(), Mismatch> {
        let is_atomic = matches!(list.identity, Identity::Atomic);
        if is_atomic {
            self.note_atomic();
        }
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            let key = (!is_atomic).then(|| Key::of(self.definitions, list, item)).transpose();
            let key = key.map_err(|why| self.mismatch(&format!("element {index}: {why}")))?;
            if let Some(key) = &key
                && items.len() > 1
                && !seen.insert(key.clone())
            {
                let message = self.mismatch(&format!("duplicate entries for key {key}")).message;
                return Err(Mismatch { message, ..self.mismatch("duplicate entries for a key") });
            }
            self.path.push(Step::Item { index, key });
            self.value(list.item(), item)?;
            self.path.pop();
        }
        Ok(())
    }

    /// The API server looks for atomic fields only through declared ones. Below a map's values or a
    /// preserved unknown field, it lets them be replaced.
    fn note_atomic(&mut self) {
        let is_declared =
            || !self.path.iter().any(|step| matches!(step, Step::Field { declared: false, .. }));
        if self.side == Side::Configuration && self.atomic.len() < MAX_ATOMIC_PATHS && is_declared()
        {
            self.atomic.push(self.format_path(false));
        }
    }

    fn mismatch(&self, what: &str) -> Mismatch {
        let at = |shows_data| match self.format_path(shows_data) {
            path if path.is_empty() => what.to_owned(),
            path => format!("{path}: {what}"),
        };
        Mismatch { message: at(true), summary: at(false) }
    }

    fn format_path(&self, shows_data: bool) -> String {
        let format = |step: &Step<'_>| match step {
            Step::Field { declared: false, .. } if !shows_data => ".*".to_owned(),
            Step::Field { name, .. } => format!(".{name}"),
            Step::Item { key: Some(key), .. } if shows_data => key.to_string(),
            Step::Item { index, .. } => format!("[{index}]"),
        };
        self.path.iter().map(format).collect()
    }
}
