//! What the API server makes of an object as it decodes it, before any admission.
//!
//! A built-in kind passes through its Go type. The built-in table has all that is the same for every
//! object, and `rules` has the defaults that depend on other fields. A custom resource goes by its CRD.

mod custom;
mod others;
mod pods;
mod resources;
mod rules;
mod services;
mod workloads;

use doorward_json::Document;
use serde_json::Value;

pub(crate) use self::others::namespace_name_label;
pub(crate) use self::resources::{containers, quantity};
pub(crate) use self::workloads::TEMPLATE_GENERATION;
use crate::builtin::{METADATA, TYPES};
use crate::members::{Members, MembersExt};
use crate::scalar::Scalar;
use crate::schema::Storage;
use crate::types::{Field, Map, Others, Type};
use crate::{Catalog, Schema, split_api_version};

impl Catalog {
    /// Applies defaults, drops what Go's types or a CRD would, and rewrites quantities and times. Unknown
    /// fields of a built-in kind are kept, as the cluster may be newer. Of an unknown kind, only the
    /// metadata is known.
    pub fn apply_defaults(&self, object: &mut Members) {
        let schema = self.schema_of(object);
        match &schema.0.storage {
            Storage::Go(kind) => Defaulter::new(kind).root(&schema, object),
            Storage::Json { schema, .. } => custom::apply(schema.root(), object),
        }
    }

    pub(crate) fn schema_of(&self, object: &Members) -> Schema {
        let (group, version) = split_api_version(object.text(&["apiVersion"]));
        self.schema(group, version, object.text(&["kind"])).unwrap_or_else(Schema::untyped)
    }
}

/// Does to a value what decoding, defaulting and encoding it would.
#[derive(Clone, Copy)]
pub(crate) struct Defaulter<'k> {
    /// The kind of the whole object.
    kind: &'k str,
    /// Without defaults, a struct gets only what Go writes for fields that are not set.
    with_defaults: bool,
}

impl<'k> Defaulter<'k> {
    fn new(kind: &'k str) -> Self {
        Self { kind, with_defaults: true }
    }

    /// How Go writes the `status` of a kind when nothing in it is set.
    pub(crate) fn zero_status(schema: &Schema) -> Option<Value> {
        let (_, Type::Map(root)) = schema.0.definitions.resolve(&schema.0.root) else {
            return None;
        };
        let (field, mut status) = (root.fields.get("status")?, Value::Object(Members::new()));
        Defaulter { kind: "", with_defaults: false }.value(&field.ty, &mut status);
        field.unset.is_some().then_some(status)
    }

    fn root(self, schema: &Schema, object: &mut Members) {
        if let (name, Type::Map(map)) = TYPES.definitions.resolve(&schema.0.root) {
            self.members(name, map, object);
        }
    }

    fn metadata(value: &mut Value, prunes: bool) {
        if let ((_, Type::Map(known)), Value::Object(members), true) =
            (TYPES.definitions.resolve(&METADATA), &mut *value, prunes)
        {
            members.retain(|key, _| known.fields.contains_key(&**key));
        }
        Defaulter::new("").value(&METADATA, value);
    }

    fn value(self, ty: &Type, value: &mut Value) {
        match (TYPES.definitions.resolve(ty), &mut *value) {
            ((name, Type::Map(map)), Value::Object(members)) => self.members(name, map, members),
            // Null in a list or a map decodes as the zero of its type.
            ((_, Type::Map(map)), Value::Null) if !map.fields.is_empty() => {
                *value = Members::new().into();
                self.value(ty, value);
            }
            ((_, Type::List(list)), Value::Array(items)) => {
                items.iter_mut().for_each(|item| self.value(list.item(), item));
            }
            ((_, Type::Scalar(scalar)), _) => scalar.rewrite(value),
            _ => {}
        }
    }

    fn members(self, name: &str, map: &Map, members: &mut Members) {
        members.retain(|key, value| map.fields.get(&**key).is_none_or(|it| !is_unset(it, value)));
        let rule = rules::for_type(name).filter(|_| self.with_defaults);
        let is_conditional = |key: &str| rule.is_some_and(|rule| rule.decides.contains(&key));
        for (key, field) in &map.fields {
            let default = self.default(field).filter(|_| !is_conditional(key));
            if let Some(value) = default.or(field.unset.as_ref())
                && !members.contains_key(&**key)
            {
                members.insert(key.to_string(), value.root().to_value());
            }
        }
        rule.inspect(|rule| (rule.apply)(members));
        for (key, value) in members.iter_mut() {
            match (map.fields.get(&**key), &map.others) {
                (Some(_), _) if value.is_null() => {}
                (Some(field), _) => {
                    self.value(&field.ty, value);
                    if name.starts_with("core.v1.") && is_resource_list(&field.ty) {
                        resources::round_up(value);
                    }
                }
                (None, Others::Typed(ty)) => self.value(ty, value),
                (None, _) => {}
            }
        }
    }

    fn default(self, field: &Field) -> Option<&Document> {
        field.go_default(self.kind).filter(|_| self.with_defaults)
    }
}

/// Whether giving a field of a Go struct this value is the same as leaving it out.
fn is_unset(field: &Field, value: &Value) -> bool {
    let is_empty = match (TYPES.definitions.resolve(&field.ty).1, value) {
        (_, Value::Null) => return true,
        (Type::Any(_) | Type::Scalar(Scalar::Any | Scalar::IntOrString | Scalar::Quantity), _) => {
            false
        }
        (Type::Map(map), Value::Object(members)) => {
            members.is_empty() && matches!(map.others, Others::Typed(_))
        }
        (Type::List(_), Value::Array(items)) => items.is_empty(),
        (Type::Scalar(_), Value::String(text)) => text.is_empty(),
        (Type::Scalar(_), Value::Bool(value)) => !value,
        (Type::Scalar(_), Value::Number(number)) => number.as_f64() == Some(0.0),
        _ => false,
    };
    is_empty && !field.keeps_empty
}

fn is_resource_list(ty: &Type) -> bool {
    let Type::Map(Map { others: Others::Typed(values), .. }) = ty else { return false };
    matches!(TYPES.definitions.resolve(values).1, Type::Scalar(Scalar::Quantity))
}
