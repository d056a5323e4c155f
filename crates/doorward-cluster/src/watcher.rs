//! Keeps one [`Cache`] current, and proves that it is.
//!
//! A quiet watch proves nothing: the link may be dead. So watches are short, and the cache counts as
//! current only when three things are seen together:
//!
//! 1. A consistent read, sent during the watch, succeeded. An API server that has lost etcd still
//!    ends its watches cleanly.
//! 2. The watch then ended cleanly, so everything that was sent has arrived.
//! 3. It was not still working off a backlog: it reached that read's version, or fell silent.
//!
//! The cache is then current as of the moment at which the read was *sent*, so a slow link makes
//! the cache older and never younger.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{LookupError, Shape, Store, identity};
use doorward_json::Document;
use foldhash::HashSet;
use http::StatusCode;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::Throttle;
use crate::api::{Api, ApiError, MAX_REPLY_BYTES};
use crate::cache::{Cache, Current};
use crate::endpoint::{Endpoint, parse, unreadable};

/// How long a call that should be quick may take before the link counts as dead.
const PATIENCE: Duration = Duration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(300);
/// A watch that sends nothing for this long has no backlog.
const SILENCE: Duration = Duration::from_millis(100);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// How the watch of one kind fares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Starting,
    Watching,
    Failing(LookupError),
}

pub(crate) struct Watcher {
    pub(crate) api: Api,
    pub(crate) shape: Arc<Shape>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) health: watch::Sender<Health>,
}

enum State {
    MustList,
    Watching { endpoint: Endpoint, version: String },
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Watcher {
    pub(crate) async fn run(self) {
        let (mut state, mut backoff, throttle) =
            (State::MustList, FIRST_BACKOFF, Throttle::default());
        loop {
            let result = match &mut state {
                State::MustList => self.list().await.map(|watching| state = watching),
                State::Watching { endpoint, version } => self.watch(endpoint, version).await,
            };
            match result {
                Ok(()) => {
                    backoff = FIRST_BACKOFF;
                    if self.health.send_replace(Health::Watching) != Health::Watching {
                        tracing::info!(kind = %self.shape.kind, objects = self.cache.statistics().objects, "the cache is warm");
                    }
                    continue;
                }
                // The version is too old or, after etcd was restored, too new.
                Err(error)
                    if matches!(
                        error.code(),
                        Some(StatusCode::GONE | StatusCode::GATEWAY_TIMEOUT)
                    ) && matches!(state, State::Watching { .. }) =>
                {
                    tracing::info!(kind = %self.shape.kind, %error, "the watch cannot resume, so the kind is listed again");
                    state = State::MustList;
                }
                Err(error) => {
                    if matches!(error, ApiError::Garbled(_))
                        || error.code() == Some(StatusCode::NOT_FOUND)
                    {
                        state = State::MustList;
                        self.forget();
                    }
                    self.report(error.into(), &throttle);
                }
            }
            sleep(backoff).await;
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
    }

    fn report(&self, error: LookupError, throttle: &Throttle) {
        if let Some(suppressed) = throttle.admit("") {
            tracing::warn!(kind = %self.shape.kind, %error, suppressed, "cannot watch; lookups of this kind go live once its cache is stale");
        }
        self.health.send_replace(Health::Failing(error));
    }

    fn forget(&self) {
        let mut contents = self.cache.write();
        contents.current = None;
        contents.store = Store::new(&self.shape.indexes);
    }

    /// Updates the store in place, so a relist neither empties the cache nor doubles its memory.
    async fn list(&self) -> Result<State, ApiError> {
        let endpoint = within(PATIENCE, Endpoint::discover(&self.api, &self.shape)).await?;
        // On a dead link this fails in seconds, where the list would hang for minutes.
        within(PATIENCE, endpoint.newest_version()).await?;
        let began = Instant::now();
        let store = |(cache, listed): &mut (Arc<Cache>, HashSet<usize>), object: Document| {
            listed.insert(Arc::as_ptr(&cache.write().store.insert(Arc::new(object))).addr());
        };
        let list = endpoint.list("", "", (Arc::clone(&self.cache), HashSet::default()), store);
        let ((_, listed), version) = tokio::select! {
            listed = within(LIST_TIMEOUT, list) => listed?,
            error = link_fails(&endpoint) => return Err(error),
        };
        for gone in self.cache.find(|object| !listed.contains(&Arc::as_ptr(object).addr())) {
            let (namespace, name) = identity(&gone);
            self.cache.write().store.remove(namespace, name);
        }
        self.cache.write().current = Some(Current { as_of: began, scope: endpoint.scope });
        Ok(State::Watching { endpoint, version })
    }

    /// One short watch, with its heartbeat.
    async fn watch(&self, endpoint: &Endpoint, version: &mut String) -> Result<(), ApiError> {
        let length = Duration::from_secs((self.cache.max_staleness().as_secs() / 3).clamp(1, 30));
        let began = Instant::now();
        let heartbeat = async {
            sleep(length / 2).await;
            let sent = Instant::now();
            within(PATIENCE, endpoint.newest_version()).await.map(|newest| (sent, newest))
        };
        let (last_silence, (sent, newest)) = tokio::try_join!(
            within(length + PATIENCE, self.follow(endpoint, version, length)),
            heartbeat
        )?;
        let reached = version
            .parse::<u64>()
            .is_ok_and(|ours| newest.parse().is_ok_and(|newest| ours >= newest));
        // A server that shuts down ends its watches early, and just as cleanly.
        let fell_silent =
            began.elapsed() >= length && last_silence.is_some_and(|ended| ended >= sent + SILENCE);
        if reached || fell_silent {
            self.cache.write().current =
                Some(Current { as_of: sent.min(began + length), scope: endpoint.scope });
        }
        Ok(())
    }

    /// Applies events until the server ends the watch. Returns when it last broke a silence.
    async fn follow(
        &self,
        endpoint: &Endpoint,
        version: &mut String,
        length: Duration,
    ) -> Result<Option<Instant>, ApiError> {
        let mut waiting_since = Instant::now();
        let mut body = endpoint.watch(version, length.as_secs()).await?;
        let (mut line, mut last_silence) = (Vec::new(), None);
        loop {
            let frame =
                body.frame().await.transpose().map_err(|error| ApiError::transport(&error))?;
            if waiting_since.elapsed() >= SILENCE {
                last_silence = Some(Instant::now());
            }
            let Some(frame) = frame else { return Ok(last_silence.filter(|_| line.is_empty())) };
            for piece in
                frame.into_data().unwrap_or_default().split_inclusive(|&byte| byte == b'\n')
            {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    *version = self.apply(&std::mem::take(&mut line))?;
                } else if line.len() > MAX_REPLY_BYTES {
                    return Err(ApiError::garbled("an endless watch event"));
                }
            }
            waiting_since = Instant::now();
        }
    }

    /// Applies one event, and returns its version.
    fn apply(&self, line: &[u8]) -> Result<String, ApiError> {
        let event: Event<'_> = serde_json::from_slice(line).map_err(unreadable)?;
        let object = parse(event.object.get())?;
        match event.r#type {
            "ADDED" | "MODIFIED" => {
                let kept = Arc::new(self.shape.keep(object.root()));
                self.cache.write().store.insert(kept);
            }
            "DELETED" => {
                let (namespace, name) = identity(&object);
                self.cache.write().store.remove(namespace, name);
            }
            "BOOKMARK" => {}
            _ => {
                let code = object
                    .root()
                    .get("code")
                    .and_then(|code| StatusCode::from_u16(code.as_i64()?.try_into().ok()?).ok());
                return Err(ApiError::refused(
                    code.unwrap_or(StatusCode::GONE),
                    event.object.get().as_bytes(),
                ));
            }
        }
        Ok(object.root().text_at(&["metadata", "resourceVersion"]).to_owned())
    }
}

/// Ends only if the link dies, which a long list would otherwise take minutes to notice.
async fn link_fails(endpoint: &Endpoint) -> ApiError {
    loop {
        sleep(PATIENCE).await;
        if let Err(error) = within(2 * PATIENCE, endpoint.newest_version()).await {
            return error;
        }
    }
}

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    timeout(limit, call)
        .await
        .unwrap_or_else(|_| Err(ApiError::Transport(format!("no answer in {} s", limit.as_secs()))))
}
