//! One short watch after another, and the heartbeats that show them to be current.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use doorward_core::cluster::CacheSpec;
use doorward_json::decode_text;
use http::StatusCode;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{sleep, sleep_until};

use crate::api::{ApiError, MAX_REPLY_BYTES};
use crate::cache::{Cache, Current};
use crate::endpoint::{Endpoint, parse, unreadable};
use crate::proof::{Heartbeat, Proof, Watch};
use crate::watcher::{PATIENCE, within};

/// The API server has no shorter timeout for a watch.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// Watches stay that short for this long after a request waited for one.
const KEEP_SHORT: Duration = Duration::from_secs(10);

/// The requests that arrive within this time share a heartbeat.
const HEARTBEAT_GAP: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

pub(crate) struct Watches<'w> {
    endpoint: &'w Endpoint,
    spec: &'w CacheSpec,
    cache: &'w Cache,
    proof: Mutex<Proof>,
    /// When the running watch's own heartbeat is due.
    next_heartbeat: watch::Sender<Option<Instant>>,
}

impl<'w> Watches<'w> {
    pub(crate) fn new(
        endpoint: &'w Endpoint,
        spec: &'w CacheSpec,
        cache: &'w Cache,
        version: &str,
    ) -> Self {
        let proof = Mutex::new(Proof::new(version.parse().ok()));
        Self { endpoint, spec, cache, proof, next_heartbeat: watch::Sender::new(None) }
    }

    /// Advances `version` until something fails. It calls `succeeded` when a watch has proved anything.
    pub(crate) async fn run(
        &self,
        version: &mut String,
        succeeded: impl FnMut(),
    ) -> Result<Infallible, ApiError> {
        tokio::select! {
            failed = self.watches(version, succeeded) => failed,
            failed = self.heartbeats() => failed,
        }
    }

    async fn watches(
        &self,
        version: &mut String,
        mut succeeded: impl FnMut(),
    ) -> Result<Infallible, ApiError> {
        let usual = Duration::from_secs((self.cache.max_staleness().as_secs() / 3).clamp(1, 30));
        let (mut wanted, began) = (self.cache.wanted(), Instant::now());
        loop {
            let is_wanted = wanted.borrow_and_update().is_some_and(|it| it.elapsed() < KEEP_SHORT);
            let length = if is_wanted { SHORTEST_WATCH } else { usual };
            let halfway = Instant::now() + length / 2;
            self.next_heartbeat.send_replace(Some(halfway));
            let watch = tokio::select! {
                watch = within(length + PATIENCE, self.follow(version, length)) => watch?,
                () = self.new_watch_is_quicker(&mut wanted, length) => continue,
            };
            self.observe(|proof| proof.watch_ended(&watch));
            if self.cache.is_current_as_of(began) {
                succeeded();
            }
            // A server that ends every watch at once must not be asked in a tight loop.
            sleep_until(halfway.into()).await;
        }
    }

    /// Ends when a request waits that the running watch would serve late, and none that it would serve soon.
    async fn new_watch_is_quicker(
        &self,
        wanted: &mut watch::Receiver<Option<Instant>>,
        length: Duration,
    ) {
        let (began, mut earlier) = (Instant::now(), *wanted.borrow());
        while wanted.changed().await.is_ok() {
            let is_awaited = earlier.is_some_and(|moment| !self.cache.is_current_as_of(moment));
            if length > SHORTEST_WATCH || began.elapsed() > length * 3 / 5 && !is_awaited {
                return;
            }
            earlier = *wanted.borrow();
        }
    }

    /// One halfway through each watch, and one whenever a request waits.
    async fn heartbeats(&self) -> Result<Infallible, ApiError> {
        let (mut wanted, mut scheduled) = (self.cache.wanted(), self.next_heartbeat.subscribe());
        let mut last_sent = None;
        loop {
            let due = (*scheduled.borrow_and_update()).filter(|due| Some(*due) > last_sent);
            let halfway = sleep_until(due.unwrap_or_else(Instant::now).into());
            let is_wanted = async { drop(wanted.wait_for(|wanted| *wanted > last_sent).await) };
            tokio::select! {
                () = halfway, if due.is_some() => {}
                () = is_wanted => {}
                _ = scheduled.changed() => continue,
            }
            let (sent, seen_before) = (Instant::now(), self.proof.lock().version());
            let gap = sleep(HEARTBEAT_GAP);
            let newest = within(PATIENCE, self.endpoint.newest_version()).await?.parse().ok();
            let heartbeat = Heartbeat { sent, newest };
            if heartbeat.is_behind(seen_before) {
                return Err(ApiError::Rewound);
            }
            self.observe(|proof| proof.heartbeat_answered(heartbeat));
            last_sent = Some(sent);
            gap.await;
        }
    }

    fn observe(&self, observation: impl FnOnce(&mut Proof) -> Option<Instant>) {
        if let Some(as_of) = observation(&mut self.proof.lock()) {
            self.cache.set_current(Current { as_of, scope: self.endpoint.scope });
        }
    }

    /// Applies events until the server ends the watch.
    async fn follow(&self, version: &mut String, length: Duration) -> Result<Watch, ApiError> {
        let asked = Instant::now();
        let mut body = self.endpoint.watch(version, length.as_secs()).await?;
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
                    self.observe(|proof| proof.version_reached(version.parse().ok()));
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
        let line = decode_text(line);
        let event: Event<'_> = serde_json::from_str(&line).map_err(unreadable)?;
        let sent = event.object.get();
        let object = parse(sent)?;
        match event.r#type {
            "ADDED" | "MODIFIED" => {
                let kept = self.spec.keep(object.root());
                self.cache.write().insert(kept, sent.len());
            }
            "DELETED" => self.cache.write().remove(&object),
            "BOOKMARK" => {}
            _ => {
                let code = object
                    .root()
                    .get("code")
                    .and_then(|code| StatusCode::from_u16(code.as_i64()?.try_into().ok()?).ok());
                return Err(ApiError::refused(code.unwrap_or(StatusCode::GONE), sent.as_bytes()));
            }
        }
        object.root().text_at(&["metadata", "resourceVersion"]).clone_into(version);
        Ok(event.r#type != "BOOKMARK")
    }
}
