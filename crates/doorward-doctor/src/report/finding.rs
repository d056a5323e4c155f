//! One thing that is wrong, with the webhooks that it affects.

use std::fmt;

use serde::Serialize;

use super::{Fix, Id, Phase, printable};

/// One cause.
#[derive(Debug, Clone, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Finding {
    pub id: Id,
    pub severity: Severity,
    pub impact: Impact,
    /// Of the first that it affects.
    pub configuration: String,
    /// Likewise.
    pub webhook: String,
    pub affects: Vec<Affected>,
    /// What is wrong, in one line.
    pub message: String,
    /// What was seen, one observation to a line.
    pub evidence: String,
    pub fix: Fix,
    /// Findings that agree in this and in their id are one.
    #[serde(skip)]
    pub(crate) cause: String,
}

/// A webhook in its configuration, a CRD's conversion webhook, or a policy under a binding.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Affected {
    /// The configuration, the CRD or the policy.
    pub configuration: String,
    /// The webhook or the binding. Where there is none, it is the same as `configuration`.
    pub webhook: String,
    /// Which of these it is.
    #[serde(rename = "type")]
    pub phase: Phase,
}

impl fmt::Display for Affected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.configuration == self.webhook {
            return f.pad(&self.webhook);
        }
        f.pad(&format!("{}/{}", self.configuration, self.webhook))
    }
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

/// What a finding does to writes, in rising order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Impact {
    /// Nothing yet: it takes an outage, an upgrade or an expiry.
    AtRisk,
    /// They pass, but slowly, unchecked or damaged.
    Degraded,
    /// Some fail now.
    Blocked,
}

impl Finding {
    pub(crate) fn new(id: Id, severity: Severity, affected: Affected, message: &str) -> Self {
        Self {
            id,
            severity,
            impact: Impact::AtRisk,
            configuration: affected.configuration.clone(),
            webhook: affected.webhook.clone(),
            affects: vec![affected],
            message: printable(message),
            evidence: String::new(),
            fix: Fix::default(),
            cause: String::new(),
        }
    }

    pub(crate) fn has(&mut self, impact: Impact) -> &mut Self {
        self.impact = self.impact.max(impact);
        self
    }

    /// Makes it one with the findings of other webhooks that give the same cause.
    pub(crate) fn caused_by(&mut self, cause: impl fmt::Display) -> &mut Self {
        self.cause = cause.to_string();
        self
    }

    pub(crate) fn seen(&mut self, observation: impl AsRef<str>) -> &mut Self {
        let line = printable(observation.as_ref());
        if self.evidence.is_empty() {
            self.evidence = line;
        } else if self.evidence.lines().all(|known| known != line) {
            self.evidence.extend(["\n", &line]);
        }
        self
    }

    pub(crate) fn seen_all(&mut self, observations: impl IntoIterator<Item = String>) -> &mut Self {
        observations.into_iter().fold(self, Self::seen)
    }

    /// Text from the cluster must go through [`word`](super::word) first.
    pub(crate) fn advise(&mut self, advice: impl fmt::Display) -> &mut Self {
        self.fix.advise(advice.to_string());
        self
    }

    /// Adds a command that does what was last advised. Text from the cluster must go through
    /// [`word`](super::word) or [`json_argument`](super::json_argument) first.
    pub(crate) fn run(&mut self, command: String) -> &mut Self {
        self.fix.run(command);
        self
    }

    /// The same for a command that only shows more.
    pub(crate) fn inspect(&mut self, command: String) -> &mut Self {
        self.fix.inspect(command);
        self
    }
}
