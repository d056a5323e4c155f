//! The nulls that a template leaves for an empty list or map. The API server drops them as it decodes.

use doorward_json::{Draft, Json, View};

use crate::Schema;
use crate::types::{Field, Shape, Type};

/// `value` without its null fields. What the schema does not describe stays as it is.
pub(crate) fn without_nulls<'a>(schema: &Schema, ty: &Type, value: Json<'a>) -> Draft<'a> {
    let below = |ty, value| without_nulls(schema, ty, value);
    let is_go = schema.is_go_struct();
    match (schema.0.definitions.shape(ty, value), value.view()) {
        (Shape::List(list), View::Array(items)) => {
            Draft::Array(items.iter().map(|item| below(list.item(), item)).collect())
        }
        (Shape::Map { map, .. }, View::Object(members)) => {
            let is_dropped = |key| map.fields.get(key).is_some_and(|it| !keeps_null(it, is_go));
            let kept =
                members.iter().filter(|&(key, member)| !(member.is_null() && is_dropped(key)));
            let kept = kept.map(|(key, member)| {
                (key.into(), map.member(key).map_or(member.into(), |ty| below(ty, member)))
            });
            Draft::Object(kept.collect())
        }
        _ => value.into(),
    }
}

fn keeps_null(field: &Field, is_go: bool) -> bool {
    if is_go {
        field.unset.as_ref().is_some_and(|it| it.root().is_null())
    } else {
        field.keeps_empty
    }
}
