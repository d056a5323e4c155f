//! Finds the policies that a call is for, among those that this replica has at the moment.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use doorward_cluster::{Backend, Engine};
use doorward_core::spec::FailurePolicy;
use doorward_core::{BoundPolicy, Phase, PolicySet};
use doorward_plan::{MAX_PATH_BYTES, PolicyId, Route};
use foldhash::HashMap;
use parking_lot::RwLock;
use tokio::sync::Notify;

use super::metrics::DecisionCounters;

/// Anybody who can connect can make paths up, so the cache of them is bounded.
const MAX_CACHED_PATHS: usize = 1024;

#[derive(Clone)]
pub(super) struct Known {
    /// The version that it has.
    pub(super) generation: u64,
    /// What to run, which is nothing for a policy that it saw deleted.
    pub(super) policy: Option<BoundPolicy>,
}

/// Holds the policies in force. A call keeps those that it began with.
pub(super) struct Router {
    table: ArcSwap<Table>,
    replaced: Notify,
}

struct Table {
    mutate: Arc<Target>,
    validate: Arc<Target>,
    known: HashMap<PolicyId, Known>,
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
}

impl Target {
    fn new(phase: Phase, engine: Engine, unknown: Option<UnknownPolicy>) -> Self {
        let counters = DecisionCounters::of(&engine.policies);
        Self { phase, engine, unknown, only_unnamed: false, counters }
    }
}

/// The call is also for a policy that this replica does not have.
pub(super) struct UnknownPolicy {
    pub(super) policy: Arc<str>,
    pub(super) failure_policy: FailurePolicy,
}

impl Router {
    /// Runs all of `engine`'s policies at `/validate` and `/mutate`, and knows no entry's yet.
    pub(super) fn new(engine: Engine) -> Self {
        Self { table: ArcSwap::from_pointee(Table::new(engine, [])), replaced: Notify::new() }
    }

    /// Puts other policies in force. The engine's backend must serve the `known` ones too.
    pub(super) fn replace(
        &self,
        engine: Engine,
        known: impl IntoIterator<Item = (PolicyId, Known)>,
    ) {
        self.table.store(Arc::new(Table::new(engine, known)));
        self.replaced.notify_waiters();
    }

    /// Waits until every cache that is in use now is warm, or the reason why not has been logged.
    pub(super) async fn warm(&self) {
        let backend = self.table.load().validate.engine.backend.clone();
        if let Backend::Live(view) = backend {
            view.settled().await;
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

impl Table {
    fn new(engine: Engine, known: impl IntoIterator<Item = (PolicyId, Known)>) -> Self {
        let all = |phase| Arc::new(Target::new(phase, engine.clone(), None));
        Self {
            mutate: all(Phase::Mutate),
            validate: all(Phase::Validate),
            known: known.into_iter().collect(),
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
        let target = Arc::new(self.resolve(Route::parse(path)?));
        let mut resolved = self.resolved.write();
        if resolved.len() >= MAX_CACHED_PATHS {
            resolved.clear();
        }
        resolved.insert(path.into(), Arc::clone(&target));
        Some(target)
    }

    fn resolve(&self, Route { phase, failure_policy, only_unnamed, members }: Route) -> Target {
        let (mut policies, mut unknown) = (Vec::new(), None);
        for member in members {
            match self.known.get(&member.id).filter(|known| known.generation >= member.generation) {
                Some(known) => policies.extend(known.policy.clone()),
                None => unknown = Some(UnknownPolicy { policy: member.id.name, failure_policy }),
            }
        }
        let backend = self.validate.engine.backend.clone();
        let engine = Engine { policies: Arc::new(PolicySet::new(policies)), backend };
        Target { only_unnamed, ..Target::new(phase, engine, unknown) }
    }
}
