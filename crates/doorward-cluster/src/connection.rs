//! One cluster, and the view of it that a set of policies needs.

use std::mem::discriminant;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use doorward_core::cluster::{
    Access, AccessReview, CacheSpec, Cluster, Fetched, LookupError, Need, Objects, Origin, Query,
    Reading, Select,
};
use doorward_core::{KindRef, PolicySet};
use doorward_schema::{Catalog, Schema};
use foldhash::HashMap;
use futures::future::join_all;
use futures::stream::{self, StreamExt};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::api::Api;
use crate::confirmation::Demand;
use crate::flights::{Flights, MAX_IN_FLIGHT};
use crate::meter::Meter;
use crate::metrics::{LookupCounters, Metrics};
use crate::reader::Reader;
use crate::schemas::Schemas;
use crate::{Throttle, access, discovery};

/// The most requests that wait for live reads of one kind. The rest are unavailable at once.
pub(crate) const MAX_WAITING: usize = 1024;

/// A cluster that lookups read. Nothing here writes to it.
pub struct Connection {
    api: Api,
    max_staleness: Option<Duration>,
    /// A reader lives as long as some view uses it, so a reload keeps the caches that still fit.
    readers: Mutex<Vec<Weak<Reader>>>,
    reviews: Flights<AccessReview, Access>,
    schemas: Arc<Schemas>,
    catalog: Catalog,
    /// Places for the requests that wait for access reviews and schemas.
    waiting: Semaphore,
    metrics: Metrics,
    review_counters: LookupCounters,
    schema_counters: LookupCounters,
    throttle: Throttle,
}

impl Connection {
    /// Without `max_staleness` nothing is watched, and every lookup is a live read.
    pub fn new(client: kube::Client, max_staleness: Option<Duration>) -> Arc<Self> {
        let (api, metrics) = (Api(client), Metrics::default());
        Arc::new(Self {
            schemas: Schemas::new(api.clone(), max_staleness),
            api,
            max_staleness,
            readers: Mutex::default(),
            reviews: Flights::default(),
            catalog: Catalog::builtin(),
            waiting: Semaphore::new(MAX_WAITING),
            review_counters: metrics.counters("authorization.k8s.io/v1 SubjectAccessReview"),
            schema_counters: metrics.counters("OpenAPI"),
            metrics,
            throttle: Throttle::default(),
        })
    }

    /// Adds the metrics of lookups and caches.
    pub fn register_metrics(self: &Arc<Self>, registry: &mut Registry) {
        self.metrics.register(registry, Arc::downgrade(self));
    }

    /// A view for these policies. Until a new cache is warm, its lookups go live.
    pub fn view(self: &Arc<Self>, policies: &PolicySet) -> View {
        let existing = self.readers();
        let reader = |spec: CacheSpec| {
            let reader =
                existing.iter().find(|reader| *reader.spec == spec).cloned().unwrap_or_else(|| {
                    let reader =
                        Arc::new(Reader::start(&self.api, spec, self.max_staleness, &self.metrics));
                    self.readers.lock().push(Arc::downgrade(&reader));
                    reader
                });
            (reader.spec.kind.clone(), reader)
        };
        let is_watching = self.max_staleness.is_some_and(|bound| !bound.is_zero());
        let mutated = policies.mutated_resources().into_iter().filter(|_| is_watching);
        View {
            connection: Arc::clone(self),
            readers: policies.cache_specs().into_iter().map(reader).collect(),
            _schema_pollers: mutated
                .filter_map(|resource| self.schemas.keep_fresh(resource))
                .collect(),
        }
    }

    /// Teaches `catalog` the resources that the cluster serves under an `apiVersion`, if any.
    pub async fn discover(
        &self,
        api_version: &str,
        catalog: &mut Catalog,
    ) -> Result<(), LookupError> {
        if !api_version.split('/').all(doorward_core::names::is_subdomain) {
            return Ok(());
        }
        Ok(discovery::discover(&self.api, api_version, catalog).await?)
    }

    pub(crate) fn readers(&self) -> Vec<Arc<Reader>> {
        let mut readers = self.readers.lock();
        readers.retain(|reader| reader.strong_count() > 0);
        readers.iter().filter_map(Weak::upgrade).collect()
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Connection").finish_non_exhaustive()
    }
}

/// The caches that fit one set of policies. A request keeps its view to its end, so it never reads a
/// cache that lacks a field which its policies need.
pub struct View {
    connection: Arc<Connection>,
    readers: HashMap<KindRef, Arc<Reader>>,
    _schema_pollers: Vec<AbortOnDropHandle<()>>,
}

impl View {
    /// Waits until every cache is warm, or the reason why not has been logged.
    pub async fn settled(&self) {
        join_all(self.readers.values().map(|reader| reader.settled())).await;
    }

    /// Why a kind cannot be watched at the moment.
    pub fn problem(&self, kind: &KindRef) -> Option<LookupError> {
        self.readers.get(kind)?.problem()
    }

    /// Makes the reads side by side. Each sees the writes from before the span, and has its result or its
    /// failure by the end of it.
    pub(crate) async fn fetch(&self, needs: Vec<Need>, span: Span) -> Vec<Fetched> {
        let mut by_kind: HashMap<Option<KindRef>, Vec<Need>> = HashMap::default();
        for need in needs {
            let kind = if let Need::Objects(query) = &need { Some(&*query.kind) } else { None };
            by_kind.entry(kind.cloned()).or_default().push(need);
        }
        let kinds = by_kind.into_iter().map(|(kind, needs)| self.fetch_kind(kind, needs, span));
        join_all(kinds).await.into_iter().flatten().collect()
    }

    async fn fetch_kind(
        &self,
        kind: Option<KindRef>,
        needs: Vec<Need>,
        span @ Span { arrived, until }: Span,
    ) -> Vec<Fetched> {
        let reader = kind.and_then(|kind| self.readers.get(&kind));
        let place = reader.map_or(&self.connection.waiting, |reader| &reader.waiting).try_acquire();
        let may_wait = place.is_ok();
        let is_list = |need: &Need| matches!(need, Need::Objects(it) if !matches!(it.select, Select::Name(_)));
        let demand = Demand {
            reads: needs.len(),
            lists: needs.iter().any(is_list),
            time_left: until.saturating_duration_since(Instant::now()),
        };
        let by_check = reader.is_some_and(|reader| reader.prefers_a_check(demand));
        if by_check {
            // There is no time for a second check after this one.
            self.readers.values().for_each(|reader| reader.check_ahead(arrived));
        }
        let fetch = |need: Need| async move {
            let fetched = if !may_wait {
                Err(LookupError::Overloaded)
            } else if Instant::now() >= until {
                Err(LookupError::TimedOut)
            } else {
                let read = tokio::time::timeout_at(
                    until.into(),
                    self.fetch_one(need.clone(), span, by_check),
                );
                read.await.map_err(|_| LookupError::TimedOut)
            };
            let fetched = fetched.unwrap_or_else(|error| need.clone().failed(error));
            self.record(&need, &fetched);
            fetched
        };
        // More could only queue, and a queued read takes kilobytes.
        stream::iter(needs).map(fetch).buffer_unordered(MAX_IN_FLIGHT).collect().await
    }

    async fn fetch_one(
        &self,
        need: Need,
        Span { arrived, until }: Span,
        by_check: bool,
    ) -> Fetched {
        let Connection { api, reviews, schemas, .. } = &*self.connection;
        match need {
            Need::Objects(query) => {
                let result = match self.readers.get(&*query.kind) {
                    Some(reader) if by_check => reader.fetch_checked(&query, arrived, until).await,
                    Some(reader) => reader.fetch(&query, until).await,
                    None => Err(LookupError::Unreachable("the kind has no reader".into())),
                };
                Fetched::Objects(query, result)
            }
            Need::Access(review) => {
                let result = reviews
                    .share(review.clone(), until, access::review(api.clone(), review.clone()))
                    .await;
                Fetched::Access(review, result)
            }
            Need::Schema(kind) => {
                let result = schemas.fetch(&kind, until).await;
                Fetched::Schema(kind, result)
            }
        }
    }

    fn record(&self, need: &Need, fetched: &Fetched) {
        let (counters, subject, error) = match fetched {
            Fetched::Objects(query, result) => (
                self.readers.get(&*query.kind).map(|reader| &reader.counters),
                query.kind.kind(),
                result.as_ref().err(),
            ),
            Fetched::Access(_, result) => {
                (Some(&self.connection.review_counters), "access", result.as_ref().err())
            }
            Fetched::Schema(_, result) => {
                (Some(&self.connection.schema_counters), "schema", result.as_ref().err())
            }
        };
        if let Some(counters) = counters {
            if error.is_some() { &counters.failed } else { &counters.live }.inc();
        }
        let Some(error) = error else { return };
        if let Some(suppressed) =
            self.connection.throttle.admit(&format!("{subject} {:?}", discriminant(error)))
        {
            tracing::warn!(
                lookup = need.summary(),
                error = error.summary(),
                suppressed,
                "a lookup failed"
            );
        }
    }
}

/// The time in which a request's reads are made.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) arrived: Instant,
    pub(crate) until: Instant,
}

/// A view, for one step of one request.
pub(crate) struct Visit<'v> {
    pub(crate) view: &'v View,
    pub(crate) meter: Meter,
    pub(crate) arrived: Instant,
}

impl Cluster for Visit<'_> {
    fn objects(&self, query: &Query<'_>) -> Reading<Objects> {
        let reader = self.view.readers.get(&*query.kind);
        reader.map_or(Reading::MustFetch, |reader| reader.read(query, &self.meter, self.arrived))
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
