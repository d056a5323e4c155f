//! Everything that reads one kind: its cache, and the live reads behind that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{
    CacheSpec, LookupError, Objects, Query, Reading, Scope, Select, Store,
};
use doorward_core::spec::Consistency;
use doorward_json::Document;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Api, ApiError};
use crate::cache::{Cache, Extent, Statistics};
use crate::confirmation::Demand;
use crate::connection::MAX_WAITING;
use crate::endpoint::Endpoint;
use crate::flights::Flights;
use crate::meter::{BRIEF_OBJECTS, Meter};
use crate::metrics::{LookupCounters, Metrics};
use crate::watcher::{Health, Watcher};
use crate::{discovery, heavy_work};

/// What a live read found.
type Found = (Arc<Store>, Scope);

pub(crate) struct Reader {
    api: Api,
    pub(crate) spec: Arc<CacheSpec>,
    watched: Option<Watched>,
    endpoint: Arc<Mutex<Option<Arc<Endpoint>>>>,
    flights: Flights<LiveRead, Found>,
    /// Lists that are known to be long. They go one at a time.
    sweeps: Flights<LiveRead, Found>,
    /// Places for the requests that wait for this kind, so that one which hangs holds up no other.
    pub(crate) waiting: Semaphore,
    pub(crate) counters: LookupCounters,
}

struct Watched {
    cache: Arc<Cache>,
    health: watch::Receiver<Health>,
    _watcher: AbortOnDropHandle<()>,
}

/// A call to the API server. Every `by` of a kind is the same one, whatever its key.
#[derive(Clone, PartialEq, Eq, Hash)]
enum LiveRead {
    Get { namespace: String, name: String },
    List { namespace: String, selector: String },
    Indexed,
}

impl Reader {
    /// Starts watching, if the spec allows a cache and there is a `max_staleness`.
    pub(crate) fn start(
        api: &Api,
        spec: CacheSpec,
        max_staleness: Option<Duration>,
        metrics: &Metrics,
    ) -> Self {
        let spec = Arc::new(spec);
        let watched =
            max_staleness.filter(|bound| spec.cached && !bound.is_zero()).map(|max_staleness| {
                let cache = Arc::new(Cache::new(&spec, max_staleness));
                let (sender, health) = watch::channel(Health::Starting);
                let watcher = Watcher {
                    api: api.clone(),
                    spec: Arc::clone(&spec),
                    cache: Arc::clone(&cache),
                    health: sender,
                };
                Watched {
                    cache,
                    health,
                    _watcher: AbortOnDropHandle::new(tokio::spawn(watcher.run())),
                }
            });
        let counters = metrics.counters(&spec.kind.to_string());
        Self {
            api: api.clone(),
            spec,
            watched,
            endpoint: Arc::default(),
            flights: Flights::default(),
            sweeps: Flights::at_most(1),
            waiting: Semaphore::new(MAX_WAITING),
            counters,
        }
    }

    /// Waits until the cache is warm, or the reason why not has been logged.
    pub(crate) async fn settled(&self) {
        if let Some(watched) = &self.watched {
            drop(watched.health.clone().wait_for(|health| *health != Health::Starting).await);
        }
    }

    /// Why the kind cannot be watched.
    pub(crate) fn problem(&self) -> Option<LookupError> {
        if let Health::Failing(error) = &*self.watched.as_ref()?.health.borrow() {
            Some(error.clone())
        } else {
            None
        }
    }

    pub(crate) fn statistics(&self) -> Option<Statistics> {
        Some(self.watched.as_ref()?.cache.statistics())
    }

    fn cache_for(&self, query: &Query<'_>) -> Option<&Arc<Cache>> {
        Some(&self.watched.as_ref().filter(|_| query.consistency == Consistency::Cached)?.cache)
    }

    /// A cache that was current after the request `arrived` is as good as a live read.
    pub(crate) fn read(
        &self,
        query: &Query<'_>,
        meter: &Meter,
        arrived: Instant,
    ) -> Reading<Objects> {
        let select = |cache: &Arc<Cache>| cache.select(query, |breadth| meter.affords(breadth));
        let Some((objects, as_of)) = self.cache_for(query).and_then(select) else {
            return Reading::MustFetch;
        };
        self.counters.cached.inc();
        match objects {
            Ok(objects) if as_of < arrived => Reading::Cached(objects),
            exact => Reading::Exact(exact),
        }
    }

    /// The cache, if its watch is working.
    fn watching(&self) -> Option<&Cache> {
        Some(&self.watched.as_ref().filter(|it| *it.health.borrow() == Health::Watching)?.cache)
    }

    /// Whether a freshness check serves a demand better than live reads.
    pub(crate) fn prefers_a_check(&self, demand: Demand) -> bool {
        self.watching().is_some_and(|cache| {
            let is_fresh = cache.statistics().age.is_some_and(|age| age < cache.max_staleness());
            demand.prefers_a_check(cache.extent(), is_fresh)
        })
    }

    /// Begins a freshness check that the request may come to need.
    pub(crate) fn check_ahead(&self, arrived: Instant) {
        self.watching().filter(|cache| !cache.extent().is_small()).inspect(|it| it.want(arrived));
    }

    /// Answers from the cache, once that has every write from before the request `arrived`.
    pub(crate) async fn fetch_checked(
        &self,
        query: &Query<'static>,
        arrived: Instant,
        until: Instant,
    ) -> Result<Objects, LookupError> {
        let Some(cache) = self.cache_for(query).cloned() else {
            return self.fetch(query, until).await;
        };
        cache.catch_up(arrived).await;
        let (breadth, query) = (cache.breadth(query), query.clone());
        let selected = look_at(breadth, until, move || cache.select(&query, |_| true)).await?;
        selected.map_or(Err(LookupError::TimedOut), |(objects, _)| objects)
    }

    /// Answers from the API server.
    pub(crate) async fn fetch(
        &self,
        query: &Query<'static>,
        until: Instant,
    ) -> Result<Objects, LookupError> {
        let namespace = query.namespace.to_string();
        let read = match &query.select {
            _ if self.spec.kind.is_discovery() => LiveRead::Indexed,
            Select::Name(name) => LiveRead::Get { namespace, name: name.to_string() },
            Select::Labels(selector) => {
                LiveRead::List { namespace, selector: selector.to_string() }
            }
            Select::Key(..) => LiveRead::Indexed,
        };
        let is_sweep = self.watched.as_ref().is_some_and(|Watched { cache, .. }| match read {
            LiveRead::Indexed => !cache.extent().is_listable(),
            _ => !Extent { population: cache.breadth(query), large_bytes: 0 }.is_listable(),
        });
        let flights = if is_sweep { &self.sweeps } else { &self.flights };
        let ((store, scope), query) = (self.live(flights, read, until).await?, query.clone());
        look_at(store.breadth(&query, scope), until, move || store.select(&query, scope)).await?
    }

    async fn live(
        &self,
        flights: &Flights<LiveRead, Found>,
        read: LiveRead,
        until: Instant,
    ) -> Result<Found, LookupError> {
        let (api, spec, known, counter) = (
            self.api.clone(),
            Arc::clone(&self.spec),
            Arc::clone(&self.endpoint),
            self.counters.reads.clone(),
        );
        let key = read.clone();
        flights
            .share(key, until, async move {
                counter.inc();
                let result = Box::pin(read.perform(&api, &spec, &known)).await;
                if result.as_ref().is_err_and(ApiError::calls_for_discovery) {
                    *known.lock() = None;
                }
                Ok(result.map(|(store, scope)| (Arc::new(store), scope))?)
            })
            .await
    }
}

/// Runs `work`, which looks at `breadth` objects: here if that is few, else as heavy work.
async fn look_at<T: Send + 'static>(
    breadth: usize,
    until: Instant,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, LookupError> {
    if breadth <= BRIEF_OBJECTS {
        return Ok(work());
    }
    match heavy_work(until, work).await {
        Ok(done) => done.ok_or(LookupError::Overloaded),
        Err(panicked) => Err(LookupError::Unreachable(panicked.to_string().into())),
    }
}

impl LiveRead {
    async fn perform(
        self,
        api: &Api,
        spec: &Arc<CacheSpec>,
        known: &Mutex<Option<Arc<Endpoint>>>,
    ) -> Result<(Store, Scope), ApiError> {
        let add = |store: &mut Store, object: Document, _| drop(store.insert(Arc::new(object)));
        let mut store = Store::new(if self == Self::Indexed { &spec.indexes } else { &[] });
        if spec.kind.is_discovery() {
            discovery::served_resources(api)
                .await?
                .into_iter()
                .for_each(|resource| add(&mut store, resource, 0));
            return Ok((store, Scope::Cluster));
        }
        let remembered = known.lock().clone();
        let endpoint = match remembered {
            Some(endpoint) => endpoint,
            None => Arc::new(Endpoint::discover(api, spec).await?),
        };
        *known.lock() = Some(Arc::clone(&endpoint));
        let within = |namespace| if endpoint.scope == Scope::Namespaced { namespace } else { "" };
        match &self {
            // `Store::select` reports the missing namespace.
            Self::Get { namespace, .. }
                if namespace.is_empty() && endpoint.scope == Scope::Namespaced => {}
            Self::Get { namespace, name } => endpoint
                .get(within(namespace), name)
                .await?
                .into_iter()
                .for_each(|object| add(&mut store, object, 0)),
            Self::List { namespace, selector } => {
                (store, _) = endpoint.list(within(namespace), selector, store, add).await?
            }
            Self::Indexed => (store, _) = endpoint.list("", "", store, add).await?,
        }
        Ok((store, endpoint.scope))
    }
}
