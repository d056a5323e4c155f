//! Finds out what a cluster can do.

use doorward_core::Phase;
use doorward_plan::names::ADMISSION_GROUP;
use doorward_plan::{Filter, TargetCluster, kind_prefix};

use crate::api::{Api, ApiError, items, text};

/// From this release on, webhooks have `matchConditions` unless a feature gate is turned off.
const CONDITIONS_SINCE: u32 = 28;

/// What the cluster serves. It only reads.
pub async fn survey(client: &kube::Client, namespace: &str) -> Result<TargetCluster, ApiError> {
    let api = &Api(client.clone());
    let version = api.get("/version").await?;
    // Managed clusters say `28+`.
    let minor = text(&version, "/minor").trim_end_matches('+').parse().unwrap_or(0);
    Ok(TargetCluster {
        namespace: namespace.to_owned(),
        filter: if minor >= CONDITIONS_SINCE { Filter::Conditions } else { by_rules(api).await? },
        validating_policies: serving(api, Phase::Validate, &["v1"]).await?,
        mutating_policies: serving(api, Phase::Mutate, &["v1", "v1beta1"]).await?,
    })
}

pub(super) async fn by_rules(api: &Api) -> Result<Filter, ApiError> {
    let groups = api.get("/apis").await?;
    let names = items(&groups, "/groups").iter().map(|group| text(group, "/name"));
    Ok(Filter::Rules(names.chain([""]).map(str::to_owned).collect()))
}

async fn serving(
    api: &Api,
    phase: Phase,
    versions: &[&'static str],
) -> Result<Option<&'static str>, ApiError> {
    let kind = format!("{}AdmissionPolicy", kind_prefix(phase));
    for &version in versions {
        let served = api.find(&format!("/apis/{ADMISSION_GROUP}/{version}")).await?;
        if items(&served.unwrap_or_default(), "/resources")
            .iter()
            .any(|it| text(it, "/kind") == kind)
        {
            return Ok(Some(version));
        }
    }
    Ok(None)
}
