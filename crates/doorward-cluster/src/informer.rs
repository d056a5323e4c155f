//! Everything that reads one kind: its cache, and the live reads behind that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{
    CacheSpec, LookupError, Objects, Query, Reading, Scope, Select, Store, api_resource,
};
use doorward_core::spec::Consistency;
use doorward_json::Document;
use doorward_kube::{Client, Endpoint, Error};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, debug_span};

use crate::batcher::ReadBatcher;
use crate::budget::{BRIEF_OBJECTS, ScanBudget};
use crate::cache::{Cache, Extent, Statistics};
use crate::confirmation::Demand;
use crate::connection::MAX_WAITING;
use crate::heavy_work;
use crate::metrics::{LookupCounters, Metrics};

/// What a live read found.
type Found = (Arc<Store>, Scope);

pub(crate) struct Informer {
    client: Client,
    pub(crate) spec: Arc<CacheSpec>,
    watched: Option<Watched>,
    endpoint: Arc<Mutex<Option<Arc<Endpoint>>>>,
    reads: ReadBatcher<LiveRead, Found>,
    /// Lists that are known to be long. They go one at a time.
    long_lists: ReadBatcher<LiveRead, Found>,
    /// Limits the requests that wait for this kind, so that one which hangs holds up no other.
    pub(crate) waiting: Semaphore,
    pub(crate) counters: LookupCounters,
}

struct Watched {
    cache: Arc<Cache>,
    _reflector: AbortOnDropHandle<()>,
}

/// A call to the API server. Every `by` of a kind is the same one, whatever its key.
#[derive(Clone, PartialEq, Eq, Hash)]
enum LiveRead {
    Get { namespace: String, name: String },
    List { namespace: String, selector: String },
    Indexed,
}

impl Informer {
    /// Starts watching, if the spec allows a cache and there is a `max_staleness`.
    pub(crate) fn start(
        client: &Client,
        spec: CacheSpec,
        max_staleness: Option<Duration>,
        metrics: &Metrics,
    ) -> Self {
        let spec = Arc::new(spec);
        let watched = max_staleness.filter(|bound| spec.cached && !bound.is_zero()).map(|bound| {
            let reflector = Cache::reflector(client.clone(), Arc::clone(&spec), bound);
            let (cache, span) =
                (Arc::clone(&reflector.store), debug_span!("informer", kind = %spec.kind));
            let _reflector = AbortOnDropHandle::new(tokio::spawn(reflector.run().instrument(span)));
            Watched { cache, _reflector }
        });
        let counters = metrics.counters(&spec.kind.to_string());
        Self {
            client: client.clone(),
            spec,
            watched,
            endpoint: Arc::default(),
            reads: ReadBatcher::default(),
            long_lists: ReadBatcher::at_most(1),
            waiting: Semaphore::new(MAX_WAITING),
            counters,
        }
    }

    /// Waits until the cache is warm, or the reason why not has been logged.
    pub(crate) async fn settled(&self) {
        if let Some(watched) = &self.watched {
            drop(watched.cache.health.subscribe().wait_for(Option::is_some).await);
        }
    }

    /// Why the kind cannot be watched.
    pub(crate) fn problem(&self) -> Option<LookupError> {
        self.watched.as_ref()?.cache.health.borrow().clone()?.err()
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
        budget: &ScanBudget,
        arrived: Instant,
    ) -> Reading<Objects> {
        let select = |cache: &Arc<Cache>| cache.select(query, |breadth| budget.affords(breadth));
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
        Some(&self.watched.as_ref().filter(|it| *it.cache.health.borrow() == Some(Ok(())))?.cache)
    }

    /// Whether a freshness check serves a demand better than live reads.
    pub(crate) fn prefers_a_check(&self, demand: Demand) -> bool {
        self.watching().is_some_and(|cache| {
            let is_fresh = cache.statistics().age.is_some_and(|age| age < cache.max_staleness);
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
        let is_long = self.watched.as_ref().is_some_and(|Watched { cache, .. }| match read {
            LiveRead::Indexed => !cache.extent().is_listable(),
            _ => !Extent { population: cache.breadth(query), large_bytes: 0 }.is_listable(),
        });
        let reads = if is_long { &self.long_lists } else { &self.reads };
        let ((store, scope), query) = (self.live(reads, read, until).await?, query.clone());
        look_at(store.breadth(&query, scope), until, move || store.select(&query, scope)).await?
    }

    async fn live(
        &self,
        reads: &ReadBatcher<LiveRead, Found>,
        read: LiveRead,
        until: Instant,
    ) -> Result<Found, LookupError> {
        let (client, spec) = (self.client.clone(), Arc::clone(&self.spec));
        let (known, counter) = (Arc::clone(&self.endpoint), self.counters.reads.clone());
        let shared = reads.share(read.clone(), until, async move {
            counter.inc();
            let result = Box::pin(read.perform(&client, spec, &known)).await;
            if result.as_ref().is_err_and(Error::calls_for_discovery) {
                *known.lock() = None;
            }
            Ok(result.map(|(store, scope)| (Arc::new(store), scope))?)
        });
        shared.await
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
        client: &Client,
        spec: Arc<CacheSpec>,
        known: &Mutex<Option<Arc<Endpoint>>>,
    ) -> Result<(Store, Scope), Error> {
        let mut store = Store::new(if self == Self::Indexed { &spec.indexes } else { &[] });
        if spec.kind.is_discovery() {
            let kinds = client.all_kinds().await?;
            kinds.iter().for_each(|kind| drop(store.insert(Arc::new(api_resource(kind)))));
            return Ok((store, Scope::Cluster));
        }
        let remembered = known.lock().clone();
        let endpoint = match remembered {
            Some(endpoint) => endpoint,
            None => {
                Arc::new(Endpoint::discover(client, &spec.kind, spec.is_metadata_only()).await?)
            }
        };
        *known.lock() = Some(Arc::clone(&endpoint));
        let add = |(store, spec): &mut (Store, Arc<CacheSpec>), object: Document, _| {
            store.insert(Arc::new(spec.keep(object.root())));
        };
        let mut found = (store, spec);
        match &self {
            // `Store::select` reports the missing namespace.
            Self::Get { namespace, .. }
                if namespace.is_empty() && endpoint.scope == Scope::Namespaced => {}
            Self::Get { namespace, name } => {
                endpoint
                    .get(namespace, name)
                    .await?
                    .into_iter()
                    .for_each(|it| add(&mut found, it, 0));
            }
            Self::List { namespace, selector } => {
                (found, _) = endpoint.list(namespace, selector, found, add).await?
            }
            Self::Indexed => (found, _) = endpoint.list("", "", found, add).await?,
        }
        Ok((found.0, endpoint.scope))
    }
}
