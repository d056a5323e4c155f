//! The same policies in the webhook and in the API server give the same answers.

mod cleanups;
mod differential;
mod faults;
pub mod generator;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{forbidding, labelled, list, pod, policy, rule};
use doorward_testbed::{CHART, Client, ControlPlane, POLICIES, Server, eventually, free_port};
use serde_json::{Value, json};

use crate::files::folder;

const PLACES: [(&str, &str); 2] = [("called", "Webhook"), ("placed", "APIServer")];

/// Policies for the one namespace `name`, which run in `placement`.
fn policies(name: &str, placement: &str) -> Vec<Value> {
    let make = |suffix: &str, rules: Value, mut spec: Value| {
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        spec["matchConstraints"] = json!({"resourceRules": rules, "namespaceSelector": selector});
        spec["placement"] = placement.into();
        policy(&format!("{name}-{suffix}"), spec)
    };
    let frozen = json!({"validations": [{"expression": "false", "message": "frozen", "reason": "Forbidden"}]});
    let updates =
        ["configmaps", "namespaces", "namespaces/finalize"].map(|it| rule("", it, &["UPDATE"]));
    let priority =
        json!({"expression": "[JSONPatch{op: 'add', path: '/spec/hostname', value: 'late'}]"});
    let immutable = json!({"mutations": [{"patchType": "JSONPatch", "jsonPatch": priority}]});
    let sizes = json!({
        "params": {"limits": {"keys": 1, "open": false}, "note": "a \"quoted\"\tnote"},
        "variables": [{"name": "keys", "expression": "size(object.?data.orValue({}))"}],
        "validations": [
            {"checks": [
                {"expression": "variables.keys <= params.limits.keys // small", "messageExpression": "params.note"},
                {"expression": "params.limits.open || variables.keys == 0", "message": "closed"},
            ], "reason": "RequestEntityTooLarge"},
            {"expression": "variables.keys < 2"},
        ],
    });
    let mut named = rule("", "serviceaccounts", &["CREATE"]);
    named["resourceNames"] = json!(["admin"]);
    let debugging = json!([rule("", "pods/ephemeralcontainers", &["UPDATE"])]);
    vec![
        make("frozen", json!(updates), frozen.clone()),
        make("immutable", json!([rule("", "pods", &["UPDATE"])]), immutable),
        make("sizes", json!([rule("", "secrets", &["CREATE"])]), sizes),
        make("named", json!([named]), frozen.clone()),
        make("debugging", debugging, frozen),
    ]
}

#[tokio::test]
async fn a_placed_policy_gives_the_webhooks_verdict_and_code() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let client = &Client::new(&plane)?;
    plane.apply(&std::fs::read_to_string(format!("{CHART}/crds/admissionpolicies.yaml"))?).await?;
    client.post("/api/v1/namespaces", &labelled("doorward", "any")).await?.admitted()?;
    let mut all = Vec::new();
    for (namespace, placement) in PLACES {
        prepare(client, namespace).await?;
        all.extend(policies(namespace, placement));
    }
    plane.apply(&list(&all)).await?;
    let port = free_port()?;
    let _doorward =
        Server::registering(crate::DOORWARD, &plane, &folder(&plane, "none")?, [port, port], &[])
            .await?;
    for policy in &all {
        let [name, place] =
            ["/metadata/name", "/spec/placement"].map(|it| policy.pointer(it).unwrap());
        client.enforced(&[(name.as_str().unwrap(), place.as_str().unwrap())]).await?;
    }
    for (namespace, _) in PLACES {
        eventually("the answers on creation", || creations(client, namespace)).await?;
        eventually("the answers on deletion", || deletions(client, namespace)).await?;
    }
    what_the_api_server_refuses_runs_in_the_webhook(client).await
}

async fn prepare(client: &Client, namespace: &str) -> Result<()> {
    let held = |mut object: Value| {
        object["metadata"]["finalizers"] = json!(["example.com/a", "example.com/b"]);
        object
    };
    client.post("/api/v1/namespaces", &held(labelled(namespace, "any"))).await?.admitted()?;
    let path = format!("/api/v1/namespaces/{namespace}");
    for (resource, object) in
        [("configmaps", labelled as fn(&str, &str) -> Value), ("pods", |name, _| pod(name))]
    {
        for name in ["alive", "dying"] {
            client
                .post(&format!("{path}/{resource}"), &held(object(name, "any")))
                .await?
                .admitted()?;
        }
        client.delete(&format!("{path}/{resource}/dying")).await?.admitted()?;
    }
    Ok(())
}

async fn creations(client: &Client, namespace: &str) -> Result<()> {
    let secret = |data| json!({"metadata": {"name": "a"}, "stringData": data});
    let create = async |resource, object| client.try_create(namespace, resource, &object).await;
    create("secrets", secret(json!({}))).await?.admitted()?;
    create("secrets", secret(json!({"a": "1"}))).await?.refused(413, "closed")?;
    let two = secret(json!({"a": "1", "b": "2"}));
    create("secrets", two).await?.refused(413, "a \"quoted\"\tnote")?;
    create("serviceaccounts", labelled("admin", "any")).await?.refused(403, "frozen")?;
    create("serviceaccounts", labelled("other", "any")).await?.admitted()?;

    let pod = format!("/api/v1/namespaces/{namespace}/pods/alive");
    let debug = json!({"spec": {"ephemeralContainers": [{"name": "debug", "image": "debug"}]}});
    client.patch(&format!("{pod}/ephemeralcontainers"), &debug).await?.refused(403, "frozen")?;
    client
        .patch(&format!("{pod}/status"), &json!({"status": {"message": "a"}}))
        .await?
        .admitted()
        .map(drop)
}

async fn deletions(client: &Client, namespace: &str) -> Result<()> {
    let path = format!("/api/v1/namespaces/{namespace}");
    let patch = async |object: &str, patch: Value| {
        client.patch(&format!("{path}{object}?dryRun=All"), &patch).await
    };
    let keeping = |finalizers: Value| json!({"metadata": {"finalizers": finalizers}});
    for left in [json!(null), json!(["example.com/b"])] {
        patch("/configmaps/dying", keeping(left.clone())).await?.admitted()?;
        patch("/pods/dying", keeping(left.clone())).await?.admitted()?;
        patch("/configmaps/alive", keeping(left.clone())).await?.refused(403, "frozen")?;
        patch("/pods/alive", keeping(left)).await?.refused(422, "may not change")?;
    }
    for more in [
        json!({"metadata": {"finalizers": null}, "data": {"a": "1"}}),
        json!({"metadata": {"finalizers": null, "labels": null}}),
        json!({"metadata": {"finalizers": null, "annotations": {"a": "1"}}}),
        keeping(json!(["example.com/b", "example.com/a"])),
    ] {
        patch("/configmaps/dying", more).await?.refused(403, "frozen")?;
    }

    client.delete(&path).await?;
    patch("", keeping(json!(null))).await?.admitted()?;
    patch("", labelled(namespace, "more")).await?.refused(403, "frozen")?;
    let mut emptied = client.get(&path).await?;
    emptied["spec"]["finalizers"] = json!([]);
    client.send("PUT", &format!("{path}/finalize?dryRun=All"), &emptied).await?.admitted().map(drop)
}

/// The API server's validation does not take the reason Unauthorized, though its documentation lists it.
async fn what_the_api_server_refuses_runs_in_the_webhook(client: &Client) -> Result<()> {
    let mut validations = forbidding("stranger");
    validations[0]["reason"] = "Unauthorized".into();
    client
        .post(POLICIES, &policy("stranger", json!({"validations": validations})))
        .await?
        .admitted()?;
    client.enforced(&[("stranger", "Webhook")]).await?;
    let why = client.condition("stranger", "Placed", "Webhook").await?;
    ensure!(why.contains("the API server refused it"), "{why}");
    client.until_refused("stranger", 401, "no stranger here").await
}
