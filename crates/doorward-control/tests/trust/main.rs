//! The Lease and the certificates, against a real API server.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test fails by panicking")]

mod files;
mod lease;
mod replica;
mod shared_ca;

use anyhow::{Context, Result};
use doorward_kube::Client;
use doorward_testbed::{ControlPlane, WAIT_LIMIT};
use tokio::sync::{OnceCell, watch};

/// The control plane that all tests share, with a new namespace in it.
async fn plane_with(namespace: &str) -> Result<&'static ControlPlane> {
    static PLANE: OnceCell<ControlPlane> = OnceCell::const_new();
    let plane = PLANE.get_or_try_init(ControlPlane::start).await?;
    plane.kubectl(&["create", "namespace", namespace]).await?.ok()?;
    Ok(plane)
}

async fn client(plane: &ControlPlane) -> Result<Client> {
    Ok(Client::connect(Some(&plane.kubeconfig()), None).await?)
}

async fn until<T: Clone>(
    what: &str,
    channel: &watch::Receiver<T>,
    holds: impl FnMut(&T) -> bool,
) -> Result<T> {
    let mut channel = channel.clone();
    let value = tokio::time::timeout(WAIT_LIMIT, channel.wait_for(holds)).await;
    Ok(value.with_context(|| format!("waiting for {what}"))??.clone())
}
