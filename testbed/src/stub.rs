//! A webhook that answers as a test tells it to.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::Certificate;

/// What a [`Stub`] does about one review.
#[derive(Debug)]
pub enum Reply {
    /// An AdmissionReview with this `response`.
    Response(Value),
    /// Any status and body.
    Raw(StatusCode, String),
    /// Another reply, after a pause.
    Late(Duration, Box<Reply>),
    /// A 200 with this many MiB of white space.
    Flood(usize),
    /// No reply.
    Never,
    /// The connection is closed.
    HangUp,
}

impl Reply {
    /// Admits `request` as it is.
    pub fn allow(request: &Value) -> Self {
        Self::Response(json!({"uid": request.get("uid"), "allowed": true}))
    }

    /// Denies `request`.
    pub fn deny(request: &Value, message: &str) -> Self {
        let status = json!({"message": message});
        Self::Response(json!({"uid": request.get("uid"), "allowed": false, "status": status}))
    }

    /// Admits `request` with a JSON Patch.
    pub fn patch(request: &Value, patch: &Value) -> Self {
        let patch = BASE64_STANDARD.encode(patch.to_string());
        let uid = request.get("uid");
        Self::Response(
            json!({"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": patch}),
        )
    }

    async fn send(self) -> Result<Response<BoxBody<Bytes, Infallible>>> {
        let (status, body) = match self {
            Self::Response(response) => {
                let version = "admission.k8s.io/v1";
                let review =
                    json!({"apiVersion": version, "kind": "AdmissionReview", "response": response});
                (StatusCode::OK, Full::from(review.to_string()).boxed())
            }
            Self::Raw(status, body) => (status, Full::from(body).boxed()),
            Self::Late(pause, reply) => {
                tokio::time::sleep(pause).await;
                return Box::pin(reply.send()).await;
            }
            Self::Flood(mebibytes) => {
                let chunks = std::iter::repeat_n(Bytes::from(vec![b' '; 1 << 20]), mebibytes);
                let frames = futures::stream::iter(chunks.map(|chunk| Ok(Frame::data(chunk))));
                (StatusCode::OK, StreamBody::new(frames).boxed())
            }
            Self::Never => std::future::pending().await,
            Self::HangUp => bail!("hanging up"),
        };
        Ok(Response::builder()
            .status(status)
            .header("content-type", "application/json")
            .body(body)?)
    }
}

/// A request that a [`Stub`] received.
#[derive(Debug, Clone)]
pub struct Call {
    /// The HTTP headers.
    pub headers: HeaderMap,
    /// The AdmissionReview's `request`, or null if there was none.
    pub request: Value,
}

struct Handler {
    reply: Box<dyn Fn(&Value) -> Reply + Send + Sync>,
    calls: Mutex<Vec<Call>>,
}

impl Handler {
    async fn handle(
        &self,
        http: Request<Incoming>,
    ) -> Result<Response<BoxBody<Bytes, Infallible>>> {
        let (head, body) = http.into_parts();
        let body = body.collect().await?.to_bytes();
        let review: Value = serde_json::from_slice(&body).unwrap_or_default();
        let request = review.get("request").cloned().unwrap_or_default();
        let reply = match head.method {
            Method::POST => (self.reply)(&request),
            _ => Reply::Raw(StatusCode::NOT_FOUND, String::new()),
        };
        self.calls.lock().push(Call { headers: head.headers, request });
        reply.send().await
    }
}

/// An HTTPS server that gives each POST to a function. It stops when dropped.
pub struct Stub {
    handler: Arc<Handler>,
    _server: JoinSet<()>,
}

impl Stub {
    /// Serves on `listener`. `reply` is given the AdmissionReview's `request`.
    pub fn serve(
        listener: TcpListener,
        certificate: &Certificate,
        reply: impl Fn(&Value) -> Reply + Send + Sync + 'static,
    ) -> Result<Self> {
        let acceptor = certificate.acceptor()?;
        let handler = Arc::new(Handler { reply: Box::new(reply), calls: Mutex::default() });
        let shared = Arc::clone(&handler);
        let mut server = JoinSet::new();
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, handler) = (acceptor.accept(stream), Arc::clone(&shared));
                connections.spawn(async move {
                    let stream = TokioIo::new(handshake.await.ok()?);
                    let service = service_fn(|request| handler.handle(request));
                    http1::Builder::new().serve_connection(stream, service).await.ok()
                });
            }
        });
        Ok(Self { handler, _server: server })
    }

    /// Every request received so far.
    pub fn calls(&self) -> Vec<Call> {
        self.handler.calls.lock().clone()
    }
}
