//! Finds out which admission features a cluster has.

use doorward_core::Phase;
use doorward_core::spec::GROUP;
use doorward_kube::{Client, Error, RequestError};
use doorward_plan::names::{ADMISSION_GROUP, SWITCH_LABEL};
use doorward_plan::{Filter, Instance, TargetCluster, kind_prefix};
use doorward_schema::Catalog;
use serde_json::Value;

use crate::json::{at, text};
use crate::registration::{Configuration, ConfigurationId};

/// From this release on, webhooks have `matchConditions` unless a feature gate is turned off.
const CONDITIONS_SINCE: u32 = 28;

/// What the cluster serves. It only reads.
pub async fn capabilities(
    client: &Client,
    instance: &Instance,
) -> Result<TargetCluster, RequestError> {
    read_capabilities(&client.retrying_briefly(), instance, false).await
}

pub(crate) async fn read_capabilities(
    client: &Client,
    instance: &Instance,
    drops_conditions: bool,
) -> Result<TargetCluster, RequestError> {
    let version = client.get("/version").await?;
    // Managed clusters say `28+`.
    let minor = text(&version, "/minor").trim_end_matches('+').parse().unwrap_or(0);
    let filter = match minor >= CONDITIONS_SINCE && !drops_conditions {
        true => Filter::Conditions,
        false => Filter::Rules(groups(client).await?),
    };
    Ok(TargetCluster {
        instance: instance.clone(),
        other_instances: other_instances(client, instance).await?,
        minor,
        aggregated_groups: aggregated_groups(client).await?,
        filter,
        validating_policies: served_version(client, Phase::Validate, &["v1"]).await?,
        mutating_policies: served_version(client, Phase::Mutate, &["v1", "v1beta1"]).await?,
    })
}

/// The default instance judges the others' pods like any, so it need not know them.
async fn other_instances(client: &Client, own: &Instance) -> Result<Vec<Instance>, RequestError> {
    if own.is_default() {
        return Ok(Vec::new());
    }
    let id = ConfigurationId::Switch;
    let switches = match client.list(&id.collection(), SWITCH_LABEL, usize::MAX).await {
        Err(error) if error.cause.is(&[403]) => Vec::new(),
        listed => listed?,
    };
    let all = switches.into_iter().filter_map(|object| Configuration { id, object }.instance());
    Ok(all.filter(|it| it.name != own.name).collect())
}

async fn groups(client: &Client) -> Result<Vec<String>, RequestError> {
    let versions = client.api_versions().await.map_err(discovery_error("the API groups"))?;
    let groups = versions.iter().filter_map(|it| Some(it.split_once('/')?.0)).chain([""]);
    let mut groups: Vec<String> = groups.map(str::to_owned).collect();
    groups.dedup();
    Ok(groups)
}

/// Without the permission to list APIServices, any group that is not built in may be aggregated.
async fn aggregated_groups(client: &Client) -> Result<Vec<String>, RequestError> {
    const SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
    const NOT_LOCAL: &str = "!kube-aggregator.kubernetes.io/automanaged";
    let mut found = match client.list::<Value>(SERVICES, NOT_LOCAL, usize::MAX).await {
        Err(error) if error.cause.is(&[403]) => {
            let catalog = Catalog::builtin();
            let is_unknown = |group: &String| catalog.iter().all(|kind| kind.group != *group);
            groups(client).await?.into_iter().filter(is_unknown).collect()
        }
        listed => {
            let remote = listed?.into_iter().filter(|it| !at(it, "/spec/service").is_null());
            Vec::from_iter(remote.map(|it| text(&it, "/spec/group").to_owned()))
        }
    };
    // The metrics APIs, which most clusters have, take no writes.
    found.retain(|group| group != GROUP && !group.ends_with("metrics.k8s.io"));
    found.dedup();
    Ok(found)
}

async fn served_version(
    client: &Client,
    phase: Phase,
    versions: &[&'static str],
) -> Result<Option<&'static str>, RequestError> {
    let kind = format!("{}AdmissionPolicy", kind_prefix(phase));
    for &version in versions {
        let api_version = format!("{ADMISSION_GROUP}/{version}");
        let served = client.kinds(&api_version, &[]).await.map_err(discovery_error(&kind))?;
        if served.iter().any(|it| it.kind == kind) {
            return Ok(Some(version));
        }
    }
    Ok(None)
}

pub(crate) fn discovery_error(what: impl std::fmt::Display) -> impl FnOnce(Error) -> RequestError {
    move |cause| RequestError { action: format!("discover {what}"), cause }
}
