//! Which replicas are serving, and which policies each has. Each says so in a Lease of its own.

mod membership;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use doorward_kube::Freshness;
use doorward_plan::Instance;
use serde_json::Value;

pub use self::membership::Membership;
#[cfg(test)]
pub(crate) use self::membership::OwnLease;
use crate::api::{Api, Result};
use crate::json::{at, text};

/// A replica whose Lease has not changed for this long is not awaited.
pub const SILENCE: Duration = Duration::from_secs(10);

/// The leader deletes a Lease that has not changed for this long.
const EXPIRY: Duration = Duration::from_secs(60);

/// The label of a replica's Lease, and its value for the default instance.
const LABEL: (&str, &str) = ("doorward.dev/lease", "replica");

/// The annotation that lists the keys of the replica's policies.
const POLICIES: &str = "doorward.dev/policies";

/// Among those keys, this says that the replica reserves writes in the ledger.
const RESERVES: &str = "ledger";

/// The unbroken time in which a replica's Lease makes the leader await it, if there has been one.
pub type Awaited = Option<Range<Instant>>;

/// Whether a replica may rely on its copy of the cluster's policies. The status speaks for it only while
/// the leader awaits it, and once it has caught up with what was decided before.
pub fn is_current(copy: Freshness, awaited: &Awaited, now: Instant) -> bool {
    let is_awaited = |it: &Range<_>| now < it.end && copy.is_current_as_of(it.start);
    awaited.as_ref().is_some_and(is_awaited) && copy.is_younger_than(SILENCE, now)
}

pub(crate) fn leases(namespace: &str) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")
}

/// The other replicas, as their Leases were last listed. No two clocks are compared.
#[derive(Clone, Default)]
pub struct Replicas {
    own_lease: String,
    others: BTreeMap<String, Replica>,
    /// Whether the last list failed, so that a replica may have started or woken unseen.
    is_outdated: bool,
}

#[derive(Clone)]
struct Replica {
    identity: String,
    keys: BTreeSet<String>,
    renewed: String,
    /// When this renewal was first listed.
    since: Instant,
    /// How long it has been listed unchanged. A list that fails does not make a replica silent.
    silent_for: Duration,
}

impl Replicas {
    pub(crate) async fn refresh(&mut self, api: &impl Api, instance: &Instance) -> Result<()> {
        let sent = api.now();
        let selector = format!("{}={}", LABEL.0, instance.label_value(LABEL.1));
        let listed = api.list(&leases(&instance.namespace), &selector).await;
        // Without the permission, waiting would never end.
        self.is_outdated = listed.as_ref().is_err_and(|error| !error.cause.is(&[403]));
        self.observe(&listed?, sent, api.now());
        Ok(())
    }

    fn observe(&mut self, leases: &[Value], sent: Instant, now: Instant) {
        let replica = |lease: &Value| {
            let (name, renewed) = (text(lease, "/metadata/name"), text(lease, "/spec/renewTime"));
            let unchanged = self.others.get(name).filter(|it| it.renewed == renewed);
            let since = unchanged.map_or(now, |it| it.since);
            let keys = at(lease, "/metadata/annotations").get(POLICIES).and_then(Value::as_str);
            let replica = Replica {
                identity: text(lease, "/spec/holderIdentity").to_owned(),
                keys: keys.unwrap_or_default().split(' ').map(str::to_owned).collect(),
                renewed: renewed.to_owned(),
                since,
                silent_for: sent.saturating_duration_since(since),
            };
            (name.to_owned(), replica)
        };
        self.others = leases.iter().map(replica).filter(|it| it.0 != self.own_lease).collect();
    }

    fn serving(&self) -> impl Iterator<Item = &Replica> {
        self.others.values().filter(|replica| replica.silent_for < SILENCE)
    }

    /// Why the policy with this key must wait, unless every serving replica is known to have it.
    pub(crate) fn lacking(&self, key: &str) -> Option<String> {
        match self.serving().find(|replica| !replica.keys.contains(key)) {
            Some(it) => Some(format!("the replica {} does not have it yet", it.identity)),
            None => self.is_outdated.then(|| "the replicas' Leases cannot be listed".to_owned()),
        }
    }

    /// A serving replica that would allow a write without reserving it.
    pub(crate) fn without_ledger(&self) -> Option<&str> {
        self.serving().find(|replica| !replica.keys.contains(RESERVES)).map(|it| &*it.identity)
    }

    pub(crate) fn any_has(&self, key: &str) -> bool {
        self.serving().any(|replica| replica.keys.contains(key))
    }

    /// The names of the Leases that replicas have left behind.
    pub(crate) fn expired(&self) -> impl Iterator<Item = &String> {
        self.others.iter().filter(|(_, it)| it.silent_for >= EXPIRY).map(|(name, _)| name)
    }
}
