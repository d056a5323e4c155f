//! Prunes and defaults a custom resource by its CRD's schema.

use doorward_json::Json;
use serde_json::Value;

use super::Defaulter;
use crate::members::Members;
use crate::merge::is_type_meta;
use crate::openapi::{flag, reference};
use crate::structural::Node;

/// A null `schema` knows only the metadata.
pub(super) fn apply(schema: Json<'_>, object: &mut Members) {
    members(Node::root(schema), object);
}

fn value(node: Node<'_>, value: &mut Value) {
    match value {
        _ if reference(node.schema).is_some() => {}
        Value::Object(object) => members(node, object),
        Value::Array(items) => {
            let node = node.item();
            for item in items {
                default_null(node, item);
                self::value(node, item);
            }
        }
        _ => {}
    }
}

fn members(node: Node<'_>, object: &mut Members) {
    for (key, property) in node.schema.entries_at(&["properties"]) {
        if let Some(default) = property.get("default").filter(|_| !object.contains_key(key)) {
            object.insert(key.to_owned(), default.to_value());
        }
    }
    object.retain(|key, member| {
        if node.is_resource && key == "metadata" {
            Defaulter::metadata(member, !node.schema.is_null());
        }
        if node.is_resource && (key == "metadata" || is_type_meta(key)) {
            return true;
        }
        let Some(node) = node.member(key) else { return false };
        default_null(node, member);
        value(node, member);
        !member.is_null() || allows_null(node)
    });
}

fn allows_null(node: Node<'_>) -> bool {
    node.schema.is_null() || flag(node.schema, "nullable")
}

fn default_null(node: Node<'_>, value: &mut Value) {
    if let Some(default) = node.schema.get("default").filter(|_| value.is_null())
        && !allows_null(node)
    {
        *value = default.to_value();
    }
}
