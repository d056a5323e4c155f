//! The schemas of a cluster's kinds, from its OpenAPI documents.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::KindRef;
use doorward_core::cluster::{LookupError, Reading};
use doorward_core::names::is_subdomain;
use doorward_json::Document;
use doorward_kube::{Client, Error, jittered};
use doorward_schema::{Catalog, Schema};
use foldhash::HashMap;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::batcher::{MAX_IN_FLIGHT, ReadBatcher};

/// How long a read that no request waits for may take.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Built-in kinds change only with the API server's binary, so theirs are read this seldom.
const BUILT_IN_REFRESH: Duration = Duration::from_secs(10);

/// The API server publishes a new CRD's schema about a second after it serves the kind.
const PUBLICATION_POLL: Duration = Duration::from_millis(100);

/// A kind that has had no schema for this long is taken to have none.
const PUBLICATION_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Schemas {
    client: Client,
    max_staleness: Duration,
    known: Mutex<HashMap<KindRef, CachedSchema>>,
    reads: ReadBatcher<KindRef, Published>,
    /// Until when the API server has asked for a pause. Only reads that a request waits for ignore it.
    paused_until: Mutex<Instant>,
}

struct CachedSchema {
    published: Published,
    etag: Option<HeaderValue>,
    /// When the read that returned this was sent.
    as_of: Instant,
    /// When a refresh last began.
    refreshed: Instant,
    is_built_in: bool,
}

#[derive(Clone)]
enum Published {
    Yes(Schema),
    NotSince(Instant),
}

impl Schemas {
    /// Without `max_staleness`, a schema is still kept for a moment, as a command reviews many objects.
    pub(crate) fn new(client: Client, max_staleness: Option<Duration>) -> Arc<Self> {
        let max_staleness = max_staleness.unwrap_or(BUILT_IN_REFRESH);
        let (known, reads) = (Mutex::default(), ReadBatcher::new(MAX_IN_FLIGHT));
        let (client, paused_until) = (client.throttled(), Mutex::new(Instant::now()));
        Arc::new(Self { client, max_staleness, known, reads, paused_until })
    }

    /// Polls a custom resource's schema, so that no request waits for it or notices a short outage.
    pub(crate) fn spawn_poller(
        self: &Arc<Self>,
        [group, version, plural]: [&str; 3],
    ) -> Option<AbortOnDropHandle<()>> {
        let is_custom = Catalog::builtin().resource(group, version, plural).is_none();
        if !(is_custom && is_subdomain(group) && is_subdomain(version)) {
            return None;
        }
        let (schemas, api_version, plural) =
            (Arc::clone(self), format!("{group}/{version}"), plural.to_owned());
        Some(AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                if let Some(kind) = schemas.kind_of(&api_version, &plural).await {
                    while matches!(schemas.refresh(&kind).await, Ok(Ok(Published::Yes(_)))) {
                        schemas.until_next_poll().await;
                    }
                }
                schemas.until_next_poll().await;
            }
        })))
    }

    async fn until_next_poll(&self) {
        let asked = self.paused_until.lock().saturating_duration_since(Instant::now());
        sleep(jittered(asked.max(self.max_staleness / 3))).await;
    }

    fn note_pause(&self, error: &Error) {
        if let Some(pause) = error.retry_after() {
            *self.paused_until.lock() = Instant::now() + pause;
        }
    }

    async fn kind_of(&self, api_version: &str, plural: &str) -> Option<KindRef> {
        let kinds =
            self.client.kinds(api_version, &[]).await.inspect_err(|it| self.note_pause(it)).ok()?;
        Some(KindRef::new(api_version, &kinds.iter().find(|kind| kind.plural == plural)?.kind))
    }

    /// A custom kind's schema is used only within the bound. Requests that use an old one refresh it.
    pub(crate) fn read(self: &Arc<Self>, kind: &KindRef) -> Reading<Schema> {
        let (mut known, now) = (self.known.lock(), Instant::now());
        let Some(known) = known.get_mut(kind) else { return Reading::MustFetch };
        if !known.is_built_in && now - known.as_of >= self.max_staleness {
            return Reading::MustFetch;
        }
        let interval = if known.is_built_in { BUILT_IN_REFRESH } else { self.max_staleness / 2 };
        if now - known.refreshed > interval && now >= *self.paused_until.lock() {
            known.refreshed = now;
            self.refresh(kind);
        }
        match &known.published {
            Published::Yes(schema) => Reading::Cached(schema.clone()),
            Published::NotSince(since) if now - *since < PUBLICATION_TIME => Reading::MustFetch,
            Published::NotSince(_) => Reading::Exact(Err(LookupError::NoSchema)),
        }
    }

    pub(crate) async fn fetch(
        self: &Arc<Self>,
        kind: &KindRef,
        until: Instant,
    ) -> Result<Schema, LookupError> {
        let left = until.saturating_duration_since(Instant::now());
        if let Some(table) = built_in(kind) {
            // The engine can do without it, so it keeps half the time, and later requests do not wait.
            let read = timeout_at((until - left / 2).into(), self.refresh(kind)).await;
            let fallback = || CachedSchema::new(Published::Yes(table.clone()), kind);
            self.known.lock().entry(kind.clone()).or_insert_with(fallback);
            let published = read.map_err(|_| LookupError::TimedOut)?.map_err(Error::decode)??;
            return Ok(published.schema().unwrap_or(table));
        }
        loop {
            // As a task, a slow read still serves the client's next attempt.
            match self.refresh(kind).await.map_err(Error::decode)?? {
                Published::Yes(schema) => return Ok(schema),
                Published::NotSince(since) if since.elapsed() >= PUBLICATION_TIME => {
                    return Err(LookupError::NoSchema);
                }
                Published::NotSince(_) if Instant::now() < until - left / 4 => {
                    sleep(PUBLICATION_POLL).await
                }
                Published::NotSince(_) => {
                    let reason = "the API server has not published it yet";
                    return Err(LookupError::Unreachable(reason.into()));
                }
            }
        }
    }

    fn refresh(self: &Arc<Self>, kind: &KindRef) -> JoinHandle<Result<Published, LookupError>> {
        let (schemas, kind) = (Arc::clone(self), kind.clone());
        tokio::spawn(async move {
            let download = Arc::clone(&schemas).download(kind.clone());
            let shared = schemas.reads.share(kind, Instant::now() + READ_TIMEOUT, download);
            timeout(READ_TIMEOUT, shared).await.unwrap_or(Err(LookupError::TimedOut))
        })
    }

    async fn download(self: Arc<Self>, kind: KindRef) -> Result<Published, LookupError> {
        let sent = Instant::now();
        let last = self.known.lock().get(&kind).map(|it| (it.published.clone(), it.etag.clone()));
        let (last, last_etag) = last.unwrap_or((Published::NotSince(sent), None));
        let response = self.client.openapi(kind.api_version(), last_etag.as_ref()).await;
        let (schema, etag) = match response.inspect_err(|error| self.note_pause(error)) {
            Ok(Some((body, etag))) => {
                let kind = kind.clone();
                let extract = move |document: Document| {
                    Schema::from_openapi(document.root(), kind.group(), kind.version(), kind.kind())
                };
                let parsed = spawn_blocking(move || Document::parse(&body).map(extract)).await;
                (parsed.map_err(Error::decode)?.map_err(Error::decode)?, etag)
            }
            Ok(None) => (last.schema(), last_etag),
            Err(error) if error.is(&[404]) => (None, None),
            Err(error) => return Err(error.into()),
        };
        let published = match (schema.or_else(|| built_in(&kind)), last) {
            (Some(schema), _) => Published::Yes(schema),
            (None, Published::Yes(_)) => Published::NotSince(sent),
            (None, unpublished) => unpublished,
        };
        let mut known = self.known.lock();
        if known.get(&kind).is_none_or(|other| other.is_built_in || other.as_of <= sent) {
            let new =
                CachedSchema { etag, as_of: sent, ..CachedSchema::new(published.clone(), &kind) };
            known.insert(kind, new);
        }
        Ok(published)
    }
}

impl CachedSchema {
    fn new(published: Published, kind: &KindRef) -> Self {
        let (now, is_built_in) = (Instant::now(), built_in(kind).is_some());
        Self { published, etag: None, as_of: now, refreshed: now, is_built_in }
    }
}

impl Published {
    fn schema(&self) -> Option<Schema> {
        if let Self::Yes(schema) = self { Some(schema.clone()) } else { None }
    }
}

fn built_in(kind: &KindRef) -> Option<Schema> {
    Catalog::builtin().schema(kind.group(), kind.version(), kind.kind())
}
