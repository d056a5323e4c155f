//! Leader election: picks the one replica that writes to the cluster.
//!
//! No two clocks are ever compared. A candidate takes the Lease once it has seen it unchanged for its
//! whole duration; a leader steps down sooner, counting from when it *sent* its renewal.

mod election;

use std::time::Duration;

use doorward_telemetry::ThrottledLogger;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::election::Election;
use crate::{Client, Mode, RequestError};

/// How long shutting down waits to release the Lease.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// One candidate for a Lease. Writes carry the resourceVersion, so only one of a race wins.
#[derive(Clone)]
pub struct LeaderElector {
    client: Client,
    collection: String,
    name: &'static str,
    label: (&'static str, &'static str),
    /// How long the others wait for a silent leader. It steps down after two thirds of this.
    duration: Duration,
    /// This replica's `holderIdentity`.
    pub identity: String,
    leading: watch::Sender<bool>,
}

/// Ends the leadership however the election ends: released, dropped or in a panic.
struct StepDown<'e>(&'e LeaderElector);

impl Drop for StepDown<'_> {
    fn drop(&mut self) {
        self.0.set_leading(false);
    }
}

impl LeaderElector {
    /// A candidate for the Lease of this namespace and name, which gets `label`.
    pub fn new(
        client: Client,
        (namespace, name): (&str, &'static str),
        label: (&'static str, &'static str),
        duration: Duration,
    ) -> Self {
        // Pods on the host's network share a host name with their successors.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| name.to_owned());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let collection = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        Self { client, collection, name, label, duration, identity, leading: Default::default() }
    }

    /// Whether this replica leads.
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.leading.subscribe()
    }

    /// Takes part in the election until `leave` ends. It then releases the Lease, so that the next
    /// leader need not wait for it to expire.
    pub async fn run(&self, leave: impl Future<Output = ()>) {
        let (step_down, term_ends) = (StepDown(self), watch::Sender::new(None));
        tokio::select! {
            () = self.keep_claiming(&term_ends) => {}
            () = self.follow_terms(term_ends.subscribe()) => {}
            () = leave => {}
        }
        drop(step_down);
        if let Ok(Err(error)) = timeout(RELEASE_TIMEOUT, self.release()).await {
            tracing::warn!(%error, "cannot release the Lease; it will lapse");
        }
    }

    async fn keep_claiming(&self, term_ends: &watch::Sender<Option<Instant>>) {
        const FAILED: &str = "cannot read or write the Lease";
        let mut election = Election::new(self.identity.clone(), self.duration);
        let log = ThrottledLogger::default();
        loop {
            let end = Instant::now() + self.duration * 2 / 3;
            match timeout(self.duration / 3, self.claim(&mut election)).await {
                Ok(Ok(won)) => drop(term_ends.send_replace(won.then_some(end))),
                // Another write came first. The next read says whose.
                Ok(Err(error)) if error.cause.is(&[409]) => {}
                Ok(Err(error)) => log.warn(FAILED, &error),
                Err(error) => log.warn(FAILED, &error),
            }
            sleep(self.duration * 2 / 15).await;
        }
    }

    /// Runs beside the calls to the API server, so that one that hangs cannot prolong a term.
    async fn follow_terms(&self, mut term_ends: watch::Receiver<Option<Instant>>) {
        loop {
            let end = term_ends.borrow_and_update().filter(|end| *end > Instant::now());
            self.set_leading(end.is_some());
            tokio::select! {
                _ = term_ends.changed() => {}
                () = sleep_until(end.unwrap_or_else(Instant::now)), if end.is_some() => {}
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

    async fn claim(&self, election: &mut Election) -> Result<bool, RequestError> {
        let mut lease = self.read().await?.unwrap_or_default();
        let Some(spec) = election.claim(lease.spec.as_ref(), Instant::now()) else {
            return Ok(false);
        };
        (lease.metadata.name, lease.spec) = (Some(self.name.to_owned()), Some(spec));
        lease.labels_mut().insert(self.label.0.to_owned(), self.label.1.to_owned());
        self.client.write(&self.collection, &json!(lease), Mode::Store).await.map(|_| true)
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
