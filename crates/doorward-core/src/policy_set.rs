//! The policies in force, indexed by the resources that they match.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_json::same_text;
use foldhash::HashMap;

use crate::cluster::CacheSpec;
use crate::names::NAMESPACE_NAME_LABEL;
use crate::policy::{NAMESPACE_DELETION, NAMESPACE_LABELS, namespaces};
use crate::review::{Operation, Request};
use crate::spec::ResourceRule;
use crate::{Binding, Phase, Policy};

/// A policy with the bindings that put it in force, in name order.
#[derive(Clone, Debug)]
pub struct BoundPolicy {
    /// The policy.
    pub policy: Arc<Policy>,
    /// At least one binding.
    pub bindings: Vec<Arc<Binding>>,
}

impl BoundPolicy {
    /// What the policy reads of the cluster. A kind may come more than once.
    pub fn cache_specs(&self) -> impl Iterator<Item = CacheSpec> {
        let resources =
            self.bindings.iter().map(|it| &it.resources).chain([&self.policy.constraints]);
        let mut labels = resources.flat_map(|resources| resources.namespace_selector.keys());
        let reads_labels = labels.any(|key| key != NAMESPACE_NAME_LABEL);
        self.policy.cache_specs().chain(reads_labels.then(|| namespaces(&NAMESPACE_LABELS)))
    }
}

/// Policies in the order in which they run.
#[derive(Debug, Default)]
pub struct PolicySet {
    policies: Vec<BoundPolicy>,
    index: HashMap<(Phase, Operation), ByResource>,
}

/// From an API group, a resource and a subresource to the positions of policies.
type ByResource = Branch<Branch<Branch<Vec<usize>>>>;

/// One level of the index: by name, and for `*`.
#[derive(Debug, Default)]
struct Branch<T> {
    named: HashMap<String, T>,
    /// For the empty name, which is the commonest, and [slow to compare](same_text).
    unnamed: Option<T>,
    any: Option<T>,
}

impl<T: Default> Branch<T> {
    fn entry(&mut self, pattern: &str) -> &mut T {
        match pattern {
            "*" => self.any.get_or_insert_default(),
            "" => self.unnamed.get_or_insert_default(),
            name => self.named.entry(name.to_owned()).or_default(),
        }
    }

    fn matching(&self, name: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        let exact = if name.is_empty() { self.unnamed.as_ref() } else { self.named.get(name) };
        exact.into_iter().chain(&self.any)
    }
}

impl PolicySet {
    /// Orders and indexes the policies.
    pub fn new(mut policies: Vec<BoundPolicy>) -> Self {
        policies.sort_by(|left, right| left.policy.order().cmp(&right.policy.order()));
        let mut index: HashMap<_, ByResource> = HashMap::default();
        for (position, BoundPolicy { policy, .. }) in policies.iter().enumerate() {
            for phase in Phase::ALL.into_iter().filter(|&phase| policy.acts_in(phase)) {
                for rule in &policy.constraints.resource_rules {
                    let covered =
                        Operation::ALL.into_iter().filter(|&it| rule.covers_operation(it));
                    for operation in covered {
                        add_rule(index.entry((phase, operation)).or_default(), rule, position);
                    }
                }
            }
        }
        Self { policies, index }
    }

    /// The policies.
    pub fn policies(&self) -> &[BoundPolicy] {
        &self.policies
    }

    /// What the policies read of the cluster, with one cache spec for each kind.
    pub fn cache_specs(&self) -> Vec<CacheSpec> {
        let mut specs = BTreeMap::new();
        let can_block_deletion = self.policies.iter().any(|BoundPolicy { policy, .. }| {
            let rules = &policy.constraints.resource_rules;
            rules.iter().any(|rule| rule.covers_operation(Operation::Delete))
                && (!policy.lookups.is_empty() || policy.param_kind.is_some())
        });
        let declared = self.policies.iter().flat_map(BoundPolicy::cache_specs);
        let deletion = || CacheSpec { cached: false, ..namespaces(&NAMESPACE_DELETION) };
        for spec in declared.chain(can_block_deletion.then(deletion)) {
            match specs.entry(spec.kind.clone()) {
                Entry::Vacant(entry) => drop(entry.insert(spec)),
                Entry::Occupied(entry) => entry.into_mut().merge(spec),
            }
        }
        specs.into_values().collect()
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

    /// The policies with a rule for the request's operation and resource, each with its position.
    pub(crate) fn candidates(
        &self,
        phase: Phase,
        request: &Request<'_>,
    ) -> Vec<(usize, &BoundPolicy)> {
        let Some(index) = self.index.get(&(phase, request.operation)) else { return Vec::new() };
        let other_group =
            Some(request.requested.group).filter(|group| !same_text(group, request.resource.group));
        let lists = (other_group.into_iter().chain([request.resource.group]))
            .flat_map(|group| index.matching(group))
            .flat_map(|resources| resources.matching(request.resource.resource))
            .flat_map(|subresources| subresources.matching(request.subresource));
        let mut found = Vec::with_capacity(16);
        lists.flatten().for_each(|&position| {
            found.extend(self.policies.get(position).map(|bound| (position, bound)))
        });
        found.sort_by_key(|&(position, _)| position);
        found.dedup_by_key(|&mut (position, _)| position);
        found
    }
}

fn add_rule(index: &mut ByResource, rule: &ResourceRule, position: usize) {
    for group in &rule.api_groups {
        for pattern in &rule.resources {
            let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
            index.entry(group).entry(resource).entry(subresource).push(position);
        }
    }
}
