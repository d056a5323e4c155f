//! Policies that change, break and move while Doorward runs.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{forbid, forbidding, labelled, list, policy};
use doorward_testbed::{
    ADMISSION, Installation, Network, POLICIES, Replica, Signal, Traffic, UNREACHABLE, eventually,
};
use serde_json::{Value, json};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn policies_change_without_a_gap() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let cluster = Installation::new(network, crate::DOORWARD).await?;
    cluster.plane.apply(&list(&[forbid("bad", "Webhook"), forbid("other", "Webhook")])).await?;
    let replica = cluster.start("doorward-0").await?;
    cluster.client.enforced(&[("bad", "Webhook"), ("other", "Webhook")]).await?;
    cluster.client.until_refused("bad", 422, "no bad here").await?;
    assert_eq!(cluster.client.policy_webhooks().await?.len(), 1, "one call serves both");

    let traffic = Traffic::start(&cluster.client, "bad");
    a_policy_moves_there_and_back(&cluster).await?;
    a_platforms_selector_term_is_kept(&cluster).await?;
    traffic.finish(500).await?;
    a_new_policy_waits_for_its_permission(&cluster, &replica).await?;
    the_largest_object_is_reviewed(&cluster).await?;
    a_broken_policy_keeps_its_last_good_version(&cluster, replica).await
}

async fn a_policy_moves_there_and_back(cluster: &Installation) -> Result<()> {
    let client = &cluster.client;
    for (placement, is_placed) in [("APIServer", true), ("Webhook", false)] {
        cluster.plane.apply(&forbid("bad", placement).to_string()).await?;
        client.enforced(&[("bad", placement)]).await?;
        eventually("the policy to leave its old place", || async {
            let is_called =
                json!(client.webhooks("validating").await?).to_string().contains("/bad/");
            ensure!(is_called != is_placed && client.placed().await?.is_empty() != is_placed);
            Ok(())
        })
        .await?;
        let author = if is_placed {
            "ValidatingAdmissionPolicy 'doorward-bad'"
        } else {
            "admission webhook"
        };
        client.until("bad", (422, author), &[(422, "no bad here")]).await?;
    }
    Ok(())
}

async fn a_platforms_selector_term_is_kept(cluster: &Installation) -> Result<()> {
    let (client, path) =
        (&cluster.client, format!("{ADMISSION}/validatingwebhookconfigurations/doorward"));
    let term = json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]});
    let add = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/0", "value": term}]);
    let patch =
        ["patch", "validatingwebhookconfiguration/doorward", "--type=json", "-p", &add.to_string()];
    cluster.plane.kubectl(&patch).await?.ok()?;
    let edited = client.get(&path).await?;

    // By the time that this policy is in force, several reconciles have seen the term.
    client.post(POLICIES, &forbid("placed", "Auto")).await?.admitted()?;
    client.condition("placed", "Enforced", "Pending").await?;
    let placed = format!("{ADMISSION}/validatingadmissionpolicies/doorward-placed");
    let written = eventually("the policy to be placed", || client.get(&placed)).await?;
    client.enforced(&[("placed", "APIServer")]).await?;
    assert_eq!(client.get(&path).await?, edited);
    assert_eq!(client.get(&placed).await?, written);

    let slow =
        json!({"placement": "Webhook", "timeoutSeconds": 5, "validations": forbidding("slow")});
    client.post(POLICIES, &policy("slow", slow)).await?.admitted()?;
    client.enforced(&[("slow", "Webhook")]).await?;
    let webhooks = client.policy_webhooks().await?;
    let has_term = |it: &Value| {
        it["namespaceSelector"]["matchExpressions"].as_array().unwrap().contains(&term)
    };
    ensure!(webhooks.len() == 2 && webhooks.iter().all(has_term), "{webhooks:#?}");
    for name in ["slow", "placed"] {
        client.delete(&format!("{POLICIES}/{name}")).await?.admitted()?;
        client.until_admitted(name).await?;
    }
    Ok(())
}

async fn a_new_policy_waits_for_its_permission(
    cluster: &Installation,
    replica: &Replica,
) -> Result<()> {
    let client = &cluster.client;
    let spec = json!({
        "matchConditions": [{"name": "refers", "expression": "has(object.metadata.labels) && 'refers' in object.metadata.labels"}],
        "lookups": [{"name": "services", "apiVersion": "v1", "kind": "Service", "namespaces": ["default"]}],
        "validations": [{"expression": "lookups.services.get('default', 'yes').hasValue()", "message": "no Service"}],
    });
    // The first version asks for too much. It was never in force, so it does not stand in for the edit.
    let mut wide = spec.clone();
    wide["lookups"][0]["namespaces"].take();
    client.post(POLICIES, &policy("refers", wide)).await?.admitted()?;
    client.condition("refers", "Enforced", "Forbidden").await?;
    let applied = client.patch(&format!("{POLICIES}/refers"), &json!({"spec": spec})).await?;
    let rule = r#"{apiGroups: [""], resources: [services], verbs: [get, list, watch]"#;
    let entry = format!(r#"rbac.lookups: {rule}, namespaces: ["default"]}}"#);
    let warnings = applied.warnings.concat().replace('\\', "");
    ensure!(warnings.contains("is not enforced") && warnings.contains(&entry), "{applied:?}");
    let traffic = Traffic::of(client, [()], |client, ()| async move {
        client.try_config_map("refers").await?.admitted().map(drop)
    });
    let in_a_role = format!("{rule}}} in the namespace default");
    for (condition, end) in [("Ready", &entry), ("Enforced", &entry), ("LookupsReady", &in_a_role)]
    {
        let message = client.condition("refers", condition, "Forbidden").await?;
        ensure!(message.ends_with(end), "{message}");
    }
    traffic.finish(50).await?;
    ensure!(client.condition("refers", "Placed", "Webhook").await?.ends_with("it has lookups"));

    let table = cluster.plane.kubectl(&["get", "admissionpolicy", "refers"]).await?.ok()?;
    let cells: Vec<&str> = table.lines().last().unwrap().split_whitespace().take(4).collect();
    assert_eq!(cells, ["refers", "False", "Forbidden", "Webhook"]);
    assert_eq!(replica.metric("doorward_policies_forbidden", &[]).await?, 1.0);
    let help = cluster
        .plane
        .kubectl(&["explain", "admissionpolicy.spec.lookups.consistency"])
        .await?
        .ok()?;
    ensure!(help.contains("Whether the watch cache may answer"), "{help}");

    // Without `watch` the lookups are live, and so the policy can be enforced.
    for command in [
        "create role services --verb=get,list --resource=services",
        "create rolebinding services --role=services --serviceaccount=doorward:doorward",
    ] {
        cluster.plane.kubectl(&Vec::from_iter(command.split(' '))).await?.ok()?;
    }
    client.until_refused("refers", 422, "no Service").await?;
    client.condition("refers", "Enforced", "Registered").await?;
    client.condition("refers", "LookupsReady", "Forbidden").await?;
    client.delete(&format!("{POLICIES}/refers")).await?.admitted().map(drop)
}

/// Each `<` is sent as six bytes, and an update carries the object twice.
async fn the_largest_object_is_reviewed(cluster: &Installation) -> Result<()> {
    let (client, path) = (&cluster.client, "/api/v1/namespaces/default/configmaps");
    let large = json!({"metadata": {"name": "large"}, "data": {"text": "<".repeat(1_000_000)}});
    eventually("the object to be stored", || async { client.post(path, &large).await?.admitted() })
        .await?;
    eventually("the update to be judged", || async {
        client
            .patch(&format!("{path}/large"), &labelled("large", "bad"))
            .await?
            .refused(422, "no bad here")
    })
    .await
}

async fn a_broken_policy_keeps_its_last_good_version(
    cluster: &Installation,
    replica: Replica,
) -> Result<()> {
    let client = &cluster.client;
    let broken = |name| {
        policy(name, json!({"placement": "Webhook", "validations": [{"expression": "objet.a"}]}))
    };
    // A running replica would refuse them.
    replica.process.signal(Signal::INT)?;
    replica.process.wait().await?;
    cluster.plane.apply(&list(&[broken("bad"), broken("never-good")])).await?;
    let replica = cluster.start("doorward-1").await?;
    let message = client.condition("bad", "Compiled", "CompileError").await?;
    ensure!(
        message.contains("objet") && message.ends_with("generation 3 stays in force"),
        "{message}"
    );
    client.condition("never-good", "Enforced", "CompileError").await?;

    replica.until_metric(r#"doorward_policy_mistakes{source="cluster"}"#, 2.0).await?;
    replica.until_metric(r#"doorward_policies{placement="Webhook"}"#, 2.0).await?;
    client.until("bad", (422, "no bad here"), &[UNREACHABLE]).await?;
    client.try_config_map("other").await?.refused(422, "no other here")?;
    client.try_config_map("good").await?.admitted()?;
    client.enforced(&[("other", "Webhook")]).await
}
