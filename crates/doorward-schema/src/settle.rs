//! The defaulting and Go round trip that the API server applies after each of its own mutations.
//!
//! It does so to the whole object, which in a cluster is settled already. A manifest is not, so only
//! what a mutation changed is settled here, and a diff shows the mutation alone.

use std::collections::{BTreeMap, HashMap, HashSet};

use doorward_json::{Array, Draft, Json, View};

use crate::builtin::OBJECT_META;
use crate::keys::Key;
use crate::scalar::Scalar;
use crate::types::{Definitions, Field, Identity, List, Map, Others, Shape, Type};

pub(crate) struct Settler<'a> {
    pub definitions: &'a Definitions,
    /// A custom resource is only defaulted.
    pub is_go: bool,
}

impl<'a> Settler<'a> {
    /// `before` is null where the value is new.
    pub(crate) fn value(&self, ty: &'a Type, before: Json<'a>, after: Json<'a>) -> Draft<'a> {
        let is_custom_metadata =
            !self.is_go && matches!(ty, Type::Named { name, .. } if name.ends_with(OBJECT_META));
        if is_custom_metadata || !before.is_null() && before == after {
            return Draft::Shared(after);
        }
        match (self.definitions.shape(ty, after), after.view()) {
            (Shape::Map { map, .. }, View::Object(_)) => self.map(map, before, after),
            (Shape::List(list), View::Array(items)) => self.list(list, before, items),
            // Null in a list or a map decodes as the zero of its type.
            (Shape::Map { map, .. }, View::Null) if self.is_go && !map.fields.is_empty() => {
                self.map(map, before, after)
            }
            (Shape::Scalar(scalar), _) if self.is_go => rewritten(scalar, after),
            _ => Draft::Shared(after),
        }
    }

    fn map(&self, map: &'a Map, before: Json<'a>, after: Json<'a>) -> Draft<'a> {
        let mut members = BTreeMap::new();
        for (key, value) in after.entries_at(&[]) {
            let old = before.get(key);
            let settled = match (map.fields.get(key), map.member(key)) {
                _ if old == Some(value) => Some(Draft::Shared(value)),
                (Some(field), _) if self.is_unset(field, value) => self.unset(field),
                (_, Some(ty)) => Some(self.value(ty, old.unwrap_or(Json::null()), value)),
                (_, None) => Some(Draft::Shared(value)),
            };
            members.extend(settled.map(|settled| (key.into(), settled)));
        }
        let is_new_or_removed =
            |key: &str| after.get(key).is_none() && (before.is_null() || before.get(key).is_some());
        for (key, field) in map.fields.iter().filter(|(key, _)| is_new_or_removed(key)) {
            members.extend(self.unset(field).map(|value| ((&**key).into(), value)));
        }
        Draft::Object(members)
    }

    /// Whether giving the field this value is the same as leaving it out.
    fn is_unset(&self, field: &Field, value: Json<'_>) -> bool {
        if !self.is_go {
            return value.is_null() && !field.keeps_empty && field.default.is_some();
        }
        let is_empty = match (self.definitions.shape(&field.ty, value), value.view()) {
            (_, View::Null) => return true,
            (Shape::Scalar(Scalar::Any | Scalar::IntOrString | Scalar::Quantity), _) => false,
            (Shape::Map { map, .. }, View::Object(members)) => {
                members.is_empty() && matches!(map.others, Others::Typed(_))
            }
            (_, View::Array(items)) => items.is_empty(),
            (_, View::String(text)) => text.is_empty(),
            (_, View::Bool(value)) => !value,
            (_, View::Float(number)) => number == 0.0,
            _ => value.as_i64() == Some(0),
        };
        is_empty && !field.keeps_empty
    }

    /// The value of a field that is not set.
    fn unset(&self, field: &'a Field) -> Option<Draft<'a>> {
        let default =
            if self.is_go { field.published_go_default() } else { field.default.as_ref() };
        let value = default.or(field.unset.as_ref())?.root();
        Some(if value.is_null() { Draft::Null } else { self.value(&field.ty, Json::null(), value) })
    }

    fn list(&self, list: &'a List, before: Json<'a>, after: Array<'a>) -> Draft<'a> {
        let key = |item| Key::of(self.definitions, list, item).ok();
        let is_keyed = matches!(list.identity, Identity::Keys(_));
        let old = before.items_at(&[]);
        let untouched: HashSet<_> = old.clone().collect();
        let by_key: HashMap<_, _> =
            old.filter(|_| is_keyed).filter_map(|item| Some((key(item)?, item))).collect();
        let in_place = before.as_array().filter(|old| !is_keyed && old.len() == after.len());
        let items = after.iter().enumerate().map(|(index, item)| {
            if untouched.contains(&item) {
                return Draft::Shared(item);
            }
            let old = match in_place {
                Some(old) => old.get(index),
                None => key(item).and_then(|key| by_key.get(&key).copied()),
            };
            self.value(list.item(), old.unwrap_or(Json::null()), item)
        });
        Draft::Array(items.collect())
    }
}

/// A scalar as its Go type writes it.
fn rewritten(scalar: Scalar, value: Json<'_>) -> Draft<'_> {
    match (scalar, value.view()) {
        (Scalar::String, View::Null) => Draft::String("".into()),
        (Scalar::Bool, View::Null) => Draft::Bool(false),
        (Scalar::Int32 | Scalar::Int64, View::Null) => Draft::Int(0),
        (Scalar::Quantity, View::Null) => Draft::String("0".into()),
        (Scalar::Quantity, _) => {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            doorward_cel::canonical_quantity(&text)
                .map_or(Draft::Shared(value), |text| Draft::String(text.into()))
        }
        _ => Draft::Shared(value),
    }
}
