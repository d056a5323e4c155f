//! Waiting for a condition instead of for a time.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long the testbed waits for anything. Generous, since CI machines are slow and shared.
pub const WAIT_LIMIT: Duration = Duration::from_secs(120);

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Repeats `attempt` until it succeeds. After [`WAIT_LIMIT`] it fails with `what` and the last error.
pub async fn eventually<T, F>(what: &str, attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    eventually_within(WAIT_LIMIT, what, attempt).await
}

/// [`eventually`] with a limit of the caller's choice.
pub async fn eventually_within<T, F>(
    limit: Duration,
    what: &str,
    mut attempt: impl FnMut() -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let deadline = Instant::now() + limit;
    let mut last_error = anyhow!("the first attempt never finished");
    while Instant::now() < deadline {
        match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => last_error = error,
            Err(_) => break,
        }
        sleep(POLL_INTERVAL).await;
    }
    Err(last_error.context(format!("waited {limit:?} for {what}")))
}

/// Repeats `chore` while `work` runs, and once more after it. An error in either ends both.
pub async fn meanwhile<T, F: Future<Output = Result<()>>>(
    work: impl Future<Output = Result<T>>,
    chore: impl Fn() -> F,
) -> Result<T> {
    let done = Notify::new();
    let work = async { work.await.inspect(|_| done.notify_one()) };
    let chores = async {
        while timeout(3 * POLL_INTERVAL, done.notified()).await.is_err() {
            chore().await?;
        }
        chore().await
    };
    Ok(tokio::try_join!(Box::pin(work), Box::pin(chores))?.0)
}
