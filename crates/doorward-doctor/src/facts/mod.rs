//! Everything that the checks know of a cluster.

mod probes;

use std::collections::{BTreeMap, BTreeSet};

use doorward_plan::Instance;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, ServiceSpec};

pub use self::probes::*;
use crate::matching::Namespace;
use crate::metrics::Metrics;
use crate::policy::Policies;
use crate::report::Phase;
use crate::request::Resource;
use crate::webhook::{ServiceName, Webhook};

/// A fact, or the reason why it could not be read.
pub type Seen<T> = Result<T, String>;

pub struct Facts {
    pub now: Timestamp,
    /// The start of a kubectl command that addresses this cluster.
    pub kubectl: String,
    /// Such as `v1.34.3-eks-113cf36`; empty if unknown.
    pub version: String,
    /// Mutating, validating and then conversion webhooks, each phase in the order of calling.
    pub webhooks: Vec<Webhook>,
    pub policies: Policies,
    pub namespaces: Seen<Vec<Namespace>>,
    /// The resources of the built-in API groups, and of those that webhooks and policies name.
    pub resources: Vec<Resource>,
    /// The API groups whose resources could not be read. `*` stands for all.
    pub unknown_groups: BTreeSet<String>,
    /// `None` for a Service that does not exist.
    pub services: BTreeMap<ServiceName, Seen<Option<Backend>>>,
    pub metrics: Seen<Metrics>,
    /// The metrics a few seconds later, if they count failed calls and nothing is probed.
    pub later_metrics: Option<Metrics>,
    /// The instances of Doorward, in name order.
    pub doorwards: Vec<Doorward>,
    /// What could not be read of the cluster as a whole: the check that needs it, and why.
    pub gaps: Vec<(&'static str, String)>,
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

    /// The instance whose entry a webhook is.
    pub fn doorward_of(&self, webhook: &Webhook) -> Option<&Doorward> {
        self.doorwards.iter().find(|it| it.owns(webhook))
    }

    /// A webhook's Service, if it has one that could be read.
    pub fn backend(&self, webhook: &Webhook) -> Option<&Backend> {
        self.services.get(webhook.service.as_ref()?)?.as_ref().ok()?.as_ref()
    }
}

/// What the cluster holds of one instance of Doorward.
#[derive(Default)]
pub struct Doorward {
    pub instance: Instance,
    pub configurations: Vec<OwnConfiguration>,
    /// If no replica runs, the evidence from the Leases.
    pub stopped: Option<String>,
    /// The names of the policies that it serves.
    pub policies: Vec<String>,
    /// Those whose status says `Enforced`.
    pub enforced: Vec<String>,
    /// The message of a status which says that calls do not arrive.
    pub unreachable: Option<String>,
}

pub struct OwnConfiguration {
    pub phase: Phase,
    pub name: String,
    pub is_paused: bool,
}

impl Doorward {
    pub fn owns(&self, Webhook { phase, configuration, .. }: &Webhook) -> bool {
        self.configurations.iter().any(|own| own.phase == *phase && own.name == *configuration)
    }

    /// What a finding calls it.
    pub fn title(&self) -> String {
        match self.instance.is_default() {
            true => "Doorward".to_owned(),
            false => format!("Doorward {}", self.instance.name),
        }
    }
}

pub struct Backend {
    pub spec: ServiceSpec,
    pub endpoints: Seen<Vec<Endpoint>>,
    pub pods: Seen<Vec<Pod>>,
    /// Those whose pods it would select. They are read only if it selects none now.
    pub deployments: Vec<Deployment>,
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

    pub fn has_ready_endpoint(&self) -> bool {
        self.endpoints.iter().flatten().any(|endpoint| endpoint.ready)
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
