//! Nodes lose power, and nobody helps the cluster to come back.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures;
use serde_json::json;

use crate::nodes::cluster::{Cluster, is_ready, wait};
use crate::nodes::load::{self, BAD, WRITES};
use crate::nodes::node::PAUSE;
use crate::nodes::release::{self, Helm, Release};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/doorward/leases/doorward";

pub async fn run(cluster: &mut Cluster<'_>) -> Result<()> {
    let values = json!({"packs": {"pod-security": {"enabled": true}}});
    Release::new(Helm::V4).set(cluster, &values).await?;
    load::enforce_policy(cluster).await?;
    the_leaders_node(cluster).await.context("the leader's node loses power")?;
    everything(cluster).await.context("everything starts cold")
}

async fn the_leaders_node(cluster: &mut Cluster<'_>) -> Result<()> {
    let client = &cluster.client.clone();
    let leader = leader(cluster).await?;
    let pods = release::pods(cluster).await?;
    let pod =
        pods.iter().find(|pod| leader.starts_with(pod["metadata"]["name"].as_str().unwrap_or("?")));
    let name = &pod.with_context(|| format!("{leader} is no pod"))?["spec"]["nodeName"];
    let node =
        cluster.nodes.iter_mut().find(|node| *name == node.name()).context("no such node")?;

    let (traffic, began) = (load::through_an_outage(client), Instant::now());
    node.cut_power();
    fixtures::use_lifelines(client).await?;
    wait("the dead pod's endpoint to go", || async {
        let slices =
            cluster.list("/apis/discovery.k8s.io/v1/namespaces/doorward/endpointslices").await?;
        let endpoints = slices.iter().filter_map(|it| it["endpoints"].as_array()).flatten();
        ensure!(endpoints.filter(|it| it["conditions"]["ready"] == true).count() == 1, "not yet");
        Ok(())
    })
    .await?;
    print!(
        "  the leader's node is off, and its endpoint gone in {} s: ",
        began.elapsed().as_secs()
    );
    traffic.finish(0).await?;
    print!("  on one replica: ");
    load::mixed(client).finish(WRITES).await?;
    // Only a leader can put a new policy in force.
    cluster.plane.apply(&load::forbid("later", "Webhook").to_string()).await?;
    client.enforced(&[("later", "Webhook")]).await?;

    let (traffic, began) = (load::mixed(client), Instant::now());
    cluster.power_on()?;
    release::rolled_out(cluster).await?;
    print!("  it is on again, with its replica ready in {} s: ", began.elapsed().as_secs());
    traffic.finish(WRITES).await
}

/// A workload that is made while all is dark needs Doorward's answer for its pod.
async fn everything(cluster: &mut Cluster<'_>) -> Result<()> {
    let client = &cluster.client.clone();
    let traffic = load::through_an_outage(client);
    cluster.nodes.iter_mut().for_each(|node| node.cut_power());
    cluster.plane.restart_api_server().await?;
    // Doorward's own pods must be made anew too, past its own policies.
    client.delete("/api/v1/namespaces/doorward/pods?gracePeriodSeconds=0").await?.admitted()?;
    load::try_pod(client, "good").await?.refused(500, "failed calling webhook")?;
    cluster.plane.kubectl(&["create", "deployment", "app", "--image", PAUSE]).await?.ok()?;

    let began = Instant::now();
    cluster.power_on()?;
    release::rolled_out(cluster).await?;
    let ready = began.elapsed().as_secs();
    wait("the workload to run", || async {
        ensure!(
            cluster.list("/api/v1/namespaces/default/pods").await?.iter().any(is_ready),
            "not yet"
        );
        Ok(())
    })
    .await?;
    print!(
        "  cold start, with Doorward ready in {ready} s and a workload in {} s: ",
        began.elapsed().as_secs()
    );
    traffic.finish(0).await?;
    client.enforced(&[(BAD, "Webhook")]).await?;
    print!("  afterwards: ");
    load::mixed(client).finish(WRITES).await
}

async fn leader(cluster: &Cluster<'_>) -> Result<String> {
    let lease = cluster.client.get(LEASE).await?;
    lease["spec"]["holderIdentity"].as_str().map(str::to_owned).context("nobody leads")
}
