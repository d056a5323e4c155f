//! Groups the policies that run in the webhook into entries.
//!
//! Two policies share an entry if one request can match both and the API server is to treat them alike,
//! so that request costs one call. Policies for unrelated resources stay apart, which costs nothing and
//! isolates their failures. Many entries that differ in a selector are merged into [`shards`].

mod group;
mod shards;

use std::collections::BTreeMap;

use doorward_core::Phase;
use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_core::spec::{
    FailurePolicy, LabelSelector, MatchPolicy, NamedExpression, ReinvocationPolicy, ResourceRule,
    SelectorOperator, SelectorTerm,
};
use serde_json::{Value, json};

use self::group::{Group, joined, joined_in_order};
use crate::conditions::{self, LIFELINES, named};
use crate::lifelines::Spoofable;
use crate::names::{
    FALLBACK_ENTRY_PREFIX, PRECHECK_ENTRY_PREFIX, TEMPLATE_ENTRY_PREFIX, short_digest,
};
use crate::rules::{only_deletions, only_updates};
use crate::{Filter, PRECHECK, PolicyPhase, PrecheckCondition, Route, TargetCluster, lifelines};

/// The API server's limit for one entry.
const MAX_CONDITIONS: usize = 64;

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
    /// Whether a call may reserve the write in the ledger.
    may_reserve: bool,
    settings: Settings,
}

/// All that the members of an entry must agree on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Settings {
    failure_policy: FailurePolicy,
    timeout_seconds: u8,
    includes_lifelines: bool,
    namespace_terms: Vec<SelectorTerm>,
    object_selector: LabelSelector,
    match_policy: MatchPolicy,
    reinvocation_policy: Option<ReinvocationPolicy>,
}

impl Settings {
    fn of(member: &PolicyPhase, failure_policy: FailurePolicy, cluster: &TargetCluster) -> Self {
        let policy = &member.policy;
        Self {
            failure_policy,
            timeout_seconds: policy.timeout_seconds,
            includes_lifelines: policy.include_lifelines,
            namespace_terms: member.namespace_terms(cluster),
            object_selector: member.object_selector().clone(),
            match_policy: policy.constraints.match_policy,
            reinvocation_policy: (member.phase == Phase::Mutate)
                .then_some(policy.reinvocation_policy),
        }
    }
}

impl Entry {
    /// The entry as the API server stores it, with every default spelt out. Without a ledger it has no side
    /// effects.
    pub fn to_webhook(&self, client_config: Value, has_ledger: bool) -> Value {
        let settings = &self.settings;
        json!({
            "name": self.name,
            "clientConfig": client_config,
            "admissionReviewVersions": ["v1"],
            "sideEffects": if self.may_reserve && has_ledger { "NoneOnDryRun" } else { "None" },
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

    /// This entry, and one that fails open for what it would see of a namespace that is being emptied.
    ///
    /// A named instance dies with its operator's namespace, while its entries stay. That namespace, and
    /// any other with the operator's objects, would be Terminating for good.
    fn sparing_terminating_namespaces(mut self, cluster: &TargetCluster) -> Vec<Self> {
        let rules = Vec::from_iter(self.rules.iter().filter_map(only_deletions));
        let can_block = self.route.failure_policy == FailurePolicy::Fail && !rules.is_empty();
        if cluster.instance.is_default() || cluster.filter != Filter::Conditions || !can_block {
            return vec![self];
        }
        let (name, empties) = (format!("{LIFELINES}.emptying"), conditions::empties_a_namespace());
        let with = |expression| {
            let all = [named(&name, expression)].into_iter().chain(self.conditions.clone());
            Vec::from_iter(all.take(MAX_CONDITIONS))
        };
        let (failure_policy, ending) = (FailurePolicy::Ignore, cluster.instance.entry("validate"));
        let emptying = Self {
            name: format!("{}emptying.{ending}", self.name.trim_end_matches(&ending)),
            route: Route { failure_policy, ..self.route.clone() },
            rules,
            conditions: with(empties.clone()),
            may_reserve: self.may_reserve,
            settings: Settings { failure_policy, ..self.settings.clone() },
        };
        self.conditions = with(format!("!({empties})"));
        vec![self, emptying]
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
            may_reserve: false,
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
    let groups = members.into_iter().flat_map(|member| Group::of(member, cluster));
    let groups = match phase {
        Phase::Mutate => joined_in_order(groups),
        Phase::Validate => joined(groups),
    };
    let with_unnamed = |entry: Entry| {
        let unnamed = entry.for_unnamed_namespaces(cluster);
        [entry].into_iter().chain(unnamed)
    };
    named_entries(shards::merged(groups, phase), Group::subject, phase, cluster)
        .into_iter()
        .flat_map(with_unnamed)
        .collect()
}

/// For each policy, how many of them could share its entry by the values of a label.
pub(crate) fn sharing_counts(members: &[&PolicyPhase], cluster: &TargetCluster) -> Vec<usize> {
    let groups = Vec::from_iter(members.iter().map(|it| Group::of(it, cluster).into_iter().next()));
    let has_group = Vec::from_iter(groups.iter().map(Option::is_some));
    let mut sizes = shards::family_sizes(groups.into_iter().flatten().collect()).into_iter();
    has_group.into_iter().map(|it| it.then(|| sizes.next()).flatten().unwrap_or(0)).collect()
}

/// The entries of these validations, each with its precheck. They are not shared, so that no policy's
/// size or cost limits another's.
pub fn precheck_entries<'p>(
    members: impl IntoIterator<Item = (&'p PolicyPhase, &'p PrecheckCondition)>,
    cluster: &TargetCluster,
) -> Vec<Entry> {
    let entries_of = |(member, condition): (&'p PolicyPhase, &PrecheckCondition)| {
        let id = short_digest(&member.policy.name);
        let name = |group: &Group<'_>| format!("{PRECHECK_ENTRY_PREFIX}{id}.{}", group.subject());
        let mut entries = named_entries(Group::of(member, cluster), name, member.phase, cluster);
        for (entry, condition) in entries.iter_mut().zip(condition.iter().cycle()) {
            entry.conditions.truncate(MAX_CONDITIONS - 1);
            entry.conditions.push(named(PRECHECK, &**condition));
        }
        entries
    };
    members.into_iter().flat_map(entries_of).collect()
}

/// The entries for what these placed validations [leave to the webhook](crate::fallback).
pub fn fallback_entries<'p>(
    placed: impl IntoIterator<Item = &'p PolicyPhase>,
    cluster: &TargetCluster,
) -> Vec<Entry> {
    let entries_of = |member: &'p PolicyPhase| {
        let body = member.body.as_ref().ok()?;
        let needs_webhook = body.fallback.as_ref()?;
        let mut groups = Group::of(member, cluster);
        for group in groups.iter_mut().filter(|_| body.leaves_only_cleanups) {
            group.rules = group.rules.iter().filter_map(only_updates).collect();
        }
        groups.retain(|group| !group.rules.is_empty());
        let id = short_digest(&member.policy.name);
        let name = |group: &Group<'_>| format!("{FALLBACK_ENTRY_PREFIX}{id}.{}", group.subject());
        let mut entries = named_entries(groups, name, member.phase, cluster);
        // Without it, an entry would be called for all that the placed policy decides.
        let undecided = named(&format!("{LIFELINES}.undecided"), needs_webhook.text());
        for entry in &mut entries {
            entry.conditions.insert(0, undecided.clone());
            entry.conditions.truncate(MAX_CONDITIONS);
        }
        Some(entries)
    };
    placed.into_iter().filter_map(entries_of).flatten().collect()
}

/// The entries for the workloads whose pod templates these policies check, wherever they run for pods.
pub fn template_entries<'p>(
    members: impl IntoIterator<Item = &'p PolicyPhase>,
    cluster: &TargetCluster,
) -> Vec<Entry> {
    let groups = joined(members.into_iter().filter_map(|it| Group::of_workloads(it, cluster)));
    named_entries(
        shards::merged(groups, Phase::Validate),
        |_| TEMPLATE_ENTRY_PREFIX.trim_end_matches('.').to_owned(),
        Phase::Validate,
        cluster,
    )
}

/// An entry for each group. Those for which `name` gives the same are numbered.
fn named_entries<'p>(
    groups: Vec<Group<'p>>,
    name: impl Fn(&Group<'p>) -> String,
    phase: Phase,
    cluster: &TargetCluster,
) -> Vec<Entry> {
    let mut name_counts = BTreeMap::<String, usize>::new();
    let entry = |group: Group<'p>| {
        let name = name(&group);
        let count = name_counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        let number = if *count > 1 { format!(".{count}") } else { String::new() };
        let name = cluster.instance.entry(&format!("{name}{number}.{}", phase.as_str()));
        group.into_entry(name, phase, cluster).sparing_terminating_namespaces(cluster)
    };
    groups.into_iter().flat_map(entry).collect()
}
