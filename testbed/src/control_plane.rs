//! etcd and kube-apiserver, with no kubelet.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::access::Credentials;
use crate::etcd::{Etcd, Snapshot};
use crate::{ApiServer, Authority, Binaries, Certificate, Relay, Signal, Version};

const START_ATTEMPTS: usize = 5;

/// Values of `GOGC`. Collecting garbage less often than Go's default makes a start cheaper.
const RARE_COLLECTION: u32 = 300;
const USUAL_COLLECTION: u32 = 100;

/// The choices to make before a [`ControlPlane`] starts.
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    version: Version,
    pub(crate) api_servers: usize,
    pub(crate) flags: Vec<String>,
    pub(crate) gogc: u32,
    pub(crate) calls_over_http1: bool,
    pub(crate) ip: IpAddr,
    /// If there are kubelets, the CA of every client certificate, and the API server's own.
    pub(crate) kubelets: Option<(String, Certificate)>,
}

impl Builder {
    /// Runs another release of Kubernetes.
    pub fn version(mut self, version: Version) -> Self {
        self.version = version;
        self
    }

    /// Runs a second API server on the same etcd. Each then reaches etcd through a link of its own,
    /// which runs on the runtime that starts the control plane.
    pub fn two_api_servers(mut self) -> Self {
        self.api_servers = 2;
        self
    }

    /// Passes one more flag to kube-apiserver, such as `--request-timeout=5s`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Lets kube-apiserver collect garbage as often as in a real cluster, for measuring its speed.
    pub fn untuned(mut self) -> Self {
        self.gogc = USUAL_COLLECTION;
        self
    }

    /// Has kube-apiserver call a webhook on loopback as it calls a Service: with a connection for each call
    /// that is under way, which a balancer can spread over replicas.
    pub fn calling_over_http1(mut self) -> Self {
        self.calls_over_http1 = true;
        self
    }

    /// Sets kube-apiserver up for real nodes, which have their certificates from `clients`. The
    /// controller manager must then run too.
    pub fn for_kubelets(mut self, clients: &Authority) -> Result<Self> {
        self.kubelets =
            Some((clients.pem(), clients.issue_client("kube-apiserver", "system:masters")?));
        Ok(self.untuned())
    }

    /// Starts the control plane and waits until it is ready.
    pub async fn start(self) -> Result<ControlPlane> {
        let binaries = Binaries::get(self.version).await?;
        for _ in 1..START_ATTEMPTS {
            match self.start_once(&binaries).await {
                // Another process took a port between our choosing it and its use.
                Err(error) if format!("{error:#}").contains("address already in use") => {}
                outcome => return outcome,
            }
        }
        self.start_once(&binaries).await
    }

    async fn start_once(&self, binaries: &Binaries) -> Result<ControlPlane> {
        let credentials = Arc::new(Credentials::new(self.ip)?);
        if let Some((clients, own)) = &self.kubelets {
            credentials.scratch.write("client-ca.crt", clients)?;
            credentials.scratch.write("client.crt", &own.pem)?;
            credentials.scratch.write("client.key", &own.key)?;
        }
        let etcd = Etcd::start(binaries, credentials.scratch.path()).await?;
        let api_servers = (0..self.api_servers)
            .map(|_| ApiServer::new(self, binaries, &credentials, etcd.address))
            .collect::<Result<_>>()?;
        let plane = ControlPlane { api_servers, etcd, binaries: binaries.clone(), credentials };
        plane.start_api_server().await?;
        Ok(plane)
    }
}

/// A running etcd and kube-apiserver, with RBAC. Both stop when this is dropped.
///
/// With one API server it belongs to no async runtime, so tests may share it through a `static`.
/// With two, its clients, tools and relays use the first.
#[derive(Debug)]
pub struct ControlPlane {
    api_servers: Vec<ApiServer>,
    etcd: Etcd,
    pub(crate) binaries: Binaries,
    pub(crate) credentials: Arc<Credentials>,
}

impl ControlPlane {
    /// Starts the default release on loopback.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// Prepares a control plane with another release or more flags.
    pub fn builder() -> Builder {
        Builder {
            version: Version::default(),
            api_servers: 1,
            flags: Vec::new(),
            gogc: RARE_COLLECTION,
            calls_over_http1: false,
            ip: Ipv4Addr::LOCALHOST.into(),
            kubelets: None,
        }
    }

    /// Every API server.
    pub fn api_servers(&self) -> &[ApiServer] {
        &self.api_servers
    }

    /// The first API server at 0, and the second at 1.
    #[expect(clippy::indexing_slicing, reason = "a test knows how many it started")]
    pub fn api_server(&self, index: usize) -> &ApiServer {
        &self.api_servers[index]
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.api_server(0).address()
    }

    /// The authority that signed the API server's certificate. It can sign a webhook's too.
    pub fn authority(&self) -> &Authority {
        &self.credentials.authority
    }

    /// The programs in use.
    pub fn binaries(&self) -> &Binaries {
        &self.binaries
    }

    /// A directory for the test's own files, removed with the control plane.
    pub fn dir(&self) -> &Path {
        self.credentials.scratch.path()
    }

    /// Starts a relay to the API server. Clients reach it through [`Self::kubeconfig_via`].
    pub fn relay(&self) -> Result<Relay> {
        let acceptor = self.credentials.certificate.acceptor()?;
        Relay::start(self.address(), acceptor, self.authority().connector()?)
    }

    /// What the API server has logged since it last started.
    pub fn api_server_logs(&self) -> String {
        self.api_server(0).logs()
    }

    /// Kills every API server.
    pub fn stop_api_server(&self) {
        self.api_servers.iter().for_each(ApiServer::stop);
    }

    /// Starts every API server on its old port, after [`Self::stop_api_server`].
    pub async fn start_api_server(&self) -> Result<()> {
        // One at a time, since two new servers race to set the cluster up and the loser may exit.
        for server in &self.api_servers {
            server.start().await?;
        }
        Ok(())
    }

    /// Kills every API server and starts it again on the same port.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.stop_api_server();
        self.start_api_server().await
    }

    /// Restarts the API server without its history: every watch that resumes gets 410 Gone.
    pub async fn expire_watches(&self) -> Result<()> {
        self.stop_api_server();
        self.etcd.compact().await.context("compacting etcd")?;
        self.start_api_server().await
    }

    /// Copies all that etcd holds.
    pub fn snapshot_etcd(&self) -> Result<Snapshot> {
        self.etcd.snapshot()
    }

    /// Stops the API servers, takes etcd back to `snapshot`, revisions included, and starts them again.
    pub async fn restore_etcd(&self, snapshot: &Snapshot) -> Result<()> {
        self.stop_api_server();
        self.etcd.restore(snapshot).await.context("restoring etcd")?;
        self.start_api_server().await
    }

    /// Writes objects straight to etcd, a hundred times faster than the API would. Each must be whole, and
    /// of the core group or in its CRD's storage version.
    pub async fn seed(
        &self,
        plural: &str,
        objects: impl IntoIterator<Item = serde_json::Value>,
    ) -> Result<()> {
        let entry = |object: serde_json::Value| {
            let text = |pointer| object.pointer(pointer).and_then(|value| value.as_str());
            let group = text("/apiVersion").and_then(|version| Some(version.split_once('/')?.0));
            let steps = [
                Some("/registry"),
                group,
                Some(plural),
                text("/metadata/namespace"),
                text("/metadata/name"),
            ];
            (steps.into_iter().flatten().collect::<Vec<_>>().join("/"), object.to_string())
        };
        self.etcd.put_all(objects.into_iter().map(entry)).await
    }

    /// What the API server has used so far.
    pub fn api_server_usage(&self) -> Result<crate::Usage> {
        self.api_server(0).usage()
    }

    /// Suspends etcd. The API server stays up, with caches that no longer advance.
    pub fn freeze_etcd(&self) -> Result<()> {
        self.etcd.signal(Signal::STOP)
    }

    /// Resumes etcd.
    pub fn thaw_etcd(&self) -> Result<()> {
        self.etcd.signal(Signal::CONT)
    }
}
