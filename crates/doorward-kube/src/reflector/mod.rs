//! Keeps a [`Store`] current: a list, and then short watches with heartbeats beside them. Unlike
//! kube-runtime's watcher, it can tell as of when the store is current.

mod events;
mod freshness;
mod objects;
mod watches;

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::Scope;
use doorward_json::Document;
use futures::FutureExt;
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::time::sleep;

use self::events::follow;
pub(crate) use self::freshness::Sample;
use self::freshness::{FreshnessCheck, Storage};
pub use self::objects::{
    CheckedObjects, Freshness, Objects, reflect_checked_objects, reflect_objects,
};
use self::watches::Watches;
use crate::backoff::Retries;
use crate::client::within;
use crate::objects::TIMEOUT;
use crate::{Backoff, Endpoint, Error};

/// How long a call that should be quick may take before the connection counts as dead.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_RELIST_INTERVAL: Duration = Duration::from_secs(1);

/// A page may be large. Heartbeats notice a dead connection sooner.
const PAGE_TIMEOUT: Duration = Duration::from_secs(120);

/// How often one of the calls that lead up to a list may be shed, before they all start over.
const CALL_ATTEMPTS: u32 = 5;

/// Where a [`Reflector`] keeps the objects of one kind.
pub trait Store: Send + Sync + 'static {
    /// Finds the kind's URLs, before each list.
    fn endpoint(&self) -> impl Future<Output = Result<Endpoint, Error>> + Send;

    /// Adds or replaces an object that was sent in so many bytes, and returns a number that stands for the stored copy.
    fn insert(&self, object: Document, sent_bytes: usize) -> usize;

    /// Removes an object that was deleted.
    fn remove(&self, object: &Document);

    /// Ends a list, by removing each object whose number is not among those that it gave.
    fn retain(&self, listed: &Listed);

    /// The store now holds every write of the kind up to this `resourceVersion`.
    fn set_version(&self, _version: &str) {}

    /// The store now holds every write that finished before `as_of`.
    fn set_current(&self, _as_of: Instant, _scope: Scope) {}

    /// Whether it is known to hold every write that finished before `moment`.
    fn is_current_as_of(&self, _moment: Instant) -> bool {
        false
    }

    /// Whether a check that is `wanted` takes several seconds, rather than about one.
    fn set_checks_slow(&self, _are_slow: bool) {}

    /// A list or a watch has worked, or has failed and will be tried again.
    fn report(&self, result: Result<(), Error>);
}

/// Lists and watches one kind.
pub struct Reflector<S> {
    /// Where the objects go.
    pub store: Arc<S>,
    /// How long a watch lasts while nobody waits. A dead connection looks idle, so each is short.
    pub watch_length: Duration,
    /// The latest moment as of which somebody needs the store to be current.
    pub wanted: watch::Sender<Option<Instant>>,
}

/// Asks a reflector, by its [`wanted`](Reflector::wanted), for a freshness check that begins after
/// `moment`. It is not woken if it has been asked for a later one.
pub fn request_check(wanted: &watch::Sender<Option<Instant>>, moment: Instant) {
    wanted.send_if_modified(|wanted| {
        let is_later = Some(moment) > *wanted;
        *wanted = Some(moment).max(*wanted);
        is_later
    });
}

/// The numbers of the objects that a list has stored, in order.
#[derive(Default)]
pub struct Listed(Vec<usize>);

impl Listed {
    /// Whether the list had the object with this number.
    pub fn contains(&self, number: usize) -> bool {
        self.0.binary_search(&number).is_ok()
    }
}

/// Those numbers while a list goes on. Each page holds the lock while it is read, so one of an abandoned
/// list cannot write over a later list.
type Listing = Arc<Mutex<Vec<usize>>>;

impl<S: Store> Reflector<S> {
    /// Keeps the store current, and tells it as of when, until it is dropped.
    pub async fn run(self) {
        let (listed, mut storage, mut backoff) = Default::default();
        loop {
            let attempt = self.list_and_watch(&listed, &mut storage, &mut backoff);
            let Err(error) = catch_panic(attempt).await;
            let wait = sleep(Backoff::next(&mut backoff, &error));
            if !error.needs_relist() {
                self.store.report(Err(error));
            }
            wait.await;
        }
    }

    /// For a store that needs no freshness check: a list and one watch, again and again, with no
    /// heartbeats. Each list repairs whatever a dead connection has lost.
    async fn relist_and_watch(self) {
        let (listed, mut backoff) = (Listing::default(), Backoff::default());
        loop {
            let pause = sleep(MIN_RELIST_INTERVAL);
            let attempt = async {
                let endpoint = self.store.endpoint().await?;
                let mut version = self.list(&endpoint.patient(TIMEOUT), &listed).await?;
                follow((&endpoint, &*self.store), &mut version, self.watch_length, |_| Ok(())).await
            };
            match catch_panic(attempt).await {
                Ok(_) => {
                    backoff.reset();
                    self.store.report(Ok(()));
                }
                Err(error) if error.needs_relist() => {}
                Err(error) => {
                    let wait = sleep(backoff.next(&error));
                    self.store.report(Err(error));
                    wait.await;
                }
            }
            pause.await;
        }
    }

    /// Each attempt has a new connection, and so may reach another API server than the last.
    async fn list_and_watch(
        &self,
        listed: &Listing,
        storage: &mut Storage,
        backoff: &mut Backoff,
    ) -> Result<Infallible, Error> {
        let endpoint = self.call(|| self.store.endpoint()).await?.dedicated();
        // On a dead connection this fails in seconds, where the list would hang for minutes.
        let Sample { connection, .. } = self.call(|| endpoint.heartbeat()).await?;
        let patient = endpoint.patient(PAGE_TIMEOUT);
        let version = tokio::select! {
            version = self.list(&patient, listed) => version?,
            error = connection_error(&endpoint) => return Err(error),
        };
        self.store.report(Ok(()));
        let watches =
            Watches::new(self, &endpoint, FreshnessCheck::new(version.parse().ok(), *storage));
        let error = watches.run(version, connection).await;
        *storage = watches.storage();
        if watches.has_been_current() {
            backoff.reset();
        }
        tracing::info!(kind = %endpoint.kind, %error, "the watch cannot resume, so the kind is listed again");
        Err(error)
    }

    async fn call<T, F: Future<Output = Result<T, Error>>>(
        &self,
        call: impl Fn() -> F,
    ) -> Result<T, Error> {
        let report = |error| self.store.report(Err(error));
        Retries::attempts(CALL_ATTEMPTS).run(|| within(CALL_TIMEOUT, call()), report).await
    }

    /// Updates the store in place, so a relist neither empties it nor doubles its memory.
    async fn list(&self, endpoint: &Endpoint, listed: &Listing) -> Result<String, Error> {
        let mut listed = Arc::clone(listed).lock_owned().await;
        listed.clear();
        let (began, state) = (Instant::now(), (Arc::clone(&self.store), listed));
        let add = |(store, listed): &mut (Arc<S>, OwnedMutexGuard<Vec<_>>), object, bytes| {
            listed.push(store.insert(object, bytes));
        };
        let ((_, mut listed), version) = endpoint.list("", &endpoint.labels, state, add).await?;
        listed.sort_unstable();
        self.store.retain(&Listed(std::mem::take(&mut *listed)));
        self.store.set_version(&version);
        self.store.set_current(began, endpoint.scope);
        Ok(version)
    }
}

/// Turns a panic into an error, after which the kind is listed again.
async fn catch_panic<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let panicked = |_| Err(Error::decode("reading it met a bug in Doorward"));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked)
}

/// Ends only if the connection dies, which a long list would otherwise take minutes to notice.
async fn connection_error(endpoint: &Endpoint) -> Error {
    let mut wait = CALL_TIMEOUT;
    loop {
        sleep(wait).await;
        wait = match within(2 * CALL_TIMEOUT, endpoint.heartbeat()).await {
            Ok(_) => CALL_TIMEOUT,
            Err(error) if error.is_overload() => {
                CALL_TIMEOUT + error.retry_after().unwrap_or_default()
            }
            Err(error) => return error,
        };
    }
}
