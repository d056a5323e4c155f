//! An installation and its upgrades, during which no write fails or is wrongly admitted.

use anyhow::{Result, ensure};
use doorward_testbed::{ADMITTED, Client, Expected, crds, fixtures};
use serde_json::{Value, json};

use super::under;
use crate::nodes::cluster::{Cluster, wait};
use crate::nodes::load::{self, good, mixed};
use crate::nodes::release::{Helm, Release, nodes_in_use};

pub async fn run(cluster: &Cluster<'_>, host_network: bool) -> Result<()> {
    let (client, mut release) = (&cluster.client, Release::new(Helm::V4));
    // Without hostNetwork both replicas can begin on one node, and the next rollout must part them.
    set_schedulable(client, host_network).await?;
    under(good(client), "install", async {
        release.set(cluster, &json!({"hostNetwork": host_network})).await?;
        load::enforce_policy(cluster).await
    })
    .await?;
    ensure!(host_network || nodes_in_use(cluster).await? == 1, "the replicas began apart");
    set_schedulable(client, true).await?;

    let next = json!({"image": {"tag": "next"}});
    under(mixed(client), "image rollout", release.set(cluster, &next)).await?;
    ensure!(nodes_in_use(cluster).await? == 2, "the replicas still share a node");

    switch_a_pack(cluster, &mut release).await?;
    // The first file adds a volume, and so is a rollout. The second reaches the running pods.
    for (name, is_there) in [("first", true), ("second", true), ("second", false), ("first", false)]
    {
        let file = if is_there { load::forbid(name, "Webhook") } else { Value::Null };
        let what = format!("{name} policy file {}", if is_there { "added" } else { "removed" });
        let refused = format!("no {name} here");
        under(mixed(client), &what, async {
            release.set(cluster, &json!({"policies": {name: file}})).await?;
            until_pod_gets(client, name, if is_there { (422, &refused) } else { ADMITTED }).await
        })
        .await?;
    }
    ensure!(nodes_in_use(cluster).await? == 2, "the replicas share a node again");
    Ok(())
}

/// This pack gives each good pod of the load a readiness gate, for which it needs permissions of its own.
async fn switch_a_pack(cluster: &Cluster<'_>, release: &mut Release) -> Result<()> {
    let client = &cluster.client;
    let crd = crds::schemaless("elbv2.k8s.aws/v1beta1", "TargetGroupBinding", "Namespaced");
    cluster.plane.apply(&crd.to_string()).await?;
    let labels = json!({"elbv2.k8s.aws/pod-readiness-gate-inject": "enabled"});
    client
        .patch("/api/v1/namespaces/default", &json!({"metadata": {"labels": labels}}))
        .await?
        .admitted()?;
    let binding = json!({
        "apiVersion": "elbv2.k8s.aws/v1beta1", "kind": "TargetGroupBinding", "metadata": {"name": "web"},
        "spec": {"targetType": "ip", "serviceRef": {"name": "web"}},
    });
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
        "spec": {"selector": {"good": "yes"}, "ports": [{"port": 80}]},
    });
    cluster.plane.apply(&fixtures::list(&[binding, service])).await?;
    for (what, is_on) in [("pack on", true), ("pack off", false)] {
        under(mixed(client), what, async {
            release.set(cluster, &json!({"packs": {"aws-lbc": {"enabled": is_on}}})).await?;
            wait("the pack to follow", || async {
                let pod = load::try_pod(client, "good").await?.admitted()?;
                ensure!(pod["spec"]["readinessGates"].is_array() == is_on, "not yet");
                Ok(())
            })
            .await
        })
        .await?;
    }
    Ok(())
}

async fn set_schedulable(client: &Client, is_schedulable: bool) -> Result<()> {
    let patch = json!({"spec": {"unschedulable": !is_schedulable}});
    client.patch("/api/v1/nodes/node-2", &patch).await?.admitted().map(drop)
}

/// The load beside it shows that no other answer comes on the way.
async fn until_pod_gets(client: &Client, label: &str, (code, text): Expected<'_>) -> Result<()> {
    wait("the file to take effect", || async {
        load::try_pod(client, label).await?.refused(code, text)
    })
    .await
}
