//! What the calls to webhooks and the dry runs have shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::Value;

use super::Seen;
use crate::matching::Match;
use crate::metrics::Metrics;
use crate::refusal::Refusal;
use crate::reply::Outcome;
use crate::request::Request;
use crate::webhook::authority;

pub struct Probes {
    /// One for each webhook, in the same order.
    pub webhooks: Vec<WebhookProbe>,
    /// One for each webhook, where possible, to test the route to it.
    pub dry_runs: Vec<DryRun>,
    pub metrics_after: Seen<Metrics>,
    /// Those of less ordinary objects. They come after the metrics, in which they would hide that
    /// the route works.
    pub later_dry_runs: Vec<DryRun>,
    pub network: Network,
}

/// The direct calls to one webhook.
pub struct WebhookProbe {
    pub replicas: Vec<Replica>,
    pub reviews: Seen<Vec<ReviewProbe>>,
    /// What it says to each lifeline that it matches.
    pub lifelines: Vec<(Request, Outcome)>,
}

/// One address at which a webhook should listen.
#[derive(Clone)]
pub struct Replica {
    pub host: String,
    pub port: u16,
    pub pod: Option<Pod>,
    /// The API server's attempt, through its proxy.
    pub from_api_server: Seen<Dial>,
    /// Another port of the same pod that the API server does reach. If this one is closed, it is one
    /// that speaks TLS.
    pub reachable_port: Option<u16>,
    /// This machine's attempt.
    pub from_here: Seen<Dial>,
    pub port_forward: PortForward,
    /// The certificates presented to this machine, leaf first.
    pub chain: Vec<Vec<u8>>,
}

/// What became of a port-forward to a pod.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PortForward {
    /// This machine's attempt went through it.
    Works,
    /// The kubelet did not answer.
    TimedOut,
    /// It was refused, or there is no pod.
    Unavailable,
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
        const HUNG_UP: &[&str] = &[
            "remote error: tls",
            "EOF",
            "connection reset",
            "malformed HTTP",
            "server closed",
            "stream error",
        ];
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

/// The reviews sent to one webhook about one request.
pub struct ReviewProbe {
    pub request: Request,
    /// Whether it is the first, and so the most ordinary, about its kind.
    pub is_first: bool,
    /// Whether the object has the defaults that kube-apiserver would have filled in.
    pub defaulted: bool,
    /// For the request's own object. For the first request about a kind, the object that the webhook
    /// returned follows.
    pub plain: Vec<Exchange>,
    /// For other objects in the same request, or the reason why none was sent.
    pub experiments: Seen<Vec<(Experiment, Exchange)>>,
}

impl ReviewProbe {
    pub fn outcome(&self) -> Option<&Outcome> {
        self.plain.first().map(|first| &first.outcome)
    }

    /// The object that was sent, and the one that the webhook made of it.
    pub fn admitted(&self) -> Option<(&Value, &Value)> {
        self.plain.first()?.admitted()
    }

    pub fn of(&self, experiment: Experiment) -> impl Iterator<Item = &Exchange> {
        let all = self.experiments.iter().flatten();
        all.filter(move |(sent, _)| *sent == experiment).map(|(_, exchange)| exchange)
    }
}

/// An object that is made to bring out one sort of fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Experiment {
    /// Every field of the schema, and invented ones. The object that the webhook returned follows.
    EveryField,
    /// A valid object with annotations, list items and recent fields of the user's.
    UserItems,
    UnknownFields,
    UnknownMetadata,
    LargeIntegers,
    /// The removal of a pod's last finalizer.
    FinalizerRemoval,
}

pub struct Exchange {
    pub sent: Value,
    pub outcome: Outcome,
    /// Without the time that the API server's proxy takes.
    pub latency: Duration,
}

impl Exchange {
    pub fn admitted(&self) -> Option<(&Value, &Value)> {
        match &self.outcome {
            Outcome::Admitted(returned) => Some((&self.sent, returned)),
            _ => None,
        }
    }
}

/// One write with `dryRun=All`, which takes the real path to every webhook that matches.
pub struct DryRun {
    pub request: Request,
    /// Whether it is a list in place of the write, which only a conversion webhook sees.
    pub is_list: bool,
    /// The webhooks that may have been called, by index.
    pub matched: Vec<(usize, Match)>,
    pub elapsed: Duration,
    pub end: DryRunEnd,
}

impl DryRun {
    /// The API server's message, if it refused.
    pub fn message(&self) -> Option<&str> {
        match &self.end {
            DryRunEnd::Refused(message) => Some(message),
            DryRunEnd::Accepted | DryRunEnd::Abandoned => None,
        }
    }

    pub fn refusal(&self) -> Option<Refusal<'_>> {
        self.message().map(Refusal::of)
    }

    pub fn may_reach(&self, index: usize) -> bool {
        self.matched.iter().any(|&(matched, _)| matched == index)
    }
}

impl fmt::Display for DryRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource = &self.request.resource;
        if self.is_list {
            return write!(f, "list of {} in {}", resource.name, resource.api_version());
        }
        write!(f, "dry run of {}", self.request)
    }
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
    /// Some of the nodes, and each that has a pod which cannot be reached.
    pub nodes: Vec<Node>,
    /// When the kubelets of those pods last renewed their Leases.
    pub heartbeats: BTreeMap<String, Timestamp>,
    pub read_at: Timestamp,
    pub daemon_sets: BTreeSet<String>,
    /// `None` if they could not be listed.
    pub policies: Option<Vec<NetworkPolicy>>,
}
