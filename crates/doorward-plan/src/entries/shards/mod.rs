//! Merges entries that differ only in the values of one label, as those of many tenants do.
//!
//! `tenant in (a)` and `tenant in (b)` become `tenant in (a, b)`. That matches exactly what they did, so
//! no other write waits on Doorward. The engine then picks the policies by their own selectors.

mod disjoint;

use std::collections::{BTreeSet, HashMap};

use doorward_core::Phase;
use doorward_core::spec::{
    LabelSelector, NamedExpression, ResourceRule, SelectorOperator, SelectorTerm,
};

use super::Settings;
use super::group::{Group, MAX_MEMBERS_BYTES};
use crate::conditions::Naming;
use crate::phase::terms;

/// So many entries stay apart, which isolates their failures.
const FEW_ENTRIES: usize = 24;

/// Every call carries its path, so a shard passes this only to keep the policies of one value together.
const SHARD_BYTES: usize = 2 << 10;

/// A label that a selector requires.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Label {
    Namespace(String),
    Object(String),
}

/// All that the API server is told of a group, but for one label.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    settings: Settings,
    members: BTreeSet<(Vec<ResourceRule>, Vec<NamedExpression>, Naming, bool)>,
}

/// Groups can merge if they have the same shape, here by its number, and require the same label.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Family {
    shape: usize,
    label: Option<Label>,
}

/// Some groups of one family.
struct Shard<'p> {
    /// Its settings lack the term for the family's label.
    group: Group<'p>,
    family: Family,
    values: BTreeSet<String>,
    is_namespaced: bool,
}

/// The groups, with as few selectors as will match the same requests.
pub(super) fn merged(groups: Vec<Group<'_>>, phase: Phase) -> Vec<Group<'_>> {
    if groups.len() <= FEW_ENTRIES {
        return groups;
    }
    let mut shards: Vec<Shard<'_>> = Vec::new();
    let mut by_family = HashMap::<Family, Vec<usize>>::new();
    for new in classify(groups) {
        let relatives = by_family.entry(new.family.clone()).or_default();
        match new.place(&shards, relatives, phase).and_then(|index| shards.get_mut(index)) {
            Some(shard) => shard.add(new),
            None => {
                relatives.push(shards.len());
                shards.push(new);
            }
        }
    }
    disjoint::separate(&mut shards, by_family, phase);
    shards.into_iter().map(Shard::into_group).collect()
}

/// For each group, how many of them are like it but for the values of one label.
pub(super) fn family_sizes(groups: Vec<Group<'_>>) -> Vec<usize> {
    let (shards, mut sizes) = (classify(groups), HashMap::<_, usize>::new());
    for it in shards.iter().filter(|it| it.family.label.is_some()) {
        *sizes.entry(&it.family).or_default() += 1;
    }
    shards.iter().map(|it| sizes.get(&it.family).copied().unwrap_or(0)).collect()
}

/// A shard for each group. One that requires several labels is put in the largest family.
fn classify<'p>(groups: Vec<Group<'p>>) -> Vec<Shard<'p>> {
    let (mut shapes, mut sizes) = (HashMap::new(), HashMap::<Family, usize>::new());
    let mut choices = |group: &Group<'_>| {
        let choice = |(label, values, settings): (_, _, Settings)| {
            let next = shapes.len();
            let shape = *shapes.entry(Shape::of(group, settings.clone())).or_insert(next);
            let family = Family { shape, label };
            *sizes.entry(family.clone()).or_default() += 1;
            (family, values, settings)
        };
        Vec::from_iter(required_labels(group).into_iter().map(choice))
    };
    let choices = Vec::from_iter(groups.iter().map(&mut choices));
    let shard = |(mut group, choices): (Group<'p>, Vec<(Family, Vec<String>, _)>)| {
        let (family, values, settings) = choices.into_iter().max_by_key(|it| sizes.get(&it.0))?;
        let (values, is_namespaced) = (values.into_iter().collect(), group.is_namespaced());
        group.settings = settings;
        Some(Shard { group, family, values, is_namespaced })
    };
    groups.into_iter().zip(choices).filter_map(shard).collect()
}

/// Each `In` term, with the settings that remain without it. If there is none, the settings as they are.
///
/// A term from an override does not count. The engine would run the policy for the other values too.
fn required_labels(group: &Group<'_>) -> Vec<(Option<Label>, Vec<String>, Settings)> {
    let (settings, mut found) = (&group.settings, Vec::new());
    let own = Vec::from_iter(group.members.iter().map(|it| it.phase.own_namespace_terms()));
    for (term, namespace_terms) in each_in_term(&settings.namespace_terms) {
        if own.iter().all(|terms| terms.contains(&term)) {
            let rest = Settings { namespace_terms, ..settings.clone() };
            found.push((Some(Label::Namespace(term.key)), term.values, rest));
        }
    }
    let object_terms = Vec::from_iter(terms(&settings.object_selector));
    for (term, match_expressions) in each_in_term(&object_terms) {
        let object_selector = LabelSelector { match_expressions, ..LabelSelector::default() };
        let rest = Settings { object_selector, ..settings.clone() };
        found.push((Some(Label::Object(term.key)), term.values, rest));
    }
    if found.is_empty() {
        found.push((None, Vec::new(), settings.clone()));
    }
    found
}

/// Each `In` term, with the other terms.
fn each_in_term(all: &[SelectorTerm]) -> impl Iterator<Item = (SelectorTerm, Vec<SelectorTerm>)> {
    let positions = all.iter().enumerate().filter(|(_, it)| it.operator == SelectorOperator::In);
    positions.map(|(position, _)| {
        let mut others = all.to_vec();
        (others.remove(position), others)
    })
}

impl Shape {
    fn of(group: &Group<'_>, settings: Settings) -> Self {
        let members = group.members.iter().map(|it| {
            let spares_cleanups = it.phase.policy.semantics.spares_cleanups;
            (it.rules.clone(), it.conditions.clone(), it.phase.naming(), spares_cleanups)
        });
        Self { settings, members: members.collect() }
    }
}

impl<'p> Shard<'p> {
    /// Which of its `relatives` it joins, if any. A mutation may not pass one that it can meet in a request.
    fn place(&self, shards: &[Self], relatives: &[usize], phase: Phase) -> Option<usize> {
        self.family.label.as_ref()?;
        let met = (phase == Phase::Mutate && !relatives.is_empty())
            .then(|| shards.iter().rposition(|it| it.may_meet(self)))
            .flatten();
        let first = met.map_or(0, |it| it + usize::from(self.group.is_reinvoked()));
        let open = relatives.iter().rev().take_while(|it| **it >= first);
        let open = open.filter_map(|&index| Some((index, shards.get(index)?)));
        let has_room = |it: &Self, limit| it.group.path_bytes + self.group.path_bytes <= limit;
        let mut sharing = open.clone().filter(|(_, it)| !it.values.is_disjoint(&self.values));
        let found = sharing.find(|(_, it)| has_room(it, MAX_MEMBERS_BYTES));
        Some(found.or_else(|| open.take(1).find(|(_, it)| has_room(it, SHARD_BYTES)))?.0)
    }

    /// Whether one request can match both. An update has two objects, so only namespaces keep them apart.
    fn may_meet(&self, other: &Self) -> bool {
        let are_apart = matches!(self.family.label, Some(Label::Namespace(_)))
            && self.family.label == other.family.label
            && (self.is_namespaced || other.is_namespaced)
            && self.values.is_disjoint(&other.values);
        !are_apart && self.group.overlaps(&other.group)
    }

    fn add(&mut self, other: Self) {
        self.group.members.extend(other.group.members);
        self.group.path_bytes += other.group.path_bytes;
        self.values.extend(other.values);
    }

    fn into_group(self) -> Group<'p> {
        let Self { mut group, family, values, .. } = self;
        let (key, terms) = match family.label {
            None => return group,
            Some(Label::Namespace(key)) => (key, &mut group.settings.namespace_terms),
            Some(Label::Object(key)) => {
                (key, &mut group.settings.object_selector.match_expressions)
            }
        };
        let values = Vec::from_iter(values);
        terms.insert(0, SelectorTerm { key, operator: SelectorOperator::In, values });
        group
    }
}
