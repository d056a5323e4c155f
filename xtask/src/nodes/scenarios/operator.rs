//! `examples/operator`, whose pack is mounted by a real kubelet and awaited by a real Job.

use std::time::Instant;

use anyhow::{Result, ensure};
use doorward_testbed::manual::Shell;
use serde_json::json;

use crate::nodes::cluster::Cluster;
use crate::nodes::release::{Helm, Release};
use crate::workspace;

pub async fn run(cluster: &Cluster<'_>) -> Result<()> {
    let shell = Shell::new(&cluster.plane, &cluster.machine.program.to_string_lossy(), &[]).await?;
    for folder in ["chart", "examples"] {
        workspace::copy_tree(folder, shell.folder())?;
    }
    shell.run("helm dependency build examples/operator").await?.ok()?;
    ship(&shell, "with its own Doorward", "own", "").await?;
    Release::new(Helm::V4).set(cluster, &json!({})).await?;
    ship(&shell, "onto the cluster's Doorward", "shared", "--set doorward.enabled=false").await
}

async fn ship(shell: &Shell, way: &str, name: &str, flags: &str) -> Result<()> {
    let install = format!(
        "helm upgrade --install {name} examples/operator -n {name} --create-namespace {flags}"
    );
    let began = Instant::now();
    let refused = shell.run(&format!("{install} --set 'pools.default.addresses={{none}}'")).await?;
    ensure!(!refused.success() && refused.stdout.contains("must be a CIDR"), "{refused}");
    print!("  {way}: a bad pool was refused in {} s", began.elapsed().as_secs());

    shell.run(&format!("{install} --reset-values")).await?.ok()?;
    let lease_time =
        format!("kubectl -n {name} get addresspool default -ojsonpath={{.spec.leaseTime}}");
    shell.prints(&lease_time, "12h").await?;
    let claim = json!({"apiVersion": "ipam.example.com/v1", "kind": "AddressClaim", "metadata": {"name": "web"}, "spec": {"pool": "default"}});
    shell.run(&format!("echo '{claim}' | kubectl -n {name} create -f -")).await?.ok()?;

    let began = Instant::now();
    shell.run(&format!("kubectl delete namespace {name}")).await?.ok()?;
    println!(", and the namespace was deleted in {} s", began.elapsed().as_secs());
    Ok(())
}
