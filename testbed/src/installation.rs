//! The chart installed with Helm, and replicas run as its Deployment says, each in a network of its own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::server::TIMINGS;
use crate::{
    CHART, Client, ControlPlane, Identity, Network, Pod, Process, Relay, Server, Service, Signal,
    workspace,
};

const METRICS_PORT: u16 = 9444;

/// A control plane with the chart installed, and no replica yet.
pub struct Installation {
    /// The control plane.
    pub plane: ControlPlane,
    /// A client with the admin's permissions.
    pub client: Client,
    /// The binary that the next replicas run.
    pub program: PathBuf,
    network: Network,
    service: Service,
    args: Vec<String>,
    account: String,
    kubeconfig: PathBuf,
}

/// A [`Server`] in a pod.
pub struct Replica {
    server: Server,
    /// The pod, for the faults of its network.
    pub pod: Pod,
}

impl Replica {
    pub(crate) fn new(process: Process, pod: Pod) -> Self {
        let [address, metrics_address] =
            [Installation::PORT, METRICS_PORT].map(|port| (pod.ip(), port).into());
        Self { server: Server { process, address, metrics_address }, pod }
    }
}

impl std::ops::Deref for Replica {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Installation {
    /// The port on which replicas serve admission.
    pub const PORT: u16 = 9443;

    /// The path of the chart's Deployment.
    pub const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/doorward/deployments/doorward";

    /// Starts a control plane, and installs the chart with Helm.
    pub async fn new(network: Network, program: impl Into<PathBuf>) -> Result<Self> {
        let plane = network.control_plane().start().await?;
        Self::on(plane, network, program).await
    }

    /// Installs the chart on a control plane that was built from [`Network::control_plane`].
    pub async fn on(
        plane: ControlPlane,
        network: Network,
        program: impl Into<PathBuf>,
    ) -> Result<Self> {
        let values = json!({"extraArgs": TIMINGS, "shutdownDelaySeconds": 3});
        let file = plane.dir().join("values.json");
        std::fs::write(&file, values.to_string())?;
        let install = ["install", "doorward", CHART, "--namespace=doorward", "--create-namespace"];
        plane.helm(&[&install[..], &["--values", &file.to_string_lossy()]].concat()).await?.ok()?;
        Self::existing(plane, network, program).await
    }

    /// [`Self::on`] for a control plane on which the chart's Deployment exists already.
    pub async fn existing(
        plane: ControlPlane,
        network: Network,
        program: impl Into<PathBuf>,
    ) -> Result<Self> {
        let deployment = plane.get(Self::DEPLOYMENT).await?;
        let pod = |field| deployment.pointer(&format!("/spec/template/spec/{field}"));
        let account = pod("serviceAccountName").and_then(Value::as_str).context("no account")?;
        Ok(Self {
            program: program.into(),
            args: serde_json::from_value(pod("containers/0/args").cloned().unwrap_or_default())?,
            kubeconfig: plane
                .kubeconfig_for(&Identity::ServiceAccount("doorward", account))
                .await?,
            account: account.to_owned(),
            client: Client::new(&plane)?,
            service: Service::new("doorward", "doorward", Self::PORT),
            plane,
            network,
        })
    }

    /// A pod with nothing running in it.
    pub async fn pod(&self, name: &str) -> Result<Pod> {
        self.network.pod(name).await
    }

    /// Runs a replica, which is no endpoint yet.
    pub fn run(&self, pod: Pod, extra: &[&str]) -> Result<Replica> {
        self.run_with(&self.kubeconfig, pod, extra)
    }

    /// A kubeconfig for the chart's account that leads through `relay`.
    pub async fn kubeconfig_via(&self, relay: &Relay) -> Result<PathBuf> {
        self.plane.kubeconfig_via(relay, &Identity::ServiceAccount("doorward", &self.account)).await
    }

    /// [`Self::run`] with another kubeconfig.
    pub fn run_with(&self, kubeconfig: &Path, pod: Pod, extra: &[&str]) -> Result<Replica> {
        let mut command = pod.command(&self.program);
        command.args(&self.args).args(extra).arg("--kubeconfig").arg(kubeconfig);
        let process = Process::spawn(command.env("HOSTNAME", pod.name()))?;
        Ok(Replica::new(process, pod))
    }

    /// Runs a replica, and makes it the only endpoint.
    pub async fn start(&self, name: &str) -> Result<Replica> {
        let replica = self.run(self.pod(name).await?, &[])?;
        self.publish(&[&replica]).await?;
        Ok(replica)
    }

    /// Replaces both replicas by new ones, one at a time, as a Deployment's rollout does.
    pub async fn roll_out(&self, replicas: &mut [Replica; 2]) -> Result<()> {
        for name in ["new-0", "new-1"] {
            let new = self.run(self.pod(name).await?, &[])?;
            self.publish(&[&replicas[0], &replicas[1], &new]).await?;
            let old = std::mem::replace(&mut replicas[0], new);
            // As in a cluster, the signal comes first and the endpoint goes a moment later.
            old.process.signal(Signal::TERM)?;
            self.publish(&replicas.each_ref()).await?;
            ensure!(old.process.wait().await?.success(), "{}", old.process.logs());
            replicas.swap(0, 1);
        }
        Ok(())
    }

    /// Does what the kubelet and the endpoint controller would: waits for readiness, then publishes.
    pub async fn publish(&self, replicas: &[&Replica]) -> Result<()> {
        for replica in replicas {
            replica.ready().await?;
        }
        let pods: Vec<&Pod> = replicas.iter().map(|replica| &replica.pod).collect();
        self.service.publish(&self.plane, &pods, &[]).await
    }

    /// Runs one of the commands in the manual, word for word.
    pub async fn run_documented(&self, start: &str) -> Result<()> {
        let manual = std::fs::read_to_string(workspace::root().join("docs/registration.md"))?;
        let line =
            manual.lines().find(|line| line.starts_with(start)).context("no such command")?;
        let words: Vec<&str> =
            line.split(' ').skip(1).map(|word| word.trim_matches('\'')).collect();
        self.plane.kubectl(&words).await?.ok().map(drop)
    }
}
