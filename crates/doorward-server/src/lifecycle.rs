//! Whether the server is starting, serving or shutting down.

use std::sync::Arc;

use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Starting,
    Ready,
    /// Still answering, but asking each client to take its next call elsewhere.
    Draining,
    /// No longer listening, and finishing the calls in progress.
    Stopping,
}

/// The server's stage, which only ever advances: an outage cannot make a serving replica unready.
#[derive(Clone)]
pub struct Lifecycle(Arc<watch::Sender<Stage>>);

impl Default for Lifecycle {
    fn default() -> Self {
        Self(Arc::new(watch::Sender::new(Stage::Starting)))
    }
}

impl Lifecycle {
    /// Makes `/readyz` succeed.
    pub fn ready(&self) {
        self.advance(Stage::Ready);
    }

    /// Fails `/readyz` and closes each connection after its next call. The API server goes on using a
    /// kept-alive connection after its endpoint is withdrawn, and does not repeat a call that is reset.
    pub fn drain(&self) {
        self.advance(Stage::Draining);
    }

    /// Makes the listeners return once the calls in progress are answered.
    pub fn stop(&self) {
        self.advance(Stage::Stopping);
    }

    fn advance(&self, next: Stage) {
        self.0.send_modify(|stage| *stage = next.max(*stage));
    }

    pub(crate) fn stage(&self) -> Stage {
        *self.0.borrow()
    }

    pub(crate) async fn reached(&self, wanted: Stage) {
        drop(self.0.subscribe().wait_for(|stage| *stage >= wanted).await);
    }
}
