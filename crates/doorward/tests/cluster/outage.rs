//! Every replica is away. The fail-closed policy here matches everything, so a request that is
//! admitted cannot have waited for Doorward.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{forbidding, labelled, list, policy, rule, use_lifelines};
use doorward_testbed::{Client, Installation, Network, Signal};
use serde_json::{Value, json};

const CONTROLLER: &str = "system:serviceaccount:operators:controller";
const NAMESPACES: &str = "/api/v1/namespaces?dryRun=All";
const CLOSED: &str = "failed calling webhook";

fn policies() -> Vec<Value> {
    let namespaces = json!({"resourceRules": [rule("", "namespaces", &["CREATE", "UPDATE"])]});
    let label = |key: &str| {
        let expression = format!(
            "Object{{metadata: Object.metadata{{labels: {{'{key}': string(params.value)}}}}}}"
        );
        json!([{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}])
    };
    let everything = json!({
        "matchConstraints": {
            "resourceRules": [rule("*", "*/*", &["*"])],
            "excludeResourceRules": [rule("", "namespaces", &["*"])],
        },
        "params": {"controllers": [CONTROLLER]},
        "matchConditions": [{"name": "not-a-controller", "expression": "!(request.userInfo.username in params.controllers)"}],
        "placement": "Webhook",
        "timeoutSeconds": 2,
        "validations": forbidding("bad"),
    });
    let reserved = json!({
        "matchConstraints": namespaces,
        "includeLifelines": true,
        "params": {"label": "reserved"},
        "variables": [{"name": "labels", "expression": "object.metadata.?labels.orValue({})"}],
        "validations": [{
            "expression": "!(params.label in variables.labels)",
            "messageExpression": "params.label + ' is for the platform'",
            "reason": "Forbidden",
        }],
    });
    let parents = json!({
        "matchConstraints": namespaces,
        "matchConditions": [{"name": "has-a-parent", "expression": "has(object.metadata.labels) && 'parent' in object.metadata.labels"}],
        "lookups": [{"name": "namespaces", "apiVersion": "v1", "kind": "Namespace"}],
        "timeoutSeconds": 2,
        "validations": [{"expression": "lookups.namespaces.get(object.metadata.labels.parent).hasValue()", "message": "no such parent"}],
    });
    let placed = json!({"matchConstraints": namespaces, "params": {"value": "a"}, "mutations": label("placed")});
    let best_effort = json!({
        "matchConstraints": namespaces, "params": {"value": "b"}, "mutations": label("called"),
        "placement": "Webhook", "failurePolicy": "Ignore", "timeoutSeconds": 1,
    });
    let advice = json!({
        "matchConstraints": namespaces, "validations": forbidding("unwise"),
        "placement": "Webhook", "validationActions": ["Warn"], "timeoutSeconds": 1,
    });
    let all = [
        ("everything", everything),
        ("reserved", reserved),
        ("parents", parents),
        ("placed", placed),
        ("best-effort", best_effort),
        ("advice", advice),
    ];
    all.map(|(name, spec)| policy(name, spec)).into()
}

#[tokio::test]
async fn the_cluster_lives_on_without_any_replica() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let cluster = Installation::new(network, crate::DOORWARD).await?;
    let client = &cluster.client;
    let held = json!({"metadata": {"name": "held", "finalizers": ["example.com/hold"]}});
    client.post("/api/v1/namespaces/default/configmaps", &held).await?.admitted()?;
    client.delete("/api/v1/namespaces/default/configmaps/held").await?.admitted()?;
    cluster.plane.apply(&list(&policies())).await?;
    let replica = cluster.start("doorward-0").await?;
    let webhook = ["everything", "parents", "best-effort", "advice"].map(|name| (name, "Webhook"));
    client.enforced(&webhook).await?;
    client.enforced(&[("reserved", "APIServer"), ("placed", "APIServer")]).await?;
    doorward_testbed::eventually("every policy to act", || with_a_replica(client)).await?;

    replica.pod.drop_packets()?;
    without_a_replica(client).await?;
    replica.pod.restore()?;
    client.until_refused("bad", 422, "no bad here").await?;

    replica.process.signal(Signal::STOP)?;
    without_a_replica(client).await?;
    replica.process.signal(Signal::KILL)?;
    replica.process.wait().await?;
    without_a_replica(client).await
}

async fn with_a_replica(client: &Client) -> Result<()> {
    client.try_config_map("bad").await?.refused(422, "no bad here")?;
    client.post(NAMESPACES, &labelled("child", "parent")).await?.refused(422, "no such parent")?;
    let answer = client.post(NAMESPACES, &labelled("shop", "unwise")).await?;
    ensure!(answer.warnings.concat().contains("no unwise here"), "{answer:?}");
    let labels = &answer.admitted()?["metadata"]["labels"];
    ensure!(labels["placed"] == "a" && labels["called"] == "b", "{labels}");
    Ok(())
}

async fn without_a_replica(client: &Client) -> Result<()> {
    use_lifelines(client).await?;
    client.named(CONTROLLER).try_config_map("bad").await?.admitted()?;
    let release = json!({"metadata": {"finalizers": null}});
    client
        .patch("/api/v1/namespaces/default/configmaps/held?dryRun=All", &release)
        .await?
        .admitted()?;

    let [shop, reserved, child] = ["unwise", "reserved", "parent"].map(|it| labelled("shop", it));
    let system = labelled("kube-system", "reserved");
    let (shop, reserved, system, child, closed) = tokio::try_join!(
        client.post(NAMESPACES, &shop),
        client.post(NAMESPACES, &reserved),
        client.patch("/api/v1/namespaces/kube-system?dryRun=All", &system),
        client.post(NAMESPACES, &child),
        client.try_config_map("good"),
    )?;
    let labels = &shop.admitted()?["metadata"]["labels"];
    ensure!(labels["placed"] == "a" && labels["called"].is_null(), "{labels}");
    reserved.refused(403, "reserved is for the platform")?;
    system.refused(403, "reserved is for the platform")?;
    child.refused(500, CLOSED)?;
    closed.refused(500, CLOSED)
}
