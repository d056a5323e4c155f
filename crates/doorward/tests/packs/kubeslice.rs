//! KubeSlice's incident: a lookup that fails or lags is taken for "not found".

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{Answer, Client, ControlPlane, Relay, Webhook, eventually};
use serde_json::{Value, json};

use crate::live;

const CONTROLLER: &str = "controller.kubeslice.io/v1alpha1";
const WORKER: &str = "worker.kubeslice.io/v1alpha1";

struct Cluster {
    plane: ControlPlane,
    client: Client,
    link: Relay,
    webhook: Webhook,
}

fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn cluster(name: &str) -> Value {
    let mut cluster = object(CONTROLLER, "Cluster", name, &json!({"nodeIPs": ["192.0.2.1"]}));
    cluster["status"] = json!({"registrationStatus": "Registered"});
    cluster
}

fn slice(member: &str) -> Value {
    let spec = json!({"overlayNetworkDeploymentMode": "no-network", "clusters": [member]});
    object(CONTROLLER, "SliceConfig", "blue", &spec)
}

fn export(source: &str) -> Value {
    let spec = json!({"sliceName": "blue", "sourceCluster": source});
    object(CONTROLLER, "ServiceExportConfig", "db", &spec)
}

fn worker_slice(cluster: &str) -> Value {
    let mut slice = object(WORKER, "WorkerSliceConfig", &format!("blue-{cluster}"), &json!({}));
    slice["metadata"]["labels"] = json!({"worker-cluster": cluster, "original-slice-name": "blue"});
    slice
}

fn collection(project: &str, object: &Value) -> String {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap());
    format!("/apis/{api_version}/namespaces/{project}/{}s", kind.to_lowercase())
}

impl Cluster {
    async fn create_project(&self, name: &str) -> Result<()> {
        let labels = json!({"kubeslice-controller-resource-name": format!("Project-{name}")});
        let namespace = json!({"metadata": {"name": name, "labels": labels}});
        let reply = self.client.send("POST", "/api/v1/namespaces", &namespace).await?;
        ensure!(reply.code == 201, "{reply:?}");
        Ok(())
    }

    async fn create(&self, project: &str, object: &Value) -> Result<Value> {
        let reply = self.client.send("POST", &collection(project, object), object).await?;
        ensure!(reply.code == 201, "{reply:?}");
        Ok(reply.body)
    }

    async fn try_create(&self, project: &str, object: &Value) -> Result<Answer> {
        let path = format!("{}?dryRun=All", collection(project, object));
        self.client.send("POST", &path, object).await
    }

    async fn try_delete(&self, project: &str, object: &Value) -> Result<Answer> {
        let name = object["metadata"]["name"].as_str().unwrap();
        let path = format!("{}/{name}", collection(project, object));
        self.client.send("DELETE", &path, &json!({"dryRun": ["All"]})).await
    }

    /// Waits until a valid export in the project `zoo` is admitted without a live read.
    async fn warm(&self) -> Result<()> {
        let live_reads = || self.webhook.metric("doorward_live_reads_total", &[]);
        eventually("the cache to be warm", || async {
            let before = live_reads().await?;
            let reply = self.try_create("zoo", &export("oslo")).await?;
            ensure!(reply.code == 201 && live_reads().await? == before, "{reply:?}");
            Ok(())
        })
        .await
    }
}

#[track_caller]
fn assert_outage(reply: &Answer, looked_up: &str) {
    assert_eq!(reply.code, 503, "{reply:?}");
    assert_eq!(reply.body["details"]["retryAfterSeconds"], 1);
    assert!(reply.message().contains(looked_up), "{reply:?}");
}

#[track_caller]
fn assert_invalid(reply: &Answer, field: &str) {
    assert_eq!(reply.code, 422, "{reply:?}");
    assert_eq!(reply.body["details"]["causes"][0]["field"], field);
}

#[tokio::test(flavor = "multi_thread")]
async fn through_the_api_server() -> Result<()> {
    let plane = ControlPlane::start().await?;
    live::install(&plane, "kubeslice").await?;
    let link = plane.relay()?;
    link.cut().await;
    let webhook = live::serve(&plane, &link, "kubeslice").await?;
    let live_cluster = Cluster { client: Client::new(&plane)?, plane, link, webhook };

    live_cluster.create_project("zoo").await?;
    for object in [cluster("oslo"), slice("oslo"), worker_slice("oslo")] {
        live_cluster.create("zoo", &object).await?;
    }
    let rule = json!({
        "apiGroups": ["controller.kubeslice.io", "worker.kubeslice.io"],
        "apiVersions": ["v1alpha1"],
        "operations": ["CREATE", "UPDATE", "DELETE"],
        "resources": ["*"],
    });
    let entry = json!({"rules": [rule], "timeoutSeconds": 30});
    live_cluster.webhook.register(&live_cluster.plane, "doorward", &entry).await?;

    a_cold_cache_blames_nobody(&live_cluster).await?;
    a_cut_link_neither_denies_nor_allows_on_old_data(&live_cluster).await?;
    a_lag_of_50_ms_loses_no_race(&live_cluster).await?;
    the_chart_grants_every_other_lookup(&live_cluster).await
}

/// Upstream says "not a project namespace", and lets a cluster that is in a slice be deleted.
async fn a_cold_cache_blames_nobody(live_cluster: &Cluster) -> Result<()> {
    assert_outage(&live_cluster.try_create("zoo", &cluster("lima")).await?, "Namespace");
    assert_outage(&live_cluster.try_create("zoo", &export("oslo")).await?, "Namespace");
    assert_outage(&live_cluster.try_delete("zoo", &cluster("oslo")).await?, "WorkerSliceConfig");

    live_cluster.link.restore()?;
    live_cluster.warm().await?;
    assert_invalid(
        &live_cluster.try_create("default", &cluster("lima")).await?,
        "metadata.namespace",
    );
    assert_invalid(&live_cluster.try_delete("zoo", &cluster("oslo")).await?, "Cluster");
    Ok(())
}

/// Upstream answers from its warm cache as if nothing had happened since the cut.
async fn a_cut_link_neither_denies_nor_allows_on_old_data(live_cluster: &Cluster) -> Result<()> {
    live_cluster.create("zoo", &cluster("lima")).await?;
    assert_eq!(live_cluster.try_delete("zoo", &cluster("lima")).await?.code, 200);
    let mut joining = worker_slice("lima");
    joining["spec"] = live_cluster.try_create("zoo", &joining).await?.body["spec"].take();
    assert_eq!(joining["spec"]["sliceGatewayProvider"]["sliceGatewayType"], "OpenVPN");
    live_cluster.link.cut().await;

    live_cluster.create_project("farm").await?;
    assert_outage(&live_cluster.try_create("farm", &cluster("pune")).await?, "Namespace");
    // It has its defaults, so it needs no mutation, and no schema that the outage makes too old.
    live_cluster.create("zoo", &joining).await?;
    assert_outage(&live_cluster.try_delete("zoo", &cluster("lima")).await?, "WorkerSliceConfig");
    eventually("the cache to be too old to allow anything", || async {
        ensure!(live_cluster.try_create("zoo", &cluster("pune")).await?.code == 503);
        Ok(())
    })
    .await?;

    live_cluster.link.restore()?;
    live_cluster.warm().await?;
    live_cluster.create("farm", &cluster("pune")).await?;
    assert_invalid(&live_cluster.try_delete("zoo", &cluster("lima")).await?, "Cluster");
    Ok(())
}

/// Each object needs the one that was created just before it. Upstream refuses 20 of 20.
async fn a_lag_of_50_ms_loses_no_race(live_cluster: &Cluster) -> Result<()> {
    live_cluster.link.delay(Duration::from_millis(50));
    for round in 0..20 {
        let project = format!("race-{round}");
        live_cluster.create_project(&project).await?;
        for object in [cluster("oslo"), slice("oslo"), export("oslo")] {
            live_cluster.create(&project, &object).await?;
        }
    }
    live_cluster.link.restore()
}

async fn the_chart_grants_every_other_lookup(live_cluster: &Cluster) -> Result<()> {
    live_cluster.create_project("kubeslice-controller").await?;
    let project = object(CONTROLLER, "Project", "zoo", &json!({}));
    live_cluster.create("kubeslice-controller", &project).await?;
    let path = format!("{}/zoo", collection("kubeslice-controller", &project));
    let users = json!({"spec": {"serviceAccount": {"readOnly": ["ann"]}}});
    let networked = json!({
        "sliceSubnet": "10.7.0.0/16", "sliceGatewayProvider": {}, "standardQosProfileName": "fast",
    });
    let networked = object(CONTROLLER, "SliceConfig", "green", &networked);
    assert_invalid(
        &live_cluster.try_create("zoo", &networked).await?,
        "Spec.StandardQosProfileName",
    );
    for reply in [
        live_cluster.client.send("PATCH", &path, &users).await?,
        live_cluster.try_delete("kubeslice-controller", &project).await?,
        live_cluster.try_delete("zoo", &slice("oslo")).await?,
    ] {
        assert_eq!(reply.code, 200, "{reply:?}");
    }
    Ok(())
}
