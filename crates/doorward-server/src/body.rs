//! Reads request bodies within bounds on their size, their time, and the memory that all take together.

use std::time::Instant;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout_at;

/// The largest body. A review holds two objects, and escaping can make each six times its size.
pub const MAX_BODY_BYTES: usize = 40 << 20;

/// A body up to this size never waits for room.
const SMALL: usize = 64 << 10;
const MEDIUM: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error("the body is larger than {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("too many large requests are in progress")]
    NoRoom,
    #[error("the body cannot be read: {0}")]
    Broken(hyper::Error),
}

impl BodyError {
    pub(crate) fn code(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::NoRoom => StatusCode::SERVICE_UNAVAILABLE,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

/// Room for bodies, in bytes. Huge bodies have their own, so that they cannot crowd out the merely big.
pub(crate) struct Room {
    medium: Semaphore,
    large: Semaphore,
}

/// Holds a body's room until its request is answered, as the parsed form takes the body's place.
pub(crate) type Reservation<'r> = Option<SemaphorePermit<'r>>;

impl Default for Room {
    fn default() -> Self {
        Self { medium: Semaphore::new(32 * MEDIUM), large: Semaphore::new(2 * MAX_BODY_BYTES) }
    }
}

impl Room {
    pub(crate) async fn read(
        &self,
        mut body: Incoming,
        deadline: Instant,
    ) -> Result<(Bytes, Reservation<'_>), BodyError> {
        let declared =
            body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let (mut bytes, mut reserved, mut reservation) = (Vec::new(), SMALL, None);
        if declared.is_some_and(|length| length > MAX_BODY_BYTES) {
            return Err(BodyError::TooLarge);
        }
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
                reservation = Some(self.reserve(reserved, deadline).await?);
            }
            if declared == Some(data.len()) {
                return Ok((data, reservation));
            }
            bytes.reserve(declared.unwrap_or(0).min(reserved).saturating_sub(bytes.len()));
            bytes.extend_from_slice(&data);
        }
        Ok((bytes.into(), reservation))
    }

    async fn reserve(
        &self,
        bytes: usize,
        deadline: Instant,
    ) -> Result<SemaphorePermit<'_>, BodyError> {
        let room = if bytes <= MEDIUM { &self.medium } else { &self.large };
        let permit = timeout_at(
            deadline.into(),
            room.acquire_many(u32::try_from(bytes).unwrap_or(u32::MAX)),
        )
        .await;
        permit.ok().and_then(Result::ok).ok_or(BodyError::NoRoom)
    }
}
