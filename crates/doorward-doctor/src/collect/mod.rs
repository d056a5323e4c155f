//! Reads the cluster. Nothing here writes, or calls a webhook.

mod discovery;
mod services;

use std::collections::BTreeSet;

use doorward_core::names::is_subdomain;
use doorward_kube::{Client, Error, RequestError};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::core::PartialObjectMeta;

use crate::Options;
use crate::facts::{Facts, Network, Seen};
use crate::matching::{KnownLabels, Namespace};
use crate::metrics::Metrics;
use crate::report::kubectl_for;
use crate::webhook::{Configuration, Phase, Webhook};

/// How many reads of one sort are under way at once.
pub const PARALLEL_READS: usize = 16;

const ALL: usize = usize::MAX;

/// The API server's refusals name the request themselves.
fn reason(error: RequestError) -> String {
    if let Error::Status { .. } = error.cause { error.cause.message() } else { error.to_string() }
}

pub async fn read(client: &Client, options: &Options) -> Seen<Facts> {
    let (mut webhooks, validating) =
        tokio::try_join!(webhooks(client, Phase::Mutating), webhooks(client, Phase::Validating))?;
    webhooks.extend(validating);
    let names: BTreeSet<_> = webhooks.iter().filter_map(|hook| hook.service.clone()).collect();
    let services = stream::iter(names).map(|name| async move {
        let backend = services::read(client, &name).await;
        (name, backend)
    });
    let (version, namespaces, resources, services, metrics) = tokio::join!(
        client.get::<Info>("/version"),
        namespaces(client),
        discovery::resources(client, &webhooks),
        services.buffer_unordered(PARALLEL_READS).collect(),
        metrics(client),
    );
    Ok(Facts {
        now: Timestamp::now(),
        kubectl: kubectl_for(options),
        version: version.map(|info| info.git_version).unwrap_or_default(),
        webhooks,
        namespaces,
        resources,
        services,
        metrics,
        probes: None,
    })
}

async fn webhooks(client: &Client, phase: Phase) -> Seen<Vec<Webhook>> {
    let path = format!("/apis/admissionregistration.k8s.io/v1/{phase}webhookconfigurations");
    let configurations: Vec<Configuration> = client.list(&path, "", ALL).await.map_err(reason)?;
    Ok(configurations.into_iter().flat_map(|each| each.into_webhooks(phase)).collect())
}

/// The namespaces that objects can still be created in.
async fn namespaces(client: &Client) -> Seen<Vec<Namespace>> {
    let all: Vec<core::Namespace> =
        client.list("/api/v1/namespaces", "", ALL).await.map_err(reason)?;
    let active = all.into_iter().map(|n| n.metadata).filter(|m| m.deletion_timestamp.is_none());
    Ok(active
        .map(|metadata| Namespace {
            name: metadata.name.unwrap_or_default(),
            labels: KnownLabels::exactly(metadata.labels.unwrap_or_default()),
        })
        .collect())
}

pub async fn metrics(client: &Client) -> Seen<Metrics> {
    Ok(Metrics::parse(&client.get_text("/metrics").await.map_err(reason)?))
}

/// Reads what may explain why pods in these namespaces cannot be reached.
pub async fn network(client: &Client, namespaces: BTreeSet<&str>) -> Network {
    let policies =
        namespaces.into_iter().filter(|name| is_subdomain(name)).map(|name| async move {
            let path = format!("/apis/networking.k8s.io/v1/namespaces/{name}/networkpolicies");
            client.list(&path, "", ALL).await
        });
    let (nodes, daemon_sets, policies) = tokio::join!(
        client.list("/api/v1/nodes", "", 1),
        client.list::<PartialObjectMeta>("/apis/apps/v1/daemonsets", "", ALL),
        futures::future::try_join_all(policies),
    );
    Network {
        nodes: nodes.unwrap_or_default(),
        daemon_sets: daemon_sets.into_iter().flatten().filter_map(|d| d.metadata.name).collect(),
        policies: policies.ok().map(|lists| lists.concat()),
    }
}
