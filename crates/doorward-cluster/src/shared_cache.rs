//! Running caches, and the handover from one to the next when policies change.

use std::sync::{Arc, Weak};
use std::time::Duration;

use doorward_core::cluster::CacheSpec;
use doorward_kube::Client;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, debug_span};

use crate::cache::Cache;
use crate::ledger::Sightings;

/// A cache, which its reflector keeps current for as long as somebody holds this.
pub(crate) struct SharedCache {
    pub(crate) cache: Arc<Cache>,
    /// The kind's warm caches from before this one. Until it is warm too, they answer what they can.
    predecessors: Arc<Mutex<Vec<Arc<SharedCache>>>>,
    _reflector: AbortOnDropHandle<()>,
}

impl SharedCache {
    /// Asks this cache, and then each predecessor, until one gives an answer.
    pub(crate) fn find_map<T>(
        self: &Arc<Self>,
        ask: impl Fn(&Arc<Self>) -> Option<T>,
    ) -> Option<T> {
        ask(self).or_else(|| {
            let predecessors = self.predecessors.lock().clone();
            // They may have just been let go, because this cache has become warm.
            predecessors.iter().find_map(&ask).or_else(|| ask(self))
        })
    }
}

/// Every cache that runs.
pub(crate) struct Caches {
    client: Client,
    max_staleness: Duration,
    sightings: Arc<Sightings>,
    running: Mutex<Vec<Weak<SharedCache>>>,
}

impl Caches {
    pub(crate) fn new(client: Client, max_staleness: Duration, sightings: Arc<Sightings>) -> Self {
        Self { client, max_staleness, sightings, running: Mutex::default() }
    }

    /// The cache for `spec`, which is started unless it runs already.
    pub(crate) fn get(&self, spec: &Arc<CacheSpec>) -> Arc<SharedCache> {
        let mut running = self.running.lock();
        running.retain(|it| it.strong_count() > 0);
        let of_kind =
            running.iter().filter_map(Weak::upgrade).filter(|it| it.cache.spec.key() == spec.key());
        let mut others: Vec<_> = of_kind.collect();
        if let Some(same) = others.iter().find(|it| it.cache.spec == *spec) {
            return Arc::clone(same);
        }
        others.retain(|it| it.cache.is_warm());
        let predecessors = Arc::new(Mutex::new(others));
        let reflector = Cache::reflector(
            self.client.clone(),
            Arc::clone(spec),
            self.max_staleness,
            &self.sightings,
        );
        let cache = Arc::clone(&reflector.store);
        let (mut health, held) = (cache.health.subscribe(), Arc::clone(&predecessors));
        let release = async move {
            drop(health.wait_for(|health| *health == Some(Ok(()))).await);
            held.lock().clear();
        };
        let task = async move { ((), ()) = tokio::join!(reflector.run(), release) };
        let task = tokio::spawn(task.instrument(debug_span!("informer", kind = %spec.kind)));
        let new =
            Arc::new(SharedCache { cache, predecessors, _reflector: AbortOnDropHandle::new(task) });
        running.push(Arc::downgrade(&new));
        new
    }
}
