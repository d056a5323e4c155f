//! Finds the policies that a call is for, among those that this replica has at the moment.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arc_swap::ArcSwap;
use doorward_cluster::{Backend, Engine, View};
use doorward_control::{Answer, Answers, Caches, Exceptions, PolicyVersion};
use doorward_core::cluster::{CacheKey, LookupError};
use doorward_core::spec::FailurePolicy;
use doorward_core::{BoundPolicy, Phase, PolicySet};
use doorward_plan::{MAX_PATH_BYTES, Route};
use foldhash::HashMap;
use parking_lot::RwLock;
use tokio::sync::Notify;

use super::metrics::DecisionCounters;

/// With direct calls allowed, anybody can make paths up, so the cache of them is bounded.
const MAX_CACHED_PATHS: usize = 1024;

/// Holds the policies in force. A call keeps those that it began with.
pub(super) struct Router {
    table: ArcSwap<Table>,
    replaced: Notify,
}

struct Table {
    mutate: Arc<Target>,
    validate: Arc<Target>,
    answers: Answers,
    exceptions: Exceptions,
    resolved: RwLock<HashMap<Box<str>, Arc<Target>>>,
}

/// What to do with a call.
pub(super) struct Target {
    pub(super) phase: Phase,
    pub(super) engine: Engine,
    pub(super) unknown: Option<UnknownPolicy>,
    /// See [`Route::only_unnamed`].
    pub(super) only_unnamed: bool,
    pub(super) counters: DecisionCounters,
    /// For an entry's call, the policies that may see a lifeline.
    pub(super) for_lifelines: Option<Arc<Target>>,
    /// If the entry names a version that has been changed or deleted since, what to do while the
    /// replica cannot be sure of that.
    pub(super) if_stale: Option<Arc<Target>>,
    /// `None` unless this is an entry's call that may reserve a write.
    pub(super) others: Option<Others>,
}

impl Target {
    fn new(phase: Phase, engine: Engine, unknown: Option<UnknownPolicy>) -> Self {
        let counters = DecisionCounters::of(&engine.policies);
        let (only_unnamed, for_lifelines, if_stale, others) = Default::default();
        Self { phase, engine, unknown, only_unnamed, counters, for_lifelines, if_stale, others }
    }
}

/// The policies in force that a call is not for.
pub(super) struct Others {
    is_for_lifelines: bool,
    engine: OnceLock<Engine>,
}

impl Others {
    pub(super) fn beside(&self, Engine { policies, backend }: &Engine) -> &Engine {
        self.engine.get_or_init(|| {
            let is_other = |it: &&BoundPolicy| {
                (it.policy.include_lifelines || !self.is_for_lifelines)
                    && policies.policies().iter().all(|own| own.policy.order() != it.policy.order())
            };
            let others = policies.whole().policies().iter().filter(is_other).cloned().collect();
            Engine { policies: Arc::new(policies.sibling(others)), backend: backend.clone() }
        })
    }
}

/// The call is also for a policy that this replica does not have.
#[derive(Clone)]
pub(super) struct UnknownPolicy {
    pub(super) policy: Arc<str>,
    pub(super) failure_policy: FailurePolicy,
}

impl Router {
    /// Runs all of `engine`'s policies at `/validate` and `/mutate`, and knows no entry's yet.
    pub(super) fn new(engine: Engine) -> Self {
        let table =
            ArcSwap::from_pointee(Table::new(engine, Answers::default(), Exceptions::default()));
        Self { table, replaced: Notify::new() }
    }

    /// Puts other policies in force. The engine's backend must serve those in `answers` too.
    pub(super) fn replace(&self, engine: Engine, answers: Answers, exceptions: Exceptions) {
        self.table.store(Arc::new(Table::new(engine, answers, exceptions)));
        self.replaced.notify_waiters();
    }

    /// Waits until every cache that is in use now is warm, or the reason why not has been logged.
    pub(super) async fn warm(&self) {
        if let Some(view) = self.view() {
            view.settled().await;
        }
    }

    /// All the policies in force.
    pub(super) fn engine(&self) -> Engine {
        self.table.load().validate.engine.clone()
    }

    pub(super) fn view(&self) -> Option<Arc<View>> {
        match &self.table.load().validate.engine.backend {
            Backend::Live(view) | Backend::Overlaid(view, _) => Some(Arc::clone(view)),
            Backend::Files(_) => None,
        }
    }

    pub(super) fn target(&self, path: &str) -> Option<Arc<Target>> {
        self.table.load().target(path)
    }

    /// Waits for the policies of `path`. The leader may have loaded one a moment before this replica.
    pub(super) async fn complete_target(&self, path: &str, until: Instant) -> Option<Arc<Target>> {
        loop {
            let replaced = pin!(self.replaced.notified());
            let target = self.target(path)?;
            if target.unknown.is_none()
                || tokio::time::timeout_at(until.into(), replaced).await.is_err()
            {
                return Some(target);
            }
        }
    }
}

impl Caches for Router {
    fn problem(&self, cache: &CacheKey) -> Option<LookupError> {
        self.view()?.problem(cache)
    }

    fn unindexed(&self, policy: &BoundPolicy) -> Vec<String> {
        self.view().map(|view| view.unindexed(policy)).unwrap_or_default()
    }
}

impl Table {
    fn new(engine: Engine, answers: Answers, exceptions: Exceptions) -> Self {
        let all = |phase| Arc::new(Target::new(phase, engine.clone(), None));
        Self {
            mutate: all(Phase::Mutate),
            validate: all(Phase::Validate),
            answers,
            exceptions,
            resolved: RwLock::default(),
        }
    }

    fn target(&self, path: &str) -> Option<Arc<Target>> {
        match path {
            "/validate" => return Some(Arc::clone(&self.validate)),
            "/mutate" => return Some(Arc::clone(&self.mutate)),
            _ if path.len() > MAX_PATH_BYTES => return None,
            _ => {}
        }
        if let Some(target) = self.resolved.read().get(path) {
            return Some(Arc::clone(target));
        }
        let target = Arc::new(self.resolve(&Route::parse(path)?, true));
        let mut resolved = self.resolved.write();
        if resolved.len() >= MAX_CACHED_PATHS {
            resolved.clear();
        }
        resolved.insert(path.into(), Arc::clone(&target));
        Some(target)
    }

    fn resolve(&self, route: &Route, is_current: bool) -> Target {
        let Route { phase, failure_policy, only_unnamed, .. } = *route;
        let (mut policies, mut unknown, mut is_superseded) = (Vec::new(), None, false);
        let is_failing_open = failure_policy == FailurePolicy::Ignore;
        let bind = |version: &PolicyVersion| BoundPolicy {
            is_failing_open,
            ..self.exceptions.bind(version)
        };
        for member in &route.members {
            let answer = self.answers.resolve(member);
            match if is_current { answer } else { answer.if_stale() } {
                Answer::Exact(version) => policies.push(bind(version)),
                Answer::Superseded { by, .. } => {
                    policies.extend(by.map(bind));
                    is_superseded = true;
                }
                Answer::Unknown => {
                    unknown =
                        Some(UnknownPolicy { policy: Arc::clone(&member.id.name), failure_policy });
                }
            }
        }
        let target = |policies, is_for_lifelines| {
            let Engine { policies: whole, backend } = self.validate.engine.clone();
            let engine =
                Engine { policies: Arc::new(PolicySet::new(policies).within(&whole)), backend };
            // A call that lacks a policy is refused, and must leave no reservation.
            let may_reserve = phase == Phase::Validate
                && engine.policies.is_serializable()
                && (unknown.is_none() || is_failing_open);
            let others = may_reserve.then(|| Others { is_for_lifelines, engine: OnceLock::new() });
            Target { only_unnamed, others, ..Target::new(phase, engine, unknown.clone()) }
        };
        let for_lifelines = policies.iter().filter(|it| it.policy.include_lifelines).cloned();
        Target {
            for_lifelines: Some(Arc::new(target(for_lifelines.collect(), true))),
            if_stale: is_superseded.then(|| Arc::new(self.resolve(route, false))),
            ..target(policies, false)
        }
    }
}
