//! Reaches a pod over the API server's own network path, through `pods/proxy`.
//!
//! The API server strips the caller's credentials before it passes a request on.

use std::pin::pin;
use std::time::Duration;

use doorward_kube::Client;
use futures::future::maybe_done;
use http::{Method, StatusCode};
use k8s_openapi::api::core::v1::Pod;
use tokio::time::{Instant, timeout, timeout_at};

use super::Answer;
use crate::facts::{Dial, Seen};
use crate::sample::NAME;

/// A little more than the 10 s after which the API server gives up on a TLS handshake, which tells
/// a hung process from lost packets.
const DIAL_TIME: Duration = Duration::from_secs(13);
/// How long a dial may take before plain HTTP and another port are tried.
const FALLBACK_DELAY: Duration = Duration::from_secs(2);
const OVERHEAD_TIME: Duration = Duration::from_secs(6);
const STATUS_BYTES: usize = 64 << 10;

pub struct Proxy<'a> {
    pub client: &'a Client,
    pub pod: &'a Pod,
}

impl Proxy<'_> {
    /// Times a proxy request for a pod that does not exist. It passes authorization and admission
    /// like a real one, so a failure or delay here is not the fault of our pod.
    pub async fn overhead(&self) -> Seen<Duration> {
        let started = Instant::now();
        let path = self.path_to(&format!("{NAME}-absent"), "/");
        let get = Answer::get(self.client, &path, STATUS_BYTES);
        let answer = timeout(OVERHEAD_TIME, get).await;
        let answer = answer.map_err(|_| "the API server's proxy is itself too slow")??;
        if answer.status == StatusCode::NOT_FOUND {
            return Ok(started.elapsed());
        }
        Err(answer.failure().unwrap_or_else(|| format!("the proxy answers {}", answer.status)))
    }

    /// Has the API server connect to `port`. If nothing comes back, also returns another port of
    /// the pod from which something does. If the port is closed, that is one which speaks TLS.
    pub async fn dial(&self, port: u16) -> (Seen<Dial>, Option<u16>) {
        let deadline = match self.overhead().await {
            Ok(overhead) => Instant::now() + DIAL_TIME + overhead,
            Err(reason) => return (Err(reason), None),
        };
        let mut secure = pin!(self.get("https", port));
        let other_port = self.other_port(port);
        match timeout(FALLBACK_DELAY, secure.as_mut()).await {
            Ok(closed @ Ok(Dial::Refused(_))) => {
                let other = timeout(FALLBACK_DELAY, self.get("https", other_port)).await;
                return (closed, (other == Ok(Ok(Dial::Open))).then_some(other_port));
            }
            Ok(dial) => return (dial, None),
            Err(_) => {}
        }
        // A TLS server rejects plain HTTP at once, however slow its handler is.
        let plain = async {
            match self.get("http", port).await {
                Ok(Dial::Open) => Ok(Dial::Open),
                _ => std::future::pending().await,
            }
        };
        let mut other = pin!(maybe_done(self.get("http", other_port)));
        let first = async {
            tokio::select! {
                dial = secure => dial,
                dial = plain => dial,
                dial = async { other.as_mut().await; std::future::pending().await } => dial,
            }
        };
        let dial = timeout_at(deadline, first).await.unwrap_or(Ok(Dial::Dropped(DIAL_TIME)));
        let reached = matches!(other.take_output(), Some(Ok(Dial::Open | Dial::Refused(_))));
        (dial, reached.then_some(other_port))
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
