//! Reads the cluster. Nothing here writes, or calls a webhook.

mod discovery;
mod services;

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::version::Info;
use serde::Deserialize;

use crate::Options;
use crate::api::{Api, is_name};
use crate::facts::{Facts, Network, Seen};
use crate::matching::{KnownLabels, Namespace};
use crate::metrics::Metrics;
use crate::report::kubectl_for;
use crate::webhook::{Configuration, Phase, Webhook};

/// How many reads of one sort are under way at once.
pub const PARALLEL_READS: usize = 16;

pub async fn read(api: &Api, options: &Options) -> Seen<Facts> {
    let (mut webhooks, validating) =
        tokio::try_join!(webhooks(api, Phase::Mutating), webhooks(api, Phase::Validating))?;
    webhooks.extend(validating);
    let names: BTreeSet<_> = webhooks.iter().filter_map(|hook| hook.service.clone()).collect();
    let services = stream::iter(names).map(|name| async move {
        let backend = services::read(api, &name).await;
        (name, backend)
    });
    let (version, namespaces, resources, services, metrics) = tokio::join!(
        api.get::<Info>("/version"),
        namespaces(api),
        discovery::resources(api, &webhooks),
        services.buffer_unordered(PARALLEL_READS).collect(),
        metrics(api),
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

async fn webhooks(api: &Api, phase: Phase) -> Seen<Vec<Webhook>> {
    let path = format!("/apis/admissionregistration.k8s.io/v1/{phase}webhookconfigurations");
    let configurations: Vec<Configuration> = api.list(&path, "").await?;
    Ok(configurations.into_iter().flat_map(|each| each.into_webhooks(phase)).collect())
}

/// The namespaces that objects can still be created in.
async fn namespaces(api: &Api) -> Seen<Vec<Namespace>> {
    let all: Vec<core::Namespace> = api.list("/api/v1/namespaces", "").await?;
    let active = all.into_iter().map(|n| n.metadata).filter(|m| m.deletion_timestamp.is_none());
    Ok(active
        .map(|metadata| Namespace {
            name: metadata.name.unwrap_or_default(),
            labels: KnownLabels::exactly(metadata.labels.unwrap_or_default()),
        })
        .collect())
}

pub async fn metrics(api: &Api) -> Seen<Metrics> {
    let body = api.bytes("/metrics").await?.ok_or("the API server does not serve /metrics")?;
    Ok(Metrics::parse(&String::from_utf8_lossy(&body)))
}

/// Looks for clues to why pods in these namespaces cannot be reached.
pub async fn network(api: &Api, namespaces: BTreeSet<&str>) -> Network {
    #[derive(Deserialize)]
    struct Named {
        metadata: ObjectMeta,
    }
    let policies = namespaces.into_iter().filter(|name| is_name(name)).map(|name| async move {
        api.list(&format!("/apis/networking.k8s.io/v1/namespaces/{name}/networkpolicies"), "").await
    });
    let (nodes, daemon_sets, policies) = tokio::join!(
        api.list_some("/api/v1/nodes", "", 1),
        api.list::<Named>("/apis/apps/v1/daemonsets", ""),
        futures::future::try_join_all(policies),
    );
    Network {
        nodes: nodes.unwrap_or_default(),
        daemon_sets: daemon_sets.into_iter().flatten().filter_map(|d| d.metadata.name).collect(),
        policies: policies.ok().map(|lists| lists.concat()),
    }
}
