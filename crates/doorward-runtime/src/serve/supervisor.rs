//! Keeps the background tasks running. One that died unnoticed would leave a replica that answers, but
//! with policies or a certificate that never change again.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use doorward_telemetry::register;
use futures::FutureExt;
use futures::future::BoxFuture;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::task::{JoinSet, block_in_place};
use tracing::{Instrument, debug_span};

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// Owns the tasks, which end when it is dropped.
pub(super) struct Supervisor {
    tasks: JoinSet<()>,
    restarts: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Supervisor {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let help = "Background tasks that met a bug in Doorward and were started again";
        Self { tasks: JoinSet::new(), restarts: register(registry, "task_restarts", help) }
    }

    /// Runs a task until it returns. After a panic it is run again, with the same `state`.
    pub(super) fn spawn<S: Send + 'static>(
        &mut self,
        task: &'static str,
        mut state: S,
        run: fn(&mut S) -> BoxFuture<'_, ()>,
    ) {
        let restarts = self.restarts.get_or_create_owned(&[("task", task)]);
        let supervised = async move {
            while AssertUnwindSafe(run(&mut state)).catch_unwind().await.is_err() {
                restarts.inc();
                tracing::error!(task, "a task met a bug in Doorward, and is started again");
                tokio::time::sleep(RESTART_DELAY).await;
            }
        };
        self.tasks.spawn(supervised.instrument(debug_span!("task", task)));
    }
}

/// Runs a task whose work between two waits grows with the policies, without holding up any review.
pub(super) async fn off_the_workers(task: impl Future<Output = ()>) {
    let mut task = pin!(task);
    poll_fn(|context| block_in_place(|| task.as_mut().poll(context))).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_goes_on_with_its_state_and_one_that_returns_is_left() {
        let mut tasks = Supervisor::new(&mut Registry::default());
        tasks.spawn("fragile", 0, |runs| {
            *runs += 1;
            async { assert!(*runs > 1) }.boxed()
        });
        tasks.tasks.join_next().await.unwrap().unwrap();
        assert_eq!(tasks.restarts.get_or_create(&[("task", "fragile")]).get(), 1);
    }
}
