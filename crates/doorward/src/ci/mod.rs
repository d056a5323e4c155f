//! Output for CI systems. Whatever users have written stays text in each format.

pub mod github;
pub mod junit;
pub mod sarif;

use std::collections::BTreeMap;

use doorward_core::ResultRecord;
use doorward_core::spec::ValidationAction;
use doorward_lint::{Finding, Severity};

/// A message about one place in a file.
pub struct Annotation {
    /// The finding's id, or the policy and its rule.
    pub rule: String,
    /// What that rule is about.
    pub description: String,
    pub severity: Severity,
    pub file: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub message: String,
}

impl From<&Finding> for Annotation {
    fn from(finding: &Finding) -> Self {
        let ((rule, _, description), diagnostic) = (finding.id.describe(), &finding.diagnostic);
        let (line, column) = diagnostic.position().unzip();
        Self {
            rule: rule.to_owned(),
            description: description.to_owned(),
            severity: finding.severity,
            file: diagnostic.file().to_owned(),
            line,
            column,
            message: diagnostic.message_with_help(),
        }
    }
}

impl Annotation {
    /// The annotation for how a rule came out, whose severity follows from what is done about that.
    pub fn of_result(
        result: &ResultRecord,
        message: String,
        file: String,
        line: Option<usize>,
    ) -> Self {
        let ResultRecord { policy, rule, actions, .. } = result;
        Self {
            rule: rule.as_ref().map_or(policy.to_string(), |rule| format!("{policy}/{rule}")),
            description: format!("The policy {policy}"),
            severity: match actions {
                _ if actions.contains(&ValidationAction::Deny) => Severity::Error,
                _ if actions.contains(&ValidationAction::Warn) => Severity::Warning,
                _ => Severity::Info,
            },
            file,
            line,
            column: None,
            message,
        }
    }
}

/// Each rule that the annotations name, with its description.
fn rules(annotations: &[Annotation]) -> BTreeMap<&str, &str> {
    annotations.iter().map(|it| (&*it.rule, &*it.description)).collect()
}
