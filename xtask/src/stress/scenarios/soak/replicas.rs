//! Registered replicas behind one balancer, each with its own link to both API servers.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{
    Balancer, ControlPlane, Identity, Relay, Server, Signal, eventually, free_port,
};

use super::BOUND;

pub struct Replica {
    pub server: Server,
    pub link: Relay,
}

pub struct Replicas<'r> {
    plane: &'r ControlPlane,
    program: String,
    no_files: PathBuf,
    balancer: &'r Balancer,
    serving: Vec<Replica>,
}

impl<'r> Replicas<'r> {
    pub async fn start(
        plane: &'r ControlPlane,
        balancer: &'r Balancer,
        program: String,
    ) -> Result<Self> {
        let no_files = plane.dir().join("no-files");
        std::fs::create_dir(&no_files)?;
        let mut replicas = Self { plane, program, no_files, balancer, serving: Vec::new() };
        replicas.add().await?;
        replicas.add().await?;
        Ok(replicas)
    }

    pub fn all(&self) -> &[Replica] {
        &self.serving
    }

    /// Starts a replica, and gives it connections once it is ready.
    pub async fn add(&mut self) -> Result<()> {
        let link = self.plane.relay()?;
        link.balance(self.plane.api_servers());
        let kubeconfig = self.plane.kubeconfig_via(&link, &Identity::Admin).await?;
        let ports = [free_port()?, self.balancer.address().port()];
        let flags = [&format!("--max-staleness={}s", BOUND.as_secs()), "--shutdown-delay=2s"];
        let server =
            Server::registering_with(&self.program, &kubeconfig, &self.no_files, ports, &flags)
                .await?;
        if self.serving.is_empty() {
            // The first is ready only after the API server has reached it.
            self.balancer.set_backends(&[server.address]);
        }
        server.ready().await?;
        self.put_back(Replica { server, link });
        Ok(())
    }

    /// Gives the leader, or a follower, no more new connections, and hands it over.
    pub async fn take(&mut self, leader: bool) -> Result<Replica> {
        let position = eventually("one leader", || async {
            let mut leads = Vec::new();
            for replica in &self.serving {
                leads.push(replica.server.series("doorward_leader").await? == 1.0);
            }
            ensure!(leads.iter().filter(|&&it| it).count() == 1, "{leads:?}");
            leads.iter().position(|&it| it == leader).context("no follower")
        });
        let position = position.await?;
        Ok(self.take_at(position))
    }

    pub fn take_at(&mut self, position: usize) -> Replica {
        let replica = self.serving.remove(position);
        self.publish();
        replica
    }

    pub fn put_back(&mut self, replica: Replica) {
        self.serving.push(replica);
        self.publish();
    }

    fn publish(&self) {
        let addresses: Vec<_> = self.serving.iter().map(|it| it.server.address).collect();
        self.balancer.set_backends(&addresses);
    }
}

impl Replica {
    pub async fn shut_down(self) -> Result<()> {
        self.server.process.signal(Signal::TERM)?;
        ensure!(self.server.process.wait().await?.success(), "{}", self.server.process.logs());
        Ok(())
    }
}
