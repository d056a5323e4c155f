//! How many connections a listener may hold.

use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The most open connections to one listener. An API server opens one for each call in progress.
const MAX_CONNECTIONS: u64 = 10_000;

/// Enough for both listeners, and for the calls to the API server.
const WANTED_FILES: u64 = 3 * MAX_CONNECTIONS;

pub(crate) struct ConnectionLimiter {
    free: Arc<Semaphore>,
    total: usize,
}

impl ConnectionLimiter {
    /// A quarter of the open files is left for health probes, lookups and reloads.
    pub(crate) fn new() -> Self {
        let total = MAX_CONNECTIONS.min(raise_file_limit() / 4 * 3) as usize;
        Self { free: Arc::new(Semaphore::new(total)), total }
    }

    pub(crate) async fn acquire(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.free).acquire_owned().await.ok()
    }

    /// Whether idle connections should be closed, before new ones have to wait.
    pub(crate) fn is_nearly_full(&self) -> bool {
        self.free.available_permits() <= self.total / 10
    }
}

/// Some container runtimes start a process with a soft limit of 1,024. Returns the limit now in force.
fn raise_file_limit() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let wanted = WANTED_FILES.min(maximum.unwrap_or(u64::MAX));
    let raised = Rlimit { current: Some(wanted), maximum };
    if wanted > current && setrlimit(Resource::Nofile, raised).is_ok() { wanted } else { current }
}
