//! The constraints that an OpenAPI schema puts on one value of the right type.

use std::collections::HashSet;

use doorward_cel::{compile_pattern, violates_format};
use doorward_json::{Array, Json, View};

use crate::openapi::flag;

/// The first constraint that `value` violates. The message quotes only the schema.
pub(crate) fn violation(schema: Json<'_>, value: Json<'_>) -> Option<String> {
    schema.as_object()?;
    if let Some(allowed) = schema.get("enum")
        && !allowed.items_at(&[]).any(|allowed| allowed == value)
    {
        return Some(format!("must be one of {allowed}"));
    }
    let size = |[least, most]: [&str; 2], size: usize, unit: &str| {
        let limit = |key| usize::try_from(schema.get(key)?.as_i64()?).ok();
        let too_small = limit(least).filter(|&least| size < least).map(|it| ("least", it));
        let too_large = limit(most).filter(|&most| size > most).map(|it| ("most", it));
        too_small.or(too_large).map(|(end, limit)| format!("must have at {end} {limit} {unit}"))
    };
    match value.view() {
        View::Int(number) => range(schema, number as f64),
        View::Float(number) => range(schema, number),
        View::String(text) => size(["minLength", "maxLength"], text.chars().count(), "characters")
            .or_else(|| format_or_pattern(schema, text)),
        View::Array(items) => size(["minItems", "maxItems"], items.len(), "items").or_else(|| {
            has_duplicates(schema, items).then(|| "may not have duplicates".to_owned())
        }),
        View::Object(members) => size(["minProperties", "maxProperties"], members.len(), "keys"),
        _ => None,
    }
}

fn range(schema: Json<'_>, number: f64) -> Option<String> {
    let limit = |key| match schema.get(key)?.view() {
        View::Int(limit) => Some(limit as f64),
        View::Float(limit) => Some(limit),
        _ => None,
    };
    let ends = [
        ("minimum", "exclusiveMinimum", 1.0, ["at least", "above"]),
        ("maximum", "exclusiveMaximum", -1.0, ["at most", "below"]),
    ];
    ends.into_iter().find_map(|(key, exclusive, sign, [closed, open])| {
        let (limit, is_open) = (limit(key)?, flag(schema, exclusive));
        let margin = (number - limit) * sign;
        (margin < 0.0 || is_open && margin == 0.0)
            .then(|| format!("must be {} {limit}", if is_open { open } else { closed }))
    })
}

fn format_or_pattern(schema: Json<'_>, text: &str) -> Option<String> {
    let format = schema.text_at(&["format"]);
    let is_checked = matches!(format, "byte" | "date" | "date-time" | "datetime" | "uri" | "uuid");
    if is_checked && violates_format(&format.replace('-', ""), text) {
        return Some(format!("must have the format {format}"));
    }
    let pattern = schema.get("pattern")?.as_str()?;
    (!compile_pattern(pattern).ok()?.is_match(text)).then(|| format!("must match {pattern}"))
}

fn has_duplicates<'a>(schema: Json<'a>, items: Array<'a>) -> bool {
    let key = |item: Json<'a>| -> Vec<Option<Json<'a>>> {
        let names = schema.items_at(&["x-kubernetes-list-map-keys"]).filter_map(Json::as_str);
        let default = |name| schema.at(&["items", "properties", name, "default"]);
        names.map(|name| item.get(name).or_else(|| default(name))).collect()
    };
    match schema.text_at(&["x-kubernetes-list-type"]) {
        "set" => items.iter().collect::<HashSet<_>>().len() < items.len(),
        "map" => items.iter().map(key).collect::<HashSet<_>>().len() < items.len(),
        _ => false,
    }
}
