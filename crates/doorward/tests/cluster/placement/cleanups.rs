//! Objects that are older than a policy, and violate it, can still be cleaned up.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{in_namespace, labelled, list, rule};
use doorward_testbed::{Client, ControlPlane, Signal, crds, eventually};
use serde_json::{Value, json};

use super::PLACES;
use crate::safety::tenant::{TenantCluster, all_of, policy_on};

fn policies(place: &str, placement: &str) -> [Value; 2] {
    let make = |resource: &str, group, expressions: [&str; 2]| {
        let spec = json!({
            "placement": placement,
            "matchConstraints": {"namespaceSelector": in_namespace(place)},
            "validations": expressions.map(|it| json!({"expression": it, "message": "against the rules"})),
        });
        policy_on(
            &format!("{place}-{resource}"),
            &[rule(group, resource, &["CREATE", "UPDATE"])],
            spec,
        )
    };
    let pinned = "object.spec.containers.all(c, !c.image.endsWith(':latest'))";
    let guarded = "oldObject == null || !('a.b/guard' in oldObject.metadata.?finalizers.orValue([])) \
        || 'a.b/guard' in object.metadata.?finalizers.orValue([])";
    // Nothing tells the API server the types of these fields.
    let ordered = "!has(object.spec.selector) && object.spec.from < object.spec.to \
        && object.spec.size in object.spec.sizes";
    [
        make("pods", "", [pinned, guarded]),
        make("widgets", "example.com", ["object.spec.size < 5", ordered]),
    ]
}

fn widgets(place: &str) -> String {
    format!("/apis/example.com/v1/namespaces/{place}/widgets")
}

/// Makes two Jobs, each with a violating pod, and two terminating Widgets, of which one violates.
async fn prepare(admin: &Client, place: &str) -> Result<()> {
    admin.post("/api/v1/namespaces", &labelled(place, "any")).await?.admitted()?;
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "main:latest"}]});
    for name in ["finishing", "orphaning"] {
        let job = json!({"metadata": {"name": name}, "spec": {"template": {"spec": pod}}});
        admin.post(&format!("/apis/batch/v1/namespaces/{place}/jobs"), &job).await?.admitted()?;
        eventually("the Job's pod", || pod_of(admin, place, name)).await?;
    }
    let guarded = json!({"metadata": {"name": "guarded", "finalizers": ["a.b/guard", "a.b/other"]}, "spec": pod});
    admin.post(&format!("/api/v1/namespaces/{place}/pods"), &guarded).await?.admitted()?;
    for (name, size) in [("valid", 1), ("violating", 9)] {
        let metadata = json!({"name": name, "finalizers": ["a.b/c"]});
        let spec = json!({"size": size, "sizes": [1, 9, 10], "from": "a", "to": "b"});
        let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec});
        admin.post(&widgets(place), &widget).await?.admitted()?;
        admin.delete(&format!("{}/{name}", widgets(place))).await?.admitted()?;
    }
    Ok(())
}

/// The path of a Job's pod.
async fn pod_of(admin: &Client, place: &str, job: &str) -> Result<String> {
    let pods = format!("/api/v1/namespaces/{place}/pods");
    let found = admin.get(&format!("{pods}?labelSelector=job-name%3D{job}")).await?;
    let name = found["items"][0]["metadata"]["name"].as_str();
    Ok(format!("{pods}/{}", name.ok_or_else(|| anyhow::anyhow!("{job} has no pod"))?))
}

#[tokio::test]
async fn existing_violations_stop_no_cleanup() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let admin = &Client::new(&plane)?;
    plane.apply(&list(&[crds::schemaless("example.com/v1", "Widget", "Namespaced")])).await?;
    eventually("Widgets to be served", || admin.get("/apis/example.com/v1/widgets")).await?;
    let controllers =
        plane.start_controllers(&["job-controller", "garbage-collector-controller"])?;
    let Some(_controllers) = controllers else { return Ok(()) };
    for (place, _) in PLACES {
        prepare(admin, place).await?;
    }
    let cluster = TenantCluster::new(plane, &PLACES.map(|(a, b)| policies(a, b)).concat()).await?;
    for (place, placement) in PLACES {
        for resource in ["pods", "widgets"] {
            ensure!(cluster.placement(&format!("{place}-{resource}")).await? == placement);
        }
        all_of([
            ("typed client", a_typed_client_removes_its_finalizer(admin, place).await),
            ("guard", a_rule_about_finalizers_holds(admin, place).await),
        ])?;
    }
    controllers_finish(admin, "called").await?;

    cluster.doorward.process.signal(Signal::KILL)?;
    cluster.doorward.process.wait().await?;
    controllers_finish(admin, "placed").await?;
    release(admin, "placed", "valid", json!({"extra": {}})).await?.admitted()?;
    release(admin, "placed", "violating", json!({})).await?.admitted()?;
    release(admin, "placed", "valid", json!({"size": 9}))
        .await?
        .refused(500, "failed calling webhook")
}

async fn release(
    admin: &Client,
    place: &str,
    name: &str,
    spec: Value,
) -> Result<doorward_testbed::Answer> {
    let patch = json!({"metadata": {"finalizers": null}, "spec": spec});
    admin.patch(&format!("{}/{name}?dryRun=All", widgets(place)), &patch).await
}

async fn a_typed_client_removes_its_finalizer(admin: &Client, place: &str) -> Result<()> {
    release(admin, place, "violating", json!({"extra": {"open": false}})).await?.admitted()?;
    release(admin, place, "violating", json!({"selector": {}}))
        .await?
        .refused(422, "against the rules")?;
    release(admin, place, "violating", json!({"size": 10})).await?.refused(422, "against the rules")
}

async fn a_rule_about_finalizers_holds(admin: &Client, place: &str) -> Result<()> {
    let path = format!("/api/v1/namespaces/{place}/pods/guarded?dryRun=All");
    let keep =
        async |kept: &str| admin.patch(&path, &json!({"metadata": {"finalizers": [kept]}})).await;
    keep("a.b/guard").await?.admitted()?;
    keep("a.b/other").await?.refused(422, "against the rules")
}

async fn controllers_finish(admin: &Client, place: &str) -> Result<()> {
    let jobs = format!("/apis/batch/v1/namespaces/{place}/jobs");
    let status = format!("{}/status", pod_of(admin, place, "finishing").await?);
    admin.patch(&status, &json!({"status": {"phase": "Succeeded"}})).await?.admitted()?;
    admin.delete(&format!("{jobs}/orphaning?propagationPolicy=Orphan")).await?.admitted()?;
    eventually("one Job to count its pod, and the other to go", || async {
        let jobs = admin.get(&jobs).await?["items"].take();
        ensure!(jobs[0]["status"]["succeeded"] == 1 && jobs[1].is_null(), "{jobs}");
        Ok(())
    })
    .await?;
    let orphan = admin.get(&pod_of(admin, place, "orphaning").await?).await?;
    ensure!(orphan["metadata"]["ownerReferences"].is_null(), "{orphan}");
    Ok(())
}
