//! Everything that the checks know of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod, ServiceSpec};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::Value;

use crate::matching::{Match, Namespace, Request, Resource};
use crate::metrics::Metrics;
use crate::reply::Outcome;
use crate::webhook::{ServiceName, Webhook, authority};

/// A fact, or the reason why it could not be read.
pub type Seen<T> = Result<T, String>;

pub struct Facts {
    pub now: Timestamp,
    /// The start of a kubectl command that addresses this cluster.
    pub kubectl: String,
    /// Such as `v1.34.3-eks-113cf36`; empty if unknown.
    pub version: String,
    /// Mutating ones first, each phase in the order of calling.
    pub webhooks: Vec<Webhook>,
    pub namespaces: Seen<Vec<Namespace>>,
    /// The stored resources of the API groups that rules name.
    pub resources: Vec<Resource>,
    /// `None` for a Service that does not exist.
    pub services: BTreeMap<ServiceName, Seen<Option<Backend>>>,
    pub metrics: Seen<Metrics>,
    /// `None` without `--probe`.
    pub probes: Option<Probes>,
}

impl Facts {
    pub fn minor_version(&self) -> Option<u32> {
        self.version.split('.').nth(1)?.parse().ok()
    }

    pub fn namespace(&self, name: &str) -> Namespace {
        let known = self.namespaces.iter().flatten().find(|namespace| namespace.name == name);
        known.cloned().unwrap_or_else(|| Namespace::named(name))
    }

    /// A webhook's Service, if it has one that could be read.
    pub fn backend(&self, webhook: &Webhook) -> Option<&Backend> {
        self.services.get(webhook.service.as_ref()?)?.as_ref().ok()?.as_ref()
    }
}

pub struct Backend {
    pub spec: ServiceSpec,
    pub endpoints: Seen<Vec<Endpoint>>,
    pub pods: Seen<Vec<Pod>>,
}

impl Backend {
    pub fn external_name(&self) -> Option<&str> {
        let is_external = self.spec.type_.as_deref() == Some("ExternalName");
        self.spec.external_name.as_deref().filter(|_| is_external)
    }

    /// The endpoints behind one of the Service's ports, or `None` if it has no such port.
    pub fn behind(&self, port: u16) -> Option<Vec<&Endpoint>> {
        let port = self.spec.ports.iter().flatten().find(|p| p.port == i32::from(port))?;
        let name = port.name.as_deref().unwrap_or_default();
        Some(self.endpoints.iter().flatten().filter(|e| e.port_name == name).collect())
    }

    pub fn pod_of(&self, endpoint: &Endpoint) -> Option<&Pod> {
        self.pods.iter().flatten().find(|pod| match &endpoint.pod {
            Some(name) => pod.metadata.name.as_ref() == Some(name),
            None => pod.status.as_ref().and_then(|s| s.pod_ip.as_ref()) == Some(&endpoint.ip),
        })
    }
}

pub struct Endpoint {
    pub ip: String,
    pub port_name: String,
    pub port: u16,
    pub ready: bool,
    pub pod: Option<String>,
}

pub struct Probes {
    /// One for each webhook, in the same order.
    pub webhooks: Vec<WebhookProbe>,
    pub dry_runs: Vec<DryRun>,
    pub metrics_after: Seen<Metrics>,
    pub network: Network,
}

/// The direct calls to one webhook.
pub struct WebhookProbe {
    pub replicas: Vec<Replica>,
    pub reviews: Seen<Vec<ReviewProbe>>,
}

/// One address at which a webhook should listen.
pub struct Replica {
    pub host: String,
    pub port: u16,
    pub pod: Option<Pod>,
    /// The API server's attempt, through its proxy.
    pub from_api_server: Seen<Dial>,
    /// Another port of the same pod that the API server does reach.
    pub reachable_port: Option<u16>,
    /// This machine's attempt.
    pub from_here: Seen<Dial>,
    /// Whether this machine's attempt went through a port-forward.
    pub forwarded: bool,
    /// The certificates presented to this machine, leaf first.
    pub chain: Vec<Vec<u8>>,
}

impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = authority(&self.host, self.port);
        match self.pod.as_ref().and_then(|pod| pod.metadata.name.as_ref()) {
            Some(name) => write!(f, "pod {name} ({address})"),
            None => f.write_str(&address),
        }
    }
}

/// The result of an attempt to connect.
#[derive(Clone, PartialEq, Eq)]
pub enum Dial {
    Open,
    /// No packet came back.
    Dropped(Duration),
    NoRoute(String),
    Refused(String),
    /// TCP connected, and TLS got no answer.
    Hung,
    NotTls(String),
}

impl fmt::Display for Dial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open => f.write_str("it answers"),
            Self::Dropped(waited) => write!(f, "no connection in {waited:?}"),
            Self::Hung => f.write_str("TCP connects, but the TLS handshake gets no answer"),
            Self::NoRoute(error) | Self::Refused(error) | Self::NotTls(error) => f.write_str(error),
        }
    }
}

impl Dial {
    /// Classifies one of Go's error messages.
    pub fn from_go_error(message: &str) -> Option<Self> {
        const NO_ROUTE: &[&str] = &[
            "dial tcp",
            "while waiting for connection",
            "Address is not allowed", // EKS
            "No agent available",     // konnectivity
        ];
        const NOT_TLS: &[&str] =
            &["HTTP response to HTTPS client", "not look like a TLS handshake"];
        const HUNG_UP: &[&str] =
            &["remote error: tls", "EOF", "connection reset", "malformed HTTP", "server closed"];
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        if says(&["connection refused"]) {
            Some(Self::Refused(message.to_owned()))
        } else if says(&["TLS handshake timeout"]) {
            Some(Self::Hung)
        } else if says(NOT_TLS) {
            Some(Self::NotTls(message.to_owned()))
        } else if says(NO_ROUTE) {
            Some(Self::NoRoute(message.to_owned()))
        } else {
            says(HUNG_UP).then_some(Self::Open)
        }
    }
}

/// The reviews sent to one webhook about one kind of object.
pub struct ReviewProbe {
    pub request: Request,
    /// Whether the object has the defaults that kube-apiserver would have filled in.
    pub defaulted: bool,
    /// For an ordinary object, and then for the object that the webhook returned.
    pub plain: Vec<Exchange>,
    /// The same for an object with every known field and invented ones. Mutators only.
    pub full: Seen<Vec<Exchange>>,
    /// For the removal of a pod's last finalizer. Mutators of pod updates only.
    pub finalizer: Option<Exchange>,
}

pub struct Exchange {
    pub sent: Value,
    pub outcome: Outcome,
    /// Without the time that the API server's proxy takes.
    pub latency: Duration,
}

/// One write with `dryRun=All`, which takes the real path to every webhook that matches.
pub struct DryRun {
    pub request: Request,
    /// The webhooks that may have been called, by index.
    pub matched: Vec<(usize, Match)>,
    pub elapsed: Duration,
    pub end: DryRunEnd,
}

#[derive(PartialEq, Eq)]
pub enum DryRunEnd {
    Accepted,
    Refused(String),
    Abandoned,
}

/// What may explain lost packets. Whatever could not be read is left empty.
#[derive(Default)]
pub struct Network {
    pub nodes: Vec<Node>,
    pub daemon_sets: BTreeSet<String>,
    /// `None` if they could not be listed.
    pub policies: Option<Vec<NetworkPolicy>>,
}
