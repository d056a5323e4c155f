//! Groups the policies that run in the webhook into entries.
//!
//! Two policies share an entry if one request can match both and the API server is to treat them alike,
//! so that request costs one call. Policies for unrelated resources stay apart, which costs nothing and
//! isolates their failures.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use doorward_core::Phase;
use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_core::spec::{
    FailurePolicy, LabelSelector, MatchPolicy, NamedExpression, ReinvocationPolicy, ResourceRule,
    SelectorOperator, SelectorTerm,
};
use doorward_schema::Catalog;
use serde_json::{Value, json};

use crate::cleanups::Cleanups;
use crate::conditions::{self, LIFELINES, Naming, any_of, join, named};
use crate::lifelines::Spoofable;
use crate::match_conditions::{Condition, MAX_CONDITIONS_COST};
use crate::names::{CLEANUP_ENTRY_PREFIX, short_digest};
use crate::rules::{intersection, only_updates, overlaps, split, without_names};
use crate::{Filter, MAX_PATH_BYTES, PolicyPhase, Route, TargetCluster, lifelines};

/// The API server's limit for one entry.
const MAX_CONDITIONS: usize = 64;

/// The built-in API groups that have one version, in which nothing is ever converted.
static SINGLE_VERSION: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let catalog = Catalog::builtin();
    let is_single =
        |group: &String| catalog.iter().all(|kind| kind.group != *group || kind.version == "v1");
    catalog.iter().map(|kind| kind.group.clone()).filter(is_single).collect()
});

/// One entry of a webhook configuration.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The name that the API server puts before a refusal.
    pub name: String,
    /// The policies that it is for.
    pub route: Route,
    /// What it matches.
    pub rules: Vec<ResourceRule>,
    /// What must hold for a call to be made.
    pub conditions: Vec<NamedExpression>,
    settings: Settings,
}

/// All that the members of an entry must agree on.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Settings {
    failure_policy: FailurePolicy,
    timeout_seconds: u8,
    includes_lifelines: bool,
    namespace_terms: Vec<SelectorTerm>,
    object_selector: LabelSelector,
    match_policy: MatchPolicy,
    reinvocation_policy: Option<ReinvocationPolicy>,
}

impl Entry {
    /// The entry as the API server stores it, with every default spelt out.
    pub fn to_webhook(&self, client_config: Value) -> Value {
        let settings = &self.settings;
        json!({
            "name": self.name,
            "clientConfig": client_config,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": self.rules,
            "matchConditions": self.conditions,
            "namespaceSelector": {"matchExpressions": settings.namespace_terms},
            "objectSelector": settings.object_selector,
            "matchPolicy": settings.match_policy,
            "failurePolicy": settings.failure_policy,
            "timeoutSeconds": settings.timeout_seconds,
            "reinvocationPolicy": settings.reinvocation_policy,
        })
    }

    /// Its namespace selector and its object selector.
    pub fn selectors(&self) -> [LabelSelector; 2] {
        let match_expressions = self.settings.namespace_terms.clone();
        let namespaces = LabelSelector { match_expressions, ..LabelSelector::default() };
        [namespaces, self.settings.object_selector.clone()]
    }

    /// How long the API server waits for it.
    pub fn timeout_seconds(&self) -> u8 {
        self.settings.timeout_seconds
    }

    /// Leaves conditions to the handler. That only widens the entry, so lifelines are never left to it.
    pub fn drop_conditions(&mut self, is_refused: impl Fn(&str) -> bool) {
        self.conditions.retain(|it| it.name.starts_with(LIFELINES) || !is_refused(&it.expression));
    }

    /// The entry for the new namespaces that spoof the name label of one which this entry leaves out.
    fn for_unnamed_namespaces(&self, cluster: &TargetCluster) -> Option<Self> {
        let spoofable = lifelines::spoofable(&self.rules, &self.settings.namespace_terms);
        let Spoofable { rules, names, other_terms } =
            spoofable.filter(|_| self.route.phase == Phase::Mutate)?;
        let key = NAMESPACE_NAME_LABEL.to_owned();
        let spoofed = SelectorTerm { key, operator: SelectorOperator::In, values: names };
        let (failure_policy, conditions) = match cluster.filter {
            Filter::Conditions => {
                let others = self.conditions.iter().filter(|it| it.name != LIFELINES).cloned();
                let all = [conditions::unnamed()].into_iter().chain(others).take(MAX_CONDITIONS);
                (self.route.failure_policy, all.collect())
            }
            // The real ones match too, and must not wait on Doorward.
            Filter::Rules(_) => (FailurePolicy::Ignore, Vec::new()),
        };
        let namespace_terms = [spoofed].into_iter().chain(other_terms).collect();
        Some(Self {
            name: format!("unnamed.{}", self.name),
            route: Route { only_unnamed: true, failure_policy, ..self.route.clone() },
            rules,
            conditions,
            settings: Settings { failure_policy, namespace_terms, ..self.settings.clone() },
        })
    }
}

/// The entries of one phase, in the order in which the API server is to call them.
pub fn entries<'p>(
    members: impl IntoIterator<Item = &'p PolicyPhase>,
    phase: Phase,
    cluster: &TargetCluster,
) -> Vec<Entry> {
    let mut members: Vec<&PolicyPhase> =
        members.into_iter().filter(|member| member.phase == phase).collect();
    members.sort_by_key(|member| (member.policy.order(), &member.binding.name));
    let mut groups: Vec<Group<'_>> = Vec::new();
    for new in members.into_iter().filter_map(|member| Group::of(member, cluster)) {
        match phase {
            Phase::Mutate => add_in_order(&mut groups, new),
            Phase::Validate => add_anywhere(&mut groups, new),
        }
    }
    let mut name_counts = BTreeMap::<String, usize>::new();
    let entry = |group: Group<'_>| {
        let subject = group.subject();
        let count = name_counts.entry(subject.clone()).and_modify(|count| *count += 1).or_insert(1);
        let number = if *count > 1 { format!(".{count}") } else { String::new() };
        let name = format!("{subject}{number}.{}.doorward.dev", phase.as_str());
        group.into_entry(name, phase, cluster)
    };
    let with_unnamed = |entry: Entry| {
        let unnamed = entry.for_unnamed_namespaces(cluster);
        [entry].into_iter().chain(unnamed)
    };
    groups.into_iter().map(entry).flat_map(with_unnamed).collect()
}

/// The entries for what these placed validations leave to the webhook: the cleanups that the API server
/// cannot judge, and the requests on which a `matchCondition` might fail.
pub fn cleanup_entries<'p>(
    placed: impl IntoIterator<Item = &'p PolicyPhase>,
    cluster: &TargetCluster,
) -> Vec<Entry> {
    let entry_of = |member: &'p PolicyPhase| {
        let needs_webhook = member.body.as_ref().ok()?.fallback.as_ref()?;
        let id = short_digest(&member.policy.name);
        let mut group = Group::of(member, cluster)?;
        if member.conditions.iter().all(|it| it.guarded.is_total) {
            group.rules = group.rules.iter().filter_map(only_updates).collect();
        }
        let name = format!("{CLEANUP_ENTRY_PREFIX}{id}.{}.validate.doorward.dev", group.subject());
        let mut entry = group.into_entry(name, member.phase, cluster);
        // Without it, the entry would be called for all that the placed policy decides.
        let name = format!("{LIFELINES}.undecided");
        entry.conditions.insert(0, named(&name, needs_webhook.text()));
        Some(entry)
    };
    placed.into_iter().filter_map(entry_of).collect()
}

/// Mutations run in name order, so one may join only the last entry that overlaps it.
fn add_in_order<'p>(groups: &mut Vec<Group<'p>>, new: Group<'p>) {
    match groups.iter_mut().rfind(|group| group.overlaps(&new)) {
        Some(last) if last.can_merge(&new) => last.merge(new),
        _ => groups.push(new),
    }
}

fn add_anywhere<'p>(groups: &mut Vec<Group<'p>>, mut new: Group<'p>) {
    while let Some(index) = groups.iter().position(|it| it.can_merge(&new) && it.overlaps(&new)) {
        let mut older = groups.remove(index);
        older.merge(new);
        new = older;
    }
    groups.push(new);
}

struct Group<'p> {
    settings: Settings,
    members: Vec<(&'p PolicyPhase, Vec<ResourceRule>)>,
    /// The members' rules, without the `resourceNames` that a webhook's cannot have.
    rules: BTreeSet<ResourceRule>,
    path_bytes: usize,
    /// The most that the members' own conditions can cost.
    cost: u64,
}

impl<'p> Group<'p> {
    fn of(member: &'p PolicyPhase, cluster: &TargetCluster) -> Option<Self> {
        let (policy, rules) = (&member.policy, member.rules(cluster));
        let settings = Settings {
            failure_policy: member.failure_policy(),
            timeout_seconds: policy.timeout_seconds,
            includes_lifelines: policy.include_lifelines,
            namespace_terms: member.namespace_terms(cluster),
            object_selector: member.object_selector().clone(),
            match_policy: policy.constraints.match_policy,
            reinvocation_policy: (member.phase == Phase::Mutate)
                .then_some(policy.reinvocation_policy),
        };
        (!rules.is_empty()).then(|| Self {
            settings,
            rules: rules.iter().map(without_names).collect(),
            members: vec![(member, rules)],
            path_bytes: member.member.to_string().len() + 1,
            cost: member.conditions.iter().map(Condition::cost).sum(),
        })
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.rules.iter().any(|rule| overlaps(rule, &other.rules))
    }

    /// One call carries the object in one version, so policies that want two cannot share it.
    fn can_merge(&self, other: &Self) -> bool {
        const PREFIX_BYTES: usize = "/mutate/ignore-unnamed".len();
        let agree = |ours: &ResourceRule, theirs: &ResourceRule| {
            ours.api_versions == theirs.api_versions
                || intersection(ours, theirs)
                    .is_none_or(|both| both.api_groups.iter().all(|it| SINGLE_VERSION.contains(it)))
        };
        // The API server calls an entry again, and so would the engine for a policy that shared one.
        self.settings.reinvocation_policy != Some(ReinvocationPolicy::IfNeeded)
            && self.settings == other.settings
            && self.cost + other.cost <= MAX_CONDITIONS_COST
            && PREFIX_BYTES + self.path_bytes + other.path_bytes <= MAX_PATH_BYTES
            && self.rules.iter().all(|ours| other.rules.iter().all(|theirs| agree(ours, theirs)))
    }

    fn merge(&mut self, other: Self) {
        self.members.extend(other.members);
        self.rules.extend(other.rules);
        self.path_bytes += other.path_bytes;
        self.cost += other.cost;
    }

    /// The resource that the entry is named after.
    fn subject(&self) -> String {
        let mut resources =
            self.rules.iter().flat_map(|rule| &rule.resources).map(|it| split(it).0);
        let first = resources.next().filter(|first| resources.all(|other| other == *first));
        let is_label = |name: &&str| name.len() <= 63 && doorward_core::names::is_subdomain(name);
        first.filter(is_label).unwrap_or("resources").to_owned()
    }

    fn into_entry(self, name: String, phase: Phase, cluster: &TargetCluster) -> Entry {
        let rules: Vec<ResourceRule> = self.rules.iter().cloned().collect();
        let mut conditions = Vec::new();
        if cluster.filter == Filter::Conditions {
            let included = self.settings.includes_lifelines;
            let lifelines = lifelines::resources(included);
            conditions.extend(conditions::none_of(LIFELINES, &lifelines, &rules, Naming::AsSent));
            conditions.extend(conditions::own_writes(&rules, &cluster.namespace, included));
            if self.members.iter().all(|(it, _)| it.policy.semantics.spares_cleanups) {
                conditions.extend(Cleanups::among(&rules).map(|it| it.not_exempt(phase)));
            }
            conditions.extend(self.members_conditions());
            conditions.truncate(MAX_CONDITIONS);
        }
        let members = self.members.iter().map(|(member, _)| member.member.clone()).collect();
        let failure_policy = self.settings.failure_policy;
        let route = Route { phase, failure_policy, only_unnamed: false, members };
        Entry { name, route, rules, conditions, settings: self.settings }
    }

    /// The conditions that all members have, and one more that any member's others satisfy.
    fn members_conditions(&self) -> Vec<NamedExpression> {
        let each: Vec<_> =
            self.members.iter().map(|(it, rules)| conditions_of(it, rules)).collect();
        let is_in = |list: &[NamedExpression], condition: &NamedExpression| {
            list.iter().any(|other| other.expression == condition.expression)
        };
        let mut shared = each.first().cloned().unwrap_or_default();
        shared.retain(|condition| each.iter().all(|list| is_in(list, condition)));
        let (mut alternatives, mut unconditional) = (BTreeSet::new(), BTreeSet::new());
        for ((member, rules), list) in self.members.iter().zip(each) {
            let own = list.into_iter().filter(|it| !is_in(&shared, it)).map(|it| it.expression);
            match join(own, "&&") {
                // A condition may fail on another member's resource, so its own rules guard it.
                Some(own) => alternatives.extend(join([any_of(rules, member.naming()), own], "&&")),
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
