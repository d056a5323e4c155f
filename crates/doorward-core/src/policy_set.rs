//! The policies in force, indexed by the resources that they match.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use crate::cluster::Shape;
use crate::names::NAMESPACE_NAME_LABEL;
use crate::policy::namespace_labels;
use crate::review::Request;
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
    mutating: ResourceIndex,
    validating: ResourceIndex,
}

/// From an API group and a resource, either of which may be `*`, to positions of policies.
type ResourceIndex = HashMap<String, HashMap<String, Vec<usize>>>;

impl PolicySet {
    /// Orders and indexes the policies.
    pub fn new(mut policies: Vec<BoundPolicy>) -> Self {
        policies.sort_by(|left, right| {
            (&left.policy.name, left.policy.kind).cmp(&(&right.policy.name, right.policy.kind))
        });
        Self {
            mutating: index(&policies, Phase::Mutate),
            validating: index(&policies, Phase::Validate),
            policies,
        }
    }

    /// The policies.
    pub fn policies(&self) -> &[BoundPolicy] {
        &self.policies
    }

    /// What the policies read of the cluster, with one shape for each kind.
    pub fn shapes(&self) -> Vec<Shape> {
        let mut shapes = BTreeMap::new();
        for shape in self.policies.iter().flat_map(BoundPolicy::shapes) {
            match shapes.entry(shape.kind.clone()) {
                Entry::Vacant(entry) => drop(entry.insert(shape)),
                Entry::Occupied(entry) => entry.into_mut().merge(shape),
            }
        }
        shapes.into_values().collect()
    }

    /// The policies with a rule for the request's resource, each with its position.
    pub(crate) fn candidates(
        &self,
        phase: Phase,
        request: &Request<'_>,
    ) -> Vec<(usize, &BoundPolicy)> {
        let index = match phase {
            Phase::Mutate => &self.mutating,
            Phase::Validate => &self.validating,
        };
        let other_group =
            Some(request.requested.group).filter(|group| *group != request.resource.group);
        let groups = [request.resource.group, "*"]
            .into_iter()
            .chain(other_group)
            .filter_map(|group| index.get(group));
        let mut found = Vec::new();
        for positions in groups
            .flat_map(|resources| [resources.get(request.resource.resource), resources.get("*")])
            .flatten()
        {
            found.extend(
                positions
                    .iter()
                    .filter_map(|&position| Some((position, self.policies.get(position)?))),
            );
        }
        found.sort_by_key(|&(position, _)| position);
        found.dedup_by_key(|&mut (position, _)| position);
        found
    }
}

fn index(policies: &[BoundPolicy], phase: Phase) -> ResourceIndex {
    let mut index = ResourceIndex::default();
    for (position, bound) in
        policies.iter().enumerate().filter(|(_, bound)| bound.policy.acts_in(phase))
    {
        for rule in &bound.policy.spec.match_constraints.resource_rules {
            for group in &rule.api_groups {
                for pattern in &rule.resources {
                    let resource = pattern.split('/').next().unwrap_or_default();
                    let positions = index
                        .entry(group.clone())
                        .or_default()
                        .entry(resource.to_owned())
                        .or_default();
                    if positions.last() != Some(&position) {
                        positions.push(position);
                    }
                }
            }
        }
    }
    index
}
