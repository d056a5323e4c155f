//! One short watch after another, and the heartbeats that check freshness.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use doorward_json::decode_text;
use http::StatusCode;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{sleep, sleep_until};

use super::freshness::{FreshnessCheck, Heartbeat, Watch};
use super::{CALL_TIMEOUT, Reflector, Store};
use crate::client::{MAX_REPLY_BYTES, within};
use crate::endpoint::{decode_error, parse};
use crate::{Endpoint, Error};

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

pub(super) struct Watches<'w, S> {
    reflector: &'w Reflector<S>,
    store: &'w S,
    endpoint: &'w Endpoint,
    check: Mutex<FreshnessCheck>,
    /// When the running watch's own heartbeat is due.
    next_heartbeat: watch::Sender<Option<Instant>>,
}

impl<'w, S: Store> Watches<'w, S> {
    pub(super) fn new(reflector: &'w Reflector<S>, endpoint: &'w Endpoint, version: &str) -> Self {
        let store = &*reflector.store;
        let check = Mutex::new(FreshnessCheck::new(version.parse().ok()));
        Self { reflector, store, endpoint, check, next_heartbeat: watch::Sender::new(None) }
    }

    /// Advances `version` until something fails. Calls `succeeded` when the store has become current.
    pub(super) async fn run(
        &self,
        version: &mut String,
        succeeded: impl FnMut(),
    ) -> Result<Infallible, Error> {
        tokio::select! {
            failed = self.watches(version, succeeded) => failed,
            failed = self.heartbeats() => failed,
        }
    }

    async fn watches(
        &self,
        version: &mut String,
        mut succeeded: impl FnMut(),
    ) -> Result<Infallible, Error> {
        let (mut wanted, began) = (self.reflector.wanted.subscribe(), Instant::now());
        loop {
            let is_wanted = wanted.borrow_and_update().is_some_and(|it| it.elapsed() < KEEP_SHORT);
            let length = if is_wanted { SHORTEST_WATCH } else { self.reflector.watch_length };
            let halfway = Instant::now() + length / 2;
            self.next_heartbeat.send_replace(Some(halfway));
            let watch = tokio::select! {
                watch = self.follow(version, length) => watch?,
                () = self.should_restart(&mut wanted, length) => continue,
            };
            self.observe(|check| check.watch_ended(&watch));
            if self.store.is_current_as_of(began) {
                succeeded();
            }
            // A server that ends every watch at once must not be called in a tight loop.
            sleep_until(halfway.into()).await;
        }
    }

    /// Ends when a request waits that the running watch would serve late, and none that it would serve soon.
    async fn should_restart(
        &self,
        wanted: &mut watch::Receiver<Option<Instant>>,
        length: Duration,
    ) {
        let (began, mut earlier) = (Instant::now(), *wanted.borrow());
        while wanted.changed().await.is_ok() {
            let is_awaited = earlier.is_some_and(|moment| !self.store.is_current_as_of(moment));
            if length > SHORTEST_WATCH || began.elapsed() > length * 3 / 5 && !is_awaited {
                return;
            }
            earlier = *wanted.borrow();
        }
    }

    /// One halfway through each watch, and one whenever a request waits.
    async fn heartbeats(&self) -> Result<Infallible, Error> {
        let mut wanted = self.reflector.wanted.subscribe();
        let mut scheduled = self.next_heartbeat.subscribe();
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
            let (sent, seen_before) = (Instant::now(), self.check.lock().version);
            let gap = sleep(HEARTBEAT_GAP);
            let newest = within(CALL_TIMEOUT, self.endpoint.newest_version()).await?.parse().ok();
            let heartbeat = Heartbeat { sent, newest };
            if heartbeat.is_behind(seen_before) {
                return Err(Error::Rewound);
            }
            self.observe(|check| check.heartbeat_answered(heartbeat));
            last_sent = Some(sent);
            gap.await;
        }
    }

    fn observe(&self, observation: impl FnOnce(&mut FreshnessCheck) -> Option<Instant>) {
        if let Some(as_of) = observation(&mut self.check.lock()) {
            self.store.set_current(as_of, self.endpoint.scope);
        }
    }

    /// Applies events until the server ends the watch.
    pub(super) async fn follow(
        &self,
        version: &mut String,
        length: Duration,
    ) -> Result<Watch, Error> {
        within(length + CALL_TIMEOUT, self.read_events(version, length)).await
    }

    async fn read_events(&self, version: &mut String, length: Duration) -> Result<Watch, Error> {
        let requested = Instant::now();
        let mut body = self.endpoint.watch(version, length.as_secs()).await?;
        let (opened, mut line) = (Instant::now(), Vec::new());
        let mut last_change = opened;
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(|error| Error::transport(&error))?.into_data();
            for piece in data.unwrap_or_default().split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    if self.apply(&std::mem::take(&mut line), version)? {
                        last_change = Instant::now();
                    }
                    self.observe(|check| check.version_reached(version.parse().ok()));
                } else if line.len() > MAX_REPLY_BYTES {
                    return Err(Error::decode("an endless watch event"));
                }
            }
        }
        if !line.is_empty() {
            return Err(Error::Transport("the watch ended within an event".to_owned()));
        }
        Ok(Watch { length, requested, opened, last_change, ended: Instant::now() })
    }

    /// Applies one event and advances `version`. Returns whether it was about an object.
    fn apply(&self, line: &[u8], version: &mut String) -> Result<bool, Error> {
        let line = decode_text(line);
        let event: Event<'_> = serde_json::from_str(&line).map_err(decode_error)?;
        let sent = event.object.get();
        let object = parse(sent)?;
        let reached = object.root().text_at(&["metadata", "resourceVersion"]).to_owned();
        match event.r#type {
            "ADDED" | "MODIFIED" => _ = self.store.insert(object, sent.len()),
            "DELETED" => self.store.remove(&object),
            "BOOKMARK" => {}
            _ => {
                let code = object.root().get("code").and_then(|code| code.as_i64());
                let code = code.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
                return Err(Error::status(code.unwrap_or(StatusCode::GONE), None, sent.as_bytes()));
            }
        }
        *version = reached;
        Ok(event.r#type != "BOOKMARK")
    }
}
