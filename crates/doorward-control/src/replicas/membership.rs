//! Keeps this replica's Lease, and follows the others'.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_kube::{Client, Freshness, Mode};
use doorward_plan::Instance;
use doorward_plan::names::short_digest;
use doorward_telemetry::ThrottledLogger;
use futures::FutureExt;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Awaited, LABEL, POLICIES, RESERVES, Replicas, SILENCE, leases};
use crate::Policies;
use crate::api::{Api, Live, Result};
use crate::json::{at, set};

/// A copy of the policies that is older than this is not vouched for.
const MAX_AGE: Duration = Duration::from_secs(6);

/// How long a call may take, so that one on a dead connection does not make the replica silent.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);

/// This replica's Lease.
pub(crate) struct OwnLease {
    instance: Instance,
    identity: String,
    name: String,
    /// The Lease as it is stored, if that is known.
    stored: Option<Value>,
    pub(crate) awaited: Awaited,
}

impl OwnLease {
    pub(crate) const RENEWAL: Duration = Duration::from_secs(2);

    pub(crate) fn new(instance: &Instance, identity: &str) -> Self {
        let name = instance.replica_lease_prefix() + &short_digest(identity);
        Self {
            instance: instance.clone(),
            identity: identity.to_owned(),
            name,
            stored: None,
            awaited: None,
        }
    }

    /// The view of the other replicas to begin with.
    pub(crate) fn others(&self) -> Replicas {
        Replicas { own_lease: self.name.clone(), ..Replicas::default() }
    }

    fn path(&self) -> String {
        format!("{}/{}", leases(&self.instance.namespace), self.name)
    }

    /// Publishes `policies`, unless the copy that they are from is too old.
    pub(crate) async fn renew(
        &mut self,
        api: &impl Api,
        policies: &Policies,
        copy: Freshness,
    ) -> Result<()> {
        if !copy.is_younger_than(MAX_AGE, api.now()) {
            return Ok(());
        }
        let stored = match self.stored.take() {
            None => api.get(&self.path()).await?,
            stored => stored,
        };
        let mut labels = self.instance.labels();
        labels.insert(LABEL.0.to_owned(), self.instance.label_value(LABEL.1));
        let mut lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": self.name,
                "labels": labels,
                "annotations": {POLICIES: Vec::from_iter(policies.keys().into_iter().chain([RESERVES.to_owned()])).join(" ")},
            },
            "spec": {
                "holderIdentity": self.identity,
                "leaseDurationSeconds": SILENCE.as_secs(),
                "renewTime": format!("{:.6}", api.timestamp()),
            },
        });
        if let Some(stored) = &stored {
            let version = at(stored, "/metadata/resourceVersion").clone();
            set(&mut lease, &["metadata", "resourceVersion"], version);
        }
        let sent = api.now();
        let written = api.write(&leases(&self.instance.namespace), &lease, Mode::Store).await;
        self.stored = match &written {
            Ok(written) => Some(written.clone()),
            Err(error) => stored.filter(|_| error.cause.is(&[429])),
        };
        written?;
        let since = match &self.awaited {
            None => copy.as_of.unwrap_or(sent),
            Some(awaited) if api.now() < awaited.end => awaited.start,
            Some(_) => api.now(),
        };
        self.awaited = Some(since..sent + SILENCE);
        Ok(())
    }

    pub(crate) async fn delete(&self, api: &impl Api) -> Result<()> {
        api.delete(&self.path()).await
    }
}

/// The task that every replica runs, so that a new leader knows at once who is silent.
pub struct Membership {
    api: Live,
    lease: OwnLease,
    /// The other replicas.
    pub others: watch::Sender<Replicas>,
    awaited: watch::Sender<Awaited>,
}

impl Membership {
    /// For the replica that has this `identity` in the election. `awaited` is told of each renewal.
    pub fn new(
        client: &Client,
        instance: &Instance,
        identity: &str,
        awaited: watch::Sender<Awaited>,
    ) -> Self {
        let lease = OwnLease::new(instance, identity);
        Self { api: Live::new(client), others: watch::Sender::new(lease.others()), lease, awaited }
    }

    /// Renews the Lease, at once if the policies change or their copy has caught up, until it is dropped.
    pub async fn run(
        &mut self,
        policies: &mut watch::Receiver<Option<Arc<Policies>>>,
        freshness: &watch::Receiver<Freshness>,
        wanted: &watch::Sender<Option<Instant>>,
    ) {
        const FAILED: &str = "cannot tell the leader which policies this replica has";
        const MIN_INTERVAL: Duration = Duration::from_millis(100);
        let log = ThrottledLogger::default();
        loop {
            let (loaded, copy) = (policies.borrow_and_update().clone(), *freshness.borrow());
            let is_young = |copy: &Freshness| copy.is_younger_than(MAX_AGE, Instant::now());
            let was_behind = !is_young(&copy);
            let keys = loaded.as_ref().map(|it| it.keys());
            if let Some(loaded) = loaded {
                match timeout(CALL_TIMEOUT, self.lease.renew(&self.api, &loaded, copy)).await {
                    Ok(Ok(())) => self.publish(wanted),
                    Ok(Err(error)) => log.warn(FAILED, &error),
                    Err(error) => log.warn(FAILED, &error),
                }
            }
            let mut others = self.others.borrow().clone();
            // The leader reports the failure.
            drop(timeout(CALL_TIMEOUT, others.refresh(&self.api, &self.lease.instance)).await);
            self.others.send_replace(others);
            sleep(MIN_INTERVAL).await;
            let mut freshness = freshness.clone();
            let changed = policies.wait_for(|it| it.as_ref().map(|it| it.keys()) != keys).map(drop);
            tokio::select! {
                _ = timeout(OwnLease::RENEWAL - MIN_INTERVAL, changed) => {}
                true = freshness.wait_for(is_young).map(|it| it.is_ok()), if was_behind => {}
            }
        }
    }

    /// After a silence the copy must be checked again, so that is asked for at once.
    fn publish(&self, wanted: &watch::Sender<Option<Instant>>) {
        let earlier = self.awaited.send_replace(self.lease.awaited.clone());
        if earlier.zip(self.lease.awaited.as_ref()).is_some_and(|(old, new)| old.start != new.start)
        {
            doorward_kube::request_check(wanted, Instant::now());
        }
    }

    /// Deletes the Lease, so that nothing waits for this replica. If that fails, it falls silent.
    pub async fn leave(&self) {
        drop(timeout(CALL_TIMEOUT, self.lease.delete(&self.api)).await);
    }
}
