//! Gets, lists and watches the objects of one kind.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use doorward_core::KindRef;
use doorward_core::cluster::Scope;
use doorward_json::{Document, decode_text};
use doorward_schema::{Catalog, Kind};
use kube::client::Body;
use kube::core::ListMeta;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::client::{JSON, MAX_REPLY_BYTES};
use crate::{Client, Error, api_path, read_body};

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

pub(crate) fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// A kind as the cluster's discovery lists it.
async fn served(client: &Client, kind: &KindRef) -> Result<Kind, Error> {
    let kinds = client.kinds(kind.api_version(), &[]).await?;
    kinds.into_iter().find(|served| served.kind == kind.kind()).ok_or(Error::NotServed)
}

/// The URLs of one kind.
#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    pub(crate) kind: KindRef,
    pub(crate) plural: String,
    /// Whether the kind's objects live in namespaces.
    pub scope: Scope,
    /// Whether the API server need only send metadata.
    metadata_only: bool,
    /// The one object to list and watch, if not all. RBAC may allow no more than that.
    name: Option<&'static str>,
    /// The label selector of its watches and of a reflector's lists.
    pub(crate) labels: String,
    /// Whether the kind is assumed to be served, without discovery.
    is_presumed: bool,
    page_objects: Arc<AtomicUsize>,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Endpoint {
    /// Finds the plural and the scope of a kind.
    pub async fn discover(
        client: &Client,
        kind: &KindRef,
        metadata_only: bool,
    ) -> Result<Self, Error> {
        let Kind { plural, namespaced, .. } =
            match Catalog::builtin().kind(kind.group(), kind.version(), kind.kind()) {
                Some(known) => known.clone(),
                None => served(client, kind).await?,
            };
        let presumed = Self::presumed(client, kind.clone(), &plural, None);
        Ok(Self { scope: Scope::of(namespaced), metadata_only, is_presumed: false, ..presumed })
    }

    /// A cluster-scoped kind whose plural is known, or the one object of it that has `name`.
    pub fn presumed(
        client: &Client,
        kind: KindRef,
        plural: &str,
        name: Option<&'static str>,
    ) -> Self {
        Self {
            client: client.clone(),
            kind,
            plural: escape(plural).to_string(),
            scope: Scope::Cluster,
            metadata_only: false,
            name,
            labels: String::new(),
            is_presumed: true,
            page_objects: Arc::new(FIRST_PAGE_OBJECTS.into()),
        }
    }

    /// The same kind, of which a reflector sees only the objects with these labels.
    pub fn with_labels(self, labels: String) -> Self {
        Self { labels, ..self }
    }

    pub(crate) fn retrying(&self) -> Self {
        Self { client: self.client.retrying(), ..self.clone() }
    }

    /// A 404 can come from a proxy too, so only discovery shows that the kind is gone. RBAC is checked
    /// first, so a kind that was never there may be forbidden instead.
    async fn check_served(&self, error: Error) -> Error {
        if !(error.is(&[404]) || self.is_presumed && error.is(&[403])) {
            return error;
        }
        served(&self.client, &self.kind).await.err().unwrap_or(error)
    }

    async fn open(&self, path: &str, accept: &str) -> Result<Body, Error> {
        match self.client.stream(path, accept).await {
            Err(error) => Err(self.check_served(error).await),
            body => body,
        }
    }

    fn collection(&self, namespace: &str) -> String {
        let (api, plural) = (api_path(self.kind.api_version()), &self.plural);
        if namespace.is_empty() || self.scope == Scope::Cluster {
            format!("{api}/{plural}")
        } else {
            format!("{api}/namespaces/{}/{plural}", escape(namespace))
        }
    }

    /// The start of a list's or a watch's URL, to which parameters are added.
    fn query(&self, namespace: &str, name: Option<&str>) -> String {
        let selector = name.map(|name| format!("fieldSelector=metadata.name%3D{name}&"));
        format!("{}?{}", self.collection(namespace), selector.unwrap_or_default())
    }

    fn accept(&self, metadata: &'static str) -> &'static str {
        if self.metadata_only { metadata } else { JSON }
    }

    /// One object. A 404 that does not name it is about its kind, or comes from a proxy.
    pub async fn get(&self, namespace: &str, name: &str) -> Result<Option<Document>, Error> {
        let path = format!("{}/{}", self.collection(namespace), escape(name));
        match self.client.bytes(&path, self.accept(METADATA)).await {
            Ok(body) => parse(&decode_text(&body)).map(Some),
            Err(Error::Status { code, name: absent, .. }) if code == 404 && absent == name => {
                Ok(None)
            }
            Err(error) => Err(self.check_served(error).await),
        }
    }

    /// Folds every object of a consistent list into `state`, and returns that with the list's version.
    /// `add` also gets the size of each as it was sent.
    pub async fn list<S: Send + 'static>(
        &self,
        namespace: &str,
        selector: &str,
        mut state: S,
        add: fn(&mut S, Document, usize),
    ) -> Result<(S, String), Error> {
        let list =
            format!("{}labelSelector={}", self.query(namespace, self.name), escape(selector));
        let mut resume = String::new();
        loop {
            let body = self.page(&format!("{list}{resume}")).await?;
            let read_page = move || {
                let text = decode_text(&body);
                let Page { metadata, items } = serde_json::from_str(&text).map_err(decode_error)?;
                let items = items.unwrap_or_default();
                for item in &items {
                    add(&mut state, parse(item.get())?, item.get().len());
                }
                Ok::<_, Error>((state, metadata, next_page_objects(items.len(), body.len())))
            };
            let (metadata, page_objects);
            (state, metadata, page_objects) =
                tokio::task::spawn_blocking(read_page).await.map_err(Error::decode)??;
            let Some(token) = metadata.continue_.filter(|token| !token.is_empty()) else {
                return Ok((state, metadata.resource_version.unwrap_or_default()));
            };
            self.page_objects.store(page_objects, Relaxed);
            resume = format!("&continue={}", escape(&token));
        }
    }

    async fn page(&self, list: &str) -> Result<Bytes, Error> {
        loop {
            let objects = self.page_objects.load(Relaxed);
            let path = format!("{list}&limit={objects}");
            let body = self.open(&path, self.accept(METADATA_LIST)).await?;
            if objects <= 1 {
                return read_body(body, MAX_REPLY_BYTES).await;
            }
            match read_body(body, MAX_PAGE_BYTES).await {
                Err(Error::TooLarge) => self.page_objects.store(objects.div_ceil(16), Relaxed),
                page => return page,
            }
        }
    }

    /// The newest version, by a read that must go through to etcd. It asks for one name, so that its
    /// cost does not depend on how many objects there are, or on their size.
    pub(crate) async fn newest_version(&self) -> Result<String, Error> {
        let path = self.query("default", self.name.or(Some("doorward-heartbeat"))) + "limit=1";
        let list = read_body(self.open(&path, METADATA_LIST).await?, MAX_REPLY_BYTES).await?;
        Ok(parse(&decode_text(&list))?.root().text_at(&["metadata", "resourceVersion"]).to_owned())
    }

    pub(crate) async fn watch(&self, version: &str, seconds: u64) -> Result<Body, Error> {
        let (start, version) = (self.query("", self.name), escape(version));
        let labels = escape(&self.labels);
        let path = format!(
            "{start}labelSelector={labels}&watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={version}"
        );
        self.open(&path, self.accept(METADATA)).await
    }
}

fn next_page_objects(objects: usize, bytes: usize) -> usize {
    PAGE_BYTES.checked_div(bytes / objects.max(1)).unwrap_or(usize::MAX).clamp(1, MAX_PAGE_OBJECTS)
}

pub(crate) fn parse(object: &str) -> Result<Document, Error> {
    Document::parse_text(object).map_err(Error::decode)
}

/// serde's own message may quote the reply.
pub(crate) fn decode_error(error: serde_json::Error) -> Error {
    Error::Decode(format!("unexpected JSON at column {}", error.column()))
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
