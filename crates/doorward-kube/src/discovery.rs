//! What a cluster serves: its API groups, their kinds, and the kinds' OpenAPI schemas.

use std::time::Duration;

use bytes::Bytes;
use doorward_core::names::is_subdomain;
use doorward_json::Document;
use doorward_schema::{Catalog, Kind, Subresource, split_api_version};
use futures::future::join_all;
use http::{HeaderValue, Request, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroupList;
use kube::core::discovery::v2::{APIGroupDiscoveryList, APISubresourceDiscovery};

use crate::client::{JSON, MAX_REPLY_BYTES, document, read_body, within};
use crate::objects::{TIMEOUT, decode};
use crate::{Client, Error};

const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// An aggregated API that hangs must leave a review the time to decide on the others.
const EXTENSION_TIMEOUT: Duration = Duration::from_secs(1);

/// What a cluster serves, as far as it can tell.
#[derive(Default)]
pub struct Discovery {
    /// Each group's preferred version comes last.
    pub kinds: Vec<Kind>,
    /// Each `apiVersion` whose kinds cannot be read, or are only the last that were known.
    pub unavailable: Vec<String>,
}

/// `/api/v1` or `/apis/apps/v1`.
pub fn api_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

impl Client {
    /// The document at a path such as `/apis` or `/openapi/v2`, within the usual time limit.
    pub async fn discovery(&self, path: &str, accept: &str) -> Result<Document, Error> {
        within(TIMEOUT, async { document(self.stream(path, accept).await?).await }).await
    }

    /// Every `apiVersion` that is served: `v1`, and then each group's, the preferred one first.
    pub async fn api_versions(&self) -> Result<Vec<String>, Error> {
        api_versions_in(self.discovery("/apis", JSON).await?)
    }

    /// The `APIResourceList` of an `apiVersion`, which is empty if that is not served.
    async fn resources(&self, api_version: &str) -> Result<Document, Error> {
        if !api_version.split('/').all(is_subdomain) {
            return Ok(Document::default());
        }
        let list = self.discovery(&api_path(api_version), JSON).await;
        list.or_else(|error| if error.is(&[404]) { Ok(Document::default()) } else { Err(error) })
    }

    /// Adds to `catalog` the kinds that are served under an `apiVersion`, if any are.
    pub async fn discover(&self, api_version: &str, catalog: &mut Catalog) -> Result<(), Error> {
        self.resources(api_version).await.map(|list| catalog.add_discovery(list.root()))
    }

    /// The kinds that are served under an `apiVersion` with all of these verbs.
    pub async fn kinds(&self, api_version: &str, verbs: &[&str]) -> Result<Vec<Kind>, Error> {
        let (list, mut catalog) = (self.resources(api_version).await?, Catalog::default());
        catalog.add_discovery(list.root());
        let has = |kind: &Kind, verb: &str| {
            let resources = list.root().items_at(&["resources"]);
            let named = resources.filter(|it| it.text_at(&["name"]) == kind.plural);
            named.flat_map(|it| it.items_at(&["verbs"])).any(|it| it.as_str() == Some(verb))
        };
        let kinds = catalog.iter().filter(|kind| verbs.iter().all(|verb| has(kind, verb)));
        Ok(kinds.cloned().collect())
    }

    /// Every kind in every version. An aggregated API that is down fails nothing but itself.
    pub async fn all_kinds(&self) -> Result<Discovery, Error> {
        let groups = self.discovery("/apis", AGGREGATED).await?;
        // Before 1.30 the reply only names the versions, and each must be read.
        let (mut found, unlisted) = match groups.root().get("items") {
            Some(_) => (aggregated(decode(groups)?), vec!["v1".to_owned()]),
            None => (Discovery::default(), api_versions_in(groups)?),
        };
        let read = async |api_version: String| {
            let (group, version) = split_api_version(&api_version);
            let is_built_in =
                Catalog::builtin().iter().any(|it| it.group == group && it.version == version);
            let limit = if is_built_in { TIMEOUT } else { EXTENSION_TIMEOUT };
            (within(limit, self.kinds(&api_version, &[])).await, api_version, is_built_in)
        };
        let results = join_all(unlisted.into_iter().rev().map(read)).await;
        for (kinds, api_version, is_built_in) in results {
            match kinds {
                Ok(kinds) => found.kinds.extend(kinds),
                Err(error) if is_built_in => return Err(error),
                Err(_) => found.unavailable.push(api_version),
            }
        }
        Ok(found)
    }

    /// The OpenAPI 3 document of an `apiVersion` with its ETag, or `None` if it still has the one given.
    pub async fn openapi(
        &self,
        api_version: &str,
        etag: Option<&HeaderValue>,
    ) -> Result<Option<(Bytes, Option<HeaderValue>)>, Error> {
        let request = || {
            let request = Request::get(format!("/openapi/v3{}", api_path(api_version)));
            let request = request.header(header::ACCEPT, JSON);
            etag.into_iter().fold(request, |it, etag| it.header(header::IF_NONE_MATCH, etag))
        };
        let (mut head, body) = match self.open(request, Bytes::new()).await {
            Err(error) if error.is(&[304]) => return Ok(None),
            response => response?.into_parts(),
        };
        Ok(Some((read_body(body, MAX_REPLY_BYTES).await?, head.headers.remove(header::ETAG))))
    }
}

fn api_versions_in(list: Document) -> Result<Vec<String>, Error> {
    let versions = decode::<APIGroupList>(list)?.groups.into_iter().flat_map(|it| it.versions);
    Ok(["v1".to_owned()].into_iter().chain(versions.map(|it| it.group_version)).collect())
}

fn aggregated(list: APIGroupDiscoveryList) -> Discovery {
    let Discovery { mut kinds, mut unavailable } = Discovery::default();
    for group in list.items {
        let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        for version in group.versions.into_iter().rev() {
            if version.freshness.as_deref() == Some("Stale") {
                unavailable
                    .push(format!("{name}/{}", version.version.as_deref().unwrap_or_default()));
            }
            kinds.extend(version.resources.into_iter().map(|resource| {
                let kind = resource.response_kind.and_then(|it| it.kind).unwrap_or_default();
                let singular = resource.singular_resource.filter(|name| !name.is_empty());
                let own_version = version.version.clone().unwrap_or_default();
                let subresource = |it: APISubresourceDiscovery| {
                    let takes = it.response_kind.map(|it| [it.group, it.version, it.kind]);
                    let [group, version, kind] =
                        takes.unwrap_or_default().map(Option::unwrap_or_default);
                    // A kind in the resource's own version names none.
                    let (group, version) = if version.is_empty() {
                        (name.clone(), own_version.clone())
                    } else {
                        (group, version)
                    };
                    Subresource { name: it.subresource.unwrap_or_default(), group, version, kind }
                };
                Kind {
                    group: name.clone(),
                    subresources: resource.subresources.into_iter().map(subresource).collect(),
                    version: own_version,
                    plural: resource.resource.unwrap_or_default(),
                    singular: singular.unwrap_or_else(|| kind.to_lowercase()),
                    namespaced: resource.scope.as_deref() == Some("Namespaced"),
                    kind,
                }
            }));
        }
    }
    Discovery { kinds, unavailable }
}
