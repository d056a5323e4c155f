//! Requests to the API server, each bounded in time and size.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::api::ListParams;
use kube::core::ListMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::facts::Seen;

const READ_TIME: Duration = Duration::from_secs(20);
/// Room for the metrics or the OpenAPI v2 document of a cluster with thousands of CRDs.
const READ_BYTES: usize = 256 << 20;
const PAGE_SIZE: u32 = 250;

/// An HTTP answer, from the API server or from a webhook.
#[derive(Debug)]
pub struct Answer {
    pub status: StatusCode,
    /// `None` if the body was longer than the caller would take.
    pub body: Option<Bytes>,
}

impl Answer {
    pub async fn read<B>(response: Response<B>, limit: usize) -> Seen<Self>
    where
        B: hyper::body::Body<Error: Into<Box<dyn Error + Send + Sync>>>,
    {
        let status = response.status();
        match Limited::new(response.into_body(), limit).collect().await {
            Ok(body) => Ok(Self { status, body: Some(body.to_bytes()) }),
            Err(error) if error.is::<LengthLimitError>() => Ok(Self { status, body: None }),
            Err(error) => Err(explain(&*error)),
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

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

pub struct Api {
    client: kube::Client,
}

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self { client }
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Sends a GET, or a POST if there is a body. The caller bounds the time.
    pub async fn send(&self, path: &str, body: Option<Vec<u8>>, limit: usize) -> Seen<Answer> {
        let request = match body {
            Some(_) => Request::post(path).header(CONTENT_TYPE, "application/json"),
            None => Request::get(path),
        };
        let request = request.body(body.unwrap_or_default().into()).map_err(|e| explain(&e))?;
        Answer::read(self.client.send(request).await.map_err(|e| explain(&e))?, limit).await
    }

    /// The body at `path`, or `None` if nothing is there.
    pub async fn bytes(&self, path: &str) -> Seen<Option<Bytes>> {
        let answer = timeout(READ_TIME, self.send(path, None, READ_BYTES))
            .await
            .map_err(|_| format!("no answer to GET {path} in {READ_TIME:?}"))??;
        match answer.status {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::OK => answer.body.map(Some).ok_or_else(|| format!("{path} is too large")),
            status => Err(answer.failure().unwrap_or_else(|| format!("GET {path}: {status}"))),
        }
    }

    /// The object at `path`, or `None` if nothing is there.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Seen<Option<T>> {
        let Some(body) = self.bytes(path).await? else { return Ok(None) };
        let undecodable = |error: &dyn std::fmt::Display| format!("cannot decode {path}: {error}");
        // The API server serves bytes and depths that serde_json's parser refuses.
        let document =
            doorward_json::Document::parse(&body).map_err(|error| undecodable(&error))?;
        serde_json::from_value(document.root().to_value()).map_err(|error| undecodable(&error))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Seen<T> {
        self.find(path).await?.ok_or_else(|| format!("the API server does not serve {path}"))
    }

    /// Every item with these labels, page by page.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, labels: &str) -> Seen<Vec<T>> {
        self.list_some(path, labels, usize::MAX).await
    }

    /// Like [`Self::list`], but asks for no further page once it has `enough`.
    pub async fn list_some<T: DeserializeOwned>(
        &self,
        path: &str,
        labels: &str,
        enough: usize,
    ) -> Seen<Vec<T>> {
        let mut params = ListParams::default().labels(labels).limit(PAGE_SIZE);
        let mut items = Vec::new();
        loop {
            let request = kube::core::Request::new(path).list(&params).map_err(|e| explain(&e))?;
            let page: Page<T> = self.get(&request.uri().to_string()).await?;
            items.extend(page.items.into_iter().flatten());
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() || items.len() >= enough {
                return Ok(items);
            }
        }
    }
}

/// Whether `text` could name an object, and so may stand in a URL's path.
pub fn is_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.');
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(allowed)
}

/// An error with its causes, leaving out those that it already quotes.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}
