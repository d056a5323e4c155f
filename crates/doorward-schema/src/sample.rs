//! Objects that are made to fit a schema, for probing other people's webhooks.

use doorward_json::Json;
use serde_json::{Value, json};

use crate::Schema;
use crate::builtin::OBJECT_META;
use crate::scalar::Scalar;
use crate::types::{Definitions, Field, Map, Others, Type};

/// Bounds the object that is made. A Pod has about 1,100 nodes.
const MAX_NODES: usize = 20_000;
const TEXT: &str = "doorward-value";

/// Which fields a sample has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fields {
    /// Those that are required, and those with a default.
    Required,
    /// Every one, and none with a zero value, which Go would leave out.
    All,
}

impl Schema {
    /// An object without `apiVersion`, `kind` and `status`. Its strings begin with `doorward`.
    pub fn sample(&self, fields: Fields) -> Value {
        let mut sampler =
            Sampler { definitions: &self.0.definitions, fields, open: Vec::new(), nodes: 0 };
        sampler.value(&self.0.root, None).unwrap_or_default()
    }

    /// Adds a field of this name to every struct in `object`, outside metadata.
    pub fn add_to_every_struct(&self, object: &mut Value, name: &str) {
        self.0.definitions.visit(&self.0.root, object, &|ty, found| {
            if let (Type::Map(map), Value::Object(members)) = (ty, found)
                && !matches!(map.others, Others::Typed(_))
            {
                members.insert(name.to_owned(), json!(TEXT));
            }
        });
    }

    /// Sets every 64-bit integer in `object`, outside metadata, to `value`.
    pub fn set_every_int64(&self, object: &mut Value, value: i64) {
        self.0.definitions.visit(&self.0.root, object, &|ty, found| {
            if matches!(ty, Type::Scalar(Scalar::Int64)) {
                *found = value.into();
            }
        });
    }

    /// Whether `spec` can hold fields that the schema does not describe.
    pub fn keeps_unknown_spec(&self) -> bool {
        let definitions = &self.0.definitions;
        let is_open = |ty: &Type| match definitions.resolve(ty).1 {
            Type::Map(map) => matches!(map.others, Others::Free),
            other => matches!(other, Type::Any(_)),
        };
        match definitions.resolve(&self.0.root).1 {
            Type::Map(root) => root.member("spec").is_some_and(is_open),
            other => is_open(other),
        }
    }

    /// The first value outside `status` of a wrong JSON type, as in `.spec.replicas cannot be a string`.
    pub fn wrong_type(&self, object: &Value) -> Option<String> {
        self.0.definitions.wrong_type(&self.0.root, object).filter(|it| !it.starts_with(".status"))
    }
}

/// A valid value for the scalar that a property holds, if its type alone does not tell one.
pub(crate) fn example(schema: Json<'_>) -> Option<Value> {
    if let Some(inner) = schema.get("items").or_else(|| schema.get("additionalProperties")) {
        return example(inner);
    }
    let choice = schema.items_at(&["enum"]).find(|it| !it.is_null() && it.as_str() != Some(""));
    match (schema.text_at(&["type"]), schema.text_at(&["format"])) {
        _ if choice.is_some() => choice.map(Json::to_value),
        _ if schema.get("x-kubernetes-int-or-string").is_some() => Some(json!(1)),
        ("string", "duration") => Some(json!("1s")),
        ("string", "" | "byte" | "date-time") => None,
        ("string", _) => Some(json!(TEXT)),
        _ => Some(json!(schema.get("minimum")?.as_i64()?.max(1))),
    }
}

struct Sampler<'s> {
    definitions: &'s Definitions,
    fields: Fields,
    /// The definitions that are being followed, so that a recursive type ends.
    open: Vec<&'s str>,
    nodes: usize,
}

impl<'s> Sampler<'s> {
    fn value(&mut self, ty: &'s Type, example: Option<&Value>) -> Option<Value> {
        self.nodes += 1;
        Some(match ty {
            _ if self.nodes > MAX_NODES => return None,
            // Owners, finalizers or a deletion time would change what a request means.
            Type::Named { name, .. } if name.ends_with(OBJECT_META) => match self.fields {
                Fields::All => {
                    json!({"labels": {"doorward-key": TEXT}, "annotations": {"doorward-key": TEXT}})
                }
                Fields::Required => json!({}),
            },
            Type::Named { name, .. } => {
                let ty = self.definitions.0.get(name).filter(|_| !self.open.contains(&&**name))?;
                self.open.push(name);
                (self.value(ty, example), self.open.pop()).0?
            }
            Type::List(list) => json!([self.value(list.item(), example)?]),
            Type::Map(Map { others: Others::Typed(ty), .. }) => {
                json!({"doorward-key": self.value(ty, example)?})
            }
            Type::Map(map) => {
                let is_root = self.nodes <= 1 + self.open.len();
                let fields = map.fields.iter();
                fields
                    .filter_map(|(key, it)| Some((&**key, self.field(key, it, is_root)?)))
                    .collect()
            }
            _ if example.is_some() => example?.clone(),
            Type::Scalar(Scalar::Bool) => json!(true),
            Type::Scalar(Scalar::String) => json!(TEXT),
            Type::Scalar(Scalar::Bytes) => json!("doorward"),
            Type::Scalar(Scalar::Time) => json!("2020-01-01T00:00:00Z"),
            Type::Scalar(Scalar::MicroTime) => json!("2020-01-01T00:00:00.000000Z"),
            Type::Scalar(Scalar::Quantity) => json!("1"),
            Type::Scalar(Scalar::Any) | Type::Any(_) => return None,
            Type::Scalar(_) => json!(1),
        })
    }

    fn field(&mut self, name: &str, field: &'s Field, is_root: bool) -> Option<Value> {
        // Built-in types give their zero values as defaults.
        let default = field.default.as_ref().map(|default| default.root().to_value());
        let default = default.filter(|it| *it != "" && *it != 0 && *it != json!({}));
        match (name, self.fields) {
            ("apiVersion" | "kind" | "status", _) if is_root => None,
            (_, Fields::Required) if default.is_some() => default,
            (_, Fields::Required) if !(field.is_required || is_root && name == "spec") => None,
            _ => self.value(&field.ty, field.example.as_deref()),
        }
    }
}

impl Definitions {
    /// Gives `edit` each value outside metadata with its type, the innermost first.
    fn visit(&self, ty: &Type, value: &mut Value, edit: &impl Fn(&Type, &mut Value)) {
        let ty = self.resolve(ty).1;
        match (ty, &mut *value) {
            (Type::Map(map), Value::Object(members)) => {
                for (key, member) in members.iter_mut().filter(|(key, _)| *key != "metadata") {
                    if let Some(ty) = map.member(key) {
                        self.visit(ty, member, edit);
                    }
                }
            }
            (Type::List(list), Value::Array(items)) => {
                items.iter_mut().for_each(|item| self.visit(list.item(), item, edit));
            }
            _ => {}
        }
        edit(ty, value);
    }

    fn wrong_type(&self, ty: &Type, value: &Value) -> Option<String> {
        use Scalar::{Bool, Bytes, Int32, Int64, IntOrString, MicroTime, Number, Quantity, Time};
        let found = match (self.resolve(ty).1, value) {
            (Type::Map(map), Value::Object(members)) => {
                let wrong =
                    |key, it| Some(format!(".{key}{}", self.wrong_type(map.member(key)?, it)?));
                return members.iter().find_map(|(key, member)| wrong(key, member));
            }
            (Type::List(list), Value::Array(items)) => {
                let error = items.iter().find_map(|item| self.wrong_type(list.item(), item))?;
                return Some(format!("[]{error}"));
            }
            (Type::Any(_) | Type::Named { .. } | Type::Scalar(Scalar::Any), _)
            | (Type::Scalar(Bool), Value::Bool(_))
            | (Type::Scalar(Int32 | Int64 | Number), Value::Number(_))
            | (Type::Scalar(Scalar::String | Bytes | Time | MicroTime), Value::String(_))
            | (Type::Scalar(IntOrString | Quantity), Value::Number(_) | Value::String(_))
            | (_, Value::Null) => return None,
            (_, Value::Bool(_)) => "a boolean",
            (_, Value::Number(_)) => "a number",
            (_, Value::String(_)) => "a string",
            (_, Value::Array(_)) => "a list",
            (_, Value::Object(_)) => "an object",
        };
        Some(format!(" cannot be {found}"))
    }
}
