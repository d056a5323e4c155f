//! Replicas of an earlier release, replaced one by one under steady writes.
//!
//! `cargo xtask upgrade` builds that release and names it in `DOORWARD_PREVIOUS`. Without the variable,
//! this build replaces itself.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{forbid, list};
use doorward_testbed::{ADMISSION, Installation, Network, Traffic};
use serde_json::Value;

use crate::DOORWARD;

const POLICIES: [(&str, &str); 2] = [("called", "Webhook"), ("placed", "APIServer")];

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_upgrade_fails_no_write_and_keeps_the_ca() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let previous = std::env::var("DOORWARD_PREVIOUS").unwrap_or_else(|_| DOORWARD.to_owned());
    let mut cluster = Installation::new(network, previous).await?;
    let client = &cluster.client.clone();
    cluster.plane.apply(&list(&POLICIES.map(|(name, placement)| forbid(name, placement)))).await?;
    let (first, second) = (cluster.pod("old-0").await?, cluster.pod("old-1").await?);
    let mut replicas = [cluster.run(first, &[])?, cluster.run(second, &[])?];
    cluster.publish(&replicas.each_ref()).await?;
    client.enforced(&POLICIES).await?;
    for (name, _) in POLICIES {
        client.until_refused(name, 422, &format!("no {name} here")).await?;
    }
    let before = identity(&cluster).await?;

    let traffic = POLICIES.map(|(name, _)| Traffic::start(client, name));
    cluster.program = DOORWARD.into();
    cluster.roll_out(&mut replicas).await?;
    // This is placed by a new leader, which has by then been through all that the old one wrote.
    cluster.plane.apply(&forbid("later", "Auto").to_string()).await?;
    client.enforced(&[("later", "APIServer")]).await?;
    client.enforced(&POLICIES).await?;
    for traffic in traffic {
        traffic.finish(500).await?;
    }
    assert_eq!(identity(&cluster).await?, before);
    let path = &client.webhooks("validating").await?[0]["clientConfig"]["service"]["path"];
    ensure!(path.as_str().unwrap().rsplit('/').next().unwrap().len() > 64, "{path} has no token");
    Ok(())
}

/// What an upgrade must leave as it is: the CA, the entry's address and trust, and the placed policy.
async fn identity(Installation { client, .. }: &Installation) -> Result<[Value; 3]> {
    let mut secret = client.get("/api/v1/namespaces/doorward/secrets/doorward-ca").await?;
    let mut placed =
        client.get(&format!("{ADMISSION}/validatingadmissionpolicies/doorward-placed")).await?;
    let mut entries = client.webhooks("validating").await?;
    entries[0]["clientConfig"]["service"]["path"].take();
    Ok([secret["data"].take(), entries[0]["clientConfig"].take(), placed["metadata"]["uid"].take()])
}
