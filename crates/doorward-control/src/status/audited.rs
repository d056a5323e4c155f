//! The condition `Audited`, and the count of violations.

use std::collections::BTreeMap;

use super::Condition;
use crate::PolicyObject;

/// What the last audit found of each version of a policy, by its key.
pub type Audits = BTreeMap<String, Audit>;

/// What an audit found of one policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Audit {
    /// How many of its results are `fail`.
    pub violations: u64,
    /// Why some objects were not judged, if any were not.
    pub problem: Option<String>,
}

/// The condition and the count, unless the policy is not audited. An outage never lowers the count.
pub(super) fn of(object: &PolicyObject, audits: &Audits) -> Option<(Condition, Option<u64>)> {
    let version = object.good.as_ref().filter(|it| it.active.policy.is_audited())?;
    let status = &object.observed.status;
    let complete = Condition::yes("Audited", "every stored object that it matches has been judged");
    // An earlier leader may have audited this version.
    let is_reported = status.last_good.as_ref() == version.last_good()
        && status.conditions.iter().any(|it| it.r#type == "Audited" && it.status == "True");
    Some(match audits.get(version.key()) {
        Some(Audit { violations, problem: None }) => (complete, Some(*violations)),
        Some(Audit { violations, problem: Some(problem) }) => {
            let found = Some(*violations).filter(|found| *found > 0);
            (Condition::no("Incomplete", problem), status.violations.max(found))
        }
        None if is_reported => (complete, status.violations),
        None => (
            Condition::unknown("Pending", "this version has not been audited yet"),
            status.violations,
        ),
    })
}
