//! The condition `TypeChecked`, which carries lint's findings.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_lint::{Finding, Id, Report, Severity};

use super::Condition;

/// The result for each version of a policy that is an object, by its key.
pub type TypeChecks = BTreeMap<String, TypeCheck>;

/// What came of checking one version of a policy against the cluster's schemas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeCheck {
    /// It was checked.
    Done(Arc<Report>),
    /// The cluster's kinds could not be read, for this reason.
    Failed(String),
}

impl TypeCheck {
    /// What lint found.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let report = if let Self::Done(report) = self { Some(report) } else { None };
        report.into_iter().flat_map(|report| &report.findings)
    }

    /// False while a kind or a schema is missing, which may be about to be installed.
    pub fn is_settled(&self) -> bool {
        let is_missing =
            |it: &Finding| matches!(it.id, Id::UnknownResource | Id::UnknownKind | Id::NoSchema);
        matches!(self, Self::Done(_)) && !self.findings().any(is_missing)
    }

    pub(crate) fn condition(&self) -> Condition {
        if let Self::Failed(problem) = self {
            return Condition::unknown("CheckFailed", problem);
        }
        let mut findings: Vec<_> = self.findings().collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let message = findings.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        match findings.first().map(|finding| finding.severity) {
            None => Condition::yes("None", "lint finds nothing, by the cluster's schemas"),
            Some(Severity::Info) => Condition::unknown("NoSchema", message),
            Some(Severity::Warning) => Condition::yes("Warnings", message),
            Some(Severity::Error) => Condition::no("Errors", message),
        }
    }

    /// The condition `Enforced` of a policy none of whose rules names a served resource.
    pub(crate) fn matches_nothing(&self) -> Option<Condition> {
        let Self::Done(report) = self else { return None };
        let is_why = |it: &&Finding| matches!(it.id, Id::UnknownResource | Id::MatchesNothing);
        let why = self
            .findings()
            .find(is_why)
            .map(|it| format!(": {}", it.diagnostic))
            .unwrap_or_default();
        report.matches_nothing.then(|| {
            Condition::no(
                "MatchesNothing",
                format!("none of its rules matches a request that this cluster serves{why}"),
            )
        })
    }
}
