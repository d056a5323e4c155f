//! One cluster, and what all views of it share.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use doorward_core::cluster::{Access, AccessReview, CacheSpec, LookupError};
use doorward_core::{KindRef, PolicySet};
use doorward_kube::Client;
use doorward_schema::{Catalog, Schema};
use doorward_telemetry::ThrottledLogger;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use crate::View;
use crate::batcher::{MAX_IN_FLIGHT, ReadBatcher};
use crate::informer::Informer;
use crate::ledger::Sightings;
use crate::metrics::{LookupCounters, Metrics};
use crate::schemas::Schemas;
use crate::shared_cache::Caches;

/// The most requests that wait for live reads of one kind. The rest are unavailable at once.
pub(crate) const MAX_WAITING: usize = 1024;

/// Longer than a kind may lack a schema before it is taken to have none.
const SCHEMA_TIMEOUT: Duration = Duration::from_secs(15);

/// A cluster that lookups read.
pub struct Connection {
    /// For reads other than lookups.
    pub client: Client,
    /// `None` if nothing is watched.
    caches: Option<Caches>,
    /// An informer lives as long as some view uses it, so a reload keeps the caches that still fit.
    informers: Mutex<Vec<Weak<Informer>>>,
    pub(crate) sightings: Arc<Sightings>,
    pub(crate) review_client: Client,
    pub(crate) reviews: ReadBatcher<AccessReview, Access>,
    pub(crate) schemas: Arc<Schemas>,
    pub(crate) catalog: Catalog,
    /// Limits the requests that wait for access reviews and schemas.
    pub(crate) waiting: Semaphore,
    metrics: Metrics,
    pub(crate) review_counters: LookupCounters,
    pub(crate) schema_counters: LookupCounters,
    pub(crate) log: ThrottledLogger,
}

impl Connection {
    /// Without `max_staleness` nothing is watched, and every lookup is a live read.
    pub fn new(client: Client, max_staleness: Option<Duration>) -> Arc<Self> {
        let (metrics, sightings) = (Metrics::default(), Arc::default());
        Arc::new(Self {
            schemas: Schemas::new(client.clone(), max_staleness),
            caches: max_staleness
                .filter(|it| !it.is_zero())
                .map(|it| Caches::new(client.clone(), it, Arc::clone(&sightings))),
            sightings,
            review_client: client.throttled(),
            client,
            informers: Mutex::default(),
            reviews: ReadBatcher::new(MAX_IN_FLIGHT),
            catalog: Catalog::builtin(),
            waiting: Semaphore::new(MAX_WAITING),
            review_counters: metrics.counters("authorization.k8s.io/v1 SubjectAccessReview"),
            schema_counters: metrics.counters("OpenAPI"),
            metrics,
            log: ThrottledLogger::default(),
        })
    }

    /// Adds the metrics of lookups and caches.
    pub fn register_metrics(self: &Arc<Self>, registry: &mut Registry) {
        self.metrics.register(registry, Arc::downgrade(self));
    }

    /// A view for these policies. Until a new cache is warm, its lookups go to the kind's last one, or
    /// live if that lacks a field or an index that they need.
    pub fn view(self: &Arc<Self>, policies: &PolicySet) -> View {
        let existing = self.informers();
        let informer = |spec: CacheSpec| {
            let found = existing.iter().find(|informer| *informer.spec == spec).cloned();
            found.unwrap_or_else(|| {
                let new = Informer::start(&self.client, spec, self.caches.as_ref(), &self.metrics);
                let new = Arc::new(new);
                self.informers.lock().push(Arc::downgrade(&new));
                new
            })
        };
        let mutated = policies.mutated_resources().into_iter();
        let polled = mutated.filter(|_| self.caches.is_some());
        View {
            connection: Arc::clone(self),
            informers: policies.cache_specs().into_iter().map(informer).collect(),
            _schema_pollers: polled.filter_map(|it| self.schemas.spawn_poller(it)).collect(),
        }
    }

    /// An informer that shares the cache of `other`, and has its own limits on live reads.
    pub(crate) fn informer_beside(&self, other: &Informer) -> Arc<Informer> {
        Arc::new(Informer::start(
            &self.client,
            CacheSpec::clone(&other.spec),
            self.caches.as_ref(),
            &self.metrics,
        ))
    }

    /// The schema that the cluster publishes for a kind. A new CRD's is waited for briefly.
    pub async fn schema(&self, kind: &KindRef) -> Result<Schema, LookupError> {
        let until = Instant::now() + SCHEMA_TIMEOUT;
        timeout_at(until.into(), self.schemas.fetch(kind, until))
            .await
            .or(Err(LookupError::TimedOut))?
    }

    pub(crate) fn informers(&self) -> Vec<Arc<Informer>> {
        let mut informers = self.informers.lock();
        informers.retain(|informer| informer.strong_count() > 0);
        informers.iter().filter_map(Weak::upgrade).collect()
    }
}
