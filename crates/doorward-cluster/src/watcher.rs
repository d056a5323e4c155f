//! Keeps one [`Cache`] current: a list, and then short watches that each have a heartbeat.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{LookupError, Shape, Store, identity};
use doorward_json::Document;
use foldhash::HashSet;
use http::StatusCode;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::time::{sleep, timeout};

use crate::Throttle;
use crate::api::{Api, ApiError, MAX_REPLY_BYTES};
use crate::cache::{Cache, Current};
use crate::endpoint::{Endpoint, parse, unreadable};
use crate::proof::{Heartbeat, Proof, Watch};

/// How long a call that should be quick may take before the link counts as dead.
const PATIENCE: Duration = Duration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(300);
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
    Watching(Box<Position>),
}

/// Where the next watch resumes.
struct Position {
    endpoint: Endpoint,
    version: String,
    proof: Proof,
}

/// The addresses of the objects that a list has stored. Each page holds the lock while it is read, so
/// one of an abandoned list cannot write over a later list.
type Listed = Arc<Mutex<HashSet<usize>>>;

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
        let listed = Listed::default();
        loop {
            let result = match &mut state {
                State::MustList => self.list(&listed).await.map(|watching| state = watching),
                State::Watching(position) => self.watch(position).await,
            };
            match result {
                Ok(()) => {
                    backoff = FIRST_BACKOFF;
                    if self.health.send_replace(Health::Watching) != Health::Watching {
                        tracing::info!(kind = %self.shape.kind, objects = self.cache.statistics().objects, "the cache is warm");
                    }
                    continue;
                }
                Err(error) if error.calls_for_a_list() && matches!(state, State::Watching(_)) => {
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
    async fn list(&self, listed: &Listed) -> Result<State, ApiError> {
        let endpoint = within(PATIENCE, Endpoint::discover(&self.api, &self.shape)).await?;
        // On a dead link this fails in seconds, where the list would hang for minutes.
        within(PATIENCE, endpoint.newest_version()).await?;
        let mut listed = Arc::clone(listed).lock_owned().await;
        listed.clear();
        let began = Instant::now();
        let store = |(cache, listed): &mut (Arc<Cache>, OwnedMutexGuard<HashSet<usize>>),
                     object: Document| {
            listed.insert(Arc::as_ptr(&cache.write().store.insert(Arc::new(object))).addr());
        };
        let list = endpoint.list("", "", (Arc::clone(&self.cache), listed), store);
        let ((_, mut listed), version) = tokio::select! {
            listed = within(LIST_TIMEOUT, list) => listed?,
            error = link_fails(&endpoint) => return Err(error),
        };
        let listed = std::mem::take(&mut *listed);
        for gone in self.cache.find(|object| !listed.contains(&Arc::as_ptr(object).addr())) {
            let (namespace, name) = identity(&gone);
            self.cache.write().store.remove(namespace, name);
        }
        self.cache.write().current = Some(Current { as_of: began, scope: endpoint.scope });
        Ok(State::Watching(Box::new(Position { endpoint, version, proof: Proof::default() })))
    }

    /// One short watch, with its heartbeat.
    async fn watch(&self, position: &mut Position) -> Result<(), ApiError> {
        let Position { endpoint, version, proof } = position;
        let length = Duration::from_secs((self.cache.max_staleness().as_secs() / 3).clamp(1, 30));
        let resumed_at = version.parse().ok();
        let heartbeat = async {
            sleep(length / 2).await;
            let sent = Instant::now();
            let newest = within(PATIENCE, endpoint.newest_version()).await?.parse().ok();
            let heartbeat = Heartbeat { sent, newest };
            if heartbeat.is_behind(resumed_at) { Err(ApiError::Rewound) } else { Ok(heartbeat) }
        };
        let (watch, heartbeat) = tokio::try_join!(
            within(length + PATIENCE, self.follow(endpoint, version, length)),
            heartbeat
        )?;
        if let Some(as_of) = proof.current_as_of(&watch, heartbeat, version.parse().ok()) {
            self.cache.write().current = Some(Current { as_of, scope: endpoint.scope });
        }
        Ok(())
    }

    /// Applies events until the server ends the watch.
    async fn follow(
        &self,
        endpoint: &Endpoint,
        version: &mut String,
        length: Duration,
    ) -> Result<Watch, ApiError> {
        let asked = Instant::now();
        let mut body = endpoint.watch(version, length.as_secs()).await?;
        let (opened, mut line) = (Instant::now(), Vec::new());
        let mut last_change = opened;
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(|error| ApiError::transport(&error))?.into_data();
            for piece in data.unwrap_or_default().split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    if self.apply(&std::mem::take(&mut line), version)? {
                        last_change = Instant::now();
                    }
                } else if line.len() > MAX_REPLY_BYTES {
                    return Err(ApiError::garbled("an endless watch event"));
                }
            }
        }
        if !line.is_empty() {
            return Err(ApiError::Transport("the watch ended within an event".to_owned()));
        }
        Ok(Watch { length, asked, opened, last_change, ended: Instant::now() })
    }

    /// Applies one event and advances `version`. Returns whether it was about an object.
    fn apply(&self, line: &[u8], version: &mut String) -> Result<bool, ApiError> {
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
        object.root().text_at(&["metadata", "resourceVersion"]).clone_into(version);
        Ok(event.r#type != "BOOKMARK")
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
