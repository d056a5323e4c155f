//! Policies from files, registered by URL, with replicas whose files differ.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{
    forbid, forbidding, kubernetes_policy, labelled, list, policy, rule,
};
use doorward_testbed::{
    ADMISSION, ADMITTED, Client, ControlPlane, Server, Signal, TIMINGS, Traffic, UNREACHABLE,
    eventually, free_port,
};
use serde_json::json;

use crate::fleet::{Fleet, Member};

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
    keep_canary(client).await?;

    // The host changes too, and the replica must go on serving under the earlier one.
    let mut command = std::process::Command::new(crate::DOORWARD);
    command.args(["serve", "--policies"]).arg(policies).args(TIMINGS);
    command.arg("--kubeconfig").arg(plane.api_server(0).kubeconfig());
    command.arg(format!("--listen=127.0.0.1:{old}"));
    let mistyped =
        Server::spawn(command.arg(format!("--register-url=https://localhost:{wrong}"))).await?;
    mistyped.process.wait_for_log("the entries still call the earlier address").await?;
    calls(old).await?;
    client.until("called", (422, "no called here"), &[UNREACHABLE]).await?;
    mistyped.process.signal(Signal::INT)?;
    mistyped.process.wait().await?;

    let _moved = Server::registering(crate::DOORWARD, &plane, policies, [new, new], &[]).await?;
    eventually("the entries to move", || calls(new)).await?;
    client.until("called", (422, "no called here"), &[UNREACHABLE]).await
}

/// An API server goes on calling a canary for a moment after it was replaced. A copy makes that last.
async fn keep_canary(client: &Client) -> Result<()> {
    let canary = client.webhooks("mutating").await?;
    assert_eq!(canary[0]["name"], "canary.doorward.dev");
    let copy = json!({"metadata": {"name": "earlier"}, "webhooks": canary});
    let path = format!("{ADMISSION}/mutatingwebhookconfigurations");
    client.post(&path, &copy).await?.admitted().map(drop)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn replicas_whose_files_differ_fail_no_write() -> Result<()> {
    // The cluster serves MutatingAdmissionPolicy, and ignores it.
    let plane = ControlPlane::builder().flag("--disable-admission-plugins=MutatingAdmissionPolicy");
    let fleet = Fleet::on(plane.start().await?).await?;
    let (old, native) = (forbid("old", "Webhook").to_string(), kubernetes_kinds());
    let files = [("old.json", &*old), ("native.json", &native)];
    let [leader, follower] = fleet.leader_and_follower(&files).await?;
    fleet.client.until_refused("old", 422, "no old here").await?;
    bindings_narrow_the_registration(&fleet.client).await?;

    let traffic = Traffic::start(&fleet.client, "old");
    a_policy_is_registered_once_every_replica_has_it(&fleet, &leader, &follower).await?;
    fs::remove_file(leader.folder.join("old.json"))?;
    leader.until_reloaded(2).await?;
    a_mutation_is_not_placed_where_it_would_be_ignored(&fleet.client, [&leader, &follower]).await?;
    traffic.finish(500).await?;
    until_removing(&fleet.client, "true").await?;

    let newcomer = a_new_replica_answers_for_files_that_it_lacks_or_cannot_read(&fleet).await?;
    follower.stop().await?;
    fleet.client.until_admitted("old").await?;
    until_removing(&fleet.client, "false").await?;
    leader.stop().await?;
    newcomer.server.process.wait_for_log("became the leader").await?;
    fleet.reconciled("later").await?;
    fleet.client.try_config_map("new").await?.refused(422, "no new here")
}

/// The chart reads this annotation before it revokes a permission.
pub async fn until_removing(client: &Client, value: &str) -> Result<()> {
    eventually("the stored files to be marked", || async {
        let stored =
            client.get("/api/v1/namespaces/doorward/configmaps/doorward-last-good").await?;
        ensure!(stored["metadata"]["annotations"]["doorward.dev/removing"] == value);
        Ok(())
    })
    .await
}

async fn a_policy_is_registered_once_every_replica_has_it(
    fleet: &Fleet,
    leader: &Member,
    follower: &Member,
) -> Result<()> {
    leader.write("new.json", &forbid("new", "Webhook"))?;
    leader.until_reloaded(1).await?;
    fleet.reconciled("unrelated").await?;
    ensure!(!fleet.is_registered("new").await?);
    follower.write("new.json", &forbid("new", "Webhook"))?;
    fleet.client.until_refused("new", 422, "no new here").await
}

async fn a_new_replica_answers_for_files_that_it_lacks_or_cannot_read(
    fleet: &Fleet,
) -> Result<Member> {
    let slip = forbid("new", "Webhook").to_string().replace("validations", "validatons");
    let newcomer = fleet.start(&[("new.json", &slip), ("never-good.yaml", "kind: [")], &[]).await?;
    newcomer.server.ready().await?;
    assert_eq!(newcomer.server.series(r#"doorward_policy_mistakes{source="files"}"#).await?, 2.0);
    fleet.call(&newcomer).await?;
    fleet.client.until("old", (422, "no old here"), &[UNREACHABLE]).await?;
    fleet.client.until("new", (422, "no new here"), &[UNREACHABLE]).await?;
    fleet.client.until("good", ADMITTED, &[UNREACHABLE]).await.map(|()| newcomer)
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
    replicas @ [leader, _]: [&Member; 2],
) -> Result<()> {
    let patch = json!({"expression": "[JSONPatch{op: 'add', path: '/metadata/labels/seen', value: 'yes'}]"});
    let stamp =
        policy("stamp", json!({"mutations": [{"patchType": "JSONPatch", "jsonPatch": patch}]}));
    replicas.iter().try_for_each(|replica| replica.write("stamp.json", &stamp))?;
    leader.server.process.wait_for_log("stores admission policies but does not run them").await?;
    eventually("the webhook to mutate", || async {
        ensure!(
            client.try_config_map("good").await?.admitted()?["metadata"]["labels"]["seen"] == "yes"
        );
        Ok(())
    })
    .await
}
