//! The desired webhook configurations, given the stored ones. There is no I/O here.

mod configuration;
mod narrow;
mod observed;
mod own_objects;
mod target;
mod terms;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use doorward_core::Phase;
use doorward_plan::{
    CANARY_PATH, Entry, Instance, Member, OWN_OBJECTS_PATH, PolicyId, PolicyPhase,
    PrecheckCondition, Route, TargetCluster, entries, fallback_entries, precheck_entries,
    template_entries,
};
use doorward_x509::CaBundle;
use jiff::Timestamp;
use serde_json::Value;

use self::configuration::trust_also;
pub(crate) use self::configuration::{Configuration, ConfigurationId, Role};
use self::narrow::narrow;
pub use self::observed::Observed;
pub use self::target::Target;
use crate::json::{set, text};
use crate::{TokenKey, canary};

/// How to register.
#[derive(Clone, Debug)]
pub struct Registration {
    /// Where the API server finds Doorward.
    pub target: Target,
    /// Which Doorward it is, and where its own objects are kept.
    pub instance: Instance,
    /// How long every API server is given to load a change.
    pub handover_delay: Duration,
    /// Whether anybody may call. Paths then have the form that every release understands.
    pub allows_direct_calls: bool,
}

/// A policy that is to be in an entry.
#[derive(Clone)]
pub(crate) struct Candidate<'p> {
    pub(crate) phase: &'p PolicyPhase,
    /// The key of the policy's version.
    pub(crate) key: &'p str,
    /// The version to name. It is an earlier one until every replica has the latest.
    pub(crate) member: Member,
    pub(crate) role: Role,
    /// With one, it has entries of its own.
    pub(crate) precheck: PrecheckCondition,
}

impl Candidate<'_> {
    pub(crate) fn has_snapshot(&self) -> bool {
        self.precheck.is_some() && self.phase.needs_snapshot()
    }

    /// About what it adds to a configuration that other policies do not.
    pub(crate) fn own_bytes(&self) -> usize {
        let selectors = self.phase.selectors().map(|it| it.to_string().len());
        selectors.into_iter().sum::<usize>() + self.precheck.as_ref().map_or(0, |it| it.len())
    }

    pub(crate) fn without_snapshot(&self) -> Self {
        Self { precheck: self.precheck.clone().filter(|_| !self.has_snapshot()), ..self.clone() }
    }
}

/// The entries for the candidates of one phase.
pub(crate) fn plan(
    candidates: &[Candidate<'_>],
    phase: Phase,
    cluster: &TargetCluster,
) -> Vec<Entry> {
    let (prechecked, others): (Vec<_>, Vec<_>) =
        candidates.iter().partition(|it| it.precheck.is_some());
    let with_role = |role| others.iter().filter(move |it| it.role == role).map(|it| it.phase);
    let mut planned = entries(with_role(Role::Whole), phase, cluster);
    planned.extend(precheck_entries(prechecked.iter().map(|it| (it.phase, &it.precheck)), cluster));
    planned.extend(fallback_entries(with_role(Role::Partial), cluster));
    planned.extend(template_entries(candidates.iter().map(|it| it.phase), cluster));
    let to_name: BTreeMap<&PolicyId, &Member> =
        candidates.iter().map(|it| (&it.phase.member.id, &it.member)).collect();
    for member in planned.iter_mut().flat_map(|entry| &mut entry.route.members) {
        to_name.get(&member.id).inspect(|named| member.clone_from(named));
    }
    planned
}

/// Writes configurations as they should be at one moment.
pub(crate) struct Writer<'w> {
    pub(crate) registration: &'w Registration,
    pub(crate) bundle: &'w CaBundle,
    pub(crate) key: &'w TokenKey,
    /// The time in the tokens.
    pub(crate) issued: i64,
    pub(crate) now: Timestamp,
    /// The phase whose configuration has the canary.
    pub(crate) canary: Option<Phase>,
    /// Whether probation is over.
    pub(crate) was_reached: bool,
    /// Whether the cluster keeps an entry's `matchConditions`.
    pub(crate) has_conditions: bool,
    /// Whether the ledger is known to exist.
    pub(crate) has_ledger: bool,
}

impl Writer<'_> {
    /// `stored` with these entries, and with its own entries for the policies in `kept`.
    ///
    /// Break-glass empties a configuration. While a new address is on probation, the entries go on
    /// calling the earlier one, and are only removed.
    pub(crate) fn configuration(
        &self,
        stored: &Configuration,
        entries: &[Entry],
        kept: &[Candidate<'_>],
    ) -> Configuration {
        let kept = &BTreeMap::from_iter(kept.iter().map(|it| (&*it.member.id.name, it.phase)));
        let Registration { target, instance, .. } = self.registration;
        if stored.is_paused() {
            return stored.with_webhooks(&[]).owned_by(instance);
        }
        let mut webhooks = Vec::new();
        if self.has_moved(stored) {
            webhooks = stored.own_entries();
            webhooks.retain_mut(|webhook| narrow(webhook, kept).is_some());
            // This replica may be the one that answers at the earlier address.
            webhooks.iter_mut().for_each(|webhook| trust_also(webhook, self.bundle));
        } else {
            // An entry that reserves tells a replica which finds no ledger that one has been lost.
            let has_ledger = self.has_ledger || stored.has_reserving_entry();
            webhooks.extend(
                entries.iter().map(|it| it.to_webhook(self.client_config(&it.route), has_ledger)),
            );
            self.keep(stored, kept, &mut webhooks);
        }
        if self.was_reached && stored.id == ConfigurationId::Entries(Phase::Validate) {
            webhooks.push(own_objects::webhook(
                self.at(OWN_OBJECTS_PATH),
                instance,
                self.has_conditions,
            ));
        }
        if let Some(phase) = self.canary.filter(|it| stored.id == ConfigurationId::Entries(*it)) {
            webhooks.push(canary::webhook(self.at(CANARY_PATH), self.registration, phase));
        }
        let next = stored.with_webhooks(&webhooks).owned_by(instance);
        if self.was_reached { next.mark_reached(target, self.now) } else { next }
    }

    /// Whether the entries call an earlier address, and this one is on probation.
    pub(crate) fn has_moved(&self, stored: &Configuration) -> bool {
        !self.was_reached && stored.was_ever_reached()
    }

    /// Whether the entries call an earlier address, and are now to call this one.
    pub(crate) fn is_moving(&self, stored: &Configuration) -> bool {
        let target = &self.registration.target;
        self.was_reached && stored.was_ever_reached() && !stored.was_reached_at(target)
    }

    /// Adds the stored entries that name `kept`, narrowed to those policies.
    fn keep(
        &self,
        stored: &Configuration,
        kept: &BTreeMap<&str, &PolicyPhase>,
        webhooks: &mut Vec<Value>,
    ) {
        let instance = &self.registration.instance;
        for mut webhook in if kept.is_empty() { Vec::new() } else { stored.own_entries() } {
            let Some(route) = narrow(&mut webhook, kept) else { continue };
            let mut name = text(&webhook, "/name").to_owned();
            while webhooks.iter().any(|other| text(other, "/name") == name) {
                name = instance
                    .entry(&format!("{}.earlier", name.trim_end_matches(&instance.entry(""))));
            }
            set(&mut webhook, &["name"], name.into());
            set(&mut webhook, &["clientConfig"], self.client_config(&route));
            webhooks.push(webhook);
        }
    }

    fn client_config(&self, route: &Route) -> Value {
        let mut route = route.clone();
        if self.registration.allows_direct_calls {
            route.members.iter_mut().for_each(|member| member.digest = None);
        }
        self.at(&route.to_string())
    }

    fn at(&self, path: &str) -> Value {
        let Registration { target, allows_direct_calls, .. } = self.registration;
        let signed = (!allows_direct_calls).then(|| self.key.sign(path, self.issued));
        target.client_config(signed.as_deref().unwrap_or(path), self.bundle)
    }
}
