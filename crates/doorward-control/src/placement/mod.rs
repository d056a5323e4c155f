//! Decides where each policy runs in one phase, and moves it with no gap. There is no I/O here.
//!
//! A policy that moves is first put in its new location. It leaves the old one only when it has been
//! in the new one for the handover delay, by which time every API server has loaded it.

mod stored;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_plan::{Location, Placed, PolicyId, names};
use serde_json::Value;

pub(crate) use self::stored::{CANARY, Stored, Write};
use crate::registration::Configuration;

/// How long a refusal is cached before the write is tried again.
const REFUSAL_TTL: Duration = Duration::from_secs(300);

const NOT_RUN: &str = "the API server stores admission policies but does not run them; is its \
    feature gate or admission plugin off?";

/// Where the planner would have a policy run.
pub(crate) type Desired<'p> = (&'p PolicyId, Location);

/// Where a policy runs, given the API server's refusals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Actual {
    /// In the API server, which may not have compiled it yet.
    ApiServer { is_fresh: bool },
    /// In the webhook, for this reason.
    Webhook(String),
    /// Nowhere, as it matches only lifelines.
    Nowhere,
}

/// What a leader remembers of one phase. A new leader starts every wait again.
#[derive(Default)]
pub(crate) struct Placement {
    delay: Duration,
    /// When this leader wrote each placed policy, or first saw it, and whether it wrote it.
    installed: BTreeMap<String, (Instant, bool)>,
    /// When it first saw each policy in the webhook's entries.
    registered: BTreeMap<Arc<str>, Instant>,
    /// By name, the policies that the API server refused.
    refused: BTreeMap<String, (Value, Refusal)>,
    /// Whether the API server runs the policies that it stores, once that is known.
    support: Option<Result<(), Refusal>>,
}

struct Refusal {
    reason: String,
    at: Instant,
}

impl Placement {
    pub(crate) fn new(delay: Duration) -> Self {
        Self { delay, ..Self::default() }
    }

    pub(crate) fn observe_entries(&mut self, configuration: &Configuration, now: Instant) {
        let ids = configuration.routes().flat_map(|route| route.members).map(|member| member.id);
        let since =
            |id: PolicyId| (Arc::clone(&id.name), *self.registered.get(&id.name).unwrap_or(&now));
        self.registered = ids.filter(PolicyId::is_standalone).map(since).collect();
    }

    /// Forgets old refusals. A policy that was placed before shows that the API server runs them.
    pub(crate) fn observe_stored(&mut self, stored: &Stored, now: Instant) {
        let is_recent = |refusal: &Refusal| now - refusal.at < REFUSAL_TTL;
        self.refused.retain(|_, (_, refusal)| is_recent(refusal));
        let known = self.support.take().filter(|it| it.as_ref().err().is_none_or(is_recent));
        self.support = known.or(stored.names().any(|name| name != CANARY).then_some(Ok(())));
    }

    /// Whether a canary must first show that the API server runs the policies that it stores.
    pub(crate) fn needs_canary(&self, desired: &[Desired<'_>]) -> bool {
        self.support.is_none() && self.placeable(desired).next().is_some()
    }

    /// Records whether the canary was run. If it was refused, so are the policies that waited for it.
    pub(crate) fn record_canary(
        &mut self,
        desired: &[Desired<'_>],
        result: Result<bool, String>,
        now: Instant,
    ) {
        match result {
            Ok(true) => self.support = Some(Ok(())),
            Ok(false) => self.support = Some(Err(Refusal { reason: NOT_RUN.to_owned(), at: now })),
            Err(reason) => {
                for placed in Vec::from_iter(self.placeable(desired)) {
                    self.record_write(placed, Err(reason.clone()), now);
                }
            }
        }
    }

    /// The writes that would make the stored objects as desired.
    pub(crate) fn writes<'d>(
        &self,
        desired: &'d [Desired<'_>],
        stored: &Stored,
        owner: &Value,
    ) -> Vec<(&'d Placed, Write)> {
        self.placeable(desired).filter_map(|it| Some((it, stored.write_for(it, owner)?))).collect()
    }

    /// Records that a write was stored, or why it was refused.
    pub(crate) fn record_write(
        &mut self,
        placed: &Placed,
        result: Result<(), String>,
        now: Instant,
    ) {
        let name = placed.name.clone();
        if let Err(reason) = result {
            self.refused.insert(name, (placed.policy.clone(), Refusal { reason, at: now }));
        } else {
            self.installed.insert(name, (now, true));
        }
    }

    /// Where each policy runs, once the writes are recorded. Break-glass restarts every wait.
    pub(crate) fn resolve<'p>(
        &mut self,
        desired: &[Desired<'p>],
        is_paused: bool,
        now: Instant,
    ) -> Vec<(&'p PolicyId, Actual)> {
        let seen =
            |it: &Placed| (it.name.clone(), *self.installed.get(&it.name).unwrap_or(&(now, false)));
        self.installed = self.placeable(desired).filter(|_| !is_paused).map(seen).collect();
        let is_fresh = |&(since, is_ours): &(Instant, bool)| is_ours && now - since < self.delay;
        let actual = |location: &Location| match location {
            Location::Nowhere => Actual::Nowhere,
            Location::Webhook(reason) => Actual::Webhook(reason.clone()),
            Location::ApiServer(it) => match self.refusal(it) {
                Some(refusal) => Actual::Webhook(refusal.reason.clone()),
                None => Actual::ApiServer {
                    is_fresh: self.installed.get(&it.name).is_some_and(is_fresh),
                },
            },
        };
        desired.iter().map(|(id, location)| (*id, actual(location))).collect()
    }

    /// Whether a policy needs an entry: to run there, or until the API server has taken over.
    pub(crate) fn needs_entry(&self, id: &PolicyId, actual: &Actual, now: Instant) -> bool {
        let has_settled = |(since, _): &(Instant, bool)| now - *since >= self.delay;
        match actual {
            Actual::ApiServer { .. } => {
                self.registered.contains_key(&id.name)
                    && !self.installed.get(&names::placed(&id.name)).is_some_and(has_settled)
            }
            Actual::Webhook(_) => true,
            Actual::Nowhere => false,
        }
    }

    /// The stored policies that nothing relies on any more, and whether any handover is under way.
    pub(crate) fn removals<'s>(
        &self,
        actual: &[(&PolicyId, Actual)],
        stored: &'s Stored,
        now: Instant,
    ) -> (Vec<&'s str>, bool) {
        let ours = actual.iter().filter(|(id, _)| id.is_standalone());
        let by_name: BTreeMap<String, _> = ours.map(|it| (names::placed(&it.0.name), it)).collect();
        let is_any_fresh = actual.iter().any(|it| it.1 == Actual::ApiServer { is_fresh: true });
        let must_wait = |name: &String| match by_name.get(name) {
            Some((_, Actual::ApiServer { .. })) => None,
            Some((id, Actual::Webhook(_))) => {
                Some(now - *self.registered.get(&id.name)? < self.delay)
            }
            // It may have been renamed to one that is not in effect yet.
            Some((_, Actual::Nowhere)) | None => Some(is_any_fresh),
        };
        let due = stored.names().filter(|name| must_wait(name) == Some(false));
        let is_moving = stored.names().any(|name| must_wait(name) == Some(true))
            || self.installed.values().any(|(since, _)| now - *since < self.delay);
        (due.map(String::as_str).collect(), is_moving)
    }

    fn placeable<'d>(&self, desired: &'d [Desired<'_>]) -> impl Iterator<Item = &'d Placed> {
        desired.iter().filter_map(|(_, location)| match location {
            Location::ApiServer(placed) if self.refusal(placed).is_none() => Some(placed),
            _ => None,
        })
    }

    fn refusal(&self, placed: &Placed) -> Option<&Refusal> {
        let own = self.refused.get(&placed.name).filter(|(policy, _)| *policy == placed.policy);
        own.map(|(_, refusal)| refusal).or_else(|| self.support.as_ref()?.as_ref().err())
    }
}
