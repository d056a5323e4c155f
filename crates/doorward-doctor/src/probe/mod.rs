//! Calls the webhooks and sends dry runs, side by side and each within a time limit.

mod direct;
mod dry_run;
mod interview;
mod proxy;
mod schemas;
mod visit;

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::{join_all, maybe_done};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

pub use self::dry_run::DRY_RUN_TIME;
use self::schemas::Schemas;
use crate::api::Api;
use crate::facts::{Dial, Facts, Network, Probes, Visit};
use crate::{collect, sample};

/// How many webhooks are called at once.
const PARALLEL_VISITS: usize = 64;

/// How long dry runs wait for the direct calls to expose a webhook whose reply never ends.
/// The API server would buffer such a reply without limit.
const HEAD_START: Duration = Duration::from_secs(5);

/// What every probe shares.
struct Session<'a> {
    api: &'a Api,
    facts: &'a Facts,
    schemas: Schemas,
    /// The webhooks, by index, that have sent an oversized reply.
    flooding: Mutex<BTreeSet<usize>>,
}

pub async fn run(api: &Api, facts: &Facts, progress: &(dyn Fn(&str) + Sync)) -> Probes {
    progress("reading the OpenAPI schema");
    let mut samples: Vec<_> = facts.webhooks.iter().map(|w| sample::choose(facts, w)).collect();
    let schemas = Schemas::read(api, samples.iter().flatten().flatten()).await;
    samples.iter_mut().flatten().flatten().for_each(|request| schemas.complete(request));
    let session = &Session { api, facts, schemas, flooding: Mutex::default() };

    let (permits, done) = (&Semaphore::new(PARALLEL_VISITS), &AtomicUsize::new(0));
    let total = samples.len();
    let visits = join_all(samples.iter().enumerate().map(|(index, samples)| async move {
        let _permit = permits.acquire().await;
        let visit = visit::run(session, index, samples).await;
        progress(&format!(
            "called {} of {total} webhooks",
            done.fetch_add(1, Ordering::Relaxed) + 1
        ));
        visit
    }));
    progress(&format!("calling {total} webhooks"));
    let mut visits = pin!(maybe_done(visits));
    let _ = timeout(HEAD_START, visits.as_mut()).await;
    let then_wait = async {
        visits.as_mut().await;
        progress("waiting for the dry runs");
    };
    let ((), dry_runs) = tokio::join!(then_wait, dry_run::run_all(session, &samples));
    let visits = visits.take_output().unwrap_or_default();

    let (metrics_after, network) = tokio::join!(collect::metrics(api), network(api, &visits));
    Probes { visits, dry_runs, metrics_after, network }
}

async fn network(api: &Api, visits: &[Visit]) -> Network {
    let namespaces: BTreeSet<_> = visits
        .iter()
        .flat_map(|visit| &visit.replicas)
        .filter(|replica| replica.from_api_server != Ok(Dial::Open))
        .filter_map(|replica| replica.pod.as_ref()?.metadata.namespace.as_deref())
        .collect();
    if namespaces.is_empty() { Network::default() } else { collect::network(api, namespaces).await }
}
