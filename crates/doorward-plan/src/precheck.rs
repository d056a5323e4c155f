//! A policy's validations as a condition of its entry, so that the API server admits what passes them by
//! itself and calls the webhook for the rest.

use std::sync::Arc;

use doorward_cel::{Code, Global, Precheck, PrecheckError, Rule, Snapshot};
use doorward_core::spec::{Consistency, Placement};
use doorward_core::{Lookup, Phase, Policy, Validation};

use crate::PolicyPhase;
use crate::match_conditions::is_accepted;
use crate::overrides::partition;
use crate::requests::MatchedRequests;

/// The name of the condition.
pub const PRECHECK: &str = "doorward.dev/precheck";

/// Why the objects of a policy's lookups are not in its precheck.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SnapshotError {
    /// They do not fit, for this reason.
    TooLarge(String),
    /// They cannot be read as the policy says, for this reason.
    Unusable(String),
}

/// A policy's precheck. It is `None` if it needs a [snapshot](PolicyPhase::precheck_with), which only the
/// leader has.
pub type PrecheckCondition = Option<Arc<str>>;

/// The precheck or why it can have none, if the policy's placement calls for one.
pub(crate) fn translate(
    policy: &Policy,
    requests: &MatchedRequests<'_>,
) -> Option<Result<PrecheckCondition, String>> {
    let is_snapshot = |it: &Lookup| it.consistency == Consistency::Snapshot;
    let needs_handler = |it: &Validation| {
        it.for_each.is_some()
            || !it.reason.is_kubernetes()
            || it.checks.iter().any(|it| it.field.is_some())
    };
    let is_wanted = match policy.placement {
        Placement::Precheck => true,
        Placement::Auto if policy.lookups.is_empty() => {
            policy.validations.iter().any(needs_handler)
        }
        Placement::Auto => policy.lookups.iter().any(is_snapshot),
        Placement::Webhook | Placement::ApiServer => false,
    };
    if !is_wanted || requests.phase != Phase::Validate || policy.semantics.webhook_only.is_some() {
        return None;
    }
    Some(match policy.lookups.iter().find(|it| !is_snapshot(it)) {
        Some(other) => Err(format!("its lookup {} is not a Snapshot", other.name)),
        None if !policy.annotations.is_empty() => Err("it has auditAnnotations".to_owned()),
        None if policy.deciding_programs().any(|it| it.reads(Global::NamespaceObject)) => {
            Err("it reads namespaceObject".to_owned())
        }
        None => without_objects(policy, requests),
    })
}

/// Empty snapshots show whether the expressions can be translated.
fn without_objects(
    policy: &Policy,
    requests: &MatchedRequests<'_>,
) -> Result<PrecheckCondition, String> {
    let empty = policy.lookups.iter().map(|it| it.snapshot(None, Vec::new()));
    let snapshots: Vec<_> = empty.collect::<Result<_, _>>()?;
    let code = condition(policy, requests, &snapshots).map_err(describe)?;
    match is_accepted(&code) {
        true => Ok(snapshots.is_empty().then(|| code.text().into())),
        false => Err("the API server would not accept its checks as a matchCondition".to_owned()),
    }
}

fn condition(
    policy: &Policy,
    requests: &MatchedRequests<'_>,
    snapshots: &[Snapshot],
) -> Result<Code, PrecheckError> {
    let rules = policy.validations.iter().map(|it| Rule {
        for_each: it.for_each.as_ref(),
        checks: it.checks.iter().map(|check| &check.expression).collect(),
    });
    let conditions = policy.conditions.iter().map(|it| &it.program).collect();
    Precheck {
        conditions,
        variables: &policy.variables,
        rules: rules.collect(),
        snapshots,
        requests,
        may_be_partial: policy.placement == Placement::Precheck,
    }
    .condition()
}

fn describe(error: PrecheckError) -> String {
    const CAN_FAIL: &str = "cannot be written so that it never fails in the API server";
    match error {
        PrecheckError::Condition(index) => format!("matchConditions[{index}] {CAN_FAIL}"),
        PrecheckError::Rule(index) => format!("validations[{index}] {CAN_FAIL}"),
        PrecheckError::TooLarge => "it is too long or too costly for a matchCondition".to_owned(),
    }
}

impl PolicyPhase {
    /// Whether it has a precheck that waits for the objects of its lookups.
    pub fn needs_snapshot(&self) -> bool {
        matches!(self.precheck, Some(Ok(None)))
    }

    /// The precheck with these objects in it, one snapshot for each lookup.
    pub fn precheck_with(&self, snapshots: &[Snapshot]) -> Result<Arc<str>, SnapshotError> {
        let requests = MatchedRequests::new(&self.rules, self.phase, self.naming());
        match condition(&self.policy, &requests, snapshots) {
            Ok(code) => Ok(code.text().into()),
            Err(PrecheckError::TooLarge) => Err(SnapshotError::TooLarge(
                "its snapshot is too long, or too costly to go through, for a matchCondition"
                    .to_owned(),
            )),
            Err(error) => Err(SnapshotError::Unusable(format!(
                "with the stored objects, {}",
                describe(error)
            ))),
        }
    }

    /// How many entries have a copy of its precheck. A named instance may have a twin of each.
    pub fn precheck_copies(&self) -> usize {
        partition(&self.binding, self.is_namespaced, |it| self.failure_policy(it)).len()
    }
}
