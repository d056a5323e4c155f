//! The URLs of one kind, and the objects that they give.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use doorward_core::KindRef;
use doorward_core::cluster::{CacheSpec, Scope};
use doorward_json::{Document, decode_text};
use doorward_schema::{Catalog, Kind};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::api::{self, Api, ApiError, JSON, MAX_REPLY_BYTES};
use crate::discovery;

/// Lists are paged, so that a large kind is never in memory twice. An object can take megabytes, so
/// the first page is short, and each later one is sized by the one before.
const FIRST_PAGE_OBJECTS: usize = 50;
const MAX_PAGE_OBJECTS: usize = 500;
const PAGE_BYTES: usize = 4 << 20;

/// Large objects can follow small ones. A page that passes this is asked for again, shorter.
const MAX_PAGE_BYTES: usize = 64 << 20;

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

/// A kind as the cluster's discovery lists it.
async fn served(api: &Api, kind: &KindRef) -> Result<Kind, ApiError> {
    let mut catalog = Catalog::default();
    discovery::discover(api, kind.api_version(), &mut catalog).await?;
    catalog.kind(kind.group(), kind.version(), kind.kind()).cloned().ok_or(ApiError::NotServed)
}

/// A kind that the cluster serves.
pub(crate) struct Endpoint {
    api: Api,
    spec: Arc<CacheSpec>,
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
    pub(crate) async fn discover(api: &Api, spec: &Arc<CacheSpec>) -> Result<Self, ApiError> {
        let kind = &spec.kind;
        let Kind { plural, namespaced, .. } =
            match Catalog::builtin().kind(kind.group(), kind.version(), kind.kind()) {
                Some(known) => known.clone(),
                None => served(api, kind).await?,
            };
        Ok(Self {
            api: api.clone(),
            spec: Arc::clone(spec),
            plural: escape(&plural).to_string(),
            page_objects: AtomicUsize::new(FIRST_PAGE_OBJECTS),
            scope: Scope::of(namespaced),
        })
    }

    /// A 404 can come from a proxy too, so only discovery shows that the kind is gone.
    async fn explain(&self, error: ApiError) -> ApiError {
        if !error.is_not_found() {
            return error;
        }
        served(&self.api, &self.spec.kind).await.err().unwrap_or(error)
    }

    async fn open(&self, path: &str, accept: &str) -> Result<Body, ApiError> {
        match self.api.open(path, accept).await {
            Err(error) => Err(self.explain(error).await),
            body => body,
        }
    }

    fn collection(&self, namespace: &str) -> String {
        let (api, plural) = (api_path(self.spec.kind.api_version()), &self.plural);
        if namespace.is_empty() {
            format!("{api}/{plural}")
        } else {
            format!("{api}/namespaces/{}/{plural}", escape(namespace))
        }
    }

    fn accept(&self, metadata: &'static str) -> &'static str {
        if self.spec.is_metadata_only() { metadata } else { JSON }
    }

    pub(crate) async fn get(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Document>, ApiError> {
        let path = format!("{}/{}", self.collection(namespace), escape(name));
        match self.api.get(&path, self.accept(METADATA)).await {
            Ok(body) => Ok(Some(self.spec.keep(parse(&decode_text(&body))?.root()))),
            Err(error) if error.says_absent(name) => Ok(None),
            Err(error) => Err(self.explain(error).await),
        }
    }

    /// Folds every object of a consistent list into `state`, and returns that with the list's version.
    /// `add` also gets the size of each as it was sent.
    pub(crate) async fn list<S: Send + 'static>(
        &self,
        namespace: &str,
        selector: &str,
        mut state: S,
        add: fn(&mut S, Document, usize),
    ) -> Result<(S, String), ApiError> {
        let list = format!("{}?labelSelector={}", self.collection(namespace), escape(selector));
        let mut resume = String::new();
        loop {
            let (body, spec) =
                (self.page(&format!("{list}{resume}")).await?, Arc::clone(&self.spec));
            let read_page = move || {
                let text = decode_text(&body);
                let page: Page<'_> = serde_json::from_str(&text).map_err(unreadable)?;
                let items = page.items.unwrap_or_default();
                for item in &items {
                    let item = item.get();
                    add(&mut state, spec.keep(parse(item)?.root()), item.len());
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

    async fn page(&self, list: &str) -> Result<Bytes, ApiError> {
        loop {
            let objects = self.page_objects.load(Relaxed);
            let body =
                self.open(&format!("{list}&limit={objects}"), self.accept(METADATA_LIST)).await?;
            match api::read(body, if objects > 1 { MAX_PAGE_BYTES } else { MAX_REPLY_BYTES }).await
            {
                Err(ApiError::TooLarge) if objects > 1 => {
                    self.page_objects.store(objects.div_ceil(16), Relaxed)
                }
                page => return page,
            }
        }
    }

    /// The newest version, by a read that must go through to etcd. It asks for one name, so that its
    /// cost does not depend on how many objects there are, or on their size.
    pub(crate) async fn newest_version(&self) -> Result<String, ApiError> {
        let collection =
            self.collection(if self.scope == Scope::Namespaced { "default" } else { "" });
        let path = format!("{collection}?limit=1&fieldSelector=metadata.name%3Ddoorward-heartbeat");
        let list = api::read(self.open(&path, METADATA_LIST).await?, MAX_REPLY_BYTES).await?;
        Ok(parse(&decode_text(&list))?.root().text_at(&["metadata", "resourceVersion"]).to_owned())
    }

    pub(crate) async fn watch(&self, version: &str, seconds: u64) -> Result<Body, ApiError> {
        let parameters = format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            escape(version)
        );
        self.open(&format!("{}?{parameters}", self.collection("")), self.accept(METADATA)).await
    }
}

fn next_page_objects(objects: usize, bytes: usize) -> usize {
    PAGE_BYTES.checked_div(bytes / objects.max(1)).unwrap_or(usize::MAX).clamp(1, MAX_PAGE_OBJECTS)
}

pub(crate) fn parse(object: &str) -> Result<Document, ApiError> {
    Document::parse_text(object).map_err(ApiError::garbled)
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
