//! Finds out what the API server's Go types do with empty values, which OpenAPI does not tell.
//!
//! Each kind is sent with a zero in every field, with nothing but its structs, and with only those outside
//! lists. The audit log shows what was left of each after decoding.

use std::collections::BTreeMap;

use anyhow::Result;
use doorward_testbed::{AuditLog, ControlPlane};
use serde_json::{Map, Value, json};

use super::{GROUP_VERSION_KIND, items, reference, text};

/// A field that holds a zero value if it is given one: a pointer, or one without `omitempty`.
const KEEPS_ZERO: &str = "x-doorward-keeps-zero";

/// What is written for a field that is not set, if anything is.
const UNSET: &str = "x-doorward-unset";
pub(super) const KEYS: [&str; 2] = [KEEPS_ZERO, UNSET];

#[derive(Clone, Copy, PartialEq)]
enum Filling {
    Zeros,
    Structs,
    NoLists,
}

/// Adds [`KEYS`] to the properties of the schemas.
pub(super) async fn annotate(
    (plane, log): (&ControlPlane, &AuditLog),
    lists: &[Value],
    schemas: &mut Map<String, Value>,
) -> Result<()> {
    let (client, prober) = (plane.client()?, Prober(schemas));
    let (mut ids, mut sent) = (Vec::new(), Vec::new());
    for (list, resource) in
        lists.iter().flat_map(|list| items(list, "resources").map(move |resource| (list, resource)))
    {
        let Some((method, path)) = endpoint(list, resource) else { continue };
        let Some(name) = prober.type_of(list, resource) else { continue };
        for filling in [Filling::Zeros, Filling::Structs, Filling::NoLists] {
            let mut object = prober.fill(name, filling, &mut Vec::new());
            object.retain(|key, _| key != "apiVersion" && key != "kind");
            let id = format!("probe-{}", ids.len());
            let request = http::Request::builder()
                .method(method)
                .uri(format!("{path}?dryRun=All"))
                .header("content-type", "application/json")
                .header(AuditLog::ID_HEADER, &id);
            // Such an object is invalid, but is logged before anybody looks.
            drop(client.request_text(request.body(json!(object).to_string().into_bytes())?).await);
            ids.push(id);
            sent.push((name, filling));
        }
    }
    let mut facts = Facts::new();
    for ((name, filling), event) in sent.into_iter().zip(log.events(&ids).await?) {
        event
            .get("requestObject")
            .into_iter()
            .for_each(|object| prober.read(name, filling, object, &mut facts));
    }
    for ((name, field, key), fact) in facts {
        let property = schemas
            .get_mut(&name)
            .and_then(|schema| schema.get_mut("properties")?.get_mut(&field)?.as_object_mut());
        property.map(|property| property.insert(key.to_owned(), fact));
    }
    Ok(())
}

/// By type, field and key.
type Facts = BTreeMap<(String, String, &'static str), Value>;

/// The method and path that take an object of the resource.
fn endpoint(list: &Value, resource: &Value) -> Option<(&'static str, String)> {
    let has = |verb: &str| items(resource, "verbs").any(|other| other == verb);
    let root = match text(list, "groupVersion") {
        "v1" => "/api/v1".to_owned(),
        group_version => format!("/apis/{group_version}"),
    };
    let scope = if resource.get("namespaced")? == true { "/namespaces/default" } else { "" };
    let path = format!("{root}{scope}/{}", text(resource, "name").replace('/', "/probe/"));
    if has("create") { Some(("POST", path)) } else { has("update").then_some(("PUT", path)) }
}

struct Prober<'s>(&'s Map<String, Value>);

impl<'s> Prober<'s> {
    fn type_of(&self, list: &Value, resource: &Value) -> Option<&'s str> {
        let group_version = text(list, "groupVersion");
        let (group, version) = match text(resource, "version") {
            "" => group_version.split_once('/').unwrap_or(("", group_version)),
            version => (text(resource, "group"), version),
        };
        let kind = json!({"group": group, "version": version, "kind": text(resource, "kind")});
        let mut named = self.0.iter();
        named
            .find(|(_, schema)| items(schema, GROUP_VERSION_KIND).any(|other| *other == kind))
            .map(|(name, _)| name.as_str())
    }

    fn properties(&self, name: &str) -> impl Iterator<Item = (&'s String, &'s Value)> + use<'s> {
        self.0
            .get(name)
            .and_then(|schema| schema.get("properties")?.as_object())
            .into_iter()
            .flatten()
    }

    /// The struct that a property holds, itself or in a list or a map.
    fn inner_struct(&self, property: &'s Value) -> Option<&'s str> {
        let inner = property.get("items").or(property.get("additionalProperties"));
        reference(inner.unwrap_or(property)).filter(|name| self.properties(name).next().is_some())
    }

    fn fill(
        &self,
        name: &'s str,
        filling: Filling,
        above: &mut Vec<&'s str>,
    ) -> Map<String, Value> {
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

    fn read(&self, name: &str, filling: Filling, object: &Value, facts: &mut Facts) {
        for (field, property) in self.properties(name) {
            let Some(value) = object.get(field) else { continue };
            let mut note =
                |key, fact| drop(facts.insert((name.to_owned(), field.clone(), key), fact));
            let is_zero = zero(property).as_ref() == Some(value);
            match (self.inner_struct(property), filling) {
                (Some(_), _) if value.is_null() => note(UNSET, Value::Null),
                (Some(inner), _) => {
                    // Only a struct that is no pointer has this default.
                    if property.get("default") == Some(&json!({})) {
                        note(UNSET, json!({}));
                    }
                    let held: Vec<&Value> = match text(property, "type") {
                        "array" => items(object, field).collect(),
                        "object" => value.get("key").into_iter().collect(),
                        _ => vec![value],
                    };
                    held.into_iter().for_each(|held| self.read(inner, filling, held, facts));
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
