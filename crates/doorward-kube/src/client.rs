//! HTTP to the API server.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use doorward_json::Document;
use futures::FutureExt;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use kube::client::retry::RetryPolicy;
use tower::retry::Retry;
use tower::{BoxError, ServiceExt, service_fn};

use crate::backoff::Retries;
use crate::throttle::Throttle;
use crate::transport::{self, Pool};
use crate::{ConnectError, Error};

/// The most that one reply, or one watch event, may hold.
pub(crate) const MAX_REPLY_BYTES: usize = 512 << 20;

pub(crate) const JSON: &str = "application/json";

/// A connection to one cluster. Clones share it.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    retry: Option<RetryPolicy>,
    read_retries: Retries,
    throttle: Option<Arc<Throttle>>,
    /// `None` for the connections that all clones share.
    pool: Option<Pool>,
}

impl Client {
    /// A client for the cluster in `kubeconfig`, or else for the one that kubectl or a pod would find.
    pub async fn connect(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
    ) -> Result<Self, ConnectError> {
        let inner = transport::connect(kubeconfig, context).await?;
        Ok(Self::new(inner))
    }

    fn new(inner: kube::Client) -> Self {
        Self { inner, retry: None, read_retries: Retries::attempts(1), throttle: None, pool: None }
    }

    /// The same client for calls that no review waits on. After a 429, 503 or 504 it backs off, for as
    /// long as `Retry-After` says, and tries up to three times more. A POST is never retried.
    pub fn retrying(&self) -> Self {
        let retry = RetryPolicy::new(Duration::from_millis(200), Duration::from_secs(2), 3, true);
        Self { retry: retry.ok(), ..self.clone() }
    }

    /// The same client for work that needs several reads to succeed in a row, which they might never do
    /// while the API server sheds a share of all calls. A read that is shed for just a moment is made up
    /// to twice more.
    pub fn retrying_briefly(&self) -> Self {
        let read_retries = Retries { attempts: 3, longest_wait: Duration::from_secs(1) };
        Self { read_retries, ..self.clone() }
    }

    /// The same client for one kind of read that reviews wait on. It never waits out a 429, but while
    /// the API server sheds all of them it sends only one a second, and fails the others at once.
    pub fn throttled(&self) -> Self {
        Self { throttle: Some(Arc::default()), ..self.clone() }
    }

    /// The same client on a new connection of its own, so that its requests reach one API server.
    pub(crate) fn dedicated(&self) -> Self {
        Self { pool: Some(Pool::multiplexing()), ..Self::new(self.inner.clone()) }
    }

    /// The client for a watch. Over HTTP/1.1 that would take a dedicated connection from its other requests.
    pub(crate) fn for_watch(&self) -> Self {
        Self { pool: self.pool.clone().filter(Pool::is_multiplexed), ..self.clone() }
    }

    /// kube's own client, for a port-forward.
    pub fn kube(&self) -> kube::Client {
        self.inner.clone()
    }

    /// Sends a request, and returns the answer whatever its code. The caller bounds the time.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Bytes,
    ) -> Result<Response<Body>, Error> {
        let request = Request::builder().method(method).uri(path).header(header::ACCEPT, accept);
        self.send_with(request, body).await
    }

    async fn send_with(
        &self,
        mut request: http::request::Builder,
        body: Bytes,
    ) -> Result<Response<Body>, Error> {
        let is_patch = request.method_ref() == Some(&Method::PATCH);
        if is_patch || !body.is_empty() {
            let content_type = if is_patch { "application/json-patch+json" } else { JSON };
            request = request.header(header::CONTENT_TYPE, content_type);
        }
        if let Some(pool) = &self.pool {
            request = request.extension(pool.clone());
        }
        let request = request.body(body.into()).map_err(|error| Error::transport(&error))?;
        let client = self.inner.clone();
        let send = move |request: Request<Body>| {
            let client = client.clone();
            async move { client.send(request).await.map_err(BoxError::from) }
        };
        let response = match self.retry.clone().filter(|_| request.method() != Method::POST) {
            Some(policy) => Retry::new(policy, service_fn(send)).oneshot(request).boxed().await,
            None => send(request).await,
        };
        response.map_err(|error| Error::transport(&*error))
    }

    /// Sends a request that stores nothing, and returns a successful answer as it arrives.
    pub(crate) async fn open(
        &self,
        request: impl Fn() -> http::request::Builder,
        body: Bytes,
    ) -> Result<Response<Body>, Error> {
        self.read_retries.run(|| self.open_once(&request, body.clone()), drop).await
    }

    async fn open_once(
        &self,
        request: impl Fn() -> http::request::Builder,
        body: Bytes,
    ) -> Result<Response<Body>, Error> {
        self.throttle.iter().try_for_each(|it| it.admit(Instant::now()))?;
        let response = match self.send_with(request(), body.clone()).await {
            Ok(response) => response,
            // A pooled connection may have died while it was idle.
            Err(_) => self.send_with(request(), body).await?,
        };
        let result = successful(response).await;
        self.throttle.iter().for_each(|it| it.record(result.as_ref().err(), Instant::now()));
        result
    }

    pub(crate) async fn stream(&self, path: &str, accept: &str) -> Result<Body, Error> {
        let request = || Request::get(path).header(header::ACCEPT, accept);
        Ok(self.open(request, Bytes::new()).await?.into_body())
    }

    /// The body at a path, in the given media type.
    pub async fn bytes(&self, path: &str, accept: &str) -> Result<Bytes, Error> {
        read_body(self.stream(path, accept).await?, MAX_REPLY_BYTES).await
    }

    /// Posts a review, which stores nothing and so may be repeated.
    pub async fn review(&self, path: &str, review: &serde_json::Value) -> Result<Document, Error> {
        let request = || Request::post(path).header(header::ACCEPT, JSON);
        document(self.open(request, review.to_string().into()).await?.into_body()).await
    }
}

pub(crate) async fn successful(response: Response<Body>) -> Result<Response<Body>, Error> {
    if response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let retry_after =
        head.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
    Err(Error::status(head.status, retry_after, &read_body(body, MAX_REPLY_BYTES).await?))
}

pub(crate) async fn document(body: Body) -> Result<Document, Error> {
    Document::parse(&read_body(body, MAX_REPLY_BYTES).await?).map_err(Error::decode)
}

/// Reads a body that may have up to `max_bytes`.
pub async fn read_body(
    body: impl hyper::body::Body<Error: Into<BoxError>>,
    max_bytes: usize,
) -> Result<Bytes, Error> {
    match Limited::new(body, max_bytes).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge),
        Err(error) => Err(Error::transport(&*error)),
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |_| Err(Error::Transport(format!("no answer in {} s", limit.as_secs())));
    tokio::time::timeout(limit, call).await.unwrap_or_else(late)
}
