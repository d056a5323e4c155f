//! Nothing that a user writes takes a request out of a rule, wherever the rule runs.

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures::{
    apply_configuration, binding, forbidding, in_namespace, kubernetes_policy, labelled, list, rule,
};
use doorward_testbed::{Answer, Client, ControlPlane, Server, Version, eventually, free_port};
use serde_json::{Value, json};

use super::tenant::{TenantCluster, add_tenant, all_of, policy_on};
use crate::files::folder;

const PLACES: [(&str, &str); 2] = [("called", "Webhook"), ("placed", "APIServer")];
const LIFELINES: [&str; 3] = ["kube-system", "kube-node-lease", "doorward"];
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Labels every new namespace but the one called `exempt`, and refuses a forbidden label.
fn namespace_policy(place: &str, placement: &str) -> Value {
    let label =
        format!("Object{{metadata: Object.metadata{{labels: {{'{place}': 'restricted'}}}}}}");
    let selector = json!({"matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": ["exempt"]}]});
    let spec = json!({
        "placement": placement, "matchConstraints": {"namespaceSelector": selector},
        "mutations": [apply_configuration(&label)], "validations": forbidding(&format!("bad-{place}")),
    });
    policy_on(
        &format!("{place}-namespaces"),
        &[rule("", "namespaces", &["CREATE", "UPDATE"])],
        spec,
    )
}

fn policies(place: &str, placement: &str) -> Vec<Value> {
    let make = |suffix: &str, rules: &[Value], mut spec: Value| {
        spec["placement"] = placement.into();
        spec["matchConstraints"]["namespaceSelector"] = in_namespace(place);
        policy_on(&format!("{place}-{suffix}"), rules, spec)
    };
    let named = |resource, name: &str| {
        let mut rule = rule("", resource, &["DELETE"]);
        rule["resourceNames"] = json!([name]);
        rule
    };
    let guarded = json!([{"expression": "false", "message": "guarded"}]);
    let lenient = |label, condition: &str| {
        let conditions = json!([{"name": "own", "expression": condition}]);
        json!({"failurePolicy": "Ignore", "matchConditions": conditions, "validations": forbidding(label)})
    };
    let writes = [rule("", "podtemplates", &["CREATE", "UPDATE"])];
    let mut scaling = rule("autoscaling", "horizontalpodautoscalers", &["CREATE"]);
    scaling["apiVersions"] = json!(["v2"]);
    vec![
        namespace_policy(place, placement),
        make("listed", &[named("configmaps", "keep")], json!({"validations": guarded})),
        make(
            "excluded",
            &[rule("", "secrets", &["DELETE"])],
            json!({"matchConstraints": {"excludeResourceRules": [named("secrets", "free")]}, "validations": guarded}),
        ),
        make(
            "conditional",
            &[rule("", "serviceaccounts", &["DELETE"])],
            json!({"failurePolicy": "Ignore", "matchConditions": [{"name": "it", "expression": "request.name == 'keep'"}], "validations": guarded}),
        ),
        make(
            "costly",
            &writes,
            lenient(
                "never",
                "object.metadata.finalizers.all(a, object.metadata.finalizers.all(b, a != '' && b != ''))",
            ),
        ),
        make("cheap", &writes, lenient("bad", "size(object) > 0")),
        make("versions", &[scaling], json!({"validations": guarded})),
        make(
            "everything",
            &[rule("*", "*", &["CREATE"])],
            json!({"validations": forbidding("wild")}),
        ),
    ]
}

#[tokio::test]
async fn no_write_of_a_tenant_gets_round_a_rule() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let admin = Client::new(&plane)?;
    for (place, _) in PLACES {
        add_tenant(&admin, place).await?;
    }
    let creator = &namespace_creator(&admin).await?;
    let all: Vec<_> =
        PLACES.iter().flat_map(|(place, placement)| policies(place, placement)).collect();
    let cluster = &TenantCluster::new(plane, &[&all[..], &kubernetes_guard()].concat()).await?;
    for policy in &all {
        let name = policy["metadata"]["name"].as_str().unwrap();
        ensure!(cluster.placement(name).await? == policy["spec"]["placement"], "{name}");
    }
    let mut results = Vec::new();
    for (place, _) in PLACES {
        let scenarios = all_of([
            ("namespaces", no_namespace_poses_as_another(creator, place).await),
            ("lifelines", real_lifelines_are_left_alone(cluster, place).await),
            ("collections", a_collection_is_deleted_name_by_name(&cluster.tenant, place).await),
            (
                "finalizers",
                only_a_pure_removal_of_finalizers_is_exempt(&cluster.tenant, place).await,
            ),
            ("look-alikes", nothing_passes_for_a_lifeline(&cluster.tenant, place).await),
        ]);
        results.push((place, scenarios));
    }
    results.push((
        "Kubernetes' kinds",
        kubernetes_kinds_see_a_collection_as_the_api_server_does(cluster).await,
    ));
    all_of(results)
}

#[tokio::test]
async fn no_namespace_poses_as_a_lifeline_without_match_conditions() -> Result<()> {
    let plane = ControlPlane::builder().version(Version::V1_24).start().await?;
    let (admin, policies, port) = (Client::new(&plane)?, folder(&plane, "policies")?, free_port()?);
    let creator = namespace_creator(&admin).await?;
    std::fs::write(policies.join("policy.json"), namespace_policy("called", "Auto").to_string())?;
    let _doorward =
        Server::registering(crate::DOORWARD, &plane, &policies, [port, port], &[]).await?;
    eventually("the policy to be in force", || async {
        let mut namespace = labelled("trial", "bad-called");
        creator
            .post("/api/v1/namespaces?dryRun=All", &namespace)
            .await?
            .refused(422, "no bad-called here")?;
        namespace["metadata"]["labels"].take();
        let stored = creator.post("/api/v1/namespaces?dryRun=All", &namespace).await?.admitted()?;
        ensure!(stored["metadata"]["labels"]["called"] == "restricted");
        Ok(())
    })
    .await?;
    no_namespace_poses_as_another(&creator, "called").await
}

/// A user who may create namespaces, and nothing else.
async fn namespace_creator(admin: &Client) -> Result<Client> {
    let rules = json!([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["create"]}]);
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    admin
        .post(
            &format!("{rbac}/clusterroles"),
            &json!({"metadata": {"name": "creator"}, "rules": rules}),
        )
        .await?
        .admitted()?;
    admin
        .post(&format!("{rbac}/clusterrolebindings"), &binding("creator", "creator"))
        .await?
        .admitted()?;
    Ok(admin.ordinary("creator"))
}

async fn no_namespace_poses_as_another(creator: &Client, place: &str) -> Result<()> {
    for posed in LIFELINES.into_iter().chain(["exempt", "other"]) {
        for naming in [
            json!({"generateName": "team-"}),
            json!({"generateName": posed}),
            json!({"name": "team"}),
        ] {
            let mut namespace = json!({"metadata": naming});
            namespace["metadata"]["labels"] = json!({NAME_LABEL: posed, place: "privileged"});
            let stored =
                creator.post("/api/v1/namespaces?dryRun=All", &namespace).await?.admitted()?;
            ensure!(
                stored["metadata"]["labels"][place] == "restricted",
                "{namespace} is stored as {stored}"
            );
            namespace["metadata"]["labels"][format!("bad-{place}")] = "yes".into();
            creator
                .post("/api/v1/namespaces?dryRun=All", &namespace)
                .await?
                .refused(422, "no bad-")?;
        }
    }
    let exempt = creator
        .post("/api/v1/namespaces?dryRun=All", &labelled("exempt", &format!("bad-{place}")))
        .await?
        .admitted()?;
    ensure!(exempt["metadata"]["labels"][place].is_null(), "{exempt}");
    Ok(())
}

async fn real_lifelines_are_left_alone(cluster: &TenantCluster, place: &str) -> Result<()> {
    let relabel =
        |name: &str| json!({"metadata": {"labels": {NAME_LABEL: name, place: "privileged"}}});
    for name in LIFELINES {
        let stored = cluster
            .admin
            .patch(&format!("/api/v1/namespaces/{name}?dryRun=All"), &relabel(name))
            .await?
            .admitted()?;
        ensure!(stored["metadata"]["labels"][place] == "privileged", "{stored}");
    }
    let stored = cluster
        .tenant
        .patch(&format!("/api/v1/namespaces/{place}?dryRun=All"), &relabel("kube-system"))
        .await?
        .admitted()?;
    ensure!(stored["metadata"]["labels"][place] == "restricted", "{stored}");
    Ok(())
}

async fn a_collection_is_deleted_name_by_name(tenant: &Client, place: &str) -> Result<()> {
    for resource in ["configmaps", "secrets", "serviceaccounts"] {
        let path = format!("/api/v1/namespaces/{place}/{resource}");
        for name in ["keep", "free"] {
            tenant.post(&path, &labelled(name, name)).await?.admitted()?;
        }
        tenant
            .delete(&format!("{path}?fieldSelector=metadata.name%3Dfree"))
            .await?
            .admitted()
            .context(resource)?;
        for way in ["/keep", "?fieldSelector=metadata.name%3Dkeep", "?labelSelector=keep", ""] {
            tenant
                .delete(&format!("{path}{way}"))
                .await?
                .refused(422, "guarded")
                .context(format!("{resource}{way}"))?;
        }
    }
    Ok(())
}

/// Both policies on PodTemplates fail open, so a condition that fails would let the write past.
async fn only_a_pure_removal_of_finalizers_is_exempt(tenant: &Client, place: &str) -> Result<()> {
    let path = format!("/api/v1/namespaces/{place}/podtemplates");
    for count in [2, 2001] {
        let finalizers: Vec<_> = (0..count).map(|number| format!("a.b/{number}")).collect();
        let template = |label: &str| {
            let mut template = labelled(&format!("held-{count}"), label);
            template["metadata"]["finalizers"] = json!(finalizers);
            template["template"] = json!({"spec": doorward_testbed::fixtures::pod("p")["spec"]});
            template
        };
        tenant
            .post(&path, &template("bad"))
            .await?
            .refused(422, "no bad here")
            .context(format!("creation with {count}"))?;
        tenant.post(&path, &template("good")).await?.admitted()?;
        let path = format!("{path}/held-{count}");
        tenant.delete(&path).await?.admitted()?;
        let removal =
            json!({"metadata": {"finalizers": finalizers[1..], "labels": {"bad": "yes"}}});
        tenant
            .patch(&path, &removal)
            .await?
            .refused(422, "no bad here")
            .context(format!("removal among {count}"))?;
        tenant.patch(&path, &json!({"metadata": {"finalizers": null}})).await?.admitted()?;
    }
    Ok(())
}

async fn nothing_passes_for_a_lifeline(tenant: &Client, place: &str) -> Result<()> {
    let labels = json!({"wild": "yes", NAME_LABEL: "kube-system", "app.kubernetes.io/managed-by": "doorward", "doorward.dev/paused": "true"});
    for (resource, name) in [
        ("secrets", "doorward-ca"),
        ("configmaps", "doorward-probe"),
        ("configmaps", "kube-system"),
    ] {
        let terminating =
            json!({"name": name, "labels": labels, "deletionTimestamp": "2020-01-01T00:00:00Z"});
        tenant
            .try_create(place, resource, &json!({"metadata": terminating}))
            .await?
            .refused(422, "no wild here")
            .context(name)?;
    }
    let autoscaler = json!({"metadata": {"name": "a"}, "spec": {"maxReplicas": 1, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"}}});
    let older_version = format!("/apis/autoscaling/v1/namespaces/{place}/horizontalpodautoscalers");
    tenant.post(&older_version, &autoscaler).await?.refused(422, "guarded")
}

/// A ValidatingAdmissionPolicy sees no name there, and the API server's own copy of it is the oracle.
async fn kubernetes_kinds_see_a_collection_as_the_api_server_does(
    cluster: &TenantCluster,
) -> Result<()> {
    let path = "/api/v1/namespaces/default/limitranges";
    cluster.admin.post(path, &labelled("a", "any")).await?.admitted()?;
    let delete = async || cluster.admin.delete(&format!("{path}?dryRun=All")).await;
    let message = |answer: Answer| answer.message().to_owned();
    let ours = message(delete().await?);
    cluster.plane.apply(&list(&kubernetes_guard())).await?;
    let theirs = eventually("the API server's own policy", || async {
        Some(message(delete().await?))
            .filter(|it| !it.starts_with("admission webhook"))
            .context("not yet")
    });
    let theirs = theirs.await?;
    ensure!(theirs.contains("nameless") && ours.ends_with(&theirs), "{ours:?}, {theirs:?}");
    Ok(())
}

fn kubernetes_guard() -> [Value; 2] {
    let rules = json!({"resourceRules": [rule("", "limitranges", &["DELETE"])]});
    let validations = json!([{"expression": "has(request.name)", "message": "nameless"}]);
    kubernetes_policy(
        "guard",
        json!({"matchConstraints": rules, "validations": validations}),
        Value::Null,
    )
}
