//! Finds out what the API server's Go types do with empty values, which OpenAPI does not tell.
//!
//! Each kind is sent with a zero in every field, with nothing but its structs, and with only those outside
//! lists. The audit log shows what was left of each after decoding.

use anyhow::Result;
use doorward_testbed::{AuditLog, ControlPlane};
use serde_json::{Map, Value, json};

use super::probe::{Schemas, decoded, held};
use super::{Facts, reference, text};

/// A field that holds a zero value if it is given one: a pointer, or one without `omitempty`.
const KEEPS_ZERO: &str = "x-doorward-keeps-zero";

/// What is written for a field that is not set, if anything is.
pub(super) const UNSET: &str = "x-doorward-unset";
pub(super) const KEYS: [&str; 2] = [KEEPS_ZERO, UNSET];

#[derive(Clone, Copy, PartialEq)]
enum Filling {
    Zeros,
    Structs,
    NoLists,
}

/// The [`KEYS`] of the properties.
pub(super) async fn facts(
    server: (&ControlPlane, &AuditLog),
    lists: &[Value],
    schemas: Schemas<'_>,
) -> Result<Facts> {
    let (targets, mut probes) = (schemas.targets(lists), Vec::new());
    for target in &targets {
        for filling in [Filling::Zeros, Filling::Structs, Filling::NoLists] {
            let mut object = schemas.fill(target.name, filling, &mut Vec::new());
            object.retain(|key, _| key != "apiVersion" && key != "kind");
            probes.push((target, filling, Value::Object(object)));
        }
    }
    let decoded = decoded(server, probes.iter().map(|(target, _, it)| (*target, it))).await?;
    let mut facts = Facts::new();
    for ((target, filling, _), object) in probes.iter().zip(&decoded) {
        schemas.read(target.name, *filling, object, &mut facts);
    }
    Ok(facts)
}

impl<'s> Schemas<'s> {
    fn fill(self, name: &'s str, filling: Filling, above: &mut Vec<&'s str>) -> Map<String, Value> {
        above.push(name);
        let members = self.properties(name).filter_map(|(field, property)| {
            let value = match self.inner_struct(property) {
                Some(inner) if above.contains(&inner) => return None,
                Some(inner) => {
                    let mut fill = |filling| self.fill(inner, filling, above);
                    match (text(property, "type"), filling) {
                        ("array", Filling::Zeros) => json!([fill(filling)]),
                        ("array", Filling::Structs) => {
                            json!([fill(filling), fill(Filling::NoLists)])
                        }
                        ("array", Filling::NoLists) => return None,
                        ("object", _) => json!({"key": fill(filling)}),
                        _ => json!(fill(filling)),
                    }
                }
                None => zero(property).filter(|_| filling == Filling::Zeros)?,
            };
            Some((field.clone(), value))
        });
        let members = members.collect();
        above.pop();
        members
    }

    fn read(self, name: &str, filling: Filling, object: &Value, facts: &mut Facts) {
        for (field, property) in self.properties(name) {
            let Some(value) = object.get(field) else { continue };
            let mut note =
                |key, fact| drop(facts.insert((name.to_owned(), field.clone(), key), fact));
            let is_zero = zero(property).as_ref() == Some(value);
            match (self.inner_struct(property), filling) {
                // It has no `omitempty`, so an empty list is written too.
                (Some(_), _) if value.is_null() => {
                    note(UNSET, Value::Null);
                    if text(property, "type") == "array" {
                        note(KEEPS_ZERO, json!(true));
                    }
                }
                (Some(inner), _) => {
                    // Only a struct that is no pointer has this default.
                    if property.get("default") == Some(&json!({})) {
                        note(UNSET, json!({}));
                    }
                    for held in held(property, value) {
                        self.read(inner, filling, held, facts);
                    }
                }
                (None, Filling::Zeros) if is_zero => note(KEEPS_ZERO, json!(true)),
                // A zero that is not OpenAPI's default is the work of a defaulting function.
                (None, Filling::Structs | Filling::NoLists)
                    if value.is_null()
                        || is_zero
                            && (property.get("default") == Some(value)
                                || reference(property).is_some()) =>
                {
                    note(UNSET, value.clone());
                }
                (None, _) => {}
            }
        }
    }
}

fn zero(property: &Value) -> Option<Value> {
    let named = reference(property).and_then(|name| name.rsplit('.').next());
    Some(match named.unwrap_or(text(property, "type")) {
        "string" => json!(""),
        "boolean" => json!(false),
        "integer" | "number" | "IntOrString" => json!(0),
        "Quantity" => json!("0"),
        "array" => json!([]),
        "object" => json!({}),
        _ => return None,
    })
}
