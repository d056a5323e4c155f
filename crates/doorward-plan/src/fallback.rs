//! What the API server cannot decide for a placed policy, and so leaves to the webhook.
//!
//! Those are the requests on which a `matchCondition` might fail, those on which an exception leaves a doubt,
//! and the cleanups that only the engine can judge. The placed policy passes them, and an entry of its own is called for
//! them. For a cleanup it is not called if every check surely passes.

use doorward_cel::{Code, EXPRESSION_COST_LIMIT, Guarded, Variable};
use doorward_core::spec::{FailurePolicy, Placement};
use doorward_core::{Binding, Check, Policy, Validation};
use serde_json::{Value, json};

use crate::cleanups::{Cleanups, terminating};
use crate::conditions::enclose;
use crate::requests::MatchedRequests;

/// What all of a policy's checks may cost together, where an entry's condition evaluates them.
const CHECKS_BUDGET: u64 = 200_000;

/// The name prefix of the variables that Doorward adds to a placed policy.
pub(crate) const VARIABLE_PREFIX: &str = "doorward_";

const WOULD_WAIT: &str = "the API server could not tell which removals of finalizers pass its checks, \
    so those would wait for the webhook; placement APIServer accepts that";
const ANNOTATION_CAN_FAIL: &str =
    "an audit annotation can fail, and the API server would then refuse the removal of a finalizer";
const TOO_COSTLY: &str =
    "it would cost the API server too much to tell which requests to leave to the webhook";

/// How a placed policy's validations treat cleanups.
pub(crate) struct CleanupRules {
    cleanups: Cleanups,
    conditions_see_cleanups: bool,
    /// True for the cleanups that the placed policy passes unchecked.
    deferred: Code,
    /// True for those of them that the webhook must judge.
    pub(crate) for_webhook: Code,
}

impl CleanupRules {
    /// `None` if the policy meets no cleanup.
    pub(crate) fn new(
        policy: &Policy,
        binding: &Binding,
        requests: &MatchedRequests<'_>,
    ) -> Result<Option<Self>, &'static str> {
        let Some(cleanups) =
            Cleanups::among(requests.rules).filter(|_| policy.semantics.spares_cleanups)
        else {
            return Ok(None);
        };
        let conditions_see_cleanups = policy.conditions_see_cleanups();
        let errors_refuse = policy.failure_policy == FailurePolicy::Fail && binding.may_deny();
        let can_fail = |it: &Variable| !it.program.cannot_fail(&policy.variables, requests);
        if errors_refuse && policy.annotations.iter().any(can_fail) {
            return Err(ANNOTATION_CAN_FAIL);
        }
        let (mut undecidable, mut checks, mut may_be_excused) = (Vec::new(), Vec::new(), false);
        for (Validation { subject, .. }, guarded) in
            policy.validations.iter().zip(guarded_checks(policy, requests))
        {
            if subject.sees_cleanups || conditions_see_cleanups {
                undecidable.push(if subject.is_the_object {
                    Code::new("true")
                } else {
                    terminating()
                });
            }
            // The engine drops an error that follows an existing violation. CEL cannot catch one.
            if errors_refuse && may_be_excused && !subject.is_the_object {
                let partial = guarded.iter().filter(|it| !it.is_total);
                undecidable.extend(partial.map(|it| it.decided().not()));
            }
            may_be_excused |= subject.is_the_object;
            checks.extend(guarded);
        }
        undecidable.dedup_by(|one, other| one.text() == other.text());
        let deferred = cleanups.inexact_or(&Code::any(undecidable));
        let is_complete = checks.iter().all(|it| it.is_complete);
        let passes = Code::all(checks.into_iter().map(|it| it.holds));
        let mut for_webhook = Code::all([deferred.clone(), passes.not()]);
        if !(deferred.is_false() || is_complete && fits(&for_webhook)) {
            if policy.placement != Placement::ApiServer {
                return Err(WOULD_WAIT);
            }
            for_webhook = if fits(&for_webhook) { for_webhook } else { deferred.clone() };
        }
        Ok(Some(Self { cleanups, conditions_see_cleanups, deferred, for_webhook }))
    }

    /// The variables that [`excused`](Self::excused) reads.
    pub(crate) fn variables(&self) -> Vec<Value> {
        let all = [("cleanup", self.cleanups.exact()), ("deferred", self.deferred.clone())];
        let used = all.into_iter().filter(|(_, code)| !code.is_false());
        used.map(|(name, code)| json!({"name": format!("{VARIABLE_PREFIX}{name}"), "expression": code.text()}))
            .collect()
    }

    /// A check of `validation` that also passes the cleanups which it must not deny.
    ///
    /// A rule that cannot tell the two objects apart either passes, or is an existing violation.
    pub(crate) fn excused(&self, validation: &Validation, check: &str) -> String {
        let variable = |name: &str| Code::new(format!("variables.{VARIABLE_PREFIX}{name}"));
        let is_alike = !(validation.subject.sees_cleanups || self.conditions_see_cleanups);
        let when = if validation.subject.is_the_object { Code::new("true") } else { terminating() };
        let existing = is_alike.then(|| Code::all([when, variable("cleanup")]));
        let deferred = (!self.deferred.is_false()).then(|| variable("deferred"));
        let terms = existing.into_iter().chain(deferred).chain([Code::new(enclose(check))]);
        Code::any(terms).text().to_owned()
    }
}

/// The checks of each validation, in a form that cannot fail.
pub(crate) fn guarded_checks(policy: &Policy, requests: &MatchedRequests<'_>) -> Vec<Vec<Guarded>> {
    let count = policy.validations.iter().map(|it| it.checks.len()).sum::<usize>();
    let budget = CHECKS_BUDGET / count.max(1) as u64;
    let guarded = |check: &Check| check.expression.guarded(&policy.variables, requests, budget);
    policy.validations.iter().map(|it| it.checks.iter().map(guarded).collect()).collect()
}

/// True for the requests that need the webhook, given that no condition is surely false.
pub(crate) fn condition<'c>(
    conditions: impl Iterator<Item = &'c Guarded>,
    others: impl Iterator<Item = Code>,
) -> Result<Option<Code>, &'static str> {
    let undecided = conditions.filter(|it| !it.is_total).map(|it| it.holds.not());
    let any = Code::any(undecided.chain(others));
    if fits(&any) { Ok((!any.is_false()).then_some(any)) } else { Err(TOO_COSTLY) }
}

fn fits(code: &Code) -> bool {
    code.cost() < EXPRESSION_COST_LIMIT && !code.is_too_long()
}
