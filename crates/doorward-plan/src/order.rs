//! Keeps a policy in the webhook for the sake of the others: for its order among them, or their number.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use doorward_core::spec::{SelectorOperator, SelectorTerm};
use doorward_core::{Operation, Phase};

use crate::phase::terms;
use crate::rules::overlaps;
use crate::tenants::{self, MAX_AUTO};
use crate::{Location, PolicyPhase, TargetCluster};

/// Where each of `phases` runs, given the others. `is_placed` tells which the API server has now.
///
/// Placed mutations run before every webhook and in no fixed order, so one is placed only if that
/// gives the same object as running in name order.
pub fn locations(
    phases: &[&PolicyPhase],
    cluster: &TargetCluster,
    is_placed: impl Fn(&PolicyPhase) -> bool,
) -> Vec<Location> {
    let numerous = BTreeSet::from_iter(
        Phase::ALL.into_iter().flat_map(|it| tenants::numerous(phases, it, cluster)),
    );
    let mutations = phases.iter().filter(|it| it.phase == Phase::Mutate);
    let mutations: Vec<_> = mutations.map(|&it| (it, it.rules(cluster))).collect();
    let locate = |ours: &&PolicyPhase| {
        // What holds with no replica running goes on doing so, unless it takes an entry.
        if numerous.contains(&(ours.phase, &ours.member.id))
            && (ours.has_fallback() || !is_placed(ours))
        {
            return Location::Webhook(format!(
                "it is one of more than {MAX_AUTO} policies that differ in a label's values, which share entries"
            ));
        }
        let location = ours.location(cluster);
        if ours.phase != Phase::Mutate || !matches!(location, Location::ApiServer(_)) {
            return location;
        }
        let rules = ours.rules(cluster);
        let conflict = mutations.iter().find(|(other, theirs)| {
            ours.must_keep_order_with(other) && rules.iter().any(|rule| overlaps(rule, theirs))
        });
        conflict.map_or(location, |(other, _)| {
            let name = &other.policy.name;
            Location::Webhook(format!(
                "its order with policy {name} matters, and the API server would run it first"
            ))
        })
    };
    phases.iter().map(locate).collect()
}

impl PolicyPhase {
    fn must_keep_order_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.footprint, &other.footprint);
        let matters = match other.policy.order().cmp(&self.policy.order()) {
            Ordering::Less => ours.interferes_with(theirs) || theirs.sees_defaults_of(ours),
            Ordering::Equal => false,
            Ordering::Greater => theirs.sees_defaults_of(ours),
        };
        matters && !self.selects_other_namespaces(other) && !self.selects_other_objects(other)
    }

    fn selects_other_namespaces(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.own_namespace_terms(), other.own_namespace_terms());
        (self.is_namespaced || other.is_namespaced)
            && exclusive_keys(&ours, &theirs).next().is_some()
    }

    /// In an update, the old object can match one selector and the new object the other.
    fn selects_other_objects(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| Vec::from_iter(terms(it.object_selector())));
        // A later policy runs second in either place, so what it sets decides nothing.
        let is_earlier = other.policy.order() < self.policy.order();
        let is_kept = |key: &str| {
            !(self.footprint.may_set_label(key) || is_earlier && other.footprint.may_set_label(key))
        };
        !(self.covers(Operation::Update) && other.covers(Operation::Update))
            && exclusive_keys(&ours, &theirs).any(is_kept)
    }
}

/// The labels for which two selectors want different values.
fn exclusive_keys<'t>(
    ours: &'t [SelectorTerm],
    theirs: &'t [SelectorTerm],
) -> impl Iterator<Item = &'t str> {
    let excludes = |ours: &SelectorTerm, theirs: &SelectorTerm| {
        ours.key == theirs.key
            && [ours, theirs].iter().all(|term| term.operator == SelectorOperator::In)
            && ours.values.iter().all(|value| !theirs.values.contains(value))
    };
    ours.iter().filter(move |ours| theirs.iter().any(|it| excludes(ours, it))).map(|it| &*it.key)
}
