//! Finds the webhooks and policies that hurt a cluster: facts, then pure checks, then findings.
//!
//! ```text
//! collect (reads) ─┬──────────────────────────────┬─> Facts ─> checks (no I/O) ─> Report
//!                  └─> probe (calls and dry runs) ┘      └───> explain (one write) ──┘
//! ```
//!
//! A fact that could not be read keeps the reason, so that a check reports "not checked"
//! and never "healthy".

mod changes;
mod checks;
mod collect;
mod conditions;
mod explain;
mod facts;
mod loss;
mod matching;
mod metrics;
mod policy;
mod probe;
mod references;
mod refusal;
mod reply;
mod report;
mod request;
mod sample;
mod webhook;

use std::path::PathBuf;

use doorward_kube::Client;

pub use crate::explain::Question;
use crate::facts::Facts;
pub use crate::report::*;

/// How closely to examine a cluster, and how the user named it.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The `--kubeconfig` that the commands in fixes should carry.
    pub kubeconfig: Option<PathBuf>,
    /// The `--context` that they should carry.
    pub context: Option<String>,
    /// Whether to call the webhooks and send dry-run writes. Otherwise only the manifests to explain are sent.
    pub probe: bool,
    /// The findings that the user accepts.
    pub ignored: Vec<Ignored>,
}

/// Is told what is being done.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The webhook configurations, on which everything else rests, could not be read.
    #[error("cannot list the webhook configurations: {0}")]
    Configurations(String),
    /// A manifest cannot be sent.
    #[error(transparent)]
    Manifest(#[from] doorward_manifest::Diagnostic),
    /// An error message leads to nothing in this cluster.
    #[error("{0}")]
    Message(String),
}

/// Examines every admission webhook, conversion webhook and admission policy of a cluster.
///
/// `client` must not retry: a 503 from the API server's proxy is the answer that a probe is after.
pub async fn examine(
    client: &Client,
    options: &Options,
    progress: Progress<'_>,
) -> Result<Report, Error> {
    let mut facts = read(client, options, &[], progress).await?;
    if options.probe {
        facts.probes = Some(Box::pin(probe::run(client, &facts, &|_| true, progress)).await);
    }
    Ok(checks::run(&facts, options, &|_| true))
}

/// Answers a question about one write, and examines only the webhooks and policies that it is about.
pub async fn explain(
    client: &Client,
    options: &Options,
    question: &Question,
    progress: Progress<'_>,
) -> Result<Report, Error> {
    let mut facts = read(client, options, &question.groups(), progress).await?;
    let explanation = Box::pin(question.answer(client, &facts, progress)).await?;
    if options.probe {
        let is_wanted = |it: &webhook::Webhook| explanation.is_about(&it.as_affected());
        facts.probes = Some(Box::pin(probe::run(client, &facts, &is_wanted, progress)).await);
    }
    let report = checks::run(&facts, options, &|it| explanation.is_about(it));
    Ok(Report { explanation: Some(explanation), ..report })
}

async fn read(
    client: &Client,
    options: &Options,
    groups: &[&str],
    progress: Progress<'_>,
) -> Result<Facts, Error> {
    progress("reading the cluster");
    // Each stage is boxed, since together they would not fit a small stack.
    let facts = Box::pin(collect::read(&client.retrying_briefly(), options, groups)).await;
    facts.map_err(|reason| Error::Configurations(printable(&reason)))
}
