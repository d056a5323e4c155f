//! Answers the lookups of one kind, from its watch cache or by live reads.

use std::sync::Arc;
use std::time::Instant;

use doorward_core::cluster::{CacheSpec, LookupError, Objects, Query, Reading, Unindexed};
use doorward_core::spec::Consistency;
use doorward_json::Projection;
use doorward_kube::{Client, Store};
use doorward_telemetry::ThrottledLogger;
use tokio::sync::Semaphore;

use crate::batcher::{MAX_IN_FLIGHT, ReadBatcher};
use crate::budget::{BRIEF_OBJECTS, ScanBudget};
use crate::cache::{Cache, KindSize, log_unindexed};
use crate::confirmation::PendingReads;
use crate::connection::MAX_WAITING;
use crate::heavy_work;
use crate::ledger::Attempt;
use crate::live::{Found, LiveRead, LiveReader};
use crate::metrics::{LookupCounters, Metrics};
use crate::probe::Probe;
use crate::shared_cache::{Caches, SharedCache};

pub(crate) struct Informer {
    pub(crate) spec: Arc<CacheSpec>,
    /// `None` if the kind is not watched.
    caches: Option<Arc<SharedCache>>,
    reader: Arc<LiveReader>,
    reads: ReadBatcher<LiveRead, Arc<Found>>,
    /// Lists that are known to be long. They go one at a time.
    long_lists: ReadBatcher<LiveRead, Arc<Found>>,
    /// Limits the requests that wait for this kind, so that one which hangs holds up no other.
    pub(crate) waiting: Semaphore,
    pub(crate) counters: LookupCounters,
    probe: Probe,
    log: ThrottledLogger,
}

impl Informer {
    /// Starts watching, if the spec allows a cache and there are `caches`.
    pub(crate) fn start(
        client: &Client,
        spec: CacheSpec,
        caches: Option<&Caches>,
        metrics: &Metrics,
    ) -> Self {
        let spec = Arc::new(spec);
        Self {
            caches: caches.filter(|_| spec.cached).map(|caches| caches.get(&spec)),
            reader: Arc::new(LiveReader::new(client, Arc::clone(&spec))),
            reads: ReadBatcher::new(MAX_IN_FLIGHT),
            long_lists: ReadBatcher::new(1),
            waiting: Semaphore::new(MAX_WAITING),
            counters: metrics.counters(&spec.kind.to_string()),
            probe: Probe::default(),
            log: ThrottledLogger::default(),
            spec,
        }
    }

    /// The cache that has all that `spec` asks for, warm or not.
    pub(crate) fn cache(&self) -> Option<&Arc<Cache>> {
        self.caches.as_ref().map(|caches| &caches.cache)
    }

    /// Whether the kind's lookups can be served. `None` until its cache is warm or has failed.
    pub(crate) fn readiness(&self) -> Option<Result<(), LookupError>> {
        match self.cache() {
            Some(cache) => cache.health.borrow().clone(),
            None if self.spec.kind.is_discovery() => Some(Ok(())),
            None => self.probe.result(&self.reader),
        }
    }

    /// Whether `cache` is not a predecessor.
    fn is_own(&self, cache: &Arc<SharedCache>) -> bool {
        self.caches.as_ref().is_some_and(|own| Arc::ptr_eq(own, cache))
    }

    /// A cache that was current after the request `arrived` is as good as a live read.
    pub(crate) fn read(
        &self,
        query: &Query<'_>,
        fields: Option<&Projection>,
        budget: &ScanBudget,
        arrived: Instant,
        attempt: Option<&Attempt>,
    ) -> Reading<Objects> {
        let caches = self.caches.as_ref().filter(|_| query.consistency != Consistency::Strong);
        let select = |shared: &Arc<SharedCache>| {
            let cache = &shared.cache;
            let can_answer = self.is_own(shared) || cache.spec.covers(query, fields);
            can_answer.then(|| cache.select(query, |breadth| budget.try_spend(breadth)))?
        };
        let Some((result, recency)) = caches.and_then(|caches| caches.find_map(select)) else {
            return Reading::MustFetch;
        };
        // Only the ledger can tell that a cache is recent enough for a Serializable lookup.
        let must_be_exact =
            query.consistency == Consistency::Serializable && attempt.is_none_or(|it| it.is_exact);
        let reading = match result {
            exact if recency.as_of >= arrived => Reading::Exact(exact),
            Ok(objects) if !must_be_exact => Reading::Cached(objects),
            // An error blames the policy, so it is confirmed like a denial.
            _ => return Reading::MustFetch,
        };
        attempt.inspect(|it| it.record(query, recency));
        self.counters.cached.inc();
        reading
    }

    /// The objects that the indexes leave out, as far as is known.
    pub(crate) fn unindexed(&self) -> Vec<Unindexed> {
        let warm = self.cache().filter(|cache| cache.is_warm());
        warm.map_or_else(|| self.reader.unindexed.lock().clone(), |cache| cache.unindexed())
    }

    /// A cache whose watch is working.
    fn watching(&self) -> Option<Arc<SharedCache>> {
        let is_working = |it: &SharedCache| *it.cache.health.borrow() == Some(Ok(()));
        self.caches.as_ref()?.find_map(|it| is_working(it).then(|| Arc::clone(it)))
    }

    /// The cache whose freshness check is better than making these reads live, if there is one. Holding it
    /// keeps its reflector running, should a successor become warm during the check.
    pub(crate) fn cache_to_check(
        &self,
        pending: PendingReads,
        arrived: Instant,
    ) -> Option<Arc<SharedCache>> {
        self.watching().filter(|shared| {
            let cache = &shared.cache;
            // A predecessor that has been checked, and has not answered, lacks a field or an index.
            pending.prefers_check(cache.size(), cache.can_check_quickly())
                && (self.is_own(shared) || !cache.is_current_as_of(arrived))
        })
    }

    /// Begins a freshness check that the request may come to need.
    pub(crate) fn start_check(&self, arrived: Instant) {
        self.watching()
            .filter(|it| !it.cache.size().is_small())
            .inspect(|it| it.cache.request_check(arrived));
    }

    /// Answers from `shared`, once that has every write from before the request `arrived`. All of a
    /// request's policies share an answer, so a predecessor gives none: each must [`read`](Self::read) again.
    pub(crate) async fn fetch_checked(
        &self,
        query: &Query<'static>,
        shared: &Arc<SharedCache>,
        arrived: Instant,
        until: Instant,
    ) -> Option<Result<Objects, LookupError>> {
        if query.consistency == Consistency::Strong {
            return Some(self.fetch(query, until).await);
        }
        shared.cache.catch_up(arrived).await;
        if !self.is_own(shared) {
            return None;
        }
        let cache = Arc::clone(&shared.cache);
        let (breadth, query) = (cache.breadth(query), query.clone());
        let select = move || cache.select(&query, |_| true).ok_or(LookupError::TimedOut)?.0;
        Some(run_scan(breadth, until, select).await)
    }

    /// Answers from the API server.
    pub(crate) async fn fetch(
        &self,
        query: &Query<'static>,
        until: Instant,
    ) -> Result<Objects, LookupError> {
        match self.fetch_once(query, until).await {
            Err(LookupError::WrongScope(_)) => {
                self.reader.forget_endpoint();
                self.fetch_once(query, until).await
            }
            result => result,
        }
    }

    async fn fetch_once(
        &self,
        query: &Query<'static>,
        until: Instant,
    ) -> Result<Objects, LookupError> {
        let read = LiveRead::of(query);
        let is_long = |cache: &Cache| match &read {
            LiveRead::Get { .. } => false,
            LiveRead::Indexed => !cache.size().is_listable(),
            // The API server has no index of labels.
            LiveRead::List { namespace, .. } => {
                !KindSize { objects: cache.len_in(namespace), large_bytes: 0 }.is_listable()
            }
        };
        let long =
            self.caches.as_ref().and_then(|it| it.find_map(|it| is_long(&it.cache).then_some(())));
        let reads = if long.is_some() { &self.long_lists } else { &self.reads };
        let (reader, counter) = (Arc::clone(&self.reader), self.counters.reads.clone());
        let shared = reads.share(read.clone(), until, async move {
            counter.inc();
            Ok(Arc::new(Box::pin(reader.perform(&read)).await?))
        });
        let (found, query) = (shared.await?, query.clone());
        log_unindexed(&self.log, &self.spec.key(), found.store.unindexed());
        run_scan(found.store.breadth(&query, found.scope), until, move || found.select(&query))
            .await
    }
}

/// Runs `work`, which scans `breadth` objects: inline if they are few, else as heavy work.
async fn run_scan(
    breadth: usize,
    until: Instant,
    work: impl FnOnce() -> Result<Objects, LookupError> + Send + 'static,
) -> Result<Objects, LookupError> {
    if breadth <= BRIEF_OBJECTS {
        return work();
    }
    match heavy_work(until, work).await {
        Ok(done) => done.ok_or(LookupError::Overloaded)?,
        Err(panicked) => Err(LookupError::Unreachable(panicked.to_string().into())),
    }
}
