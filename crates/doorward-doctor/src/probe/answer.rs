//! The answer to a probe, whatever its code.

use bytes::Bytes;
use doorward_kube::{Client, Error, read_body};
use http::header::WARNING;
use http::{Method, Response, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use crate::facts::Seen;

/// More than the API server stores of one object.
pub const OBJECT_BYTES: usize = 4 << 20;

/// An HTTP answer, from the API server or from a webhook.
pub struct Answer {
    pub status: StatusCode,
    /// `None` if the body was longer than the caller would take.
    pub body: Option<Bytes>,
    /// The texts of the `Warning` headers.
    pub warnings: Vec<String>,
}

impl Answer {
    /// Sends the API server a GET. The caller bounds the time.
    pub async fn get(client: &Client, path: &str, limit: usize) -> Seen<Self> {
        Self::fetch(client, Method::GET, path, Vec::new(), limit).await
    }

    /// Sends the API server a write that it must not store. The caller bounds the time.
    pub async fn dry_run(client: &Client, method: Method, path: &str, body: &Value) -> Seen<Self> {
        let path = format!("{path}?dryRun=All");
        Self::fetch(client, method, &path, body.to_string().into(), OBJECT_BYTES).await
    }

    pub(super) async fn fetch(
        client: &Client,
        method: Method,
        path: &str,
        body: Vec<u8>,
        limit: usize,
    ) -> Seen<Self> {
        let response = client.send(method, path, "application/json, */*", body.into()).await;
        Self::read(response.map_err(|error| error.message())?, limit).await
    }

    pub async fn read<B>(response: Response<B>, limit: usize) -> Seen<Self>
    where
        B: hyper::body::Body<Error: Into<Box<dyn std::error::Error + Send + Sync>>>,
    {
        let status = response.status();
        let warnings = response.headers().get_all(WARNING).iter().map(|header| {
            let text = String::from_utf8_lossy(header.as_bytes());
            let quoted = text.trim_start_matches("299 - ");
            serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
        });
        let warnings = warnings.collect();
        let body = match read_body(response.into_body(), limit).await {
            Err(Error::TooLarge) => None,
            body => Some(body.map_err(|error| error.message())?),
        };
        Ok(Self { status, body, warnings })
    }

    /// The body, if the request succeeded.
    pub fn object(&self) -> Option<Value> {
        let body = self.body.as_ref().filter(|_| self.status.is_success())?;
        Some(doorward_json::Document::parse(body).ok()?.root().to_value())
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
