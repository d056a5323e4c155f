//! One kube-apiserver of a control plane.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Namespace;
use parking_lot::Mutex;
use serde_json::json;

use crate::access::Credentials;
use crate::{
    Balancer, Binaries, Builder, Caller, Client, Process, Signal, Usage, Version, free_port,
};

const WITH_KUBELETS: &[&str] = &[
    "--authorization-mode=Node,RBAC",
    "--enable-admission-plugins=NodeRestriction",
    "--client-ca-file=client-ca.crt",
    "--kubelet-client-certificate=client.crt",
    "--kubelet-client-key=client.key",
    "--kubelet-preferred-address-types=InternalIP",
];

const WITHOUT_KUBELETS: &[&str] = &[
    "--authorization-mode=RBAC",
    "--endpoint-reconciler-type=none",
    // No controller makes the `default` account that this plugin demands of pods.
    "--disable-admission-plugins=ServiceAccount",
];

/// A kube-apiserver that keeps its port when it restarts.
#[derive(Debug)]
pub struct ApiServer {
    process: Mutex<Option<Arc<Process>>>,
    binaries: Mutex<Binaries>,
    address: SocketAddr,
    kubeconfig: PathBuf,
    etcd: SocketAddr,
    etcd_link: Option<Balancer>,
    settings: Builder,
    /// The flags that it has gained since it was made.
    later_flags: Mutex<Vec<String>>,
    credentials: Arc<Credentials>,
}

impl ApiServer {
    /// Prepares a server, which does not run yet.
    pub(crate) fn new(
        settings: &Builder,
        binaries: &Binaries,
        credentials: &Arc<Credentials>,
        etcd: SocketAddr,
    ) -> Result<Self> {
        let address = SocketAddr::new(settings.ip, free_port()?);
        let etcd_link = (settings.api_servers > 1).then(|| Balancer::start(&[etcd])).transpose()?;
        let admin = json!({"token": credentials.admin_token});
        Ok(Self {
            process: Mutex::new(None),
            binaries: Mutex::new(binaries.clone()),
            address,
            kubeconfig: credentials.write_kubeconfig(address, &admin)?,
            etcd: etcd_link.as_ref().map_or(etcd, Balancer::address),
            etcd_link,
            settings: settings.clone(),
            later_flags: Mutex::default(),
            credentials: Arc::clone(credentials),
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A new client of this server for the admin.
    pub fn client(&self) -> Result<Client> {
        self.credentials.client(self.address).map(Client::from)
    }

    /// One connection as the admin, on which a request costs less than through a [`Client`].
    pub async fn connect(&self) -> Result<Caller> {
        let mut caller =
            Caller::trusting(&self.credentials.authority.bundle(), self.address).await?;
        caller.token = Some(self.credentials.admin_token.clone());
        Ok(caller)
    }

    /// The admin's kubeconfig file for this server.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.clone()
    }

    /// Its own link to etcd, to cut, freeze or delay. A lone server has none.
    pub fn etcd_link(&self) -> Result<&Balancer> {
        self.etcd_link.as_ref().context("a lone API server talks to etcd directly")
    }

    /// What it has logged since it last started.
    pub fn logs(&self) -> String {
        self.process.lock().as_ref().map(|process| process.logs()).unwrap_or_default()
    }

    /// What it has used since it last started.
    pub fn usage(&self) -> Result<Usage> {
        self.process.lock().as_ref().context("the API server is stopped")?.usage()
    }

    /// Kills it.
    pub fn stop(&self) {
        self.process.lock().take();
    }

    /// Lets it end in order, so that it takes its endpoint away. It waits a minute for open watches.
    pub async fn shut_down(&self) -> Result<()> {
        let process = self.process.lock().take().context("the API server is stopped")?;
        process.signal(Signal::TERM)?;
        process.wait().await.map(drop)
    }

    /// Starts it after [`Self::stop`], and waits until it is ready.
    pub async fn start(&self) -> Result<()> {
        let process = Arc::new(Process::spawn(&mut self.command())?);
        *self.process.lock() = Some(Arc::clone(&process));
        let client = self.credentials.client(self.address)?;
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

    /// Kills it and starts it again.
    pub async fn restart(&self) -> Result<()> {
        self.stop();
        self.start().await
    }

    /// Restarts it with one more flag.
    pub async fn restart_with(&self, flag: &str) -> Result<()> {
        self.later_flags.lock().push(flag.to_owned());
        self.restart().await
    }

    /// Restarts it with another release.
    pub async fn upgrade(&self, version: Version) -> Result<()> {
        let binaries = Binaries::get(version).await?;
        *self.binaries.lock() = binaries;
        self.restart().await
    }

    fn command(&self) -> Command {
        let binaries = self.binaries.lock();
        let mut command = Command::new(binaries.path("kube-apiserver"));
        command.current_dir(self.credentials.scratch.path());
        command.env("GOGC", self.settings.gogc.to_string());
        command.envs(self.settings.calls_over_http1.then_some(("DISABLE_HTTP2", "true")));
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        command.args([
            &format!("--etcd-servers=http://{}", self.etcd),
            &format!("--bind-address={}", self.address.ip()),
            &format!("--advertise-address={}", self.address.ip()),
            &format!("--secure-port={}", self.address.port()),
            "--tls-cert-file=apiserver.crt",
            "--tls-private-key-file=apiserver.key",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
        ]);
        command.args(if self.settings.kubelets.is_some() {
            WITH_KUBELETS
        } else {
            WITHOUT_KUBELETS
        });
        if binaries.minor() >= 34 {
            command.arg("--feature-gates=MutatingAdmissionPolicy=true");
            command.arg("--runtime-config=admissionregistration.k8s.io/v1beta1=true");
        }
        command.args(&self.settings.flags).args(&*self.later_flags.lock());
        command
    }
}
