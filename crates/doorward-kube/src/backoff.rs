//! How long to wait before a failed call is made again.

use std::time::Duration;

use crate::{Error, RequestError};

/// Exponential backoff with jitter, which never waits for less than the API server has asked.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    step: Duration,
}

impl Default for Backoff {
    /// From 100 ms to 2 s.
    fn default() -> Self {
        Self::new(Duration::from_millis(100), Duration::from_secs(2))
    }
}

impl Backoff {
    /// Its steps double from `first` to `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, step: first }
    }

    /// The wait after this failure: the step or `Retry-After`, whichever is longer, and up to a quarter more.
    pub fn next(&mut self, error: &Error) -> Duration {
        let wait = self.step.max(error.retry_after().unwrap_or_default());
        self.step = (self.step * 2).min(self.longest);
        jittered(wait)
    }

    /// Starts again from the first step, after a success.
    pub fn reset(&mut self) {
        self.step = self.first;
    }
}

/// How far a call is made again while the API server is too busy for it.
#[derive(Clone, Copy)]
pub(crate) struct Retries {
    pub(crate) attempts: u32,
    /// A call that is told to wait for longer fails at once.
    pub(crate) longest_wait: Duration,
}

impl Retries {
    /// This many attempts in all, however long each is told to wait.
    pub(crate) const fn attempts(attempts: u32) -> Self {
        Self { attempts, longest_wait: Duration::MAX }
    }

    /// `waiting` is told of each error that is waited out.
    pub(crate) async fn run<T, E: AsRef<Error>, F: Future<Output = Result<T, E>>>(
        self,
        call: impl Fn() -> F,
        waiting: impl Fn(E),
    ) -> Result<T, E> {
        let mut backoff = Backoff::default();
        let passes = |it: &Error| it.is_overload() && it.retry_after() <= Some(self.longest_wait);
        for _ in 1..self.attempts {
            let error = match call().await {
                Err(error) if passes(error.as_ref()) => error,
                result => return result,
            };
            let wait = backoff.next(error.as_ref());
            waiting(error);
            tokio::time::sleep(wait).await;
        }
        call().await
    }
}

/// Makes a request up to five times, each after its `Retry-After`, while the API server sheds it.
pub async fn patiently<T, F: Future<Output = Result<T, RequestError>>>(
    call: impl Fn() -> F,
) -> Result<T, RequestError> {
    Retries::attempts(5).run(call, drop).await
}

impl AsRef<Self> for Error {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl AsRef<Error> for RequestError {
    fn as_ref(&self) -> &Error {
        &self.cause
    }
}

/// Up to a quarter longer, so that replicas and kinds do not call in step.
pub fn jittered(wait: Duration) -> Duration {
    wait.mul_f64(1.0 + fastrand::f64() / 4.0)
}

#[cfg(test)]
mod tests {
    use http::StatusCode;

    use super::*;

    fn assert_about(wait: Duration, millis: u128) {
        assert!((millis..=millis * 5 / 4).contains(&wait.as_millis()), "{wait:?} for {millis} ms");
    }

    #[test]
    fn waits_double_up_to_a_limit_until_they_are_reset() {
        let mut backoff = Backoff::default();
        for millis in [100, 200, 400, 800, 1600, 2000, 2000] {
            assert_about(backoff.next(&Error::NotServed), millis);
        }
        backoff.reset();
        assert_about(backoff.next(&Error::NotServed), 100);
    }

    #[test]
    fn retry_after_outlasts_the_limit_but_not_without_end() {
        let shed = |seconds| Error::status(StatusCode::TOO_MANY_REQUESTS, Some(seconds), b"");
        assert_about(Backoff::default().next(&shed(8)), 8000);
        assert_about(Backoff::default().next(&shed(u64::MAX)), 300_000);
    }
}
