//! Two replicas that share the calls, and the example policies.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use doorward_testbed::{Answer, Client, ControlPlane, eventually, workspace};
use serde_json::Value;

use crate::fleet::{Fleet, Member};

pub const INGRESSES: &str = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";
pub const LEDGER: &str = "/apis/coordination.k8s.io/v1/namespaces/doorward/leases/doorward-ledger";
pub const WRITERS: usize = 16;

pub struct Pair {
    pub fleet: Fleet,
    pub replicas: [Member; 2],
}

pub fn example(path: &str) -> Result<String> {
    Ok(std::fs::read_to_string(workspace::root().join("examples").join(path))?)
}

/// How many answers have each code.
pub fn codes(answers: &[Answer]) -> BTreeMap<u16, usize> {
    let mut counts = BTreeMap::new();
    answers.iter().for_each(|it| *counts.entry(it.code).or_default() += 1);
    counts
}

/// How many were admitted. The others must have this refusal.
pub fn winners(answers: &[Answer], code: u16, message: &str) -> Result<usize> {
    answers.iter().filter(|it| !it.is_admitted()).try_for_each(|it| it.refused(code, message))?;
    Ok(answers.iter().filter(|it| it.is_admitted()).count())
}

impl Pair {
    /// Each policy is its name and its text. The tests share two cores with the API server and are not
    /// about speed, so they choose the timeout.
    pub async fn start(policies: &[(&str, String)], timeout_seconds: u8) -> Result<Self> {
        let timeout = format!("\nspec:\n  timeoutSeconds: {timeout_seconds}\n");
        let texts = policies.iter().map(|(_, text)| text.replace("\nspec:\n", &timeout));
        let names = Vec::from_iter(policies.iter().map(|it| it.0));
        Self::with(&Vec::from_iter([example("crds.yaml")?].into_iter().chain(texts)), &names).await
    }

    /// Applies the manifests, and waits until the policies that are `ordered` say that they are.
    pub async fn with(manifests: &[String], ordered: &[&str]) -> Result<Self> {
        let fleet = Fleet::on(ControlPlane::builder().calling_over_http1().start().await?).await?;
        for manifest in manifests {
            fleet.plane.apply(manifest).await?;
        }
        let replicas = [fleet.start(&[], &[]).await?, fleet.start(&[], &[]).await?];
        let this = Self { fleet, replicas };
        this.call_both().await?;
        for name in ordered {
            this.client().enforced(&[(name, "Webhook")]).await?;
            this.client().condition(name, "Serializable", "Ledger").await?;
        }
        tokio::try_join!(this.replicas[0].server.ready(), this.replicas[1].server.ready())?;
        Ok(this)
    }

    pub fn client(&self) -> &Client {
        &self.fleet.client
    }

    pub async fn call_both(&self) -> Result<()> {
        self.fleet.call_all(&self.replicas).await
    }

    /// For each replica, how many verdicts the ledger has confirmed.
    pub async fn confirmed(&self) -> Result<[f64; 2]> {
        let of = async |it: &Member| {
            it.server.metric("doorward_ledger_checks_total", &["confirmed"]).await
        };
        Ok([of(&self.replicas[0]).await?, of(&self.replicas[1]).await?])
    }

    pub async fn ledger(&self) -> Result<Value> {
        let lease = self.client().get(LEDGER).await?;
        Ok(serde_json::from_str(
            lease["metadata"]["annotations"]["doorward.dev/ledger"].as_str().unwrap(),
        )?)
    }

    /// The names of the objects that have pending reservations.
    pub async fn reserved(&self) -> Result<Vec<String>> {
        let name = |it: &Value| it["write"]["name"].as_str().unwrap().to_owned();
        Ok(self.ledger().await?["pending"].as_array().unwrap().iter().map(name).collect())
    }

    pub async fn until_reserved(&self, name: &str) -> Result<()> {
        eventually(&format!("{name} to be reserved"), || async {
            ensure!(self.reserved().await?.iter().any(|it| it == name));
            Ok(())
        })
        .await
    }

    /// Every reservation ends long before its lifetime does, since each write was stored or can no longer be.
    pub async fn drained(&self) -> Result<()> {
        let is_empty = || async {
            let reserved = self.reserved().await?;
            ensure!(reserved.is_empty(), "{reserved:?}");
            Ok(())
        };
        doorward_testbed::eventually_within(
            std::time::Duration::from_secs(30),
            "the ledger to drain",
            is_empty,
        )
        .await
    }
}
