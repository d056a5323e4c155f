//! The policies of many tenants share entries, and a full configuration stops nobody else.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{for_tenants, forbid, labelled, rule};
use doorward_testbed::{Client, ControlPlane, POLICIES, Signal, eventually};
use serde_json::{Value, json};

use crate::fleet::{Fleet, Member};
use crate::rollout::{ask_for_rotation, authorities, until_rotated};

const TENANTS: usize = 300;

/// Refuses its own name as a label, in the namespaces that `constraints` select.
fn selecting(name: &str, mut constraints: Value) -> Value {
    constraints["resourceRules"] = json!([rule("", "configmaps", &["CREATE"])]);
    let mut policy = forbid(name, "Webhook");
    policy["spec"]["matchConstraints"] = constraints;
    policy
}

fn tenant(number: usize) -> Value {
    let name = format!("tenant-{number}");
    selecting(&name, for_tenants([name.as_str()]))
}

async fn code(client: &Client, namespace: &str, label: &str) -> Result<u16> {
    Ok(client.try_create(namespace, "configmaps", &labelled("trial", label)).await?.code)
}

async fn until_refused(client: &Client, namespace: &str, label: &str) -> Result<()> {
    eventually("a refusal", || async {
        ensure!(code(client, namespace, label).await? == 422);
        Ok(())
    })
    .await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn merged_entries_match_what_their_policies_do() -> Result<()> {
    let fleet = Fleet::on(ControlPlane::start().await?).await?;
    let client = &fleet.client;
    for name in ["tenant-0", "tenant-1", "tenant-299", "tenant-300", "tenant-301", "nobody"] {
        let namespace = json!({"metadata": {"name": name, "labels": {"tenant": name}}});
        client.post("/api/v1/namespaces", &namespace).await?.admitted()?;
    }
    let file = String::from_iter((0..TENANTS).map(|it| format!("{}\n", tenant(it))));
    let members = fleet.leader_and_follower(&[("tenants.json", &file)]).await?;
    until_refused(client, "tenant-299", "tenant-299").await?;
    let entries = client.policy_webhooks().await?.len();
    ensure!((2..10).contains(&entries), "there are {entries} entries");

    each_tenant_has_its_own_rule_in_one_call(client, &members[1]).await?;
    a_full_configuration_takes_small_policies_and_a_new_ca(&fleet).await?;

    for member in &members {
        member.server.process.signal(Signal::KILL)?;
        member.server.process.wait().await?;
    }
    for (namespace, expected) in [
        ("tenant-0", 500),
        ("tenant-300", 500),
        ("tenant-301", 201),
        ("nobody", 201),
        ("default", 201),
    ] {
        assert_eq!(code(client, namespace, "fine").await?, expected, "in {namespace}");
    }
    Ok(())
}

async fn each_tenant_has_its_own_rule_in_one_call(client: &Client, called: &Member) -> Result<()> {
    let calls = || called.server.metric("doorward_reviews_total", &["validate"]);
    for (namespace, label, expected, expected_calls) in [
        ("tenant-0", "tenant-0", 422, 1.0),
        ("tenant-0", "tenant-1", 201, 1.0),
        ("tenant-1", "tenant-1", 422, 1.0),
        ("nobody", "tenant-0", 201, 0.0),
    ] {
        // The leader's own probes are reviews too, so some try must be the only one.
        eventually("a write to make its calls", || async {
            let before = calls().await?;
            assert_eq!(code(client, namespace, label).await?, expected, "{label} in {namespace}");
            ensure!(calls().await? - before == expected_calls);
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn a_full_configuration_takes_small_policies_and_a_new_ca(fleet: &Fleet) -> Result<()> {
    let client = &fleet.client;
    // Each takes 500 KB, and no two can share an entry.
    for (name, reason) in
        [("one", "Registered"), ("two", "Registered"), ("three", "RegistrationFailed")]
    {
        let values = Vec::from_iter((0..7700).map(|it| format!("{it:063}")));
        let term = json!({"key": name, "operator": "In", "values": values});
        let large = selecting(name, json!({"namespaceSelector": {"matchExpressions": [term]}}));
        client.post(POLICIES, &large).await?.admitted()?;
        let message = client.condition(name, "Enforced", reason).await?;
        assert_eq!(message.contains("is full"), name == "three", "{message}");
    }
    client.post(POLICIES, &tenant(300)).await?.admitted()?;
    until_refused(client, "tenant-300", "tenant-300").await?;

    let before = authorities(client).await?;
    ask_for_rotation(client).await?;
    until_rotated(client, &before).await?;
    assert_eq!(code(client, "tenant-1", "tenant-1").await?, 422);
    Ok(())
}
