//! How a cluster's kinds merge, from its OpenAPI documents.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::KindRef;
use doorward_core::cluster::LookupError;
use doorward_json::Document;
use doorward_schema::{Catalog, Schema};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::api::{Api, ApiError, JSON};
use crate::endpoint::api_path;
use crate::flights::Flights;

/// A schema is read again, behind the requests that use it, once it is this old.
const REFRESH_AFTER: Duration = Duration::from_secs(30);

/// How long a request waits for the cluster's schema of a kind that is also in the built-in table.
const BUILT_IN_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Schemas {
    api: Api,
    known: Mutex<HashMap<KindRef, (Schema, Instant)>>,
    flights: Flights<KindRef, Schema>,
}

impl Schemas {
    pub(crate) fn new(api: Api) -> Arc<Self> {
        Arc::new(Self { api, known: Mutex::default(), flights: Flights::default() })
    }

    /// The schema that was last read. An outage does not take it away.
    pub(crate) fn get(self: &Arc<Self>, kind: &KindRef) -> Option<Schema> {
        let mut known = self.known.lock();
        let (schema, read_at) = known.get_mut(kind)?;
        if read_at.elapsed() > REFRESH_AFTER {
            *read_at = Instant::now();
            self.refresh(kind);
        }
        Some(schema.clone())
    }

    pub(crate) async fn fetch(self: &Arc<Self>, kind: &KindRef) -> Result<Schema, LookupError> {
        let Some(built_in) = Catalog::builtin().schema(kind.group(), kind.version(), kind.kind())
        else {
            return Arc::clone(self).download(kind.clone()).await;
        };
        drop(tokio::time::timeout(BUILT_IN_PATIENCE, self.refresh(kind)).await);
        Ok(self.known.lock().entry(kind.clone()).or_insert((built_in, Instant::now())).0.clone())
    }

    fn refresh(self: &Arc<Self>, kind: &KindRef) -> tokio::task::JoinHandle<()> {
        let download = tokio::time::timeout(REFRESH_AFTER, Arc::clone(self).download(kind.clone()));
        tokio::spawn(async { drop(download.await) })
    }

    async fn download(self: Arc<Self>, kind: KindRef) -> Result<Schema, LookupError> {
        let until = Instant::now() + REFRESH_AFTER;
        let schema =
            self.flights.share(kind.clone(), until, read(self.api.clone(), kind.clone())).await?;
        self.known.lock().insert(kind, (schema.clone(), Instant::now()));
        Ok(schema)
    }
}

async fn read(api: Api, kind: KindRef) -> Result<Schema, LookupError> {
    let unpublished = || LookupError::Unreachable("the API server has not published it yet".into());
    let body = match api
        .get(&format!("/openapi/v3{}", api_path(kind.api_version())), JSON)
        .await
        .map_err(LookupError::from)
    {
        Err(LookupError::NotServed) => return Err(unpublished()),
        body => body?,
    };
    let extract = move || {
        Document::parse(&body).map(|document| {
            Schema::from_openapi(document.root(), kind.group(), kind.version(), kind.kind())
        })
    };
    tokio::task::spawn_blocking(extract)
        .await
        .map_err(ApiError::garbled)?
        .map_err(ApiError::garbled)?
        .ok_or_else(unpublished)
}
