//! `helm uninstall` leaves nothing in any request's path, whether Doorward runs or not.

use anyhow::{Result, ensure};
use doorward_testbed::{POLICIES, fixtures};
use serde_json::json;

use crate::nodes::cluster::{Cluster, wait};
use crate::nodes::load::{self, BAD, WRITES};
use crate::nodes::release::{self, Helm, Release};

/// Every kind by which Doorward takes part in admission.
const IN_THE_PATH: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations,\
    mutatingadmissionpolicies,mutatingadmissionpolicybindings,\
    validatingadmissionpolicies,validatingadmissionpolicybindings";

pub async fn run(cluster: &Cluster<'_>) -> Result<()> {
    for helm in [Helm::V3, Helm::V4] {
        for is_alive in [true, false] {
            print!("  Helm {helm:?}, {}: ", if is_alive { "alive" } else { "dead" });
            once(cluster, helm, is_alive).await?;
        }
    }
    Ok(())
}

async fn once(cluster: &Cluster<'_>, helm: Helm, is_alive: bool) -> Result<()> {
    let (client, mut release) = (&cluster.client, Release::new(helm));
    release.set(cluster, &json!({"packs": {"pod-security": {"enabled": true}}})).await?;
    load::enforce_policy(cluster).await?;
    // This one refuses every deletion that it is asked about, as Helm's would be.
    let mut guard = fixtures::deny_all("guard", "Webhook", false);
    guard["spec"]["matchConstraints"]["resourceRules"][0]["operations"] = json!(["DELETE"]);
    cluster.plane.apply(&fixtures::list(&[guard, load::forbid("placed", "Auto")])).await?;
    client.enforced(&[("guard", "Webhook"), ("placed", "APIServer")]).await?;
    if !is_alive {
        release.set(cluster, &json!({"replicas": 0})).await?;
        load::try_pod(client, "good").await?.refused(500, "failed calling webhook")?;
    }

    let traffic = is_alive.then(|| load::good(client));
    release.uninstall(cluster).await?;
    wait("nothing to be left", || async {
        let left = cluster.plane.kubectl(&["get", IN_THE_PATH, "--output=name"]).await?.ok()?;
        ensure!(left.is_empty() && release::pods(cluster).await?.is_empty(), "{left}");
        load::is_admitted(client, "placed").await?;
        load::is_admitted(client, BAD).await
    })
    .await?;
    traffic.unwrap_or_else(|| load::good(client)).finish(WRITES).await?;
    client.delete(POLICIES).await?.admitted()?;
    cluster.plane.kubectl(&["delete", "namespace", "doorward"]).await?.ok().map(drop)
}
