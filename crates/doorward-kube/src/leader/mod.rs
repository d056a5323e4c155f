//! Leader election: picks the one replica that writes to the cluster.
//!
//! No two clocks are ever compared. A candidate takes the Lease once it has seen it unchanged for its
//! whole duration; a leader steps down sooner, counting from when it *sent* its renewal.

mod election;

use std::collections::BTreeMap;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use doorward_telemetry::ThrottledLogger;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{sleep, sleep_until, timeout};

pub use self::election::{Election, Term};
use crate::{Client, Mode, RequestError};

/// How long shutting down waits to release the Lease.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// One candidate for a Lease. Writes carry the resourceVersion, so only one of a race wins.
#[derive(Clone)]
pub struct LeaderElector {
    client: Client,
    collection: String,
    name: String,
    labels: BTreeMap<String, String>,
    /// How long the others wait for a silent leader. It steps down after two thirds of this.
    duration: Duration,
    /// This replica's `holderIdentity`.
    pub identity: String,
    term: watch::Sender<Option<Term>>,
    leading: watch::Sender<bool>,
}

/// Ends the leadership however the election ends: released, dropped or in a panic.
struct StepDown<'e>(&'e LeaderElector);

impl Drop for StepDown<'_> {
    fn drop(&mut self) {
        self.0.term.send_replace(None);
        self.0.set_leading(false);
    }
}

impl LeaderElector {
    /// A candidate for the Lease of this namespace and name, which gets `labels`.
    pub fn new(
        client: Client,
        (namespace, name): (&str, &str),
        labels: BTreeMap<String, String>,
        duration: Duration,
    ) -> Self {
        // Pods on the host's network share a host name with their successors.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| name.to_owned());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let collection = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        let (term, leading) = Default::default();
        Self {
            client,
            collection,
            name: name.to_owned(),
            labels,
            duration,
            identity,
            term,
            leading,
        }
    }

    /// Whether this replica leads.
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.leading.subscribe()
    }

    /// Waits until this replica leads, and runs `work`, given the term's start, until the term ends.
    pub async fn lead<F: Future<Output = ()>>(&self, work: impl FnOnce(Instant) -> F) {
        let mut terms = self.term.subscribe();
        let start_of =
            |it: &Option<Term>| it.filter(|it| Instant::now() < it.ends).map(|it| it.began);
        let won = terms.wait_for(|it| start_of(it).is_some()).await.map(|it| *it);
        let Ok(Some(Term { began, .. })) = won else { return };
        let mut work = pin!(work(began));
        // A process that was frozen wakes with every task due, so the clock is read before each step.
        let while_leading = std::future::poll_fn(|context| {
            let leads = start_of(&self.term.borrow()) == Some(began);
            if leads { work.as_mut().poll(context) } else { Poll::Ready(()) }
        });
        tokio::select! {
            () = while_leading => {}
            _ = async { terms.wait_for(|it| start_of(it) != Some(began)).await.is_ok() } => {}
        }
    }

    /// Takes part in the election until `leave` ends. It then releases the Lease, so that the next
    /// leader need not wait for it to expire.
    pub async fn run(&self, leave: impl Future<Output = ()>) {
        let step_down = StepDown(self);
        tokio::select! {
            () = self.keep_claiming() => {}
            () = self.end_lapsed_terms() => {}
            () = leave => {}
        }
        drop(step_down);
        if let Ok(Err(error)) = timeout(RELEASE_TIMEOUT, self.release()).await {
            tracing::warn!(%error, "cannot release the Lease; it will lapse");
        }
    }

    async fn keep_claiming(&self) {
        const FAILED: &str = "cannot read or write the Lease";
        let mut election = Election::new(self.identity.clone(), self.duration);
        let (log, mut own) = (ThrottledLogger::default(), None);
        loop {
            let (sent, mut pause) = (Instant::now(), self.duration * 2 / 15);
            match timeout(self.duration / 3, self.claim(&mut election, &mut own)).await {
                Ok(Ok(won)) => self.term.send_modify(|term| {
                    *term = won.then(|| election.won(*term, sent, Instant::now()));
                }),
                // Another write came first. The next read says whose.
                Ok(Err(error)) if error.cause.is(&[409]) => {}
                Ok(Err(error)) => {
                    log.warn(FAILED, &error);
                    pause = error.cause.retry_after().filter(|it| !it.is_zero()).unwrap_or(pause);
                }
                Err(error) => log.warn(FAILED, &error),
            }
            sleep(pause).await;
        }
    }

    /// Runs beside the calls to the API server, so that one that hangs cannot prolong a term.
    async fn end_lapsed_terms(&self) {
        let mut terms = self.term.subscribe();
        loop {
            self.term.send_if_modified(|it| it.take_if(|it| it.ends <= Instant::now()).is_some());
            let end = terms.borrow_and_update().map(|term| term.ends);
            self.set_leading(end.is_some());
            tokio::select! {
                _ = terms.changed() => {}
                () = sleep_until(end.unwrap_or_else(Instant::now).into()), if end.is_some() => {}
            }
        }
    }

    fn set_leading(&self, leading: bool) {
        if self.leading.send_if_modified(|was| std::mem::replace(was, leading) != leading) {
            let message = if leading { "became the leader" } else { "no longer the leader" };
            tracing::info!("{message}");
        }
    }

    async fn read(&self) -> Result<Option<Lease>, RequestError> {
        self.client.get_opt(&format!("{}/{}", self.collection, self.name)).await
    }

    /// `own` is the Lease as this replica last wrote it, so that a renewal takes one call.
    async fn claim(
        &self,
        election: &mut Election,
        own: &mut Option<Lease>,
    ) -> Result<bool, RequestError> {
        let known = own.take();
        let stored = match &known {
            Some(known) => known.clone(),
            None => self.read().await?.unwrap_or_default(),
        };
        let Some(mut lease) = election.claim(stored, Instant::now()) else { return Ok(false) };
        lease.metadata.name = Some(self.name.clone());
        lease.labels_mut().extend(self.labels.clone());
        let written = self.client.write(&self.collection, &json!(lease), Mode::Store).await;
        *own = match &written {
            Ok(stored) => Lease::deserialize(stored).ok(),
            Err(error) => known.filter(|_| error.cause.is(&[429])),
        };
        written.map(|_| true)
    }

    async fn release(&self) -> Result<(), RequestError> {
        while let Some(mut lease) = self.read().await? {
            let holder = lease.spec.as_mut().and_then(|spec| spec.holder_identity.take());
            if holder.as_ref() != Some(&self.identity) {
                break;
            }
            match self.client.write(&self.collection, &json!(lease), Mode::Store).await {
                // Our own last renewal was still on its way.
                Err(error) if error.cause.is(&[409]) => {}
                result => return result.map(drop),
            }
        }
        Ok(())
    }
}
