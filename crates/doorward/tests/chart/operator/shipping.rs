//! Each way to ship the rules, and the order of things within a release.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Cluster;

#[tokio::test]
async fn with_its_own_doorward_it_needs_no_crd_and_gets_only_its_lookups() -> Result<()> {
    let Some(cluster) = Cluster::start().await? else { return Ok(()) };
    releases_are_judged(&cluster, "helm", true).await?;
    assert!(!cluster.ok("kubectl get crds -oname").await?.contains("doorward"));

    let can_i =
        "kubectl auth can-i --as=system:serviceaccount:pools:pools-admission --list -n default";
    let granted = cluster.ok(can_i).await?;
    let is_doorwards = |line: &&str| {
        let own =
            ["admissionregistration.", "apiregistration.", "doorward.dev", "reviews.", "leases."];
        line.starts_with(['n', ' ', 'R']) || own.iter().any(|it| line.contains(it))
    };
    let others = granted.lines().filter(|it| !is_doorwards(it));
    let others = Vec::from_iter(others.map(|it| Vec::from_iter(it.split_whitespace()).join(" ")));
    let lookups = ["claims", "pools"]
        .map(|it| format!("address{it}.ipam.example.com [] [] [get list watch]"));
    assert_eq!(others, lookups);
    let log = cluster.kubelet.replica("pools-admission")?.process.logs();
    ensure!(!log.contains("\"ERROR\"") && !log.contains("forbidden"), "{log}");
    an_edited_pack_is_awaited_and_a_broken_one_changes_nothing(&cluster).await
}

async fn an_edited_pack_is_awaited_and_a_broken_one_changes_nothing(
    cluster: &Cluster,
) -> Result<()> {
    let replica = cluster.kubelet.replica("pools-admission")?.process.id();
    let edit = |change: &str| {
        format!(
            "sed -i '{change}' examples/operator/packs/address-pools/policies/claim.yaml
             helm upgrade pools examples/operator -n pools --reuse-values --set pools.default=null"
        )
    };
    let lost = || cluster.create("pools", "AddressClaim", "lost", json!({"pool": "none"}));
    cluster.ok(&edit("s/no AddressPool is called/nothing is called/")).await?;
    lost().await?.refused(422, "nothing is called none")?;
    cluster.fails(&edit("s/hasValue/hasValues/"), "post-upgrade").await?;
    ensure!(cluster.kubelet.job_log().contains("hasValues"), "{}", cluster.kubelet.job_log());
    let running = cluster.kubelet.replica("pools-admission")?;
    running.process.wait_for_log("the last good version").await?;
    assert_eq!(running.process.id(), replica);
    lost().await?.refused(422, "nothing is called none")
}

#[tokio::test]
async fn onto_the_clusters_doorward_it_fails_until_its_lookups_are_granted() -> Result<()> {
    let Some(cluster) = Cluster::start().await? else { return Ok(()) };
    cluster.install_doorward().await?;
    // No controller aggregates roles yet.
    let values = json!({"doorward": {"enabled": false, "wait": {"timeout": "10s"}}});
    cluster.fails(&cluster.release("./helm3", "pools", &values)?, "post-install").await?;
    let log = cluster.kubelet.job_log();
    let why = log.split_once("not in force after 10s:").unwrap().1;
    ensure!(why.contains("address-pools-pool: Forbidden"), "{log}");
    assert_eq!(cluster.pool("pools", "default").await?.code, 404);
    cluster.ok("./helm3 uninstall pools -n pools").await?;

    let Some(_controllers) = cluster.controllers()? else { return Ok(()) };
    releases_are_judged(&cluster, "./helm3", false).await
}

async fn releases_are_judged(cluster: &Cluster, helm: &str, is_own: bool) -> Result<()> {
    let release = |pools: Value, lease_time: &str| {
        let pack = json!({"address-pools": {"params": {"leaseTime": lease_time}}});
        cluster.release(
            helm,
            "pools",
            &json!({"pools": pools, "doorward": {"enabled": is_own, "packs": pack}}),
        )
    };
    let pool = |addresses: &str| json!({"addresses": [addresses]});
    cluster
        .fails(&release(json!({"default": pool("10.10.0.9-10.10.0.1")}), "2h")?, "must be a CIDR")
        .await?;
    assert_eq!(cluster.pool("pools", "default").await?.code, 404);

    cluster.ok(&release(json!({}), "2h")?).await?;
    let first = cluster.pool("pools", "default").await?.admitted()?;
    assert_eq!(first["spec"]["leaseTime"], "2h");
    cluster.check_rules("pools").await?;

    // A new object is judged by the rules of its own upgrade, and an old one is not made anew.
    cluster.ok(&release(json!({"extra": pool("10.11.0.0/24")}), "3h")?).await?;
    assert_eq!(cluster.pool("pools", "extra").await?.admitted()?["spec"]["leaseTime"], "3h");
    cluster.ok(&release(json!({"default": pool("10.10.0.0/23")}), "3h")?).await?;
    cluster.fails(&release(json!({"default": pool("10.10.0.0/15")}), "3h")?, "overlaps").await?;
    let last = cluster.pool("pools", "default").await?.admitted()?;
    assert_eq!(last["metadata"]["uid"], first["metadata"]["uid"]);
    assert_eq!(last["spec"]["addresses"], json!(["10.10.0.0/23"]));
    Ok(())
}
