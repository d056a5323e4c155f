//! A real etcd and kube-apiserver for tests, and the faults to put them through.
//!
//! ```no_run
//! # async fn example() -> anyhow::Result<()> {
//! use doorward_testbed::{ControlPlane, Identity};
//!
//! let plane = ControlPlane::start().await?;
//! plane.apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").await?;
//!
//! let relay = plane.relay()?;
//! let kubeconfig = plane.kubeconfig_via(&relay, &Identity::Admin).await?;
//! relay.cut().await;
//! let output = plane.kubectl_as(&kubeconfig, &["get", "namespaces"]).await?;
//! assert!(!output.success());
//! # Ok(()) }
//! ```
//!
//! Every process started here dies with its guard, or with the test process if that goes first.

mod access;
mod api_server;
mod audit;
mod binaries;
mod certificates;
mod client;
mod control_plane;
pub mod crds;
mod differential;
mod etcd;
pub mod fixtures;
#[cfg(target_os = "linux")]
mod installation;
#[cfg(target_os = "linux")]
mod kubelet;
pub mod manual;
#[cfg(target_os = "linux")]
mod network;
mod policies;
mod ports;
mod process;
mod proxy;
mod server;
mod skip;
mod stub;
pub mod template;
mod tools;
mod traffic;
mod usage;
mod wait;
mod webhook;
pub mod workspace;

pub use access::Identity;
pub use api_server::ApiServer;
pub use audit::AuditLog;
pub use binaries::{Binaries, Version};
pub use certificates::{Authority, Certificate};
pub use client::{Answer, Client};
pub use control_plane::{Builder, ControlPlane};
pub use differential::{differences, seed, seeds};
pub use etcd::Snapshot;
#[cfg(target_os = "linux")]
pub use installation::{Installation, Replica};
#[cfg(target_os = "linux")]
pub use kubelet::{Kubelet, mount_config_maps};
#[cfg(target_os = "linux")]
pub use network::{Network, Pod, Service};
pub use policies::{ADMISSION, ADMITTED, Expected, POLICIES, UNREACHABLE};
pub use ports::free_port;
pub use process::{Output, Process, Signal, output_of, run};
pub use proxy::{Balancer, Relay, Request};
pub use server::{Server, TIMINGS};
use skip::skip;
pub use stub::{Call, Reply, Stub};
pub use traffic::Traffic;
pub use usage::Usage;
pub use wait::{WAIT_LIMIT, eventually, eventually_within, meanwhile};
pub use webhook::{Caller, Webhook, creation_review};

/// The folder of the Helm chart.
pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../chart");
