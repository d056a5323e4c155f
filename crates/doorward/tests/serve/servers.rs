//! The bound holds whichever API server answers, and when etcd goes back in time.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::{
    Balancer, Client, ControlPlane, Identity, Version, Webhook, crds, eventually,
};
use serde_json::json;

use crate::examples::{DOORWARD, Examples, answer, export, lookup, policy, seed_slices, slice};

const BOUND: Duration = Duration::from_secs(3);
const SLICES: &str = "/apis/example.com/v1/namespaces/default/slices";

/// An Export's Slice must exist. By an index and with this many Slices, the cache confirms a denial.
fn needs_slice() -> String {
    let lookup =
        lookup("example.com/v1", "Slice", json!({"indexes": {"name": "[object.metadata.name]"}}));
    policy("probe", lookup, "lookups.l.by('name', object.spec.slice).size() == 1")
}

async fn with_slices(plane: ControlPlane) -> Result<ControlPlane> {
    plane.apply(&crds::schemaless("example.com/v1", "Slice", "Namespaced").to_string()).await?;
    seed_slices(&plane, 600).await.map(|()| plane)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_bound_holds_with_two_api_servers() -> Result<()> {
    for version in [Version::default(), Version::V1_24] {
        let plane = ControlPlane::builder().version(version).two_api_servers().start().await?;
        let plane = with_slices(plane).await?;
        watches_reach_a_server_without_etcd(&plane).await?;
        a_connections_server_loses_etcd(&plane).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_restore_removed_leaves_the_cache() -> Result<()> {
    let plane = with_slices(ControlPlane::start().await?).await?;
    let snapshot = plane.snapshot_etcd()?;
    plane.apply(&slice("lost")).await?;
    let examples = Examples::start(&plane, &Identity::Admin, Some(&needs_slice()), "3s").await?;
    examples.cache_has("lost").await?;

    examples.link.cut().await;
    let restored = Instant::now();
    plane.restore_etcd(&snapshot).await?;
    // The kind's watch cache starts, and then the revision passes its old value.
    let client = Client::new(&plane)?;
    client.get(&format!("{SLICES}?resourceVersion=0&limit=1")).await?;
    for number in 0..50 {
        client
            .post(SLICES, &serde_json::from_str(&slice(&format!("new-{number}")))?)
            .await?
            .admitted()?;
    }
    examples.link.restore()?;
    examples.cache_has("new-49").await?;
    refused_within_the_bound(&examples.webhook, "lost", restored).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_without_a_watch_cache_needs_no_second_list() -> Result<()> {
    let plane = ControlPlane::builder().flag("--watch-cache=false").start().await?;
    let plane = with_slices(plane).await?;
    let examples = Examples::start(&plane, &Identity::Admin, Some(&needs_slice()), "10s").await?;
    write_elsewhere(&plane, "first").await?;
    let watches = || examples.link.requests().iter().filter(|it| it.is_watch()).count();
    // One finds that there is no watch cache, and ends before a second ordinary one begins.
    eventually("three watches", || async {
        ensure!(watches() >= 3);
        Ok(())
    })
    .await?;
    assert_eq!(examples.ask("absent").await?.0, 422);
    let lists = examples.link.requests().iter().filter(|it| it.begins_a_list_of("slices")).count();
    assert_eq!(lists, 1);
    Ok(())
}

/// Moves the cluster's version past that of the Slices.
async fn write_elsewhere(plane: &ControlPlane, name: &str) -> Result<()> {
    let object = json!({"metadata": {"generateName": name}});
    let written =
        Client::new(plane)?.post("/api/v1/namespaces/default/configmaps", &object).await?;
    written.admitted().map(drop)
}

async fn watches_reach_a_server_without_etcd(plane: &ControlPlane) -> Result<()> {
    let (healthy, other) = (plane.api_server(0), plane.api_server(1));
    let link = plane.relay()?;
    link.split(other, healthy);
    let examples =
        Examples::behind((plane, link), &Identity::Admin, Some(&needs_slice()), "3s").await?;
    plane.apply(&slice("first")).await?;
    examples.cache_has("first").await?;
    write_elsewhere(plane, "split").await?;
    assert_eq!(examples.ask("absent").await?.0, 422);

    other.etcd_link()?.freeze();
    let client = Client::new(plane)?;
    client.delete(&format!("{SLICES}/seeded-0")).await?.admitted()?;
    let deleted = Instant::now();
    client.post(SLICES, &serde_json::from_str(&slice("unseen"))?).await?.admitted()?;
    assert_ne!(examples.ask("unseen").await?.0, 422, "denied on a stale cache");
    refused_within_the_bound(&examples.webhook, "seeded-0", deleted).await?;
    other.etcd_link()?.restore()
}

/// Through a TCP balancer Doorward speaks HTTP/2, with each watch on the connection of its heartbeats.
async fn a_connections_server_loses_etcd(plane: &ControlPlane) -> Result<()> {
    let (healthy, other) = (plane.api_server(0), plane.api_server(1));
    let balancer = Balancer::start(&[other.address()])?;
    let (kubeconfig, policies) = (plane.dir().join("balanced"), plane.dir().join("policy.yaml"));
    let direct = std::fs::read_to_string(healthy.kubeconfig())?;
    let [from, to] = [healthy.address(), balancer.address()].map(|it| it.to_string());
    std::fs::write(&kubeconfig, direct.replace(&from, &to))?;
    std::fs::write(&policies, needs_slice())?;
    let [kubeconfig, policies] = [&kubeconfig, &policies].map(|it| it.to_str().unwrap());
    let args = ["--kubeconfig", kubeconfig, "--policies", policies, "--max-staleness", "3s"];
    let webhook = Webhook::start(DOORWARD, &args).await?;
    webhook.until_metric("doorward_cache_objects{kind=\"example.com/v1 Slice\"}", 601.0).await?;
    write_elsewhere(plane, "balanced").await?;
    assert_eq!(answer(&webhook, &export("probe", "absent")).await?.0, 422);

    balancer.set_backends(&[healthy.address()]);
    other.etcd_link()?.freeze();
    Client::new(plane)?.delete(&format!("{SLICES}/seeded-1")).await?.admitted()?;
    refused_within_the_bound(&webhook, "seeded-1", Instant::now()).await?;
    webhook.until_metric("doorward_cache_objects{kind=\"example.com/v1 Slice\"}", 600.0).await
}

/// Asks until the answer is a denial. No call that began past the bound may be approved.
async fn refused_within_the_bound(webhook: &Webhook, slice: &str, gone_at: Instant) -> Result<()> {
    loop {
        let asked_after = gone_at.elapsed();
        ensure!(asked_after < doorward_testbed::WAIT_LIMIT, "never denied");
        match answer(webhook, &export("probe", slice)).await? {
            (200, _) => ensure!(asked_after < BOUND, "approved {asked_after:?} after it was gone"),
            (422, _) => return Ok(()),
            (code, message) => ensure!(code == 503, "{code}: {message}"),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
