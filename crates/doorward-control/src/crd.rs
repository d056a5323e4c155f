//! The `AdmissionPolicy` CustomResourceDefinition, and the status that it gives a policy.

use doorward_core::spec::{GROUP, PolicySpec};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::json::{at, items, text};

/// What Doorward has made of the policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyStatus {
    /// The generation that this status describes.
    pub(crate) observed_generation: u64,
    /// Where the policy runs: Webhook, APIServer, Both or None.
    pub(crate) placement: String,
    /// Ready sums up Compiled, Enforced and LookupsReady. Placed says whether it runs in the API
    /// server, and if not, why. TypeChecked has what `doorward lint` finds. Safeguarded is false on a
    /// cluster too old for every protection.
    pub(crate) conditions: Vec<StatusCondition>,
    /// The version in force. It stays so while the spec does not compile, or has a lookup that cannot be
    /// served, across restarts too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_good: Option<LastGood>,
}

/// A version of the policy that compiled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct LastGood {
    /// Its generation.
    pub(crate) generation: u64,
    /// Its spec.
    pub(crate) spec: Value,
}

/// A condition of the policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StatusCondition {
    /// The type of the condition, such as Ready.
    pub(crate) r#type: String,
    /// True, False or Unknown.
    pub(crate) status: String,
    /// The cause, as a word for programs.
    pub(crate) reason: String,
    /// The cause, and what to do about it.
    pub(crate) message: String,
    /// The generation that it describes.
    pub(crate) observed_generation: u64,
    /// When `status` last changed.
    #[schemars(extend("format" = "date-time"))]
    pub(crate) last_transition_time: String,
}

/// The CustomResourceDefinition.
pub fn definition() -> Value {
    let of = |kind, field| format!(".status.conditions[?(@.type==\"{kind}\")].{field}");
    let columns = json!([
        {"name": "Ready", "type": "string", "jsonPath": of("Ready", "status")},
        {"name": "Reason", "type": "string", "jsonPath": of("Ready", "reason")},
        {"name": "Runs in", "type": "string", "jsonPath": ".status.placement"},
        {"name": "Findings", "type": "string", "jsonPath": of("TypeChecked", "reason")},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Why there", "type": "string", "priority": 1, "jsonPath": of("Placed", "message")},
    ]);
    let spec = schema_of::<PolicySpec>();
    let schema = json!({
        "type": "object",
        "description": text(&spec, "/description"),
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": schema_of::<PolicyStatus>(),
        },
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("admissionpolicies.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {
                "kind": "AdmissionPolicy",
                "listKind": "AdmissionPolicyList",
                "plural": "admissionpolicies",
                "singular": "admissionpolicy",
                "categories": ["doorward"],
            },
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let settings = settings.with_transform(RecursiveTransform(make_structural));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Kubernetes takes only a subset of JSON Schema, in which every value has one type.
fn make_structural(schema: &mut Schema) {
    let schema = schema.ensure_object();
    // An optional value.
    if let Some(Value::Array(choices)) = schema.remove("anyOf") {
        let inner = choices.into_iter().find(|choice| text(choice, "/type") != "null");
        for (key, value) in inner.iter().filter_map(Value::as_object).flatten() {
            schema.entry(key).or_insert_with(|| value.clone());
        }
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        let only = types.iter().find(|name| *name != "null").cloned();
        schema.insert("type".into(), only.into());
    }
    if let Some(variants) = schema.remove("oneOf") {
        make_enumeration(schema, items(&variants, ""));
    }
    if !schema.contains_key("type") {
        schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    // Without defaults, an object is stored as it was written.
    schema.retain(|key, value| match key.as_str() {
        "default" | "title" => false,
        "format" => value == "date-time",
        "additionalProperties" => value.is_object(),
        _ => true,
    });
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

fn make_enumeration(schema: &mut Map<String, Value>, variants: &[Value]) {
    let explain = |it| format!("{}: {}", text(it, "/const"), text(it, "/description"));
    let summary = schema.get("description").and_then(Value::as_str).map(str::to_owned);
    let sentences: Vec<String> = summary.into_iter().chain(variants.iter().map(explain)).collect();
    schema.insert("description".into(), sentences.join(" ").into());
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), variants.iter().map(|it| at(it, "/const").clone()).collect());
}
