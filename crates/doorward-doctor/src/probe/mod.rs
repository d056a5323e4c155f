//! Calls the webhooks and sends dry runs, concurrently and each within a time limit.

mod answer;
mod direct;
mod dry_run;
mod proxy;
mod reviews;
mod schemas;
mod webhook;

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use doorward_kube::Client;
use futures::future::{join_all, maybe_done};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

pub use self::answer::Answer;
pub use self::dry_run::DRY_RUN_TIME;
use self::schemas::Schemas;
use crate::facts::{Dial, Facts, Network, Probes, WebhookProbe};
use crate::{collect, sample};

const PARALLEL_PROBES: usize = 64;

/// How long dry runs wait for the direct calls to expose a webhook whose reply never ends.
/// The API server would buffer such a reply without limit.
const HEAD_START: Duration = Duration::from_secs(5);

struct Session<'a> {
    client: &'a Client,
    facts: &'a Facts,
    schemas: Schemas,
    /// The webhooks, by index, that have sent an oversized reply.
    oversized: Mutex<BTreeSet<usize>>,
}

pub async fn run(client: &Client, facts: &Facts, progress: &(dyn Fn(&str) + Sync)) -> Probes {
    progress("reading the OpenAPI schema");
    let mut samples: Vec<_> = facts.webhooks.iter().map(|w| sample::choose(facts, w)).collect();
    let schemas = Schemas::read(client, samples.iter().flatten().flatten()).await;
    samples.iter_mut().flatten().flatten().for_each(|request| schemas.complete(request));
    let session = &Session { client, facts, schemas, oversized: Mutex::default() };

    let (permits, done) = (&Semaphore::new(PARALLEL_PROBES), &AtomicUsize::new(0));
    let total = samples.len();
    let targets = facts.webhooks.iter().zip(&samples).enumerate();
    let webhooks = join_all(targets.map(|(index, (webhook, samples))| async move {
        let _permit = permits.acquire().await;
        let probe = webhook::run(session, index, webhook, samples).await;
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
    let ((), dry_runs) = tokio::join!(then_wait, dry_run::run_all(session, &samples));
    let webhooks = webhooks.take_output().unwrap_or_default();

    let (metrics_after, network) =
        tokio::join!(collect::metrics(client), network(client, &webhooks));
    Probes { webhooks, dry_runs, metrics_after, network }
}

async fn network(client: &Client, webhooks: &[WebhookProbe]) -> Network {
    let namespaces: BTreeSet<_> = webhooks
        .iter()
        .flat_map(|probe| &probe.replicas)
        .filter(|replica| replica.from_api_server != Ok(Dial::Open))
        .filter_map(|replica| replica.pod.as_ref()?.metadata.namespace.as_deref())
        .collect();
    if namespaces.is_empty() {
        return Network::default();
    }
    collect::network(client, namespaces).await
}
