//! The resources that webhooks' rules refer to.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use tokio::time::timeout;

use super::PARALLEL_READS;
use crate::api::{Api, is_name};
use crate::matching::Resource;
use crate::webhook::Webhook;

/// An aggregated API that is down must not hold up the rest.
const GROUP_TIME: Duration = Duration::from_secs(5);

/// A group that cannot be read is left out, and webhooks on it end up as not checked.
pub async fn resources(api: &Api, webhooks: &[Webhook]) -> Vec<Resource> {
    let rules = webhooks.iter().flat_map(|webhook| &webhook.rules);
    let named: BTreeSet<_> = rules.flat_map(|rule| rule.api_groups.clone()).flatten().collect();
    let mut versions = vec![(String::new(), "v1".to_owned())];
    for group in api.get::<APIGroupList>("/apis").await.map(|l| l.groups).unwrap_or_default() {
        if is_name(&group.name) && (named.contains("*") || named.contains(&group.name)) {
            let served = group.versions.into_iter().filter(|each| is_name(&each.version));
            versions.extend(served.map(|each| (group.name.clone(), each.version)));
        }
    }
    let lists = stream::iter(versions).map(|(group, version)| stored_in(api, group, version));
    lists.buffered(PARALLEL_READS).concat().await
}

/// Leaves out subresources, and the reviews and bindings that can only be created.
async fn stored_in(api: &Api, group: String, version: String) -> Vec<Resource> {
    let any = Resource { version, ..Resource::v1(&group, "", "") };
    let Ok(Ok(list)) = timeout(GROUP_TIME, api.get::<APIResourceList>(&any.api_path())).await
    else {
        return Vec::new();
    };
    let has = |verbs: &[String], verb: &str| verbs.iter().any(|each| each == verb);
    list.resources
        .into_iter()
        .filter(|each| {
            is_name(&each.name) && has(&each.verbs, "create") && has(&each.verbs, "list")
        })
        .map(|each| Resource {
            name: each.name,
            kind: each.kind,
            namespaced: each.namespaced,
            ..any.clone()
        })
        .collect()
}
