//! Stand-ins for other projects' CRDs.

use serde_json::{Value, json};

/// The plural of a kind whose name is regular.
pub fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

/// A CRD that takes any object. `scope` is `Namespaced` or `Cluster`.
pub fn schemaless(api_version: &str, kind: &str, scope: &str) -> Value {
    let ((group, version), plural) =
        (api_version.split_once('/').unwrap_or_default(), plural(kind));
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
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
