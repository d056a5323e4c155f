//! A webhook's Service, its endpoints and its pods.

use std::collections::BTreeSet;

use doorward_core::names::is_subdomain;
use doorward_kube::Client;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Endpoints, ObjectReference, Pod, Service, ServiceSpec};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::core::Selector;

use super::{ALL, reason};
use crate::facts::{Backend, Endpoint, Seen};
use crate::webhook::ServiceName;

/// How many of a Service's pods are read one by one, when its selector does not find them.
const MAX_UNSELECTED_PODS: usize = 10;

pub async fn read(client: &Client, service: &ServiceName) -> Seen<Option<Backend>> {
    let ServiceName { namespace, name } = service;
    // A configuration may name anything, but no Service can have such a name.
    if !is_subdomain(namespace) || !is_subdomain(name) {
        return Ok(None);
    }
    let path = format!("/api/v1/namespaces/{namespace}/services/{name}");
    let Some(found) = client.get_opt::<Service>(&path).await.map_err(reason)? else {
        return Ok(None);
    };
    let spec = found.spec.unwrap_or_default();
    let endpoints = endpoints(client, service).await;
    let pods = pods(client, namespace, &spec, endpoints.as_deref().unwrap_or_default()).await;
    let deployments = match pods.as_deref() {
        Ok([]) => deployments(client, namespace, &spec).await,
        _ => Vec::new(),
    };
    Ok(Some(Backend { spec, endpoints, pods, deployments }))
}

async fn deployments(client: &Client, namespace: &str, spec: &ServiceSpec) -> Vec<Deployment> {
    let Some(selector) = spec.selector.as_ref().filter(|it| !it.is_empty()) else {
        return Vec::new();
    };
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
    let mut all: Vec<Deployment> = client.list(&path, "", ALL).await.unwrap_or_default();
    all.retain(|deployment| {
        let labels = || deployment.spec.as_ref()?.template.metadata.as_ref()?.labels.as_ref();
        labels().is_some_and(|own| selector.iter().all(|(key, value)| own.get(key) == Some(value)))
    });
    all
}

async fn endpoints(client: &Client, service: &ServiceName) -> Seen<Vec<Endpoint>> {
    let ServiceName { namespace, name } = service;
    let path = format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices");
    let slices = client.list(&path, &format!("kubernetes.io/service-name={name}"), ALL).await;
    let legacy_path = format!("/api/v1/namespaces/{namespace}/endpoints/{name}");
    match slices {
        Ok(slices) if !slices.is_empty() => Ok(slices.iter().flat_map(of_slice).collect()),
        // Older API servers route by the Endpoints, which need not have been mirrored.
        slices => match client.get_opt(&legacy_path).await {
            Ok(Some(endpoints)) => Ok(of_endpoints(endpoints)),
            Ok(None) | Err(_) => slices.map(|_| Vec::new()).map_err(reason),
        },
    }
}

fn of_slice(slice: &EndpointSlice) -> Vec<Endpoint> {
    let mut all = Vec::new();
    for port in slice.ports.iter().flatten() {
        for each in &slice.endpoints {
            let ready = each.conditions.as_ref().and_then(|c| c.ready).unwrap_or(true);
            all.extend(each.addresses.first().and_then(|ip| {
                endpoint(ip, each.target_ref.as_ref(), (port.name.as_deref(), port.port?), ready)
            }));
        }
    }
    all
}

fn of_endpoints(endpoints: Endpoints) -> Vec<Endpoint> {
    let mut all = Vec::new();
    for subset in endpoints.subsets.into_iter().flatten() {
        for port in subset.ports.iter().flatten() {
            let port = (port.name.as_deref(), port.port);
            let ready = subset.addresses.iter().flatten().map(|address| (address, true));
            let unready = subset.not_ready_addresses.iter().flatten().map(|it| (it, false));
            for (address, ready) in ready.chain(unready) {
                all.extend(endpoint(&address.ip, address.target_ref.as_ref(), port, ready));
            }
        }
    }
    all
}

fn endpoint(
    ip: &str,
    target: Option<&ObjectReference>,
    (port_name, port): (Option<&str>, i32),
    ready: bool,
) -> Option<Endpoint> {
    let pod = target.filter(|target| target.kind.as_deref() == Some("Pod"));
    Some(Endpoint {
        ip: ip.to_owned(),
        port_name: port_name.unwrap_or_default().to_owned(),
        port: port.try_into().ok()?,
        ready,
        pod: pod.and_then(|target| target.name.clone()).filter(|name| is_subdomain(name)),
    })
}

async fn pods(
    client: &Client,
    namespace: &str,
    spec: &ServiceSpec,
    endpoints: &[Endpoint],
) -> Seen<Vec<Pod>> {
    let path = format!("/api/v1/namespaces/{namespace}/pods");
    let selector: Selector = spec.selector.clone().into_iter().flatten().collect();
    let mut pods: Vec<Pod> = if selector.selects_all() {
        Vec::new()
    } else {
        client.list(&path, &selector.to_string(), 1).await.map_err(reason)?
    };
    let mut unselected: BTreeSet<_> = endpoints.iter().filter_map(|e| e.pod.as_ref()).collect();
    unselected.retain(|&name| pods.iter().all(|pod| pod.metadata.name.as_ref() != Some(name)));
    for name in unselected.into_iter().take(MAX_UNSELECTED_PODS) {
        pods.extend(client.get_opt(&format!("{path}/{name}")).await.map_err(reason)?);
    }
    Ok(pods)
}
