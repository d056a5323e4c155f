//! Plain HTTP to the API server. Objects stay untyped, and no failure is ever taken for "not found".

use std::error::Error;
use std::path::Path;

use bytes::Bytes;
use doorward_core::cluster::LookupError;
use doorward_json::Document;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// The most that one reply, or one watch event, may hold.
pub(crate) const MAX_REPLY_BYTES: usize = 512 << 20;

pub(crate) const JSON: &str = "application/json";

/// Why there is no client for a cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The given file or context is unusable.
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    /// Neither a kubeconfig nor a pod's service account was found.
    #[error("no cluster was found")]
    NoCluster(#[from] kube::config::InferConfigError),
    /// The credentials or certificates are unusable.
    #[error("cannot make a client for the cluster")]
    Client(#[from] kube::Error),
}

/// A client for the cluster in `kubeconfig`, or else for the one that kubectl or a pod would find.
pub async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<Client, ConnectError> {
    let options =
        KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    let config = match (kubeconfig, context) {
        (Some(path), _) => {
            Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
        }
        (None, Some(_)) => Config::from_kubeconfig(&options).await?,
        (None, None) => Config::infer().await?,
    };
    // kube would wait out a 429 or a 503 in silence, and the deadline would hide the cause.
    let mut config = config;
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}

/// A call that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("the API server cannot be reached: {0}")]
    Transport(String),
    #[error("the API server answered {code}: {message}")]
    Refused {
        code: StatusCode,
        message: String,
        /// The object that the status is about, if it is about one.
        name: String,
    },
    #[error("discovery does not list the kind")]
    NotServed,
    #[error("the API server's reply cannot be read: {0}")]
    Garbled(String),
    #[error("the API server's reply is too large")]
    TooLarge,
    #[error("the cluster's history has gone back, as when etcd is restored")]
    Rewound,
}

impl ApiError {
    /// The outer errors say only which layer failed; the real cause is at the bottom.
    pub(crate) fn transport(error: &(dyn Error + 'static)) -> Self {
        let cause =
            std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        Self::Transport(cause.to_string())
    }

    pub(crate) fn garbled(error: impl ToString) -> Self {
        Self::Garbled(error.to_string())
    }

    /// Reads a `Status`, or whatever a proxy sent in place of one.
    pub(crate) fn refused(code: StatusCode, body: &[u8]) -> Self {
        let status = Document::parse(body).unwrap_or_default();
        let message =
            Some(status.root().text_at(&["message"])).filter(|message| !message.is_empty());
        let message = message.map_or_else(
            || String::from_utf8_lossy(body).trim().chars().take(200).collect(),
            str::to_owned,
        );
        Self::Refused {
            code,
            message,
            name: status.root().text_at(&["details", "name"]).to_owned(),
        }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: StatusCode::NOT_FOUND, .. })
    }

    /// Whether the kind may be gone, or be served under another plural or scope by now.
    pub(crate) fn calls_for_discovery(&self) -> bool {
        matches!(self, Self::NotServed) || self.is_not_found()
    }

    /// Whether a watch's version is too old or too new. Any other 504 means overload, which a new list
    /// would only make worse.
    pub(crate) fn calls_for_a_list(&self) -> bool {
        match self {
            Self::Rewound | Self::Refused { code: StatusCode::GONE, .. } => true,
            Self::Refused { message, .. } => message.contains("Too large resource version"),
            Self::Transport(_) | Self::Garbled(_) | Self::TooLarge | Self::NotServed => false,
        }
    }

    /// A 404 that does not name the object is about its kind, or comes from a proxy.
    pub(crate) fn says_absent(&self, object: &str) -> bool {
        matches!(self, Self::Refused { code: StatusCode::NOT_FOUND, name, .. } if name == object)
    }
}

impl From<ApiError> for LookupError {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::NotServed => Self::NotServed,
            ApiError::Refused { code: StatusCode::FORBIDDEN, message, .. } => {
                Self::Forbidden(message.into())
            }
            ApiError::Refused { code, message, .. } => Self::Failed {
                summary: format!("the API server answered {code}").into(),
                message: message.into(),
            },
            other => Self::Unreachable(other.to_string().into()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Api(pub(crate) Client);

impl Api {
    pub(crate) async fn get(&self, path: &str, accept: &str) -> Result<Bytes, ApiError> {
        read(self.open(path, accept).await?, MAX_REPLY_BYTES).await
    }

    pub(crate) async fn get_json(&self, path: &str) -> Result<Document, ApiError> {
        Document::parse(&self.get(path, JSON).await?).map_err(ApiError::garbled)
    }

    /// The body with its ETag, or `None` if it still has the one given.
    pub(crate) async fn get_if_changed(
        &self,
        path: &str,
        etag: Option<&HeaderValue>,
    ) -> Result<Option<(Bytes, Option<HeaderValue>)>, ApiError> {
        let request = || {
            let request = Request::get(path).header(header::ACCEPT, JSON);
            etag.into_iter().fold(request, |it, etag| it.header(header::IF_NONE_MATCH, etag))
        };
        match self.send(request, Bytes::new()).await {
            Err(ApiError::Refused { code: StatusCode::NOT_MODIFIED, .. }) => Ok(None),
            response => {
                let (mut head, body) = response?.into_parts();
                Ok(Some((read(body, MAX_REPLY_BYTES).await?, head.headers.remove(header::ETAG))))
            }
        }
    }

    /// Posts a review, which stores nothing and so may be repeated.
    pub(crate) async fn review(
        &self,
        path: &str,
        review: &serde_json::Value,
    ) -> Result<Document, ApiError> {
        let request =
            || Request::post(path).header(header::CONTENT_TYPE, JSON).header(header::ACCEPT, JSON);
        let reply = self.send(request, review.to_string().into()).await?.into_body();
        Document::parse(&read(reply, MAX_REPLY_BYTES).await?).map_err(ApiError::garbled)
    }

    /// The body of a successful reply, as it arrives.
    pub(crate) async fn open(&self, path: &str, accept: &str) -> Result<Body, ApiError> {
        let request = || Request::get(path).header(header::ACCEPT, accept);
        Ok(self.send(request, Bytes::new()).await?.into_body())
    }

    async fn send(
        &self,
        request: impl Fn() -> http::request::Builder,
        body: Bytes,
    ) -> Result<Response<Body>, ApiError> {
        let send = || async {
            let request = request().body(Body::from(body.clone()));
            self.0
                .send(request.map_err(|error| ApiError::transport(&error))?)
                .await
                .map_err(|error| ApiError::transport(&error))
        };
        // A pooled connection may have died while it was idle.
        let response = match send().await {
            Ok(response) => response,
            Err(_) => send().await?,
        };
        let code = response.status();
        if code.is_success() {
            Ok(response)
        } else {
            Err(ApiError::refused(code, &read(response.into_body(), MAX_REPLY_BYTES).await?))
        }
    }
}

pub(crate) async fn read(body: Body, max_bytes: usize) -> Result<Bytes, ApiError> {
    match Limited::new(body, max_bytes).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(ApiError::TooLarge),
        Err(error) => Err(ApiError::transport(&*error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overloaded_server_is_not_asked_for_a_list() {
        let timeout = |body: &str| ApiError::refused(StatusCode::GATEWAY_TIMEOUT, body.as_bytes());
        assert!(!timeout("upstream request timeout").calls_for_a_list());
        let too_new = r#"{"message": "Timeout: Too large resource version: 9, current: 7"}"#;
        assert!(timeout(too_new).calls_for_a_list());
    }
}
