//! The resources that a cluster serves.

use doorward_core::cluster::api_resource;
use doorward_json::{Document, Json};
use doorward_schema::{Catalog, Kind};
use futures::future::try_join_all;

use crate::api::{Api, ApiError};
use crate::endpoint::api_path;

const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// Every resource in every version, with each group's preferred version last.
pub(crate) async fn served_resources(api: &Api) -> Result<Vec<Document>, ApiError> {
    let groups =
        Document::parse(&api.get("/apis", AGGREGATED).await?).map_err(ApiError::garbled)?;
    let mut resources = Vec::new();
    for group in groups.root().items_at(&["items"]) {
        let versions: Vec<Json<'_>> = group.items_at(&["versions"]).collect();
        for version in versions.into_iter().rev() {
            resources.extend(version.items_at(&["resources"]).map(|resource| {
                let kind = resource.text_at(&["responseKind", "kind"]);
                let singular =
                    Some(resource.text_at(&["singularResource"])).filter(|it| !it.is_empty());
                api_resource(&Kind {
                    group: group.text_at(&["metadata", "name"]).into(),
                    version: version.text_at(&["version"]).into(),
                    kind: kind.into(),
                    plural: resource.text_at(&["resource"]).into(),
                    singular: singular.map_or_else(|| kind.to_lowercase(), Into::into),
                    namespaced: resource.text_at(&["scope"]) == "Namespaced",
                    subresources: Vec::new(),
                })
            }));
        }
    }
    // Before 1.30 the reply only names the versions, and each must be asked.
    let versions =
        groups.root().items_at(&["groups"]).flat_map(|group| group.items_at(&["versions"]));
    let versions: Vec<&str> =
        versions.map(|version| version.text_at(&["groupVersion"])).chain(["v1"]).collect();
    let listed =
        try_join_all(versions.into_iter().rev().map(|version| resources_of(api, version))).await?;
    resources.extend(listed.into_iter().flatten());
    Ok(resources)
}

/// Teaches `catalog` the resources that the cluster serves under an `apiVersion`, if any.
pub(crate) async fn discover(
    api: &Api,
    api_version: &str,
    catalog: &mut Catalog,
) -> Result<(), ApiError> {
    match api.get_json(&api_path(api_version)).await {
        Ok(resources) => catalog.add_discovery(resources.root()),
        Err(error) if error.is_not_found() => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

async fn resources_of(api: &Api, api_version: &str) -> Result<Vec<Document>, ApiError> {
    let mut catalog = Catalog::default();
    discover(api, api_version, &mut catalog).await?;
    Ok(catalog.iter().map(api_resource).collect())
}
