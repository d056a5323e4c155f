//! The canary, which verifies that the API server can reach Doorward, and the dry run that calls it.

use std::time::Duration;

use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_plan::names::{CANARY, PROBE};
use serde_json::{Value, json};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_LABEL: &str = "doorward.dev/canary";

/// A fail-open entry that matches only the probe. It is a mutating one, so that no validator's
/// objection to the probe comes first.
pub(super) fn webhook(client_config: Value, namespace: &str) -> Value {
    let in_namespace =
        json!({"key": NAMESPACE_NAME_LABEL, "operator": "In", "values": [namespace]});
    json!({
        "name": CANARY,
        "clientConfig": client_config,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [probe_rule()],
        "namespaceSelector": {"matchExpressions": [in_namespace]},
        "objectSelector": probe_selector("webhook"),
        "matchPolicy": "Equivalent",
        "failurePolicy": "Ignore",
        "timeoutSeconds": TIMEOUT.as_secs(),
        "reinvocationPolicy": "Never",
    })
}

pub(crate) fn probe_rule() -> Value {
    json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
        "resources": ["configmaps"], "scope": "Namespaced",
    })
}

pub(crate) fn probe_selector(canary: &str) -> Value {
    json!({"matchLabels": {PROBE_LABEL: canary}})
}

/// The object that one canary matches.
pub(crate) fn probe(canary: &str) -> Value {
    let metadata = json!({"name": PROBE, "labels": {PROBE_LABEL: canary}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}
