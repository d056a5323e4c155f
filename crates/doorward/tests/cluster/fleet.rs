//! Replicas behind one URL, each with files and a link to the API server of its own.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use doorward_testbed::{
    Balancer, CHART, Client, ControlPlane, Identity, Relay, Server, Signal, eventually, free_port,
};
use serde_json::{Value, json};

pub struct Fleet {
    pub plane: ControlPlane,
    pub client: Client,
    pub balancer: Balancer,
}

pub struct Member {
    pub server: Server,
    pub link: Relay,
    pub folder: PathBuf,
}

impl Fleet {
    pub async fn on(plane: ControlPlane) -> Result<Self> {
        plane.apply(&fs::read_to_string(format!("{CHART}/crds/admissionpolicies.yaml"))?).await?;
        Ok(Self { client: Client::new(&plane)?, balancer: Balancer::start(&[])?, plane })
    }

    /// Starts a replica with these files, each a name and its text. It gets no calls yet.
    pub async fn start(&self, files: &[(&str, &str)], flags: &[&str]) -> Result<Member> {
        let (link, port) = (self.plane.relay()?, free_port()?);
        let folder = self.plane.dir().join(port.to_string());
        fs::create_dir_all(folder.join("policies"))?;
        for (name, text) in files {
            fs::write(folder.join("policies").join(name), text)?;
        }
        let kubeconfig = self.plane.kubeconfig_via(&link, &Identity::Admin).await?;
        // As in pods, every replica knows its files by the same path.
        let mut command = std::process::Command::new(crate::DOORWARD);
        command.current_dir(&folder).args(["serve", "--policies=policies"]).args(flags);
        command.arg(format!("--listen=127.0.0.1:{port}")).arg("--kubeconfig").arg(kubeconfig);
        command.arg(format!("--register-url=https://{}", self.balancer.address()));
        let server = Server::spawn(command.args(doorward_testbed::TIMINGS)).await?;
        Ok(Member { server, link, folder: folder.join("policies") })
    }

    /// Sends every call to `only`, and none over a connection to another.
    pub async fn call(&self, only: &Member) -> Result<()> {
        self.call_all(std::slice::from_ref(only)).await
    }

    /// Gives new connections to `members` in turn, and ends the open ones.
    pub async fn call_all(&self, members: &[Member]) -> Result<()> {
        self.balancer.set_backends(&Vec::from_iter(members.iter().map(|it| it.server.address)));
        self.balancer.cut().await;
        self.balancer.restore()
    }

    /// Starts a leader that gets no calls, and then a follower that gets them all.
    pub async fn leader_and_follower(&self, files: &[(&str, &str)]) -> Result<[Member; 2]> {
        let leader = self.start(files, &[]).await?;
        leader.server.process.wait_for_log("became the leader").await?;
        let follower = self.start(files, &[]).await?;
        self.call(&follower).await?;
        follower.server.until_metric("doorward_probation", 0.0).await?;
        follower.server.ready().await.map(|()| [leader, follower])
    }

    pub async fn is_registered(&self, policy: &str) -> Result<bool> {
        let entries = json!(self.client.webhooks("validating").await?);
        Ok(entries.to_string().contains(&format!("/{policy}/")))
    }

    /// Waits until the leader has reconciled all that came before, by the status of a new policy.
    pub async fn reconciled(&self, name: &str) -> Result<()> {
        self.plane.apply(&doorward_testbed::fixtures::forbid(name, "Auto").to_string()).await?;
        self.client.enforced(&[(name, "APIServer")]).await
    }
}

impl Member {
    pub fn write(&self, name: &str, policy: &Value) -> Result<()> {
        Ok(fs::write(self.folder.join(name), policy.to_string())?)
    }

    pub async fn until_reloaded(&self, times: usize) -> Result<()> {
        eventually("the files to be reloaded", || async {
            ensure!(
                self.server.process.logs().matches("reloaded the policy files").count() == times
            );
            Ok(())
        })
        .await
    }

    pub async fn stop(&self) -> Result<()> {
        self.server.process.signal(Signal::INT)?;
        self.server.process.wait().await.map(drop)
    }
}
