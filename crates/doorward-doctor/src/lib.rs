//! Finds the webhooks that hurt a cluster: facts, then pure checks, then findings.
//!
//! ```text
//! collect (reads) ─┬──────────────────────────────┬─> Facts ─> checks (no I/O) ─> Report
//!                  └─> probe (calls and dry runs) ┘
//! ```
//!
//! A fact that could not be had is kept with the reason, so that a check can say "not checked"
//! and is never tempted to say "healthy".

mod api;
mod certificate;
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

use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::api::Api;
pub use crate::report::{Finding, Health, Id, NotChecked, Report, Severity, WebhookSummary};
pub use crate::webhook::Phase;

/// Which cluster to examine, and how closely.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The kubeconfig file. Without one, the cluster is found as kubectl or a pod finds it.
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, if not its current one.
    pub context: Option<String>,
    /// Whether to call the webhooks and send dry-run writes. Otherwise the doctor only reads.
    pub probe: bool,
}

/// Why there is no report at all.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No usable kubeconfig was found.
    #[error("cannot find a cluster: {0}")]
    Kubeconfig(String),
    /// The webhook configurations, on which everything else rests, could not be read.
    #[error("cannot list the webhook configurations: {0}")]
    Configurations(String),
}

/// Examines every admission webhook of a cluster. `progress` is told what is being done.
pub async fn examine(options: &Options, progress: &(dyn Fn(&str) + Sync)) -> Result<Report, Error> {
    let api = connect(options).await.map_err(|error| Error::Kubeconfig(api::explain(&*error)))?;
    progress("reading the cluster");
    let mut facts = collect::read(&api, options)
        .await
        .map_err(|reason| Error::Configurations(report::printable(&reason)))?;
    if options.probe {
        facts.probes = Some(probe::run(&api, &facts, progress).await);
    }
    Ok(checks::run(&facts))
}

async fn connect(options: &Options) -> Result<Api, Box<dyn std::error::Error + Send + Sync>> {
    let choice = KubeConfigOptions { context: options.context.clone(), ..Default::default() };
    let mut config = match (&options.kubeconfig, &options.context) {
        (Some(path), _) => {
            kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &choice).await?
        }
        (None, Some(_)) => kube::Config::from_kubeconfig(&choice).await?,
        (None, None) => kube::Config::infer().await?,
    };
    // A 503 from the proxy is the very answer that a probe is after.
    config.default_retry = false;
    Ok(Api::new(config.try_into()?))
}
