//! Whether each Doorward is paused or running. Its policies' status cannot tell, since only a running
//! replica writes that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use doorward_core::names::is_dns_label;
use doorward_kube::Client;
use doorward_plan::Instance;
use doorward_plan::names::{
    CANARY_ENTRY, DEFAULT_INSTANCE, DEFAULT_NAMESPACE, INSTANCE_LABEL, MANAGED_BY, OWNER,
    PAUSED_LABEL, SWITCH_LABEL, is_manager,
};
use futures::future::join_all;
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

/// Each instance that has a configuration or a policy, and why some of that could not be read.
pub async fn read(
    client: &Client,
    configurations: &[(Phase, Configuration)],
) -> (Vec<Doorward>, Option<String>) {
    let policies = list_if_served::<Policy>(client, POLICIES).await.map(Option::unwrap_or_default);
    let listed = policies.as_deref().unwrap_or_default();
    let labelled = configurations.iter().map(|it| &it.1.metadata);
    let labelled = labelled.chain(listed.iter().map(|it| &it.metadata)).filter_map(instance_label);
    let valid = labelled.chain([DEFAULT_INSTANCE]).filter(|it| Instance::parse_name(it).is_ok());
    let names = BTreeSet::from_iter(valid);
    let each = names.into_iter().map(|name| read_instance(client, name, configurations, listed));
    let (found, gaps): (Vec<_>, Vec<_>) = join_all(each).await.into_iter().flatten().unzip();
    let gap = gaps.into_iter().flatten().next();
    let gap = gap.or(policies.err().filter(|_| !found.is_empty()));
    (found, gap)
}

/// `None` if the cluster has no trace of it.
async fn read_instance(
    client: &Client,
    name: &str,
    configurations: &[(Phase, Configuration)],
    policies: &[Policy],
) -> Option<(Doorward, Option<String>)> {
    let mut instance = Instance { name: name.to_owned(), ..Instance::default() };
    let names = [instance.name.clone(), instance.switch()];
    let is_named = |it: &&(Phase, Configuration)| {
        it.1.metadata.name.as_ref().is_some_and(|name| names.contains(name))
    };
    let mut own: Vec<_> = configurations.iter().filter(is_named).collect();
    if !own.iter().any(|(phase, configuration)| is_registered(&instance, *phase, configuration)) {
        own.clear();
    }
    let mut doorward = Doorward::default();
    let served = policies.iter().filter(|it| instance.serves(instance_label(&it.metadata)));
    served.for_each(|policy| add_status(policy, &mut doorward));
    if own.is_empty() && doorward.enforced.is_empty() {
        return None;
    }
    instance.namespace = namespace(client, name, &own).await;
    let stopped = why_stopped(client, &instance).await;
    doorward.stopped = stopped.clone().unwrap_or_default();
    doorward.configurations.extend(own.iter().map(|(phase, Configuration { metadata, .. })| {
        let is_paused = metadata.labels.iter().any(|labels| labels.contains_key(PAUSED_LABEL));
        OwnConfiguration {
            phase: *phase,
            name: metadata.name.clone().unwrap_or_default(),
            is_paused,
        }
    }));
    Some((Doorward { instance, ..doorward }, stopped.err()))
}

fn instance_label(metadata: &ObjectMeta) -> Option<&str> {
    metadata.labels.as_ref()?.get(INSTANCE_LABEL).map(String::as_str)
}

/// A user who runs Doorward without a `--register-*` flag may give a configuration the same name.
fn is_registered(instance: &Instance, phase: Phase, configuration: &Configuration) -> bool {
    let ObjectMeta { labels, annotations, .. } = &configuration.metadata;
    labels.iter().chain(annotations).flatten().any(|(key, value)| {
        [OWNER, PAUSED_LABEL, SWITCH_LABEL, INSTANCE_LABEL].contains(&&**key)
            || key == MANAGED_BY && is_manager(value)
    }) || configuration.webhooks(phase).any(|it| it.name == instance.entry(CANARY_ENTRY))
}

async fn namespace(client: &Client, name: &str, own: &[&(Phase, Configuration)]) -> String {
    let annotation = |key: &str| {
        let mut values = own.iter().filter_map(|it| it.1.metadata.annotations.as_ref()?.get(key));
        values.find(|value| is_dns_label(value)).cloned()
    };
    if let Some(owner) = annotation(OWNER) {
        return owner;
    }
    let leases = list_named::<Lease>(client, &format!("{LEASES}/leases"), name).await;
    let is_doorwards = |it: &Lease| it.labels().get(MANAGED_BY).is_some_and(|it| is_manager(it));
    (leases.ok().and_then(|leases| leases.into_iter().find(is_doorwards)?.namespace()))
        .or_else(|| annotation("meta.helm.sh/release-namespace"))
        .unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned())
}

fn add_status(Policy { metadata, status }: &Policy, doorward: &mut Doorward) {
    doorward.policies.extend(metadata.name.clone());
    match status.conditions.iter().find(|it| it.r#type == "Enforced") {
        Some(it) if it.status == "True" => doorward.enforced.extend(metadata.name.clone()),
        Some(it) if matches!(&*it.reason, "Unreachable" | "Probation") => {
            doorward.unreachable = Some(it.message.clone());
        }
        _ => {}
    }
}

/// Watches the Leases for a renewal, so that this machine's clock need not agree with a replica's.
async fn why_stopped(client: &Client, instance: &Instance) -> Seen<Option<String>> {
    let Instance { name, namespace } = instance;
    let deadline = Instant::now() + RENEWAL_TIME;
    let first = leases(client, instance).await?;
    while Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
        let now = leases(client, instance).await?;
        if now.iter().any(|(name, it)| it.holder_identity.is_some() && first.get(name) != Some(it))
        {
            return Ok(None);
        }
    }
    let Some(LeaseSpec { renew_time: Some(renewed), lease_duration_seconds, .. }) = first.get(name)
    else {
        return Ok(Some(format!("no replica holds the Lease {namespace}/{name}")));
    };
    let seconds = lease_duration_seconds.unwrap_or_default();
    let is_renewed_rarely = seconds > DEFAULT_LEASE_SECONDS
        && Timestamp::now().duration_since(renewed.0) < SignedDuration::from_secs(seconds.into());
    Ok((!is_renewed_rarely).then(|| {
        format!("no replica has renewed the Lease {namespace}/{name} since {:.0}", renewed.0)
    }))
}

/// The leader's Lease, and each replica's own.
async fn leases(client: &Client, instance: &Instance) -> Seen<BTreeMap<String, LeaseSpec>> {
    let path = format!("{LEASES}/namespaces/{}/leases", instance.namespace);
    let all = client.list::<Lease>(&path, "", ALL).await.map_err(reason)?;
    let named = all.into_iter().filter_map(|lease| Some((lease.metadata.name?, lease.spec?)));
    let prefix = instance.replica_lease_prefix();
    Ok(named.filter(|(name, _)| *name == instance.name || name.starts_with(&prefix)).collect())
}
