//! Which values kube-apiserver can take from a mutation.

use doorward_cel::Value;

type Checked = Result<(), String>;

/// The `Object{}` of an apply configuration. It must have become JSON already, which bounds its size.
pub(super) fn check_configuration(value: Value<'_>) -> Checked {
    check_names(value, "Object")?;
    check_fields(value, true)
}

/// The `value` of a `JSONPatch{}`, likewise.
pub(super) fn check_operand(value: Value<'_>) -> Checked {
    value.struct_type().map_or(Ok(()), |name| check_names(value, name))?;
    check_json(value)
}

fn check_json(value: Value<'_>) -> Checked {
    match value {
        Value::Struct(_) => check_fields(value, false),
        Value::Opaque(_) | Value::Type(_) => Err(no_json(value)),
        _ => members(value).try_for_each(check_json),
    }
}

/// A struct's name is the path to it, without the lists and maps on the way.
fn check_names(value: Value<'_>, path: &str) -> Checked {
    let Some((name, fields)) = value.struct_type().zip(value.as_map()) else {
        return members(value).try_for_each(|member| check_names(member, path));
    };
    if name != path {
        return Err(format!("type mismatch: unexpected type name {name:?}, expected {path:?}"));
    }
    fields.iter().try_for_each(|(key, field)| {
        check_names(field, &format!("{path}.{}", key.as_str().unwrap_or_default()))
    })
}

/// kube-apiserver unpacks a list or a map that is a struct's field, and none inside those.
fn check_fields(object: Value<'_>, for_merge: bool) -> Checked {
    let check = |value: Value<'_>| match value {
        Value::Struct(_) => check_fields(value, for_merge),
        Value::List(_) | Value::Map(_) => Err("inside an Object, a list or a map cannot hold \
            another; write the inner map as a struct, such as Object.spec.name{...}"
            .to_owned()),
        Value::Uint(_) | Value::Bytes(_) if for_merge => Err(no_json(value)),
        Value::Duration(_) | Value::Timestamp(_) | Value::Opaque(_) | Value::Type(_) => {
            Err(no_json(value))
        }
        _ => Ok(()),
    };
    let mut fields = object.as_map().into_iter().flat_map(|fields| fields.iter());
    fields.try_for_each(|(_, field)| match field {
        Value::List(_) | Value::Map(_) => members(field).try_for_each(check),
        _ => check(field),
    })
}

/// What a computed list or map holds. One that was read from an object holds only JSON.
fn members(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    let (items, entries) = match value {
        Value::List(items) => (items, &[][..]),
        Value::Map(entries) => (&[][..], entries),
        _ => (&[][..], &[][..]),
    };
    items.iter().chain(entries.iter().map(|(_, value)| value)).copied()
}

fn no_json(value: Value<'_>) -> String {
    format!("a value of type {} cannot be written to an object here", value.type_name())
}
