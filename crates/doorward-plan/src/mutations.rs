//! Whether a mutation is safe to leave to the API server.
//!
//! There nothing checks its result. A value of the wrong type is a 500 that names no policy, or costs a
//! custom resource all its labels. So a mutation is placed only if its source shows what it can write.

use doorward_cel::{Global, Outline, Program};
use doorward_core::spec::{PatchType, Placement, ResourceRule};
use doorward_core::storage::Write;
use doorward_core::{Policy, TEMPLATE_COPIES};
use doorward_json::{Document, Edit, Json, unescape_pointer_token};
use doorward_schema::{Catalog, Schema};
use serde_json::{Map, Value, json};

use crate::rules::{is_wildcard, split};

const COMPUTED: &str =
    "computes what it writes, and the API server would not check that it is stored whole";
const NOT_STORED: &str = "may write what the API server would not store";
const BEYOND_METADATA: &str =
    "changes more than metadata, in a custom resource or in a controller's copy of a template";

type Checked = Result<(), &'static str>;

pub(crate) fn check(
    policy: &Policy,
    (patch_type, program): &(PatchType, Program),
    rules: &[ResourceRule],
) -> Checked {
    let outlines = program.outlines(&policy.variables).ok_or(COMPUTED)?;
    // A computed string may be no valid label. That loses no data, so `placement: APIServer` allows it.
    let text = if policy.placement == Placement::ApiServer { "a" } else { "?" };
    for schema in schemas(rules)? {
        let checker = Checker { schema, text };
        outlines.iter().try_for_each(|outline| match patch_type {
            PatchType::JsonPatch => checker.json_patch(outline),
            PatchType::ApplyConfiguration => checker.object(&checker.value(outline)?),
        })?;
    }
    Ok(())
}

/// The schemas of the kinds that the rules match. Where only metadata may change, it is the untyped one.
fn schemas(rules: &[ResourceRule]) -> Result<Vec<Schema>, &'static str> {
    let (catalog, mut schemas) = (Catalog::builtin(), Vec::new());
    let patterns =
        rules.iter().flat_map(|rule| rule.resources.iter().map(move |it| (rule, split(it))));
    for (rule, (resource, subresource)) in patterns {
        if !subresource.is_empty() {
            return Err("is for a subresource, which stores only a part of the object");
        }
        for group in &rule.api_groups {
            let is_copy = TEMPLATE_COPIES.iter().any(|copy| copy.resource == resource);
            let versions = &rule.api_versions;
            let kinds = catalog.iter().filter(|kind| {
                (kind.group == *group && kind.plural == resource && !is_copy)
                    && (is_wildcard(versions) || versions.contains(&kind.version))
            });
            let known: Vec<_> =
                kinds.filter_map(|it| catalog.schema(group, &it.version, &it.kind)).collect();
            schemas.extend(if known.is_empty() { vec![Schema::untyped()] } else { known });
        }
    }
    Ok(schemas)
}

struct Checker {
    schema: Schema,
    /// The placeholder for a computed string.
    text: &'static str,
}

impl Checker {
    fn json_patch(&self, patch: &Outline) -> Checked {
        patch.items().ok_or(COMPUTED)?.iter().try_for_each(|operation| self.operation(operation))
    }

    fn operation(&self, operation: &Outline) -> Checked {
        let text = |key| match operation.member(key) {
            Some(Outline::Constant(text)) => Ok(text.root().text_at(&[]).to_owned()),
            _ => Err(COMPUTED),
        };
        let op = text("op")?;
        if op == "test" {
            return Ok(());
        }
        let pointer = text("path")?;
        let path: Vec<_> =
            pointer.split('/').skip(1).map(|it| unescape_pointer_token(it).into_owned()).collect();
        match &path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["metadata", "labels" | "annotations" | "finalizers" | "ownerReferences", ..] => {}
            [] | ["metadata" | "apiVersion" | "kind" | "status", ..] => return Err(NOT_STORED),
            _ if !self.schema.is_go_struct() => return Err(BEYOND_METADATA),
            _ => {}
        }
        match (op.as_str(), operation.member("value")) {
            ("remove", _) => Ok(()),
            // The API server has stored this very field with this value.
            ("add" | "replace", Some(Outline::Field(Global::Object | Global::OldObject, from)))
                if from == path =>
            {
                Ok(())
            }
            ("add" | "replace", Some(value)) => self.object(&nested(&path, self.value(&value)?)),
            _ => Err(COMPUTED),
        }
    }

    /// Checks an object that has only what the mutation writes.
    fn object(&self, written: &Value) -> Checked {
        let mut keys = written.as_object().ok_or(COMPUTED)?.keys();
        if !self.schema.is_go_struct() && keys.any(|key| key != "metadata") {
            return Err(BEYOND_METADATA);
        }
        let written = Document::from_value(written).map_err(|_| NOT_STORED)?;
        let write = Write { schema: &self.schema, is_update: true, ignores_status: true };
        write.check(Edit::new(Json::null(), written.root())).map_err(|_| NOT_STORED)
    }

    fn value(&self, outline: &Outline) -> Result<Value, &'static str> {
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
        let is_index = step == "-" || step.parse::<usize>().is_ok();
        if is_index { json!([value]) } else { json!({step: value}) }
    })
}
