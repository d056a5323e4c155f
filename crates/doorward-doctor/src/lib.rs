//! Finds the webhooks that hurt a cluster: facts, then pure checks, then findings.
//!
//! ```text
//! collect (reads) ─┬──────────────────────────────┬─> Facts ─> checks (no I/O) ─> Report
//!                  └─> probe (calls and dry runs) ┘
//! ```
//!
//! A fact that could not be read keeps the reason, so that a check reports "not checked"
//! and never "healthy".

mod checks;
mod collect;
mod conditions;
mod facts;
mod loss;
mod matching;
mod metrics;
mod probe;
mod reply;
mod report;
mod sample;
mod webhook;

use std::path::PathBuf;

use doorward_kube::Client;

pub use crate::report::{Finding, Health, Id, NotChecked, Report, Severity, WebhookSummary};
pub use crate::webhook::Phase;

/// How closely to examine a cluster, and how the user named it.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The `--kubeconfig` that the commands in fixes should carry.
    pub kubeconfig: Option<PathBuf>,
    /// The `--context` that they should carry.
    pub context: Option<String>,
    /// Whether to call the webhooks and send dry-run writes. Otherwise the doctor only reads.
    pub probe: bool,
}

/// The webhook configurations, on which everything else rests, could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot list the webhook configurations: {0}")]
pub struct Error(String);

/// Examines every admission webhook of a cluster. `progress` is told what is being done.
///
/// `client` must not retry: a 503 from the API server's proxy is the answer that a probe is after.
pub async fn examine(
    client: Client,
    options: &Options,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Report, Error> {
    progress("reading the cluster");
    let facts = collect::read(&client, options).await;
    let mut facts = facts.map_err(|reason| Error(report::printable(&reason)))?;
    if options.probe {
        facts.probes = Some(probe::run(&client, &facts, progress).await);
    }
    Ok(checks::run(&facts))
}
