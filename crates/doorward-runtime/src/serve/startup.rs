//! Loads the policies that a replica starts with, from its files and from the cluster's copy of them.

use std::sync::Arc;

use anyhow::{Context, Result};
use doorward_cluster::Connection;
use doorward_control::{STORED_FILES_TIMEOUT, read_sources};
use doorward_kube::Client;

use super::Options;
use super::reload::{Fingerprint, Held, keep_last_good};
use crate::{Diagnostics, Loaded};

pub(super) struct Startup {
    pub(super) loaded: Loaded,
    pub(super) file_errors: usize,
    /// The files as they were before they were read.
    pub(super) fingerprint: Option<Fingerprint>,
    pub(super) held: Option<Held>,
}

impl Startup {
    /// An error in the files is fatal unless the cluster has the last good version, since a replica that
    /// cannot start answers for no policy at all.
    ///
    /// The files may also have been edited since the copy was stored, or hold an edit that the replica
    /// before this one held back. A cluster that does not answer leaves such files as they are.
    pub(super) async fn load(options: &Options) -> Result<Self> {
        let fingerprint = Fingerprint::take(&options.sources);
        let (mut loaded, errors) = options.sources.read()?;
        let (sources, cluster) = (&mut loaded.sources, connect(options).await);
        // A pipe is never looked at again, so an edit in it would stay held back.
        let may_hold = fingerprint.is_some()
            && sources.policy_set().policies().iter().any(|it| !it.policy.lookups.is_empty());
        let stored = match (&cluster, &options.registration) {
            (Ok(Some(cluster)), Some(it)) if !errors.is_empty() => {
                read_sources(&cluster.client.retrying(), &it.instance, sources, None).await
            }
            (Ok(Some(cluster)), Some(it)) if may_hold => {
                read_sources(&cluster.client, &it.instance, sources, Some(STORED_FILES_TIMEOUT))
                    .await
            }
            _ => Ok(None),
        };
        let stored = stored.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot read the stored policy files");
            None
        });
        if !errors.is_empty() {
            let Some(stored) = &stored else { return Err(Diagnostics(errors).into()) };
            keep_last_good(sources, stored, &errors, &options.sources);
        }
        let cluster = cluster?;
        let held = match (&stored, &cluster) {
            (Some(stored), Some(cluster)) if may_hold => Held::take(sources, stored, cluster),
            _ => None,
        };
        Ok(Self {
            loaded: Loaded { cluster, ..loaded },
            file_errors: errors.len(),
            fingerprint,
            held,
        })
    }
}

async fn connect(options: &Options) -> Result<Option<Arc<Connection>>> {
    if !options.sources.reads_cluster {
        return Ok(None);
    }
    let client = Client::connect(options.kubeconfig.as_deref(), options.context.as_deref()).await;
    let client = client.context("serve needs a cluster, or --state in place of one")?;
    Ok(Some(Connection::new(client, Some(options.max_staleness))))
}
