//! What kube-apiserver demands of both sides before it merges them.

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

pub(crate) struct Validator<'a> {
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
    pub(crate) fn new(definitions: &'a Definitions, side: Side) -> Self {
        Self { definitions, side, path: Vec::new(), atomic: Vec::new() }
    }

    /// The atomic fields that a configuration sets, or the first fault.
    pub(crate) fn run(mut self, ty: &'a Type, value: Json<'a>) -> Result<Vec<String>, String> {
        self.value(ty, value).map(|()| self.atomic)
    }

    fn value(&mut self, ty: &'a Type, value: Json<'a>) -> Result<(), String> {
        let expected = match (self.definitions.shape(ty, value), value.view()) {
            (_, View::Null) if self.side == Side::Object => None,
            // OpenAPI 3 gives it no type, so only decoding finds fault with these.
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
            Err(self.fault(&format!("expected {expected}, got {}", type_name(value))))
        })
    }

    fn map(&mut self, map: &'a Map, atomic: bool, members: Object<'a>) -> Result<(), String> {
        if atomic {
            self.note_atomic();
        }
        let is_root = self.path.is_empty();
        for (name, value) in members.iter().filter(|(name, _)| !(is_root && is_type_meta(name))) {
            let declared = self.side == Side::Configuration && map.fields.contains_key(name);
            self.path.push(Step::Field { name, declared });
            match map.member(name) {
                Some(ty) => self.value(ty, value)?,
                None if self.side == Side::Object => {}
                None => return Err(self.fault("field not declared in schema")),
            }
            self.path.pop();
        }
        Ok(())
    }

    fn list(&mut self, list: &'a List, items: Array<'a>) -> Result<(), String> {
        let is_atomic = matches!(list.identity, Identity::Atomic);
        if is_atomic {
            self.note_atomic();
        }
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            let key = (!is_atomic).then(|| Key::of(self.definitions, list, item)).transpose();
            let key = key.map_err(|why| self.fault(&format!("element {index}: {why}")))?;
            if let Some(key) =
                key.as_ref().filter(|&key| items.len() > 1 && !seen.insert(key.clone()))
            {
                return Err(self.fault(&format!("duplicate entries for key {key}")));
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
            self.atomic.push(self.spell_path(false));
        }
    }

    fn fault(&self, what: &str) -> String {
        if self.path.is_empty() {
            what.to_owned()
        } else {
            format!("{}: {what}", self.spell_path(true))
        }
    }

    fn spell_path(&self, with_keys: bool) -> String {
        let spell = |step: &Step<'_>| match step {
            Step::Field { name, .. } => format!(".{name}"),
            Step::Item { key: Some(key), .. } if with_keys => key.to_string(),
            Step::Item { index, .. } => format!("[{index}]"),
        };
        self.path.iter().map(spell).collect()
    }
}
