//! Compares the object that a case expects with the one that came out.

use anyhow::Result;
use doorward_json::Document;
use doorward_schema::Catalog;
use serde_json::{Map, Value};

/// An object as a case's request is treated: put in its namespace, and without null fields.
pub(super) fn normalized(
    mut object: Value,
    namespace: Option<&Value>,
    catalog: &Catalog,
) -> Result<Document> {
    if let (Some(Value::Object(metadata)), Some(namespace)) =
        (object.get_mut("metadata"), namespace)
    {
        metadata.entry("namespace").or_insert_with(|| namespace.clone());
    }
    Ok(catalog.without_nulls(Document::from_value(&object)?.root()).freeze()?)
}

/// Whether two objects are the same once they have their defaults.
pub(super) fn are_same_with_defaults(objects: [&Document; 2], catalog: &Catalog) -> bool {
    let [left, right] = objects.map(|object| {
        let mut members: Map<_, _> =
            object.root().to_value().as_object().cloned().unwrap_or_default();
        catalog.apply_defaults(&mut members);
        members
    });
    left == right
}

/// The first place at which `actual` lacks what `expected` has. An item may be anywhere in its list, and
/// null stands for an absent field.
pub(super) fn first_missing(
    expected: &Value,
    actual: Option<&Value>,
    path: &str,
) -> Option<String> {
    match (expected, actual) {
        (Value::Null, None) => None,
        (Value::Object(members), Some(Value::Object(found))) => {
            members.iter().find_map(|(key, member)| {
                first_missing(member, found.get(key), &format!("{path}.{key}"))
            })
        }
        (Value::Array(items), Some(Value::Array(found))) if !items.is_empty() => {
            let is_missing =
                |item: &&Value| found.iter().all(|it| first_missing(item, Some(it), "").is_some());
            items.iter().find(is_missing).map(|item| {
                format!(
                    "{path}: expected an item that contains {item}, actual {}",
                    Value::from(found.clone())
                )
            })
        }
        _ if actual == Some(expected) => None,
        _ => Some(format!(
            "{path}: expected {expected}, actual {}",
            actual.map_or("none".into(), Value::to_string)
        )),
    }
}
