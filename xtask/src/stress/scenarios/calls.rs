//! Calls to the webhook, as the API server makes them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use doorward_testbed::{Caller, Webhook, creation_review};
use futures::stream::{self, StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::API_VERSION;

/// The review of an object that only this policy sees.
pub fn review(policy: &str, spec: Value) -> Bytes {
    let metadata = json!({"name": policy, "namespace": "default"});
    let object =
        json!({"apiVersion": API_VERSION, "kind": "Probe", "metadata": metadata, "spec": spec});
    creation_review("probes", &object).to_string().into()
}

/// The response to a review.
#[derive(Debug)]
pub struct Answer {
    /// 200 if the request is allowed.
    pub code: u64,
    /// The refusal's message, or the first warning.
    pub message: String,
    pub took: Duration,
}

/// Carries one call at a time.
pub enum Line {
    Http1(Caller),
    /// Clones share a connection.
    Http2(SendRequest<Full<Bytes>>),
}

impl Line {
    pub async fn http1(webhook: &Webhook) -> Result<Self> {
        webhook.connect().await.map(Self::Http1)
    }

    /// A connection for each line.
    pub async fn apart(webhook: &Webhook, count: usize) -> Result<Vec<Self>> {
        stream::iter(0..count)
            .map(|_| Self::http1(webhook))
            .buffer_unordered(32)
            .try_collect()
            .await
    }

    /// Lines that share one connection.
    pub async fn together(webhook: &Webhook, count: usize) -> Result<Vec<Self>> {
        let socket = TcpStream::connect(webhook.address).await?;
        socket.set_nodelay(true)?;
        let connector = webhook.connector.with_alpn(vec![b"h2".into()]);
        let stream = connector.connect(webhook.address.ip().into(), socket).await?;
        let (sender, connection) = handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(std::iter::repeat_n(sender, count).map(Self::Http2).collect())
    }

    /// The HTTP status and the body of the reply.
    pub async fn post(&mut self, body: Bytes, timeout: Duration) -> Result<(u16, String)> {
        let path = format!("/validate?timeout={}s", timeout.as_secs());
        match self {
            Self::Http1(caller) => {
                let reply = caller.send("POST", &path, body).await?;
                Ok((reply.status().as_u16(), reply.into_body()))
            }
            Self::Http2(sender) => {
                let request = http::Request::post(format!("https://localhost{path}"));
                let reply = sender.send_request(request.body(Full::new(body))?).await?;
                let status = reply.status().as_u16();
                Ok((status, String::from_utf8(reply.collect().await?.to_bytes().into())?))
            }
        }
    }

    pub async fn ask(&mut self, review: Bytes, timeout: Duration) -> Result<Answer> {
        let sent = Instant::now();
        let (status, reply) = self.post(review, timeout).await?;
        let took = sent.elapsed();
        ensure!(status == 200, "HTTP {status}: {reply}");
        let reply: Value = serde_json::from_str(&reply)?;
        let at = |path: &str| reply.pointer(&format!("/response/{path}"));
        let is_allowed = at("allowed") == Some(&Value::Bool(true));
        let message = at("status/message").or(at("warnings/0")).and_then(Value::as_str);
        Ok(Answer {
            code: if is_allowed {
                200
            } else {
                at("status/code").and_then(Value::as_u64).unwrap_or(0)
            },
            message: message.unwrap_or_default().to_owned(),
            took,
        })
    }
}

/// Makes `each` calls in turn on every line, all lines at once. `review` is given the call's number.
pub async fn flood(
    lines: Vec<Line>,
    each: usize,
    timeout: Duration,
    review: impl Fn(usize) -> Bytes,
) -> Result<Vec<Answer>> {
    let calls = async |(position, mut line): (usize, Line)| {
        let mut answers = Vec::new();
        for number in position * each..(position + 1) * each {
            answers.push(line.ask(review(number), timeout).await?);
        }
        anyhow::Ok(answers)
    };
    let answers = futures::future::try_join_all(lines.into_iter().enumerate().map(calls)).await?;
    Ok(answers.into_iter().flatten().collect())
}

/// How many answers have this code.
pub fn count(answers: &[Answer], code: u64) -> usize {
    answers.iter().filter(|answer| answer.code == code).count()
}

/// Fails on the first answer that has none of these codes.
pub fn expect_codes(answers: &[Answer], codes: &[u64]) -> Result<()> {
    let other = answers.iter().find(|answer| !codes.contains(&answer.code));
    ensure!(other.is_none(), "expected one of {codes:?}, and got {other:?}");
    Ok(())
}
