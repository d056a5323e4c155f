//! Drives many decisions that nobody waits for, without getting in the way of those that somebody does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::cluster::{CacheKey, Fetched, LookupError, Need};
use doorward_core::{Admission, Decision, Effort, Step};
use foldhash::HashMap;
use futures::future::join_all;
use tokio::time::timeout;

use crate::view::TimeRange;
use crate::{Backend, View};

/// How long the caches get to catch up, and one round of live reads to end.
const WAIT: Duration = Duration::from_secs(20);
/// The cost limits end an evaluation long before this.
const STEP_TIME: Duration = Duration::from_secs(60);
/// A kind whose reads all failed in this many rounds in a row is not asked again.
const MAX_FAILED_ROUNDS: usize = 3;

/// The lookups of one pass over many objects.
///
/// It shares the caches of its backend, and has its own limits on live reads. A cache that has been
/// current since the pass began counts as exact, so a violation needs no read to confirm it.
#[derive(Clone)]
pub struct Background {
    backend: Backend,
    began: Instant,
}

/// The kinds that are out, each with its last error and the number of rounds in which it has failed.
#[derive(Default)]
pub struct Outages(HashMap<Option<CacheKey>, (LookupError, usize)>);

impl Background {
    /// Waits until the caches hold every write from before `began`, as far as they can.
    pub async fn start(backend: &Backend, began: Instant) -> Self {
        let backend = match backend {
            Backend::Files(_) => backend.clone(),
            Backend::Live(view) => Backend::Live(beside(view, began).await),
            Backend::Overlaid(view, files) => {
                Backend::Overlaid(beside(view, began).await, Arc::clone(files))
            }
        };
        Self { backend, began }
    }

    /// Evaluates with what is known so far, which blocks. The error is the reads that are needed.
    pub fn step(&self, admission: &mut Admission) -> Result<Decision, Vec<Need>> {
        let range = TimeRange { arrived: self.began, until: Instant::now() + STEP_TIME };
        match self
            .backend
            .step(Effort::Full, range, None, |cluster| admission.step(cluster, Effort::Full))
        {
            Step::Decided(decision) => Ok(decision),
            Step::Fetch(needs) => Err(needs),
            Step::TooHeavy => Err(Vec::new()),
        }
    }

    /// Makes each read once, for all the decisions that need it. One that a cache can answer by now may be
    /// left out.
    pub async fn fetch(
        &self,
        needs: impl Iterator<Item = Need>,
        outages: &mut Outages,
    ) -> HashMap<Need, Fetched> {
        let (mut fetched, mut to_read) = (Vec::new(), Vec::new());
        for need in foldhash::HashSet::from_iter(needs) {
            match outages
                .0
                .get(&need.cache_key())
                .filter(|(_, rounds)| *rounds >= MAX_FAILED_ROUNDS)
            {
                Some((error, _)) => fetched.push(need.failed(error.clone())),
                None => to_read.push(need),
            }
        }
        let read = match &self.backend {
            Backend::Files(_) => {
                to_read.into_iter().map(|it| it.failed(LookupError::NotServed)).collect()
            }
            Backend::Live(view) | Backend::Overlaid(view, _) => {
                view.fetch(to_read, TimeRange { arrived: self.began, until: Instant::now() + WAIT })
                    .await
            }
        };
        outages.record(&read);
        fetched.into_iter().chain(read).map(|it| (it.need(), self.backend.lay_over(it))).collect()
    }
}

async fn beside(view: &View, began: Instant) -> Arc<View> {
    let connection = Arc::clone(&view.connection);
    let informers = view.informers.iter().map(|it| connection.informer_beside(it)).collect();
    let view = View { connection, informers, _schema_pollers: Vec::new() };
    let caught_up = async {
        view.settled().await;
        let caches = view.informers.iter().filter_map(|informer| informer.cache());
        join_all(
            caches.filter(|it| *it.health.borrow() == Some(Ok(()))).map(|it| it.catch_up(began)),
        )
        .await
    };
    drop(timeout(WAIT, caught_up).await);
    Arc::new(view)
}

impl Outages {
    fn record(&mut self, round: &[Fetched]) {
        let mut errors = HashMap::default();
        for fetched in round {
            let all_failed = errors.entry(fetched.need().cache_key()).or_insert(fetched.error());
            *all_failed = all_failed.and(fetched.error());
        }
        for (key, error) in errors {
            let rounds = self.0.remove(&key).map_or(0, |(_, rounds)| rounds);
            self.0.extend(error.map(|error| (key, (error.clone(), rounds + 1))));
        }
    }
}
