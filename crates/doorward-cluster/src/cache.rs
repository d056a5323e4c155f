//! The watch cache of one kind, and how old it may be.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use doorward_core::cluster::{
    CacheKey, CacheSpec, LookupError, Objects, Query, Scope, Store, Unindexed, identity,
};
use doorward_json::Document;
use doorward_kube::{Client, Endpoint, Error, Listed, Reflector};
use doorward_telemetry::ThrottledLogger;
use foldhash::HashMap;
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};

use crate::budget::BRIEF_OBJECTS;
use crate::ledger::{Recency, Sightings};

/// Sizes are tracked only for objects this large. For smaller ones the count is enough.
const LARGE_OBJECT_BYTES: usize = 4 << 10;

/// A kind's objects, with the time at which they were last known to be current.
pub(crate) struct Cache {
    client: Client,
    pub(crate) spec: Arc<CacheSpec>,
    contents: RwLock<Contents>,
    pub(crate) max_staleness: Duration,
    /// The latest time for which a request has asked for a freshness check.
    wanted: watch::Sender<Option<Instant>>,
    are_checks_slow: AtomicBool,
    advanced: Notify,
    /// `None` unless a lookup of the kind is Serializable.
    sightings: Option<Arc<Sightings>>,
    /// `None` until the first list has worked or failed.
    pub(crate) health: watch::Sender<Option<Result<(), LookupError>>>,
    log: ThrottledLogger,
}

struct Contents {
    store: Store,
    /// `None` until the first list is complete.
    current: Option<Current>,
    /// The store holds every write up to this `resourceVersion`. It is 0 while that is not known.
    version: u64,
    /// The sizes of the large objects as the API server sends them, by a hash of their names.
    large: HashMap<u64, usize>,
    large_bytes: usize,
}

/// The store holds every write that finished before `as_of`.
#[derive(Clone, Copy)]
struct Current {
    as_of: Instant,
    scope: Scope,
}

/// How large a list of the kind would be, even if the cache is stale.
#[derive(Clone, Copy)]
pub(crate) struct KindSize {
    pub(crate) objects: usize,
    pub(crate) large_bytes: usize,
}

pub(crate) struct Statistics {
    pub(crate) objects: usize,
    pub(crate) bytes: usize,
    pub(crate) age: Option<Duration>,
}

impl Contents {
    fn new(spec: &CacheSpec) -> Self {
        let store = Store::for_spec(spec).packing();
        Self { store, current: None, version: 0, large: HashMap::default(), large_bytes: 0 }
    }

    fn record_size(&mut self, identity: (&str, &str), bytes: usize) {
        let key = self.large.hasher().hash_one(identity);
        self.large_bytes -= self.large.remove(&key).unwrap_or(0);
        if bytes >= LARGE_OBJECT_BYTES {
            self.large.insert(key, bytes);
            self.large_bytes += bytes;
        }
    }
}

impl Cache {
    /// An empty cache, and the reflector that fills it.
    pub(crate) fn reflector(
        client: Client,
        spec: Arc<CacheSpec>,
        max_staleness: Duration,
        sightings: &Arc<Sightings>,
    ) -> Reflector<Self> {
        let (wanted, are_checks_slow, advanced, health, log) = Default::default();
        let contents = RwLock::new(Contents::new(&spec));
        let cache = Self {
            sightings: spec.serializable.then(|| Arc::clone(sightings)),
            client,
            spec,
            contents,
            max_staleness,
            wanted,
            are_checks_slow,
            advanced,
            health,
            log,
        };
        let watch_length = Duration::from_secs((max_staleness.as_secs() / 3).clamp(1, 30));
        let wanted = cache.wanted.clone();
        Reflector { store: Arc::new(cache), wanted, watch_length }
    }

    /// The answer, and how recent it is. There is one only within the bound, and if
    /// `try_spend` accepts the number of objects to scan.
    pub(crate) fn select(
        &self,
        query: &Query<'_>,
        try_spend: impl FnOnce(usize) -> bool,
    ) -> Option<(Result<Objects, LookupError>, Recency)> {
        let (mut try_spend, mut has_unpacked) = (Some(try_spend), false);
        loop {
            let contents = self.contents.read();
            let Current { scope, as_of } =
                contents.current.filter(|current| current.as_of.elapsed() < self.max_staleness)?;
            let recency = Recency { version: contents.version, as_of };
            let scan = match contents.store.scan(query, scope) {
                Ok(scan) => scan,
                Err(error) => return Some((Err(error), recency)),
            };
            if try_spend.take().is_some_and(|try_spend| !try_spend(scan.breadth())) {
                return None;
            }
            let packed = (scan.breadth() > BRIEF_OBJECTS && !has_unpacked)
                .then(|| contents.store.packed(&scan));
            let Some(packed) = packed.filter(|it| it.breadth() > BRIEF_OBJECTS) else {
                let objects = contents.store.read(&scan);
                // The reflector waits for this lock, and every other request waits for the reflector.
                drop(contents);
                return Some((query.filter(scope, objects), recency));
            };
            // Otherwise every request that reads so many would hold a copy of its own.
            drop(contents);
            for part in packed.chunks(BRIEF_OBJECTS) {
                self.contents.write().store.unpack(&part);
            }
            has_unpacked = true;
        }
    }

    /// How many objects a query scans, even if the cache is stale.
    pub(crate) fn breadth(&self, query: &Query<'_>) -> usize {
        let Contents { store, current, .. } = &*self.contents.read();
        current.map_or(store.len(), |current| store.breadth(query, current.scope))
    }

    /// How many objects a namespace has, or the kind if that is empty, even if the cache is stale.
    pub(crate) fn len_in(&self, namespace: &str) -> usize {
        let Contents { store, current, .. } = &*self.contents.read();
        let is_namespaced = current.is_some_and(|it| it.scope == Scope::Namespaced);
        if is_namespaced && !namespace.is_empty() { store.len_in(namespace) } else { store.len() }
    }

    /// The `resourceVersion` that it has reached, or 0.
    pub(crate) fn version(&self) -> u64 {
        self.contents.read().version
    }

    /// Every object, however old the list is. `None` until there is a whole one.
    pub(crate) fn objects(&self) -> Option<(Scope, Objects)> {
        let Contents { store, current, .. } = &*self.contents.read();
        Some((current.as_ref()?.scope, store.iter().collect()))
    }

    pub(crate) fn contains(&self, namespace: &str, name: &str) -> bool {
        self.contents.read().store.get(namespace, name).is_some()
    }

    /// Whether it holds a whole list, however old.
    pub(crate) fn is_warm(&self) -> bool {
        self.contents.read().current.is_some()
    }

    /// Whether its kind is optional, and is not served.
    pub(crate) fn is_absent(&self) -> bool {
        matches!(&*self.health.borrow(), Some(Err(error)) if self.spec.tolerates(error))
    }

    pub(crate) fn unindexed(&self) -> Vec<Unindexed> {
        self.contents.read().store.unindexed().collect()
    }

    pub(crate) fn size(&self) -> KindSize {
        let contents = self.contents.read();
        KindSize { objects: contents.store.len(), large_bytes: contents.large_bytes }
    }

    /// Whether a freshness check is likely to succeed, and in time.
    pub(crate) fn can_check_quickly(&self) -> bool {
        let is_fresh = self.statistics().age.is_some_and(|age| age < self.max_staleness);
        is_fresh && !self.are_checks_slow.load(Relaxed)
    }

    /// Asks the reflector for a freshness check that begins after `moment`.
    pub(crate) fn request_check(&self, moment: Instant) {
        doorward_kube::request_check(&self.wanted, moment);
    }

    /// Waits until the cache holds every write that finished before `moment`.
    pub(crate) async fn catch_up(&self, moment: Instant) {
        self.request_check(moment);
        loop {
            let advanced = self.advanced.notified();
            if doorward_kube::Store::is_current_as_of(self, moment) {
                return;
            }
            advanced.await;
        }
    }

    pub(crate) fn statistics(&self) -> Statistics {
        let Contents { store, current, .. } = &*self.contents.read();
        let age = current.map(|current| current.as_of.elapsed());
        Statistics { objects: store.len(), bytes: store.bytes(), age }
    }
}

impl doorward_kube::Store for Cache {
    async fn endpoint(&self) -> Result<Endpoint, Error> {
        // A restore of etcd ends every watch, and then gives out the same versions again.
        if std::mem::take(&mut self.contents.write().version) > 0 {
            self.sightings.iter().for_each(|it| it.reset());
        }
        let endpoint =
            Endpoint::discover(&self.client, &self.spec.kind, self.spec.is_metadata_only())
                .await?
                .in_namespace(self.spec.namespace.clone());
        // A list in place would mix objects of the new scope with answers for the old.
        let mut contents = self.contents.write();
        if contents.current.is_some_and(|current| current.scope != endpoint.scope) {
            *contents = Contents::new(&self.spec);
        }
        Ok(endpoint)
    }

    fn insert(&self, object: Document, sent_bytes: usize) -> usize {
        self.sightings.iter().for_each(|it| it.record(object.root()));
        let (kept, mut contents) = (self.spec.keep(object.root()), self.contents.write());
        contents.record_size(identity(&kept), sent_bytes);
        contents.store.insert(Arc::new(kept))
    }

    fn remove(&self, object: &Document) {
        self.sightings.iter().for_each(|it| it.record(object.root()));
        let ((namespace, name), mut contents) = (identity(object), self.contents.write());
        contents.record_size((namespace, name), 0);
        contents.store.remove(namespace, name);
    }

    fn retain(&self, listed: &Listed) {
        let gone = self.contents.read().store.numbered(|it| !listed.contains(it));
        for part in gone.chunks(BRIEF_OBJECTS) {
            let objects = self.contents.read().store.read(&part);
            objects.iter().for_each(|object| self.remove(object));
        }
    }

    fn set_version(&self, version: &str) {
        self.contents.write().version = version.parse().unwrap_or_default();
        self.sightings.iter().for_each(|it| it.notify());
    }

    fn set_current(&self, as_of: Instant, scope: Scope) {
        self.contents.write().current = Some(Current { as_of, scope });
        self.advanced.notify_waiters();
    }

    fn is_current_as_of(&self, moment: Instant) -> bool {
        self.contents.read().current.is_some_and(|current| current.as_of >= moment)
    }

    fn set_checks_slow(&self, are_slow: bool) {
        self.are_checks_slow.store(are_slow, Relaxed);
    }

    fn report(&self, result: Result<(), Error>) {
        if result.as_ref().is_err_and(Error::invalidates_cache) {
            *self.contents.write() = Contents::new(&self.spec);
        }
        let (kind, result) = (&self.spec.key(), result.map_err(LookupError::from));
        if let Err(error) = &result {
            if self.spec.tolerates(error) {
                if !self.is_absent() {
                    tracing::info!(%kind, "an optional kind is not served, so it has no objects");
                }
            } else if let Some(suppressed) = self.log.admit("failing") {
                tracing::warn!(%kind, %error, suppressed, "cannot watch; lookups of this kind go live once its cache is stale");
            }
        } else {
            if *self.health.borrow() != Some(Ok(())) {
                tracing::info!(%kind, objects = self.statistics().objects, "the cache is warm");
            }
            log_unindexed(&self.log, kind, self.unindexed());
        }
        self.health.send_replace(Some(result));
    }
}

pub(crate) fn log_unindexed(
    log: &ThrottledLogger,
    kind: &CacheKey,
    unindexed: impl IntoIterator<Item = Unindexed>,
) {
    for unindexed in unindexed {
        if log
            .admit(&format!("unindexed {} {}", unindexed.index.name(), unindexed.objects.ilog2()))
            .is_some()
        {
            tracing::warn!(%kind, error = %unindexed, "an index leaves objects out");
        }
    }
}
