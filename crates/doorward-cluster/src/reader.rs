//! Everything that reads one kind: its cache, and the live reads behind that.

use std::sync::Arc;
use std::time::Duration;

use doorward_core::cluster::{
    LookupError, Objects, Query, Reading, Scope, Select, Shape, Store, identity,
};
use doorward_core::spec::Consistency;
use doorward_json::Document;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::api::Api;
use crate::cache::{Cache, Statistics};
use crate::discovery;
use crate::endpoint::Endpoint;
use crate::flights::Flights;
use crate::metrics::{LookupCounters, Metrics};
use crate::watcher::{Health, Watcher};

/// Up to this many objects, a denial that read a whole kind is confirmed by listing the whole kind.
const SMALL_KIND: usize = 5000;

/// Past this many objects, reading each again costs more than one list.
const MAX_REREAD: usize = 500;

pub(crate) struct Reader {
    api: Api,
    pub(crate) shape: Arc<Shape>,
    watched: Option<Watched>,
    endpoint: Arc<Mutex<Option<Arc<Endpoint>>>>,
    flights: Flights<LiveRead, Result<(Arc<Store>, Scope), LookupError>>,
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
    /// Starts watching, if the shape allows a cache and there is a `max_staleness`.
    pub(crate) fn start(
        api: &Api,
        shape: Shape,
        max_staleness: Option<Duration>,
        metrics: &Metrics,
    ) -> Self {
        let shape = Arc::new(shape);
        let watched =
            max_staleness.filter(|bound| shape.cached && !bound.is_zero()).map(|max_staleness| {
                let cache = Arc::new(Cache::new(&shape, max_staleness));
                let (sender, health) = watch::channel(Health::Starting);
                let watcher = Watcher {
                    api: api.clone(),
                    shape: Arc::clone(&shape),
                    cache: Arc::clone(&cache),
                    health: sender,
                };
                Watched {
                    cache,
                    health,
                    _watcher: AbortOnDropHandle::new(tokio::spawn(watcher.run())),
                }
            });
        let counters = metrics.counters(&shape.kind.to_string());
        Self {
            api: api.clone(),
            shape,
            watched,
            endpoint: Arc::default(),
            flights: Flights::default(),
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

    fn cache_for(&self, query: &Query<'_>) -> Option<&Cache> {
        Some(&*self.watched.as_ref().filter(|_| query.consistency == Consistency::Cached)?.cache)
    }

    pub(crate) fn read(&self, query: &Query<'_>) -> Reading<Objects> {
        let Some(hit) = self.cache_for(query).and_then(|cache| cache.select(query)) else {
            return Reading::MustFetch;
        };
        self.counters.cached.inc();
        hit.objects.map_or_else(|error| Reading::Exact(Err(error)), Reading::Cached)
    }

    pub(crate) async fn fetch(&self, query: &Query<'_>) -> Result<Objects, LookupError> {
        let namespace = query.namespace.to_string();
        let read = match &query.select {
            _ if self.shape.kind.is_discovery() => LiveRead::Indexed,
            Select::Name(name) => LiveRead::Get { namespace, name: name.to_string() },
            Select::Labels(selector) => {
                LiveRead::List { namespace, selector: selector.to_string() }
            }
            Select::Key(..) => LiveRead::Indexed,
        };
        let reads_whole_kind = query.namespace.is_empty() && !matches!(read, LiveRead::Get { .. });
        let hit = self
            .cache_for(query)
            .filter(|_| reads_whole_kind)
            .and_then(|cache| cache.select(query));
        match hit.filter(|hit| hit.population > SMALL_KIND).and_then(|hit| hit.objects.ok()) {
            Some(cached) if cached.len() <= MAX_REREAD => self.reread(query, &cached).await,
            _ => self.live(read).await.and_then(|(store, scope)| store.select(query, scope)),
        }
    }

    /// Those of the cached objects that still match the query.
    async fn reread(&self, query: &Query<'_>, cached: &Objects) -> Result<Objects, LookupError> {
        let get = |object| {
            let (namespace, name) = identity(object);
            self.live(LiveRead::Get { namespace: namespace.to_owned(), name: name.to_owned() })
        };
        let mut current = Store::new(&self.shape.indexes);
        let reads = try_join_all(cached.iter().map(|object| get(object))).await?;
        reads
            .iter()
            .flat_map(|(store, _)| store.iter())
            .for_each(|object| drop(current.insert(Arc::clone(object))));
        reads.first().map_or(Ok(Objects::new()), |(_, scope)| current.select(query, *scope))
    }

    async fn live(&self, read: LiveRead) -> Result<(Arc<Store>, Scope), LookupError> {
        let (api, shape, known, counter) = (
            self.api.clone(),
            Arc::clone(&self.shape),
            Arc::clone(&self.endpoint),
            self.counters.reads.clone(),
        );
        let key = read.clone();
        self.flights
            .share(key, async move {
                counter.inc();
                let result = read.perform(&api, &shape, &known).await;
                // The kind may come back under another plural or scope.
                if matches!(result, Err(LookupError::NotServed)) {
                    *known.lock() = None;
                }
                result.map(|(store, scope)| (Arc::new(store), scope))
            })
            .await
    }
}

impl LiveRead {
    async fn perform(
        self,
        api: &Api,
        shape: &Arc<Shape>,
        known: &Mutex<Option<Arc<Endpoint>>>,
    ) -> Result<(Store, Scope), LookupError> {
        let add = |store: &mut Store, object: Document| drop(store.insert(Arc::new(object)));
        let mut store = Store::new(if self == Self::Indexed { &shape.indexes } else { &[] });
        if shape.kind.is_discovery() {
            discovery::served_resources(api)
                .await?
                .into_iter()
                .for_each(|resource| add(&mut store, resource));
            return Ok((store, Scope::Cluster));
        }
        let remembered = known.lock().clone();
        let endpoint = match remembered {
            Some(endpoint) => endpoint,
            None => Arc::new(Endpoint::discover(api, shape).await?),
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
                .for_each(|object| add(&mut store, object)),
            Self::List { namespace, selector } => {
                (store, _) = endpoint.list(within(namespace), selector, store, add).await?
            }
            Self::Indexed => (store, _) = endpoint.list("", "", store, add).await?,
        }
        Ok((store, endpoint.scope))
    }
}
