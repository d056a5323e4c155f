//! An edit comes into force only once its lookups can be served.

use anyhow::{Result, ensure};
use doorward_testbed::crds::schemaless;
use doorward_testbed::fixtures::{forbidding, policy};
use doorward_testbed::{ADMITTED, ControlPlane, POLICIES, Traffic, UNREACHABLE};
use serde_json::{Value, json};

use crate::files::until_removing;
use crate::fleet::Fleet;

/// Refuses `label` and its own name, and reads a kind for every request.
fn reading(name: &str, label: &str, [kind, consistency]: [&str; 2]) -> Value {
    let api_version = if kind == "Service" { "v1" } else { "example.com/v1" };
    let lookup =
        json!({"name": "it", "apiVersion": api_version, "kind": kind, "consistency": consistency});
    let reads = json!({"expression": "!lookups.it.get('default', 'closed').hasValue()"});
    let validations = json!([reads, forbidding(name)[0], forbidding(label)[0]]);
    policy(name, json!({"lookups": [lookup], "validations": validations}))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edit_waits_for_its_lookups() -> Result<()> {
    let fleet = Fleet::on(ControlPlane::start().await?).await?;
    let (client, known) = (&fleet.client, ["Service", "Cached"]);
    let edits = [("cached", ["Widget", "Cached"]), ("strong", ["Gadget", "Strong"])];
    for (name, _) in edits {
        fleet.plane.apply(&reading(name, "old", known).to_string()).await?;
    }
    let file = reading("file", "old", known).to_string();
    let [leader, follower] = fleet.leader_and_follower(&[("file.json", &file)]).await?;
    client.enforced(&[("cached", "Webhook"), ("strong", "Webhook")]).await?;
    client.until_refused("file", 422, "no file here").await?;

    let traffic = Traffic::start(client, "cached");
    for (name, lookup) in edits {
        fleet.plane.apply(&reading(name, &format!("new-{name}"), lookup).to_string()).await?;
        let message = client.condition(name, "Ready", "KindNotServed").await?;
        ensure!(message.contains("generation 1 stays in force"), "{message}");
        let stored = client.get(&format!("{POLICIES}/{name}")).await?;
        assert_eq!(stored["status"]["lastGood"]["generation"], 1);
        client.try_config_map(&format!("new-{name}")).await?.admitted()?;
    }
    let edited = reading("file", "new-file", ["Widget", "Cached"]);
    for member in [&leader, &follower] {
        member.write("file.json", &edited)?;
        member.server.process.wait_for_log("the earlier version stays in force").await?;
    }
    client.try_config_map("new-file").await?.admitted()?;
    traffic.finish(50).await?;

    // A replica that never saw the earlier versions takes them from the status and the stored files.
    let fresh = fleet.start(&[("file.json", &edited.to_string())], &[]).await?;
    fresh.server.ready().await?;
    fleet.call(&fresh).await?;
    client.until("good", ADMITTED, &[UNREACHABLE]).await?;
    client.try_config_map("strong").await?.refused(422, "no strong here")?;
    client.try_config_map("file").await?.refused(422, "no file here")?;
    client.try_config_map("new-file").await?.admitted()?;
    leader.server.process.wait_for_log("is its CRD installed?; the earlier version stays").await?;
    until_removing(client, "true").await?;

    let traffic = Traffic::start(client, "cached");
    for kind in ["Widget", "Gadget"] {
        fleet.plane.apply(&schemaless("example.com/v1", kind, "Namespaced").to_string()).await?;
    }
    client.enforced(&[("cached", "Webhook"), ("strong", "Webhook")]).await?;
    for label in ["new-cached", "new-strong", "new-file"] {
        client.until_refused(label, 422, label).await?;
    }
    client.until_admitted("old").await?;
    until_removing(client, "false").await?;
    traffic.finish(50).await
}
