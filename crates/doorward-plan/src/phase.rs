//! What a policy does in one phase, and which requests that is for.

use std::sync::Arc;

use doorward_core::spec::{
    FailurePolicy, LabelSelector, NamedExpression, ResourceRule, SelectorOperator, SelectorTerm,
    ValidationAction,
};
use doorward_core::{Binding, Phase, Policy};
use serde_json::{Map, Value};

use crate::conditions::Naming;
use crate::{ActivePolicy, Member, TargetCluster, lifelines, portable, rules};

/// A policy's mutations, or its validations. Each is placed by itself.
pub struct PolicyPhase {
    /// The policy's name in entries' paths.
    pub member: Member,
    /// The phase.
    pub phase: Phase,
    pub(crate) policy: Arc<Policy>,
    /// The binding.
    pub binding: Arc<Binding>,
    /// What both the policy and the binding match, lifelines still included.
    rules: Vec<ResourceRule>,
    pub(crate) conditions: Vec<portable::Condition>,
    pub(crate) body: Result<Map<String, Value>, String>,
}

impl PolicyPhase {
    pub(crate) fn new(active: &ActivePolicy, phase: Phase) -> Self {
        let ActivePolicy { member, policy, binding, .. } = active;
        let ours = policy.constraints.resource_rules.iter();
        let theirs = &binding.resources.resource_rules;
        let narrow = |rule: &ResourceRule| match &theirs[..] {
            [] => vec![rules::normalised(rule.clone())],
            theirs => theirs.iter().filter_map(|other| rules::intersection(rule, other)).collect(),
        };
        let in_phase =
            |rule| if phase == Phase::Mutate { rules::without_delete(rule) } else { Some(rule) };
        let rules: Vec<_> = ours.flat_map(narrow).filter_map(in_phase).collect();
        let conditions = portable::conditions(policy, &rules);
        Self {
            member: member.clone(),
            phase,
            policy: Arc::clone(policy),
            binding: Arc::clone(binding),
            body: portable::body(policy, binding, phase, &rules, &conditions),
            conditions,
            rules,
        }
    }

    pub(crate) fn naming(&self) -> Naming {
        if self.policy.semantics.names_deleted_objects { Naming::ByObject } else { Naming::AsSent }
    }

    /// The policy's conditions that the API server can evaluate.
    pub(crate) fn own_conditions(&self) -> impl Iterator<Item = NamedExpression> {
        // A policy's own name for a condition could be one of Doorward's.
        self.conditions.iter().enumerate().map(|(index, it)| {
            let mut condition = it.condition.clone();
            if condition.name.starts_with("doorward.dev/") {
                condition.name = format!("doorward.dev/condition-{index}");
            }
            condition
        })
    }

    pub(crate) fn rules(&self, cluster: &TargetCluster) -> Vec<ResourceRule> {
        let lifelines = lifelines::resources(self.policy.include_lifelines);
        let without_lifelines = |rule| lifelines::remove(rule, &lifelines, &cluster.filter);
        self.rules.iter().flat_map(without_lifelines).collect()
    }

    pub(crate) fn excluded(&self) -> Vec<ResourceRule> {
        let both = [&self.policy.constraints, &self.binding.resources];
        let rules = both.into_iter().flat_map(|resources| &resources.exclude_resource_rules);
        rules.cloned().map(rules::normalised).collect()
    }

    /// The terms that a namespace must satisfy.
    pub(crate) fn namespace_terms(&self, cluster: &TargetCluster) -> Vec<SelectorTerm> {
        let both = [&self.policy.constraints, &self.binding.resources];
        let mut all: Vec<_> = both.iter().flat_map(|it| terms(&it.namespace_selector)).collect();
        all.extend((!self.policy.include_lifelines).then(|| lifelines::namespaces(cluster)));
        all.sort();
        all.dedup();
        all
    }

    /// The old object may satisfy one selector and the new object the other, so they cannot be joined.
    pub(crate) fn object_selector(&self) -> &LabelSelector {
        let ours = &self.policy.constraints.object_selector;
        if ours.is_empty() { &self.binding.resources.object_selector } else { ours }
    }

    /// A policy that could not deny must not block when Doorward is down.
    pub(crate) fn failure_policy(&self) -> FailurePolicy {
        let denies = self.binding.actions.contains(&ValidationAction::Deny);
        if denies || self.phase == Phase::Mutate {
            self.policy.failure_policy
        } else {
            FailurePolicy::Ignore
        }
    }
}

fn terms(selector: &LabelSelector) -> impl Iterator<Item = SelectorTerm> {
    let labels = selector.match_labels.iter().map(|(key, value)| SelectorTerm {
        key: key.clone(),
        operator: SelectorOperator::In,
        values: vec![value.clone()],
    });
    labels.chain(selector.match_expressions.iter().cloned())
}
