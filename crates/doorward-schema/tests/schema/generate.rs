//! Apply configurations, drawn from templates in which `~` marks the atomic fields.

use doorward_testbed::template::draw_with_rare;
use fastrand::Rng;
use serde_json::{Value, json};

/// One in five has an error put into it.
pub fn configuration(rng: &mut Rng, template: &Value) -> Value {
    let mut configuration = draw_with_rare(rng, template, 2);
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
