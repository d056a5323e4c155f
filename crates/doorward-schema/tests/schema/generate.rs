//! Seeded objects and apply configurations, drawn from templates.
//!
//! In a template, `{"$one": [..]}` is one of the values, and `{"$some": [..], "$each": {..}}` a list of
//! some of them in any order, each with more fields. A key is left out at times, unless it begins with
//! `!`. One that begins with `~` is atomic, and so is rare in a configuration.

use fastrand::Rng;
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Object,
    Configuration,
}

pub fn object(rng: &mut Rng, template: &Value) -> Value {
    draw(rng, template, Side::Object)
}

/// One in five has an error put into it.
pub fn configuration(rng: &mut Rng, template: &Value) -> Value {
    let mut configuration = draw(rng, template, Side::Configuration);
    if rng.u8(..5) == 0 {
        damage(rng, &mut configuration["spec"]);
    }
    configuration
}

/// Gives some field, or a new one, a value of any type.
pub fn damage(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            let index = rng.usize(..items.len());
            damage(rng, &mut items[index]);
        }
        Value::Object(fields) => {
            let key = rng.choice(fields.keys().cloned()).filter(|_| rng.u8(..8) != 0);
            let field = fields.entry(key.unwrap_or_else(|| "stray".into())).or_insert(Value::Null);
            if (field.is_object() || field.is_array()) && rng.u8(..4) != 0 {
                damage(rng, field);
            } else {
                let values = json!([null, true, 7, 1.5, "text", [], ["a"], {}, {"stray": 1}]);
                *field = rng.choice(values.as_array().unwrap()).unwrap().clone();
            }
        }
        _ => {}
    }
}

fn draw(rng: &mut Rng, template: &Value, side: Side) -> Value {
    let Some(fields) = template.as_object() else { return template.clone() };
    if let Some(Value::Array(choices)) = fields.get("$one") {
        let choice = rng.choice(choices).unwrap();
        return draw(rng, choice, side);
    }
    if let Some(Value::Array(items)) = fields.get("$some") {
        return list(rng, items.clone(), &template["$each"], side);
    }
    let mut drawn = Map::new();
    for (key, inner) in fields {
        let percent = match key.chars().next() {
            Some('!') => 100,
            Some('~') if side == Side::Configuration => 2,
            _ => 50,
        };
        if rng.u8(..100) < percent {
            drawn.insert(key.trim_start_matches(['!', '~']).into(), draw(rng, inner, side));
        }
    }
    drawn.into()
}

fn list(rng: &mut Rng, mut items: Vec<Value>, each: &Value, side: Side) -> Value {
    rng.shuffle(&mut items);
    items.truncate(if rng.u8(..30) == 0 { 0 } else { rng.usize(1..=items.len()) });
    if rng.u8(..100) == 0 {
        items.extend(items.first().cloned());
    }
    let finish = |item: &Value| {
        let mut item = draw(rng, item, side);
        if let (Some(fields), Value::Object(more)) = (item.as_object_mut(), draw(rng, each, side)) {
            fields.extend(more);
        }
        item
    };
    items.iter().map(finish).collect()
}

/// The CEL expression for a configuration whose type is called `name`.
pub fn expression(value: &Value, name: &str) -> String {
    match value {
        Value::Object(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(key, field)| {
                    format!("{key}: {}", expression(field, &format!("{name}.{key}")))
                })
                .collect();
            format!("{name}{{{}}}", fields.join(", "))
        }
        Value::Array(items) => {
            format!(
                "[{}]",
                items.iter().map(|item| expression(item, name)).collect::<Vec<_>>().join(", ")
            )
        }
        scalar => scalar.to_string(),
    }
}
