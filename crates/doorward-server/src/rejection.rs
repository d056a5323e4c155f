//! Why a call gets an HTTP error and no AdmissionReview.

use http::{StatusCode, header};

use crate::body::MAX_BODY_BYTES;
use crate::reply::{self, Reply};

/// The API server answers each of these by the webhook's `failurePolicy`.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Rejection {
    #[error("the paths are /validate and /mutate")]
    Path,
    #[error("only the API server may call; --allow-direct-calls opens /validate and /mutate")]
    Caller,
    #[error("an AdmissionReview is sent with POST")]
    Method,
    #[error("the body is larger than {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("too many large requests are in progress")]
    TooManyLarge,
    #[error("too many requests are in progress")]
    TooMany,
    #[error("the body cannot be read: {0}")]
    Broken(hyper::Error),
    #[error(transparent)]
    NotAReview(Box<dyn std::error::Error + Send + Sync>),
    #[error("the request met a bug in Doorward")]
    Panicked,
}

impl Rejection {
    pub(crate) const CODES: [u16; 8] = [400, 403, 404, 405, 408, 413, 500, 503];

    pub(crate) fn reply(&self) -> Reply {
        let text = |code| reply::text(code, self);
        match self {
            Self::Path => text(StatusCode::NOT_FOUND),
            Self::Caller => text(StatusCode::FORBIDDEN),
            Self::Method => {
                reply::with_header(text(StatusCode::METHOD_NOT_ALLOWED), header::ALLOW, "POST")
            }
            Self::TooLarge => text(StatusCode::PAYLOAD_TOO_LARGE),
            Self::TooSlow => text(StatusCode::REQUEST_TIMEOUT),
            Self::TooManyLarge | Self::TooMany => text(StatusCode::SERVICE_UNAVAILABLE),
            Self::Broken(_) | Self::NotAReview(_) => text(StatusCode::BAD_REQUEST),
            Self::Panicked => text(StatusCode::INTERNAL_SERVER_ERROR),
        }
    }
}
