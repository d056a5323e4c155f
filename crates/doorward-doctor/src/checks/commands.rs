//! The commands that fixes are made of.

use std::collections::BTreeSet;

use doorward_core::names::NAMESPACE_NAME_LABEL;
use serde_json::{Value, json};

use crate::report::{Finding, json_argument, word};
use crate::webhook::{ServiceName, Webhook};

pub struct Commands<'a> {
    pub kubectl: &'a str,
    pub webhook: &'a Webhook,
}

impl Commands<'_> {
    pub fn on_configuration(&self, verb: &str) -> String {
        let Webhook { phase, configuration, .. } = self.webhook;
        format!("{} {verb} {phase}webhookconfiguration {}", self.kubectl, word(configuration))
    }

    pub fn on_service(&self, verb: &str, service: &ServiceName) -> String {
        self.in_namespace(service, &format!("{verb} service/{}", word(&service.name)))
    }

    pub fn in_namespace(&self, service: &ServiceName, arguments: &str) -> String {
        format!("{} -n {} {arguments}", self.kubectl, word(&service.namespace))
    }

    /// Sets one field of the webhook, provided that it is still at its place in the list.
    pub fn set(&self, field: &str, value: Value) -> String {
        let entry = format!("/webhooks/{}", self.webhook.position);
        let patch = json!([
            {"op": "test", "path": format!("{entry}/name"), "value": self.webhook.name},
            {"op": "add", "path": format!("{entry}/{field}"), "value": value},
        ]);
        format!("{} --type=json -p {}", self.on_configuration("patch"), json_argument(&patch))
    }

    /// Suggests letting requests through while the webhook is broken.
    pub fn fail_open(&self, finding: &mut Finding) {
        if self.webhook.fails_closed {
            finding.advise("To let requests through meanwhile, unchecked:");
            finding.run(self.set("failurePolicy", json!("Ignore")));
        }
    }

    /// Suggests emptying the rules. Unlike `Ignore`, that stops the calls.
    pub fn bypass(&self, finding: &mut Finding) {
        finding.advise("To stop it being called meanwhile, keep a copy and empty its rules:");
        finding.run(format!("{} -o yaml", self.on_configuration("get")));
        finding.run(self.set("rules", json!([])));
    }

    pub fn exempt(&self, finding: &mut Finding, namespaces: &BTreeSet<&str>) {
        let term = json!({"key": NAMESPACE_NAME_LABEL, "operator": "NotIn", "values": namespaces});
        let names: Vec<_> = namespaces.iter().map(|name| word(name)).collect();
        finding.advise(format!("Leave out {}:", names.join(", ")));
        finding.run(match self.webhook.namespace_selector.match_expressions {
            Some(_) => self.set("namespaceSelector/matchExpressions/-", term),
            None => self.set("namespaceSelector/matchExpressions", json!([term])),
        });
    }

    /// Suggests reading the server's logs or, without a Service, the configuration.
    pub fn logs(&self, finding: &mut Finding) {
        finding.run(match &self.webhook.service {
            Some(service) => self.on_service("logs --tail=50", service),
            None => self.on_configuration("describe"),
        });
    }
}
