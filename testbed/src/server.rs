//! A running `doorward serve`: its process, its health and its metrics.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::Response;
use serde_json::Value;
use tokio::net::TcpStream;

use crate::{Caller, ControlPlane, Process};

/// Shorter waits than the defaults. Nothing else differs from a real installation.
pub const TIMINGS: [&str; 3] = ["--handover-delay=3s", "--lease-duration=6s", "--ca-overlap=3s"];

/// One replica, however it was started.
pub struct Server {
    /// The process, for its logs and signals.
    pub process: Process,
    /// Where it serves admission.
    pub address: SocketAddr,
    /// Where it serves health and metrics.
    pub metrics_address: SocketAddr,
}

impl Server {
    /// Starts a replica on loopback that listens on `port`, and registers `called_port` as the admin.
    pub async fn registering(
        program: &str,
        plane: &ControlPlane,
        policies: &Path,
        ports: [u16; 2],
        extra: &[&str],
    ) -> Result<Self> {
        Self::registering_with(program, &plane.kubeconfig(), policies, ports, extra).await
    }

    /// [`Self::registering`] with any kubeconfig, such as one that leads through a relay.
    pub async fn registering_with(
        program: &str,
        kubeconfig: &Path,
        policies: &Path,
        [port, called_port]: [u16; 2],
        extra: &[&str],
    ) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(["serve", &format!("--listen=127.0.0.1:{port}")]).args(extra);
        command.args(TIMINGS).arg(format!("--register-url=https://127.0.0.1:{called_port}"));
        command.arg("--policies").arg(policies).arg("--kubeconfig").arg(kubeconfig);
        Self::spawn(&mut command).await
    }

    /// Runs a `serve` command with a metrics port, and waits until it listens.
    pub async fn spawn(command: &mut Command) -> Result<Self> {
        let process = Process::spawn(command.args(["--metrics-listen", "127.0.0.1:0"]))?;
        let listening = || async {
            let logs = process.logs();
            let mut lines =
                logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let line = lines
                .find(|line| line.get("message").is_some_and(|message| message == "listening"))
                .context("not yet")?;
            let address =
                |key| anyhow::Ok(line.get(key).and_then(Value::as_str).context(key)?.parse()?);
            Ok((address("listen")?, address("metrics_listen")?))
        };
        let (address, metrics_address) =
            process.wait_until("the webhook to listen", listening).await?;
        Ok(Self { process, address, metrics_address })
    }

    /// Waits until `/readyz` succeeds.
    pub async fn ready(&self) -> Result<()> {
        let ready = || async {
            ensure!(self.get("/readyz").await?.status().is_success(), "not ready");
            Ok(())
        };
        self.process.wait_until("the webhook to be ready", ready).await
    }

    /// Gets a path of the health and metrics port.
    pub async fn get(&self, path: &str) -> Result<Response<String>> {
        Caller::over(TcpStream::connect(self.metrics_address).await?)
            .await?
            .send("GET", path, Bytes::new())
            .await
    }

    async fn metrics(&self) -> Result<String> {
        let reply = tokio::time::timeout(Duration::from_secs(10), self.get("/metrics")).await??;
        ensure!(reply.status() == 200, "/metrics answered {}", reply.status());
        Ok(reply.into_body())
    }

    /// The sum of a metric's series whose lines hold all of `labels`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> Result<f64> {
        let metrics = self.metrics().await?;
        let is_wanted = |line: &&str| {
            line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' ']))
                && labels.iter().all(|label| line.contains(label))
        };
        metrics
            .lines()
            .filter(is_wanted)
            .map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?))
            .sum()
    }

    /// The value of one series, which must exist.
    pub async fn series(&self, series: &str) -> Result<f64> {
        let metrics = self.metrics().await?;
        let value = metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("no {series}"))?.parse()?)
    }

    /// Waits until a series has a value.
    pub async fn until_metric(&self, series: &str, wanted: f64) -> Result<()> {
        let reached = || async {
            let value = self.series(series).await?;
            ensure!(value == wanted, "it is {value}");
            Ok(())
        };
        self.process.wait_until(&format!("{series} to be {wanted}"), reached).await
    }
}
