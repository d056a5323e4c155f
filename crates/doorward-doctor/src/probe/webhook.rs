//! Finds a network path to one webhook, and calls it without the others.

use std::sync::Arc;

use doorward_x509::CaBundle;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use tokio::time::Instant;

use super::proxy::Proxy;
use super::reviews::{NetworkPath, Prober};
use super::{Objects, Session, direct};
use crate::facts::{Dial, PortForward, Replica, Seen, WebhookProbe};
use crate::matching::Match;
use crate::reply::Outcome;
use crate::sample::{Lifeline, Sample};
use crate::webhook::Webhook;

/// How many of a Service's ready endpoints are dialled.
const MAX_REPLICAS: usize = 10;

pub async fn run(
    session: &Session<'_>,
    index: usize,
    webhook: &Webhook,
    samples: &Seen<Vec<Sample>>,
    lifelines: &[Lifeline],
) -> WebhookProbe {
    let started = Instant::now();
    let replicas = session.dial(webhook).await;
    let reviews = async {
        if webhook.conversion.is_some() {
            return Ok(Default::default());
        }
        let samples = samples.as_ref().map_err(Clone::clone)?;
        let prober = Prober::new(session, index, &replicas, started)?;
        let reviews = prober.probe_all(samples).await;
        let answers = reviews.iter().any(|it| it.outcome().is_some_and(Outcome::is_verdict));
        let lifelines = lifelines.iter().flat_map(|it| &it.requests);
        let lifelines = lifelines.filter(|it| answers && webhook.matches(it) == Match::Yes);
        let lifelines =
            join_all(lifelines.map(async |it| (it.clone(), prober.send(it.clone()).await.outcome)));
        Ok((reviews, lifelines.await))
    };
    let (reviews, lifelines) = match reviews.await {
        Ok((reviews, lifelines)) => (Ok(reviews), lifelines),
        Err(reason) => (Err(reason), Vec::new()),
    };
    WebhookProbe { replicas, reviews, lifelines }
}

impl Session<'_> {
    /// Tries to connect to each of a webhook's replicas, from the API server and from here.
    pub async fn dial(&self, webhook: &Webhook) -> Vec<Replica> {
        let addresses = addresses(self, webhook).into_iter().take(MAX_REPLICAS);
        let replicas = addresses.map(async |address| {
            let key = (webhook.host.clone(), address.0.to_owned(), address.1);
            let replica = Arc::clone(self.replicas.lock().entry(key).or_default());
            replica.get_or_init(|| dial(self, webhook, address)).await.clone()
        });
        join_all(replicas).await
    }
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
        let forwarded = match pod {
            Some(pod) => direct::handshake_forwarded(session, webhook, pod, port).await,
            None => Err(PortForward::Unavailable),
        };
        match forwarded {
            Ok(handshake) => (handshake, PortForward::Works),
            Err(failure) => {
                (direct::handshake(webhook, (host, port), session.objects).await, failure)
            }
        }
    };
    let ((from_api_server, reachable_port), ((from_here, chain), port_forward)) =
        tokio::join!(through_proxy, from_this_machine);
    let (host, pod) = (host.to_owned(), pod.cloned());
    Replica { host, port, pod, from_api_server, reachable_port, from_here, port_forward, chain }
}

pub fn network_path<'a>(
    session: &Session<'a>,
    webhook: &Webhook,
    replicas: &'a [Replica],
) -> Seen<NetworkPath<'a>> {
    let is_verified =
        |it: &Replica| it.from_here == Ok(Dial::Open) && direct::is_trusted(webhook, &it.chain);
    let proxied = replicas.iter().filter(|replica| replica.from_api_server == Ok(Dial::Open));
    if let Some(replica @ Replica { pod: Some(pod), .. }) =
        proxied.min_by_key(|it| !is_verified(it))
    {
        // The API server's proxy verifies no certificate.
        if session.objects == Objects::Real && !is_verified(replica) {
            return Err(direct::UNTRUSTED.to_owned());
        }
        return Ok(NetworkPath::Proxy(Proxy { client: session.client, pod }, replica.port));
    }
    // Seen from here, a pod's address may be some other machine's.
    let bundle = CaBundle::from_pem(&webhook.ca_bundle);
    let is_the_webhook = |replica: &Replica| {
        let verdict = bundle.inspect(&replica.chain, &webhook.host, session.facts.now);
        webhook.service.is_none() || verdict.is_some_and(|v| v.has_name || v.trust_error.is_none())
    };
    let mut open = replicas
        .iter()
        .filter(|r| r.from_here == Ok(Dial::Open) && r.port_forward != PortForward::Works);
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
