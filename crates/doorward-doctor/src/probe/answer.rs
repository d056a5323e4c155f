//! The answer to a probe, whatever its code.

use bytes::Bytes;
use doorward_kube::{Client, Error, read_body};
use http::{Method, Response, StatusCode};
use serde::Deserialize;

use crate::facts::Seen;

/// An HTTP answer, from the API server or from a webhook.
pub struct Answer {
    pub status: StatusCode,
    /// `None` if the body was longer than the caller would take.
    pub body: Option<Bytes>,
}

impl Answer {
    /// Sends the API server a GET, or a POST if there is a body. The caller bounds the time.
    pub async fn fetch(client: &Client, path: &str, body: Vec<u8>, limit: usize) -> Seen<Self> {
        let method = if body.is_empty() { Method::GET } else { Method::POST };
        let response = client.send(method, path, "application/json, */*", body.into()).await;
        Self::read(response.map_err(|error| error.message())?, limit).await
    }

    pub async fn read<B>(response: Response<B>, limit: usize) -> Seen<Self>
    where
        B: hyper::body::Body<Error: Into<Box<dyn std::error::Error + Send + Sync>>>,
    {
        let status = response.status();
        match read_body(response.into_body(), limit).await {
            Err(Error::TooLarge) => Ok(Self { status, body: None }),
            body => Ok(Self { status, body: Some(body.map_err(|error| error.message())?) }),
        }
    }

    /// The message, if this is a Kubernetes `Status` that reports a failure.
    pub fn failure(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Status {
            kind: String,
            message: String,
        }
        let body = self.body.as_ref().filter(|_| !self.status.is_success())?;
        let status: Status = serde_json::from_slice(body).ok()?;
        (status.kind == "Status").then_some(status.message)
    }
}
