//! What a policy does in one phase, and which requests that is for.

use std::sync::Arc;

use doorward_core::spec::{
    FailurePolicy, LabelSelector, MutationMode, NamedExpression, ResourceRule, SelectorOperator,
    SelectorTerm, ValidationAction,
};
use doorward_core::{Binding, Operation, Phase, Policy, TemplateKind};

use crate::conditions::{Naming, named};
use crate::match_conditions::{self, Condition};
use crate::mutations::Footprint;
use crate::portable::{self, Body};
use crate::requests::MatchedRequests;
use crate::{ActivePolicy, Member, PrecheckCondition, TargetCluster, lifelines, precheck, rules};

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
    pub(crate) rules: Vec<ResourceRule>,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) body: Result<Body, String>,
    /// `None` unless its placement calls for a precheck.
    pub(crate) precheck: Option<Result<PrecheckCondition, String>>,
    /// Whether all the objects that it matches live in namespaces.
    pub(crate) is_namespaced: bool,
    /// What its mutations read and write.
    pub(crate) footprint: Footprint,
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
        let requests = MatchedRequests::new(&rules, phase, Naming::of(policy));
        let conditions = match_conditions::translate(policy, &requests);
        // A Namespace is matched on its own labels.
        let has_namespaces = rules::overlaps(&rules::rule("", &["namespaces"]), &rules);
        let selectors = [&policy.constraints, &binding.resources].into_iter().flat_map(|it| {
            [&it.object_selector]
                .into_iter()
                .chain(has_namespaces.then_some(&it.namespace_selector))
        });
        Self {
            member: member.clone(),
            phase,
            policy: Arc::clone(policy),
            binding: Arc::clone(binding),
            body: portable::body(active, &requests, &conditions),
            precheck: precheck::translate(policy, &requests),
            is_namespaced: requests.are_namespaced(),
            footprint: Footprint::of(policy, selectors),
            conditions,
            rules,
        }
    }

    pub(crate) fn naming(&self) -> Naming {
        Naming::of(&self.policy)
    }

    /// For an entry: conditions that are false only where one of the policy's surely is.
    pub(crate) fn may_apply(&self) -> impl Iterator<Item = NamedExpression> {
        self.conditions.iter().filter_map(Condition::may_hold)
    }

    /// For a placed policy: conditions that are true only where the policy's surely are.
    pub(crate) fn surely_applies(&self) -> impl Iterator<Item = NamedExpression> {
        self.conditions.iter().map(|it| named(&it.name, it.guarded.holds.text()))
    }

    pub(crate) fn rules(&self, cluster: &TargetCluster) -> Vec<ResourceRule> {
        let lifelines = lifelines::never_sent(self.policy.include_lifelines);
        let without_lifelines = |rule| lifelines::remove(rule, lifelines, &cluster.filter);
        self.rules.iter().flat_map(without_lifelines).collect()
    }

    pub(crate) fn covers(&self, operation: Operation) -> bool {
        self.rules.iter().any(|rule| rule.covers_operation(operation))
    }

    pub(crate) fn excluded(&self) -> Vec<ResourceRule> {
        let both = [&self.policy.constraints, &self.binding.resources];
        let rules = both.into_iter().flat_map(|resources| &resources.exclude_resource_rules);
        rules.cloned().map(rules::normalised).collect()
    }

    /// The terms that a namespace must satisfy.
    pub(crate) fn namespace_terms(&self, cluster: &TargetCluster) -> Vec<SelectorTerm> {
        let mut all = self.own_namespace_terms();
        let lifelines = || lifelines::namespaces(&self.rules, cluster);
        all.extend((!self.policy.include_lifelines).then(lifelines));
        all.sort();
        all.dedup();
        all
    }

    /// Those of them that the policy and its binding have.
    pub(crate) fn own_namespace_terms(&self) -> Vec<SelectorTerm> {
        let both = [&self.policy.constraints, &self.binding.resources];
        both.iter().flat_map(|it| terms(&it.namespace_selector)).collect()
    }

    /// Its own namespace selector and its object selector.
    pub fn selectors(&self) -> [LabelSelector; 2] {
        let match_expressions = self.own_namespace_terms();
        let namespaces = LabelSelector { match_expressions, ..LabelSelector::default() };
        [namespaces, self.object_selector().clone()]
    }

    /// The old object may satisfy one selector and the new object the other, so they cannot be joined.
    pub(crate) fn object_selector(&self) -> &LabelSelector {
        let ours = &self.policy.constraints.object_selector;
        if ours.is_empty() { &self.binding.resources.object_selector } else { ours }
    }

    /// Where a policy could neither deny nor mutate, it must not block when Doorward is down.
    pub(crate) fn failure_policy(&self, actions: &[ValidationAction]) -> FailurePolicy {
        let enforces = match self.phase {
            Phase::Mutate => self.policy.mutation_mode == MutationMode::Apply,
            Phase::Validate => actions.contains(&ValidationAction::Deny),
        };
        if enforces { self.policy.failure_policy } else { FailurePolicy::Ignore }
    }

    /// Whether it leaves some of its own requests to the webhook while it is placed.
    pub fn has_fallback(&self) -> bool {
        self.body.as_ref().is_ok_and(|body| body.fallback.is_some())
    }

    /// The kinds whose pod templates it checks.
    pub fn workloads(&self) -> &[TemplateKind] {
        let templates =
            self.policy.pod_templates.as_ref().filter(|_| self.phase == Phase::Validate);
        templates.map_or(&[], |it| &it.kinds)
    }
}

pub(crate) fn terms(selector: &LabelSelector) -> impl Iterator<Item = SelectorTerm> {
    let labels = selector.match_labels.iter().map(|(key, value)| SelectorTerm {
        key: key.clone(),
        operator: SelectorOperator::In,
        values: vec![value.clone()],
    });
    labels.chain(selector.match_expressions.iter().cloned())
}
