//! One entry of a webhook configuration, with Kubernetes' defaults filled in.

use std::fmt;
use std::time::Duration;

use doorward_core::spec::ResourceRule;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhook, RuleWithOperations, ServiceReference,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::from_value;

use crate::conditions::Conditions;
use crate::report::name_of;

/// Whether a webhook may change objects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Called first, one after another.
    Mutating,
    /// Called last, in parallel.
    Validating,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&name_of(self))
    }
}

/// Either kind of configuration: a validating webhook has a subset of a mutating one's fields.
#[derive(Deserialize)]
pub struct Configuration {
    metadata: ObjectMeta,
    #[serde(default)]
    webhooks: Vec<MutatingWebhook>,
}

impl Configuration {
    pub fn into_webhooks(self, phase: Phase) -> impl Iterator<Item = Webhook> {
        let name = self.metadata.name.unwrap_or_default();
        let entries = self.webhooks.into_iter().enumerate();
        entries.map(move |(position, entry)| Webhook::new(phase, &name, position, entry))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServiceName {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for ServiceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub struct Webhook {
    pub phase: Phase,
    pub configuration: String,
    /// The index in the configuration's `webhooks`.
    pub position: usize,
    pub name: String,
    /// `None` for a webhook that is given by URL.
    pub service: Option<ServiceName>,
    /// The name that the certificate must hold.
    pub host: String,
    pub port: u16,
    pub path: String,
    pub ca_bundle: Vec<u8>,
    pub rules: Vec<ResourceRule>,
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
    pub conditions: Conditions,
    pub fails_closed: bool,
    pub timeout: Duration,
    /// `v1` or `v1beta1`.
    pub review_version: &'static str,
    /// Whether it declares that a dry run has no side effects.
    pub takes_dry_runs: bool,
}

impl Webhook {
    fn new(phase: Phase, configuration: &str, position: usize, entry: MutatingWebhook) -> Self {
        let client = entry.client_config;
        let (service, host, port, path) = match client.service {
            Some(ServiceReference { namespace, name, port, path }) => {
                let host = format!("{name}.{namespace}.svc");
                let port = port.and_then(|it| it.try_into().ok());
                (Some(ServiceName { namespace, name }), host, port, path.unwrap_or_default())
            }
            None => {
                let url: http::Uri = client.url.unwrap_or_default().parse().unwrap_or_default();
                let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
                (None, host.to_owned(), url.port_u16(), url.path().to_owned())
            }
        };
        let known = |wanted: &String| ["v1", "v1beta1"].into_iter().find(|known| known == wanted);
        let review_version = entry.admission_review_versions.iter().find_map(known);
        let conditions = entry.match_conditions.into_iter().flatten();
        Self {
            phase,
            configuration: configuration.to_owned(),
            position,
            name: entry.name,
            service,
            host,
            port: port.unwrap_or(443),
            path: if path.is_empty() { "/".to_owned() } else { path },
            ca_bundle: client.ca_bundle.map(|bundle| bundle.0).unwrap_or_default(),
            rules: entry.rules.into_iter().flatten().map(resource_rule).collect(),
            namespace_selector: entry.namespace_selector.unwrap_or_default(),
            object_selector: entry.object_selector.unwrap_or_default(),
            conditions: Conditions::compile(conditions.map(|condition| condition.expression)),
            fails_closed: entry.failure_policy.as_deref() != Some("Ignore"),
            timeout: Duration::from_secs(entry.timeout_seconds.unwrap_or(10).unsigned_abs().into()),
            review_version: review_version.unwrap_or("v1"),
            takes_dry_runs: matches!(&*entry.side_effects, "None" | "NoneOnDryRun"),
        }
    }

    pub fn mutates(&self) -> bool {
        self.phase == Phase::Mutating
    }

    pub fn failure_policy(&self) -> &'static str {
        if self.fails_closed { "Fail" } else { "Ignore" }
    }
}

impl fmt::Display for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.configuration, self.name)
    }
}

/// An operation that a later Kubernetes adds is left out, since the doctor never sends it.
fn resource_rule(rule: RuleWithOperations) -> ResourceRule {
    let operations = rule.operations.into_iter().flatten();
    ResourceRule {
        api_groups: rule.api_groups.unwrap_or_default(),
        api_versions: rule.api_versions.unwrap_or_default(),
        operations: operations.flat_map(|it| from_value(it.into())).collect(),
        resources: rule.resources.unwrap_or_default(),
        scope: from_value(rule.scope.into()).unwrap_or_default(),
        ..ResourceRule::default()
    }
}

/// `host:port`, with an IPv6 address in brackets.
pub fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
