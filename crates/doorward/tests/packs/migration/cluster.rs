//! A cluster in which a README's commands can run. The test plays the Deployment controller and the kubelet.

use std::cell::RefCell;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use doorward_packs::BuiltIn;
use doorward_testbed::manual::Shell;
use doorward_testbed::{
    ADMISSION, Balancer, CHART, Client, ControlPlane, Identity, Server, Signal, eventually,
    fixtures, meanwhile,
};
use serde_json::Value;

use super::upstream::Upstream;

const DOORWARD: &str = env!("CARGO_BIN_EXE_doorward");

pub struct Cluster {
    pub client: Client,
    pub shell: Shell,
    pub upstream: Upstream,
    /// The last one serves. The others are shutting down, or have.
    replicas: RefCell<Vec<Rc<Server>>>,
    service: Balancer,
    account: PathBuf,
    pub plane: ControlPlane,
}

impl Cluster {
    /// Installs the chart with no pack, and runs a replica.
    pub async fn start() -> Result<Self> {
        let plane = ControlPlane::start().await?;
        let install = ["install", "doorward", CHART, "--namespace=doorward", "--create-namespace"];
        plane.helm(&install).await?.ok()?;
        let cluster = Self {
            client: Client::new(&plane)?,
            shell: Shell::new(&plane, DOORWARD, &["chart"]).await?,
            upstream: Upstream::serve(&plane).await?,
            replicas: RefCell::default(),
            service: Balancer::start(&[])?,
            account: plane
                .kubeconfig_for(&Identity::ServiceAccount("doorward", "doorward"))
                .await?,
            plane,
        };
        cluster.roll_out().await?;
        Ok(cluster)
    }

    /// Runs a block, which must succeed, and rolls out the Deployments that it changes.
    pub async fn run(&self, block: &str) -> Result<()> {
        println!("{block}");
        let script = async { self.shell.run(block).await?.ok().context(block.to_owned()) };
        meanwhile(script, || self.roll_out()).await.map(drop)
    }

    /// Enables a pack, with its check before and after. `policy` is the one that must refuse the check.
    pub async fn enable(&self, pack: &str, [enable, check]: [&str; 2], policy: &str) -> Result<()> {
        let early = self.shell.run(check).await?;
        ensure!(!early.success(), "the check passes without the pack: {early}");
        self.run(enable).await?;
        let replica = self.replica()?;
        for it in crate::load(BuiltIn::named(pack).unwrap()).policy_set().policies() {
            let name = format!("\"{}\"", it.policy.name);
            let is_logged = || async {
                let logs = replica.process.logs();
                let is_it = |line: &str| line.contains("is in force") && line.contains(&name);
                ensure!(logs.lines().any(is_it), "not yet");
                Ok(())
            };
            replica.process.wait_until(&format!("{name} to be in force"), is_logged).await?;
        }
        let labels = [&*format!("policy=\"{policy}\""), "outcome=\"denied\""];
        let denials = || replica.metric("doorward_decisions_total", &labels);
        let before = denials().await?;
        self.run(check).await?;
        ensure!(denials().await? > before, "the webhook did not refuse the check");
        Ok(())
    }

    /// Switches a pack off, and waits until no write depends on the webhook.
    pub async fn disable(&self, block: &str) -> Result<()> {
        self.run(block).await?;
        eventually("the pack to be gone", || async {
            for phase in ["mutating", "validating"] {
                let path = format!("{ADMISSION}/{phase}webhookconfigurations/doorward");
                let entries = self.client.get(&path).await?["webhooks"].to_string();
                ensure!(!entries.contains(r#""failurePolicy":"Fail""#), "{entries}");
            }
            Ok(())
        })
        .await
    }

    /// Runs the block after which Doorward may no longer list `resource`.
    pub async fn revoke(&self, block: &str, resource: &str) -> Result<()> {
        let may_list = format!(
            "kubectl auth can-i list {resource} --all-namespaces --as=system:serviceaccount:doorward:doorward"
        );
        self.shell.prints(&may_list, "yes").await?;
        self.run(block).await?;
        self.shell.until_prints(&may_list, "no").await
    }

    pub async fn roll_out(&self) -> Result<()> {
        let list = self.client.get("/apis/apps/v1/deployments").await?;
        let deployments = list["items"].as_array().unwrap();
        for deployment in deployments {
            let meta = &deployment["metadata"];
            if meta["generation"] == deployment["status"]["observedGeneration"] {
                continue;
            }
            let [namespace, name] = ["namespace", "name"].map(|key| meta[key].as_str().unwrap());
            if namespace == "doorward" {
                self.replace_replica(deployment).await?;
            } else {
                let peers =
                    deployments.iter().filter(|it| it["metadata"]["namespace"] == namespace);
                self.upstream.follow(peers);
            }
            let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}/status");
            self.client.patch(&path, &fixtures::rolled_out(deployment)).await?.admitted()?;
        }
        Ok(())
    }

    fn replica(&self) -> Result<Rc<Server>> {
        self.replicas.borrow().last().cloned().context("no replica")
    }

    /// Starts a replica with the Deployment's packs, and then stops the old one.
    async fn replace_replica(&self, deployment: &Value) -> Result<()> {
        let mut command = Command::new(DOORWARD);
        command.args(["serve", "--namespace=doorward", "--listen=127.0.0.1:0"]);
        command.args(["--handover-delay=1s", "--shutdown-delay=1s", "--lease-duration=6s"]);
        command.arg(format!("--register-url=https://{}", self.service.address()));
        command.arg("--kubeconfig").arg(&self.account);
        command.env("HOSTNAME", format!("doorward-{}", deployment["metadata"]["generation"]));
        let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array();
        for arg in args.unwrap().iter().filter_map(|it| it.as_str()?.strip_prefix("--pack=")) {
            let (pack, file) = arg.split_once("=/etc/doorward/packs/").context("not mounted")?;
            let files = self.client.get("/api/v1/namespaces/doorward/configmaps/doorward-packs");
            let path = self.plane.dir().join(file);
            std::fs::write(&path, files.await?["data"][file].as_str().context("no parameters")?)?;
            command.arg(format!("--pack={pack}={}", path.display()));
        }
        let (new, old) = (Server::spawn(&mut command).await?, self.replica().ok());
        if old.is_some() {
            new.ready().await?;
        }
        self.service.set_backends(&[new.address]);
        match old {
            Some(old) => old.process.signal(Signal::TERM)?,
            // The first replica is ready only once the API server has reached it.
            None => new.ready().await?,
        }
        self.replicas.borrow_mut().push(Rc::new(new));
        Ok(())
    }
}

/// The harness shows what is printed only if the test fails.
impl Drop for Cluster {
    fn drop(&mut self) {
        for (number, replica) in self.replicas.borrow().iter().enumerate() {
            println!("Replica {number}:\n{}", replica.process.logs());
        }
    }
}
