//! What the doctor found. Serialized, it is the JSON report; displayed, the full text one.

mod causes;
mod explanation;
mod finding;
mod fix;
mod html;
mod id;
mod safe;
mod summary;
mod text;
mod watch;

use std::fmt;

use serde::Serialize;

pub(crate) use self::causes::by_cause;
pub use self::explanation::{Explanation, Lead, Step, Verdict, Write};
pub use self::finding::{Affected, Finding, Impact, Severity};
pub use self::fix::Fix;
pub use self::id::{Id, Ignored};
pub use self::safe::word;
pub(crate) use self::safe::{json_argument, kubectl_for, printable};
pub use self::watch::{Event, Watch};

/// The outcome of an examination. No text in it holds a control character but the line feed.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// What is blocked now comes first, and then the most severe.
    pub findings: Vec<Finding>,
    /// Those that the user accepts.
    pub ignored: Vec<Finding>,
    /// The checks that could not run.
    pub not_checked: Vec<NotChecked>,
    /// The webhooks, each phase in the order of calling.
    pub webhooks: Vec<WebhookSummary>,
    /// The API server's own admission policies.
    pub policies: Vec<PolicySummary>,
    /// The answer to `--explain`. The lists then hold only what it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    /// Whether `--probe` was given.
    pub probed: bool,
    /// When the cluster was read, in RFC 3339.
    pub time: String,
    /// Such as `v1.34.3`; empty if unknown.
    pub kubernetes_version: String,
}

impl Report {
    /// Whether any finding has the severity `error`, or a write that is explained was refused.
    pub fn has_errors(&self) -> bool {
        let mut writes = self.explanation.iter().flat_map(|it| &it.writes);
        let mut errors = self.findings.iter().filter(|it| it.severity == Severity::Error);
        errors.any(|it| self.is_to_the_point(it)) || writes.any(|write| write.refusal.is_some())
    }

    /// What only an outage would bring about is no answer to what became of a write.
    fn is_to_the_point(&self, finding: &Finding) -> bool {
        let is_about_writes = self.explanation.as_ref().is_some_and(|it| !it.writes.is_empty());
        !is_about_writes || finding.impact != Impact::AtRisk
    }

    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// Where in the path of a write a webhook or a policy acts, in that order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// A MutatingAdmissionPolicy.
    MutatingPolicy,
    /// A webhook that may change objects. They are called one after another.
    Mutating,
    /// A ValidatingAdmissionPolicy.
    ValidatingPolicy,
    /// A webhook that may not. They are called in parallel.
    Validating,
    /// The conversion webhook of a CRD.
    Conversion,
}

/// A check that could not run for one webhook or policy. For the whole cluster, the names are empty.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct NotChecked {
    pub configuration: String,
    pub webhook: String,
    /// What was not checked, such as `certificate`.
    pub check: &'static str,
    pub reason: String,
    /// Whether a read from the API server failed, so that a finding may be hidden.
    #[serde(skip)]
    pub(crate) is_unread: bool,
}

impl NotChecked {
    fn is_about(&self, affected: &Affected) -> bool {
        (&self.configuration, &self.webhook) == (&affected.configuration, &affected.webhook)
    }

    fn may_be_about(&self, affected: &Affected) -> bool {
        self.webhook.is_empty() || self.is_about(affected)
    }
}

/// One row of the report's table.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names say it")]
pub struct WebhookSummary {
    #[serde(flatten)]
    pub name: Affected,
    /// Its Service, or the host and port of its URL.
    pub server: String,
    /// `Fail` or `Ignore`.
    pub failure_policy: &'static str,
    pub timeout_seconds: u64,
    pub health: Health,
    /// What happens to the cluster while it is down.
    pub if_down: String,
    /// The sorts of write that it sees at least some of.
    pub intercepts: Vec<Activity>,
}

/// The same for an admission policy under one binding, or under none.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names say it")]
pub struct PolicySummary {
    #[serde(flatten)]
    pub name: Affected,
    pub failure_policy: &'static str,
    pub health: Health,
}

/// A sort of write that a cluster depends on, the most vital first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Activity {
    ApiServerStart,
    LeaderElection,
    NodeHeartbeats,
    NodeRegistration,
    Authentication,
    KubeSystem,
    Pods,
    Drains,
    Workloads,
    Services,
    Configuration,
    Namespaces,
    CustomResources,
}

/// The summary of a webhook's findings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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

/// The name that a variant has in JSON.
pub(crate) fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&name_of(self))
            }
        }
    )*};
}

display_as_in_json!(Health, Id, Impact, Phase, Severity, Verdict);

/// The first few of `items`, and how many more there are.
pub(crate) fn list_some(items: &[impl AsRef<str>], shown: usize) -> String {
    let first = items.iter().take(shown).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(shown) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
