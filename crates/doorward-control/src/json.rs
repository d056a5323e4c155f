//! Fields of objects. Objects stay untyped, so that fields of newer versions survive an update.

use serde_json::Value;

/// The value at a JSON pointer, or null.
pub(crate) fn at<'v>(value: &'v Value, pointer: &str) -> &'v Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

pub(crate) fn text<'v>(value: &'v Value, pointer: &str) -> &'v str {
    at(value, pointer).as_str().unwrap_or_default()
}

pub(crate) fn items<'v>(value: &'v Value, pointer: &str) -> &'v [Value] {
    at(value, pointer).as_array().map_or(&[], Vec::as_slice)
}

/// Sets the member at a path of keys, making objects on the way.
pub(crate) fn set(value: &mut Value, keys: &[&str], member: Value) {
    let Some((key, rest)) = keys.split_first() else { return *value = member };
    if !value.is_object() {
        *value = Value::Object(serde_json::Map::new());
    }
    if let Some(object) = value.as_object_mut() {
        set(object.entry(*key).or_insert(Value::Null), rest, member);
    }
}

/// The value of one of an object's labels.
pub(crate) fn label<'v>(object: &'v Value, key: &str) -> Option<&'v str> {
    object.get("metadata")?.get("labels")?.get(key)?.as_str()
}
