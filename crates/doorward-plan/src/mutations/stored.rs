//! Whether the API server would store all that a placed mutation writes.
//!
//! A value of the wrong type is a 500 there that names no policy, even under `Ignore`.

use doorward_cel::{Global, Outline, ValueType};
use doorward_core::spec::Placement;
use doorward_core::storage::Write;
use doorward_core::{Policy, TEMPLATE_COPIES};
use doorward_json::{Document, Edit, Json};
use doorward_schema::Schema;
use serde_json::{Map, Value, json};

use super::{COMPUTED, Checked, NOT_REPEATABLE, PatchOperation, is_index};
use crate::requests::{Matched, MatchedRequests};

const NOT_STORED: &str = "may write what the API server would not store";
const BEYOND_METADATA: &str = "changes more than metadata in a controller's copy of a template";
const NOT_PLAIN: &str =
    "has a null, a very large number or an unusual key, which the API server may write differently";

/// The API server passes a patch's numbers through a double.
const MAX_EXACT_NUMBER: f64 = 9e15;

/// Checks mutations for one kind.
pub(super) struct Checker<'r> {
    schema: &'r Schema,
    is_template_copy: bool,
    /// The placeholder for a computed string.
    text: &'static str,
}

pub(super) fn checkers<'r>(policy: &Policy, requests: &'r MatchedRequests<'_>) -> Vec<Checker<'r>> {
    // A computed string may be no valid label. That loses no data, so `placement: APIServer` allows it.
    let text = if policy.placement == Placement::ApiServer { "a" } else { "?" };
    let checker = |matched: &'r Matched| {
        let is_template_copy = TEMPLATE_COPIES.iter().any(|copy| copy.resource == matched.resource);
        Some(Checker { schema: matched.schema.as_ref()?, is_template_copy, text })
    };
    requests.resources.iter().filter_map(checker).collect()
}

impl Checker<'_> {
    pub(super) fn configuration(&self, configuration: &Outline) -> Checked {
        let written = self.value(configuration)?;
        super::leaves(&[], configuration).iter().try_for_each(|(path, _)| self.path(path))?;
        let written = self.object(&written)?;
        // The engine refuses to merge into an atomic map, where a patch would not.
        let merged = self.schema.apply(written.root(), written.root());
        merged.map(drop).map_err(|_| NOT_STORED)
    }

    pub(super) fn operation(&self, PatchOperation { op, path, value }: &PatchOperation) -> Checked {
        self.path(path)?;
        match (op.as_str(), value) {
            ("remove", _) => Err(NOT_REPEATABLE),
            // The API server has stored this very field with this value.
            ("add" | "replace", Some(Outline::Field(Global::Object | Global::OldObject, from)))
                if from == path && self.schema.known_field(path).ty == Some(ValueType::String) =>
            {
                Ok(())
            }
            ("add" | "replace", Some(value)) => {
                self.object(&nested(path, self.value(value)?)).map(drop)
            }
            _ => Err("has an operation other than add and replace"),
        }
    }

    fn path(&self, path: &[String]) -> Checked {
        // The API server quotes a path as Go does, and then reads it as JSON.
        if path.iter().any(|step| step.is_empty() || !step.chars().all(|it| it.is_ascii_graphic()))
        {
            return Err(NOT_PLAIN);
        }
        match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["metadata", "labels" | "annotations" | "finalizers" | "ownerReferences", ..] => Ok(()),
            [] | ["metadata" | "apiVersion" | "kind" | "status", ..] => Err(NOT_STORED),
            _ if self.is_template_copy => Err(BEYOND_METADATA),
            _ => Ok(()),
        }
    }

    /// Checks an object that has only what the mutation writes.
    fn object(&self, written: &Value) -> Checked<Document> {
        if !is_plain(written) {
            return Err(NOT_PLAIN);
        }
        let written = Document::from_value(written).map_err(|_| NOT_STORED)?;
        let write = Write { schema: self.schema, is_update: true, ignores_status: true };
        write.check(Edit::new(Json::null(), written.root())).map_err(|_| NOT_STORED)?;
        Ok(written)
    }

    fn value(&self, outline: &Outline) -> Checked<Value> {
        match outline {
            Outline::Constant(constant) => Ok(constant.root().to_value()),
            Outline::Text => Ok(self.text.into()),
            Outline::Field(global, path) if is_string(*global, path) => Ok(self.text.into()),
            Outline::Field(..) => Err(COMPUTED),
            Outline::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Outline::Map(members) => {
                let member = |(key, member): (&String, _)| Ok((key.clone(), self.value(member)?));
                members.iter().map(member).collect::<Result<Map<_, _>, _>>().map(Value::Object)
            }
        }
    }
}

fn is_plain(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Number(number) => number.as_f64().is_some_and(|it| it.abs() < MAX_EXACT_NUMBER),
        Value::Array(items) => items.iter().all(is_plain),
        Value::Object(members) => members.values().all(is_plain),
        Value::Bool(_) | Value::String(_) => true,
    }
}

/// Whether a field is a string in every request that has it.
fn is_string(global: Global, path: &[String]) -> bool {
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    match path[..] {
        ["name" | "namespace" | "operation"] | ["userInfo", "username" | "uid"] => {
            global == Global::Request
        }
        ["metadata", "name" | "namespace" | "generateName"]
        | ["metadata", "labels" | "annotations", _] => global != Global::Request,
        _ => false,
    }
}

/// The smallest object that has `value` at a path.
fn nested(path: &[String], value: Value) -> Value {
    path.iter().rev().fold(value, |value, step| {
        if is_index(step) { json!([value]) } else { json!({step: value}) }
    })
}
