//! Answers the lookups of one kind, from its watch cache or by live reads.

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

use crate::batcher::{MAX_IN_FLIGHT, ReadBatcher};
use crate::budget::{BRIEF_OBJECTS, ScanBudget};
use crate::cache::{Cache, KindSize};
use crate::confirmation::PendingReads;
use crate::connection::MAX_WAITING;
use crate::heavy_work;
use crate::metrics::{LookupCounters, Metrics};

type LiveResult = (Arc<Store>, Scope);

pub(crate) struct Informer {
    client: Client,
    pub(crate) spec: Arc<CacheSpec>,
    /// `None` if the kind is not watched.
    pub(crate) cache: Option<Arc<Cache>>,
    _reflector: Option<AbortOnDropHandle<()>>,
    endpoint: Arc<Mutex<Option<Arc<Endpoint>>>>,
    reads: ReadBatcher<LiveRead, LiveResult>,
    /// Lists that are known to be long. They go one at a time.
    long_lists: ReadBatcher<LiveRead, LiveResult>,
    /// Limits the requests that wait for this kind, so that one which hangs holds up no other.
    pub(crate) waiting: Semaphore,
    pub(crate) counters: LookupCounters,
}

/// A call to the API server. All `by` lookups of a kind share one `Indexed` list.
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
        let watch = |bound| {
            let reflector = Cache::reflector(client.clone(), Arc::clone(&spec), bound);
            let cache = Arc::clone(&reflector.store);
            let task = reflector.run().instrument(debug_span!("informer", kind = %spec.kind));
            (cache, AbortOnDropHandle::new(tokio::spawn(task)))
        };
        let (cache, _reflector) = max_staleness.filter(|_| spec.cached).map(watch).unzip();
        let counters = metrics.counters(&spec.kind.to_string());
        Self {
            client: client.clone(),
            spec,
            cache,
            _reflector,
            endpoint: Arc::default(),
            reads: ReadBatcher::new(MAX_IN_FLIGHT),
            long_lists: ReadBatcher::new(1),
            waiting: Semaphore::new(MAX_WAITING),
            counters,
        }
    }

    fn cache_for(&self, query: &Query<'_>) -> Option<&Arc<Cache>> {
        self.cache.as_ref().filter(|_| query.consistency == Consistency::Cached)
    }

    /// A cache that was current after the request `arrived` is as good as a live read.
    pub(crate) fn read(
        &self,
        query: &Query<'_>,
        budget: &ScanBudget,
        arrived: Instant,
    ) -> Reading<Objects> {
        let select = |cache: &Arc<Cache>| cache.select(query, |breadth| budget.try_spend(breadth));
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
        self.cache.as_deref().filter(|cache| *cache.health.borrow() == Some(Ok(())))
    }

    /// Whether a freshness check is better than making these reads live.
    pub(crate) fn prefers_check(&self, pending: PendingReads) -> bool {
        self.watching().is_some_and(|cache| {
            let is_fresh = cache.statistics().age.is_some_and(|age| age < cache.max_staleness);
            pending.prefers_check(cache.size(), is_fresh)
        })
    }

    /// Begins a freshness check that the request may come to need.
    pub(crate) fn start_check(&self, arrived: Instant) {
        self.watching()
            .filter(|cache| !cache.size().is_small())
            .inspect(|it| it.request_check(arrived));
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
        let selected = run_scan(breadth, until, move || cache.select(&query, |_| true)).await?;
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
        let is_long = self.cache.as_ref().is_some_and(|cache| match read {
            LiveRead::Indexed => !cache.size().is_listable(),
            _ => !KindSize { objects: cache.breadth(query), large_bytes: 0 }.is_listable(),
        });
        let reads = if is_long { &self.long_lists } else { &self.reads };
        let (client, spec) = (self.client.clone(), Arc::clone(&self.spec));
        let (endpoint, counter) = (Arc::clone(&self.endpoint), self.counters.reads.clone());
        let shared = reads.share(read.clone(), until, async move {
            counter.inc();
            let result = Box::pin(read.perform(&client, spec, &endpoint)).await;
            if result.as_ref().is_err_and(Error::calls_for_discovery) {
                *endpoint.lock() = None;
            }
            Ok(result.map(|(store, scope)| (Arc::new(store), scope))?)
        });
        let ((store, scope), query) = (shared.await?, query.clone());
        run_scan(store.breadth(&query, scope), until, move || store.select(&query, scope)).await?
    }
}

/// Runs `work`, which scans `breadth` objects: inline if they are few, else as heavy work.
async fn run_scan<T: Send + 'static>(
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
                if let Some(object) = endpoint.get(namespace, name).await? {
                    add(&mut found, object, 0);
                }
            }
            Self::List { namespace, selector } => {
                (found, _) = endpoint.list(namespace, selector, found, add).await?
            }
            Self::Indexed => (found, _) = endpoint.list("", "", found, add).await?,
        }
        Ok((found.0, endpoint.scope))
    }
}
