//! The objects of a `Snapshot` lookup, and what is known of their fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_json::{Document, Json, Kept, Projection, View};

use super::{ANY_KEY, KnownField, ValueType};

/// All that a lookup can find. An object is known by its position, which is its row.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// In the order in which `list` gives them, with nothing but their `fields`.
    pub objects: Vec<Arc<Document>>,
    /// What expressions may read.
    pub fields: Projection,
    /// Whether the objects live in namespaces, if that is known.
    pub is_namespaced: Option<bool>,
    /// The only namespaces that may be asked for. It is empty for all.
    pub namespaces: Vec<Arc<str>>,
    /// For each index, the rows under each key.
    pub indexes: Vec<BTreeMap<String, Vec<usize>>>,
}

impl Snapshot {
    /// Whether all that lies at a path is kept, or only a part. `None` if to read it is an error.
    pub(super) fn is_whole(&self, path: &[String]) -> Option<bool> {
        let mut fields = &self.fields;
        // `fields` pass through lists.
        for key in path.iter().filter(|key| *key != ANY_KEY) {
            match fields.child(key) {
                Kept::Whole => return Some(true),
                Kept::Part(inner) => fields = inner,
                Kept::LeftOut => return None,
            }
        }
        Some(false)
    }

    /// Each value at a path, with its row.
    pub(super) fn values<'s>(&'s self, path: &[String]) -> Vec<(usize, Json<'s>)> {
        let mut values = Vec::from_iter(self.objects.iter().map(|it| it.root()).enumerate());
        for key in path {
            let step = |(row, value): (usize, Json<'s>)| {
                let found: Vec<_> = match key == ANY_KEY {
                    true => {
                        value.items_at(&[]).chain(value.entries_at(&[]).map(|it| it.1)).collect()
                    }
                    false => value.get(key).into_iter().collect(),
                };
                found.into_iter().map(move |it| (row, it))
            };
            values = values.into_iter().flat_map(step).collect();
        }
        values
    }

    /// A scalar's type is left to a guard, so that no stored value makes an expression impossible to write.
    pub(super) fn known(&self, path: &[String]) -> KnownField {
        let of = |(_, value): (_, Json<'_>)| {
            let (ty, size) = match value.view() {
                View::Object(map) => (Some(ValueType::Map), map.len()),
                View::Array(list) => (Some(ValueType::List), list.len()),
                View::String(text) => (None, text.len()),
                _ => (None, 1),
            };
            // An empty one could be taken for the constant that stands in for an absent field.
            KnownField { ty, max_size: Some(size.max(1) as u64), ..KnownField::default() }
        };
        let none = KnownField { max_size: Some(1), ..KnownField::default() };
        self.values(path).into_iter().map(of).reduce(KnownField::or).unwrap_or(none)
    }
}
