//! The chart installed with Helm, and replicas run as its Deployment says, each in a network of its own.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{ControlPlane, Identity, Network, Pod, Process, Service};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::client::Client;

pub const DOORWARD: &str = env!("CARGO_BIN_EXE_doorward");
pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../chart");
pub const PORT: u16 = 9443;
const METRICS_PORT: u16 = 9444;

/// Shorter waits than the defaults. Nothing else differs from a real installation.
pub const TIMINGS: [&str; 3] = ["--handover-delay=3s", "--lease-duration=6s", "--ca-overlap=3s"];

pub struct Installation {
    pub plane: ControlPlane,
    pub client: Client,
    network: Network,
    service: Service,
    args: Vec<String>,
    kubeconfig: PathBuf,
}

pub struct Replica {
    pub process: Process,
    pub pod: Pod,
}

impl Installation {
    pub async fn new(network: Network) -> Result<Self> {
        let plane = network.control_plane().start().await?;
        let values = json!({"extraArgs": TIMINGS, "shutdownDelaySeconds": 3});
        let file = plane.dir().join("values.json");
        std::fs::write(&file, values.to_string())?;
        let install = ["install", "doorward", CHART, "--namespace=doorward", "--create-namespace"];
        plane.helm(&[&install[..], &["--values", file.to_str().unwrap()]].concat()).await?.ok()?;
        let deployment =
            plane.get("/apis/apps/v1/namespaces/doorward/deployments/doorward").await?;
        let pod = &deployment["spec"]["template"]["spec"];
        let account =
            Identity::ServiceAccount("doorward", pod["serviceAccountName"].as_str().unwrap());
        Ok(Self {
            args: serde_json::from_value(pod["containers"][0]["args"].clone())?,
            kubeconfig: plane.kubeconfig_for(&account).await?,
            client: Client::new(&plane)?,
            service: Service::new("doorward", "doorward", PORT),
            plane,
            network,
        })
    }

    pub async fn pod(&self, name: &str) -> Result<Pod> {
        self.network.pod(name).await
    }

    /// Runs a replica, which is no endpoint yet.
    pub fn run(&self, pod: Pod, extra: &[&str]) -> Result<Replica> {
        let mut command = pod.command(DOORWARD);
        command.args(&self.args).args(extra).arg("--kubeconfig").arg(&self.kubeconfig);
        Ok(Replica { process: Process::spawn(command.env("HOSTNAME", pod.name()))?, pod })
    }

    /// Runs a replica, and makes it the only endpoint.
    pub async fn start(&self, name: &str) -> Result<Replica> {
        let replica = self.run(self.pod(name).await?, &[])?;
        self.publish(&[&replica]).await?;
        Ok(replica)
    }

    /// Does what the kubelet and the endpoint controller would: waits for readiness, then publishes.
    pub async fn publish(&self, replicas: &[&Replica]) -> Result<()> {
        for replica in replicas {
            replica
                .process
                .wait_until("the replica to be ready", || replica.get("/readyz"))
                .await?;
        }
        let pods: Vec<&Pod> = replicas.iter().map(|replica| &replica.pod).collect();
        self.service.publish(&self.plane, &pods, &[]).await
    }

    /// Runs one of the commands in the manual, word for word.
    pub async fn run_documented(&self, start: &str) -> Result<()> {
        let manual = include_str!("../../../../docs/registration.md");
        let line =
            manual.lines().find(|line| line.starts_with(start)).context("no such command")?;
        let words: Vec<&str> =
            line.split(' ').skip(1).map(|word| word.trim_matches('\'')).collect();
        self.plane.kubectl(&words).await?.ok().map(drop)
    }
}

/// Gets a path of a replica's health and metrics port.
pub async fn get(address: (IpAddr, u16), path: &str) -> Result<String> {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.map(|_| reply)
    };
    let reply = tokio::time::timeout(Duration::from_secs(10), exchange).await??;
    ensure!(reply.contains(" 200 OK"), "{reply}");
    Ok(reply)
}

impl Replica {
    async fn get(&self, path: &str) -> Result<String> {
        get((self.pod.ip().into(), METRICS_PORT), path).await
    }

    /// The value of one series.
    pub async fn metric(&self, series: &str) -> Result<f64> {
        let metrics = self.get("/metrics").await?;
        let value = metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("no {series}"))?.parse()?)
    }

    pub async fn until_metric(&self, series: &str, wanted: f64) -> Result<()> {
        let reached = || async {
            let value = self.metric(series).await?;
            ensure!(value == wanted, "it is {value}");
            Ok(())
        };
        self.process.wait_until(&format!("{series} to be {wanted}"), reached).await
    }
}
