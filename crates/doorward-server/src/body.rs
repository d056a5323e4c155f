//! Reads request bodies within bounds on their size, their time, and the memory that all take together.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout_at;

use crate::Rejection;

/// The largest body. A review holds two objects, and escaping can make each six times its size.
pub(crate) const MAX_BODY_BYTES: usize = 40 << 20;

/// A body up to this size never waits for memory.
const SMALL: usize = 64 << 10;
const MEDIUM: usize = 1 << 20;

/// The most calls in progress. HTTP/2 may not multiply what the limit on connections allows.
const MAX_CALLS: usize = 10_000;

/// The most bodies of one size that wait for memory. What each has sent so far is in memory.
const MAX_WAITING: usize = 256;

/// Limits the memory of bodies. Large ones have their own pool, so they cannot starve medium ones.
pub(crate) struct BodyLimiter {
    calls: Semaphore,
    medium: Pool,
    large: Pool,
}

/// Is held until the request is answered, since the parsed review takes the body's place in memory.
pub(crate) struct Reservation<'r> {
    _call: SemaphorePermit<'r>,
    _bytes: Option<SemaphorePermit<'r>>,
}

impl Default for BodyLimiter {
    fn default() -> Self {
        Self {
            calls: Semaphore::new(MAX_CALLS),
            medium: Pool::new(32 * MEDIUM),
            large: Pool::new(2 * MAX_BODY_BYTES),
        }
    }
}

impl BodyLimiter {
    pub(crate) async fn read(
        &self,
        mut body: impl Body<Data = Bytes, Error = hyper::Error> + Unpin,
        deadline: Instant,
    ) -> Result<(Bytes, Reservation<'_>), Rejection> {
        let declared =
            body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared.is_some_and(|length| length > MAX_BODY_BYTES) {
            return Err(Rejection::TooLarge);
        }
        let call = self.calls.try_acquire().map_err(|_| Rejection::TooMany)?;
        let (mut bytes, mut reserved, mut permit) = (Vec::new(), SMALL, None);
        while let Some(frame) =
            timeout_at(deadline.into(), body.frame()).await.map_err(|_| Rejection::TooSlow)?
        {
            let Ok(data) = frame.map_err(Rejection::Broken)?.into_data() else { continue };
            let length = bytes.len() + data.len();
            if length > MAX_BODY_BYTES {
                return Err(Rejection::TooLarge);
            }
            if length > reserved {
                // All of it at once: bodies that each held a part could wait for each other.
                reserved =
                    declared.unwrap_or(if length <= MEDIUM { MEDIUM } else { MAX_BODY_BYTES });
                let pool = if reserved <= MEDIUM { &self.medium } else { &self.large };
                permit =
                    Some(pool.reserve(reserved, deadline).await.ok_or(Rejection::TooManyLarge)?);
            }
            if declared == Some(data.len()) {
                return Ok((data, Reservation { _call: call, _bytes: permit }));
            }
            // Once, since growing by doubling would take more than was reserved.
            bytes.reserve_exact(
                declared.unwrap_or(reserved).min(reserved).saturating_sub(bytes.len()),
            );
            bytes.extend_from_slice(&data);
        }
        Ok((bytes.into(), Reservation { _call: call, _bytes: permit }))
    }
}

/// Drops the rest of a refused body as it comes. Closing on a client that is still sending resets the
/// connection, and it would see that in place of the status.
pub(crate) async fn discard(mut body: impl Body<Data = Bytes> + Unpin) {
    const MAX_BYTES: usize = 256 << 20;
    const MAX_TIME: Duration = Duration::from_secs(5);
    let (mut bytes, until) = (0, Instant::now() + MAX_TIME);
    while bytes < MAX_BYTES
        && let Ok(Some(Ok(frame))) = timeout_at(until.into(), body.frame()).await
    {
        bytes += frame.data_ref().map_or(0, Bytes::len);
    }
}

struct Pool {
    bytes: Semaphore,
    waiting: Semaphore,
}

impl Pool {
    fn new(bytes: usize) -> Self {
        Self { bytes: Semaphore::new(bytes), waiting: Semaphore::new(MAX_WAITING) }
    }

    async fn reserve(&self, bytes: usize, deadline: Instant) -> Option<SemaphorePermit<'_>> {
        let _queued = self.waiting.try_acquire().ok()?;
        let permit = self.bytes.acquire_many(u32::try_from(bytes).ok()?);
        timeout_at(deadline.into(), permit).await.ok()?.ok()
    }
}

#[cfg(test)]
mod tests {
    use futures::{poll, stream};
    use http_body_util::{Full, StreamBody};
    use hyper::body::Frame;
    use tokio::task::unconstrained;

    use super::*;

    fn much_later() -> Instant {
        Instant::now() + Duration::from_secs(3600)
    }

    async fn read(limiter: &BodyLimiter, body: Bytes) -> Result<Reservation<'_>, Rejection> {
        let body = Full::new(body).map_err(|never| match never {});
        Ok(unconstrained(limiter.read(body, much_later())).await?.1)
    }

    #[tokio::test]
    async fn huge_bodies_wait_in_a_bounded_queue_that_others_pass() {
        let (limiter, huge) = (BodyLimiter::default(), Bytes::from(vec![0; MAX_BODY_BYTES]));
        let held =
            (read(&limiter, huge.clone()).await.unwrap(), read(&limiter, huge.clone()).await);
        let mut queue = Vec::new();
        for _ in 0..MAX_WAITING {
            assert!(poll!(queue.push_mut(Box::pin(read(&limiter, huge.clone())))).is_pending());
        }
        assert!(matches!(read(&limiter, huge.clone()).await, Err(Rejection::TooManyLarge)));
        assert!(read(&limiter, huge.slice(..MEDIUM)).await.is_ok());
        drop(held);
        assert!(queue.remove(0).await.is_ok());
    }

    #[tokio::test]
    async fn calls_in_progress_are_bounded() {
        let (limiter, mut calls) = (BodyLimiter::default(), Vec::new());
        for _ in 0..MAX_CALLS {
            calls.push(read(&limiter, Bytes::new()).await.unwrap());
        }
        assert!(matches!(read(&limiter, Bytes::new()).await, Err(Rejection::TooMany)));
        calls.pop();
        assert!(read(&limiter, Bytes::new()).await.is_ok());
    }

    #[tokio::test]
    async fn a_body_of_unstated_length_has_the_same_limit() {
        let (limiter, piece) = (BodyLimiter::default(), Bytes::from(vec![0; MEDIUM]));
        let pieces = |count| {
            let frames =
                std::iter::repeat_n(piece.clone(), count).map(|data| Ok(Frame::data(data)));
            StreamBody::new(stream::iter(frames))
        };
        assert_eq!(limiter.read(pieces(40), much_later()).await.unwrap().0.len(), MAX_BODY_BYTES);
        assert!(matches!(limiter.read(pieces(41), much_later()).await, Err(Rejection::TooLarge)));
    }
}
