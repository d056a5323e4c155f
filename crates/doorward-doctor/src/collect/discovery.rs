//! The resources that webhooks and policies refer to, or may have meant to.

use std::collections::BTreeSet;
use std::time::Duration;

use doorward_core::is_kubernetes_group;
use doorward_core::names::is_subdomain;
use doorward_kube::Client;
use doorward_schema::{Kind, split_api_version};
use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::PARALLEL_READS;
use super::conversions::Definition;
use crate::request::Resource;
use crate::webhook::Webhook;

/// An aggregated API that is down must not hold up the rest.
const GROUP_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Served {
    pub kinds: Vec<Kind>,
    /// The same as resources. Each group's preferred version comes first.
    pub resources: Vec<Resource>,
    pub unknown_groups: BTreeSet<String>,
}

/// Reads the built-in groups, those that `webhooks` name, and `groups`.
pub async fn read<'a>(
    client: &Client,
    webhooks: &'a [Webhook],
    definitions: &[Definition],
    mut groups: BTreeSet<&'a str>,
) -> Served {
    let named = webhooks.iter().flat_map(|webhook| &webhook.rules).flat_map(|it| &it.api_groups);
    groups.extend(named.filter_map(|group| group.split('/').next()));
    groups.extend(webhooks.iter().filter_map(|it| Some(&*it.conversion.as_ref()?.group)));

    let mut served = Served::default();
    let mut versions = client.api_versions().await.unwrap_or_else(|_| {
        served.unknown_groups.insert("*".to_owned());
        vec!["v1".to_owned()]
    });
    versions.retain(|version| {
        let group = split_api_version(version).0;
        is_kubernetes_group(group) || groups.contains("*") || groups.contains(group)
    });
    let lists = stream::iter(&versions).map(async |version| {
        (version, timeout(GROUP_TIME, client.kinds(version, &[])).await.ok().and_then(Result::ok))
    });
    for (version, kinds) in lists.buffered(PARALLEL_READS).collect::<Vec<_>>().await {
        match kinds {
            Some(kinds) => {
                served.kinds.extend(kinds.into_iter().filter(|it| is_subdomain(&it.plural)))
            }
            None => served.unknown_groups.extend([split_api_version(version).0.to_owned()]),
        }
    }
    served.resources =
        served.kinds.iter().map(|kind| resource(kind, &served.kinds, definitions)).collect();
    served
}

fn resource(kind: &Kind, all: &[Kind], definitions: &[Definition]) -> Resource {
    let Kind { group, version, plural: name, kind, namespaced, subresources, .. } = kind.clone();
    let served = all.iter().filter(|it| it.group == group && it.plural == name);
    let versions = (definitions.iter().find_map(|it| it.versions_of(&group, &name)))
        .unwrap_or_else(|| served.map(|it| it.version.clone()).collect());
    let subresources = subresources.into_iter().map(|subresource| subresource.name).collect();
    Resource { group, version, name, kind, namespaced, versions, subresources }
}
