//! Writes with `dryRun=All`: the only ones that the doctor sends.
//!
//! None deletes or evicts an object that exists. A webhook that acts on dry runs, as some do, would
//! clean up after it.

use std::time::Duration;

use doorward_core::names::is_subdomain;
use doorward_kube::Client;
use futures::future::join_all;
use futures::{StreamExt, stream};
use http::{Method, StatusCode};
use kube::core::Selector;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::answer::OBJECT_BYTES;
use super::{Answer, PARALLEL_PROBES, Session};
use crate::facts::{DryRun, DryRunEnd, Seen};
use crate::matching::Match;
use crate::refusal::Refusal;
use crate::request::{Operation, Request, Resource, Variant, merge};
use crate::sample::{Sample, is_well_known};
use crate::webhook::Webhook;

/// Long enough for a webhook with the default timeout to be given up on.
pub const DRY_RUN_TIME: Duration = Duration::from_secs(13);
/// A webhook whose first dry run took longer gets no more.
const QUICK: Duration = Duration::from_secs(5);

/// How many CRDs are tried of those that one server converts.
const MAX_CONVERSIONS: usize = 8;

type Samples = [Seen<Vec<Sample>>];

#[derive(PartialEq)]
struct Plan {
    request: Request,
    is_list: bool,
    matched: Vec<(usize, Match)>,
}

/// Sends, for each webhook, the ordinary request that matches the fewest other webhooks.
pub async fn run_first(session: &Session<'_>, samples: &Samples) -> Vec<DryRun> {
    let plans = session.facts.webhooks.iter().zip(samples).enumerate();
    let plans = plans.map(async |(index, (webhook, samples))| {
        let shares_server =
            |it: &&Webhook| it.conversion.is_some() && it.server() == webhook.server();
        let earlier = session.facts.webhooks.iter().take(index).filter(shares_server);
        let is_covered = webhook.conversion.is_some() && earlier.count() >= MAX_CONVERSIONS;
        let requests = || samples.iter().flatten().flatten().filter(|_| !is_covered);
        let best = |wanted: fn(&Request) -> bool| {
            let plans =
                requests().filter(|it| wanted(it)).filter_map(|it| plan(session, it.clone()));
            plans.min_by_key(|it| (!is_well_known(&it.request.resource), it.matched.len()))
        };
        let mut chosen = best(|it| it.is_ordinary() && it.operation == Operation::Create)
            .or_else(|| best(is_eviction));
        if chosen.is_none()
            && let Some(update) = best(Request::writes_its_object)
        {
            let existing = of_existing_object(session.client, webhook, &update.request).await;
            chosen = existing.and_then(|request| plan(session, request));
        }
        // A made-up object may be refused before it is converted, where a stored one is not.
        let lists = requests().filter(|_| webhook.conversion.is_some()).map(|request| Plan {
            request: request.clone(),
            is_list: true,
            matched: vec![(index, Match::Maybe)],
        });
        chosen.into_iter().chain(lists).collect::<Vec<_>>()
    });
    run_all(session, join_all(plans).await.into_iter().flatten()).await
}

/// Sends what the API server's own checks may treat differently: other versions, pods with no name
/// or under Pod Security, and evictions.
pub async fn run_later(session: &Session<'_>, samples: &Samples, first: &[DryRun]) -> Vec<DryRun> {
    let is_quick = |index: &usize| {
        first.iter().filter(|run| run.may_reach(*index)).all(|run| {
            run.elapsed < QUICK && !matches!(run.refusal(), Some(Refusal::CallFailed { .. }))
        })
    };
    let is_wanted = |request: &&Request| {
        let is_other_version = request.is_ordinary() && request.resource.versions.len() > 1;
        let is_pod = matches!(request.variant, Variant::Unnamed | Variant::Restricted)
            && request.resource.is("", "pods");
        request.operation == Operation::Create
            && (is_other_version || is_pod || is_eviction(request))
            && first.iter().all(|run| run.request != **request)
    };
    let of_admission =
        session.facts.webhooks.iter().zip(samples).filter(|(it, _)| it.conversion.is_none());
    let requests = of_admission.flat_map(|(_, it)| it).flatten().flatten().filter(is_wanted);
    let plans = requests.filter_map(|request| plan(session, request.clone()));
    run_all(session, plans.filter(|it| it.matched.iter().all(|(index, _)| is_quick(index)))).await
}

fn is_eviction(request: &Request) -> bool {
    request.resource.is("", "pods/eviction")
}

/// Admission sees an update only if its object exists. The dry run changes nothing in it.
async fn of_existing_object(
    client: &Client,
    webhook: &Webhook,
    update: &Request,
) -> Option<Request> {
    let resource = &update.resource;
    if resource.group.is_empty() && matches!(resource.split().0, "secrets" | "namespaces") {
        return None;
    }
    let selector = Selector::try_from(webhook.object_selector.clone()).ok()?.to_string();
    let path = resource.collection(update.namespace_name());
    let mut object: Value = client.list(&path, &selector, 1).await.ok()?.pop()?;
    merge(&mut object, json!({"apiVersion": resource.api_version(), "kind": resource.kind}));
    Some(update.about(object)).filter(|request| request.name().is_some_and(is_subdomain))
}

/// `None` if it would reach a webhook whose reply never ends.
fn plan(session: &Session<'_>, request: Request) -> Option<Plan> {
    let matches = session.facts.webhooks.iter().enumerate().map(|(index, webhook)| {
        let is_converted = webhook.conversion.iter().any(|it| it.is_needed_for(&request.resource));
        // The dry run is sent as the real user, whose name we do not know.
        let unsure = webhook.conditions.uses_user_info() && webhook.selects(&request) != Match::No;
        let matches = if unsure { Match::Maybe } else { webhook.matches(&request) };
        (index, matches.max(is_converted.into()))
    });
    let matched: Vec<_> = matches.filter(|&(_, matches)| matches != Match::No).collect();
    let oversized = session.oversized.lock();
    let is_safe = matched.iter().all(|(index, _)| !oversized.contains(index));
    is_safe.then_some(Plan { request, is_list: false, matched })
}

async fn run_all(session: &Session<'_>, plans: impl Iterator<Item = Plan>) -> Vec<DryRun> {
    let mut distinct = Vec::new();
    for plan in plans {
        if !distinct.contains(&plan) {
            distinct.push(plan);
        }
    }
    let runs = stream::iter(distinct).map(|plan| run(session.client, plan));
    runs.buffer_unordered(PARALLEL_PROBES).collect::<Vec<_>>().await.into_iter().flatten().collect()
}

async fn run(client: &Client, Plan { request, is_list, matched }: Plan) -> Option<DryRun> {
    let Request { resource, operation, object, .. } = &request;
    let collection = resource.collection(request.namespace_name());
    let own_path = format!("{collection}/{}", request.name().unwrap_or_default());
    let evicts_a_real_pod = async || !matches!(client.get_opt::<Value>(&own_path).await, Ok(None));
    if !honours_dry_run(client, resource).await
        || (is_eviction(&request) && evicts_a_real_pod().await)
    {
        return None;
    }
    let path = format!("{own_path}/{}", request.subresource());
    let path = path.trim_end_matches('/');
    let send = async {
        match operation {
            _ if is_list => {
                Answer::get(client, &format!("{}?limit=1", resource.collection(None)), OBJECT_BYTES)
                    .await
            }
            Operation::Update => Answer::dry_run(client, Method::PATCH, path, &json!([])).await,
            _ if is_eviction(&request) => Answer::dry_run(client, Method::POST, path, object).await,
            _ => Answer::dry_run(client, Method::POST, &collection, object).await,
        }
    };
    let started = Instant::now();
    let end = match timeout(DRY_RUN_TIME, send).await {
        Err(_) => DryRunEnd::Abandoned,
        Ok(Err(reason)) => DryRunEnd::Refused(reason),
        Ok(Ok(answer)) => {
            let message = answer.failure().unwrap_or(answer.status.to_string());
            // An eviction passes admission before its pod is looked for.
            let found_no_pod = is_eviction(&request)
                && answer.status == StatusCode::NOT_FOUND
                && Refusal::of(&message) == Refusal::Other;
            if answer.status.is_success() || found_no_pod {
                DryRunEnd::Accepted
            } else {
                DryRunEnd::Refused(message)
            }
        }
    };
    Some(DryRun { elapsed: started.elapsed(), request, is_list, matched, end })
}

/// An aggregated API server is free to ignore `dryRun`, and would then store the object.
pub async fn honours_dry_run(client: &Client, resource: &Resource) -> bool {
    let Resource { group, version, .. } = resource;
    if group.is_empty() || is_well_known(resource) {
        return true;
    }
    let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{version}.{group}");
    let service = client.get::<Value>(&path).await;
    service.is_ok_and(|service| service.pointer("/spec/service").is_none_or(Value::is_null))
}
