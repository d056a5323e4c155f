//! What the API server decides by itself under `Precheck` and `Snapshot`, with Doorward alive and dead.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{
    forbid, forbidding, kubernetes_policy, labelled, list, policy, rule,
};
use doorward_testbed::{
    ADMISSION, Answer, Client, ControlPlane, POLICIES, Signal, UNREACHABLE, eventually,
};
use serde_json::{Value, json};

use super::pair::example;
use crate::fleet::{Fleet, Member};

const TEAMS: &str = "/api/v1/namespaces/teams/configmaps";

async fn try_team(client: &Client, team: &str) -> Result<Answer> {
    let namespace = json!({"metadata": {"name": "trial", "labels": {"team": team}}});
    client.post("/api/v1/namespaces?dryRun=All", &namespace).await
}

async fn calls(replica: &Member) -> Result<f64> {
    replica.server.metric("doorward_reviews_total", &[]).await
}

async fn configuration(client: &Client) -> Result<Value> {
    client.get(&format!("{ADMISSION}/validatingwebhookconfigurations/doorward")).await
}

/// A policy for Secrets, whose snapshot has one field of the ConfigMaps in `teams`.
fn with_snapshot(name: &str) -> Value {
    policy(
        name,
        json!({
            "matchConstraints": {"resourceRules": [rule("", "secrets", &["CREATE"])], "objectSelector": {"matchLabels": {name: "yes"}}},
            "lookups": [{"name": "teams", "apiVersion": "v1", "kind": "ConfigMap", "namespaces": ["teams"], "fields": ["data.note"], "consistency": "Snapshot"}],
            "validations": [{"expression": "lookups.teams.get('teams', 'large').?data.?note.orValue('') != request.name"}],
        }),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn valid_writes_need_no_replica_and_invalid_ones_never_pass() -> Result<()> {
    let fleet = Fleet::on(ControlPlane::start().await?).await?;
    let client = &fleet.client;
    client.post("/api/v1/namespaces", &labelled("teams", "any")).await?.admitted()?;
    for team in ["red", "gone"] {
        client
            .post(TEAMS, &json!({"metadata": {"name": team}, "data": {"private": "not copied"}}))
            .await?
            .admitted()?;
    }
    let mut with_field = policy("with-field", json!({"validations": forbidding("bad")}));
    with_field["spec"]["validations"][0]["fieldPath"] = "metadata.labels".into();
    fleet.plane.apply(&example("consistency/allowed-team.yaml")?).await?;
    fleet.plane.apply(&with_field.to_string()).await?;
    let [leader, follower] = fleet.leader_and_follower(&[]).await?;
    client.enforced(&[("allowed-team", "Precheck"), ("with-field", "Precheck")]).await?;

    let before = calls(&follower).await?;
    try_team(client, "red").await?.admitted()?;
    client.try_config_map("good").await?.admitted()?;
    ensure!(calls(&follower).await? == before, "a valid write made a call");
    try_team(client, "blue").await?.refused(422, "metadata.labels[team]: there is no such team")?;
    client.try_config_map("bad").await?.refused(422, "metadata.labels: no bad here")?;
    ensure!(!configuration(client).await?.to_string().contains("not copied"));

    the_copy_follows_the_objects(client).await?;
    what_does_not_fit_runs_in_the_webhook(&fleet).await?;
    a_new_leader_keeps_the_copy(&fleet, &leader, &follower).await?;

    follower.server.process.signal(Signal::KILL)?;
    follower.server.process.wait().await?;
    for team in ["red", "blue", "t19"] {
        try_team(client, team).await?.admitted()?;
    }
    client.try_config_map("good").await?.admitted()?;
    for answer in [try_team(client, "gone").await?, client.try_config_map("bad").await?] {
        answer.refused(UNREACHABLE.0, UNREACHABLE.1)?;
    }
    Ok(())
}

async fn the_copy_follows_the_objects(client: &Client) -> Result<()> {
    let generation = async || {
        anyhow::Ok(configuration(client).await?["metadata"]["generation"].as_u64().unwrap())
    };
    let (began, before) = (Instant::now(), generation().await?);
    client.post(TEAMS, &labelled("blue", "any")).await?.admitted()?;
    // The copy lacks it, so the handler is asked.
    try_team(client, "blue").await?.admitted()?;
    for number in 0..20 {
        client.post(TEAMS, &labelled(&format!("t{number}"), "any")).await?.admitted()?;
        tokio::time::sleep(Duration::from_millis(150)).await;
    }
    client.delete(&format!("{TEAMS}/gone")).await?.admitted()?;
    eventually("the copy to lose a team", || async {
        try_team(client, "gone").await?.refused(422, "no such team")
    })
    .await?;
    let writes = generation().await? - before;
    ensure!(writes <= began.elapsed().as_secs() + 1, "{writes} writes in {:?}", began.elapsed());
    Ok(())
}

async fn what_does_not_fit_runs_in_the_webhook(Fleet { client, plane, .. }: &Fleet) -> Result<()> {
    let note =
        |bytes: usize| json!({"metadata": {"name": "large"}, "data": {"note": "x".repeat(bytes)}});
    client.post(TEAMS, &note(95_000)).await?.admitted()?;
    plane.apply(&list(&["a", "b", "c"].map(with_snapshot))).await?;
    let message = client.condition("c", "Placed", "SnapshotTooLarge").await?;
    ensure!(message.contains("all of them share 256 KiB"), "{message}");
    client
        .enforced(&[
            ("a", "Precheck"),
            ("b", "Precheck"),
            ("c", "Webhook"),
            ("allowed-team", "Precheck"),
        ])
        .await?;

    client.patch(&format!("{TEAMS}/large"), &note(100_000)).await?.admitted()?;
    ensure!(client.condition("a", "Placed", "SnapshotTooLarge").await?.contains("too long"));
    client.patch(&format!("{TEAMS}/large"), &note(1)).await?.admitted()?;
    client.condition("c", "Placed", "Precheck").await?;

    // A platform's limit on the configuration costs the snapshots, and holds no other policy back.
    let limit = json!({
        "matchConstraints": {"resourceRules": [rule("admissionregistration.k8s.io", "validatingwebhookconfigurations", &["UPDATE"])]},
        "validations": [{"expression": "!has(object.webhooks) || object.webhooks.all(w, !has(w.matchConditions) || w.matchConditions.all(c, size(c.expression) < 20000))", "message": "too large"}],
    });
    let limit = kubernetes_policy("limit", limit, Value::Null);
    plane.apply(&list(&limit)).await?;
    let (path, long) = (
        format!("{ADMISSION}/validatingwebhookconfigurations/doorward?dryRun=All"),
        format!("{:?} != ''", "x".repeat(20_000)),
    );
    eventually("the limit to hold", || async {
        let mut trial = configuration(client).await?;
        trial["webhooks"][0]["matchConditions"] = json!([{"name": "long", "expression": long}]);
        client.send("PUT", &path, &trial).await?.refused(422, "too large")
    })
    .await?;
    client.patch(&format!("{TEAMS}/large"), &note(30_000)).await?.admitted()?;
    plane.apply(&forbid("newcomer", "Webhook").to_string()).await?;
    client.enforced(&[("newcomer", "Webhook")]).await?;
    ensure!(
        client
            .condition("a", "Placed", "SnapshotTooLarge")
            .await?
            .contains("refuses the configuration")
    );
    client.patch(&format!("{TEAMS}/large"), &note(1)).await?.admitted()?;
    client.delete(&format!("{POLICIES}/newcomer")).await?.admitted()?;
    client.condition("allowed-team", "Placed", "Precheck").await.map(drop)
}

async fn a_new_leader_keeps_the_copy(
    fleet: &Fleet,
    leader: &Member,
    follower: &Member,
) -> Result<()> {
    let before = configuration(&fleet.client).await?;
    leader.stop().await?;
    follower.server.process.wait_for_log("became the leader").await?;
    fleet.client.delete(&format!("{POLICIES}/c")).await?.admitted()?;
    let unregistered = || async {
        ensure!(!fleet.is_registered("c").await?);
        Ok(())
    };
    eventually("the new leader to write", unregistered).await?;
    let generation = |it: &Value| it["metadata"]["generation"].as_u64().unwrap();
    ensure!(
        generation(&configuration(&fleet.client).await?) == generation(&before) + 1,
        "it wrote more than the removal"
    );
    Ok(())
}
