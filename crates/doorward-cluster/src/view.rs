//! The view of a cluster that one set of policies needs.

use std::future::ready;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Instant;

use doorward_core::cluster::{
    Access, AccessReview, CacheKey, Cluster, Fetched, LookupError, Need, Objects, Origin, Query,
    Reading, Select,
};
use doorward_core::serializable::{Digest, Write};
use doorward_core::{BoundPolicy, KindRef, Policy};
use doorward_json::Projection;
use doorward_schema::{Catalog, Schema};
use foldhash::HashMap;
use futures::future::join_all;
use futures::stream::{self, StreamExt};
use tokio::time::timeout_at;
use tokio_util::task::AbortOnDropHandle;

use crate::batcher::MAX_IN_FLIGHT;
use crate::budget::ScanBudget;
use crate::cache::Cache;
use crate::confirmation::PendingReads;
use crate::informers::Informers;
use crate::ledger::Attempt;
use crate::shared_cache::SharedCache;
use crate::{Connection, access};

/// The caches that fit one set of policies. A request keeps its view to its end, so it never reads a
/// cache that lacks a field which its policies need.
pub struct View {
    pub(crate) connection: Arc<Connection>,
    pub(crate) informers: Informers,
    pub(crate) _schema_pollers: Vec<AbortOnDropHandle<()>>,
}

impl View {
    /// Waits until every cache is warm, or the reason why not has been logged.
    pub async fn settled(&self) {
        for cache in self.informers.iter().filter_map(|informer| informer.cache()) {
            drop(cache.health.subscribe().wait_for(Option::is_some).await);
        }
    }

    /// Why a kind cannot be watched, once that has lasted until its cache is too old to answer.
    pub fn problem(&self, key: &CacheKey) -> Option<LookupError> {
        let cache = self.informers.get(key)?.cache()?;
        let is_stale = cache.statistics().age.is_none_or(|age| age >= cache.max_staleness);
        cache.health.borrow().clone().filter(|_| is_stale)?.err()
    }

    /// Whether `edit`, which this view is for, may replace the version `in_force`. `None` while its caches
    /// warm up. A kind that both read holds no edit back when it fails, since the edit may be the repair.
    pub fn can_replace(
        &self,
        in_force: &Policy,
        edit: &Policy,
    ) -> Option<Result<(), (CacheKey, LookupError)>> {
        let readiness = |(kind, is_read_already): (CacheKey, bool)| {
            let result = self.informers.get(&kind)?.readiness()?;
            let is_no_worse = match result {
                Err(LookupError::NotServed) => {
                    edit.is_optional(&kind.kind)
                        || is_read_already && !in_force.is_optional(&kind.kind)
                }
                _ => is_read_already,
            };
            Some(if is_no_worse { Ok(()) } else { result.map_err(|error| (kind, error)) })
        };
        let all: Vec<_> = edit.lookups_added_since(in_force).into_iter().map(readiness).collect();
        all.into_iter().collect()
    }

    /// A sentence for each index of the policy that leaves stored objects out. It names some of them, so
    /// it is not for the author of a request.
    pub fn unindexed(&self, policy: &BoundPolicy) -> Vec<String> {
        let mut sentences = Vec::new();
        for spec in policy.cache_specs() {
            let (kind, indexes) = (spec.key(), spec.indexes);
            let unindexed = self.informers.get(&kind).into_iter().flat_map(|it| it.unindexed());
            let own = unindexed.filter(|it| indexes.contains(&it.index));
            sentences.extend(own.map(|it| format!("{kind}: {it}")));
        }
        sentences.sort();
        sentences.dedup();
        sentences
    }

    /// The caches of the Serializable lookups of a kind.
    fn serializable_caches(&self, kind: Digest) -> impl Iterator<Item = &Arc<Cache>> {
        let caches = self.informers.iter().filter_map(|informer| informer.cache());
        caches.filter(move |it| it.spec.serializable && Digest::of_kind(&it.spec.kind) == kind)
    }

    /// Whether those caches have every write up to a `resourceVersion`.
    pub(crate) fn has_reached(&self, kind: Digest, version: u64) -> bool {
        self.serializable_caches(kind).map(|cache| cache.version()).min() >= Some(version)
    }

    /// Whether a cache, however old, has an object with the name of the written one.
    pub(crate) fn has_object(&self, write: &Write) -> bool {
        let mut caches = self.serializable_caches(Digest::of_kind(&write.kind()));
        caches.any(|cache| cache.contains(&write.namespace, &write.name))
    }

    /// Makes the reads concurrently. Each sees the writes from before `arrived`, and ends by `until`.
    /// One that a cache can answer by now may be left out.
    pub(crate) async fn fetch(&self, needs: Vec<Need>, range: TimeRange) -> Vec<Fetched> {
        let mut by_kind: HashMap<Option<CacheKey>, Vec<Need>> = HashMap::default();
        for need in needs {
            by_kind.entry(need.cache_key()).or_default().push(need);
        }
        let kinds = by_kind.into_iter().map(|(kind, needs)| self.fetch_kind(kind, needs, range));
        join_all(kinds).await.into_iter().flatten().collect()
    }

    async fn fetch_kind(
        &self,
        kind: Option<CacheKey>,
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
            self.informers.iter().for_each(|informer| informer.start_check(arrived));
        }
        let fetch = |need: Need| async move {
            let fetched = if !may_wait {
                Err(LookupError::Overloaded)
            } else if Instant::now() >= until {
                Err(LookupError::TimedOut)
            } else {
                let read = self.fetch_one(need.clone(), range, to_check.as_ref());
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
        to_check: Option<&Arc<SharedCache>>,
    ) -> Option<Fetched> {
        let Connection { review_client, reviews, schemas, .. } = &*self.connection;
        Some(match need {
            Need::Objects(query) => {
                let result = match (self.informers.answering(&query), to_check) {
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
        let (counters, subject) = match need {
            Need::Objects(query) => {
                (self.informers.answering(query).map(|it| &it.counters), query.kind.kind())
            }
            Need::Access(_) => (Some(review_counters), "access"),
            Need::Schema(_) => (Some(schema_counters), "schema"),
        };
        let is_tolerated = |error: &LookupError| match need {
            Need::Objects(query) => {
                self.informers.answering(query).is_some_and(|it| it.spec.tolerates(error))
            }
            Need::Access(_) | Need::Schema(_) => false,
        };
        let error = fetched.error().filter(|it| !is_tolerated(it));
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
    pub(crate) attempt: Option<&'v Attempt>,
}

impl Cluster for StepView<'_> {
    fn objects(&self, query: &Query<'_>, fields: Option<&Projection>) -> Reading<Objects> {
        let informer = self.view.informers.answering(query);
        informer.map_or(Reading::MustFetch, |it| {
            it.read(query, fields, &self.budget, self.arrived, self.attempt)
        })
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
