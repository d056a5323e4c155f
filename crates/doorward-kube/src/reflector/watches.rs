//! One short watch after another, and the heartbeats that check freshness.
//!
//! Versions are reused after etcd is restored, so a watch that resumes cannot tell whether its version
//! still means the same. Watches therefore go on only while the API server has been seen to stay up.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, sleep_until};

use super::events::{Progress, follow};
use super::freshness::{BOOKMARK_WATCH, FreshnessCheck, Storage};
use super::{CALL_TIMEOUT, Reflector, Store};
use crate::client::within;
use crate::transport::ConnectionId;
use crate::{Backoff, Endpoint, Error};

/// The API server has no shorter timeout for a watch.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// Watches stay that short for this long after a request waited for one.
const KEEP_SHORT: Duration = Duration::from_secs(10);

/// The requests that arrive within this time share a heartbeat.
const HEARTBEAT_GAP: Duration = Duration::from_millis(50);

/// No API server restarts in less time.
const SHORTEST_RESTART: Duration = Duration::from_secs(1);

/// A server that has refused a call for this long is left, in the hope of reaching another.
const MAX_REFUSED: Duration = Duration::from_secs(60);

const INTERRUPTED: Error = Error::CannotResume("the API server may have restarted");

pub(super) struct Watches<'w, S> {
    reflector: &'w Reflector<S>,
    store: &'w S,
    endpoint: &'w Endpoint,
    state: Mutex<State>,
    /// When the running watch's own heartbeat is due. It is also sent when a watch ends.
    next_heartbeat: watch::Sender<Option<Instant>>,
}

struct State {
    check: FreshnessCheck,
    /// As of when the store is current, if a watch has shown that.
    as_of: Option<Instant>,
    last_failure: Option<Instant>,
}

/// The calls that the API server has refused since it last served one.
#[derive(Default)]
struct Refusals {
    since: Option<Instant>,
    backoff: Backoff,
}

impl<'w, S: Store> Watches<'w, S> {
    pub(super) fn new(
        reflector: &'w Reflector<S>,
        endpoint: &'w Endpoint,
        check: FreshnessCheck,
    ) -> Self {
        let state = Mutex::new(State { check, as_of: None, last_failure: None });
        let next_heartbeat = watch::Sender::new(None);
        Self { reflector, store: &reflector.store, endpoint, state, next_heartbeat }
    }

    /// Follows the kind from a list's `version`, until it must be listed again.
    pub(super) async fn run(&self, version: String, connection: ConnectionId) -> Error {
        let Err(error) = tokio::select! {
            failed = self.watches(version, connection) => failed,
            failed = self.heartbeats() => failed,
            never = self.probe_storage() => never,
        };
        error
    }

    pub(super) fn storage(&self) -> Storage {
        self.state.lock().check.storage
    }

    pub(super) fn has_been_current(&self) -> bool {
        self.state.lock().as_of.is_some()
    }

    async fn watches(
        &self,
        mut version: String,
        mut connection: ConnectionId,
    ) -> Result<Infallible, Error> {
        let (mut wanted, mut refusals) = (self.reflector.wanted.subscribe(), Refusals::default());
        let mut watched_until = Instant::now();
        loop {
            let is_wanted = wanted.borrow_and_update().is_some_and(|it| it.elapsed() < KEEP_SHORT);
            let needs_bookmark = self.state.lock().check.needs_bookmark(connection);
            self.store.set_checks_slow(needs_bookmark);
            let length = if is_wanted { SHORTEST_WATCH } else { self.reflector.watch_length };
            let length = if needs_bookmark { length.max(BOOKMARK_WATCH) } else { length };
            let halfway = Instant::now() + length / 2;
            self.next_heartbeat.send_replace(Some(halfway));
            let observe = |progress| {
                match progress {
                    Progress::Opened(new) => {
                        if new != connection && watched_until.elapsed() > SHORTEST_RESTART {
                            return Err(INTERRUPTED);
                        }
                        (connection, watched_until) = (new, Instant::now() + length);
                    }
                    Progress::Changed(version) => self.observe(|it| it.version_reached(version)),
                    Progress::Bookmark(version) => self.observe(|it| it.bookmark_reached(version)),
                }
                Ok(())
            };
            let watch = tokio::select! {
                watch = follow((self.endpoint, self.store), &mut version, length, observe) => watch,
                () = self.should_restart(&mut wanted, length), if !needs_bookmark => continue,
            };
            let watch = match watch {
                Ok(watch) => watch,
                Err(error) => {
                    self.next_heartbeat.send_replace(None);
                    self.wait_out(error, &mut refusals).await?;
                    continue;
                }
            };
            refusals = Refusals::default();
            // A process that was suspended finds the end of its watch before the timeout.
            if watch.was_cut_short() || watched_until.elapsed() > CALL_TIMEOUT {
                return Err(INTERRUPTED);
            }
            watched_until = watched_until.min(watch.ended);
            if self.state.lock().check.shows_lagging_server(&watch) {
                return Err(Error::CannotResume("its API server is behind another"));
            }
            self.observe(|check| check.watch_ended(&watch));
            let State { as_of, last_failure, .. } = *self.state.lock();
            if as_of > last_failure {
                self.store.report(Ok(()));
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

    /// One halfway through each watch, and one whenever a request waits. The kind's version is read
    /// between them, so that even over HTTP/1.1 it comes by their connection.
    async fn heartbeats(&self) -> Result<Infallible, Error> {
        let mut wanted = self.reflector.wanted.subscribe();
        let mut scheduled = self.next_heartbeat.subscribe();
        let (mut last_sent, mut refusals) = (None, Refusals::default());
        loop {
            let due = (*scheduled.borrow_and_update()).filter(|due| Some(*due) > last_sent);
            let needs_kind_version = self.state.lock().check.needs_kind_version();
            let result = if needs_kind_version {
                self.read_kind_version().await
            } else {
                let halfway = sleep_until(due.unwrap_or_else(Instant::now).into());
                let is_wanted = async { drop(wanted.wait_for(|wanted| *wanted > last_sent).await) };
                tokio::select! {
                    () = halfway, if due.is_some() => {}
                    () = is_wanted => {}
                    _ = scheduled.changed() => continue,
                }
                self.heartbeat().await.map(|sent| last_sent = Some(sent))
            };
            match result {
                Ok(()) => refusals = Refusals::default(),
                Err(error) => self.wait_out(error, &mut refusals).await?,
            }
        }
    }

    /// Returns when it was sent.
    async fn heartbeat(&self) -> Result<Instant, Error> {
        let (seen_before, gap) = (self.state.lock().check.version, sleep(HEARTBEAT_GAP));
        let heartbeat = within(CALL_TIMEOUT, self.endpoint.heartbeat()).await?;
        if heartbeat.is_behind(seen_before) {
            return Err(Error::CannotResume(
                "the cluster's history has gone back, as when etcd is restored",
            ));
        }
        self.observe(|check| check.heartbeat_answered(heartbeat));
        gap.await;
        Ok(heartbeat.sent)
    }

    async fn read_kind_version(&self) -> Result<(), Error> {
        let version = within(CALL_TIMEOUT, self.endpoint.kind_version()).await?;
        self.observe(|check| check.kind_version_read(version));
        Ok(())
    }

    /// Finds out whether the API server has a watch cache for the kind, and then never ends.
    async fn probe_storage(&self) -> Result<Infallible, Error> {
        let mut backoff = Backoff::new(CALL_TIMEOUT, MAX_REFUSED);
        while self.storage() == Storage::Unknown {
            match within(CALL_TIMEOUT, self.endpoint.has_watch_cache()).await {
                Ok(is_cached) => self.state.lock().check.storage_probed(is_cached),
                Err(error) => sleep(backoff.next(&error)).await,
            }
        }
        std::future::pending().await
    }

    /// Waits before a refused call is made again. Any other error is returned.
    async fn wait_out(&self, error: Error, refusals: &mut Refusals) -> Result<(), Error> {
        let is_first = refusals.since.is_none();
        if !error.is_declined()
            || refusals.since.get_or_insert_with(Instant::now).elapsed() > MAX_REFUSED
        {
            return Err(error);
        }
        let wait = sleep(refusals.backoff.next(&error));
        // A report sends lookups to the API server, which is the last thing that a busy one needs.
        if !(is_first && error.is_overload()) {
            self.state.lock().last_failure = Some(Instant::now());
            self.store.report(Err(error));
        }
        wait.await;
        Ok(())
    }

    fn observe(&self, observation: impl FnOnce(&mut FreshnessCheck) -> Option<Instant>) {
        let mut state = self.state.lock();
        if let Some(as_of) = observation(&mut state.check) {
            state.as_of = Some(as_of);
            self.store.set_current(as_of, self.endpoint.scope);
        }
    }
}
