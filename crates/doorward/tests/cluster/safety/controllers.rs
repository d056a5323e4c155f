//! Kubernetes' own controllers finish their work.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{in_namespace, json_patch, labelled, pod, rule};
use doorward_testbed::{Client, ControlPlane, eventually};
use serde_json::{Value, json};

use super::tenant::{SHOP, TenantCluster, add_tenant, all_of, policy_on};

/// The namespaces that are deleted.
const DOOMED: [&str; 3] = ["by-name-called", "by-name-placed", "by-lookup"];

fn policies() -> Vec<Value> {
    let guard = |namespace: &str, mut spec: Value| {
        spec["matchConstraints"] = json!({"namespaceSelector": in_namespace(namespace)});
        policy_on(
            namespace,
            &[rule("", "configmaps", &["DELETE"]), rule("", "namespaces", &["DELETE"])],
            spec,
        )
    };
    let by_name = |placement| json!({"placement": placement, "validations": [{"expression": "request.name != 'keep'"}]});
    let mut by_lookup = guard(
        DOOMED[2],
        json!({
            "lookups": [{"name": "holds", "apiVersion": "removed.example.com/v1", "kind": "Hold"}],
            "validations": [{"expression": "lookups.holds.list(request.namespace) == []"}],
        }),
    );
    // The first deletion of the namespace itself is not yet in a terminating one.
    by_lookup["spec"]["matchConditions"] = json!([{"name": "begun", "expression": "request.resource.resource != 'namespaces' || has(oldObject.metadata.deletionTimestamp)"}]);
    let inject = json_patch(
        "[JSONPatch{op: 'add', path: '/spec/template/spec/hostname', value: 'injected'},
          JSONPatch{op: 'add', path: '/metadata/labels/seen', value: 'yes'}]",
    );
    let revise = json_patch(
        "[JSONPatch{op: 'add', path: '/data/spec/template/spec/hostname', value: 'injected'}]",
    );
    vec![
        guard(DOOMED[0], by_name("Webhook")),
        guard(DOOMED[1], by_name("APIServer")),
        by_lookup,
        policy_on(
            "inject",
            &[rule("apps", "replicasets", &["CREATE", "UPDATE"])],
            json!({"mutations": [inject]}),
        ),
        policy_on(
            "revise",
            &[rule("apps", "controllerrevisions", &["CREATE"])],
            json!({"mutations": [revise]}),
        ),
    ]
}

#[tokio::test]
async fn namespaces_go_and_deployments_settle() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let names = ["namespace-controller", "deployment-controller", "statefulset-controller"];
    let Some(_controllers) = plane.start_controllers(&names)? else { return Ok(()) };
    let admin = Client::new(&plane)?;
    for namespace in DOOMED {
        add_tenant(&admin, namespace).await?;
        admin
            .post(&format!("/api/v1/namespaces/{namespace}/configmaps"), &labelled("any", "any"))
            .await?
            .admitted()?;
    }
    let cluster = &TenantCluster::new(plane, &policies()).await?;
    ensure!(cluster.placement(DOOMED[1]).await? == "APIServer");
    let [called, placed, by_lookup] = DOOMED.map(|namespace| a_namespace_goes(cluster, namespace));
    let outside = a_missing_kind_is_an_outage_in_a_living_namespace(cluster).await;
    let (called, placed, by_lookup, deployment, stateful_set) = tokio::join!(
        called,
        placed,
        by_lookup,
        a_deployment_settles(cluster),
        a_stateful_set_settles(cluster)
    );
    all_of([
        ("a living namespace", outside),
        ("a guard by name in the webhook", called),
        ("a guard by name in the API server", placed),
        ("a guard on a removed kind", by_lookup),
        ("a Deployment", deployment),
        ("a StatefulSet", stateful_set),
        ("owner references", only_a_real_owner_spares_a_template(cluster).await),
    ])
}

async fn a_missing_kind_is_an_outage_in_a_living_namespace(cluster: &TenantCluster) -> Result<()> {
    let path = format!("/api/v1/namespaces/{}/configmaps/any", DOOMED[2]);
    cluster.tenant.delete(&path).await?.refused(503, "does not serve this kind")
}

async fn a_namespace_goes(cluster: &TenantCluster, namespace: &str) -> Result<()> {
    let path = format!("/api/v1/namespaces/{namespace}");
    cluster.admin.delete(&path).await?.admitted()?;
    eventually("the namespace to go", || async {
        cluster.admin.send("GET", &path, &Value::Null).await?.refused(404, "not found")
    })
    .await
}

fn workload(name: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod(name)["spec"]});
    let mut workload = labelled(name, "any");
    workload["spec"] =
        json!({"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template});
    workload
}

fn apps(plural: &str) -> String {
    format!("/apis/apps/v1/namespaces/{SHOP}/{plural}")
}

/// Creates a workload, and gives the one copy of its template that its controller makes.
async fn settled(
    cluster: &TenantCluster,
    plural: &str,
    copies: &str,
    is_done: fn(&Value) -> bool,
) -> Result<Value> {
    cluster.tenant.post(&apps(plural), &workload("web")).await?.admitted()?;
    let status = eventually("the controller to finish", || async {
        let status = cluster.admin.get(&format!("{}/web", apps(plural))).await?["status"].take();
        ensure!(is_done(&status) || status["collisionCount"].as_u64() > Some(0), "{status}");
        Ok(status)
    });
    let (status, mut copies) =
        (status.await?, cluster.admin.get(&apps(copies)).await?["items"].take());
    ensure!(
        status["collisionCount"].as_u64() <= Some(0) && copies.as_array().unwrap().len() == 1,
        "{status}"
    );
    ensure!(!copies.to_string().contains("injected"), "{copies}");
    Ok(copies[0].take())
}

async fn a_deployment_settles(cluster: &TenantCluster) -> Result<()> {
    let is_done = |status: &Value| status.to_string().contains("NewReplicaSetAvailable");
    let replica_set = settled(cluster, "deployments", "replicasets", is_done).await?;
    ensure!(replica_set["metadata"]["labels"]["seen"] == "yes", "{replica_set}");
    let path =
        format!("{}/{}", apps("replicasets"), replica_set["metadata"]["name"].as_str().unwrap());
    let relabelled =
        cluster.tenant.patch(&path, &json!({"metadata": {"labels": {"more": "yes"}}})).await?;
    ensure!(
        relabelled.warnings.concat().contains("policy inject left the pod template"),
        "{relabelled:?}"
    );
    ensure!(!relabelled.body["spec"].to_string().contains("injected"));
    Ok(())
}

async fn a_stateful_set_settles(cluster: &TenantCluster) -> Result<()> {
    settled(cluster, "statefulsets", "controllerrevisions", |status| {
        status["observedGeneration"] == 1
    })
    .await
    .map(drop)
}

async fn only_a_real_owner_spares_a_template(cluster: &TenantCluster) -> Result<()> {
    let mut owned = workload("forged");
    owned["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "made-up", "controller": true}]);
    let path = format!("{}?dryRun=All", apps("replicasets"));
    for (client, object, is_mutated) in [
        (&cluster.tenant, &owned, true),
        (&cluster.admin, &workload("bare"), true),
        (&cluster.admin, &owned, false),
    ] {
        let stored = client.post(&path, object).await?.admitted()?;
        ensure!(stored["spec"].to_string().contains("injected") == is_mutated, "{stored}");
    }
    Ok(())
}
