//! From an installation that cannot be reached, through its repair, to its removal.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{deny_all, forbid, list, use_lifelines};
use doorward_testbed::{
    ADMISSION, ADMITTED, CHART, Installation, Network, POLICIES, Replica, Signal, UNREACHABLE,
    eventually,
};
use serde_json::{Value, json};

use crate::DOORWARD;

const DENIED_BY_ALL: (u16, &str) = (422, "nothing is allowed");

#[tokio::test]
async fn an_installation_never_leaves_the_cluster_stuck() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let cluster = Installation::new(network, DOORWARD).await?;
    cluster.plane.apply(&list(&[forbid("called", "Webhook"), forbid("placed", "Auto")])).await?;
    let replica = unreachable_from_the_start(&cluster).await?;
    an_upgrade_keeps_the_registration(&cluster).await?;
    a_policy_that_denies_everything_can_be_deleted(&cluster).await?;
    let replica = break_glass_works_with_no_replica(&cluster, replica).await?;
    uninstalling_leaves_nothing_in_force(&cluster, &replica).await
}

async fn unreachable_from_the_start(cluster: &Installation) -> Result<Replica> {
    let (client, pod) = (&cluster.client, cluster.pod("doorward-0").await?);
    pod.drop_port(Installation::PORT)?;
    let replica = cluster.run(pod, &[])?;
    cluster.publish(&[&replica]).await?;
    let explained = || async {
        let message = client.condition("called", "Ready", "Probation").await?;
        let parts =
            ["nothing is enforced", "timed out", "hostNetwork", "security group", "NetworkPolicy"];
        ensure!(parts.iter().all(|part| message.contains(part)), "{message}");
        Ok(())
    };
    eventually("the status to name the cause", explained).await?;
    replica.process.wait_for_log("nothing is enforced by webhook").await?;
    assert_eq!(replica.series("doorward_probation").await?, 1.0);
    assert_eq!(client.webhooks("validating").await?, [] as [Value; 0]);
    client.try_config_map("called").await?.admitted()?;
    client.until_refused("placed", 422, "no placed here").await?;

    replica.pod.restore()?;
    client.enforced(&[("called", "Webhook"), ("placed", "APIServer")]).await?;
    client.until_refused("called", 422, "no called here").await?;
    replica.until_metric("doorward_probation", 0.0).await?;
    Ok(replica)
}

async fn an_upgrade_keeps_the_registration(cluster: &Installation) -> Result<()> {
    let before =
        cluster.client.get(&format!("{ADMISSION}/validatingwebhookconfigurations")).await?;
    let upgrade = [
        "upgrade",
        "doorward",
        CHART,
        "--namespace=doorward",
        "--reuse-values",
        "--set=replicas=3",
    ];
    cluster.plane.helm(&upgrade).await?.ok()?;
    let after = cluster.client.get(&format!("{ADMISSION}/validatingwebhookconfigurations")).await?;
    for field in [
        "/items/0/metadata/generation",
        "/items/0/metadata/annotations",
        "/items/1/metadata/labels",
    ] {
        assert_eq!(before.pointer(field).unwrap(), after.pointer(field).unwrap(), "{field}");
    }
    Ok(())
}

async fn a_policy_that_denies_everything_can_be_deleted(cluster: &Installation) -> Result<()> {
    let client = &cluster.client;
    // Each has its own name: for a second, the API server may still run the copy of the one before.
    for (name, placement, include_lifelines) in [
        ("all-by-webhook", "Webhook", true),
        ("all-but-lifelines", "Auto", false),
        ("all-in-place", "APIServer", true),
    ] {
        client.post(POLICIES, &deny_all(name, placement, include_lifelines)).await?.admitted()?;
        client.until_refused("good", 422, name).await?;
        if include_lifelines {
            let system = json!({"metadata": {"name": "a"}});
            client.try_create("kube-system", "configmaps", &system).await?.refused(422, name)?;
        } else {
            use_lifelines(client).await?;
        }
        client.delete(&format!("{POLICIES}/{name}")).await?.admitted()?;
        client.until_admitted("good").await?;
    }
    Ok(())
}

async fn break_glass_works_with_no_replica(
    cluster: &Installation,
    replica: Replica,
) -> Result<Replica> {
    let client = &cluster.client;
    let both =
        [deny_all("nothing", "APIServer", true), deny_all("nothing-at-all", "Webhook", true)];
    cluster.plane.apply(&list(&both)).await?;
    client.condition("nothing-at-all", "Enforced", "Registered").await?;
    client.until("good", (422, "ValidatingAdmissionPolicy"), &[ADMITTED, DENIED_BY_ALL]).await?;
    replica.process.signal(Signal::INT)?;
    replica.process.wait().await?;
    cluster.run_documented("kubectl patch").await?;
    client.until("placed", ADMITTED, &[(422, "ValidatingAdmissionPolicy"), UNREACHABLE]).await?;

    // It stays out of the path, though a replica that cannot be reached comes up.
    replica.pod.drop_port(Installation::PORT)?;
    let replica = cluster.run(replica.pod, &[])?;
    for policy in ["called", "placed"] {
        client.condition(policy, "Enforced", "Paused").await?;
    }
    replica.until_metric("doorward_paused", 1.0).await?;
    client.try_config_map("called").await?.admitted()?;
    for policy in ["nothing", "nothing-at-all"] {
        client.delete(&format!("{POLICIES}/{policy}")).await?.admitted()?;
    }

    // The proof has outlived the restart and the break-glass commands, so the policy fails closed.
    cluster.run_documented("kubectl label").await?;
    client.until("good", UNREACHABLE, &[ADMITTED, DENIED_BY_ALL]).await?;
    replica.pod.restore()?;
    client.until("called", (422, "no called here"), &[UNREACHABLE]).await?;
    client.until_refused("placed", 422, "no placed here").await?;
    Ok(replica)
}

async fn uninstalling_leaves_nothing_in_force(
    cluster: &Installation,
    replica: &Replica,
) -> Result<()> {
    let client = &cluster.client;
    let switch = format!("{ADMISSION}/validatingwebhookconfigurations/doorward-placement");
    let switch = client.get(&switch).await?;
    cluster.plane.helm(&["uninstall", "doorward", "--namespace=doorward"]).await?.ok()?;
    client.until("called", ADMITTED, &[(422, "no called here"), UNREACHABLE]).await?;
    client.until_admitted("placed").await?;
    replica.process.wait_for_log("cannot read or write the Lease").await?;
    for phase in ["mutating", "validating"] {
        let left = client.get(&format!("{ADMISSION}/{phase}webhookconfigurations")).await?;
        assert_eq!(left["items"], json!([]));
    }
    // There is no garbage collector here to delete what the switch owned.
    for resource in ["validatingadmissionpolicies", "validatingadmissionpolicybindings"] {
        let placed = client.get(&format!("{ADMISSION}/{resource}/doorward-placed")).await?;
        assert_eq!(placed["metadata"]["ownerReferences"][0]["uid"], switch["metadata"]["uid"]);
    }
    replica.process.signal(Signal::INT)?;
    let line = replica.process.wait_for_log("cannot release the Lease").await?;
    let line: Value = serde_json::from_str(&line)?;
    let error = line["error"].as_str().unwrap();
    ensure!(
        error.starts_with("cannot ") && !error.contains(['{', '(']),
        "no plain sentence: {error}"
    );
    Ok(())
}
