//! `Enforced` is true on two API servers, with a replica that is behind, and after etcd is restored.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{forbid, forbidding, list, policy, rule};
use doorward_testbed::{ADMITTED, ControlPlane, POLICIES, UNREACHABLE, eventually};
use serde_json::json;

use crate::fleet::{Fleet, Member};
use crate::rollout::{ask_for_rotation, authorities, until_rotated};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_api_server_admits_what_an_enforced_policy_denies() -> Result<()> {
    let fleet = Fleet::on(ControlPlane::builder().two_api_servers().start().await?).await?;
    let [leader, follower] = fleet.leader_and_follower(&[]).await?;
    the_slower_api_server_has_it_too(&fleet).await?;
    a_replica_whose_watches_are_late_fails_no_write(&fleet, &follower).await?;
    a_broken_watch_in_mid_change_fails_no_write(&fleet, &leader, &follower).await?;
    a_replica_that_is_behind_undoes_nothing(&fleet, &leader, &follower).await?;
    a_restore_brings_the_stored_rule_back(&fleet, &follower).await?;
    a_leader_that_missed_a_rotation_keeps_the_new_ca(&fleet, &follower).await
}

async fn a_leader_that_missed_a_rotation_keeps_the_new_ca(
    fleet: &Fleet,
    leader: &Member,
) -> Result<()> {
    let (client, behind) = (&fleet.client, fleet.start(&[], &[]).await?);
    behind.server.ready().await?;
    behind.link.throttle(Duration::from_secs(1), |it| it.path.ends_with("/doorward-ca"));
    let before = authorities(client).await?;
    ask_for_rotation(client).await?;
    let rotated = until_rotated(client, &before).await?;
    leader.stop().await?;
    fleet.reconciled("afterwards").await?;
    assert_eq!(authorities(client).await?, rotated);
    Ok(())
}

async fn the_slower_api_server_has_it_too(fleet: &Fleet) -> Result<()> {
    let slow = fleet.plane.api_server(1);
    slow.etcd_link()?.delay(Duration::from_millis(500));
    fleet.client.post(POLICIES, &forbid("first", "Webhook")).await?.admitted()?;
    fleet.client.enforced(&[("first", "Webhook")]).await?;
    slow.client()?.try_config_map("first").await?.refused(422, "no first here")?;
    slow.etcd_link()?.restore()
}

/// It sees neither the policy nor the new path for longer than a call could wait.
async fn a_replica_whose_watches_are_late_fails_no_write(
    fleet: &Fleet,
    follower: &Member,
) -> Result<()> {
    follower.link.delay_watches(Duration::from_secs(2));
    fleet.client.post(POLICIES, &forbid("second", "Webhook")).await?.admitted()?;
    fleet.client.until_refused("second", 422, "no second here").await?;
    follower.link.restore()
}

/// The follower has seen an edit and a deletion which the leader cannot register, and then doubts them.
async fn a_broken_watch_in_mid_change_fails_no_write(
    fleet: &Fleet,
    leader: &Member,
    follower: &Member,
) -> Result<()> {
    let client = &fleet.client;
    fleet.plane.apply(&list(&[forbid("edited", "Webhook"), forbid("deleted", "Webhook")])).await?;
    client.enforced(&[("edited", "Webhook"), ("deleted", "Webhook")]).await?;
    leader.link.throttle(Duration::from_secs(1), |it| it.path.contains("webhookconfigurations/"));
    let spec = json!({"spec": {"validations": forbidding("new")}});
    client.patch(&format!("{POLICIES}/edited"), &spec).await?.admitted()?;
    client.delete(&format!("{POLICIES}/deleted")).await?.admitted()?;
    client.until_refused("new", 422, "no new here").await?;
    client.until_admitted("deleted").await?;

    follower.link.cut().await;
    client.until_refused("edited", 422, "no edited here").await?;
    client.try_config_map("deleted").await?.refused(422, "no deleted here")?;
    client.try_config_map("valid").await?.admitted()?;

    follower.link.restore()?;
    client.until_admitted("edited").await?;
    leader.link.restore()?;
    client.enforced(&[("edited", "Webhook")]).await
}

async fn a_replica_that_is_behind_undoes_nothing(
    fleet: &Fleet,
    leader: &Member,
    follower: &Member,
) -> Result<()> {
    let client = &fleet.client;
    follower.link.cut().await;
    follower.link.restore()?;
    follower.link.throttle(Duration::from_secs(1), |it| it.path.ends_with("/admissionpolicies"));
    follower.server.process.wait_for_log("cannot follow admissionpolicies").await?;
    let optional = json!({
        "matchConstraints": {"resourceRules": [rule("", "serviceaccounts", &["CREATE"])]},
        "placement": "Webhook", "failurePolicy": "Ignore", "validations": forbidding("optional"),
    });
    fleet.plane.apply(&list(&[forbid("missed", "Webhook"), policy("optional", optional)])).await?;
    client.delete(&format!("{POLICIES}/second")).await?.admitted()?;
    client.enforced(&[("missed", "Webhook"), ("optional", "Webhook")]).await?;

    // It has been silent for too long to be awaited, and never allows in the name of what it lacks.
    client.try_config_map("first").await?.refused(422, "no first here")?;
    let unavailable = client.try_config_map("missed").await?;
    unavailable.refused(503, "policy missed has not reached this replica")?;
    assert_eq!(unavailable.body["details"]["retryAfterSeconds"], 1);
    let account = json!({"metadata": {"name": "a"}});
    let account = client.try_create("default", "serviceaccounts", &account).await?;
    ensure!(
        account.is_admitted() && account.warnings.concat().contains("optional has not reached")
    );

    leader.stop().await?;
    let polls =
        || follower.link.requests().iter().filter(|it| it.path.ends_with("policies")).count();
    let before = polls();
    eventually("longer than the election takes", || async {
        ensure!(polls() >= before + 4);
        Ok(())
    })
    .await?;
    ensure!(fleet.is_registered("missed").await? && !fleet.is_registered("second").await?);
    follower.link.restore()?;
    client.until("missed", (422, "no missed here"), &[(503, "has not reached")]).await?;
    // It answers for an edit ahead of its entry only once it has renewed its Lease and checked its copy.
    fleet.reconciled("recovered").await
}

/// Both edits make generation 2 of the same uid.
async fn a_restore_brings_the_stored_rule_back(fleet: &Fleet, replica: &Member) -> Result<()> {
    let (client, snapshot) = (&fleet.client, fleet.plane.snapshot_etcd()?);
    let edit = async |label| {
        let spec = json!({"spec": {"validations": forbidding(label)}});
        client.patch(&format!("{POLICIES}/first"), &spec).await?.admitted()
    };
    let lost = edit("lost").await?;
    client.until_refused("lost", 422, "no lost here").await?;
    replica.link.cut().await;
    fleet.plane.restore_etcd(&snapshot).await?;
    let kept = eventually("the CRD to be served", || edit("kept")).await?;
    assert_eq!(lost["metadata"]["generation"], kept["metadata"]["generation"]);
    replica.link.restore()?;
    client.enforced(&[("first", "Webhook")]).await?;
    for server in fleet.plane.api_servers() {
        server.client()?.until("kept", (422, "no kept here"), &[UNREACHABLE]).await?;
        server.client()?.until("lost", ADMITTED, &[]).await?;
    }
    Ok(())
}
