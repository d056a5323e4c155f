//! A policy's own `matchConditions`, for an entry or a placed policy.

use doorward_cel::{Code, Expected, Global, Guarded, Program, Scope, Variable};
use doorward_core::Policy;
use doorward_core::spec::NamedExpression;

use crate::conditions::named;
use crate::requests::MatchedRequests;

/// What the policies' own conditions may cost together, in one entry or placed policy. With
/// Doorward's, that is within Kubernetes' limits for one expression and for all.
pub(crate) const MAX_CONDITIONS_COST: u64 = 800_000;

/// What one condition should cost at most, so that several policies can share an entry.
const CONDITION_BUDGET: u64 = 100_000;

/// One of a policy's `matchConditions`, in a form on which the API server cannot fail.
pub(crate) struct Condition {
    pub(crate) name: String,
    pub(crate) guarded: Guarded,
    /// Whether it is the same for every request in a namespace.
    pub(crate) is_by_namespace: bool,
}

impl Condition {
    pub(crate) fn cost(&self) -> u64 {
        self.guarded.holds.cost().max(self.guarded.fails.cost())
    }

    /// For an entry: a condition that is false only where this one surely is.
    pub(crate) fn may_hold(&self) -> Option<NamedExpression> {
        let fails = &self.guarded.fails;
        (!fails.is_false()).then(|| named(&self.name, fails.not().text()))
    }
}

/// The `matchConditions` that the API server can evaluate. The others are left to the handler.
pub(crate) fn translate(policy: &Policy, requests: &MatchedRequests<'_>) -> Vec<Condition> {
    // A binding whose parameters are missing refuses before any condition is looked at.
    if policy.param_kind.is_some() {
        return Vec::new();
    }
    let mut cost_left = MAX_CONDITIONS_COST;
    let translate = |(index, Variable { name, program }): (usize, &Variable)| {
        let guarded = program.guarded(&[], requests, CONDITION_BUDGET);
        // A policy's own name for a condition could be one of Doorward's.
        let is_reserved = name.starts_with("doorward.dev/");
        let name =
            if is_reserved { format!("doorward.dev/condition-{index}") } else { name.clone() };
        let condition =
            Condition { name, guarded, is_by_namespace: program.reads_only_the_namespace() };
        cost_left = cost_left.checked_sub(condition.cost()).filter(|_| {
            is_accepted(&condition.guarded.holds) && is_accepted(&condition.guarded.fails)
        })?;
        Some(condition)
    };
    policy.conditions.iter().enumerate().filter_map(translate).collect()
}

/// Whether the API server's type checker takes a condition.
pub(crate) fn is_accepted(code: &Code) -> bool {
    let globals = [Global::Object, Global::OldObject, Global::Request];
    let scope =
        Scope { globals: &globals, authorizer: true, expected: Expected::Bool, ..Scope::default() };
    Program::compile(code.text(), &scope).is_ok_and(|program| program.is_portable())
}
