//! Stand-ins for other projects' CRDs.

use serde_json::{Value, json};

/// The plural of a kind whose name is regular.
pub fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

/// A CRD that takes any object. `scope` is `Namespaced` or `Cluster`.
pub fn schemaless(api_version: &str, kind: &str, scope: &str) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    definition(api_version, kind, scope, &schema)
}

/// The two CRDs of an API for policy reports, as JSON lines. `kind` is the namespaced one.
pub fn reports(api_version: &str, kind: &str) -> String {
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let record = |names: &[&str], of: &Value| json!({"type": "object", "properties": Value::from_iter(names.iter().map(|it| (*it, of.clone())))});
    let outcomes = ["pass", "fail", "warn", "error", "skip"];
    let result = json!({"type": "object", "required": ["policy"], "properties": {
        "source": text, "policy": text, "rule": text, "message": text,
        "result": {"type": "string", "enum": outcomes},
        "scored": {"type": "boolean"},
        "timestamp": record(&["seconds", "nanos"], &integer),
        "resources": {"type": "array", "items": record(&["apiVersion", "kind", "namespace", "name", "uid"], &text)},
        "properties": {"type": "object", "additionalProperties": text},
    }});
    let schema = json!({"type": "object", "properties": {
        "source": text,
        "summary": record(&outcomes, &integer),
        "results": {"type": "array", "items": result},
    }});
    let scopes = [(kind.to_owned(), "Namespaced"), (format!("Cluster{kind}"), "Cluster")];
    scopes
        .map(|(kind, scope)| definition(api_version, &kind, scope, &schema).to_string())
        .join("\n")
}

fn definition(api_version: &str, kind: &str, scope: &str, schema: &Value) -> Value {
    let ((group, version), plural) =
        (api_version.split_once('/').unwrap_or_default(), plural(kind));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}
