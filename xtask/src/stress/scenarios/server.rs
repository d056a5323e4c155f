//! The server under stress, and what is asked of it in every scenario.

use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Identity, Relay, Webhook, eventually_within};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::calls::{Line, review};
use super::{Run, policy};

/// The longest timeout that a webhook can have.
pub const LONG: Duration = Duration::from_secs(30);

/// Under stress, other requests and probes must be answered within the kubelet's default timeout.
pub const PROMPT: Duration = Duration::from_secs(1);

/// Where a server's lookups go.
pub enum Cluster<'c> {
    /// It has none. The text is shell that sets its limits.
    None(&'c str),
    Behind {
        plane: &'c ControlPlane,
        link: &'c Relay,
        max_staleness: Duration,
    },
}

pub struct Server {
    pub webhook: Arc<Webhook>,
    folder: TempDir,
}

impl Server {
    pub async fn start(run: &Run, cluster: Cluster<'_>, policies: &[Value]) -> Result<Self> {
        // The clients in this process need as many sockets as the server does.
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;

        let folder = TempDir::new()?;
        write_policies(&folder, policies)?;
        let limits = if let Cluster::None(limits) = cluster { limits } else { "" };
        let mut command = Command::new("sh");
        command.arg("-ec").arg(format!("{limits}\nexec \"$0\" \"$@\"")).arg(&run.binary);
        command.args(["serve", "--policies"]).arg(folder.path().join("policies.yaml"));
        match cluster {
            Cluster::None(_) => {
                fs::write(
                    folder.path().join("state.yaml"),
                    "{apiVersion: v1, kind: Namespace, metadata: {name: default}}",
                )?;
                command.arg("--state").arg(folder.path().join("state.yaml"))
            }
            Cluster::Behind { plane, link, max_staleness } => command
                .arg(format!("--max-staleness={}s", max_staleness.as_secs()))
                .arg("--kubeconfig")
                .arg(plane.kubeconfig_via(link, &Identity::Admin).await?),
        };
        let webhook = Webhook::spawn(command).await?;
        webhook.ready().await?;
        Ok(Self { webhook: Arc::new(webhook), folder })
    }

    /// Waits until the server's one cache is warm, and younger than this many seconds.
    pub async fn until_cache_age_is_below(&self, seconds: f64) -> Result<()> {
        eventually_within(Duration::from_secs(450), "the cache to be warm", || async {
            ensure!(self.webhook.metric("doorward_cache_age_seconds", &[]).await? < seconds);
            Ok(())
        })
        .await
    }

    pub fn edit(&self, policies: &[Value]) -> Result<()> {
        write_policies(&self.folder, policies)
    }

    /// Runs `stress` under a memory cap. Meanwhile a bystander asks for health, and for a review without
    /// lookups, each on a new connection, and must be answered within `prompt`.
    pub async fn endure<T>(
        &self,
        run: &Run,
        cap_mib: u64,
        prompt: Duration,
        stress: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let ((stop, stopped), webhook) = (oneshot::channel::<()>(), Arc::clone(&self.webhook));
        // On a runtime of its own, or it would measure the queue in this process.
        let bystander = tokio::task::spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(stand_by(&webhook, stopped))
        });
        let watchdog = async {
            while self.peak_mib(cap_mib).is_ok() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        let outcome = tokio::select! {
            outcome = stress => outcome,
            () = watchdog => Err(anyhow::anyhow!("the server ended, or passed its memory cap")),
        };
        drop(stop);
        let (peak, outcome) = (self.peak_mib(cap_mib)?, outcome?);
        let (reviews, probes): (Vec<_>, Vec<_>) = bystander.await??.into_iter().unzip();
        println!("  peak RSS: {peak} MiB, under a cap of {cap_mib}");
        run.in_time("other reviews", reviews, prompt)?;
        run.in_time("health probes", probes, PROMPT)?;
        Ok(outcome)
    }

    /// In a full run, prints what the server still holds a while after the stress.
    pub async fn rest(&self, run: &Run) -> Result<()> {
        if run.is_full {
            for _ in 0..50 {
                Line::http1(&self.webhook).await?.ask(review("plain", json!({})), LONG).await?;
                sleep(Duration::from_millis(200)).await;
            }
            println!("  RSS 10 s later: {} MiB", self.webhook.process.usage()?.rss >> 20);
        }
        Ok(())
    }

    fn peak_mib(&self, cap: u64) -> Result<u64> {
        let peak = self.webhook.process.usage()?.peak_rss >> 20;
        ensure!(peak <= cap, "the server took {peak} MiB, past its cap of {cap}");
        Ok(peak)
    }
}

/// Replaces the file in one step, as the kubelet does.
fn write_policies(folder: &TempDir, policies: &[Value]) -> Result<()> {
    let plain = policy("plain", json!({"validations": [{"expression": "has(object.spec)"}]}));
    let documents: Vec<_> = policies.iter().chain([&plain]).map(Value::to_string).collect();
    let draft = folder.path().join("draft");
    fs::write(&draft, documents.join("\n"))?;
    Ok(fs::rename(draft, folder.path().join("policies.yaml"))?)
}

/// How long each review and each probe took.
async fn stand_by(
    webhook: &Webhook,
    mut stopped: oneshot::Receiver<()>,
) -> Result<Vec<(Duration, Duration)>> {
    let mut times = Vec::new();
    loop {
        let began = Instant::now();
        let answer = Line::http1(webhook).await?.ask(review("plain", json!({})), LONG).await?;
        ensure!(answer.code == 200, "a review without lookups got {answer:?}");
        let reviewed = Instant::now();
        ensure!(webhook.get("/readyz").await?.status() == 200, "the server turned unready");
        times.push((reviewed - began, reviewed.elapsed()));
        if tokio::time::timeout(Duration::from_millis(100), &mut stopped).await.is_ok() {
            return Ok(times);
        }
    }
}
