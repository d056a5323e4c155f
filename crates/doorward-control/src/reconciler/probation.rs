//! Verifies that the API server can reach Doorward, before anything depends on that.

use std::time::Instant;

use doorward_kube::{Client, Mode};
use doorward_plan::CANARY_ANSWER;
use serde_json::Value;

use super::Result;
use crate::registration::canary;
use crate::{Registration, Target};

/// Sends the dry run that one canary matches.
pub(super) async fn send_probe(client: &Client, namespace: &str, name: &str) -> Result<Value> {
    let collection = format!("/api/v1/namespaces/{namespace}/configmaps");
    client.write(&collection, &canary::probe(name), Mode::DryRun).await
}

/// Succeeds if the canary's call arrived at some replica. Otherwise says why not, and what to try.
pub(super) async fn verify(client: &Client, registration: &Registration) -> Result<(), String> {
    let (Registration { namespace, target, .. }, sent) = (registration, Instant::now());
    Err(match send_probe(client, namespace, "webhook").await {
        Err(refusal) if refusal.cause.message().contains(CANARY_ANSWER) => return Ok(()),
        Err(error) => format!("the probe, a dry run, could not be sent: {error}"),
        // The API server reports no error when it fails open, so only the elapsed time shows the cause.
        Ok(_) if sent.elapsed() >= canary::TIMEOUT => format!(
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
    })
}
