//! Picks the one replica that writes to the cluster. Every replica serves, leader or not.
//!
//! No two clocks are ever compared. A candidate takes the Lease once it has itself watched it stand
//! still for its whole duration; a leader steps down sooner, counting from when it *sent* its renewal.

mod election;

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::PostParams;
use kube::{Api, Client};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::election::Election;
use crate::home::{Complaints, Home};

/// The Lease's name.
pub const NAME: &str = "doorward";

/// How long shutting down waits for the API server to take the Lease back.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// Where and how to campaign.
#[derive(Clone)]
pub struct Campaign {
    /// The cluster.
    pub client: Client,
    /// Where the Lease is kept.
    pub namespace: String,
    /// What the Lease is deleted with.
    pub owner: Option<OwnerReference>,
    /// How long the others wait for a silent leader. It steps down after two thirds of this.
    pub duration: Duration,
}

impl Campaign {
    /// A campaign with Kubernetes' usual 15 seconds.
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { client, namespace: namespace.into(), owner: None, duration: Duration::from_secs(15) }
    }
}

/// A running campaign. Dropping it ends it as a crash would, with the Lease still held.
pub struct Leadership {
    office: Office,
    desk: Desk,
    task: AbortOnDropHandle<()>,
}

impl Leadership {
    /// Starts campaigning, and adds the metric `leader`.
    pub fn start(campaign: Campaign, registry: &mut Registry) -> Self {
        let Campaign { client, namespace, owner, duration } = campaign;
        let office = Office { leading: watch::Sender::new(false), gauge: Gauge::default() };
        registry.register(
            "leader",
            "1 on the replica that writes to the cluster",
            office.gauge.clone(),
        );
        let desk = Desk {
            api: Api::namespaced(client, &namespace),
            home: Home { namespace, owner },
            identity: identity(),
        };
        let task = tokio::spawn(campaign_for_ever(desk.clone(), office.clone(), duration));
        Self { office, desk, task: AbortOnDropHandle::new(task) }
    }

    /// Whether this replica leads.
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.office.leading.subscribe()
    }

    /// This replica's `holderIdentity`.
    pub fn identity(&self) -> &str {
        &self.desk.identity
    }

    /// Steps down and hands the Lease back, so that the next leader need not wait for it to lapse.
    pub async fn release(mut self) {
        self.task.abort();
        drop((&mut self.task).await);
        self.office.set(false);
        if let Ok(Err(error)) = timeout(RELEASE_TIMEOUT, self.desk.vacate()).await {
            tracing::warn!(%error, "cannot release the Lease; it will lapse");
        }
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        self.task.abort();
        self.office.set(false);
    }
}

/// Pods on the host's network share a host name with their successors, so the name alone is not enough.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.to_owned());
    format!("{host}_{:016x}", fastrand::u64(..))
}

#[derive(Clone)]
struct Office {
    leading: watch::Sender<bool>,
    gauge: Gauge,
}

impl Office {
    fn set(&self, leading: bool) {
        self.gauge.set(leading.into());
        if self.leading.send_if_modified(|was| std::mem::replace(was, leading) != leading) {
            tracing::info!(
                "{}",
                if leading { "became the leader" } else { "no longer the leader" }
            );
        }
    }
}

async fn campaign_for_ever(desk: Desk, office: Office, duration: Duration) {
    let (term, patience, pause) = (duration * 2 / 3, duration / 3, duration * 2 / 15);
    let mut election = Election::new(desk.identity.clone(), duration);
    let complaints = Complaints::default();
    let term_ends = watch::Sender::new(None);
    let campaign = async {
        loop {
            let sent = Instant::now();
            match timeout(patience, desk.claim(&mut election)).await {
                Ok(Ok(won)) => drop(term_ends.send_replace(won.then(|| sent + term))),
                // Another write came first. The next read says whose.
                Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
                Ok(Err(error)) => complaints.warn("cannot read or write the Lease", &error),
                Err(error) => complaints.warn("cannot read or write the Lease", &error),
            }
            sleep(pause).await;
        }
    };
    tokio::join!(campaign, hold_office(&office, term_ends.subscribe()));
}

/// Runs beside the calls to the API server, so that one that hangs cannot prolong a term.
async fn hold_office(office: &Office, mut term_ends: watch::Receiver<Option<Instant>>) {
    loop {
        let end = term_ends.borrow_and_update().filter(|end| *end > Instant::now());
        office.set(end.is_some());
        tokio::select! {
            Ok(()) = term_ends.changed() => {}
            () = sleep_until(end.unwrap_or_else(Instant::now)), if end.is_some() => {}
            else => return,
        }
    }
}

/// Reads and writes the Lease. Every write names the version it read, so only one of a race wins.
#[derive(Clone)]
struct Desk {
    api: Api<Lease>,
    home: Home,
    identity: String,
}

impl Desk {
    async fn claim(&self, election: &mut Election) -> kube::Result<bool> {
        let stored = self.api.get_opt(NAME).await?;
        let record = stored.as_ref().and_then(|lease| lease.spec.as_ref());
        let Some(spec) = election.claim(record, Instant::now()) else { return Ok(false) };
        let metadata = self.home.stamp(NAME, stored.map(|lease| lease.metadata));
        self.write(&Lease { metadata, spec: Some(spec) }).await?;
        Ok(true)
    }

    async fn vacate(&self) -> kube::Result<()> {
        while let Some(mut lease) = self.api.get_opt(NAME).await? {
            let holder = lease.spec.as_mut().and_then(|spec| spec.holder_identity.take());
            if holder.as_ref() != Some(&self.identity) {
                break;
            }
            match self.write(&lease).await {
                // Our own last renewal was still on its way.
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                result => return result,
            }
        }
        Ok(())
    }

    async fn write(&self, lease: &Lease) -> kube::Result<()> {
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(NAME, &PostParams::default(), lease).await.map(drop),
            None => self.api.create(&PostParams::default(), lease).await.map(drop),
        }
    }
}
