//! Creates with `dryRun=All`: the only writes that the doctor sends.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{Answer, PARALLEL_PROBES, Session};
use crate::facts::{DryRun, DryRunEnd, Seen};
use crate::matching::{Match, Operation, Request, Resource};
use crate::sample::is_well_known;

/// Long enough for a webhook with the default timeout to be given up on.
pub const DRY_RUN_TIME: Duration = Duration::from_secs(13);
const ANSWER_BYTES: usize = 4 << 20;

type Matched = Vec<(usize, Match)>;

/// Sends, for each webhook, the request that matches the fewest other webhooks.
pub async fn run_all(session: &Session<'_>, samples: &[Seen<Vec<Request>>]) -> Vec<DryRun> {
    let oversized = session.oversized.lock().clone();
    let mut chosen: Vec<(Request, Matched)> = Vec::new();
    for requests in samples.iter().flatten() {
        let best = requests
            .iter()
            .filter(|request| request.operation == Operation::Create)
            .map(|request| (request.clone(), matched(session, request)))
            .filter(|(_, matched)| matched.iter().all(|(index, _)| !oversized.contains(index)))
            .min_by_key(|(request, matched)| (!is_well_known(&request.resource), matched.len()));
        chosen.extend(best.filter(|best| !chosen.contains(best)));
    }
    let runs = stream::iter(chosen).map(|(request, matched)| run(session, request, matched));
    runs.buffered(PARALLEL_PROBES).collect::<Vec<_>>().await.into_iter().flatten().collect()
}

fn matched(session: &Session<'_>, request: &Request) -> Matched {
    let webhooks = session.facts.webhooks.iter().enumerate();
    let matches = webhooks.map(|(index, webhook)| {
        // The dry run is sent as the real user, whose name we do not know.
        let unsure = webhook.conditions.uses_user_info() && webhook.selects(request) != Match::No;
        (index, if unsure { Match::Maybe } else { webhook.matches(request) })
    });
    matches.filter(|&(_, matches)| matches != Match::No).collect()
}

async fn run(session: &Session<'_>, request: Request, matched: Matched) -> Option<DryRun> {
    if !honours_dry_run(session, &request.resource).await {
        return None;
    }
    let Resource { name, namespaced, .. } = &request.resource;
    let namespace = request.namespace.as_ref().filter(|_| *namespaced);
    let scope = namespace.map(|it| format!("/namespaces/{}", it.name)).unwrap_or_default();
    let path = format!("{}{scope}/{name}?dryRun=All", request.resource.api_path());
    let body = request.object.to_string().into();
    let create = Answer::fetch(session.client, &path, body, ANSWER_BYTES);
    let started = Instant::now();
    let end = match timeout(DRY_RUN_TIME, create).await {
        Err(_) => DryRunEnd::Abandoned,
        Ok(Ok(answer)) if answer.status.is_success() => DryRunEnd::Accepted,
        Ok(Ok(answer)) => DryRunEnd::Refused(answer.failure().unwrap_or(answer.status.to_string())),
        Ok(Err(reason)) => DryRunEnd::Refused(reason),
    };
    Some(DryRun { elapsed: started.elapsed(), request, matched, end })
}

/// An aggregated API server is free to ignore `dryRun`, and would then create the object.
async fn honours_dry_run(session: &Session<'_>, resource: &Resource) -> bool {
    let Resource { group, version, .. } = resource;
    if group.is_empty() || is_well_known(resource) {
        return true;
    }
    let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{version}.{group}");
    let service = session.client.get::<Value>(&path).await;
    service.is_ok_and(|service| service.pointer("/spec/service").is_none_or(Value::is_null))
}
