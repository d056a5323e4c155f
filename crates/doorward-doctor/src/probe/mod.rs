//! Calls the webhooks and sends dry runs, concurrently and each within a time limit.

mod answer;
mod direct;
mod dry_run;
mod experiments;
mod proxy;
mod reviews;
mod schemas;
mod webhook;

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use doorward_kube::Client;
use futures::future::{join_all, maybe_done};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{Instant, timeout};

pub use self::answer::Answer;
pub use self::dry_run::{DRY_RUN_TIME, honours_dry_run};
pub use self::reviews::Prober;
pub use self::schemas::Schemas;
use crate::facts::{Dial, Facts, Network, Probes, Replica, WebhookProbe};
use crate::sample::Lifelines;
use crate::webhook::Webhook;
use crate::{Progress, collect, sample};

const PARALLEL_PROBES: usize = 64;

/// How long dry runs wait for the direct calls to expose a webhook whose reply never ends.
/// The API server would buffer such a reply without limit.
const HEAD_START: Duration = Duration::from_secs(5);

/// What the objects in direct calls are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Objects {
    MadeUp,
    /// The user's, which no server gets whose certificate the API server would refuse.
    Real,
}

/// A server's name, address and port.
type Address = (String, String, u16);

/// What the calls of one run share.
pub struct Session<'a> {
    client: &'a Client,
    facts: &'a Facts,
    schemas: Schemas,
    objects: Objects,
    /// Webhooks on one server share the attempts to connect to it.
    replicas: Mutex<BTreeMap<Address, Arc<OnceCell<Replica>>>>,
    /// The webhooks, by index, that have sent an oversized reply.
    oversized: Mutex<BTreeSet<usize>>,
}

impl<'a> Session<'a> {
    pub fn new(client: &'a Client, facts: &'a Facts, schemas: Schemas, objects: Objects) -> Self {
        let (replicas, oversized) = Default::default();
        Self { client, facts, schemas, objects, replicas, oversized }
    }
}

/// Probes the webhooks for which `is_wanted` holds.
pub async fn run(
    client: &Client,
    facts: &Facts,
    is_wanted: &(dyn Fn(&Webhook) -> bool + Sync),
    progress: Progress<'_>,
) -> Probes {
    progress("reading the OpenAPI schema");
    let choose = |it| if is_wanted(it) { sample::choose(facts, it) } else { Ok(Vec::new()) };
    let mut samples: Vec<_> = facts.webhooks.iter().map(choose).collect();
    let schemas = Schemas::read(client, samples.iter().flatten().flatten().flatten()).await;
    samples.iter_mut().flatten().flatten().flatten().for_each(|request| schemas.complete(request));
    let session = &Session::new(client, facts, schemas, Objects::MadeUp);

    let lifelines = &Lifelines::of(facts).judged;
    let (permits, done) = (&Semaphore::new(PARALLEL_PROBES), &AtomicUsize::new(0));
    let total = facts.webhooks.iter().filter(|it| is_wanted(it)).count();
    let targets = facts.webhooks.iter().zip(&samples).enumerate();
    let webhooks = join_all(targets.map(|(index, (webhook, samples))| async move {
        if !is_wanted(webhook) {
            return WebhookProbe {
                replicas: Vec::new(),
                reviews: Ok(Vec::new()),
                lifelines: Vec::new(),
            };
        }
        let _permit = permits.acquire().await;
        let probe = webhook::run(session, index, webhook, samples, lifelines).await;
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        progress(&format!("called {done} of {total} webhooks"));
        probe
    }));
    progress(&format!("calling {total} webhooks"));
    let mut webhooks = pin!(maybe_done(webhooks));
    let _ = timeout(HEAD_START, webhooks.as_mut()).await;
    let then_wait = async {
        webhooks.as_mut().await;
        progress("waiting for the dry runs");
    };
    let dry_runs = async {
        let first = dry_run::run_first(session, &samples).await;
        let metrics = collect::metrics(client).await;
        (dry_run::run_later(session, &samples, &first).await, first, metrics)
    };
    let ((), (later_dry_runs, dry_runs, metrics_after)) = tokio::join!(then_wait, dry_runs);
    let webhooks = webhooks.take_output().unwrap_or_default();
    let network = network(client, &webhooks).await;
    Probes { webhooks, dry_runs, metrics_after, later_dry_runs, network }
}

async fn network(client: &Client, webhooks: &[WebhookProbe]) -> Network {
    let pods: Vec<_> = webhooks
        .iter()
        .flat_map(|probe| &probe.replicas)
        .filter(|replica| replica.from_api_server != Ok(Dial::Open))
        .filter_map(|replica| replica.pod.as_ref())
        .collect();
    if pods.is_empty() {
        return Network::default();
    }
    collect::network(client, &pods).await
}

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (work.await, started.elapsed())
}
