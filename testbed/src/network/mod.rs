//! A private network, in which the API server reaches webhooks through Services.
//!
//! ```text
//! the test and the API server (10.0.0.1) ─┬─ veth ─ pod (10.244.1.2)
//!                                         └─ veth ─ pod (10.244.2.2)
//! ```
//!
//! The test runs itself again under `unshare`, so the machine's own network is never changed.

mod pod;
mod service;

use std::env;
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU8, Ordering};

use anyhow::{Context, Result, ensure};

pub use self::pod::Pod;
pub use self::service::Service;
use crate::process::output_of;
use crate::{Binaries, Builder, ControlPlane, Process, Version};

/// Set for the run inside the namespace.
const INSIDE: &str = "DOORWARD_TESTBED_INSIDE";

const HOST_IP: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);

/// Proof that this process runs in a network namespace of its own.
#[derive(Debug)]
pub struct Network {
    version: Version,
    pods: AtomicU8,
}

impl Network {
    /// Runs the calling test again in a new network namespace. Call it first:
    ///
    /// ```no_run
    /// # async fn test() -> anyhow::Result<()> {
    /// let Some(network) = doorward_testbed::Network::enter().await? else { return Ok(()) };
    /// let plane = network.control_plane().start().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// The inner run gets `Some`. The outer run gets `None` once the inner one has passed, or,
    /// except in CI, after saying that this machine allows no namespaces.
    pub async fn enter() -> Result<Option<Self>> {
        Self::enter_with(Version::default()).await
    }

    /// [`Self::enter`] for another release of Kubernetes.
    pub async fn enter_with(version: Version) -> Result<Option<Self>> {
        if let Some(network) = Self::inside(version)? {
            return Ok(Some(network));
        }
        let test = std::thread::current().name().context("not a test's thread")?.to_owned();
        if let Err(error) = check_namespaces() {
            crate::skip(&error)?;
            return Ok(None);
        }
        let mut command = rerun(version).await?;
        let inner = Process::spawn(command.args(["--exact", &test, "--nocapture"]))?;
        let limit = 5 * crate::WAIT_LIMIT;
        let ended = || async { inner.exit_status().context("it still runs") };
        let status = crate::eventually_within(limit, &test, ended).await;
        let logs = inner.logs();
        println!("{logs}");
        ensure!(status?.success() && logs.contains(" 1 passed"), "{test} failed in its namespace");
        Ok(None)
    }

    /// For a program that is not a test: replaces it with itself in a new network namespace.
    pub async fn enter_program(version: Version) -> Result<Self> {
        if let Some(network) = Self::inside(version)? {
            return Ok(network);
        }
        check_namespaces()?;
        Err(rerun(version).await?.args(env::args_os().skip(1)).exec().into())
    }

    /// Whether this is the run inside the namespace.
    pub fn is_entered() -> bool {
        env::var_os(INSIDE).is_some()
    }

    /// Runs `ip` in the namespace. Spaces part its arguments.
    pub fn ip(&self, args: &str) -> Result<()> {
        ip(Command::new("ip"), args)
    }

    fn inside(version: Version) -> Result<Option<Self>> {
        if !Self::is_entered() {
            return Ok(None);
        }
        ip(Command::new("ip"), "link set lo up")?;
        ip(Command::new("ip"), &format!("address replace {HOST_IP}/32 dev lo"))?;
        Ok(Some(Self { version, pods: AtomicU8::new(0) }))
    }

    /// A control plane that pods can reach, and that routes Services to their endpoints.
    pub fn control_plane(&self) -> Builder {
        let mut builder = ControlPlane::builder().version(self.version);
        builder.ip = HOST_IP.into();
        builder.flag("--enable-aggregator-routing")
    }

    /// Makes a pod's network. The API server learns of it from [`Service::publish`].
    pub async fn pod(&self, name: &str) -> Result<Pod> {
        let earlier = self.pods.fetch_add(1, Ordering::SeqCst);
        Pod::new(name, earlier.checked_add(1).context("too many pods")?).await
    }
}

/// This program under `unshare`. Tools are installed first, as the namespace has no route out.
async fn rerun(version: Version) -> Result<Command> {
    Binaries::get(version).await?;
    // For an upgrade.
    Binaries::get(Version::default()).await?;
    if let Err(error) = Binaries::helm().await {
        eprintln!("Helm will be missing: {error:#}");
    }
    let mut command = unshare();
    command.arg(env::current_exe()?).env(INSIDE, "1");
    Ok(command)
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        command.arg("--map-root-user");
    }
    command.arg("--net");
    command
}

fn check_namespaces() -> Result<()> {
    let mut command = unshare();
    command.arg("ip");
    ip(command, "link add name left type veth peer name right")
        .context("network namespaces cannot be made here (they need unshare, nsenter and ip)")
}

fn ip(mut command: Command, args: &str) -> Result<()> {
    // Debian keeps `ip` outside an ordinary user's PATH.
    let path = format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap_or_default());
    output_of(command.env("PATH", path).args(args.split(' '))).map(drop)
}
