//! Keeps one [`Cache`] current: a list, and then short watches with heartbeats beside them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{CacheSpec, LookupError};
use doorward_json::Document;
use foldhash::HashSet;
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::time::{sleep, timeout};

use crate::Throttle;
use crate::api::{Api, ApiError};
use crate::cache::{Cache, Contents, Current};
use crate::endpoint::Endpoint;
use crate::watches::Watches;

/// How long a call that should be quick may take before the link counts as dead.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(300);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// How the watch of one kind fares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Starting,
    Watching,
    Failing(LookupError),
}

pub(crate) struct Watcher {
    pub(crate) api: Api,
    pub(crate) spec: Arc<CacheSpec>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) health: watch::Sender<Health>,
}

/// Where the next watch resumes.
struct Position {
    endpoint: Endpoint,
    version: String,
}

/// The addresses of the objects that a list has stored. Each page holds the lock while it is read, so
/// one of an abandoned list cannot write over a later list.
type Listed = Arc<Mutex<HashSet<usize>>>;

impl Watcher {
    pub(crate) async fn run(self) {
        let (mut position, mut backoff) = (None, FIRST_BACKOFF);
        let (listed, throttle) = (Listed::default(), Throttle::default());
        loop {
            let succeeded = || {
                backoff = FIRST_BACKOFF;
                self.report_success(&throttle);
            };
            let Err(error) = self.list_and_watch(&mut position, &listed, succeeded).await;
            if error.calls_for_a_list() && position.take().is_some() {
                tracing::info!(kind = %self.spec.kind, %error, "the watch cannot resume, so the kind is listed again");
            } else {
                if matches!(error, ApiError::Garbled(_)) || error.calls_for_discovery() {
                    position = None;
                    *self.cache.write() = Contents::new(&self.spec);
                }
                self.report(error.into(), &throttle);
            }
            sleep(backoff).await;
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
    }

    async fn list_and_watch(
        &self,
        position: &mut Option<Position>,
        listed: &Listed,
        mut succeeded: impl FnMut(),
    ) -> Result<Infallible, ApiError> {
        let Position { endpoint, version } = match position {
            Some(position) => position,
            None => {
                let position = position.insert(self.list(listed).await?);
                succeeded();
                position
            }
        };
        Watches::new(endpoint, &self.spec, &self.cache, version).run(version, succeeded).await
    }

    fn report_success(&self, throttle: &Throttle) {
        let kind = &self.spec.kind;
        if self.health.send_replace(Health::Watching) != Health::Watching {
            tracing::info!(%kind, objects = self.cache.statistics().objects, "the cache is warm");
        }
        let problems = self.cache.unindexed();
        if !problems.is_empty() && throttle.admit("unindexed").is_some() {
            tracing::warn!(%kind, error = problems.join("; "), "an index leaves objects out");
        }
    }

    fn report(&self, error: LookupError, throttle: &Throttle) {
        if let Some(suppressed) = throttle.admit("failing") {
            tracing::warn!(kind = %self.spec.kind, %error, suppressed, "cannot watch; lookups of this kind go live once its cache is stale");
        }
        self.health.send_replace(Health::Failing(error));
    }

    /// Updates the store in place, so a relist neither empties the cache nor doubles its memory.
    async fn list(&self, listed: &Listed) -> Result<Position, ApiError> {
        let endpoint = within(PATIENCE, Endpoint::discover(&self.api, &self.spec)).await?;
        // On a dead link this fails in seconds, where the list would hang for minutes.
        within(PATIENCE, endpoint.newest_version()).await?;
        let mut listed = Arc::clone(listed).lock_owned().await;
        listed.clear();
        let began = Instant::now();
        let store = |(cache, listed): &mut (Arc<Cache>, OwnedMutexGuard<HashSet<usize>>),
                     object: Document,
                     sent_bytes| {
            listed.insert(Arc::as_ptr(&cache.write().insert(object, sent_bytes)).addr());
        };
        let list = endpoint.list("", "", (Arc::clone(&self.cache), listed), store);
        let ((_, mut listed), version) = tokio::select! {
            listed = within(LIST_TIMEOUT, list) => listed?,
            error = link_fails(&endpoint) => return Err(error),
        };
        let listed = std::mem::take(&mut *listed);
        for gone in self.cache.find(|object| !listed.contains(&Arc::as_ptr(object).addr())) {
            self.cache.write().remove(&gone);
        }
        self.cache.set_current(Current { as_of: began, scope: endpoint.scope });
        Ok(Position { endpoint, version })
    }
}

/// Ends only if the link dies, which a long list would otherwise take minutes to notice.
async fn link_fails(endpoint: &Endpoint) -> ApiError {
    loop {
        sleep(PATIENCE).await;
        if let Err(error) = within(2 * PATIENCE, endpoint.newest_version()).await {
            return error;
        }
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    timeout(limit, call)
        .await
        .unwrap_or_else(|_| Err(ApiError::Transport(format!("no answer in {} s", limit.as_secs()))))
}
