//! The URLs of one kind, and the objects that they give.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use doorward_core::cluster::{Scope, Shape};
use doorward_json::Document;
use doorward_schema::Catalog;
use http::StatusCode;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::api::{Api, ApiError, JSON};

/// Lists are paged, so that a large kind is never in memory twice. An object can take megabytes, so
/// the first page is short, and each later one is sized by the one before.
const FIRST_PAGE_OBJECTS: usize = 50;
const MAX_PAGE_OBJECTS: usize = 500;
const PAGE_BYTES: usize = 4 << 20;

const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// `/api/v1` or `/apis/apps/v1`.
pub(crate) fn api_path(api_version: &str) -> String {
    if api_version.contains('/') {
        format!("/apis/{api_version}")
    } else {
        format!("/api/{api_version}")
    }
}

/// A kind that the cluster serves.
pub(crate) struct Endpoint {
    api: Api,
    shape: Arc<Shape>,
    plural: String,
    page_objects: AtomicUsize,
    pub(crate) scope: Scope,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Endpoint {
    pub(crate) async fn discover(api: &Api, shape: &Arc<Shape>) -> Result<Self, ApiError> {
        let kind = &shape.kind;
        let endpoint = |plural: &str, namespaced| Self {
            api: api.clone(),
            shape: Arc::clone(shape),
            plural: escape(plural).to_string(),
            page_objects: AtomicUsize::new(FIRST_PAGE_OBJECTS),
            scope: Scope::of(namespaced),
        };
        if let Some(known) = Catalog::builtin().kind(kind.group(), kind.version(), kind.kind()) {
            return Ok(endpoint(&known.plural, known.namespaced));
        }
        let served = api.get_json(&api_path(kind.api_version())).await?;
        let mut resources = served.root().items_at(&["resources"]);
        let found = resources.find(|resource| {
            resource.text_at(&["kind"]) == kind.kind() && !resource.text_at(&["name"]).contains('/')
        });
        let found =
            found.ok_or_else(|| ApiError::refused(StatusCode::NOT_FOUND, b"no such kind"))?;
        Ok(endpoint(
            found.text_at(&["name"]),
            found.get("namespaced").and_then(|flag| flag.as_bool()) == Some(true),
        ))
    }

    fn collection(&self, namespace: &str) -> String {
        let (api, plural) = (api_path(self.shape.kind.api_version()), &self.plural);
        if namespace.is_empty() {
            format!("{api}/{plural}")
        } else {
            format!("{api}/namespaces/{}/{plural}", escape(namespace))
        }
    }

    fn accept(&self, metadata: &'static str) -> &'static str {
        if self.shape.is_metadata_only() { metadata } else { JSON }
    }

    pub(crate) async fn get(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Document>, ApiError> {
        match self
            .api
            .get(&format!("{}/{}", self.collection(namespace), escape(name)), self.accept(METADATA))
            .await
        {
            Ok(body) => Ok(Some(
                self.shape.keep(parse(str::from_utf8(&body).map_err(ApiError::garbled)?)?.root()),
            )),
            Err(error) if error.says_absent(name) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Folds every object of a consistent list into `state`, and returns that with the list's version.
    pub(crate) async fn list<S: Send + 'static>(
        &self,
        namespace: &str,
        selector: &str,
        mut state: S,
        add: fn(&mut S, Document),
    ) -> Result<(S, String), ApiError> {
        let list = format!("{}?labelSelector={}", self.collection(namespace), escape(selector));
        let mut resume = String::new();
        loop {
            let path = format!("{list}&limit={}{resume}", self.page_objects.load(Relaxed));
            let (body, shape) =
                (self.api.get(&path, self.accept(METADATA_LIST)).await?, Arc::clone(&self.shape));
            let read_page = move || {
                let page: Page<'_> = serde_json::from_slice(&body).map_err(unreadable)?;
                let items = page.items.unwrap_or_default();
                for item in &items {
                    add(&mut state, shape.keep(parse(item.get())?.root()));
                }
                Ok::<_, ApiError>((
                    state,
                    page.metadata,
                    next_page_objects(items.len(), body.len()),
                ))
            };
            let (metadata, page_objects);
            (state, metadata, page_objects) =
                tokio::task::spawn_blocking(read_page).await.map_err(ApiError::garbled)??;
            if metadata.r#continue.is_empty() {
                return Ok((state, metadata.resource_version));
            }
            self.page_objects.store(page_objects, Relaxed);
            resume = format!("&continue={}", escape(&metadata.r#continue));
        }
    }

    /// The newest version, by a read that must go through to etcd.
    pub(crate) async fn newest_version(&self) -> Result<String, ApiError> {
        let body = self.api.get(&format!("{}?limit=1", self.collection("")), METADATA_LIST).await?;
        Ok(serde_json::from_slice::<Page<'_>>(&body).map_err(unreadable)?.metadata.resource_version)
    }

    pub(crate) async fn watch(&self, version: &str, seconds: u64) -> Result<Body, ApiError> {
        let parameters = format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            escape(version)
        );
        self.api
            .open(&format!("{}?{parameters}", self.collection("")), self.accept(METADATA), None)
            .await
    }
}

fn next_page_objects(objects: usize, bytes: usize) -> usize {
    PAGE_BYTES.checked_div(bytes / objects.max(1)).unwrap_or(usize::MAX).clamp(1, MAX_PAGE_OBJECTS)
}

pub(crate) fn parse(object: &str) -> Result<Document, ApiError> {
    Document::parse_pruned(object).map_err(ApiError::garbled)
}

/// serde's own message may quote the reply.
pub(crate) fn unreadable(error: serde_json::Error) -> ApiError {
    ApiError::Garbled(format!("unexpected JSON at column {}", error.column()))
}

#[cfg(test)]
mod tests {
    use super::next_page_objects;

    #[test]
    fn a_page_of_large_objects_is_short() {
        assert_eq!(next_page_objects(50, 50 << 10), 500);
        assert_eq!(next_page_objects(50, 50 << 20), 4);
        assert_eq!(next_page_objects(1, 9 << 20), 1);
        assert_eq!(next_page_objects(0, 100), 500);
    }
}
