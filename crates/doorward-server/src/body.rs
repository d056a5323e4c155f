//! Reads request bodies within bounds on their size, their time, and the memory that all take together.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout_at;

/// The largest body. A review holds two objects, and escaping can make each six times its size.
pub const MAX_BODY_BYTES: usize = 40 << 20;

/// A body up to this size never waits for room.
const SMALL: usize = 64 << 10;
const MEDIUM: usize = 1 << 20;

/// The most calls in progress. HTTP/2 may not multiply what the limit on connections allows.
const MAX_CALLS: usize = 10_000;

/// The most bodies of one size that wait for room. What each has sent so far is in memory.
const MAX_WAITING: usize = 256;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error("the body is larger than {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("too many large requests are in progress")]
    NoRoom,
    #[error("too many requests are in progress")]
    TooMany,
    #[error("the body cannot be read: {0}")]
    Broken(hyper::Error),
}

impl BodyError {
    pub(crate) fn code(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::NoRoom | Self::TooMany => StatusCode::SERVICE_UNAVAILABLE,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

/// Room for bodies. Huge ones have their own, so that they cannot crowd out the merely big.
pub(crate) struct Room {
    calls: Semaphore,
    medium: Pool,
    large: Pool,
}

/// Holds a body's room until its request is answered, as the parsed form takes the body's place.
pub(crate) struct Reservation<'r> {
    _call: SemaphorePermit<'r>,
    _bytes: Option<SemaphorePermit<'r>>,
}

impl Default for Room {
    fn default() -> Self {
        Self {
            calls: Semaphore::new(MAX_CALLS),
            medium: Pool::new(32 * MEDIUM),
            large: Pool::new(2 * MAX_BODY_BYTES),
        }
    }
}

impl Room {
    pub(crate) async fn read(
        &self,
        mut body: impl Body<Data = Bytes, Error = hyper::Error> + Unpin,
        deadline: Instant,
    ) -> Result<(Bytes, Reservation<'_>), BodyError> {
        let declared =
            body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared.is_some_and(|length| length > MAX_BODY_BYTES) {
            return Err(BodyError::TooLarge);
        }
        let call = self.calls.try_acquire().map_err(|_| BodyError::TooMany)?;
        let (mut bytes, mut reserved, mut room) = (Vec::new(), SMALL, None);
        while let Some(frame) =
            timeout_at(deadline.into(), body.frame()).await.map_err(|_| BodyError::TooSlow)?
        {
            let Ok(data) = frame.map_err(BodyError::Broken)?.into_data() else { continue };
            let length = bytes.len() + data.len();
            if length > MAX_BODY_BYTES {
                return Err(BodyError::TooLarge);
            }
            if length > reserved {
                // All of it at once: bodies that each held a part could wait for each other.
                reserved =
                    declared.unwrap_or(if length <= MEDIUM { MEDIUM } else { MAX_BODY_BYTES });
                let pool = if reserved <= MEDIUM { &self.medium } else { &self.large };
                room = Some(pool.reserve(reserved, deadline).await.ok_or(BodyError::NoRoom)?);
            }
            if declared == Some(data.len()) {
                return Ok((data, Reservation { _call: call, _bytes: room }));
            }
            // Once, since growing by doubling would take more than was reserved.
            bytes.reserve_exact(
                declared.unwrap_or(reserved).min(reserved).saturating_sub(bytes.len()),
            );
            bytes.extend_from_slice(&data);
        }
        Ok((bytes.into(), Reservation { _call: call, _bytes: room }))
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
        let _place = self.waiting.try_acquire().ok()?;
        let room = self.bytes.acquire_many(u32::try_from(bytes).ok()?);
        timeout_at(deadline.into(), room).await.ok()?.ok()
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

    async fn read(room: &Room, body: Bytes) -> Result<Reservation<'_>, BodyError> {
        let body = Full::new(body).map_err(|never| match never {});
        Ok(unconstrained(room.read(body, much_later())).await?.1)
    }

    #[tokio::test]
    async fn huge_bodies_wait_in_a_bounded_queue_that_others_pass() {
        let (room, huge) = (Room::default(), Bytes::from(vec![0; MAX_BODY_BYTES]));
        let held = (read(&room, huge.clone()).await.unwrap(), read(&room, huge.clone()).await);
        let mut queue = Vec::new();
        for _ in 0..MAX_WAITING {
            assert!(poll!(queue.push_mut(Box::pin(read(&room, huge.clone())))).is_pending());
        }
        assert!(matches!(read(&room, huge.clone()).await, Err(BodyError::NoRoom)));
        assert!(read(&room, huge.slice(..MEDIUM)).await.is_ok());
        drop(held);
        assert!(queue.remove(0).await.is_ok());
    }

    #[tokio::test]
    async fn calls_in_progress_are_bounded() {
        let (room, mut calls) = (Room::default(), Vec::new());
        for _ in 0..MAX_CALLS {
            calls.push(read(&room, Bytes::new()).await.unwrap());
        }
        assert!(matches!(read(&room, Bytes::new()).await, Err(BodyError::TooMany)));
        calls.pop();
        assert!(read(&room, Bytes::new()).await.is_ok());
    }

    #[tokio::test]
    async fn a_body_of_unstated_length_has_the_same_limit() {
        let (room, piece) = (Room::default(), Bytes::from(vec![0; MEDIUM]));
        let pieces = |count| {
            let frames =
                std::iter::repeat_n(piece.clone(), count).map(|data| Ok(Frame::data(data)));
            StreamBody::new(stream::iter(frames))
        };
        assert_eq!(room.read(pieces(40), much_later()).await.unwrap().0.len(), MAX_BODY_BYTES);
        assert!(matches!(room.read(pieces(41), much_later()).await, Err(BodyError::TooLarge)));
    }
}
