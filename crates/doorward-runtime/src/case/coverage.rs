//! Which rules the cases have both passed and broken.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_core::{Finding, PolicySet, RuleResult};

/// What the cases have shown of each rule, by its policy's name and its position.
#[derive(Default)]
pub struct Coverage(BTreeMap<(Arc<str>, usize), Rule>);

/// One validation.
pub struct Rule {
    /// Its policy.
    pub policy: Arc<str>,
    /// Its name, or else its position.
    pub name: String,
    /// Whether some case has passed it.
    pub is_passed: bool,
    /// Whether some case has broken it.
    pub is_broken: bool,
}

impl Coverage {
    /// Adds the rules of the policies that are in force for a case, and what it has shown of them.
    pub(super) fn add(&mut self, policies: &PolicySet, results: &[RuleResult]) {
        for policy in policies.policies().iter().map(|bound| &bound.policy) {
            for (position, validation) in policy.validations.iter().enumerate() {
                self.0.entry((Arc::clone(&policy.name), position)).or_insert_with(|| Rule {
                    policy: Arc::clone(&policy.name),
                    name: validation.name.clone(),
                    is_passed: false,
                    is_broken: false,
                });
            }
        }
        for result in results {
            let key = result.validation.map(|position| (Arc::clone(&result.policy.name), position));
            if let Some(rule) = key.and_then(|key| self.0.get_mut(&key)) {
                rule.is_passed |= matches!(result.finding, Finding::Pass);
                rule.is_broken |= result.violation().is_some();
            }
        }
    }

    /// Every rule, by policy.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.0.values()
    }
}
