//! A policy in force, and what it does in each phase.

use std::sync::{Arc, OnceLock};

use doorward_core::spec::{
    FailurePolicy, LabelSelector, NamedExpression, ResourceRule, SelectorOperator, SelectorTerm,
    ValidationAction,
};
use doorward_core::{Binding, BoundPolicy, Phase, Policy, PolicyKind, PolicySet};
use doorward_server::{Member, PolicyId};
use serde_json::{Map, Value};

use super::conditions::{Naming, named};
use super::{Site, lifelines, portable, rules};
use crate::names::short_digest;

/// A policy with one of its bindings.
pub struct InForce {
    /// How entries' paths name it.
    pub member: Member,
    /// The policy.
    pub policy: Arc<Policy>,
    /// The binding.
    pub binding: Arc<Binding>,
    /// Only the leader needs these, and making them compiles every expression again.
    parts: OnceLock<Vec<Part>>,
}

impl InForce {
    /// The policies that were loaded from files.
    pub fn from_files(policies: &PolicySet) -> Vec<Arc<Self>> {
        let bind = |policy: &Arc<Policy>, binding: &Arc<Binding>| {
            let origin = match policy.kind() {
                PolicyKind::Doorward => "file".to_owned(),
                PolicyKind::Validating => format!("vap-{}", short_digest(binding.name())),
                PolicyKind::Mutating => format!("map-{}", short_digest(binding.name())),
            };
            Self::new(Arc::clone(policy), Arc::clone(binding), &origin, 0)
        };
        let bound = policies.policies().iter();
        bound.flat_map(|it| it.bindings.iter().map(|binding| bind(&it.policy, binding))).collect()
    }

    /// One generation of an `AdmissionPolicy` in the cluster.
    pub(crate) fn from_object(policy: Policy, uid: &str, generation: u64) -> Option<Arc<Self>> {
        let BoundPolicy { policy, mut bindings } = BoundPolicy::standalone(Arc::new(policy));
        Some(Self::new(policy, bindings.pop()?, &short_digest(uid), generation))
    }

    fn new(policy: Arc<Policy>, binding: Arc<Binding>, origin: &str, generation: u64) -> Arc<Self> {
        let id = PolicyId { name: Arc::clone(policy.name()), origin: origin.into() };
        Arc::new(Self {
            member: Member { id, generation },
            policy,
            binding,
            parts: OnceLock::new(),
        })
    }

    pub(crate) fn is_from_file(&self) -> bool {
        self.member.generation == 0
    }

    /// The form that the engine runs.
    pub fn bound(&self) -> BoundPolicy {
        BoundPolicy { policy: Arc::clone(&self.policy), bindings: vec![Arc::clone(&self.binding)] }
    }

    /// One part for each phase in which the policy acts. The first call compiles, and so may block.
    pub fn parts(&self) -> &[Part] {
        self.parts.get_or_init(|| {
            let phases = [Phase::Mutate, Phase::Validate].into_iter();
            phases
                .filter(|&phase| self.policy.acts_in(phase))
                .map(|it| Part::new(self, it))
                .collect()
        })
    }
}

/// Whether an id is an `AdmissionPolicy`'s, which one of Kubernetes' kinds may share a name with.
pub(crate) fn is_admission_policy(id: &PolicyId) -> bool {
    !(id.origin.starts_with("vap-") || id.origin.starts_with("map-"))
}

/// What a policy does in one phase. Each part finds its place by itself.
pub struct Part {
    /// The policy's name in entries' paths.
    pub member: Member,
    /// The phase.
    pub phase: Phase,
    pub(super) policy: Arc<Policy>,
    pub(super) binding: Arc<Binding>,
    /// What both the policy and the binding match, lifelines still included.
    rules: Vec<ResourceRule>,
    pub(super) conditions: Vec<portable::Condition>,
    pub(super) body: Result<Map<String, Value>, String>,
}

impl Part {
    fn new(InForce { member, policy, binding, .. }: &InForce, phase: Phase) -> Self {
        let ours = policy.spec().match_constraints.resource_rules.iter();
        let theirs = &binding.resources().resource_rules;
        let narrow = |rule: &ResourceRule| match &theirs[..] {
            [] => vec![rules::normalised(rule.clone())],
            theirs => theirs.iter().filter_map(|other| rules::intersection(rule, other)).collect(),
        };
        let in_phase =
            |rule| if phase == Phase::Mutate { rules::mutable(rule) } else { Some(rule) };
        let rules: Vec<_> = ours.flat_map(narrow).filter_map(in_phase).collect();
        Self {
            member: member.clone(),
            phase,
            policy: Arc::clone(policy),
            binding: Arc::clone(binding),
            conditions: portable::conditions(policy, &rules),
            body: portable::body(policy, phase, &rules),
            rules,
        }
    }

    /// Whether no request is left for it once lifelines are taken out.
    pub fn matches_nothing(&self, site: &Site) -> bool {
        self.rules(site).is_empty()
    }

    pub(super) fn naming(&self) -> Naming {
        Naming::of(self.policy.kind())
    }

    /// The policy's conditions that the API server can evaluate.
    pub(super) fn own_conditions(&self) -> impl Iterator<Item = NamedExpression> {
        // A policy's own name for a condition could be one of Doorward's.
        self.conditions.iter().map(|it| &it.condition).enumerate().map(|(index, it)| {
            match &it.name {
                name if name.starts_with("doorward.dev/") => {
                    named(&format!("doorward.dev/condition-{index}"), it.expression.clone())
                }
                _ => it.clone(),
            }
        })
    }

    pub(super) fn includes_lifelines(&self) -> bool {
        self.policy.spec().include_lifelines
    }

    pub(super) fn rules(&self, site: &Site) -> Vec<ResourceRule> {
        let lifelines = lifelines::resources(self.includes_lifelines());
        self.rules.iter().flat_map(|it| lifelines::remove(it, &lifelines, &site.filter)).collect()
    }

    pub(super) fn excluded(&self) -> Vec<ResourceRule> {
        let both = [&self.policy.spec().match_constraints, self.binding.resources()];
        let rules = both.into_iter().flat_map(|resources| &resources.exclude_resource_rules);
        rules.cloned().map(rules::normalised).collect()
    }

    /// The terms that a namespace must satisfy.
    pub(super) fn namespace_terms(&self, site: &Site) -> Vec<SelectorTerm> {
        let both = [&self.policy.spec().match_constraints, self.binding.resources()];
        let mut all: Vec<_> = both.iter().flat_map(|it| terms(&it.namespace_selector)).collect();
        all.extend((!self.includes_lifelines()).then(|| lifelines::namespaces(site)));
        all.sort();
        all.dedup();
        all
    }

    /// The old object may satisfy one selector and the new object the other, so they cannot be joined.
    pub(super) fn object_selector(&self) -> &LabelSelector {
        let ours = &self.policy.spec().match_constraints.object_selector;
        if ours.is_empty() { &self.binding.resources().object_selector } else { ours }
    }

    /// A policy that could not deny must not block when Doorward is away.
    pub(super) fn failure_policy(&self) -> FailurePolicy {
        let denies = self.binding.actions().contains(&ValidationAction::Deny);
        if denies || self.phase == Phase::Mutate {
            self.policy.spec().failure_policy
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
