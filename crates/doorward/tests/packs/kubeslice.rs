//! KubeSlice's incident: a lookup that fails or lags is taken for "not found".

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Relay, Webhook, eventually};
use serde_json::{Value, json};

use crate::live::{self, Reply, send};

const CONTROLLER: &str = "controller.kubeslice.io/v1alpha1";
const WORKER: &str = "worker.kubeslice.io/v1alpha1";

struct Scene {
    plane: ControlPlane,
    client: kube::Client,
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

impl Scene {
    async fn create_project(&self, name: &str) -> Result<()> {
        let labels = json!({"kubeslice-controller-resource-name": format!("Project-{name}")});
        let namespace = json!({"metadata": {"name": name, "labels": labels}});
        let reply = send(&self.client, "POST", "/api/v1/namespaces", &namespace).await?;
        ensure!(reply.code == 201, "{reply:?}");
        Ok(())
    }

    async fn create(&self, project: &str, object: &Value) -> Result<Value> {
        let reply = send(&self.client, "POST", &collection(project, object), object).await?;
        ensure!(reply.code == 201, "{reply:?}");
        Ok(reply.body)
    }

    async fn try_create(&self, project: &str, object: &Value) -> Result<Reply> {
        let path = format!("{}?dryRun=All", collection(project, object));
        send(&self.client, "POST", &path, object).await
    }

    async fn try_delete(&self, project: &str, object: &Value) -> Result<Reply> {
        let name = object["metadata"]["name"].as_str().unwrap();
        let path = format!("{}/{name}", collection(project, object));
        send(&self.client, "DELETE", &path, &json!({"dryRun": ["All"]})).await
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
fn assert_outage(reply: &Reply, looked_up: &str) {
    assert_eq!(reply.code, 503, "{reply:?}");
    assert_eq!(reply.body["details"]["retryAfterSeconds"], 1);
    assert!(reply.message().contains(looked_up), "{reply:?}");
}

#[track_caller]
fn assert_invalid(reply: &Reply, field: &str) {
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
    let scene = Scene { client: plane.client()?, plane, link, webhook };

    scene.create_project("zoo").await?;
    for object in [cluster("oslo"), slice("oslo"), worker_slice("oslo")] {
        scene.create("zoo", &object).await?;
    }
    let rule = json!({
        "apiGroups": ["controller.kubeslice.io", "worker.kubeslice.io"],
        "apiVersions": ["v1alpha1"],
        "operations": ["CREATE", "UPDATE", "DELETE"],
        "resources": ["*"],
    });
    let entry = json!({"rules": [rule], "timeoutSeconds": 30});
    scene.webhook.register(&scene.plane, "doorward", &entry).await?;

    a_cold_cache_blames_nobody(&scene).await?;
    a_cut_link_neither_denies_nor_allows_on_old_data(&scene).await?;
    a_lag_of_50_ms_loses_no_race(&scene).await?;
    the_chart_grants_every_other_lookup(&scene).await
}

/// Upstream says "not a project namespace", and lets a cluster that is in a slice be deleted.
async fn a_cold_cache_blames_nobody(scene: &Scene) -> Result<()> {
    assert_outage(&scene.try_create("zoo", &cluster("lima")).await?, "Namespace");
    assert_outage(&scene.try_create("zoo", &export("oslo")).await?, "Namespace");
    assert_outage(&scene.try_delete("zoo", &cluster("oslo")).await?, "WorkerSliceConfig");

    scene.link.restore()?;
    scene.warm().await?;
    assert_invalid(&scene.try_create("default", &cluster("lima")).await?, "metadata.namespace");
    assert_invalid(&scene.try_delete("zoo", &cluster("oslo")).await?, "Cluster");
    Ok(())
}

/// Upstream answers from its warm cache as if nothing had happened since the cut.
async fn a_cut_link_neither_denies_nor_allows_on_old_data(scene: &Scene) -> Result<()> {
    scene.create("zoo", &cluster("lima")).await?;
    assert_eq!(scene.try_delete("zoo", &cluster("lima")).await?.code, 200);
    let mut joining = worker_slice("lima");
    joining["spec"] = scene.try_create("zoo", &joining).await?.body["spec"].take();
    assert_eq!(joining["spec"]["sliceGatewayProvider"]["sliceGatewayType"], "OpenVPN");
    scene.link.cut().await;

    scene.create_project("farm").await?;
    assert_outage(&scene.try_create("farm", &cluster("pune")).await?, "Namespace");
    // It has its defaults, so it needs no mutation, and no schema that the outage makes too old.
    scene.create("zoo", &joining).await?;
    assert_outage(&scene.try_delete("zoo", &cluster("lima")).await?, "WorkerSliceConfig");
    eventually("the cache to be too old to allow anything", || async {
        ensure!(scene.try_create("zoo", &cluster("pune")).await?.code == 503);
        Ok(())
    })
    .await?;

    scene.link.restore()?;
    scene.warm().await?;
    scene.create("farm", &cluster("pune")).await?;
    assert_invalid(&scene.try_delete("zoo", &cluster("lima")).await?, "Cluster");
    Ok(())
}

/// Each object needs the one that was created just before it. Upstream refuses 20 of 20.
async fn a_lag_of_50_ms_loses_no_race(scene: &Scene) -> Result<()> {
    scene.link.delay(Duration::from_millis(50));
    for round in 0..20 {
        let project = format!("race-{round}");
        scene.create_project(&project).await?;
        for object in [cluster("oslo"), slice("oslo"), export("oslo")] {
            scene.create(&project, &object).await?;
        }
    }
    scene.link.restore()
}

async fn the_chart_grants_every_other_lookup(scene: &Scene) -> Result<()> {
    scene.create_project("kubeslice-controller").await?;
    let project = object(CONTROLLER, "Project", "zoo", &json!({}));
    scene.create("kubeslice-controller", &project).await?;
    let path = format!("{}/zoo", collection("kubeslice-controller", &project));
    let users = json!({"spec": {"serviceAccount": {"readOnly": ["ann"]}}});
    let networked = json!({
        "sliceSubnet": "10.7.0.0/16", "sliceGatewayProvider": {}, "standardQosProfileName": "fast",
    });
    let networked = object(CONTROLLER, "SliceConfig", "green", &networked);
    assert_invalid(&scene.try_create("zoo", &networked).await?, "Spec.StandardQosProfileName");
    for reply in [
        send(&scene.client, "PATCH", &path, &users).await?,
        scene.try_delete("kubeslice-controller", &project).await?,
        scene.try_delete("zoo", &slice("oslo")).await?,
    ] {
        assert_eq!(reply.code, 200, "{reply:?}");
    }
    Ok(())
}
