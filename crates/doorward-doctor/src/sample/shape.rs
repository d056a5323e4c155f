//! A kind's fields as the cluster's OpenAPI document gives them, and objects made to fit.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::INVENTED_FIELD;
use crate::matching::{Resource, merge};

/// Bounds the object made for a kind. A Pod has about 1,100 nodes.
const MAX_NODES: usize = 20_000;
const MAX_DEPTH: usize = 40;
const TEXT: &str = "doorward-value";

/// The schemas of an OpenAPI v2 or v3 document.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Definitions {
    definitions: Map<String, Value>,
    components: Components,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: Map<String, Value>,
}

impl Definitions {
    pub fn shape_of(&self, resource: &Resource) -> Option<Shape> {
        let Resource { group, version, kind, .. } = resource;
        let wanted = json!({"group": group, "version": version, "kind": kind});
        let root =
            self.definitions.values().chain(self.components.schemas.values()).find(|schema| {
                let kinds = schema.get("x-kubernetes-group-version-kind").and_then(Value::as_array);
                kinds.is_some_and(|kinds| kinds.contains(&wanted))
            })?;
        Some(Reader { definitions: self, open: Vec::new(), nodes: 0 }.read(root, 0))
    }
}

#[derive(Debug)]
pub enum Shape {
    Struct(BTreeMap<String, Field>),
    Map(Box<Shape>),
    List(Box<Shape>),
    /// A string, number or boolean, by example.
    Scalar(Value),
    /// A quantity or a port, which may be a string or a number, by example.
    Loose(Value),
    /// Anything: no value is made up for it.
    Opaque,
}

#[derive(Debug)]
pub struct Field {
    shape: Shape,
    required: bool,
    default: Option<Value>,
}

struct Reader<'a> {
    definitions: &'a Definitions,
    /// The references being followed, so that a recursive type ends.
    open: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Reader<'a> {
    fn read(&mut self, schema: &'a Value, depth: usize) -> Shape {
        self.nodes += 1;
        if self.nodes > MAX_NODES || depth > MAX_DEPTH {
            return Shape::Opaque;
        }
        let text = |pointer: &str| schema.pointer(pointer).and_then(Value::as_str);
        if let Some(reference) = text("/$ref").or_else(|| text("/allOf/0/$ref")) {
            return self.follow(reference.rsplit('/').next().unwrap_or_default(), depth);
        }
        if schema.get("x-kubernetes-int-or-string").is_some() {
            return Shape::Loose(json!(1));
        }
        let values = schema.get("additionalProperties").filter(|values| values.is_object());
        let open = schema.get("x-kubernetes-preserve-unknown-fields").is_some();
        match (text("/type"), values, schema.get("items")) {
            (_, Some(values), _) => Shape::Map(Box::new(self.read(values, depth + 1))),
            (_, _, Some(items)) => Shape::List(Box::new(self.read(items, depth + 1))),
            (Some("object"), ..) if open || schema.get("properties").is_some() => {
                self.read_struct(schema, depth)
            }
            (Some(kind), ..) => example(kind, schema).map_or(Shape::Opaque, Shape::Scalar),
            (None, ..) => Shape::Opaque,
        }
    }

    fn follow(&mut self, name: &'a str, depth: usize) -> Shape {
        let Definitions { definitions, components } = self.definitions;
        let schema = definitions.get(name).or_else(|| components.schemas.get(name));
        match (name.rsplit('.').next(), schema) {
            (Some("Quantity"), _) => Shape::Loose(json!("1")),
            (Some("IntOrString"), _) => Shape::Loose(json!(1)),
            (Some("ObjectMeta"), _) => metadata(),
            (_, Some(schema)) if !self.open.contains(&name) => {
                self.open.push(name);
                let shape = self.read(schema, depth);
                self.open.pop();
                shape
            }
            _ => Shape::Opaque,
        }
    }

    fn read_struct(&mut self, schema: &'a Value, depth: usize) -> Shape {
        let required = schema.get("required").and_then(Value::as_array);
        let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        // A create ignores the status, and the request supplies the kind.
        let skipped = |name: &str| depth == 0 && matches!(name, "status" | "apiVersion" | "kind");
        let fields = properties.filter(|(name, _)| !skipped(name)).map(|(name, schema)| {
            let field = Field {
                shape: self.read(schema, depth + 1),
                required: (depth == 0 && name == "spec")
                    || required.is_some_and(|names| names.iter().any(|each| each == name)),
                // Built-in types give their zero values as defaults.
                default: schema
                    .get("default")
                    .filter(|v| *v != "" && *v != 0 && **v != json!({}))
                    .cloned(),
            };
            (name.clone(), field)
        });
        Shape::Struct(fields.collect())
    }
}

/// Only labels and annotations: owners, finalizers or a deletion time would change the request's sense.
fn metadata() -> Shape {
    let strings = || Shape::Map(Box::new(Shape::Scalar(json!(TEXT))));
    let field =
        |name: &str| (name.to_owned(), Field { shape: strings(), required: false, default: None });
    Shape::Struct([field("labels"), field("annotations")].into())
}

/// Never a zero value, which Go would leave out as if it had been dropped.
fn example(kind: &str, schema: &Value) -> Option<Value> {
    let choices = schema.get("enum").and_then(Value::as_array).into_iter().flatten();
    if let Some(choice) = choices.into_iter().find(|choice| !choice.is_null() && *choice != "") {
        return Some(choice.clone());
    }
    Some(match (kind, schema.get("format").and_then(Value::as_str)) {
        ("boolean", _) => json!(true),
        ("integer" | "number", _) => {
            json!(schema.get("minimum").and_then(Value::as_i64).unwrap_or(1).max(1))
        }
        ("string", Some("date-time")) => json!("2020-01-01T00:00:00Z"),
        ("string", Some("byte")) => json!("doorward"),
        ("string", Some("duration")) => json!("1s"),
        ("string", _) => json!(TEXT),
        _ => return None,
    })
}

impl Shape {
    /// `object` with the required fields and the defaults that it lacks.
    pub fn least(&self, object: &Value) -> Value {
        self.under(object, false)
    }

    /// `object` with every field that it lacks.
    pub fn fullest(&self, object: &Value) -> Value {
        self.under(object, true)
    }

    fn under(&self, object: &Value, everything: bool) -> Value {
        let mut made = self.make(everything).unwrap_or_default();
        merge(&mut made, object.clone());
        made
    }

    fn make(&self, everything: bool) -> Option<Value> {
        Some(match self {
            Self::Struct(fields) => Value::Object(
                fields
                    .iter()
                    .filter_map(|(name, field)| {
                        let value = match &field.default {
                            Some(default) if !everything => default.clone(),
                            _ if everything || field.required => field.shape.make(everything)?,
                            _ => return None,
                        };
                        Some((name.clone(), value))
                    })
                    .collect(),
            ),
            Self::Map(values) => json!({"doorward-key": values.make(everything)?}),
            Self::List(items) => json!([items.make(everything)?]),
            Self::Scalar(example) | Self::Loose(example) => example.clone(),
            Self::Opaque => return None,
        })
    }

    /// Adds the invented field to every struct of `value`.
    pub fn invent(&self, value: &mut Value) {
        match (self, value) {
            (Self::Struct(fields), Value::Object(members)) => {
                for (name, member) in members.iter_mut().filter(|(name, _)| *name != "metadata") {
                    fields.get(name).into_iter().for_each(|field| field.shape.invent(member));
                }
                members.insert(INVENTED_FIELD.to_owned(), json!(TEXT));
            }
            (Self::List(shape), Value::Array(items)) => {
                items.iter_mut().for_each(|i| shape.invent(i));
            }
            (Self::Map(shape), Value::Object(map)) => {
                map.values_mut().for_each(|v| shape.invent(v));
            }
            _ => {}
        }
    }

    /// The first place where `value` has the wrong type, such as `.spec.replicas is a string`.
    pub fn misfit(&self, value: &Value) -> Option<String> {
        let under = |step: &str, rest: String| format!("{step}{rest}");
        match (self, value) {
            (Self::Struct(fields), Value::Object(members)) => {
                members.iter().find_map(|(name, v)| {
                    Some(under(&format!(".{name}"), fields.get(name)?.shape.misfit(v)?))
                })
            }
            (Self::Map(shape), Value::Object(map)) => {
                map.iter().find_map(|(key, v)| Some(under(&format!(".{key}"), shape.misfit(v)?)))
            }
            (Self::List(shape), Value::Array(items)) => {
                items.iter().find_map(|item| Some(under("[]", shape.misfit(item)?)))
            }
            (Self::Scalar(example), _) if type_of(example) == type_of(value) => None,
            (Self::Loose(_), Value::String(_) | Value::Number(_))
            | (Self::Opaque, _)
            | (_, Value::Null) => None,
            _ => Some(format!(" cannot be {}", type_of(value))),
        }
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
