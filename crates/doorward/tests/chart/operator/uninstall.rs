//! In whichever order the release, the CRDs and the namespaces go, each deletion ends.

use anyhow::Result;
use doorward_testbed::Signal;
use serde_json::json;

use super::Cluster;

#[derive(Clone, Copy, Debug)]
enum Step {
    Release,
    ClaimsCrd,
    PoolsCrd,
    Namespaces,
}
use Step::{ClaimsCrd, Namespaces, PoolsCrd, Release};

/// A release whose namespace is gone cannot be uninstalled, since Helm keeps it there.
const ORDERS: [&[Step]; 5] = [
    &[Namespaces, PoolsCrd, ClaimsCrd],
    &[ClaimsCrd, Namespaces, PoolsCrd],
    &[PoolsCrd, Namespaces, ClaimsCrd],
    &[Release, Namespaces, ClaimsCrd, PoolsCrd],
    &[ClaimsCrd, PoolsCrd, Release, Namespaces],
];

#[tokio::test]
async fn with_its_own_doorward_nothing_stays_terminating() -> Result<()> {
    let Some(cluster) = Cluster::start().await? else { return Ok(()) };
    in_every_order(&cluster, true).await
}

#[tokio::test]
async fn on_the_clusters_doorward_nothing_stays_terminating() -> Result<()> {
    let Some(cluster) = Cluster::start().await? else { return Ok(()) };
    cluster.install_doorward().await?;
    in_every_order(&cluster, false).await
}

async fn in_every_order(cluster: &Cluster, is_own: bool) -> Result<()> {
    let Some(_controllers) = cluster.controllers()? else { return Ok(()) };
    let everywhere = json!({"address-pools": {"params": {"namespaces": []}}});
    let values = json!({"doorward": {"enabled": is_own, "packs": everywhere}});
    for order in ORDERS {
        println!("{order:?}");
        cluster.ok(&cluster.release("helm", "pools", &values)?).await?;
        cluster.ok("kubectl create namespace tenant").await?;
        let addresses = json!({"addresses": ["10.20.0.0/24"]});
        cluster.create("tenant", "AddressPool", "default", addresses).await?.admitted()?;
        for namespace in ["pools", "tenant"] {
            cluster
                .create(namespace, "AddressClaim", "web", json!({"pool": "default"}))
                .await?
                .admitted()?;
        }
        for step in order {
            take(cluster, *step).await?;
        }
        // What a release leaves outside its namespace would stand in the way of the next.
        let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterroles,clusterrolebindings,priorityclasses";
        cluster
            .ok(&format!("kubectl delete {kinds} -l doorward.dev/instance=pools-admission"))
            .await?;
    }
    Ok(())
}

async fn take(cluster: &Cluster, step: Step) -> Result<()> {
    let delete = async |what| cluster.ok(&format!("kubectl delete {what} --timeout=90s")).await;
    match step {
        Release => cluster.ok("helm uninstall pools -n pools").await?,
        PoolsCrd => delete("crd addresspools.ipam.example.com").await?,
        ClaimsCrd => {
            delete("crd addressclaims.ipam.example.com").await?;
            // Its lookup of claims is optional.
            let pool = "addresspools default -n tenant --dry-run=server";
            match cluster.pool("tenant", "default").await?.is_admitted() {
                true => delete(pool).await?,
                false => String::new(),
            }
        }
        Namespaces => {
            // The worst case: the namespace controller has come to the pods first.
            cluster
                .kubelet
                .replica("pools-admission")
                .iter()
                .try_for_each(|it| it.process.signal(Signal::KILL))?;
            delete("namespaces pools tenant").await?
        }
    };
    Ok(())
}
