//! The live reads of one kind.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{
    CacheSpec, LookupError, Objects, Query, Scope, Select, Store, Unindexed, api_resource,
};
use doorward_json::Document;
use doorward_kube::{Client, Discovery, Endpoint, Error};
use doorward_schema::split_api_version;
use parking_lot::Mutex;

/// A custom kind's plural and scope are looked up again after this long. Most changes to them show
/// at once, as an error or in the objects that are read.
const REDISCOVERY: Duration = Duration::from_secs(1);

/// A call to the API server. All `by` lookups of a kind share one `Indexed` list.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum LiveRead {
    Get { namespace: String, name: String },
    List { namespace: String, selector: String },
    Indexed,
}

/// What a [`LiveRead`] found.
pub(crate) struct Found {
    pub(crate) store: Store,
    pub(crate) scope: Scope,
    /// For discovery, each `apiVersion` that is down.
    unavailable: Vec<String>,
}

pub(crate) struct LiveReader {
    client: Client,
    spec: Arc<CacheSpec>,
    /// With the time at which it was looked up.
    endpoint: Mutex<Option<(Arc<Endpoint>, Instant)>>,
    /// What the indexes left out of the last whole list.
    pub(crate) unindexed: Mutex<Vec<Unindexed>>,
}

impl LiveRead {
    pub(crate) fn of(query: &Query<'_>) -> Self {
        let namespace = query.namespace.to_string();
        match &query.select {
            _ if query.kind.is_discovery() => Self::Indexed,
            Select::Name(name) => Self::Get { namespace, name: name.to_string() },
            Select::Labels(selector) => Self::List { namespace, selector: selector.to_string() },
            Select::Key(..) => Self::Indexed,
        }
    }
}

impl LiveReader {
    pub(crate) fn new(client: &Client, spec: Arc<CacheSpec>) -> Self {
        let (endpoint, unindexed) = Default::default();
        Self { client: client.throttled(), spec, endpoint, unindexed }
    }

    pub(crate) async fn perform(&self, read: &LiveRead) -> Result<Found, Error> {
        let found = if self.spec.kind.is_discovery() {
            self.api_resources().await?
        } else {
            self.objects(read).await?
        };
        if *read == LiveRead::Indexed {
            *self.unindexed.lock() = found.store.unindexed().collect();
        }
        Ok(found)
    }

    /// Has the next read look up the kind's plural and scope again.
    pub(crate) fn forget_endpoint(&self) {
        *self.endpoint.lock() = None;
    }

    async fn objects(&self, read: &LiveRead) -> Result<Found, Error> {
        let (known, now) = (self.endpoint.lock().clone(), Instant::now());
        if let Some((endpoint, as_of)) = known
            && (!endpoint.is_discovered() || now - as_of < REDISCOVERY)
        {
            match self.read(&endpoint, read).await {
                Err(error) if error.calls_for_discovery() && endpoint.is_discovered() => {}
                result => return result,
            }
        }
        let kind = &self.spec.kind;
        let endpoint = Endpoint::discover(&self.client, kind, self.spec.is_metadata_only()).await?;
        let endpoint = Arc::new(endpoint.in_namespace(self.spec.namespace.clone()));
        *self.endpoint.lock() = Some((Arc::clone(&endpoint), now));
        self.read(&endpoint, read).await
    }

    async fn read(&self, endpoint: &Endpoint, read: &LiveRead) -> Result<Found, Error> {
        let store = Store::new(if *read == LiveRead::Indexed { &self.spec.indexes } else { &[] });
        let add = |(store, spec): &mut (Store, Arc<CacheSpec>), object: Document, _| {
            store.insert(Arc::new(spec.keep(object.root())));
        };
        let mut found = (store, Arc::clone(&self.spec));
        match read {
            // `Store::select` reports the missing namespace.
            LiveRead::Get { namespace, .. }
                if namespace.is_empty() && endpoint.scope == Scope::Namespaced => {}
            LiveRead::Get { namespace, name } => {
                if let Some(object) = endpoint.get(namespace, name).await? {
                    add(&mut found, object, 0);
                }
            }
            LiveRead::List { namespace, selector } => {
                (found, _) = endpoint.list(namespace, selector, found, add).await?
            }
            LiveRead::Indexed => (found, _) = endpoint.list("", "", found, add).await?,
        }
        Ok(Found { store: found.0, scope: endpoint.scope, unavailable: Vec::new() })
    }

    async fn api_resources(&self) -> Result<Found, Error> {
        let Discovery { kinds, unavailable } = self.client.all_kinds().await?;
        let mut store = Store::new(&self.spec.indexes);
        kinds.iter().for_each(|kind| _ = store.insert(Arc::new(api_resource(kind))));
        Ok(Found { store, scope: Scope::Cluster, unavailable })
    }
}

impl Found {
    pub(crate) fn select(&self, query: &Query<'_>) -> Result<Objects, LookupError> {
        let objects = self.store.select(query, self.scope)?;
        match self.unavailable.iter().find(|it| concerns(it, &query.select, &objects)) {
            Some(down) => {
                Err(LookupError::Unreachable(format!("the API {down} is unavailable").into()))
            }
            None => Ok(objects),
        }
    }
}

/// Whether an API that is down leaves in doubt the resources that were `found`. A key that others have
/// is taken to be theirs.
fn concerns(api_version: &str, select: &Select<'_>, found: &Objects) -> bool {
    let (group, version) = split_api_version(api_version);
    let is_from_it = |resource: &Arc<Document>| {
        resource.root().text_at(&["group"]) == group
            && resource.root().text_at(&["version"]) == version
    };
    match select {
        Select::Labels(_) => true,
        _ if !found.is_empty() => found.iter().any(is_from_it),
        Select::Name(name) => name.split_once('.').map_or("", |(_, group)| group) == group,
        Select::Key(..) => true,
    }
}
