//! The commands that fixes are made of. None needs an editor, and none is undone by Doorward.

use std::collections::BTreeSet;

use doorward_core::names::NAMESPACE_NAME_LABEL;
use serde_json::{Value, json};

use super::doorward;
use crate::facts::Facts;
use crate::report::{Finding, Impact, json_argument, word};
use crate::request::merge;
use crate::webhook::{ServiceName, Webhook};

const MATCH_CONDITIONS_FROM: u32 = 28;

#[derive(Clone, Copy)]
pub struct Commands<'a> {
    pub facts: &'a Facts,
    pub webhook: &'a Webhook,
}

impl Commands<'_> {
    pub fn on_configuration(&self, verb: &str) -> String {
        let Webhook { phase, configuration, conversion, .. } = self.webhook;
        let kind = match conversion {
            Some(_) => "customresourcedefinition".to_owned(),
            None => format!("{phase}webhookconfiguration"),
        };
        format!("{} {verb} {kind} {}", self.facts.kubectl, word(configuration))
    }

    pub fn on_service(&self, verb: &str, service: &ServiceName) -> String {
        self.in_namespace(service, &format!("{verb} service/{}", word(&service.name)))
    }

    pub fn in_namespace(&self, service: &ServiceName, arguments: &str) -> String {
        format!("{} -n {} {arguments}", self.facts.kubectl, word(&service.namespace))
    }

    pub fn is_doorwards(&self) -> bool {
        self.facts.doorward_of(self.webhook).is_some()
    }

    /// Advises laying `fields` over the webhook. Only `matchConditions` are merged, and other lists
    /// are replaced.
    pub fn patch(&self, finding: &mut Finding, advice: &str, mut fields: Value) {
        let patch = if self.webhook.conversion.is_some() {
            json!({"spec": {"conversion": {"webhook": fields}}})
        } else {
            merge(&mut fields, json!({"name": self.webhook.name}));
            json!({"webhooks": [fields]})
        };
        self.change(finding, advice, format!("-p {}", json_argument(&patch)));
    }

    /// Advises setting an item of a list, provided that the webhook is still at its place.
    pub fn set(&self, finding: &mut Finding, advice: &str, path: &str, value: Value) {
        let entry = format!("/webhooks/{}", self.webhook.position);
        let patch = json!([
            {"op": "test", "path": format!("{entry}/name"), "value": self.webhook.name},
            {"op": "add", "path": format!("{entry}/{path}"), "value": value},
        ]);
        self.change(finding, advice, format!("--type=json -p {}", json_argument(&patch)));
    }

    fn change(&self, finding: &mut Finding, advice: &str, arguments: String) {
        if self.is_doorwards() {
            finding
                .advise("Doorward writes this entry, and would undo a patch. Change its policies.");
            return;
        }
        if let Some(controller) = &self.webhook.controller {
            let controller = word(controller);
            finding.advise(format!("{controller} wrote this configuration, and may undo a patch."));
        }
        finding.advise(advice).run(format!("{} {arguments}", self.on_configuration("patch")));
    }

    /// Advises a `matchCondition` that leaves out the requests for which `excluded` holds.
    pub fn leave_out(&self, finding: &mut Finding, advice: &str, name: &str, excluded: &str) {
        if self.facts.minor_version().is_some_and(|minor| minor < MATCH_CONDITIONS_FROM) {
            finding.advise("This cluster has no matchConditions to leave those requests out with.");
            if finding.impact == Impact::Blocked {
                self.bypass(finding);
            }
            return;
        }
        let condition = json!({"name": name, "expression": format!("!({excluded})")});
        self.patch(finding, advice, json!({"matchConditions": [condition]}));
    }

    /// Advises letting requests through while the webhook is broken.
    pub fn fail_open(&self, finding: &mut Finding) {
        match &self.webhook.conversion {
            Some(conversion) if conversion.has_one_schema || self.webhook.is_never_called() => {
                let patch = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
                finding
                    .advise("Its versions have one schema. If they mean the same, do without it:")
                    .run(format!(
                        "{} -p {}",
                        self.on_configuration("patch"),
                        json_argument(&patch)
                    ));
            }
            Some(_) => {
                finding.advise("Its versions may differ, so the strategy None could lose fields.");
            }
            None if !self.webhook.fails_closed => {}
            None if self.is_doorwards() => doorward::break_glass(self.facts, self.webhook, finding),
            None => {
                let advice = "To let requests through meanwhile, unchecked:";
                self.patch(finding, advice, json!({"failurePolicy": "Ignore"}));
            }
        }
    }

    /// Advises emptying the rules. Unlike `Ignore`, that stops the calls.
    pub fn bypass(&self, finding: &mut Finding) {
        if self.is_doorwards() {
            return doorward::break_glass(self.facts, self.webhook, finding);
        }
        let advice = "To stop it being called meanwhile, keep a copy and empty its rules:";
        finding.advise(advice).run(save(
            &self.on_configuration("get"),
            &format!("{}-{}", self.webhook.phase, self.webhook.configuration),
        ));
        self.patch(finding, advice, json!({"rules": []}));
    }

    pub fn exempt(&self, finding: &mut Finding, namespaces: &BTreeSet<&str>) {
        let term = json!({"key": NAMESPACE_NAME_LABEL, "operator": "NotIn", "values": namespaces});
        let names: Vec<_> = namespaces.iter().map(|name| word(name)).collect();
        let advice = format!("Leave out {}:", names.join(", "));
        match self.webhook.namespace_selector.match_expressions {
            Some(_) => self.set(finding, &advice, "namespaceSelector/matchExpressions/-", term),
            None => {
                let selector = json!({"namespaceSelector": {"matchExpressions": [term]}});
                self.patch(finding, &advice, selector);
            }
        }
    }

    /// Points to the server's logs or, without a Service, to the configuration.
    pub fn logs(&self, finding: &mut Finding) {
        finding.inspect(match &self.webhook.service {
            Some(service) => self.on_service("logs --tail=50", service),
            None => self.on_configuration("describe"),
        });
    }
}

/// Saves what a `kubectl get` prints. A second paste must not overwrite the copy with the changed object.
pub fn save(get: &str, name: &str) -> String {
    let file = format!("{}.yaml", word(name).replace('/', "-"));
    format!("test -s {file} || {get} -o yaml > {file}")
}
