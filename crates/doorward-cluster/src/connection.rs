//! One cluster, and the view of it that a set of policies needs.

use std::future::ready;
use std::mem::discriminant;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use doorward_core::cluster::{
    Access, AccessReview, CacheSpec, Cluster, Fetched, LookupError, Need, Objects, Origin, Query,
    Reading, Select,
};
use doorward_core::{BoundPolicy, KindRef, PolicySet};
use doorward_json::Projection;
use doorward_kube::Client;
use doorward_schema::{Catalog, Schema};
use doorward_telemetry::ThrottledLogger;
use foldhash::HashMap;
use futures::future::join_all;
use futures::stream::{self, StreamExt};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;
use tokio::time::timeout_at;
use tokio_util::task::AbortOnDropHandle;

use crate::access;
use crate::batcher::{MAX_IN_FLIGHT, ReadBatcher};
use crate::budget::ScanBudget;
use crate::cache::Cache;
use crate::confirmation::PendingReads;
use crate::informer::Informer;
use crate::metrics::{LookupCounters, Metrics};
use crate::schemas::Schemas;
use crate::shared_cache::Caches;

/// The most requests that wait for live reads of one kind. The rest are unavailable at once.
pub(crate) const MAX_WAITING: usize = 1024;

/// A cluster that lookups read. Nothing here writes to it.
pub struct Connection {
    /// For reads other than lookups.
    pub client: Client,
    /// `None` if nothing is watched.
    caches: Option<Caches>,
    /// An informer lives as long as some view uses it, so a reload keeps the caches that still fit.
    informers: Mutex<Vec<Weak<Informer>>>,
    review_client: Client,
    reviews: ReadBatcher<AccessReview, Access>,
    schemas: Arc<Schemas>,
    catalog: Catalog,
    /// Limits the requests that wait for access reviews and schemas.
    waiting: Semaphore,
    metrics: Metrics,
    review_counters: LookupCounters,
    schema_counters: LookupCounters,
    log: ThrottledLogger,
}

impl Connection {
    /// Without `max_staleness` nothing is watched, and every lookup is a live read.
    pub fn new(client: Client, max_staleness: Option<Duration>) -> Arc<Self> {
        let metrics = Metrics::default();
        Arc::new(Self {
            schemas: Schemas::new(client.clone(), max_staleness),
            caches: max_staleness
                .filter(|it| !it.is_zero())
                .map(|it| Caches::new(client.clone(), it)),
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
            let informer = found.unwrap_or_else(|| {
                let new = Informer::start(&self.client, spec, self.caches.as_ref(), &self.metrics);
                let new = Arc::new(new);
                self.informers.lock().push(Arc::downgrade(&new));
                new
            });
            (informer.spec.kind.clone(), informer)
        };
        let mutated = policies.mutated_resources().into_iter();
        let polled = mutated.filter(|_| self.caches.is_some());
        View {
            connection: Arc::clone(self),
            informers: policies.cache_specs().into_iter().map(informer).collect(),
            _schema_pollers: polled.filter_map(|it| self.schemas.spawn_poller(it)).collect(),
        }
    }

    pub(crate) fn informers(&self) -> Vec<Arc<Informer>> {
        let mut informers = self.informers.lock();
        informers.retain(|informer| informer.strong_count() > 0);
        informers.iter().filter_map(Weak::upgrade).collect()
    }
}

/// The caches that fit one set of policies. A request keeps its view to its end, so it never reads a
/// cache that lacks a field which its policies need.
pub struct View {
    connection: Arc<Connection>,
    informers: HashMap<KindRef, Arc<Informer>>,
    _schema_pollers: Vec<AbortOnDropHandle<()>>,
}

impl View {
    /// Waits until every cache is warm, or the reason why not has been logged.
    pub async fn settled(&self) {
        for cache in self.informers.values().filter_map(|informer| informer.cache()) {
            drop(cache.health.subscribe().wait_for(Option::is_some).await);
        }
    }

    /// Why a kind cannot be watched, once that has lasted until its cache is too old to answer.
    pub fn problem(&self, kind: &KindRef) -> Option<LookupError> {
        let cache = self.informers.get(kind)?.cache()?;
        let is_stale = cache.statistics().age.is_none_or(|age| age >= cache.max_staleness);
        cache.health.borrow().clone().filter(|_| is_stale)?.err()
    }

    /// A sentence for each index of the policy that leaves stored objects out. It names some of them, so
    /// it is not for the author of a request.
    pub fn unindexed(&self, policy: &BoundPolicy) -> Vec<String> {
        let mut sentences = Vec::new();
        for CacheSpec { kind, indexes, .. } in policy.cache_specs() {
            let unindexed = self.informers.get(&kind).into_iter().flat_map(|it| it.unindexed());
            let own = unindexed.filter(|it| indexes.contains(&it.index));
            sentences.extend(own.map(|it| format!("{kind}: {it}")));
        }
        sentences.sort();
        sentences.dedup();
        sentences
    }

    /// Makes the reads concurrently. Each sees the writes from before `arrived`, and ends by `until`.
    /// One that a cache can answer by now may be left out.
    pub(crate) async fn fetch(&self, needs: Vec<Need>, range: TimeRange) -> Vec<Fetched> {
        let mut by_kind: HashMap<Option<KindRef>, Vec<Need>> = HashMap::default();
        for need in needs {
            let kind = if let Need::Objects(query) = &need { Some(&*query.kind) } else { None };
            by_kind.entry(kind.cloned()).or_default().push(need);
        }
        let kinds = by_kind.into_iter().map(|(kind, needs)| self.fetch_kind(kind, needs, range));
        join_all(kinds).await.into_iter().flatten().collect()
    }

    async fn fetch_kind(
        &self,
        kind: Option<KindRef>,
        needs: Vec<Need>,
        range @ TimeRange { arrived, until }: TimeRange,
    ) -> Vec<Fetched> {
        let informer = kind.and_then(|kind| self.informers.get(&kind));
        let permit =
            informer.map_or(&self.connection.waiting, |informer| &informer.waiting).try_acquire();
        let may_wait = permit.is_ok();
        let is_list = |need: &Need| matches!(need, Need::Objects(it) if !matches!(it.select, Select::Name(_)));
        let pending = PendingReads {
            reads: needs.len(),
            lists: needs.iter().any(is_list),
            time_left: until.saturating_duration_since(Instant::now()),
        };
        let to_check = &informer.and_then(|informer| informer.cache_to_check(pending, arrived));
        if to_check.is_some() {
            // There is no time for a second check after this one.
            self.informers.values().for_each(|informer| informer.start_check(arrived));
        }
        let fetch = |need: Need| async move {
            let fetched = if !may_wait {
                Err(LookupError::Overloaded)
            } else if Instant::now() >= until {
                Err(LookupError::TimedOut)
            } else {
                let read = self.fetch_one(need.clone(), range, to_check.clone());
                timeout_at(until.into(), read).await.map_err(|_| LookupError::TimedOut)
            };
            let fetched = fetched.unwrap_or_else(|error| Some(need.clone().failed(error)));
            fetched.inspect(|fetched| self.record(&need, fetched))
        };
        // More could only queue, and a queued read takes kilobytes.
        stream::iter(needs)
            .map(fetch)
            .buffer_unordered(MAX_IN_FLIGHT)
            .filter_map(ready)
            .collect()
            .await
    }

    async fn fetch_one(
        &self,
        need: Need,
        TimeRange { arrived, until }: TimeRange,
        to_check: Option<Arc<Cache>>,
    ) -> Option<Fetched> {
        let Connection { review_client, reviews, schemas, .. } = &*self.connection;
        Some(match need {
            Need::Objects(query) => {
                let result = match (self.informers.get(&*query.kind), to_check) {
                    (Some(informer), Some(cache)) => {
                        informer.fetch_checked(&query, cache, arrived, until).await?
                    }
                    (Some(informer), None) => informer.fetch(&query, until).await,
                    (None, _) => Err(LookupError::Unreachable("the kind has no informer".into())),
                };
                Fetched::Objects(query, result)
            }
            Need::Access(review) => {
                let read = access::review(review_client.clone(), review.clone());
                let result = reviews.share(review.clone(), until, read).await;
                Fetched::Access(review, result)
            }
            Need::Schema(kind) => {
                let result = schemas.fetch(&kind, until).await;
                Fetched::Schema(kind, result)
            }
        })
    }

    fn record(&self, need: &Need, fetched: &Fetched) {
        let Connection { review_counters, schema_counters, log, .. } = &*self.connection;
        let (counters, subject, error) = match fetched {
            Fetched::Objects(query, result) => {
                let counters = self.informers.get(&*query.kind).map(|informer| &informer.counters);
                (counters, query.kind.kind(), result.as_ref().err())
            }
            Fetched::Access(_, result) => (Some(review_counters), "access", result.as_ref().err()),
            Fetched::Schema(_, result) => (Some(schema_counters), "schema", result.as_ref().err()),
        };
        if let Some(counters) = counters {
            if error.is_some() { &counters.failed } else { &counters.live }.inc();
        }
        tracing::debug!(lookup = need.summary(), failed = error.is_some(), "asked the API server");
        let Some(error) = error else { return };
        if let Some(suppressed) = log.admit(&format!("{subject} {:?}", discriminant(error))) {
            let (lookup, error) = (need.summary(), error.summary());
            tracing::warn!(lookup, error, suppressed, "a lookup failed");
        }
    }
}

/// The time in which a request's reads are made.
#[derive(Clone, Copy)]
pub(crate) struct TimeRange {
    pub(crate) arrived: Instant,
    pub(crate) until: Instant,
}

/// A view, for one step of one request.
pub(crate) struct StepView<'v> {
    pub(crate) view: &'v View,
    pub(crate) budget: ScanBudget,
    pub(crate) arrived: Instant,
}

impl Cluster for StepView<'_> {
    fn objects(&self, query: &Query<'_>, fields: Option<&Projection>) -> Reading<Objects> {
        let informer = self.view.informers.get(&*query.kind);
        informer.map_or(Reading::MustFetch, |it| it.read(query, fields, &self.budget, self.arrived))
    }

    fn access(&self, _: &AccessReview) -> Reading<Access> {
        Reading::MustFetch
    }

    fn schema(&self, kind: &KindRef) -> Reading<Schema> {
        self.view.connection.schemas.read(kind)
    }

    fn catalog(&self) -> &Catalog {
        &self.view.connection.catalog
    }

    fn origin(&self) -> Origin {
        Origin::ApiServer
    }
}
