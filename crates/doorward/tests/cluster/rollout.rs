//! Two replicas, while they are replaced and their CA is.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_testbed::fixtures::forbid;
use doorward_testbed::{
    Client, Installation, Network, Replica, Signal, Traffic, UNREACHABLE, eventually,
};
use serde_json::json;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_request_fails_while_replicas_and_certificates_change() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let cluster = Installation::new(network, crate::DOORWARD).await?;
    let client = &cluster.client;
    // A replica that drains must still make live reads.
    let mut policy = forbid("bad", "Webhook");
    policy["spec"]["lookups"] =
        json!([{"name": "live", "apiVersion": "v1", "kind": "Namespace", "consistency": "Strong"}]);
    let exists = json!({"expression": "lookups.live.get(request.namespace).hasValue()"});
    policy["spec"]["validations"] = json!([exists, policy["spec"]["validations"][0]]);
    cluster.plane.apply(&policy.to_string()).await?;
    let (first, second) = (cluster.pod("old-0").await?, cluster.pod("old-1").await?);
    let mut replicas = [cluster.run(first, &[])?, cluster.run(second, &[])?];
    cluster.publish(&replicas.each_ref()).await?;
    client.enforced(&[("bad", "Webhook")]).await?;
    client.until_refused("bad", 422, "no bad here").await?;
    let original = authorities(client).await?;
    assert_eq!(original.len(), 1, "two replicas that start at once make one CA");

    let traffic = Traffic::start(client, "bad");
    cluster.roll_out(&mut replicas).await?;
    ask_for_rotation(client).await?;
    let rotated = until_rotated(client, &original).await?;
    traffic.finish(2000).await?;
    for replica in &replicas {
        let denied = r#"doorward_reviews_total{phase="validate",verdict="denied"}"#;
        ensure!(replica.series(denied).await? > 0.0);
    }
    the_leader_dies_in_mid_rotation(&cluster, replicas, &rotated).await
}

async fn the_leader_dies_in_mid_rotation(
    cluster: &Installation,
    [first, second]: [Replica; 2],
    before: &[String],
) -> Result<()> {
    let client = &cluster.client;
    let leads = first.series("doorward_leader").await? == 1.0;
    let (leader, survivor) = if leads { (first, second) } else { (second, first) };
    ask_for_rotation(client).await?;
    let has_begun = || async {
        ensure!(authorities(client).await?.len() == 2);
        Ok(())
    };
    eventually("both CAs to be registered", has_begun).await?;
    leader.process.signal(Signal::KILL)?;
    let successor = cluster.run(cluster.pod("successor").await?, &[])?;
    cluster.publish(&[&survivor, &successor]).await?;
    until_rotated(client, before).await?;

    // Each is made the only endpoint, and has to be trusted on connections that are new.
    for (only, other) in [(&survivor, &successor), (&successor, &survivor)] {
        cluster.publish(&[only]).await?;
        other.pod.drop_port(Installation::PORT)?;
        client.until("bad", (422, "no bad here"), &[UNREACHABLE]).await?;
        other.pod.restore()?;
    }
    Ok(())
}

pub async fn ask_for_rotation(client: &Client) -> Result<()> {
    let request = json!({"metadata": {"annotations": {"doorward.dev/rotate": "now"}}});
    client
        .patch("/api/v1/namespaces/doorward/secrets/doorward-ca", &request)
        .await?
        .admitted()
        .map(drop)
}

/// Waits until one CA is registered, and it is a new one.
pub async fn until_rotated(client: &Client, before: &[String]) -> Result<Vec<String>> {
    eventually("the rotation to end", || async {
        let now = authorities(client).await?;
        ensure!(now.len() == 1 && now != before, "{} are registered", now.len());
        Ok(now)
    })
    .await
}

pub async fn authorities(client: &Client) -> Result<Vec<String>> {
    let webhooks = client.webhooks("validating").await?;
    let pem = BASE64_STANDARD.decode(webhooks[0]["clientConfig"]["caBundle"].as_str().unwrap())?;
    Ok(String::from_utf8(pem)?.split("BEGIN CERTIFICATE").skip(1).map(str::to_owned).collect())
}
