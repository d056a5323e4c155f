//! Carries the changes that mutation made to a defaulted object over to the manifest as it is written.

use doorward_json::{Array, Json, View};
use serde_json::{Map, Value};

/// `written` with the changes from `before`, which is `written` with its defaults, to `after`.
pub(crate) fn with_changes(written: &Value, before: Json<'_>, after: Json<'_>) -> Value {
    let mut object = carry(Some(written), before, after);
    // `stringData` wins over `data`, and would undo a change to that.
    if let Some(Value::Object(strings)) = object.get_mut("stringData") {
        strings.retain(|key, _| before.at(&["data", key]) == after.at(&["data", key]));
    }
    object
}

fn carry(written: Option<&Value>, before: Json<'_>, after: Json<'_>) -> Value {
    match (written, before.view(), after.view()) {
        (Some(written), ..) if before == after => written.clone(),
        (_, View::Object(old), View::Object(new)) => {
            let mut members = written.and_then(Value::as_object).cloned().unwrap_or_else(Map::new);
            members.retain(|key, _| old.get(key).is_none() || new.get(key).is_some());
            for (key, value) in new.iter().filter(|(key, value)| old.get(key) != Some(*value)) {
                let changed = carry(members.get(key), old.get(key).unwrap_or(Json::null()), value);
                members.insert(key.to_owned(), changed);
            }
            members.into()
        }
        (Some(Value::Array(items)), View::Array(old), View::Array(new))
            if items.len() == old.len() =>
        {
            carry_items(items, old, new)
        }
        _ => after.to_value(),
    }
}

/// Defaults never move an item, so `written` and `old` have theirs in the same places.
fn carry_items(written: &[Value], old: Array<'_>, new: Array<'_>) -> Value {
    let mut next = 0;
    let item = |(index, item): (usize, Json<'_>)| {
        // Most items follow the one before them, so the search begins there.
        let find = |is_it: &dyn Fn(Json<'_>) -> bool| {
            (next..old.len()).chain(0..next).find(|at| old.get(*at).is_some_and(is_it))
        };
        let name = item.get("name");
        let earlier =
            find(&|it| it == item || name.is_some() && it.get("name") == name)
                .or((old.len() == new.len() && name.is_none()).then_some(index));
        next = earlier.map_or(next, |at| at + 1);
        match earlier.and_then(|at| Some((written.get(at)?, old.get(at)?))) {
            Some((written, old)) => carry(Some(written), old, item),
            None => item.to_value(),
        }
    };
    new.iter().enumerate().map(item).collect()
}
