//! The canaries, which show that the API server can reach Doorward and that it runs placed policies,
//! and the dry run that they match.

use std::time::Duration;

use doorward_core::Phase;
use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_kube::Mode;
use doorward_plan::names::{CANARY_ENTRY, short_digest};
use doorward_plan::{Instance, Placed};
use serde_json::{Value, json};

use crate::api::{Api, Result};
use crate::json::set;
use crate::{Registration, Target};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_LABEL: &str = "doorward.dev/canary";

/// Each address has a probe of its own. An API server that still has the canary of an earlier address
/// would otherwise vouch for one that it has never called.
pub(crate) fn label_for(target: &Target) -> String {
    short_digest(&target.to_string())
}

/// A fail-open entry that matches only the probe.
pub(crate) fn webhook(client_config: Value, registration: &Registration, phase: Phase) -> Value {
    let Registration { target, instance, .. } = registration;
    let in_namespace =
        json!({"key": NAMESPACE_NAME_LABEL, "operator": "In", "values": [instance.namespace]});
    json!({
        "name": instance.entry(CANARY_ENTRY),
        "clientConfig": client_config,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [probe_rule()],
        "namespaceSelector": {"matchExpressions": [in_namespace]},
        "objectSelector": probe_selector(&label_for(target)),
        "matchPolicy": "Equivalent",
        "failurePolicy": "Ignore",
        "timeoutSeconds": TIMEOUT.as_secs(),
        "reinvocationPolicy": (phase == Phase::Mutate).then_some("Never"),
    })
}

/// An admission policy that refuses the probe of its phase, and nothing else.
pub(crate) fn policy(instance: &Instance, phase: Phase, version: &str) -> Placed {
    let (name, label) = (instance.canary_policy(), instance.label_value(phase.as_str()));
    let failing = json!({"expression": "[JSONPatch{op: 'remove', path: object.canary}]"});
    let (mut policy, mut binding) = match phase {
        Phase::Mutate => {
            let mutation = json!({"patchType": "JSONPatch", "jsonPatch": failing});
            (json!({"mutations": [mutation], "reinvocationPolicy": "Never"}), json!({}))
        }
        Phase::Validate => (
            json!({"validations": [{"expression": "false"}]}),
            json!({"validationActions": ["Deny"]}),
        ),
    };
    let constraints =
        json!({"resourceRules": [probe_rule()], "objectSelector": probe_selector(&label)});
    set(&mut policy, &["matchConstraints"], constraints);
    set(&mut binding, &["policyName"], name.clone().into());
    Placed::new(instance, name, phase, version, policy, vec![binding])
}

/// Sends the dry run that one canary matches: [`label_for`] an address, or the instance's label for a phase.
pub(crate) async fn send(api: &impl Api, instance: &Instance, canary: &str) -> Result<Value> {
    let metadata = json!({"name": instance.probe(), "labels": {PROBE_LABEL: canary}});
    let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    let configmaps = format!("/api/v1/namespaces/{}/configmaps", instance.namespace);
    api.write(&configmaps, &probe, Mode::DryRun).await
}

fn probe_rule() -> Value {
    json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
        "resources": ["configmaps"], "scope": "Namespaced",
    })
}

fn probe_selector(canary: &str) -> Value {
    json!({"matchLabels": {PROBE_LABEL: canary}})
}
