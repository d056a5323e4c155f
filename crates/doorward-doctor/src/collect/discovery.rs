//! The resources that webhooks' rules refer to.

use std::collections::BTreeSet;
use std::time::Duration;

use doorward_core::names::is_subdomain;
use doorward_kube::Client;
use doorward_schema::Kind;
use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::PARALLEL_READS;
use crate::matching::Resource;
use crate::webhook::Webhook;

/// An aggregated API that is down must not hold up the rest.
const GROUP_TIME: Duration = Duration::from_secs(5);

/// A group that cannot be read is left out, and webhooks on it end up as not checked.
pub async fn resources(client: &Client, webhooks: &[Webhook]) -> Vec<Resource> {
    let rules = webhooks.iter().flat_map(|webhook| &webhook.rules);
    let named: BTreeSet<&str> =
        rules.flat_map(|rule| &rule.api_groups).map(String::as_str).collect();
    let mut versions = client.api_versions().await.unwrap_or_else(|_| vec!["v1".to_owned()]);
    versions.retain(|it| {
        named.contains("*") || it.split_once('/').is_none_or(|it| named.contains(it.0))
    });
    let lists = stream::iter(versions).map(|version| async move {
        // This leaves out the reviews and bindings, which are not stored.
        let kinds = timeout(GROUP_TIME, client.kinds(&version, &["create", "list"])).await;
        kinds.ok().and_then(Result::ok).unwrap_or_default()
    });
    let resource = |Kind { group, version, plural: name, kind, namespaced, .. }| {
        is_subdomain(&name).then_some(Resource { group, version, name, kind, namespaced })
    };
    lists.buffered(PARALLEL_READS).concat().await.into_iter().filter_map(resource).collect()
}
