//! Doorward's Helm release in the cluster.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use doorward_testbed::{CHART, Installation, Output};
use serde_json::{Value, json};

use super::cluster::{Cluster, is_ready, wait};

#[derive(Clone, Copy, Debug)]
pub enum Helm {
    V3,
    V4,
}

pub struct Release {
    helm: Helm,
    values: Value,
}

impl Release {
    /// The chart's defaults, with the permission that the policy of [`super::load`] needs.
    pub fn new(helm: Helm) -> Self {
        let lookups = json!([{"apiGroups": [""], "resources": ["configmaps"]}]);
        Self { helm, values: json!({"rbac": {"lookups": lookups}}) }
    }

    /// Installs or upgrades with a merge patch of the values, and waits for the rollout to end.
    pub async fn set(&mut self, cluster: &Cluster<'_>, patch: &Value) -> Result<()> {
        json_patch::merge(&mut self.values, patch);
        let file = cluster.plane.dir().join("values.json");
        fs::write(&file, self.values.to_string())?;
        let upgrade = ["upgrade", "--install", "--create-namespace", "doorward", CHART, "--values"];
        self.helm(cluster, &[&upgrade[..], &[&file.to_string_lossy()]].concat()).await?.ok()?;
        rolled_out(cluster).await
    }

    pub async fn uninstall(&self, cluster: &Cluster<'_>) -> Result<()> {
        self.helm(cluster, &["uninstall", "doorward"]).await?.ok().map(drop)
    }

    async fn helm(&self, cluster: &Cluster<'_>, args: &[&str]) -> Result<Output> {
        let args = [args, &["--namespace=doorward"]].concat();
        match self.helm {
            Helm::V3 => cluster.plane.helm_3(&args).await,
            Helm::V4 => cluster.plane.helm(&args).await,
        }
    }
}

/// Doorward's pods, terminating ones too.
pub async fn pods(cluster: &Cluster<'_>) -> Result<Vec<Value>> {
    cluster.list("/api/v1/namespaces/doorward/pods").await
}

/// Waits until the Deployment's pods are the only ones, and are ready.
pub async fn rolled_out(cluster: &Cluster<'_>) -> Result<()> {
    wait("the rollout", || async {
        let deployment = cluster.client.get(Installation::DEPLOYMENT).await?;
        let (status, wanted) = (&deployment["status"], &deployment["spec"]["replicas"]);
        ensure!(status["observedGeneration"] == deployment["metadata"]["generation"], "{status}");
        let counts = ["replicas", "updatedReplicas", "availableReplicas"];
        ensure!(counts.iter().all(|it| status[it].as_u64().unwrap_or(0) == *wanted), "{status}");
        let pods = pods(cluster).await?;
        ensure!(
            *wanted == pods.len() && pods.iter().all(is_ready),
            "there are {} pods",
            pods.len()
        );
        Ok(())
    })
    .await
}

/// The nodes that have one of Doorward's pods.
pub async fn nodes_in_use(cluster: &Cluster<'_>) -> Result<usize> {
    let pods = pods(cluster).await?;
    Ok(BTreeSet::from_iter(pods.iter().map(|pod| pod["spec"]["nodeName"].as_str())).len())
}
