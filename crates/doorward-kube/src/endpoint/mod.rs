//! Gets, lists and watches the objects of one kind.

mod list;
mod watch;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use bytes::Bytes;
use doorward_core::KindRef;
use doorward_core::cluster::{Scope, identity};
use doorward_json::{Document, decode_text};
use doorward_schema::{Catalog, Kind};
use http::{Request, Response, header};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use self::list::FIRST_PAGE_OBJECTS;
pub use self::list::{Page, Pager};
use crate::client::{JSON, document};
use crate::{Client, Error, api_path};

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
    name: Option<Arc<str>>,
    /// The one namespace to read, if not all. RBAC may allow no more than that.
    namespace: Option<Arc<str>>,
    /// The label selector of its watches and of a reflector's lists.
    pub(crate) labels: String,
    source: Source,
    page_objects: Arc<AtomicUsize>,
    /// The time for each page of a list that waits out an overload. `None` if lists do not wait.
    page_timeout: Option<Duration>,
}

/// Where a kind's plural and scope come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    BuiltIn,
    /// They change if the kind's CRD is deleted and made anew.
    Discovery,
    /// The kind is assumed to be served.
    Caller,
}

impl Endpoint {
    /// Finds the plural and the scope of a kind.
    pub async fn discover(
        client: &Client,
        kind: &KindRef,
        metadata_only: bool,
    ) -> Result<Self, Error> {
        let (found, source) =
            match Catalog::builtin().kind(kind.group(), kind.version(), kind.kind()) {
                Some(known) => (known.clone(), Source::BuiltIn),
                None => (served(client, kind).await?, Source::Discovery),
            };
        Ok(Self { metadata_only, source, ..Self::of(client, &found) })
    }

    /// Finds a kind in whichever version of its group is served.
    pub async fn discover_any_version(
        client: &Client,
        kind: &KindRef,
        metadata_only: bool,
    ) -> Result<Self, Error> {
        let api_versions = client.api_versions().await?;
        let candidates = api_versions.iter().map(|it| KindRef::new(it, kind.kind()));
        for candidate in candidates.filter(|it| it.group() == kind.group()) {
            let found = match served(client, &candidate).await {
                Err(Error::NotServed) => continue,
                found => found?,
            };
            return Ok(Self {
                metadata_only,
                source: Source::Discovery,
                ..Self::of(client, &found)
            });
        }
        Err(Error::NotServed)
    }

    /// A cluster-scoped kind whose plural is known, or the one object of it that has `name`.
    pub fn presumed(client: &Client, kind: KindRef, plural: &str, name: Option<&str>) -> Self {
        Self {
            client: client.clone(),
            kind,
            plural: escape(plural).to_string(),
            scope: Scope::Cluster,
            metadata_only: false,
            name: name.map(Arc::from),
            namespace: None,
            labels: String::new(),
            source: Source::Caller,
            page_timeout: None,
            page_objects: Arc::new(FIRST_PAGE_OBJECTS.into()),
        }
    }

    /// The same kind, of which a reflector sees only the objects with these labels.
    pub fn with_labels(self, labels: String) -> Self {
        Self { labels, ..self }
    }

    /// The same kind, which is namespaced, in one namespace.
    #[must_use]
    pub fn namespaced(self, namespace: &str) -> Self {
        Self { scope: Scope::Namespaced, ..self.in_namespace(Some(namespace.into())) }
    }

    /// The same kind, of which lists and watches see only one namespace, if one is given.
    #[must_use]
    pub fn in_namespace(self, namespace: Option<Arc<str>>) -> Self {
        Self { namespace, ..self }
    }

    /// A kind as discovery has listed it.
    pub fn of(client: &Client, kind: &Kind) -> Self {
        let presumed = Self::presumed(
            client,
            KindRef::new(&kind.api_version(), &kind.kind),
            &kind.plural,
            None,
        );
        Self { scope: Scope::of(kind.namespaced), ..presumed }
    }

    /// Whether the kind's plural and scope can change.
    pub fn is_discovered(&self) -> bool {
        self.source == Source::Discovery
    }

    /// The same kind, on a connection of its own.
    pub(crate) fn dedicated(self) -> Self {
        Self { client: self.client.dedicated(), ..self }
    }

    /// The same kind, whose lists wait for a page that is shed, and go on from there.
    pub fn patient(&self, page_timeout: Duration) -> Self {
        Self { page_timeout: Some(page_timeout), ..self.clone() }
    }

    /// The URLs of a CRD that was made anew may still work, and give objects of another scope or kind.
    pub(crate) fn verify(&self, object: Document) -> Result<Document, Error> {
        let fits = || {
            Scope::of(!identity(&object).0.is_empty()) == self.scope
                && ["", "PartialObjectMetadata", self.kind.kind()]
                    .contains(&object.root().text_at(&["kind"]))
        };
        if self.is_discovered() && !fits() { Err(Error::Redefined) } else { Ok(object) }
    }

    /// A 404 can come from a proxy too, so only discovery shows that the kind is gone. RBAC is checked
    /// first, so a kind that was never there may be forbidden instead.
    async fn check_served(&self, error: Error) -> Error {
        if !(error.is(&[404]) || self.source == Source::Caller && error.is(&[403])) {
            return error;
        }
        served(&self.client, &self.kind).await.err().unwrap_or(error)
    }

    async fn open(&self, path: &str, accept: &str) -> Result<Response<Body>, Error> {
        let request = || Request::get(path).header(header::ACCEPT, accept);
        match self.client.open(request, Bytes::new()).await {
            Err(error) => Err(self.check_served(error).await),
            response => response,
        }
    }

    fn collection(&self, namespace: &str) -> String {
        let (api, plural) = (api_path(self.kind.api_version()), &self.plural);
        let namespace = self.namespace.as_deref().unwrap_or(namespace);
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

    /// One object, and a `resourceVersion` at which it was so. Unlike a get, this gives an absent object one.
    pub async fn list_one(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<(Option<Document>, String), Error> {
        let name = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let path = self.query(namespace, Some(&escape(&name).to_string()));
        let list =
            document(self.open(&path, self.accept(METADATA_LIST)).await?.into_body()).await?;
        let object = list.root().items_at(&["items"]).next().map(Document::copy_of);
        Ok((object, list.root().text_at(&["metadata", "resourceVersion"]).to_owned()))
    }

    /// One object. A 404 that does not name it is about its kind, or comes from a proxy.
    pub async fn get(&self, namespace: &str, name: &str) -> Result<Option<Document>, Error> {
        let path = format!("{}/{}", self.collection(namespace), escape(name));
        match self.client.bytes(&path, self.accept(METADATA)).await {
            Ok(body) => self.verify(parse(&decode_text(&body))?).map(Some),
            Err(Error::Status { code, name: absent, .. }) if code == 404 && absent == name => {
                Ok(None)
            }
            Err(error) => Err(self.check_served(error).await),
        }
    }
}

pub(crate) fn parse(object: &str) -> Result<Document, Error> {
    Document::parse_text(object).map_err(Error::decode)
}

/// serde's own message may quote the reply.
pub(crate) fn decode_error(error: serde_json::Error) -> Error {
    Error::Decode(format!("unexpected JSON at column {}", error.column()))
}
