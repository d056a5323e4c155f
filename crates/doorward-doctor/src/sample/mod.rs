//! Requests that a webhook's rules, selectors and conditions let through.

mod lifelines;
mod objects;
mod variants;

use std::collections::BTreeSet;

use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_plan::names::ADMISSION_GROUP;
use doorward_plan::rules::split;
use doorward_schema::{Fields, Schema};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

pub use self::lifelines::{Lifeline, Lifelines};
pub use self::objects::{CONTAINER, REGISTRY, WELL_KNOWN, is_well_known, user_items};
pub use self::variants::{MIRROR_ANNOTATION, finalizer_removal};
use crate::facts::{Facts, Seen};
use crate::matching::{KnownLabels, Labels, Match, Namespace};
use crate::request::{Operation, Request, Resource, merge};
use crate::webhook::{Conversion, Webhook};

/// The name of every probe object, and of the user in direct calls.
pub const NAME: &str = "doorward-doctor";
/// How the strings inside a probe object begin, so that they can be recognised afterwards.
pub const MARK: &str = "doorward";
/// A field that no version of Kubernetes has.
pub const INVENTED_FIELD: &str = "doorwardInventedField";

/// How many kinds of object one webhook is probed with.
pub const MAX_KINDS: usize = 16;
/// A kind that only a wildcard matches is left out once there are this many.
const MAX_WILDCARD_KINDS: usize = 4;

/// The requests about one version of one kind. The first is the most ordinary.
pub type Sample = Vec<Request>;

/// A sample of each of the first few kinds that `webhook` would be called for, in each version.
pub fn choose(facts: &Facts, webhook: &Webhook) -> Seen<Vec<Sample>> {
    choose_by(facts, webhook, Webhook::matches)
}

/// The same, with another test of whether a request matches.
pub fn choose_by(
    facts: &Facts,
    webhook: &Webhook,
    matches: fn(&Webhook, &Request) -> Match,
) -> Seen<Vec<Sample>> {
    if let Some(conversion) = &webhook.conversion {
        return Ok(converted(facts, conversion));
    }
    let is_covered = |it: &&Resource| is_stored(it) && webhook.has_any_rule_for(it);
    let mut covered: Vec<_> = facts.resources.iter().filter(is_covered).collect();
    if covered.is_empty() {
        return Err("its rules name no stored resource that this cluster serves".to_owned());
    }
    covered.sort_by_key(|r| WELL_KNOWN.iter().position(|(g, n)| r.is(g, n)).unwrap_or(usize::MAX));

    let namespaces = namespaces_for(facts, webhook);
    let (mut samples, mut kinds) = (Vec::new(), BTreeSet::new());
    for resource in covered {
        let kind = (&resource.group, &resource.name);
        let may_loop = webhook.mutates() && resource.is("apps", "replicasets");
        let limit =
            if is_named(webhook, resource) || may_loop { MAX_KINDS } else { MAX_WILDCARD_KINDS };
        if kinds.len() >= limit && !kinds.contains(&kind) {
            continue;
        }
        let mut candidates = creations(webhook, resource, &namespaces).map(|creation| {
            let mut sample = variants::of(&creation, webhook, &namespaces);
            sample.retain(|request| matches(webhook, request) != Match::No);
            sample
        });
        if let Some(sample) = candidates.find(|sample| !sample.is_empty()) {
            kinds.insert(kind);
            samples.push(sample);
        }
    }
    match (&facts.namespaces, samples.is_empty(), namespaces.is_empty()) {
        (_, false, _) => Ok(samples),
        (Err(reason), _, true) => Err(format!("no namespace is known to match: {reason}")),
        (Ok(_), _, true) => Err("no namespace matches its namespaceSelector".to_owned()),
        _ => Err("no probe object meets its selectors and matchConditions".to_owned()),
    }
}

/// Whether a rule has the resource's own name.
pub fn is_named(webhook: &Webhook, resource: &Resource) -> bool {
    webhook.rules.iter().flat_map(|rule| &rule.resources).any(|it| split(it).0 == resource.name)
}

/// Whether it has objects that can be written, and that webhooks are asked about.
fn is_stored(resource: &Resource) -> bool {
    let groups =
        [ADMISSION_GROUP, "authentication.k8s.io", "authorization.k8s.io", "metrics.k8s.io"];
    !groups.contains(&&*resource.group)
        && !["bindings", "componentstatuses"].iter().any(|name| resource.is("", name))
}

/// A new object in each version that is not the stored one.
fn converted(facts: &Facts, conversion: &Conversion) -> Vec<Sample> {
    let resources = facts.resources.iter().filter(|it| conversion.is_needed_for(it));
    let creation = |resource: &Resource| {
        let namespace = resource.namespaced.then(|| facts.namespace("default"));
        vec![Request::new(Operation::Create, resource.clone(), namespace, NAME, NAME)]
    };
    resources.map(creation).collect()
}

/// `object` with the fields of a sample that it lacks.
pub fn filled(object: &Value, schema: &Schema, fields: Fields) -> Value {
    let mut sample = schema.sample(fields);
    merge(&mut sample, object.clone());
    sample
}

/// The namespaces that the selector matches, the most ordinary first.
fn namespaces_for(facts: &Facts, webhook: &Webhook) -> Vec<Namespace> {
    let fallback = [Namespace::named("default")];
    let all = facts.namespaces.as_deref().unwrap_or(&fallback);
    let selector = &webhook.namespace_selector;
    let mut matching: Vec<_> =
        all.iter().filter(|it| it.labels.selected_by(selector) == Match::Yes).collect();
    matching.sort_by_key(|each| (each.name != "default", each.name.starts_with("kube-")));
    matching.into_iter().cloned().collect()
}

/// The creation of an ordinary object, in each of the first few namespaces.
fn creations<'a>(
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
        namespaces.iter().take(8).cloned().map(Some).collect()
    } else {
        vec![None]
    };
    places.into_iter().map(move |namespace| {
        let request = Request::new(Operation::Create, resource.clone(), namespace, &name, NAME)
            .with_labels(KnownLabels::exactly(labels.clone()));
        if resource.is("", "nodes") {
            return objects::as_registered(request);
        }
        objects::with_body(request)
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
