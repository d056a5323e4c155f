//! The CustomResourceDefinitions of Doorward's own kinds, and the statuses that they give them.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_core::spec::{ExceptedPolicy, ExceptionSpec, GROUP, LibrarySpec, OwnKind, PolicySpec};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::json::{at, items, set, text};

/// What Doorward has made of the policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyStatus {
    /// The generation that this status describes.
    pub(crate) observed_generation: u64,
    /// Where the policy runs: Webhook, Precheck, APIServer, Both or None.
    pub(crate) placement: String,
    /// Ready sums up Compiled, Enforced and LookupsReady. Placed says whether it runs in the API
    /// server, and if not, why. Serializable says whether racing writes are ordered. TypeChecked has what `doorward lint` finds. Safeguarded is false on a
    /// cluster too old for every protection. Audited says whether `violations` is of this generation, and complete.
    pub(crate) conditions: Vec<StatusCondition>,
    /// How many times the stored objects broke its rules in the last audit. Only `serve --reports` sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) violations: Option<u64>,
    /// The version in force. It stays so while the spec does not compile, or has a lookup that cannot be
    /// served, across restarts too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_good: Option<LastGood>,
}

/// What Doorward has made of the exception.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ExceptionStatus {
    /// The generation that this status describes.
    pub(crate) observed_generation: u64,
    /// Ready is true while it spares objects, on every replica and in the API server. Expired is true once
    /// it has ended.
    pub(crate) conditions: Vec<StatusCondition>,
    /// Those of the policies and rules that it names which are in force.
    pub(crate) applies_to: Vec<ExceptedPolicy>,
    /// The version in force. It stays so while the spec does not compile, across restarts too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_good: Option<LastGood>,
}

/// What Doorward has made of the library.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LibraryStatus {
    /// The generation that this status describes.
    pub(crate) observed_generation: u64,
    /// Ready is true if this generation compiles, and can be imported.
    pub(crate) conditions: Vec<StatusCondition>,
    /// The policies in the cluster that import it.
    pub(crate) imported_by: Vec<String>,
    /// The version in force. It stays so while the spec does not compile, across restarts too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_good: Option<LastGood>,
}

/// A version that compiled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct LastGood {
    /// Its generation.
    pub(crate) generation: u64,
    /// Its spec.
    pub(crate) spec: Arc<Value>,
    /// The spec of each library that it was compiled with, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "Option<Value>")]
    pub(crate) libraries: BTreeMap<String, Value>,
}

/// A condition of the object.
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

/// The CustomResourceDefinitions.
pub fn definitions() -> [Value; 3] {
    let column = |name, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    let of = |name, kind, field| {
        column(name, &format!(".status.conditions[?(@.type==\"{kind}\")].{field}"))
    };
    let wide = |mut column: Value| {
        set(&mut column, &["priority"], 1.into());
        column
    };
    let (ready, reason) = (of("Ready", "Ready", "status"), of("Reason", "Ready", "reason"));
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    let violations =
        json!({"name": "Violations", "type": "integer", "jsonPath": ".status.violations"});
    let (runs_in, findings) =
        (column("Runs in", ".status.placement"), of("Findings", "TypeChecked", "reason"));
    let (why_there, message) =
        (wide(of("Why there", "Placed", "message")), wide(of("Message", "Ready", "message")));
    [
        definition::<PolicySpec, PolicyStatus>(
            OwnKind::POLICY,
            json!([ready, reason, runs_in, findings, violations, age, why_there]),
        ),
        definition::<ExceptionSpec, ExceptionStatus>(
            OwnKind::EXCEPTION,
            json!([ready, reason, column("Expires", ".spec.expires"), age, message]),
        ),
        definition::<LibrarySpec, LibraryStatus>(
            OwnKind::LIBRARY,
            json!([ready, reason, age, message]),
        ),
    ]
}

fn definition<Spec: JsonSchema, Status: JsonSchema>(
    OwnKind { kind, plural }: OwnKind,
    columns: Value,
) -> Value {
    let spec = schema_of::<Spec>();
    let schema = json!({
        "type": "object",
        "description": text(&spec, "/description"),
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": schema_of::<Status>(),
        },
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": plural,
                "singular": kind.to_lowercase(),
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
    // An optional value, or else a name or a number.
    if let Some(Value::Array(choices)) = schema.remove("anyOf") {
        if choices.iter().all(|choice| text(choice, "/type") != "null") {
            schema.insert("x-kubernetes-int-or-string".into(), true.into());
            return;
        }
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
