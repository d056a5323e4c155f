//! Why a call to the API server did not succeed.

use std::time::Duration;

use doorward_core::cluster::LookupError;
use doorward_json::Document;
use http::StatusCode;

/// A longer `Retry-After` is taken for a proxy's mistake.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

/// A call that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the API server cannot be reached: {0}")]
    Transport(String),
    #[error("the API server answered {code}: {message}")]
    Status {
        code: StatusCode,
        message: String,
        /// The object that the status is about, if it is about one.
        name: String,
        retry_after: Option<Duration>,
        /// For a list whose version is gone, the token by which to go on from a later one.
        resume: Option<String>,
    },
    #[error("discovery does not list the kind")]
    NotServed,
    #[error("the API server's reply cannot be read: {0}")]
    Decode(String),
    #[error("the API server's reply is too large")]
    TooLarge,
    #[error("the kind's definition has changed")]
    Redefined,
    #[error("the watch cannot go on: {0}")]
    CannotResume(&'static str),
}

/// An [`Error`] with the request that caused it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action}: {}", .cause.message())]
pub struct RequestError {
    /// Such as `read /version`.
    pub action: String,
    /// What went wrong.
    pub cause: Error,
}

impl Error {
    /// The outer errors say only which layer failed; the real cause is at the bottom.
    pub(crate) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |&error| error.source());
        Self::Transport(causes.last().unwrap_or(error).to_string())
    }

    /// A reply that cannot be read, for this reason.
    pub fn decode(error: impl ToString) -> Self {
        Self::Decode(error.to_string())
    }

    /// Reads a `Status`, or whatever a proxy sent in place of one. `retry_after` is that header.
    pub(crate) fn status(code: StatusCode, retry_after: Option<u64>, body: &[u8]) -> Self {
        let status = Document::parse(body).unwrap_or_default();
        let message = match status.root().text_at(&["message"]) {
            "" => String::from_utf8_lossy(body).trim().chars().take(200).collect(),
            message => message.to_owned(),
        };
        let name = status.root().text_at(&["details", "name"]).to_owned();
        let in_body =
            || status.root().at(&["details", "retryAfterSeconds"])?.as_i64()?.try_into().ok();
        let retry_after = retry_after.or_else(in_body).map(Duration::from_secs);
        Self::Status {
            code,
            message,
            name,
            retry_after: retry_after.map(|it| it.min(MAX_RETRY_AFTER)),
            resume: status
                .root()
                .at(&["metadata", "continue"])
                .and_then(|it| it.as_str())
                .map(str::to_owned),
        }
    }

    /// How long the API server has asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Status { retry_after, .. } = self { *retry_after } else { None }
    }

    /// The API server's message, or else the error's text.
    pub fn message(&self) -> String {
        match self {
            Self::Status { code, message, .. } if message.is_empty() => format!("HTTP {code}"),
            Self::Status { message, .. } | Self::Transport(message) => message.clone(),
            other => other.to_string(),
        }
    }

    /// Whether the API server answered with one of these HTTP codes.
    pub fn is(&self, codes: &[u16]) -> bool {
        matches!(self, Self::Status { code, .. } if codes.contains(&code.as_u16()))
    }

    /// Whether the kind may be gone, or be served under another plural or scope by now.
    pub fn calls_for_discovery(&self) -> bool {
        matches!(self, Self::NotServed | Self::Redefined) || self.is(&[404])
    }

    /// Whether what a watch has delivered so far can no longer be relied on.
    pub fn invalidates_cache(&self) -> bool {
        matches!(self, Self::Decode(_)) || self.calls_for_discovery()
    }

    /// Whether the API server is up, and too busy for the call.
    pub fn is_overload(&self) -> bool {
        self.is(&[429, 504]) && !self.needs_relist()
    }

    /// Whether the API server is up, and will not serve the call for now. A new list would not help.
    pub(crate) fn is_declined(&self) -> bool {
        self.is_overload() || self.is(&[401, 403, 405])
    }

    /// Whether a watch's version is of no more use.
    pub(crate) fn needs_relist(&self) -> bool {
        matches!(self, Self::CannotResume(_))
            || self.is(&[410])
            || matches!(self, Self::Status { message, .. } if message.contains("Too large resource version"))
    }
}

impl From<Error> for LookupError {
    fn from(error: Error) -> Self {
        match error {
            Error::NotServed => Self::NotServed,
            Error::Status { code: StatusCode::FORBIDDEN, message, .. } => {
                Self::Forbidden(message.into())
            }
            Error::Status { code, message, .. } => Self::Failed {
                summary: format!("the API server answered {code}").into(),
                message: message.into(),
            },
            other => Self::Unreachable(other.to_string().into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overloaded_server_is_not_asked_for_a_list() {
        let timeout =
            |body: &str| Error::status(StatusCode::GATEWAY_TIMEOUT, None, body.as_bytes());
        assert!(!timeout("upstream request timeout").needs_relist());
        let too_new = r#"{"message": "Timeout: Too large resource version: 9, current: 7"}"#;
        assert!(timeout(too_new).needs_relist());
    }
}
