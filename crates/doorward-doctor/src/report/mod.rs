//! What the doctor found. Serialized, it is the JSON report; displayed, the text one.

mod safe;
mod text;

use std::fmt;

use serde::Serialize;

pub use self::safe::{json_argument, kubectl_for, printable, word};
use crate::webhook::Phase;

/// The outcome of an examination. No text in it holds a control character but the line feed.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The most severe first.
    pub findings: Vec<Finding>,
    /// The checks that could not run.
    pub not_checked: Vec<NotChecked>,
    /// Every webhook of the cluster.
    pub webhooks: Vec<WebhookSummary>,
}

impl Report {
    /// Whether any finding has the severity `error`.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }
}

/// One thing that is wrong with one webhook.
#[derive(Debug, Clone, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Finding {
    pub id: Id,
    pub severity: Severity,
    pub configuration: String,
    pub webhook: String,
    /// What is wrong, in one line.
    pub message: String,
    /// What was seen, one observation to a line.
    pub evidence: String,
    /// Shell commands to paste, with advice as comments.
    pub fix: String,
}

impl Finding {
    pub(crate) fn seen(&mut self, observation: impl AsRef<str>) -> &mut Self {
        add_line(&mut self.evidence, &printable(observation.as_ref()));
        self
    }

    pub(crate) fn seen_all(&mut self, observations: impl Iterator<Item = String>) -> &mut Self {
        observations.fold(self, Self::seen)
    }

    /// Text from the cluster must go through [`word`] first.
    pub(crate) fn advise(&mut self, advice: impl fmt::Display) -> &mut Self {
        add_line(&mut self.fix, &format!("# {advice}"));
        self
    }

    /// Text from the cluster must go through [`word`] or [`json_argument`] first.
    pub(crate) fn run(&mut self, command: impl AsRef<str>) -> &mut Self {
        add_line(&mut self.fix, command.as_ref());
        self
    }
}

fn add_line(text: &mut String, line: &str) {
    if text.is_empty() {
        text.push_str(line);
    } else if text.lines().all(|known| known != line) {
        text.extend(["\n", line]);
    }
}

/// A check that could not run for one webhook.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct NotChecked {
    pub configuration: String,
    pub webhook: String,
    /// What was not checked, such as `certificate`.
    pub check: &'static str,
    pub reason: String,
}

/// One row of the report's table.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names say it")]
pub struct WebhookSummary {
    pub configuration: String,
    pub webhook: String,
    #[serde(rename = "type")]
    pub phase: Phase,
    /// `Fail` or `Ignore`.
    pub failure_policy: &'static str,
    pub health: Health,
    /// What happens to the cluster while it is down.
    pub if_down: String,
}

/// The summary of a webhook's findings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    /// It has a finding of severity `error`.
    Error,
    /// It has a finding of severity `warning`.
    Warning,
    /// Nothing was found, but some check could not run.
    NotChecked,
    /// Every check ran and found nothing.
    Healthy,
}

/// How much a finding matters, in rising order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing; often intended.
    Info,
    /// It is likely to do harm.
    Warning,
    /// It is doing harm, or its first outage cannot end without help.
    Error,
}

/// The kinds of finding. `docs/doctor.md` explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each is documented for users under its id")]
pub enum Id {
    ServiceMissing,
    NoEndpoints,
    Unreachable,
    TlsUntrusted,
    TlsWrongName,
    TlsExpired,
    TlsExpiring,
    BlocksOwnPods,
    BlocksEachOther,
    InterceptsLifeline,
    TimeoutBudget,
    Slow,
    FailingOpen,
    DropsFields,
    BadPatch,
    BadResponse,
    NotIdempotent,
    MutatesPodUpdates,
    MissesSubresource,
}

/// The name that a variant has in JSON.
pub(crate) fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
