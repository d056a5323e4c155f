//! CPU-heavy work, which would block an async worker thread.

use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Instant;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout_at;

/// One for each core, so that heavy requests queue among themselves and light ones pass them.
static PERMITS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));

/// Work on another thread panicked. Only its request fails.
#[derive(Debug, thiserror::Error)]
#[error("the request met a bug in Doorward")]
pub struct Panicked;

/// Runs `work` on a thread of its own. `None` means that it was not done in time.
pub async fn heavy_work<T: Send + 'static>(
    deadline: Instant,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Option<T>, Panicked> {
    let Some(permit) = permit(deadline).await else { return Ok(None) };
    timeout_at(deadline.into(), on_own_thread(permit, work)).await.ok().transpose()
}

pub(crate) async fn permit(deadline: Instant) -> Option<SemaphorePermit<'static>> {
    timeout_at(deadline.into(), PERMITS.acquire()).await.ok()?.ok()
}

/// The work owns the permit, so a cancelled caller does not free it early.
pub(crate) async fn on_own_thread<T: Send + 'static>(
    permit: SemaphorePermit<'static>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Panicked> {
    tokio::task::spawn_blocking(move || (work(), permit).0).await.map_err(|_| Panicked)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn work_that_overruns_is_not_waited_for() {
        let (_finish, finished) = mpsc::channel::<()>();
        let deadline = Instant::now() + Duration::from_millis(20);
        assert!(matches!(heavy_work(deadline, move || finished.recv()).await, Ok(None)));
    }
}
