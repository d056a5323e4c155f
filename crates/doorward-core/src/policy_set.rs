//! The policies in force, indexed by the resources that they match.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_json::same_text;
use foldhash::HashMap;

use crate::cluster::Shape;
use crate::names::NAMESPACE_NAME_LABEL;
use crate::policy::{namespace_deletion, namespace_labels};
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
    /// An `AdmissionPolicy`, which needs no binding.
    pub fn standalone(policy: Arc<Policy>) -> Self {
        Self { bindings: vec![Arc::new(Binding::implied_by(&policy))], policy }
    }

    /// What the policy reads of the cluster. A kind may come more than once.
    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        let resources = self
            .bindings
            .iter()
            .map(|binding| &binding.resources)
            .chain([&self.policy.spec.match_constraints]);
        let mut labels = resources.flat_map(|resources| resources.namespace_selector.keys());
        self.policy
            .shapes()
            .chain(labels.any(|key| key != NAMESPACE_NAME_LABEL).then(namespace_labels))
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
        policies.sort_by(|left, right| {
            (&left.policy.name, left.policy.kind).cmp(&(&right.policy.name, right.policy.kind))
        });
        let mut index: HashMap<_, ByResource> = HashMap::default();
        for (position, BoundPolicy { policy, .. }) in policies.iter().enumerate() {
            for phase in
                [Phase::Mutate, Phase::Validate].into_iter().filter(|&phase| policy.acts_in(phase))
            {
                for rule in &policy.spec.match_constraints.resource_rules {
                    for operation in Operation::ALL
                        .into_iter()
                        .filter(|&operation| rule.covers_operation(operation))
                    {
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

    /// What the policies read of the cluster, with one shape for each kind.
    pub fn shapes(&self) -> Vec<Shape> {
        let mut shapes = BTreeMap::new();
        let can_hold_a_namespace = self.policies.iter().any(|BoundPolicy { policy, .. }| {
            policy.matches_deletions()
                && (!policy.lookups.is_empty() || policy.param_kind.is_some())
        });
        let declared = self.policies.iter().flat_map(BoundPolicy::shapes);
        for shape in declared.chain(can_hold_a_namespace.then(namespace_deletion)) {
            match shapes.entry(shape.kind.clone()) {
                Entry::Vacant(entry) => drop(entry.insert(shape)),
                Entry::Occupied(entry) => entry.into_mut().merge(shape),
            }
        }
        shapes.into_values().collect()
    }

    /// The group, version and plural of each resource that a mutation's rules name without a wildcard.
    pub fn mutated_resources(&self) -> BTreeSet<[&str; 3]> {
        let mutators = self.policies.iter().filter(|bound| bound.policy.acts_in(Phase::Mutate));
        let mut named = BTreeSet::new();
        for rule in mutators.flat_map(|bound| &bound.policy.spec.match_constraints.resource_rules) {
            for (group, version) in rule
                .api_groups
                .iter()
                .flat_map(|group| rule.api_versions.iter().map(move |it| (group, it)))
            {
                let plurals = rule.resources.iter().filter_map(|pattern| pattern.split('/').next());
                named.extend(plurals.map(|plural| [group, version, plural]));
            }
        }
        named.retain(|resource| !resource.contains(&"*"));
        named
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
