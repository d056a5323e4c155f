//! An instance's webhook configurations are cluster-wide, and have one owner: the Doorward of one namespace.

use std::time::{Duration, Instant};

use doorward_kube::Client;
use doorward_plan::Instance;
use doorward_plan::names::INSTANCE_LABEL;
use doorward_telemetry::ThrottledLogger;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::Observed;
use crate::api::{Api, Live, Result};
use crate::json::{items, label, text};
use crate::registration::ConfigurationId;
use crate::replicas::leases;

/// A Doorward that has not renewed its Lease for this long is taken to be uninstalled.
const LONG_EXPIRED: SignedDuration = SignedDuration::from_mins(10);

const POLL: Duration = Duration::from_secs(2);

/// Whose the configurations are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    /// They have not been read yet.
    #[default]
    Unknown,
    /// They are this Doorward's, or nobody's.
    Us,
    /// They, or another object with one of the instance's names, belong to somebody else.
    Other,
    /// They belonged to the Doorward in this namespace, which is gone.
    Gone(String),
}

impl Owner {
    /// Whether this Doorward may write to the cluster.
    pub fn allows_writes(&self) -> bool {
        matches!(self, Self::Us | Self::Gone(_))
    }
}

/// The other Doorward's last renewal, which is empty without a Lease, and when it was first seen.
#[derive(Default)]
struct OtherLease(Option<(String, Instant)>);

impl OtherLease {
    /// A running Doorward soon renews its Lease or makes it again. Waiting for that on our own clock
    /// means that no difference between clocks can cause a takeover.
    fn is_abandoned(
        &mut self,
        lease: Option<&Value>,
        patience: Duration,
        (now, timestamp): (Instant, Timestamp),
    ) -> bool {
        let renewed = lease.map_or("", |lease| text(lease, "/spec/renewTime"));
        let unchanged = self.0.take().filter(|(seen, _)| seen == renewed);
        let (_, since) = self.0.insert(unchanged.unwrap_or_else(|| (renewed.to_owned(), now)));
        let is_recent = renewed.parse().is_ok_and(|it| timestamp.duration_since(it) < LONG_EXPIRED);
        now - *since >= patience && !is_recent
    }
}

/// Publishes the owner until it is dropped. It only reads. `patience` is the duration of a Lease.
pub async fn follow_owner(
    client: &Client,
    (instance, patience): (&Instance, Duration),
    observed: &mut watch::Receiver<Observed>,
    owner: &watch::Sender<Owner>,
) {
    let (api, log, mut other) =
        (Live::new(client), ThrottledLogger::default(), OtherLease::default());
    drop(observed.wait_for(|it| it.is_synced).await);
    loop {
        let named = observed.borrow_and_update().owner.clone();
        let is_new = !instance.is_default() && !owner.borrow().allows_writes();
        let found = match named {
            Some(first) if first == instance.namespace => Owner::Us,
            None if !is_new => Owner::Us,
            None => match taken_name(&api, instance).await {
                Ok(None) => Owner::Us,
                Ok(Some(path)) => {
                    if log.admit(&path).is_some() {
                        tracing::error!(
                            "{path} exists and is not Doorward's, so this replica writes nothing and \
                             stays unready; choose another --instance, or hand the object over with \
                             the label {INSTANCE_LABEL}={}",
                            instance.name
                        );
                    }
                    Owner::Other
                }
                Err(error) => {
                    log.warn("cannot check that the instance's names are free", &error);
                    Owner::Unknown
                }
            },
            Some(first) => {
                let lease = api.get(&format!("{}/{}", leases(&first), instance.name)).await;
                let now = (api.now(), api.timestamp());
                if lease.as_ref().is_ok_and(|it| other.is_abandoned(it.as_ref(), patience, now)) {
                    Owner::Gone(first)
                } else {
                    if log.admit("owner").is_some() {
                        tracing::error!(
                            owner = first,
                            error = lease.err().map(|error| error.to_string()),
                            "the Doorward in the namespace {first} owns the webhook configurations, \
                             so this one writes nothing and stays unready; uninstall one of them, \
                             or give it another --instance"
                        );
                    }
                    Owner::Other
                }
            }
        };
        owner.send_if_modified(|owner| std::mem::replace(owner, found.clone()) != found);
        drop(timeout(POLL, observed.changed()).await);
    }
}

/// The path of an object that has one of a new instance's names, and belongs to somebody else. The operator
/// may well have a Secret or a Lease that is called after it.
async fn taken_name(api: &impl Api, instance: &Instance) -> Result<Option<String>> {
    let (core, leases) =
        (format!("/api/v1/namespaces/{}", instance.namespace), leases(&instance.namespace));
    let in_namespace = [
        format!("{core}/secrets/{}", instance.ca_secret()),
        format!("{core}/secrets/{}", instance.token_secret()),
        format!("{core}/configmaps/{}", instance.stored_files()),
        format!("{leases}/{}", instance.name),
        format!("{leases}/{}", instance.ledger()),
    ];
    for path in ConfigurationId::ALL.map(|it| it.path(instance)).into_iter().chain(in_namespace) {
        let found = match api.get(&path).await {
            // What it may not read, it does not write.
            Err(error) if error.cause.is(&[403]) => None,
            found => found?,
        };
        let is_taken = |it: Value| {
            let is_blank = text(&it, "/kind").ends_with("WebhookConfiguration")
                && items(&it, "/webhooks").is_empty();
            !is_blank && label(&it, INSTANCE_LABEL) != Some(&instance.name)
        };
        if found.is_some_and(is_taken) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lease_is_abandoned_once_it_is_gone_or_old_and_stays_so() {
        let (start, patience) = (Instant::now(), Duration::from_secs(15));
        let timestamp: Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        let is_abandoned = |renewals: [Option<&str>; 2]| {
            let mut other = OtherLease::default();
            let [first, second] =
                renewals.map(|it| it.map(|it| json!({"spec": {"renewTime": it}})));
            assert!(!other.is_abandoned(first.as_ref(), patience, (start, timestamp)));
            other.is_abandoned(second.as_ref(), patience, (start + patience, timestamp))
        };
        let (old, older) = (Some("2026-01-01T11:50:00Z"), Some("2026-01-01T11:49:58Z"));
        assert!(is_abandoned([None, None]) && is_abandoned([old, old]));
        assert!(!is_abandoned([Some("2026-01-01T11:50:01Z"); 2]), "it may be restarting");
        assert!(!is_abandoned([older, old]), "its clock is behind");
        assert!(!is_abandoned([old, None]), "it may make the Lease again");
    }
}
