//! Whether Doorward is paused or running. Its policies' status cannot tell, since only a running
//! replica writes that.

use std::collections::BTreeMap;
use std::time::Duration;

use doorward_core::names::is_dns_label;
use doorward_kube::Client;
use doorward_plan::names::{
    CANARY, CONFIGURATION, DEFAULT_NAMESPACE, LEASE, MANAGED_BY, OWNER, PAUSED_LABEL,
    REPLICA_LEASE_PREFIX, SWITCH, SWITCH_LABEL,
};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{ALL, list_if_served, list_named, reason};
use crate::facts::{Doorward, OwnConfiguration, Seen};
use crate::report::Phase;
use crate::webhook::Configuration;

const POLICIES: &str = "/apis/doorward.dev/v1alpha1/admissionpolicies";
const LEASES: &str = "/apis/coordination.k8s.io/v1";

/// A replica renews its Leases every 2 s, unless `--lease-duration` is raised above the default.
const RENEWAL_TIME: Duration = Duration::from_secs(5);
const DEFAULT_LEASE_SECONDS: i32 = 15;
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
struct Policy {
    metadata: ObjectMeta,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

/// What could be read, and why the rest could not.
pub async fn read(
    client: &Client,
    configurations: &[(Phase, Configuration)],
) -> (Doorward, Option<String>) {
    let is_named = |it: &&(Phase, Configuration)| {
        matches!(it.1.metadata.name.as_deref(), Some(CONFIGURATION | SWITCH))
    };
    let mut own: Vec<_> = configurations.iter().filter(is_named).collect();
    if !own.iter().any(|(phase, configuration)| is_registered(*phase, configuration)) {
        own.clear();
    }
    let mut doorward = Doorward::default();
    let mut gap = read_statuses(client, &mut doorward).await.err().filter(|_| !own.is_empty());
    if !own.is_empty() || !doorward.enforced.is_empty() {
        doorward.namespace = namespace(client, &own).await;
        let stopped = why_stopped(client, &doorward.namespace).await;
        doorward.stopped = stopped.map_err(|reason| gap = Some(reason)).unwrap_or_default();
    }
    doorward.configurations.extend(own.iter().map(|(phase, Configuration { metadata, .. })| {
        let is_paused = metadata.labels.iter().any(|labels| labels.contains_key(PAUSED_LABEL));
        OwnConfiguration {
            phase: *phase,
            name: metadata.name.clone().unwrap_or_default(),
            is_paused,
        }
    }));
    (doorward, gap)
}

/// A user who runs Doorward without a `--register-*` flag may give a configuration the same name.
fn is_registered(phase: Phase, configuration: &Configuration) -> bool {
    let ObjectMeta { labels, annotations, .. } = &configuration.metadata;
    labels.iter().chain(annotations).flatten().any(|(key, value)| {
        [OWNER, PAUSED_LABEL, SWITCH_LABEL.0].contains(&&**key) || (&**key, &**value) == MANAGED_BY
    }) || configuration.webhooks(phase).any(|webhook| webhook.name == CANARY)
}

async fn namespace(client: &Client, own: &[&(Phase, Configuration)]) -> String {
    let annotation = |key: &str| {
        let mut values = own.iter().filter_map(|it| it.1.metadata.annotations.as_ref()?.get(key));
        values.find(|value| is_dns_label(value)).cloned()
    };
    if let Some(owner) = annotation(OWNER) {
        return owner;
    }
    let leases = list_named::<Lease>(client, &format!("{LEASES}/leases"), LEASE).await;
    (leases.ok().and_then(|leases| leases.first()?.namespace()))
        .or_else(|| annotation("meta.helm.sh/release-namespace"))
        .unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned())
}

async fn read_statuses(client: &Client, doorward: &mut Doorward) -> Seen<()> {
    for Policy { metadata, status } in list_if_served(client, POLICIES).await?.into_iter().flatten()
    {
        match status.conditions.into_iter().find(|it| it.r#type == "Enforced") {
            Some(it) if it.status == "True" => doorward.enforced.extend(metadata.name),
            Some(it) if matches!(&*it.reason, "Unreachable" | "Probation") => {
                doorward.unreachable = Some(it.message);
            }
            _ => {}
        }
    }
    Ok(())
}

/// Watches the Leases for a renewal, so that this machine's clock need not agree with a replica's.
async fn why_stopped(client: &Client, namespace: &str) -> Seen<Option<String>> {
    let deadline = Instant::now() + RENEWAL_TIME;
    let first = leases(client, namespace).await?;
    while Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
        let now = leases(client, namespace).await?;
        if now.iter().any(|(name, it)| it.holder_identity.is_some() && first.get(name) != Some(it))
        {
            return Ok(None);
        }
    }
    let Some(LeaseSpec { renew_time: Some(renewed), lease_duration_seconds, .. }) =
        first.get(LEASE)
    else {
        return Ok(Some(format!("no replica holds the Lease {namespace}/{LEASE}")));
    };
    let seconds = lease_duration_seconds.unwrap_or_default();
    let is_renewed_rarely = seconds > DEFAULT_LEASE_SECONDS
        && Timestamp::now().duration_since(renewed.0) < SignedDuration::from_secs(seconds.into());
    Ok((!is_renewed_rarely).then(|| {
        format!("no replica has renewed the Lease {namespace}/{LEASE} since {:.0}", renewed.0)
    }))
}

/// The leader's Lease, and each replica's own.
async fn leases(client: &Client, namespace: &str) -> Seen<BTreeMap<String, LeaseSpec>> {
    let path = format!("{LEASES}/namespaces/{namespace}/leases");
    let all = client.list::<Lease>(&path, "", ALL).await.map_err(reason)?;
    let named = all.into_iter().filter_map(|lease| Some((lease.metadata.name?, lease.spec?)));
    Ok(named.filter(|(name, _)| name == LEASE || name.starts_with(REPLICA_LEASE_PREFIX)).collect())
}
