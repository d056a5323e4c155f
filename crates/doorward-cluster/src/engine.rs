//! Drives a decision to its end, within its deadline.

use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use doorward_core::cluster::{Cluster, LookupError, MemoryCluster};
use doorward_core::{Admission, Decision, Effort, Phase, PolicySet, Review, Step};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::View;

/// One for each core, so that heavy requests queue among themselves and light ones pass them.
static HEAVY: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));

/// Where lookups go.
#[derive(Clone)]
pub enum Backend {
    /// To a cluster made of files.
    Files(Arc<MemoryCluster>),
    /// To a real one.
    Live(Arc<View>),
}

impl Backend {
    fn cluster(&self) -> &dyn Cluster {
        match self {
            Self::Files(files) => &**files,
            Self::Live(view) => &**view,
        }
    }
}

/// Policies, and the cluster that they look things up in.
#[derive(Clone)]
pub struct Engine {
    /// The policies.
    pub policies: Arc<PolicySet>,
    /// Must have been prepared for the shapes of these policies, or of a set that holds them.
    pub backend: Backend,
}

/// Work on another thread panicked. That costs its request, and nothing else.
#[derive(Debug, thiserror::Error)]
#[error("the request met a bug in Doorward")]
pub struct Panicked;

impl Engine {
    /// Decides one phase of a request. `effort` is what to try first: [`Effort::Full`] for a review so
    /// large that merely copying it would hold up others.
    pub async fn decide(
        &self,
        phase: Phase,
        review: Review,
        deadline: Instant,
        mut effort: Effort,
    ) -> Result<(Review, Decision), Panicked> {
        let mut admission =
            Admission::new(Arc::clone(&self.policies), review, phase, Some(deadline));
        let mut stop_waiting = None;
        loop {
            let step = match effort {
                Effort::Brief => admission.step(self.backend.cluster(), effort),
                Effort::Full => match turn(deadline).await {
                    Some(turn) => {
                        let backend = self.backend.clone();
                        let step;
                        (step, admission) = on_own_thread(turn, move || {
                            (admission.step(backend.cluster(), effort), admission)
                        })
                        .await?;
                        step
                    }
                    None => Step::Decided(admission.give_up(self.backend.cluster())),
                },
            };
            match (step, &self.backend) {
                (Step::Decided(decision), _) => return Ok((admission.into_review(), decision)),
                (Step::TooHeavy, _) => effort = Effort::Full,
                (Step::Fetch(needs), Backend::Live(view)) => {
                    // A tenth of the time is kept for evaluating once more, and saying what failed.
                    let until = *stop_waiting.get_or_insert_with(|| {
                        deadline - deadline.saturating_duration_since(Instant::now()) / 10
                    });
                    Box::pin(view.fetch(needs, until))
                        .await
                        .into_iter()
                        .for_each(|fetched| admission.provide(fetched));
                }
                (Step::Fetch(needs), Backend::Files(_)) => needs
                    .into_iter()
                    .for_each(|need| admission.provide(need.failed(LookupError::NotServed))),
            }
        }
    }
}

/// Runs work that would hold up a thread that serves sockets. `None` means that its turn did not come in time.
pub async fn heavy_work<T: Send + 'static>(
    deadline: Instant,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Option<T>, Panicked> {
    match turn(deadline).await {
        Some(turn) => on_own_thread(turn, work).await.map(Some),
        None => Ok(None),
    }
}

async fn turn(deadline: Instant) -> Option<SemaphorePermit<'static>> {
    tokio::time::timeout_at(deadline.into(), HEAVY.acquire()).await.ok()?.ok()
}

/// The turn goes with the work, so a caller that hangs up does not free it early.
async fn on_own_thread<T: Send + 'static>(
    turn: SemaphorePermit<'static>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Panicked> {
    tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(|_| Panicked)
}
