//! etcd and kube-apiserver, with no kubelet.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Namespace;
use parking_lot::Mutex;
use rcgen::KeyPair;

use crate::etcd::Etcd;
use crate::process::Scratch;
use crate::{Authority, Binaries, Certificate, Process, Relay, Signal, Version, free_port};

const START_ATTEMPTS: usize = 5;

/// Values of `GOGC`. Collecting garbage less often than Go's default makes a start cheaper.
const RARE_COLLECTION: u32 = 300;
const USUAL_COLLECTION: u32 = 100;

/// The choices to make before a [`ControlPlane`] starts.
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    version: Version,
    flags: Vec<String>,
    gogc: u32,
    pub(crate) ip: IpAddr,
}

impl Builder {
    /// Runs another release of Kubernetes.
    pub fn version(mut self, version: Version) -> Self {
        self.version = version;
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
        let scratch = Scratch::new()?;
        let authority = Authority::new()?;
        let plane = ControlPlane {
            api_server: Mutex::new(None),
            etcd: Etcd::start(binaries, scratch.path()).await?,
            address: SocketAddr::new(self.ip, free_port()?),
            certificate: authority.issue(&[&self.ip.to_string(), "localhost"])?,
            admin_token: crate::access::random_token()?,
            authority,
            binaries: binaries.clone(),
            flags: self.flags.clone(),
            gogc: self.gogc,
            scratch,
        };
        plane.write_credentials()?;
        plane.start_api_server().await?;
        Ok(plane)
    }
}

/// A running etcd and kube-apiserver, with RBAC. Both stop when this is dropped.
///
/// It belongs to no async runtime, so tests may share one through a `static`.
#[derive(Debug)]
pub struct ControlPlane {
    api_server: Mutex<Option<Arc<Process>>>,
    etcd: Etcd,
    address: SocketAddr,
    certificate: Certificate,
    flags: Vec<String>,
    gogc: u32,
    pub(crate) admin_token: String,
    pub(crate) authority: Authority,
    pub(crate) binaries: Binaries,
    pub(crate) scratch: Scratch,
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
            flags: Vec::new(),
            gogc: RARE_COLLECTION,
            ip: Ipv4Addr::LOCALHOST.into(),
        }
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The authority that signed the API server's certificate. It can sign a webhook's too.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// The programs in use.
    pub fn binaries(&self) -> &Binaries {
        &self.binaries
    }

    /// A directory for the test's own files, removed with the control plane.
    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// Starts a relay to the API server. Clients reach it through [`Self::kubeconfig_via`].
    pub fn relay(&self) -> Result<Relay> {
        Relay::start(self.address, self.certificate.acceptor()?, self.authority.connector()?)
    }

    /// What the API server has logged since it last started.
    pub fn api_server_logs(&self) -> String {
        self.api_server.lock().as_ref().map(|process| process.logs()).unwrap_or_default()
    }

    /// Kills the API server.
    pub fn stop_api_server(&self) {
        self.api_server.lock().take();
    }

    /// Starts the API server on its old port, after [`Self::stop_api_server`].
    pub async fn start_api_server(&self) -> Result<()> {
        let process = Arc::new(Process::spawn(&mut self.api_server_command())?);
        *self.api_server.lock() = Some(Arc::clone(&process));
        let client = self.client()?;
        let ready = || async {
            let readyz = kube::core::Request::new("").get("readyz", &Default::default())?;
            client.request_text(readyz).await?;
            // The API server makes its namespaces in the background.
            let namespaces = kube::Api::<Namespace>::all(client.clone());
            for name in ["default", "kube-system", "kube-node-lease"] {
                namespaces.get(name).await?;
            }
            Ok(())
        };
        // Whoever won a race for the port might accept and never answer.
        let attempt = || async { tokio::time::timeout(Duration::from_secs(10), ready()).await? };
        process.wait_until("the API server is ready", attempt).await
    }

    /// Kills the API server and starts it again on the same port.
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

    /// Writes custom objects straight to etcd, a hundred times faster than the API would. Each must be
    /// whole, in its CRD's storage version. `plural` is the CRD's.
    pub async fn seed(
        &self,
        plural: &str,
        objects: impl IntoIterator<Item = serde_json::Value>,
    ) -> Result<()> {
        let entry = |object: serde_json::Value| {
            let text = |pointer| object.pointer(pointer).and_then(|value| value.as_str());
            let group = text("/apiVersion").and_then(|version| version.split('/').next());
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
        self.api_server.lock().as_ref().context("the API server is stopped")?.usage()
    }

    /// Suspends etcd. The API server stays up, with caches that no longer advance.
    pub fn freeze_etcd(&self) -> Result<()> {
        self.etcd.process.signal(Signal::STOP)
    }

    /// Resumes etcd.
    pub fn thaw_etcd(&self) -> Result<()> {
        self.etcd.process.signal(Signal::CONT)
    }

    fn write_credentials(&self) -> Result<()> {
        let signing_key = KeyPair::generate()?;
        self.scratch.write("accounts.key", signing_key.serialize_pem())?;
        self.scratch.write("accounts.pub", signing_key.public_key_pem())?;
        self.scratch.write("apiserver.crt", &self.certificate.pem)?;
        self.scratch.write("apiserver.key", &self.certificate.key)?;
        let admin = format!("{},admin,admin,system:masters\n", self.admin_token);
        self.scratch.write("tokens.csv", admin)?;
        self.write_admin_kubeconfig()
    }

    fn api_server_command(&self) -> Command {
        let mut command = Command::new(self.binaries.path("kube-apiserver"));
        command.current_dir(self.dir()).env("GOGC", self.gogc.to_string());
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        command.args([
            &format!("--etcd-servers={}", self.etcd.url()),
            &format!("--bind-address={}", self.address.ip()),
            &format!("--advertise-address={}", self.address.ip()),
            &format!("--secure-port={}", self.address.port()),
            "--tls-cert-file=apiserver.crt",
            "--tls-private-key-file=apiserver.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            "--endpoint-reconciler-type=none",
            // No controller makes the `default` account that this plugin demands of pods.
            "--disable-admission-plugins=ServiceAccount",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
        ]);
        if self.binaries.minor() >= 34 {
            command.arg("--feature-gates=MutatingAdmissionPolicy=true");
            command.arg("--runtime-config=admissionregistration.k8s.io/v1beta1=true");
        }
        command.args(&self.flags);
        command
    }
}
