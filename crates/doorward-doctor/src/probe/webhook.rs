//! Finds a network path to one webhook, and calls it without the others.

use std::time::Duration;

use doorward_x509::CaBundle;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use tokio::time::Instant;

use super::proxy::Proxy;
use super::reviews::{NetworkPath, Prober};
use super::{Session, direct};
use crate::facts::{Dial, Replica, Seen, WebhookProbe};
use crate::matching::Request;
use crate::webhook::Webhook;

/// How many of a Service's ready endpoints are dialled.
const MAX_REPLICAS: usize = 10;
/// No call to a webhook lasts beyond this, counted from the first.
const PROBE_TIME: Duration = Duration::from_secs(22);

pub async fn run(
    session: &Session<'_>,
    index: usize,
    webhook: &Webhook,
    samples: &Seen<Vec<Request>>,
) -> WebhookProbe {
    let deadline = Instant::now() + PROBE_TIME;

    let addresses = addresses(session, webhook).into_iter().take(MAX_REPLICAS);
    let replicas = join_all(addresses.map(|address| dial(session, webhook, address))).await;
    let reviews = async {
        if !webhook.takes_dry_runs {
            return Err("it declares side effects on dry runs".to_owned());
        }
        let samples = samples.as_ref().map_err(Clone::clone)?;
        let network_path = network_path(session, webhook, &replicas)?;
        let prober = Prober { session, index, webhook, network_path, deadline };
        Ok(join_all(samples.iter().map(|request| prober.probe(request))).await)
    };
    WebhookProbe { reviews: reviews.await, replicas }
}

type Address<'a> = (&'a str, u16, Option<&'a Pod>);

fn addresses<'a>(session: &Session<'a>, webhook: &'a Webhook) -> Vec<Address<'a>> {
    if webhook.service.is_none() {
        return vec![(&webhook.host, webhook.port, None)];
    }
    let Some(backend) = session.facts.backend(webhook) else { return Vec::new() };
    if let Some(host) = backend.external_name() {
        return vec![(host, webhook.port, None)];
    }
    let ready = backend.behind(webhook.port).into_iter().flatten().filter(|e| e.ready);
    ready.map(|endpoint| (&*endpoint.ip, endpoint.port, backend.pod_of(endpoint))).collect()
}

async fn dial(session: &Session<'_>, webhook: &Webhook, (host, port, pod): Address<'_>) -> Replica {
    let through_proxy = async {
        match (pod, session.facts.backend(webhook).map(|backend| &backend.pods)) {
            (Some(pod), _) => Proxy { client: session.client, pod }.dial(port).await,
            (None, Some(Err(reason))) => (Err(reason.clone()), None),
            (None, _) => (Err("the API server has a proxy to pods only".to_owned()), None),
        }
    };
    let from_this_machine = async {
        if let Some(pod) = pod
            && let Some(handshake) =
                direct::handshake_forwarded(session.client, webhook, pod, port).await
        {
            return (handshake, true);
        }
        (direct::handshake(webhook, host, port).await, false)
    };
    let ((from_api_server, reachable_port), ((from_here, chain), forwarded)) =
        tokio::join!(through_proxy, from_this_machine);
    let (host, pod) = (host.to_owned(), pod.cloned());
    Replica { host, port, pod, from_api_server, reachable_port, from_here, forwarded, chain }
}

fn network_path<'a>(
    session: &Session<'a>,
    webhook: &Webhook,
    replicas: &'a [Replica],
) -> Seen<NetworkPath<'a>> {
    let proxied = replicas.iter().filter(|replica| replica.from_api_server == Ok(Dial::Open));
    if let Some((pod, port)) = proxied.filter_map(|r| Some((r.pod.as_ref()?, r.port))).next() {
        return Ok(NetworkPath::Proxy(Proxy { client: session.client, pod }, port));
    }
    // Seen from here, a pod's address may be some other machine's.
    let bundle = CaBundle::from_pem(&webhook.ca_bundle);
    let is_the_webhook = |replica: &Replica| {
        let verdict = bundle.inspect(&replica.chain, &webhook.host, session.facts.now);
        webhook.service.is_none() || verdict.is_some_and(|v| v.has_name || v.trust_error.is_none())
    };
    let mut open = replicas.iter().filter(|r| r.from_here == Ok(Dial::Open) && !r.forwarded);
    if let Some(replica) = open.find(|replica| is_the_webhook(replica)) {
        return Ok(NetworkPath::Direct(&replica.host, replica.port));
    }
    Err(match replicas.first() {
        None => "it has no endpoint to call".to_owned(),
        Some(Replica { pod: Some(_), from_api_server: Err(reason), .. })
        | Some(Replica { pod: None, from_here: Err(reason), .. }) => reason.clone(),
        Some(Replica { pod: Some(_), .. }) => "it cannot be reached".to_owned(),
        Some(Replica { pod: None, .. }) => "this machine cannot reach it".to_owned(),
    })
}
