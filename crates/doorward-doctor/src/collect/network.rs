//! What may explain why pods cannot be reached.

use std::collections::BTreeSet;

use doorward_core::names::is_subdomain;
use doorward_kube::Client;
use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::core::PartialObjectMeta;

use super::{ALL, list_named};
use crate::facts::Network;

pub async fn network(client: &Client, pods: &[&Pod]) -> Network {
    let distinct = |name: fn(&Pod) -> Option<&str>| -> BTreeSet<&str> {
        pods.iter().filter_map(|pod| name(pod)).filter(|name| is_subdomain(name)).collect()
    };
    let policies =
        distinct(|pod| pod.metadata.namespace.as_deref()).into_iter().map(async |name| {
            let path = format!("/apis/networking.k8s.io/v1/namespaces/{name}/networkpolicies");
            client.list(&path, "", ALL).await
        });
    let hosts = distinct(|pod| pod.spec.as_ref()?.node_name.as_deref());
    let own_nodes = hosts.iter().map(|name| list_named::<Node>(client, "/api/v1/nodes", name));
    let heartbeats = hosts.iter().map(async |&name| {
        let path = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
        let lease = list_named::<Lease>(client, path, name).await.ok()?.pop()?;
        Some((name.to_owned(), lease.spec?.renew_time?.0))
    });
    let (some_nodes, own_nodes, heartbeats, daemon_sets, policies) = tokio::join!(
        client.list("/api/v1/nodes", "", 1),
        join_all(own_nodes),
        join_all(heartbeats),
        client.list::<PartialObjectMeta>("/apis/apps/v1/daemonsets", "", ALL),
        try_join_all(policies),
    );
    Network {
        nodes: own_nodes.into_iter().flatten().chain(some_nodes).flatten().collect(),
        heartbeats: heartbeats.into_iter().flatten().collect(),
        read_at: Timestamp::now(),
        daemon_sets: daemon_sets.into_iter().flatten().filter_map(|d| d.metadata.name).collect(),
        policies: policies.ok().map(|lists| lists.concat()),
    }
}
