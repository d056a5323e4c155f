//! The policies in force.

mod index;

use std::collections::BTreeSet;
use std::sync::Arc;

use doorward_cel::{Global, Program};

use self::index::{PolicyIndex, ReadNamespace};
use crate::cluster::CacheSpec;
use crate::names::NAMESPACE_NAME_LABEL;
use crate::policy::{NAMESPACE_DELETION, NAMESPACE_LABELS, NAMESPACE_OBJECT, namespaces};
use crate::review::{Operation, Request, Resource};
use crate::spec::{LabelSelector, MatchResources, ResourceRule};
use crate::{Binding, Exception, Lookup, Phase, Policy};

/// A policy with the bindings that put it in force, in name order.
#[derive(Clone, Debug)]
pub struct BoundPolicy {
    /// The policy.
    pub policy: Arc<Policy>,
    /// At least one binding.
    pub bindings: Vec<Arc<Binding>>,
    /// The exceptions that are for it. The engine ignores those that have expired.
    pub exceptions: Vec<Arc<Exception>>,
    /// Whether the API server has called an entry that fails open. The overrides then give the request's
    /// namespace no `Deny`, which is known even if that namespace cannot be read.
    pub is_failing_open: bool,
}

impl BoundPolicy {
    /// A policy that has no exceptions.
    pub fn new(policy: Arc<Policy>, bindings: Vec<Arc<Binding>>) -> Self {
        Self { policy, bindings, exceptions: Vec::new(), is_failing_open: false }
    }

    /// The same policy, with those of `all` that are for it in place of its exceptions.
    #[must_use]
    pub fn with_exceptions(self, all: &[Arc<Exception>]) -> Self {
        Self {
            exceptions: all.iter().filter(|it| it.is_for(&self.policy)).cloned().collect(),
            ..self
        }
    }

    /// What the policy reads of the cluster. A kind may come more than once.
    pub fn cache_specs(&self) -> impl Iterator<Item = CacheSpec> {
        let resources =
            self.bindings.iter().map(|it| &it.resources).chain([&self.policy.constraints]);
        let overrides = self.bindings.iter().flat_map(|it| &it.overrides);
        let selectors = (resources.map(|it| &it.namespace_selector))
            .chain(overrides.map(|it| &it.namespace_selector))
            .chain(self.exceptions.iter().flat_map(|it| &it.namespace_selector));
        let reads_labels =
            selectors.flat_map(LabelSelector::keys).any(|key| key != NAMESPACE_NAME_LABEL);
        let reads_namespace = self.programs().any(|program| program.reads(Global::NamespaceObject));
        (self.policy.cache_specs())
            .chain(reads_namespace.then(|| namespaces(&NAMESPACE_OBJECT)))
            .chain(reads_labels.then(|| namespaces(&NAMESPACE_LABELS)))
    }

    /// Whether its rules, and those of some binding, let such a request through. The version must be listed.
    pub fn may_match(
        &self,
        operation: Operation,
        resource: Resource<'_>,
        subresource: &str,
        is_namespaced: bool,
    ) -> bool {
        let covers =
            |rule: &ResourceRule| rule.covers(operation, resource, subresource, is_namespaced);
        let admits = |it: &MatchResources| {
            (it.resource_rules.is_empty() || it.resource_rules.iter().any(covers))
                && !it
                    .exclude_resource_rules
                    .iter()
                    .any(|rule| rule.resource_names.is_empty() && covers(rule))
        };
        admits(&self.policy.constraints)
            && (self.bindings.is_empty() || self.bindings.iter().any(|it| admits(&it.resources)))
    }

    /// The [policy's expressions](Policy::programs), and its exceptions'.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let conditions = self.exceptions.iter().flat_map(|it| &it.conditions);
        self.policy.programs().chain(conditions.map(|it| &it.program))
    }
}

/// Policies in the order in which they run.
#[derive(Debug, Default)]
pub struct PolicySet {
    policies: Vec<BoundPolicy>,
    index: PolicyIndex,
    /// The positions of those that have `podTemplates`.
    with_templates: Vec<usize>,
    /// The positions of those that have Serializable lookups.
    serializable: Vec<usize>,
    /// All that are in force, if these are only a part of them.
    whole: Option<Arc<Self>>,
}

impl PolicySet {
    /// Orders and indexes the policies.
    pub fn new(mut policies: Vec<BoundPolicy>) -> Self {
        policies.sort_by(|left, right| left.policy.order().cmp(&right.policy.order()));
        let index = PolicyIndex::new(&policies);
        let has_templates = |(position, bound): (_, &BoundPolicy)| {
            bound.policy.pod_templates.as_ref().map(|_| position)
        };
        let with_templates = policies.iter().enumerate().filter_map(has_templates).collect();
        let is_serializable = |(position, bound): (_, &BoundPolicy)| {
            bound.policy.serializable_lookups().next().map(|_| position)
        };
        let serializable = policies.iter().enumerate().filter_map(is_serializable).collect();
        Self { policies, index, with_templates, serializable, whole: None }
    }

    /// Makes these a part of `whole`, whose mutations are made to a pod template before it is checked.
    #[must_use]
    pub fn within(self, whole: &Arc<Self>) -> Self {
        Self { whole: Some(Arc::clone(whole)), ..self }
    }

    /// Another part of the same whole.
    pub fn sibling(&self, policies: Vec<BoundPolicy>) -> Self {
        Self { whole: self.whole.clone(), ..Self::new(policies) }
    }

    /// All the policies in force, of which these may be only a part.
    pub fn whole(&self) -> &Self {
        self.whole.as_deref().unwrap_or(self)
    }

    /// The policies that have `podTemplates`, each with its position.
    pub(crate) fn with_templates(&self) -> impl Iterator<Item = (usize, &BoundPolicy)> {
        self.with_templates
            .iter()
            .filter_map(|&position| Some((position, self.policies.get(position)?)))
    }

    /// Whether any of them has a Serializable lookup.
    pub fn is_serializable(&self) -> bool {
        !self.serializable.is_empty()
    }

    pub(crate) fn serializable_lookups(&self) -> impl Iterator<Item = &Lookup> {
        let policies = self.serializable.iter().filter_map(|&it| self.policies.get(it));
        policies.flat_map(|bound| bound.policy.serializable_lookups())
    }

    /// The policies.
    pub fn policies(&self) -> &[BoundPolicy] {
        &self.policies
    }

    /// What the policies read of the cluster, with one cache spec for each [key](CacheSpec::key).
    pub fn cache_specs(&self) -> Vec<CacheSpec> {
        let can_block_deletion = self.policies.iter().any(|BoundPolicy { policy, .. }| {
            let rules = &policy.constraints.resource_rules;
            rules.iter().any(|rule| rule.covers_operation(Operation::Delete))
                && (!policy.lookups.is_empty() || policy.param_kind.is_some())
        });
        let declared = self.policies.iter().flat_map(BoundPolicy::cache_specs);
        let deletion = || CacheSpec { cached: false, ..namespaces(&NAMESPACE_DELETION) };
        CacheSpec::merged(declared.chain(can_block_deletion.then(deletion)))
    }

    /// The group, version and plural of each resource that a mutation's rules name without a wildcard.
    pub fn mutated_resources(&self) -> BTreeSet<[&str; 3]> {
        let mutators = self.policies.iter().filter(|bound| bound.policy.acts_in(Phase::Mutate));
        let mut named = BTreeSet::new();
        for rule in mutators.flat_map(|bound| &bound.policy.constraints.resource_rules) {
            let plurals = rule.resources.iter().filter_map(|pattern| pattern.split('/').next());
            for group in &rule.api_groups {
                for version in &rule.api_versions {
                    named.extend(plurals.clone().map(|plural| [group, version, plural]));
                }
            }
        }
        named.retain(|resource| !resource.contains(&"*"));
        named
    }

    /// The policies that have anything to do in a phase, each with its position.
    pub(crate) fn acting_in(&self, phase: Phase) -> Vec<(usize, &BoundPolicy)> {
        self.policies.iter().enumerate().filter(|(_, it)| it.policy.acts_in(phase)).collect()
    }

    /// The policies with a rule for the request's operation and resource, each with its position. Given
    /// a way to its `namespace`, some whose selectors do not match are left out.
    pub(crate) fn candidates(
        &self,
        phase: Phase,
        request: &Request<'_>,
        namespace: Option<ReadNamespace<'_>>,
    ) -> Vec<(usize, &BoundPolicy)> {
        let mut found = Vec::with_capacity(16);
        self.index.find(phase, request, namespace, |position| {
            found.extend(self.policies.get(position).map(|bound| (position, bound)));
        });
        found.sort_by_key(|&(position, _)| position);
        found.dedup_by_key(|&mut (position, _)| position);
        found
    }
}
