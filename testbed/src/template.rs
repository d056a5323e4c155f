//! Seeded objects, drawn from templates.
//!
//! In a template, `{"$one": [..]}` is one of the values, and `{"$some": [..], "$each": {..}}` a list of
//! some of them in any order, each with more fields. A key is left out at times, unless it begins with
//! `!`. One that begins with `~` can be made rare.

use fastrand::Rng;
use serde_json::{Map, Value};

const USUAL_PERCENT: u8 = 50;

/// One of the values that `template` stands for.
pub fn draw(rng: &mut Rng, template: &Value) -> Value {
    draw_with_rare(rng, template, USUAL_PERCENT)
}

/// Like [`draw`], with the keys that begin with `~` in this percentage of the draws.
pub fn draw_with_rare(rng: &mut Rng, template: &Value, rare_percent: u8) -> Value {
    let Some(fields) = template.as_object() else { return template.clone() };
    if let Some(Value::Array(choices)) = fields.get("$one") {
        let choice = rng.choice(choices).unwrap_or(&Value::Null);
        return draw_with_rare(rng, choice, rare_percent);
    }
    if let Some(Value::Array(items)) = fields.get("$some") {
        let each = fields.get("$each").unwrap_or(&Value::Null);
        return list(rng, items.clone(), each, rare_percent);
    }
    let mut drawn = Map::new();
    for (key, inner) in fields {
        let percent = match key.chars().next() {
            Some('!') => 100,
            Some('~') => rare_percent,
            _ => USUAL_PERCENT,
        };
        if rng.u8(..100) < percent {
            let value = draw_with_rare(rng, inner, rare_percent);
            drawn.insert(key.trim_start_matches(['!', '~']).into(), value);
        }
    }
    drawn.into()
}

fn list(rng: &mut Rng, mut items: Vec<Value>, each: &Value, rare_percent: u8) -> Value {
    rng.shuffle(&mut items);
    items.truncate(if rng.u8(..30) == 0 { 0 } else { rng.usize(1..=items.len()) });
    if rng.u8(..100) == 0 {
        items.extend(items.first().cloned());
    }
    let finish = |item: &Value| {
        let [mut item, more] = [item, each].map(|it| draw_with_rare(rng, it, rare_percent));
        if let (Some(fields), Value::Object(more)) = (item.as_object_mut(), more) {
            fields.extend(more);
        }
        item
    };
    items.iter().map(finish).collect()
}
