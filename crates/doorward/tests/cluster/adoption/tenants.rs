//! Nothing that a tenant can write makes one of the rollout's features store a new violation.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{exception, in_namespace, labelled, rule};
use doorward_testbed::{Answer, Client, ControlPlane, eventually};
use serde_json::{Value, json};

use super::EXCEPTIONS;
use crate::safety::tenant::{SHOP, TenantCluster, add_tenant, all_of, policy_on};

const PODS: &str = "/api/v1/namespaces/shop/pods";
const MAPS: &str = "/api/v1/namespaces/shop/configmaps";
const APPS: &str = "/apis/apps/v1/namespaces/shop";

fn policies() -> Vec<Value> {
    let pinned = json!({
        "existingViolations": "Allow",
        "podTemplates": {},
        "validations": [{
            "name": "no-latest",
            "forEach": "object.spec.containers",
            "expression": "image(item.image).tag() != 'latest'",
            "fieldPath": "spec.containers[{index}].image",
            "message": "it is not pinned",
        }],
    });
    let small = json!({
        "existingViolations": "Allow",
        "validationActions": ["Warn"],
        "validationActionOverrides": [{"namespaceSelector": in_namespace(SHOP), "validationActions": ["Deny"]}],
        "validations": [{
            "forEach": "object.?data.orValue({})",
            "expression": "size(item) < 5",
            "fieldPath": "data[{index}]",
            "message": "it is too long",
        }],
    });
    vec![
        policy_on("pinned", &[rule("", "pods", &["CREATE", "UPDATE"])], pinned),
        policy_on("small", &[rule("", "configmaps", &["CREATE", "UPDATE"])], small),
    ]
}

fn pod_spec(images: &[(&str, &str)]) -> Value {
    let containers = images.iter().map(|(name, image)| json!({"name": name, "image": image}));
    json!({"containers": Value::from_iter(containers)})
}

fn workload(name: &str, images: &[(&str, &str)]) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec(images)});
    json!({"metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels}, "template": template}})
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_tenant_finds_no_way_round() -> Result<()> {
    let plane = ControlPlane::start().await?;
    // These are stored before the rules come.
    let old = |kind, rest: Value| {
        let metadata = json!({"name": "old", "namespace": SHOP, "finalizers": ["example.com/a"]});
        let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
        ::json_patch::merge(&mut object, &rest);
        object.to_string()
    };
    let admin = Client::new(&plane)?;
    add_tenant(&admin, SHOP).await?;
    plane.apply(&old("Pod", json!({"spec": pod_spec(&[("a", "a"), ("b", "b:1")])}))).await?;
    plane.apply(&old("ConfigMap", json!({"data": {"a": "too long", "b": "fine"}}))).await?;
    admin
        .post(&format!("{APPS}/deployments"), &workload("old", &[("a", "a")]))
        .await?
        .admitted()?;

    let cluster = TenantCluster::with_tenant(plane, &policies()).await?;
    let Some(_controllers) = cluster.plane.start_controllers(&["deployment", "replicaset"])? else {
        return Ok(());
    };
    all_of([
        ("existing violations", only_the_same_violation_is_existing(&cluster.tenant).await),
        ("templates", an_owner_reference_spares_no_template(&cluster).await),
        ("labels", its_own_labels_choose_no_exception_or_stage(&cluster).await),
    ])
}

fn is_existing(answer: Answer) -> Result<()> {
    let warns = answer.warnings.iter().any(|it| it.contains("existing violation"));
    ensure!(answer.is_admitted() && warns, "{answer:?}");
    Ok(())
}

async fn only_the_same_violation_is_existing(tenant: &Client) -> Result<()> {
    let (pod, map) = (format!("{PODS}/old"), format!("{MAPS}/old"));
    let set_images = async |a, b| {
        let mut stored = tenant.get(&pod).await?;
        stored["spec"]["containers"][0]["image"] = json!(a);
        stored["spec"]["containers"][1]["image"] = json!(b);
        tenant.send("PUT", &format!("{pod}?dryRun=All"), &stored).await
    };
    for is_terminating in [false, true] {
        is_existing(set_images("a", "b:2").await?)?;
        for (a, b) in [("a", "b"), ("a:1", "b"), ("b:1", "a")] {
            set_images(a, b).await?.refused(422, "it is not pinned")?;
        }
        is_existing(
            tenant
                .patch(&map, &json!({"data": {"c": u8::from(is_terminating).to_string()}}))
                .await?,
        )?;
        for data in [json!({"b": "too long"}), json!({"a": null, "z": "too long"})] {
            for finalizers in [json!(["example.com/a"]), json!([])] {
                let patch = json!({"metadata": {"finalizers": finalizers}, "data": data});
                tenant.patch(&map, &patch).await?.refused(422, "it is too long")?;
            }
        }
        tenant.delete(&pod).await?.admitted()?;
        tenant.delete(&map).await?.admitted()?;
    }
    // A creation has no old object, whatever it claims.
    let mut copy = tenant.get(&map).await?;
    copy["metadata"]["name"] = "copy".into();
    copy["metadata"]["resourceVersion"].take();
    tenant.post(MAPS, &copy).await?.refused(422, "it is too long")?;
    let release = json!({"metadata": {"finalizers": []}});
    tenant.patch(&map, &release).await?.admitted().map(drop)
}

async fn an_owner_reference_spares_no_template(cluster: &TenantCluster) -> Result<()> {
    let (tenant, old) = (&cluster.tenant, format!("{APPS}/deployments/old"));
    let field = "spec.template.spec.containers[1].image";
    let bad = workload("new", &[("a", "a:1"), ("b", "b")]);
    tenant.post(&format!("{APPS}/deployments"), &bad).await?.refused(422, field)?;

    let uid = &tenant.get(&old).await?["metadata"]["uid"];
    let owner = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "old", "uid": uid, "controller": true}]);
    let mut owned = bad.clone();
    owned["metadata"]["ownerReferences"] = owner.clone();
    tenant.post(&format!("{APPS}/replicasets"), &owned).await?.refused(422, field)?;
    let pod = json!({"metadata": {"name": "owned", "ownerReferences": owner}, "spec": pod_spec(&[("a", "a")])});
    tenant.post(PODS, &pod).await?.refused(422, "it is not pinned")?;

    // The old Deployment scales, and gets its ReplicaSet. Only its pods are refused.
    tenant.patch(&old, &json!({"spec": {"replicas": 2}})).await?.admitted()?;
    eventually("the ReplicaSet to be refused its pods", || async {
        let status = &tenant.get(&format!("{APPS}/replicasets")).await?["items"][0]["status"];
        ensure!(status.to_string().contains("it is not pinned"), "{status}");
        Ok(())
    })
    .await?;
    let changed = json!({"spec": {"template": {"metadata": {"labels": {"b": "c"}}}}});
    tenant.patch(&old, &changed).await?.refused(422, "it is not pinned")
}

async fn its_own_labels_choose_no_exception_or_stage(cluster: &TenantCluster) -> Result<()> {
    let TenantCluster { admin, tenant, .. } = cluster;
    let small = json!([{"name": "small"}]);
    let elsewhere = json!({"policies": small, "namespaceSelector": in_namespace("legacy")});
    let by_label = json!({"policies": small, "names": ["spared"], "objectSelector": {"matchLabels": {"spared": "yes"}}});
    tenant.post(EXCEPTIONS, &exception("own", by_label.clone())).await?.refused(403, "")?;
    for (name, spec) in [("elsewhere", elsewhere), ("by-label", by_label)] {
        admin.post(EXCEPTIONS, &exception(name, spec)).await?.admitted()?;
    }
    let mut map = labelled("spared", "spared");
    map["data"] = json!({"a": "too long"});
    eventually("the exception", || async { tenant.post(MAPS, &map).await?.admitted() }).await?;

    // What the exception spared does not become an existing violation outside it.
    let unlabelled = json!({"metadata": {"labels": null}});
    tenant.patch(&format!("{MAPS}/spared"), &unlabelled).await?.refused(422, "it is too long")?;
    map["metadata"] = json!({"generateName": "spared", "labels": {"spared": "yes"}});
    tenant.post(MAPS, &map).await?.refused(422, "it is too long")?;
    map["metadata"] = json!({"name": "legacy", "labels": in_namespace("legacy")["matchLabels"]});
    tenant.post(MAPS, &map).await?.refused(422, "it is too long")
}
