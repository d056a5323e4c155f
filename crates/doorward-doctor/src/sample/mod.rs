//! Requests that a webhook's rules, selectors and conditions let through.

mod objects;

use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_schema::{Fields, Schema};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

pub use self::objects::{WELL_KNOWN, finalizer_removal, is_well_known};
use crate::facts::{Facts, Seen};
use crate::matching::{KnownLabels, Labels, Match, Namespace, Request, Resource, WRITES, merge};
use crate::webhook::Webhook;

/// The name of every probe object, and of the user in direct calls.
pub const NAME: &str = "doorward-doctor";
/// How the strings inside a probe object begin, so that they can be recognised afterwards.
pub const MARK: &str = "doorward";
/// A field that no version of Kubernetes has.
pub const INVENTED_FIELD: &str = "doorwardInventedField";

/// How many kinds of object one webhook is probed with.
const MAX_KINDS: usize = 4;

/// One request for each of the first few kinds that `webhook` would be called for.
pub fn choose(facts: &Facts, webhook: &Webhook) -> Seen<Vec<Request>> {
    let mut covered: Vec<_> =
        facts.resources.iter().filter(|it| webhook.has_write_rule_for(it)).collect();
    if covered.is_empty() {
        return Err("its rules name no stored resource that this cluster serves".to_owned());
    }
    covered.sort_by_key(|r| WELL_KNOWN.iter().position(|(g, n)| r.is(g, n)).unwrap_or(usize::MAX));

    let namespaces = namespaces_for(facts, webhook);
    let mut requests: Vec<Request> = Vec::new();
    for resource in covered {
        if requests.len() < MAX_KINDS
            && !requests.iter().any(|chosen| chosen.resource.is(&resource.group, &resource.name))
        {
            let mut candidates = candidates(webhook, resource, &namespaces);
            requests.extend(candidates.find(|request| webhook.matches(request) != Match::No));
        }
    }
    match (&facts.namespaces, requests.is_empty(), namespaces.is_empty()) {
        (_, false, _) => Ok(requests),
        (Err(reason), _, true) => Err(format!("no namespace is known to match: {reason}")),
        (Ok(_), _, true) => Err("no namespace matches its namespaceSelector".to_owned()),
        _ => Err("no probe object meets its selectors and matchConditions".to_owned()),
    }
}

/// `object` with the fields of a sample that it lacks.
pub fn filled(object: &Value, schema: &Schema, fields: Fields) -> Value {
    let mut sample = schema.sample(fields);
    merge(&mut sample, object.clone());
    sample
}

/// A few namespaces that the selector matches, the most ordinary first.
fn namespaces_for(facts: &Facts, webhook: &Webhook) -> Vec<Namespace> {
    let fallback = [Namespace::named("default")];
    let all = facts.namespaces.as_deref().unwrap_or(&fallback);
    let selector = &webhook.namespace_selector;
    let mut matching: Vec<_> =
        all.iter().filter(|it| it.labels.selected_by(selector) == Match::Yes).collect();
    matching.sort_by_key(|each| (each.name != "default", each.name.starts_with("kube-")));
    matching.into_iter().take(8).cloned().collect()
}

fn candidates<'a>(
    webhook: &'a Webhook,
    resource: &'a Resource,
    namespaces: &'a [Namespace],
) -> impl Iterator<Item = Request> + 'a {
    let mut labels = satisfying(&webhook.object_selector);
    let mut name = NAME.to_owned();
    let places: Vec<_> = if resource.is("", "namespaces") {
        // A Namespace is matched by its own labels.
        labels.extend(satisfying(&webhook.namespace_selector));
        name = labels.entry(NAMESPACE_NAME_LABEL.to_owned()).or_insert(name).clone();
        vec![Some(Namespace { name: name.clone(), labels: KnownLabels::exactly(labels.clone()) })]
    } else if resource.namespaced {
        namespaces.iter().cloned().map(Some).collect()
    } else {
        vec![None]
    };
    let operations = WRITES.into_iter().filter(|&op| webhook.has_rule_for(op, resource));
    let pairs = operations.flat_map(move |op| places.clone().into_iter().map(move |p| (op, p)));
    pairs.map(move |(operation, namespace)| {
        let mut request = Request::new(operation, resource.clone(), namespace, &name, NAME)
            .with_labels(KnownLabels::exactly(labels.clone()));
        let body = objects::body(&request);
        merge(&mut request.object, body);
        request
    })
}

/// The fewest labels that meet `selector`, if any do.
fn satisfying(selector: &LabelSelector) -> Labels {
    let mut labels = selector.match_labels.clone().unwrap_or_default();
    let terms = || selector.match_expressions.iter().flatten();
    for term in terms().filter(|term| matches!(&*term.operator, "In" | "Exists")) {
        let mut values = terms()
            .filter(|other| other.key == term.key && other.operator == "In")
            .flat_map(|other| other.values.iter().flatten().map(String::as_str))
            .chain(["true", NAME]);
        let value = values.find(|value| {
            terms().filter(|other| other.key == term.key).all(|other| {
                let listed = other.values.iter().flatten().any(|each| each == value);
                other.operator == "Exists" || listed == (other.operator == "In")
            })
        });
        labels.entry(term.key.clone()).or_insert_with(|| value.unwrap_or(NAME).to_owned());
    }
    labels
}
