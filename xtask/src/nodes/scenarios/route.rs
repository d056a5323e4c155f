//! The control plane has no route to pods, as on EKS with an overlay network, with the hnc pack on.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{Client, Traffic, crds, fixtures};
use serde_json::json;

use super::under;
use crate::nodes::cluster::Cluster;
use crate::nodes::load::{self, BAD};
use crate::nodes::release::{Helm, Release};

pub async fn run(cluster: &Cluster<'_>) -> Result<()> {
    let (client, mut release) = (&cluster.client, Release::new(Helm::V4));
    let kinds = [
        ("HierarchyConfiguration", "Namespaced"),
        ("SubnamespaceAnchor", "Namespaced"),
        ("HierarchicalResourceQuota", "Namespaced"),
        ("HNCConfiguration", "Cluster"),
    ];
    let crds = kinds.map(|(kind, scope)| crds::schemaless("hnc.x-k8s.io/v1alpha2", kind, scope));
    cluster.plane.apply(&fixtures::list(&crds)).await?;

    cluster.cut_route_to_pods()?;
    under(namespaces(client), "cut before probation", async {
        release.set(cluster, &json!({"packs": {"hnc": {"enabled": true}}})).await?;
        load::apply_policy(cluster).await?;
        names_the_cause(cluster, "Probation").await?;
        load::is_admitted(client, "good").await
    })
    .await?;

    cluster.restore_route_to_pods()?;
    client.enforced(&[(BAD, "Webhook")]).await?;
    cluster.cut_route_to_pods()?;
    under(namespaces(client), "cut after probation", names_the_cause(cluster, "Unreachable"))
        .await?;

    under(namespaces(client), "mended with hostNetwork", async {
        release.set(cluster, &json!({"hostNetwork": true})).await?;
        client.enforced(&[(BAD, "Webhook")]).await?;
        load::is_refused(client, BAD).await
    })
    .await
}

fn namespaces(client: &Client) -> Traffic {
    Traffic::of(client, [(); 2], |client, ()| async move {
        let namespace = fixtures::labelled("trial", "good");
        client.post("/api/v1/namespaces?dryRun=All", &namespace).await?.admitted().map(drop)
    })
}

/// Both the policy's status and the doctor must lead to the mend. A namespace is really created too.
async fn names_the_cause(cluster: &Cluster<'_>, reason: &str) -> Result<()> {
    let status = cluster.client.condition(BAD, "Ready", reason).await?;
    ensure!(status.contains("hostNetwork"), "the status says: {status}");
    let namespace = fixtures::labelled(&reason.to_lowercase(), "good");
    cluster.client.post("/api/v1/namespaces", &namespace).await?.admitted()?;

    let mut doctor = Command::new(&cluster.machine.program);
    doctor
        .args(["doctor", "--probe", "--output=json", "--kubeconfig"])
        .arg(cluster.plane.kubeconfig());
    let output = doorward_testbed::run(doctor, "").await?;
    let report: serde_json::Value = serde_json::from_str(&output.stdout).context(output.clone())?;
    let mut findings = report["findings"].as_array().into_iter().flatten();
    let is_the_cause = |it: &serde_json::Value| {
        it["id"] == "unreachable" && it.to_string().contains("hostNetwork")
    };
    ensure!(findings.any(is_the_cause), "the doctor says: {output}");
    Ok(())
}
