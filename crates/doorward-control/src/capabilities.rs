//! Finds out which admission features a cluster has.

use doorward_core::Phase;
use doorward_kube::{Client, Error, RequestError};
use doorward_plan::names::ADMISSION_GROUP;
use doorward_plan::{Filter, TargetCluster, kind_prefix};

use crate::json::text;

/// From this release on, webhooks have `matchConditions` unless a feature gate is turned off.
const CONDITIONS_SINCE: u32 = 28;

/// What the cluster serves. It only reads.
pub async fn capabilities(client: &Client, namespace: &str) -> Result<TargetCluster, RequestError> {
    let version = client.get("/version").await?;
    // Managed clusters say `28+`.
    let minor = text(&version, "/minor").trim_end_matches('+').parse().unwrap_or(0);
    let filter =
        if minor >= CONDITIONS_SINCE { Filter::Conditions } else { rules_filter(client).await? };
    Ok(TargetCluster {
        namespace: namespace.to_owned(),
        minor,
        aggregated_groups: Vec::new(),
        filter,
        validating_policies: served_version(client, Phase::Validate, &["v1"]).await?,
        mutating_policies: served_version(client, Phase::Mutate, &["v1", "v1beta1"]).await?,
    })
}

pub(crate) async fn rules_filter(client: &Client) -> Result<Filter, RequestError> {
    let versions = client.api_versions().await.map_err(discovery_error("the API groups"))?;
    let groups = versions.iter().filter_map(|it| Some(it.split_once('/')?.0)).chain([""]);
    let mut groups: Vec<String> = groups.map(str::to_owned).collect();
    groups.dedup();
    Ok(Filter::Rules(groups))
}

async fn served_version(
    client: &Client,
    phase: Phase,
    versions: &[&'static str],
) -> Result<Option<&'static str>, RequestError> {
    let kind = format!("{}AdmissionPolicy", kind_prefix(phase));
    for &version in versions {
        let served = client.kinds(&format!("{ADMISSION_GROUP}/{version}"), &[]).await;
        if served.map_err(discovery_error(&kind))?.iter().any(|it| it.kind == kind) {
            return Ok(Some(version));
        }
    }
    Ok(None)
}

pub(crate) fn discovery_error(what: impl std::fmt::Display) -> impl FnOnce(Error) -> RequestError {
    move |cause| RequestError { action: format!("discover {what}"), cause }
}
