//! What stops while a webhook is down.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{Subject, list_some};
use crate::matching::Match;
use crate::report::{Activity, name_of};
use crate::request::{Operation, Resource};
use crate::sample::Lifeline;

/// The everyday activities, each with the group and the resources that it writes.
const EVERYDAY: [(Activity, &str, &[&str]); 6] = [
    (Activity::Pods, "", &["pods", "pods/binding"]),
    (Activity::Drains, "", &["pods/eviction"]),
    (Activity::Workloads, "apps", &["deployments", "statefulsets", "daemonsets", "replicasets"]),
    (Activity::Services, "", &["services", "endpoints"]),
    (Activity::Configuration, "", &["configmaps", "secrets"]),
    (Activity::Namespaces, "", &["namespaces"]),
];

/// Whether it is known that no request in this cluster meets its rules.
pub fn matches_nothing_served(Subject { facts, webhook, .. }: &Subject<'_>) -> bool {
    webhook.conversion.is_none()
        && facts.unknown_groups.is_empty()
        && !facts.resources.iter().any(|resource| webhook.has_any_rule_for(resource))
}

pub fn activities(
    Subject { facts, webhook, .. }: &Subject<'_>,
    lifelines: &[Lifeline],
) -> Vec<Activity> {
    if webhook.is_never_called() {
        return Vec::new();
    }
    let vital = lifelines.iter().filter(|lifeline| {
        lifeline.requests.iter().any(|request| webhook.matches(request) == Match::Yes)
    });
    let everyday = EVERYDAY.iter().filter(|(activity, group, names)| {
        names.iter().any(|name| {
            let namespaced = *activity != Activity::Namespaces;
            let resource = Resource { namespaced, ..Resource::v1(group, name, "") };
            match activity {
                Activity::Pods | Activity::Drains => {
                    webhook.has_rule_for(Operation::Create, &resource)
                }
                _ => webhook.has_write_rule_for(&resource),
            }
        })
    });
    let mut custom = facts.resources.iter().filter(|resource| resource.is_custom());
    let custom = webhook.conversion.is_some() || custom.any(|it| webhook.has_any_rule_for(it));
    (vital.map(|lifeline| lifeline.activity).chain(everyday.map(|(activity, ..)| *activity)))
        .chain(custom.then_some(Activity::CustomResources))
        .collect()
}

/// In a phrase, what happens to the cluster while the webhook is down.
pub fn if_down(subject: &Subject<'_>) -> String {
    let webhook = subject.webhook;
    match &webhook.conversion {
        Some(_) if webhook.is_never_called() => return "nothing: it has one version".to_owned(),
        Some(it) => {
            return format!("blocks reads and writes of {} that need a conversion", it.kind);
        }
        None if !webhook.rules.is_empty() && matches_nothing_served(subject) => {
            return "nothing: its rules match nothing that this cluster serves".to_owned();
        }
        None => {}
    }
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
