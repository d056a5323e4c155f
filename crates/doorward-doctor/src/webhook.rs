//! One entry of a webhook configuration, or the conversion webhook of a CRD, with Kubernetes' defaults filled in.

use std::fmt;
use std::time::Duration;

use doorward_core::spec::ResourceRule;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhook, RuleWithOperations, ServiceReference,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Deserialize;
use serde_json::from_value;

use crate::conditions::Conditions;
use crate::report::{Affected, Phase, printable};
use crate::request::Resource;

/// Either kind of configuration: a validating webhook has a subset of a mutating one's fields.
#[derive(Deserialize)]
pub struct Configuration {
    pub metadata: ObjectMeta,
    #[serde(default)]
    webhooks: Vec<MutatingWebhook>,
}

impl Configuration {
    pub fn webhooks(&self, phase: Phase) -> impl Iterator<Item = Webhook> {
        let entries = self.webhooks.iter().cloned().enumerate();
        entries.map(move |(position, entry)| Webhook::new(phase, &self.metadata, position, entry))
    }
}

/// What a conversion webhook converts.
pub struct Conversion {
    pub group: String,
    pub kind: String,
    /// Those that are served, or that objects were ever stored in.
    pub versions: Vec<String>,
    pub storage_version: String,
    /// Whether all versions have one schema, so that nothing is lost without the webhook.
    pub has_one_schema: bool,
}

impl Conversion {
    /// Whether a write of this resource must be converted in order to be stored.
    pub fn is_needed_for(&self, resource: &Resource) -> bool {
        self.converts(resource) && resource.version != self.storage_version
    }

    pub fn converts(&self, resource: &Resource) -> bool {
        resource.group == self.group && resource.kind == self.kind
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
    /// The name of the configuration, or of the CRD.
    pub configuration: String,
    /// The controller that writes the configuration, and so may undo a patch.
    pub controller: Option<String>,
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
    /// Whether its `matchPolicy` is `Equivalent`.
    pub matches_equivalents: bool,
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
    pub conditions: Conditions,
    pub fails_closed: bool,
    pub timeout: Duration,
    /// `v1` or `v1beta1`.
    pub review_version: &'static str,
    /// Whether it declares that a dry run has no side effects.
    pub takes_dry_runs: bool,
    pub is_reinvoked: bool,
    pub conversion: Option<Conversion>,
}

impl Webhook {
    pub fn new(phase: Phase, owner: &ObjectMeta, position: usize, entry: MutatingWebhook) -> Self {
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
            configuration: owner.name.clone().unwrap_or_default(),
            controller: controller_of(owner),
            position,
            name: entry.name,
            service,
            host,
            port: port.unwrap_or(443),
            path: if path.is_empty() { "/".to_owned() } else { path },
            ca_bundle: client.ca_bundle.map(|bundle| bundle.0).unwrap_or_default(),
            rules: entry.rules.into_iter().flatten().map(resource_rule).collect(),
            matches_equivalents: entry.match_policy.as_deref() != Some("Exact"),
            namespace_selector: entry.namespace_selector.unwrap_or_default(),
            object_selector: entry.object_selector.unwrap_or_default(),
            conditions: Conditions(conditions.map(Into::into).collect()),
            fails_closed: entry.failure_policy.as_deref() != Some("Ignore"),
            timeout: Duration::from_secs(entry.timeout_seconds.unwrap_or(10).unsigned_abs().into()),
            review_version: review_version.unwrap_or("v1"),
            takes_dry_runs: matches!(&*entry.side_effects, "None" | "NoneOnDryRun"),
            is_reinvoked: entry.reinvocation_policy.as_deref() == Some("IfNeeded"),
            conversion: None,
        }
    }

    pub fn mutates(&self) -> bool {
        self.phase == Phase::Mutating
    }

    /// Its Service, or the host and port of its URL.
    pub fn server(&self) -> String {
        self.service.as_ref().map_or_else(|| authority(&self.host, self.port), ToString::to_string)
    }

    pub fn as_affected(&self) -> Affected {
        let [configuration, webhook] = [&self.configuration, &self.name].map(|it| printable(it));
        Affected { configuration, webhook, phase: self.phase }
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

/// Whoever last wrote the webhooks' rules, unless that is a tool that a person runs.
fn controller_of(configuration: &ObjectMeta) -> Option<String> {
    configuration.managed_fields.iter().flatten().find_map(|entry| {
        let webhooks = entry.fields_v1.as_ref()?.0.get("f:webhooks")?.as_object()?;
        let manager = entry.manager.as_ref()?;
        let is_manual = ["kubectl", "helm", "unknown"].iter().any(|it| manager.starts_with(it));
        let writes_rules = webhooks.values().any(|fields| fields.get("f:rules").is_some());
        (writes_rules && !is_manual).then(|| manager.clone())
    })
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
