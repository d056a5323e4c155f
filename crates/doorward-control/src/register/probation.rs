//! Proves that the API server can reach Doorward, before anything depends on that.

use std::time::{Duration, Instant};

use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_plan::CANARY_ANSWER;
use doorward_plan::names::{CANARY, PROBE};
use serde_json::{Value, json};

use super::Target;
use crate::api::{Api, Mode};

const CANARY_TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_LABEL: &str = "doorward.dev/canary";

/// A fail-open entry that matches only the probe. It is a mutating one, so that no validator's
/// objection to the probe comes first.
pub(super) fn canary(client_config: Value, namespace: &str) -> Value {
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
        "timeoutSeconds": CANARY_TIMEOUT.as_secs(),
        "reinvocationPolicy": "Never",
    })
}

pub(super) fn probe_rule() -> Value {
    json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
        "resources": ["configmaps"], "scope": "Namespaced",
    })
}

pub(super) fn probe_selector(canary: &str) -> Value {
    json!({"matchLabels": {PROBE_LABEL: canary}})
}

/// Sends the dry run that one canary matches.
pub(super) async fn send_probe(
    api: &Api,
    namespace: &str,
    canary: &str,
) -> Result<Value, crate::ApiError> {
    let probe = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": PROBE, "labels": {PROBE_LABEL: canary}},
    });
    api.write(&format!("/api/v1/namespaces/{namespace}/configmaps"), &probe, Mode::DryRun).await
}

/// Succeeds if the canary's call arrived at some replica. Otherwise says why not, and what to try.
pub(super) async fn prove(api: &Api, namespace: &str, target: &Target) -> Result<(), String> {
    let sent = Instant::now();
    let cause = match send_probe(api, namespace, "webhook").await {
        Err(refusal) if refusal.message.contains(CANARY_ANSWER) => return Ok(()),
        Err(error) => format!("the probe, a dry run, could not be sent: {error}"),
        // Failing open, the API server keeps its error to itself. Only the time that it took tells.
        Ok(_) if sent.elapsed() >= CANARY_TIMEOUT => format!(
            "the API server's call to {target} timed out, so its packets are probably dropped. With an \
             overlay network (Calico or Cilium on EKS), set hostNetwork: true in the chart. Otherwise \
             allow the control plane to reach the pods' port, not the Service's, in the firewall or \
             security group and in any NetworkPolicy"
        ),
        Ok(_) if matches!(target, Target::Url(_)) => format!(
            "the API server's call to {target} did not arrive. Check that the host and port lead to \
             --listen from where the API server runs, and the certificate and --client-ca"
        ),
        Ok(_) => format!(
            "the API server's call to {target} did not arrive. That is usual for a few seconds, until a \
             replica is a ready endpoint. If it lasts, check the address and port, the certificate and \
             --client-ca; with an overlay network on EKS, set hostNetwork: true in the chart"
        ),
    };
    Err(cause)
}
