//! Finds the policies that may match a request, at a cost that does not grow with the others.

use doorward_json::{Json, same_text};
use foldhash::HashMap;

use super::BoundPolicy;
use crate::Phase;
use crate::names::NAMESPACE_NAME_LABEL;
use crate::review::{Operation, Request};
use crate::spec::{LabelSelector, MatchResources, ResourceRule};

/// Fewer policies than this are quicker to match one by one.
const MIN_BY_LABEL: usize = 16;

/// The positions of policies by operation and resource, and then by a label that their selectors require.
#[derive(Debug, Default)]
pub(super) struct PolicyIndex {
    by_resource: HashMap<(Phase, Operation), Branch<Branch<Branch<Positions>>>>,
    by_namespace_label: LabelIndex,
    by_object_label: LabelIndex,
}

/// The policies for one resource, each list in order.
#[derive(Debug, Default)]
struct Positions {
    unlabelled: Vec<usize>,
    by_namespace_label: Vec<usize>,
    by_object_label: Vec<usize>,
}

/// Reads the request's Namespace, if that can be done at once. The inner `None` is one that does not exist.
pub(crate) type ReadNamespace<'r> = &'r dyn Fn() -> Option<Option<Json<'r>>>;

impl PolicyIndex {
    pub(super) fn new(policies: &[BoundPolicy]) -> Self {
        let mut index = Self::default();
        let by_namespace = index.by_namespace_label.fill(policies, |it| &it.namespace_selector);
        let by_object = index.by_object_label.fill(policies, |it| &it.object_selector);
        for (position, BoundPolicy { policy, .. }) in policies.iter().enumerate() {
            let list = |it: &mut Positions| match position {
                _ if by_namespace.binary_search(&position).is_ok() => {
                    it.by_namespace_label.push(position)
                }
                _ if by_object.binary_search(&position).is_ok() => {
                    it.by_object_label.push(position)
                }
                _ => it.unlabelled.push(position),
            };
            for phase in Phase::ALL.into_iter().filter(|&phase| policy.acts_in(phase)) {
                for rule in &policy.constraints.resource_rules {
                    index.add(phase, rule, list);
                }
            }
        }
        index
    }

    fn add(&mut self, phase: Phase, rule: &ResourceRule, list: impl Fn(&mut Positions)) {
        for operation in Operation::ALL.into_iter().filter(|&it| rule.covers_operation(it)) {
            let groups = self.by_resource.entry((phase, operation)).or_default();
            for group in &rule.api_groups {
                for pattern in &rule.resources {
                    let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
                    list(groups.entry(group).entry(resource).entry(subresource));
                }
            }
        }
    }

    /// Calls `found` for each policy that may match, perhaps more than once. Without `namespace`, labels
    /// rule none out.
    pub(super) fn find(
        &self,
        phase: Phase,
        request: &Request<'_>,
        namespace: Option<ReadNamespace<'_>>,
        mut found: impl FnMut(usize),
    ) {
        let Some(index) = self.by_resource.get(&(phase, request.operation)) else { return };
        let other_group =
            Some(request.requested.group).filter(|group| !same_text(group, request.resource.group));
        let lists = (other_group.into_iter().chain([request.resource.group]))
            .flat_map(|group| index.matching(group))
            .flat_map(|resources| resources.matching(request.resource.resource))
            .flat_map(|subresources| subresources.matching(request.subresource));
        lists.for_each(|Positions { unlabelled, by_namespace_label, by_object_label }| {
            unlabelled.iter().copied().for_each(&mut found);
            if !by_namespace_label.is_empty() {
                let selected = namespace.and_then(|it| self.selected_by_namespace(request, it));
                narrowed(by_namespace_label, selected, &mut found);
            }
            if !by_object_label.is_empty() {
                // A mutation may add a label that a later one selects.
                let is_final = namespace.is_some() && phase == Phase::Validate;
                let objects = [request.object, request.old_object].into_iter();
                let selected = || self.by_object_label.selected(objects.flat_map(labels));
                narrowed(by_object_label, is_final.then(selected), &mut found);
            }
        });
    }

    /// `None` if the labels are not at hand, or the object is in no namespace.
    fn selected_by_namespace(
        &self,
        request: &Request<'_>,
        read: ReadNamespace<'_>,
    ) -> Option<Vec<usize>> {
        let index = Some(&self.by_namespace_label).filter(|_| request.is_namespaced())?;
        let is_by_name = index.0.keys().all(|key| key == NAMESPACE_NAME_LABEL);
        let stored = if is_by_name { None } else { read()? }.into_iter().flat_map(labels);
        Some(index.selected(stored.chain([(NAMESPACE_NAME_LABEL, request.namespace)])))
    }
}

/// Calls `found` for those of `all` that are `selected`, if that is known.
fn narrowed(all: &[usize], selected: Option<Vec<usize>>, found: impl FnMut(usize)) {
    match selected {
        Some(some) => some.into_iter().filter(|it| all.binary_search(it).is_ok()).for_each(found),
        None => all.iter().copied().for_each(found),
    }
}

fn labels(object: Json<'_>) -> impl Iterator<Item = (&str, &str)> {
    let labels = object.at(&["metadata", "labels"]).and_then(Json::as_object);
    labels.into_iter().flat_map(|it| it.iter()).filter_map(|(key, it)| Some((key, it.as_str()?)))
}

/// From a label's key and value to the policies that require it. `*` is any value.
#[derive(Debug, Default)]
struct LabelIndex(HashMap<String, Branch<Vec<usize>>>);

impl LabelIndex {
    /// Files each policy under the rarest label that it requires, and returns their positions.
    fn fill(
        &mut self,
        policies: &[BoundPolicy],
        selector: fn(&MatchResources) -> &LabelSelector,
    ) -> Vec<usize> {
        let required = policies.iter().map(|BoundPolicy { policy, bindings, .. }| {
            let binding = bindings.first().filter(|_| bindings.len() == 1);
            let all = [&policy.constraints].into_iter().chain(binding.map(|it| &it.resources));
            Vec::from_iter(all.flat_map(|it| selector(it).required()))
        });
        let required = Vec::from_iter(required.enumerate().filter(|(_, it)| !it.is_empty()));
        if required.len() < MIN_BY_LABEL {
            return Vec::new();
        }
        let mut counts = HashMap::<_, usize>::default();
        required.iter().flat_map(|it| &it.1).for_each(|it| *counts.entry(it).or_default() += 1);
        for (position, labels) in &required {
            let Some((key, values)) = labels.iter().min_by_key(|it| counts.get(it)) else {
                continue;
            };
            let by_value = self.0.entry((*key).to_owned()).or_default();
            for value in values.iter().map(String::as_str).chain(values.is_empty().then_some("*")) {
                by_value.entry(value).push(*position);
            }
        }
        required.iter().map(|(position, _)| *position).collect()
    }

    fn selected<'l>(&self, labels: impl Iterator<Item = (&'l str, &'l str)>) -> Vec<usize> {
        let lists = labels.filter_map(|(key, value)| Some(self.0.get(key)?.matching(value)));
        lists.flatten().flatten().copied().collect()
    }
}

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
