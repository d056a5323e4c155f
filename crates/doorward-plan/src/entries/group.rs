//! The policies that are to share an entry, and the conditions that they give it.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use doorward_core::Phase;
use doorward_core::spec::{
    FailurePolicy, LabelSelector, MatchPolicy, NamedExpression, ReinvocationPolicy, ResourceRule,
};
use doorward_schema::Catalog;

use crate::cleanups::Cleanups;
use crate::conditions::{self, LIFELINES, Naming, any_of, join, named};
use crate::match_conditions::{Condition, MAX_CONDITIONS_COST};
use crate::overrides::{NamespaceSet, partition, with_a_namespace};
use crate::rules::{intersection, overlaps, split, without_names};
use crate::{Filter, MAX_PATH_BYTES, PolicyPhase, Route, TargetCluster, lifelines, templates};

use super::{Entry, MAX_CONDITIONS, Settings};

/// What the members may take of a path.
pub(super) const MAX_MEMBERS_BYTES: usize = MAX_PATH_BYTES - "/mutate/ignore-unnamed".len();

/// The built-in API groups that have one version, in which nothing is ever converted.
static SINGLE_VERSION: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let catalog = Catalog::builtin();
    let is_single =
        |group: &String| catalog.iter().all(|kind| kind.group != *group || kind.version == "v1");
    catalog.iter().map(|kind| kind.group.clone()).filter(is_single).collect()
});

/// Mutations run in name order, so one may join only the last entry that overlaps it.
pub(super) fn joined_in_order<'p>(all: impl IntoIterator<Item = Group<'p>>) -> Vec<Group<'p>> {
    let mut groups: Vec<Group<'p>> = Vec::new();
    for new in all {
        match groups.iter_mut().rfind(|group| group.overlaps(&new)) {
            Some(last) if last.can_merge(&new) => last.merge(new),
            _ => groups.push(new),
        }
    }
    groups
}

/// Validations have no order, so a group joins all that it overlaps.
pub(super) fn joined<'p>(all: impl IntoIterator<Item = Group<'p>>) -> Vec<Group<'p>> {
    let mut by_settings = HashMap::<_, Vec<(usize, Group<'p>)>>::new();
    for (position, mut new) in all.into_iter().enumerate() {
        let alike = by_settings.entry(new.settings.clone()).or_default();
        while let Some(index) =
            alike.iter().position(|(_, it)| it.overlaps(&new) && it.can_merge(&new))
        {
            let (_, mut older) = alike.remove(index);
            older.merge(new);
            new = older;
        }
        alike.push((position, new));
    }
    let mut groups = Vec::from_iter(by_settings.into_values().flatten());
    groups.sort_by_key(|(position, _)| *position);
    groups.into_iter().map(|(_, group)| group).collect()
}

#[derive(Clone)]
pub(super) struct Group<'p> {
    pub(super) settings: Settings,
    pub(super) members: Vec<GroupMember<'p>>,
    /// The members' rules, without the `resourceNames` that a webhook's cannot have.
    pub(super) rules: BTreeSet<ResourceRule>,
    pub(super) path_bytes: usize,
    /// The most that the members' own conditions can cost.
    cost: u64,
}

/// Some requests for which a policy is called.
#[derive(Clone)]
pub(super) struct GroupMember<'p> {
    pub(super) phase: &'p PolicyPhase,
    pub(super) rules: Vec<ResourceRule>,
    pub(super) conditions: Vec<NamedExpression>,
}

impl<'p> Group<'p> {
    /// A group for each set of namespaces in which the policy fails in one way.
    pub(super) fn of(phase: &'p PolicyPhase, cluster: &TargetCluster) -> Vec<Self> {
        let all = phase.rules(cluster);
        let group = |set: NamespaceSet<'_>| {
            let narrowed =
                |rule| with_a_namespace().into_iter().filter_map(move |it| intersection(rule, &it));
            let rules = if set.has_cluster_scoped {
                all.clone()
            } else {
                all.iter().flat_map(narrowed).collect()
            };
            let mut settings = Settings::of(phase, phase.failure_policy(set.actions), cluster);
            settings.namespace_terms.extend(set.terms);
            let member = GroupMember { phase, conditions: conditions_of(phase, &rules), rules };
            Self::new(settings, vec![member], phase.conditions.iter().map(Condition::cost).sum())
        };
        let sets = partition(&phase.binding, phase.is_namespaced, |it| phase.failure_policy(it));
        sets.into_iter().filter_map(group).collect()
    }

    /// A template's check is only advice, since the pod is still judged. So its entry fails open.
    pub(super) fn of_workloads(phase: &'p PolicyPhase, cluster: &TargetCluster) -> Option<Self> {
        let settings = Settings {
            object_selector: LabelSelector::default(),
            match_policy: MatchPolicy::Equivalent,
            ..Settings::of(phase, FailurePolicy::Ignore, cluster)
        };
        let mut members: Vec<GroupMember<'p>> = Vec::new();
        // A workload is in the namespace of its pods.
        let shared = || phase.conditions.iter().filter(|it| it.is_by_namespace);
        for workload in phase.workloads() {
            let (rule, mut conditions) =
                (templates::rule(workload), vec![templates::is_new_or_changed(workload)]);
            conditions.extend(shared().filter_map(Condition::may_hold));
            match members.iter_mut().find(|it| it.conditions == conditions) {
                Some(alike) => alike.rules.push(rule),
                None => members.push(GroupMember { phase, rules: vec![rule], conditions }),
            }
        }
        // The rules of one member at most let its conditions run.
        Self::new(settings, members, shared().map(Condition::cost).sum())
    }

    /// A group of one policy, unless that has no rules.
    fn new(settings: Settings, members: Vec<GroupMember<'p>>, cost: u64) -> Option<Self> {
        let rules = BTreeSet::from_iter(members.iter().flat_map(|it| &it.rules).map(without_names));
        let path_bytes = members.first()?.phase.member.to_string().len() + 1;
        (!rules.is_empty()).then_some(Self { settings, members, rules, path_bytes, cost })
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.rules.iter().any(|rule| overlaps(rule, &other.rules))
    }

    /// One call carries the object in one version, so policies that want two cannot share it.
    fn can_merge(&self, other: &Self) -> bool {
        let agree = |ours: &ResourceRule, theirs: &ResourceRule| {
            ours.api_versions == theirs.api_versions
                || intersection(ours, theirs)
                    .is_none_or(|both| both.api_groups.iter().all(|it| SINGLE_VERSION.contains(it)))
        };
        !self.is_reinvoked()
            && self.settings == other.settings
            && self.cost + other.cost <= MAX_CONDITIONS_COST
            && self.path_bytes + other.path_bytes <= MAX_MEMBERS_BYTES
            && self.rules.iter().all(|ours| other.rules.iter().all(|theirs| agree(ours, theirs)))
    }

    /// The API server calls such an entry again, and so would the engine for a policy that shared it.
    pub(super) fn is_reinvoked(&self) -> bool {
        self.settings.reinvocation_policy == Some(ReinvocationPolicy::IfNeeded)
    }

    /// Whether every request that it matches is for an object in a namespace.
    pub(super) fn is_namespaced(&self) -> bool {
        self.members.iter().all(|it| it.phase.is_namespaced)
    }

    fn merge(&mut self, other: Self) {
        self.members.extend(other.members);
        self.rules.extend(other.rules);
        self.path_bytes += other.path_bytes;
        self.cost += other.cost;
    }

    /// The resource that the entry is named after.
    pub(super) fn subject(&self) -> String {
        let mut resources =
            self.rules.iter().flat_map(|rule| &rule.resources).map(|it| split(it).0);
        let first = resources.next().filter(|first| resources.all(|other| other == *first));
        let is_label = |name: &&str| name.len() <= 63 && doorward_core::names::is_subdomain(name);
        // `cleanup.` begins the names of fallback entries.
        first.filter(is_label).filter(|it| *it != "cleanup").unwrap_or("resources").to_owned()
    }

    pub(super) fn into_entry(self, name: String, phase: Phase, cluster: &TargetCluster) -> Entry {
        let rules: Vec<ResourceRule> = self.rules.iter().cloned().collect();
        let mut conditions = Vec::new();
        if cluster.filter == Filter::Conditions {
            let included = self.settings.includes_lifelines;
            let lifelines = lifelines::resources(included);
            conditions.extend(conditions::none_of(LIFELINES, &lifelines, &rules, Naming::AsSent));
            conditions.extend(conditions::own_writes(&rules, &cluster.instance, included));
            conditions.extend(conditions::other_instances(&rules, &cluster.other_instances));
            if self.members.iter().all(|it| it.phase.policy.semantics.spares_cleanups) {
                conditions.extend(Cleanups::among(&rules).map(|it| it.not_exempt(phase)));
            }
            conditions.extend(self.members_conditions());
            conditions.truncate(MAX_CONDITIONS);
        }
        let mut members = Vec::from_iter(self.members.iter().map(|it| it.phase.member.clone()));
        members.dedup();
        let failure_policy = self.settings.failure_policy;
        let route = Route { phase, failure_policy, only_unnamed: false, members };
        let may_reserve = phase == Phase::Validate
            && self
                .members
                .iter()
                .any(|it| it.phase.policy.serializable_lookups().next().is_some());
        Entry { name, route, rules, conditions, may_reserve, settings: self.settings }
    }

    /// The conditions that all members have, and one more that any member's others satisfy.
    fn members_conditions(&self) -> Vec<NamedExpression> {
        let is_in = |list: &[NamedExpression], condition: &NamedExpression| {
            list.iter().any(|other| other.expression == condition.expression)
        };
        let mut shared = self.members.first().map(|it| it.conditions.clone()).unwrap_or_default();
        shared.retain(|condition| self.members.iter().all(|it| is_in(&it.conditions, condition)));
        let (mut alternatives, mut unconditional) = (BTreeSet::new(), BTreeSet::new());
        for GroupMember { phase, rules, conditions } in &self.members {
            let own =
                conditions.iter().filter(|it| !is_in(&shared, it)).map(|it| it.expression.clone());
            match join(own, "&&") {
                // A condition may fail on another member's resource, so its own rules guard it.
                Some(own) => alternatives.extend(join([any_of(rules, phase.naming()), own], "&&")),
                None => unconditional.extend(rules.iter().cloned()),
            }
        }
        if !self.rules.is_subset(&unconditional) && !alternatives.is_empty() {
            let always = unconditional.into_iter().map(|rule| any_of(&[rule], Naming::AsSent));
            let any = join(always.chain(alternatives), "||");
            shared.extend(any.map(|any| named("doorward.dev/some-policy-applies", any)));
        }
        shared
    }
}

fn conditions_of(member: &PolicyPhase, rules: &[ResourceRule]) -> Vec<NamedExpression> {
    let has_names = rules.iter().any(|rule| !rule.resource_names.is_empty());
    let (naming, excluded) = (member.naming(), member.excluded());
    let names = has_names.then(|| named("doorward.dev/resource-names", any_of(rules, naming)));
    let not_excluded = conditions::none_of("doorward.dev/not-excluded", &excluded, rules, naming);
    names.into_iter().chain(not_excluded).chain(member.may_apply()).collect()
}
