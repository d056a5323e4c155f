//! Policies from files, registered by URL, with replicas whose files differ.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{
    forbid, forbidding, kubernetes_policy, labelled, list, policy, rule,
};
use doorward_testbed::{Client, ControlPlane, Server, Signal, UNREACHABLE, eventually, free_port};
use serde_json::json;

pub fn folder(plane: &ControlPlane, name: &str) -> Result<PathBuf> {
    let path = plane.dir().join(name);
    fs::create_dir(&path)?;
    Ok(path)
}

fn kubernetes_kinds() -> String {
    let spec = json!({"matchConstraints": {"resourceRules": [rule("", "*", &["*"])]}, "validations": forbidding("native")});
    let [policy, mut binding] = kubernetes_policy("native", spec, serde_json::Value::Null);
    binding["spec"]["matchResources"] = json!({
        "resourceRules": [rule("", "secrets", &["CREATE"])],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
    });
    list(&[policy, binding])
}

#[tokio::test]
async fn entries_follow_a_new_address_only_once_it_is_reached() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let (client, policies) = (&Client::new(&plane)?, &folder(&plane, "policies")?);
    fs::write(policies.join("a.json"), forbid("called", "Webhook").to_string())?;
    let [old, wrong, new] = [free_port()?, free_port()?, free_port()?];
    let calls = async |port: u16| {
        let entries = client.webhooks("validating").await?;
        let url = entries[0]["clientConfig"]["url"].to_string();
        ensure!(url.contains(&format!(":{port}/")), "{url}");
        Ok(())
    };

    // Nobody has made Doorward's namespace, and `default` is not taken for it.
    let first = Server::registering(crate::DOORWARD, &plane, policies, [old, old], &[]).await?;
    client.until_refused("called", 422, "no called here").await?;
    first.process.signal(Signal::INT)?;
    first.process.wait().await?;

    let mistyped =
        Server::registering(crate::DOORWARD, &plane, policies, [old, wrong], &[]).await?;
    mistyped.process.wait_for_log("the entries still call the earlier address").await?;
    calls(old).await?;
    client.until("called", (422, "no called here"), &[UNREACHABLE]).await?;
    mistyped.process.signal(Signal::INT)?;
    mistyped.process.wait().await?;

    let _moved = Server::registering(crate::DOORWARD, &plane, policies, [new, new], &[]).await?;
    eventually("the entries to move", || calls(new)).await?;
    client.until("called", (422, "no called here"), &[UNREACHABLE]).await
}

#[tokio::test]
async fn a_replica_that_lacks_a_policy_never_allows_in_its_name() -> Result<()> {
    // The cluster serves MutatingAdmissionPolicy, and ignores it.
    let plane = ControlPlane::builder().flag("--disable-admission-plugins=MutatingAdmissionPolicy");
    let plane = plane.start().await?;
    let client = &Client::new(&plane)?;
    client.post("/api/v1/namespaces", &labelled("doorward", "any")).await?.admitted()?;
    let [ahead, behind] = [folder(&plane, "ahead")?, folder(&plane, "behind")?];
    for folder in [&ahead, &behind] {
        fs::write(folder.join("old.json"), forbid("old", "Webhook").to_string())?;
        fs::write(folder.join("native.json"), kubernetes_kinds())?;
    }

    // The leader is never called, and the replica that is called never leads.
    let called_port = free_port()?;
    let leader =
        Server::registering(crate::DOORWARD, &plane, &ahead, [free_port()?, called_port], &[])
            .await?;
    leader.process.wait_for_log("became the leader").await?;
    let called =
        Server::registering(crate::DOORWARD, &plane, &behind, [called_port, called_port], &[])
            .await?;
    client.until_refused("old", 422, "no old here").await?;
    bindings_narrow_the_registration(client).await?;

    let optional = json!({
        "matchConstraints": {"resourceRules": [rule("", "serviceaccounts", &["CREATE"])]},
        "placement": "Webhook", "failurePolicy": "Ignore", "validations": forbidding("optional"),
    });
    let added = list(&[forbid("new", "Webhook"), policy("optional", optional)]);
    fs::write(ahead.join("new.json"), &added)?;
    client.until_refused("new", 503, "policy new has not reached this replica").await?;
    assert_eq!(client.try_config_map("good").await?.body["details"]["retryAfterSeconds"], 1);
    client.try_config_map("old").await?.refused(422, "no old here")?;
    let account =
        client.try_create("default", "serviceaccounts", &labelled("a", "optional")).await?;
    ensure!(
        account.is_admitted() && account.warnings.concat().contains("optional has not reached")
    );
    client.try_create("default", "secrets", &labelled("a", "good")).await?.admitted()?;

    fs::write(behind.join("new.json"), &added)?;
    client.until("new", (422, "no new here"), &[(503, "has not reached")]).await?;

    // A replica that loses a file first goes on with it for as long as it is registered.
    fs::remove_file(behind.join("old.json"))?;
    let reloaded = || async {
        ensure!(called.process.logs().matches("reloaded the policy files").count() == 2);
        Ok(())
    };
    eventually("the second reload", reloaded).await?;
    client.try_config_map("old").await?.refused(422, "no old here")?;
    client.try_config_map("good").await?.admitted()?;
    fs::remove_file(ahead.join("old.json"))?;
    client.until_admitted("old").await?;

    a_mutation_is_not_placed_where_it_would_be_ignored(client, [&ahead, &behind], &leader).await?;
    leader.process.signal(Signal::KILL)
}

async fn bindings_narrow_the_registration(client: &Client) -> Result<()> {
    let webhooks = client.webhooks("validating").await?;
    let entry = webhooks.iter().find(|it| it["name"] == "secrets.validate.doorward.dev").unwrap();
    let only = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"], "scope": "*"});
    assert_eq!(entry["rules"], json!([only]));
    let secret = labelled("a", "native");
    client.try_create("default", "secrets", &secret).await?.refused(422, "no native here")?;
    client.try_create("kube-public", "secrets", &secret).await?.admitted().map(drop)
}

async fn a_mutation_is_not_placed_where_it_would_be_ignored(
    client: &Client,
    folders: [&Path; 2],
    leader: &Server,
) -> Result<()> {
    let patch = json!({"expression": "[JSONPatch{op: 'add', path: '/metadata/labels/seen', value: 'yes'}]"});
    let stamp =
        policy("stamp", json!({"mutations": [{"patchType": "JSONPatch", "jsonPatch": patch}]}));
    for folder in folders {
        fs::write(folder.join("stamp.json"), stamp.to_string())?;
    }
    leader.process.wait_for_log("stores admission policies but does not run them").await?;
    eventually("the webhook to mutate", || async {
        ensure!(
            client.try_config_map("good").await?.admitted()?["metadata"]["labels"]["seen"] == "yes"
        );
        Ok(())
    })
    .await
}
