//! Reads the cluster. Nothing here writes, or calls a webhook.

mod conversions;
mod discovery;
mod doorward;
mod network;
mod policies;
mod services;

use std::collections::BTreeSet;
use std::time::Duration;

use doorward_kube::{Client, Error, RequestError};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::version::Info;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::network::network;
use crate::Options;
use crate::facts::{Facts, Seen};
use crate::matching::{KnownLabels, Namespace};
use crate::metrics::Metrics;
use crate::report::{Phase, kubectl_for};
use crate::webhook::{Configuration, Webhook};

/// How many reads of one sort are under way at once.
pub const PARALLEL_READS: usize = 16;

const ALL: usize = usize::MAX;

/// How long the metrics are watched, to tell calls that fail now from those that failed once.
const METRICS_INTERVAL: Duration = Duration::from_secs(3);

/// The API server's refusals name the request themselves.
pub fn reason(error: RequestError) -> String {
    if let Error::Status { .. } = error.cause { error.cause.message() } else { error.to_string() }
}

/// `groups` are API groups whose resources are needed, whether or not a webhook names them.
pub async fn read(client: &Client, options: &Options, groups: &[&str]) -> Seen<Facts> {
    let (mutating, validating, definitions, policies, namespaces) = tokio::join!(
        configurations(client, Phase::Mutating),
        configurations(client, Phase::Validating),
        conversions::definitions(client),
        policies::list(client),
        client.list::<core::Namespace>("/api/v1/namespaces", "", ALL),
    );
    let configurations: Vec<_> = mutating?.into_iter().chain(validating?).collect();
    let mut gaps = Vec::new();
    let definitions = or_gap(definitions, "conversion webhooks", &mut gaps);
    let policies = or_gap(policies, "admission policies", &mut gaps);
    let namespaces = namespaces.map_err(reason);
    let webhooks: Vec<_> = (configurations.iter().flat_map(|(phase, each)| each.webhooks(*phase)))
        .chain(definitions.iter().filter_map(conversions::Definition::webhook))
        .collect();

    let names: BTreeSet<_> = webhooks.iter().filter_map(|hook| hook.service.clone()).collect();
    let services = stream::iter(names).map(|name| async move {
        let backend = services::read(client, &name).await;
        (name, backend)
    });
    let groups = groups.iter().copied().chain(policies.param_groups()).collect();
    let (version, served, services, (metrics, later_metrics), (doorwards, doorward_gap)) = tokio::join!(
        client.get::<Info>("/version"),
        discovery::read(client, &webhooks, &definitions, groups),
        services.buffer_unordered(PARALLEL_READS).collect(),
        watch_metrics(client, &webhooks, options),
        doorward::read(client, &configurations),
    );
    gaps.extend(doorward_gap.map(|reason| ("Doorward's replicas and policies", reason)));
    Ok(Facts {
        now: Timestamp::now(),
        kubectl: kubectl_for(options),
        version: version.map(|info| info.git_version).unwrap_or_default(),
        webhooks,
        policies: policies.resolve(client, &served, namespaces.as_deref().ok()).await,
        namespaces: namespaces.map(active),
        resources: served.resources,
        unknown_groups: served.unknown_groups,
        services,
        metrics,
        later_metrics,
        doorwards,
        gaps,
        probes: None,
    })
}

fn or_gap<T: Default>(
    fact: Seen<T>,
    check: &'static str,
    gaps: &mut Vec<(&'static str, String)>,
) -> T {
    fact.map_err(|reason| gaps.push((check, reason))).unwrap_or_default()
}

async fn configurations(client: &Client, phase: Phase) -> Seen<Vec<(Phase, Configuration)>> {
    let path = format!("/apis/admissionregistration.k8s.io/v1/{phase}webhookconfigurations");
    let configurations = client.list(&path, "", ALL).await.map_err(reason)?;
    Ok(configurations.into_iter().map(|each| (phase, each)).collect())
}

/// The objects of a kind that may not be served.
async fn list_if_served<T: DeserializeOwned>(client: &Client, path: &str) -> Seen<Option<Vec<T>>> {
    match client.list(path, "", ALL).await {
        Err(error) if error.cause.is(&[404]) => Ok(None),
        objects => objects.map(Some).map_err(reason),
    }
}

/// The objects of one name, which must need no escaping. Unlike a GET, it spans namespaces.
async fn list_named<T: DeserializeOwned>(client: &Client, path: &str, name: &str) -> Seen<Vec<T>> {
    #[derive(Deserialize)]
    struct List<T> {
        items: Option<Vec<T>>,
    }
    let list = client.get::<List<T>>(&format!("{path}?fieldSelector=metadata.name%3D{name}")).await;
    Ok(list.map_err(reason)?.items.unwrap_or_default())
}

/// The namespaces that objects can still be created in.
fn active(all: Vec<core::Namespace>) -> Vec<Namespace> {
    let active = all.into_iter().map(|n| n.metadata).filter(|m| m.deletion_timestamp.is_none());
    active
        .map(|metadata| Namespace {
            name: metadata.name.unwrap_or_default(),
            labels: KnownLabels::exactly(metadata.labels.unwrap_or_default()),
        })
        .collect()
}

pub async fn metrics(client: &Client) -> Seen<Metrics> {
    Ok(Metrics::parse(&client.get_text("/metrics").await.map_err(reason)?))
}

async fn watch_metrics(
    client: &Client,
    webhooks: &[Webhook],
    options: &Options,
) -> (Seen<Metrics>, Option<Metrics>) {
    let first = metrics(client).await;
    let has_failures = |metrics: &Metrics| webhooks.iter().any(|it| metrics.of(it).failed() > 0.0);
    if options.probe || !first.as_ref().is_ok_and(has_failures) {
        return (first, None);
    }
    tokio::time::sleep(METRICS_INTERVAL).await;
    (first, metrics(client).await.ok())
}
