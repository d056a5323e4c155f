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
mod audit;
mod binaries;
mod certificates;
mod control_plane;
pub mod crds;
mod etcd;
#[cfg(target_os = "linux")]
mod network;
mod ports;
mod process;
mod relay;
mod skip;
mod stub;
mod tools;
mod usage;
mod wait;
mod webhook;

pub use access::Identity;
pub use audit::AuditLog;
pub use binaries::{Binaries, Version};
pub use certificates::{Authority, Certificate};
pub use control_plane::{Builder, ControlPlane};
#[cfg(target_os = "linux")]
pub use network::{Network, Pod, Service};
pub use ports::free_port;
pub use process::{Output, Process, Signal, run};
pub use relay::{Relay, Request};
use skip::skip;
pub use stub::{Call, Reply, Stub};
pub use usage::Usage;
pub use wait::{PATIENCE, eventually, eventually_within};
pub use webhook::{Caller, Webhook, creation_review};
