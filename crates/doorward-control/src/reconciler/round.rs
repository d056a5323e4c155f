//! One reconcile's way to the cluster. A step that fails is reported and tried again later, and the
//! other steps go on.

use std::time::Duration;

use doorward_kube::RequestError;
use doorward_plan::Instance;
use doorward_telemetry::ThrottledLogger;
use doorward_telemetry::redact;

use crate::Metrics;
use crate::api::{Api, Result};

/// The time between reconciles when nothing is happening.
pub(super) const RESYNC: Duration = Duration::from_secs(10);

/// The time between reconciles while something is awaited.
pub(super) const SOON: Duration = Duration::from_millis(300);

/// The time until a step that failed is tried again.
pub(super) const RETRY: Duration = Duration::from_secs(2);

pub(super) struct Round<'r, A> {
    pub(super) api: &'r A,
    pub(super) instance: &'r Instance,
    pub(super) metrics: &'r Metrics,
    pub(super) log: &'r ThrottledLogger,
    pub(super) requeue_after: Duration,
}

impl<A: Api> Round<'_, A> {
    pub(super) fn requeue_within(&mut self, delay: Duration) {
        self.requeue_after = self.requeue_after.min(delay);
    }

    /// The result of a step, whose failure is reported.
    pub(super) fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.report(error)).ok()
    }

    pub(super) fn report(&mut self, error: &RequestError) {
        // Another write came first. The next read brings it.
        if error.cause.is(&[409]) {
            return self.requeue_within(SOON);
        }
        self.requeue_within(error.cause.retry_after().unwrap_or(RETRY).max(SOON));
        self.metrics.failures.inc();
        let error = std::io::Error::other(redact(&error.to_string()));
        self.log.warn("cannot bring the registration up to date", &error);
    }
}

/// What a policy's status should say of a write that failed. A conflict or throttling passes by itself.
pub(super) fn lasting_problem(error: &RequestError) -> Option<String> {
    (!error.cause.is(&[409, 429])).then(|| redact(&error.to_string()))
}
