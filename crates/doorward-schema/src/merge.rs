//! The structured merge of a valid configuration into any object.

use std::collections::{BTreeMap, HashMap};

use doorward_json::{Array, Draft, Json, View};

use crate::keys::Key;
use crate::types::{Definitions, Identity, List, Map, Others, Shape, Type};

/// The API server overwrites these two in a configuration with the object's own.
pub(crate) fn is_type_meta(key: &str) -> bool {
    matches!(key, "apiVersion" | "kind")
}

pub(crate) struct Merger<'s> {
    pub definitions: &'s Definitions,
    /// Go structs leave out an empty list or map, so configuring one changes nothing.
    pub omits_empty: bool,
    /// kube-apiserver makes a nil slice of CEL's `[]`. That is null, and is pruned if the field has a type.
    pub nulls_empty_lists: bool,
}

impl Merger<'_> {
    pub(crate) fn root<'a>(&self, ty: &Type, live: Json<'a>, wanted: Json<'a>) -> Draft<'a> {
        match (self.definitions.shape(ty, wanted), wanted.as_object()) {
            (Shape::Map { map, .. }, Some(members)) => {
                self.map(map, live, members.iter().filter(|(key, _)| !is_type_meta(key)))
            }
            _ => Draft::Shared(live),
        }
    }

    /// `live` is null where the object has nothing.
    fn value<'a>(&self, ty: &Type, live: Json<'a>, wanted: Json<'a>) -> Draft<'a> {
        match (self.definitions.shape(ty, wanted), wanted.view()) {
            (Shape::Map { map, atomic: false }, View::Object(members)) => {
                self.map(map, live, members.iter())
            }
            (Shape::List(list), View::Array(items))
                if !matches!(list.identity, Identity::Atomic) =>
            {
                self.list(list, live, items)
            }
            _ => Draft::Shared(wanted),
        }
    }

    fn map<'a>(
        &self,
        map: &Map,
        live: Json<'a>,
        wanted: impl Iterator<Item = (&'a str, Json<'a>)>,
    ) -> Draft<'a> {
        let mut merged = if live.as_object().is_some() {
            Draft::Shared(live)
        } else {
            Draft::Object(BTreeMap::new())
        };
        for (key, value) in wanted {
            let Some(ty) = map.member(key) else { continue };
            if self.omits_empty
                && map.fields.contains_key(key)
                && self.is_empty_collection(ty, value)
            {
                continue;
            }
            let outcome = self.value(ty, live.get(key).unwrap_or(Json::null()), value);
            let Some(members) = merged.members() else { continue };
            if !(self.nulls_empty_lists && is_empty_list(&outcome)) {
                members.insert(key.into(), outcome);
            } else if matches!(ty, Type::Any(_)) {
                members.insert(key.into(), Draft::Null);
            } else {
                members.remove(key);
            }
        }
        merged
    }

    fn is_empty_collection(&self, ty: &Type, value: Json<'_>) -> bool {
        match (self.definitions.shape(ty, value), value.view()) {
            (Shape::List(_), View::Array(items)) => items.is_empty(),
            (Shape::Map { map, .. }, View::Object(members)) => {
                members.is_empty() && matches!(map.others, Others::Typed(_))
            }
            _ => false,
        }
    }

    /// Items that only the object has keep their order, and so do the configured ones. The two orders
    /// are joined wherever the object's next item is also the next that both lists have; configured
    /// items that are left over go last. `[c, new, a]` into `[a, b, c, d]` gives `[b, c, d, new, a]`.
    fn list<'a>(&self, list: &List, live: Json<'a>, wanted: Array<'a>) -> Draft<'a> {
        let key = |item| Key::of(self.definitions, list, item).ok();
        let positions: HashMap<_, _> = wanted
            .iter()
            .enumerate()
            .filter_map(|(position, item)| Some((key(item)?, position)))
            .collect();
        let mut matches = vec![None; wanted.len()];
        let mut roles: Vec<_> = live.items_at(&[]).map(Role::Untouched).collect();
        // From the end: a matched item only moves back, so of items with one key the last stays the last.
        for role in roles.iter_mut().rev() {
            let Role::Untouched(item) = *role else { continue };
            let position = key(item).and_then(|key| positions.get(&key).copied());
            match position.and_then(|position| Some((position, matches.get_mut(position)?))) {
                None => {}
                Some((position, Some(_))) => *role = Role::Duplicate(item, position),
                Some((position, matched)) => {
                    *matched = Some(item);
                    *role = Role::Matched(position);
                }
            }
        }

        let merge = |live: Json<'a>, wanted: Json<'a>| self.value(list.item(), live, wanted);
        let mut shared = matches
            .iter()
            .enumerate()
            .filter_map(|(position, live)| live.and(Some(position)))
            .peekable();
        let mut configured = wanted
            .iter()
            .zip(&matches)
            .map(|(item, live)| merge(live.unwrap_or(Json::null()), item));
        let mut merged = Vec::with_capacity(roles.len().max(wanted.len()));
        for role in roles {
            match role {
                Role::Untouched(item) => merged.push(Draft::Shared(item)),
                Role::Duplicate(item, position) => {
                    merged.extend(wanted.get(position).map(|wanted| merge(item, wanted)));
                }
                Role::Matched(position) if shared.next_if_eq(&position).is_some() => {
                    let due = position + 1 - (wanted.len() - configured.len());
                    merged.extend(configured.by_ref().take(due));
                }
                Role::Matched(_) => {}
            }
        }
        merged.extend(configured);
        Draft::Array(merged)
    }
}

fn is_empty_list(value: &Draft<'_>) -> bool {
    match value {
        Draft::Array(items) => items.is_empty(),
        Draft::Shared(value) => value.as_array().is_some_and(Array::is_empty),
        _ => false,
    }
}

/// How an item of the object's list relates to the configured list, with the position of its key there.
enum Role<'a> {
    Untouched(Json<'a>),
    Matched(usize),
    /// An earlier item with a matched item's key. It is merged in place.
    Duplicate(Json<'a>, usize),
}
