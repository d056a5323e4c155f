//! Reaches a pod over the API server's own network path, through `pods/proxy`.
//!
//! The API server strips the caller's credentials before it passes a request on.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use doorward_kube::Client;
use futures::future::maybe_done;
use http::{Method, StatusCode};
use k8s_openapi::api::core::v1::Pod;
use tokio::time::{sleep, timeout};

use super::{Answer, timed};
use crate::facts::{Dial, Seen};
use crate::sample::NAME;

/// A little more than the 10 s after which the API server gives up on a TLS handshake, which tells
/// a hung process from lost packets.
const DIAL_TIME: Duration = Duration::from_secs(13);
/// How long a dial may take before plain HTTP and another port are tried.
const FALLBACK_DELAY: Duration = Duration::from_secs(2);
/// How long the API server itself may take over a proxy request.
const OVERHEAD_TIME: Duration = Duration::from_secs(9);
const STATUS_BYTES: usize = 64 << 10;

pub struct Proxy<'a> {
    pub client: &'a Client,
    pub pod: &'a Pod,
}

impl Proxy<'_> {
    /// Has the API server connect to `port`. If nothing comes back, also returns another port of
    /// the pod from which something does. If the port is closed, that is one which speaks TLS.
    pub async fn dial(&self, port: u16) -> (Seen<Dial>, Option<u16>) {
        let other_port = self.other_port(port);
        let fallback = async |port| {
            sleep(FALLBACK_DELAY).await;
            self.get("http", port).await
        };
        // A TLS server rejects plain HTTP at once, however slow its handler is.
        let plain = async {
            match fallback(port).await {
                Ok(Dial::Open) => Ok(Dial::Open),
                _ => pending().await,
            }
        };
        let mut other = pin!(maybe_done(fallback(other_port)));
        let first = async {
            tokio::select! {
                dial = self.get("https", port) => dial,
                dial = plain => dial,
            }
        };
        let answer = self.timeout(DIAL_TIME, while_driving(other.as_mut(), first)).await;
        let dial = answer.and_then(|it| it.map_or(Ok(Dial::Dropped(DIAL_TIME)), |(dial, _)| dial));
        let other_answers = if matches!(dial, Ok(Dial::Refused(_))) {
            let secure = self.timeout(FALLBACK_DELAY, self.get("https", other_port)).await;
            matches!(secure, Ok(Some((Ok(Dial::Open), _))))
        } else {
            matches!(other.take_output(), Some(Ok(Dial::Open | Dial::Refused(_))))
        };
        (dial, other_answers.then_some(other_port))
    }

    /// The answer to a proxy request and how long the pod took over it, or `None` if it took longer
    /// than `limit`. The time that a busy API server takes to get to the request is not the pod's.
    pub async fn timeout<T>(
        &self,
        limit: Duration,
        request: impl Future<Output = T>,
    ) -> Seen<Option<(T, Duration)>> {
        let mut request = pin!(maybe_done(timed(request)));
        // Measured alongside, since the delay changes within a second as the probes begin.
        let overhead = while_driving(request.as_mut(), self.overhead()).await?;
        if timeout(limit, request.as_mut()).await.is_err() {
            // The answer may be on its way back.
            while_driving(request.as_mut(), self.overhead()).await?;
        }
        Ok(request.take_output().map(|(answer, took)| (answer, took.saturating_sub(overhead))))
    }

    /// Times a proxy request for a pod that does not exist. It passes authorization and admission
    /// like a real one, so a failure or delay here is not the fault of our pod.
    async fn overhead(&self) -> Seen<Duration> {
        let path = self.path_to(&format!("{NAME}-absent"), "/");
        let get = timed(Answer::get(self.client, &path, STATUS_BYTES));
        let answer = timeout(OVERHEAD_TIME, get).await;
        let (answer, took) = answer.map_err(|_| "the API server's proxy is itself too slow")?;
        let answer = answer?;
        if answer.status == StatusCode::NOT_FOUND {
            return Ok(took);
        }
        Err(answer.failure().unwrap_or_else(|| format!("the proxy answers {}", answer.status)))
    }

    /// Sends a review. An error of the proxy's own is not the webhook's answer.
    pub async fn post(&self, port: u16, path: &str, body: Vec<u8>, limit: usize) -> Seen<Answer> {
        let path = self.path_to(&self.address("https", port), path);
        let answer = Answer::fetch(self.client, Method::POST, &path, body, limit).await?;
        answer.failure().map_or(Ok(answer), Err)
    }

    async fn get(&self, scheme: &str, port: u16) -> Seen<Dial> {
        let path = self.path_to(&self.address(scheme, port), &format!("/{NAME}"));
        let answer = Answer::get(self.client, &path, STATUS_BYTES).await?;
        match answer.failure() {
            // Some webhook blocked the proxy request itself.
            Some(message) if message.contains("webhook \"") => Err(message),
            Some(message) => Dial::from_go_error(&message).ok_or(message),
            None => Ok(Dial::Open),
        }
    }

    /// Another port that the pod declares, or else the one that firewalls most often leave open.
    fn other_port(&self, port: u16) -> u16 {
        let containers = self.pod.spec.iter().flat_map(|spec| &spec.containers);
        let declared = containers.flat_map(|container| container.ports.iter().flatten());
        let declared = declared.filter_map(|each| each.container_port.try_into().ok());
        declared.chain([443]).find(|&other| other != port).unwrap_or(10250)
    }

    fn address(&self, scheme: &str, port: u16) -> String {
        format!("{scheme}:{}:{port}", self.pod.metadata.name.as_deref().unwrap_or_default())
    }

    fn path_to(&self, address: &str, path: &str) -> String {
        let namespace = self.pod.metadata.namespace.as_deref().unwrap_or_default();
        format!("/api/v1/namespaces/{namespace}/pods/{address}/proxy{path}")
    }
}

/// Awaits `work`, and lets `background` make progress meanwhile.
async fn while_driving<T>(background: impl Future, work: impl Future<Output = T>) -> T {
    let background = async {
        background.await;
        pending().await
    };
    tokio::select! {
        biased;
        never = background => never,
        output = work => output,
    }
}
