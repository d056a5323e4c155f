//! Decides where each policy runs in one phase, and moves it with no gap. There is no I/O here.
//!
//! A policy that moves is first put in its new location. It leaves the old one only when it has been
//! in the new one for the handover delay, by which time every API server has loaded it.

mod refusals;
mod snapshots;
mod stored;
mod support;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_plan::{
    Instance, Location, Member, Placed, PolicyPhase, SnapshotError, TargetCluster, locations,
};

pub(crate) use self::refusals::Refusals;
pub(crate) use self::snapshots::CurrentSnapshots;
pub use self::snapshots::Snapshots;
pub(crate) use self::stored::{Stored, Write};
pub(crate) use self::support::{Support, SupportProbe};
pub(crate) use self::timers::Loading;
use self::timers::Timers;
use crate::PolicyVersion;
use crate::registration::{Candidate, Configuration, Role};

/// One phase of one policy, and where it is to run.
pub(crate) struct Assignment<'p> {
    pub(crate) version: &'p PolicyVersion,
    pub(crate) phase: &'p PolicyPhase,
    pub(crate) location: Location,
    /// Whether it is placed, and leaves some requests or its pod templates to the webhook.
    has_partial_entries: bool,
    /// Whether it runs in the webhook for the size of its snapshot.
    pub(crate) is_too_large: bool,
}

impl<'p> Assignment<'p> {
    /// Where the planner would have the policies run in one phase, given those that are `stored`.
    pub(crate) fn all(
        policies: &'p [Arc<PolicyVersion>],
        phase: Phase,
        cluster: &TargetCluster,
        placed: &BTreeSet<String>,
    ) -> Vec<Self> {
        let in_phase = |it: &'p Arc<PolicyVersion>| {
            Some((&**it, it.active.phases().iter().find(|it| it.phase == phase)?))
        };
        let (versions, phases): (Vec<_>, Vec<_>) = policies.iter().filter_map(in_phase).unzip();
        let assign = |((version, phase), location): ((_, &'p PolicyPhase), _)| {
            let is_placed = matches!(location, Location::ApiServer(_));
            let has_partial_entries =
                is_placed && (phase.has_fallback() || !phase.workloads().is_empty());
            Self { version, phase, location, has_partial_entries, is_too_large: false }
        };
        let located = locations(&phases, cluster, |it| {
            placed.contains(&cluster.instance.placed(&it.member.id.name))
        });
        versions.into_iter().zip(phases).zip(located).map(assign).collect()
    }

    pub(crate) fn placed(&self) -> Option<&Placed> {
        if let Location::ApiServer(placed) = &self.location { Some(placed) } else { None }
    }

    /// Makes it run in the webhook, if it was to be placed.
    pub(crate) fn unplace(&mut self, reason: &str) {
        if self.placed().is_some() {
            self.location = Location::Webhook(reason.to_owned());
        }
    }

    /// Makes it an ordinary policy of the webhook.
    pub(crate) fn drop_snapshot(&mut self, error: SnapshotError) {
        self.is_too_large = matches!(error, SnapshotError::TooLarge(_));
        let (SnapshotError::TooLarge(why) | SnapshotError::Unusable(why)) = error;
        self.location = Location::Webhook(why);
    }

    /// Whether it depends on an entry.
    pub(crate) fn needs_entry(&self) -> bool {
        self.location.is_called() || self.has_partial_entries
    }
}

/// A version's claim to a place in the configuration. The strongest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    Registered,
    Edited,
    New,
}

/// The members of one configuration's entries, by the policy's name.
#[derive(Default)]
pub(crate) struct Registered(BTreeMap<Arc<str>, Vec<(Member, Role)>>);

impl Registered {
    pub(crate) fn of(configuration: &Configuration) -> Self {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (member, role) in configuration.members() {
            by_name.entry(Arc::clone(&member.id.name)).or_default().push((member, role));
        }
        Self(by_name)
    }

    /// The members that stand for the policy in any version, or for the one that had its name.
    fn of_policy(&self, it: &Assignment<'_>) -> impl Iterator<Item = &(Member, Role)> {
        let id = it.version.id();
        let is_same = move |(member, _): &&(Member, Role)| {
            member.id == *id || member.id.is_standalone() && id.is_standalone()
        };
        self.0.get(&id.name).into_iter().flatten().filter(is_same)
    }

    pub(crate) fn claim_of(&self, member: &Member) -> Claim {
        match self.0.get(&member.id.name) {
            Some(named) if named.iter().any(|(old, _)| old.names(member)) => Claim::Registered,
            Some(_) => Claim::Edited,
            None => Claim::New,
        }
    }

    /// Whether the webhook is to run the policy, and is not called for any version of it yet.
    pub(crate) fn is_new(&self, it: &Assignment<'_>) -> bool {
        it.location.is_called() && self.of_policy(it).next().is_none()
    }

    fn has(&self, it: &Assignment<'_>, is_wanted: impl Fn(Role) -> bool) -> bool {
        self.of_policy(it).any(|(member, role)| is_wanted(*role) && member.names(&it.phase.member))
    }
}

/// What a leader remembers of one phase.
pub(crate) struct Placement {
    placed: Timers,
    in_whole_entry: Timers,
    in_any_entry: Timers,
    /// The stored policies that stand for nothing any more.
    orphaned: Timers,
}

impl Placement {
    pub(crate) fn new(delay: Duration) -> Self {
        let [placed, in_whole_entry, in_any_entry, orphaned] = [delay; 4].map(Timers::new);
        Self { placed, in_whole_entry, in_any_entry, orphaned }
    }

    /// Records which policies are placed as they should be, and in effect.
    pub(crate) fn observe_placed<'a>(
        &mut self,
        placed: impl Iterator<Item = &'a Assignment<'a>>,
        now: Instant,
    ) {
        self.placed.observe(placed.map(|it| &*it.version.key), now);
    }

    /// Records that a policy has just been placed.
    pub(crate) fn record_placed(&mut self, it: &Assignment<'_>, now: Instant) {
        self.placed.start(&it.version.key, now);
    }

    /// Records that the entries have just got a new address, which the API servers have yet to load.
    pub(crate) fn record_moved(&mut self, now: Instant) {
        self.in_whole_entry.restart(now);
        self.in_any_entry.restart(now);
    }

    pub(crate) fn observe_entries(
        &mut self,
        all: &[Assignment<'_>],
        entries: &Registered,
        now: Instant,
    ) {
        let keys = |is_wanted: fn(Role) -> bool| {
            all.iter().filter(move |it| entries.has(it, is_wanted)).map(|it| &*it.version.key)
        };
        self.in_whole_entry.observe(keys(|role| role == Role::Whole), now);
        self.in_any_entry.observe(keys(|_| true), now);
    }

    /// Records that a policy's entries could not be written. Those that are stored name a policy from a
    /// file in no version, so they may have been planned for an earlier one.
    pub(crate) fn record_unwritten(&mut self, it: &Assignment<'_>, now: Instant) {
        self.in_whole_entry.cancel(&it.version.key, now);
        self.in_any_entry.cancel(&it.version.key, now);
    }

    /// How the policy is to be in an entry, if it is. Until every replica has this version, an entry
    /// goes on naming the one that it does.
    pub(crate) fn candidate<'p>(
        &self,
        it: &Assignment<'p>,
        entries: &Registered,
        is_awaited: bool,
        now: Instant,
    ) -> Option<Candidate<'p>> {
        let is_leaving = || {
            entries.of_policy(it).any(|(_, role)| *role == Role::Whole)
                && self.placed.loading(&it.version.key, now) != Loading::Done
        };
        let role = match it.location {
            Location::Precheck(_) | Location::Webhook(_) => Role::Whole,
            Location::ApiServer(_) if is_leaving() => Role::Whole,
            Location::ApiServer(_) if it.has_partial_entries => Role::Partial,
            Location::ApiServer(_) | Location::Nowhere => return None,
        };
        let member = match is_awaited && !entries.has(it, |_| true) {
            true => entries.of_policy(it).next()?.0.clone(),
            false => it.phase.member.clone(),
        };
        let precheck = if let Location::Precheck(it) = &it.location { it.clone() } else { None };
        Some(Candidate { phase: it.phase, key: &it.version.key, member, role, precheck })
    }

    /// How far the API servers are with the placed policy, and with the entry. `None` is not needed.
    pub(crate) fn loading(&self, it: &Assignment<'_>, now: Instant) -> [Option<Loading>; 2] {
        let entry = if it.placed().is_some() { &self.in_any_entry } else { &self.in_whole_entry };
        [it.placed().map(|_| &self.placed), it.needs_entry().then_some(entry)]
            .map(|timers| Some(timers?.loading(&it.version.key, now)))
    }

    /// The stored policies that nothing relies on any more.
    pub(crate) fn removals<'s>(
        &mut self,
        all: &[Assignment<'_>],
        stored: &'s Stored,
        instance: &Instance,
        now: Instant,
    ) -> Vec<&'s str> {
        let running = all.iter().filter(|it| !matches!(it.location, Location::Nowhere));
        let running = running.filter(|it| it.version.id().is_standalone());
        let by_name: BTreeMap<String, _> =
            running.map(|it| (instance.placed(&it.version.id().name), it)).collect();
        self.orphaned.observe(stored.names().filter(|name| !by_name.contains_key(*name)), now);
        let is_any_recent =
            all.iter().any(|it| self.loading(it, now).contains(&Some(Loading::Recent)));
        let is_due = |name: &&str| match by_name.get(*name) {
            Some(it) if it.placed().is_some() => false,
            Some(it) => self.in_whole_entry.loading(&it.version.key, now) == Loading::Done,
            // It may have been renamed to one that is not in effect yet.
            None => !is_any_recent || self.orphaned.loading(name, now) == Loading::Done,
        };
        stored.names().filter(is_due).collect()
    }

    /// The time until a wait ends.
    pub(crate) fn next_due(&self, now: Instant) -> Option<Duration> {
        let all = [&self.placed, &self.in_whole_entry, &self.in_any_entry, &self.orphaned];
        all.into_iter().filter_map(|timers| timers.next_due(now)).min()
    }
}
