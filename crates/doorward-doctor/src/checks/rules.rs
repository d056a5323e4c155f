//! `mutates-pod-updates` and `misses-subresource`, and what stops while a webhook is down.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::json;

use super::mutations::changed_paths;
use super::{Findings, Subject, list_some};
use crate::facts::Exchange;
use crate::matching::{Match, Operation, Resource};
use crate::reply::Outcome;
use crate::report::{Id, Severity, name_of};

/// A resource, the subresource through which its spec can be changed unseen, and what does so.
const SPEC_SUBRESOURCES: [(&str, &str, &str, &str); 4] = [
    ("", "pods", "ephemeralcontainers", "kubectl debug"),
    ("apps", "deployments", "scale", "kubectl scale"),
    ("apps", "statefulsets", "scale", "kubectl scale"),
    ("apps", "replicasets", "scale", "kubectl scale"),
];

pub fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    if !subject.webhook.mutates() {
        unguarded_subresources(subject, findings);
    } else if subject.webhook.has_rule_for(Operation::Update, &Resource::pods()) {
        pod_updates(subject, findings);
    }
}

fn pod_updates(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let mut changed = Vec::new();
    for exchange in subject.reviews().iter().filter_map(|review| review.finalizer.as_ref()) {
        if let Exchange { sent, outcome: Outcome::Admitted(returned), .. } = exchange {
            changed.extend(changed_paths(sent, returned).into_iter().filter(|p| is_immutable(p)));
        }
    }
    let (severity, fault) = if changed.is_empty() {
        (Severity::Info, "It may mutate pods on update. If it changes their spec,")
    } else {
        (Severity::Warning, "It changes the immutable spec of pods on update, so")
    };
    let message = format!("{fault} finalizers cannot come off older pods, and Jobs never finish.");
    let finding = findings.raise(Id::MutatesPodUpdates, severity, message);
    finding.seen("its rules match UPDATE of pods");
    if !changed.is_empty() {
        let paths = list_some(&changed, 5);
        finding.seen(format!("asked alone about removing a finalizer, it changed {paths}"));
    }
    let on_create = subject.webhook.has_rule_for(Operation::Create, &Resource::pods());
    finding.advise("Register it for CREATE of pods only:").run(match &*subject.webhook.rules {
        [only] if on_create && only.resources == ["pods"] => {
            subject.commands.set("rules/0/operations", json!(["CREATE"]))
        }
        _ => subject.commands.on_configuration("edit"),
    });
}

fn is_immutable(pointer: &str) -> bool {
    let mutable = ["/spec/tolerations", "/spec/activeDeadlineSeconds", "/spec/schedulingGates"];
    pointer.starts_with("/spec")
        && !pointer.ends_with("/image")
        && !mutable.iter().any(|prefix| pointer.starts_with(prefix))
}

fn unguarded_subresources(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let webhook = subject.webhook;
    for (group, name, subresource, command) in SPEC_SUBRESOURCES {
        let unguarded = Resource::v1(group, &format!("{name}/{subresource}"), "");
        let guarded = [Operation::Create, Operation::Update]
            .into_iter()
            .any(|operation| webhook.has_rule_for(operation, &Resource::v1(group, name, "")));
        let mut siblings =
            subject.facts.webhooks.iter().filter(|w| w.configuration == webhook.configuration);
        if !guarded || siblings.any(|sibling| sibling.has_rule_for(Operation::Update, &unguarded)) {
            continue;
        }
        let rule = json!({
            "apiGroups": [group], "apiVersions": ["v1"],
            "operations": ["UPDATE"], "resources": [unguarded.name],
        });
        let message = "Objects that it validates can be changed without it, through a subresource.";
        findings
            .raise(Id::MissesSubresource, Severity::Info, message)
            .seen(format!("it matches {name} but not {}, which {command} writes", unguarded.name))
            .advise("If its policy covers those changes, and it can handle them, add a rule:")
            .run(subject.commands.set("rules/-", rule));
    }
}

/// In a phrase, what happens to the cluster while the webhook is down.
pub fn if_down(subject: &Subject<'_>) -> String {
    let webhook = subject.webhook;
    let rules = || webhook.rules.iter();
    let operations: BTreeSet<_> = rules().flat_map(|rule| &rule.operations).map(name_of).collect();
    let resources = rules().flat_map(|rule| {
        let in_group = |group| rule.resources.iter().map(move |name| describe(group, name));
        rule.api_groups.iter().map(String::as_str).flat_map(in_group)
    });
    let resources = Vec::from_iter(resources.collect::<BTreeSet<_>>());
    if resources.is_empty() {
        return "nothing: it has no rules".to_owned();
    }
    let is_any = operations.contains("*");
    let operations = if is_any { "any write" } else { &Vec::from_iter(operations).join("/") };
    let narrowed =
        !webhook.conditions.is_empty() || webhook.object_selector != LabelSelector::default();
    let effect = if webhook.fails_closed { "blocks" } else { "lets through" };
    let some = if narrowed { "some " } else { "" };
    format!("{effect} {operations} of {some}{} {}", list_some(&resources, 3), scope(subject))
}

fn describe(group: &str, resource: &str) -> String {
    match (group, resource) {
        ("*", "*" | "*/*") => "objects of every kind".to_owned(),
        ("", "*" | "*/*") => "core objects".to_owned(),
        (_, "*" | "*/*") => format!("{group} objects"),
        _ => resource.to_owned(),
    }
}

fn scope(subject: &Subject<'_>) -> String {
    let webhook = subject.webhook;
    let selector = &webhook.namespace_selector;
    if *selector == LabelSelector::default() {
        return "everywhere".to_owned();
    }
    let namespaces = match &subject.facts.namespaces {
        Ok(all) => {
            let selected =
                all.iter().filter(|each| each.labels.selected_by(selector) == Match::Yes);
            format!("in {} of {} namespaces", selected.count(), all.len())
        }
        Err(_) => "in some namespaces".to_owned(),
    };
    let mut cluster_scoped =
        subject.facts.resources.iter().filter(|r| !r.namespaced && !r.is("", "namespaces"));
    if cluster_scoped.any(|resource| webhook.has_write_rule_for(resource)) {
        return format!("{namespaces} and outside them");
    }
    namespaces
}
