//! Judges one batch of objects at a time, on one thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use doorward_cluster::{Background, Outages};
use doorward_core::cluster::Need;
use doorward_core::{Admission, Review};
use doorward_json::Document;
use doorward_plan::{Exemption, Lifelines};
use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::targets::Target;
use super::{Load, Results, reports};

/// The longest that the thread works before it looks whether reviews need the processor.
const SLICE: Duration = Duration::from_millis(2);

pub(super) struct Judge {
    lookups: Background,
    outages: Outages,
    lifelines: Lifelines,
    /// The time of every review, so that an exception holds for all objects or for none.
    now: Timestamp,
    pacer: Option<Pacer>,
    /// The decisions that wait for live reads.
    waiting: Vec<(Admission, Vec<Need>)>,
    pub(super) results: Results,
}

impl Judge {
    pub(super) fn new(
        lookups: Background,
        lifelines: Lifelines,
        now: Timestamp,
        load: Option<Load>,
    ) -> Self {
        let pacer = load.map(|load| Pacer { reviews: load(), load, since: Instant::now() });
        let (outages, waiting, results) = Default::default();
        Self { lookups, outages, lifelines, now, pacer, waiting, results }
    }

    /// Judges the objects that `visit` shows it, and returns what that returns. Their live reads are made
    /// together, so that each is made once.
    pub(super) async fn judge<T: Send + 'static>(
        self,
        target: &Arc<Target>,
        visit: impl FnOnce(&mut dyn FnMut(&Document)) -> T + Send + 'static,
    ) -> Result<(Self, T)> {
        let own = Arc::clone(target);
        let (mut this, visited) =
            self.on_own_thread(move |this| visit(&mut |object| this.begin(&own, object))).await?;
        while !this.waiting.is_empty() {
            let (waiting, target) = (std::mem::take(&mut this.waiting), Arc::clone(target));
            let needs = Vec::from_iter(waiting.iter().flat_map(|(_, needs)| needs).cloned());
            #[expect(clippy::mutable_key_type, reason = "no mutable part of a need is hashed")]
            let fetched = this.lookups.fetch(needs.into_iter(), &mut this.outages).await;
            let resume = move |this: &mut Self| {
                for (mut admission, needs) in waiting {
                    needs
                        .iter()
                        .filter_map(|need| fetched.get(need))
                        .for_each(|it| admission.provide(it.clone()));
                    this.step(&target, admission);
                }
            };
            (this, ()) = this.on_own_thread(resume).await?;
        }
        Ok((this, visited))
    }

    async fn on_own_thread<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&mut Self) -> T + Send + 'static,
    ) -> Result<(Self, T)> {
        let work = move || {
            if let Some(pacer) = &mut self.pacer {
                pacer.since = Instant::now();
            }
            let result = work(&mut self);
            (self, result)
        };
        Ok(spawn_blocking(work).await?)
    }

    fn begin(&mut self, target: &Target, object: &Document) {
        // To judge its own reports would change them, without end.
        if reports::is_own(&target.kind.group, object.root()) {
            return;
        }
        let mut is_judged = false;
        for pass in &target.by_operation {
            let review =
                match Review::of_stored(&target.kind, object.root(), pass.operation, self.now) {
                    Ok(review) => review,
                    Err(error) => {
                        return self.results.add_unjudged(
                            &target.kind_ref,
                            object.root(),
                            &pass.policies,
                            &error,
                        );
                    }
                };
            let policies = match self.lifelines.exemption(&review.request()) {
                Exemption::None => &pass.policies,
                Exemption::Default if !pass.for_lifelines.policies().is_empty() => {
                    &pass.for_lifelines
                }
                Exemption::Default | Exemption::All => continue,
            };
            is_judged = true;
            self.step(target, Admission::audit(Arc::clone(policies), review));
        }
        self.results.objects += usize::from(is_judged);
    }

    fn step(&mut self, target: &Target, mut admission: Admission) {
        match self.lookups.step(&mut admission) {
            Ok(decision) => self.results.add(
                &target.kind_ref,
                admission.into_review().request().object,
                &decision.results,
            ),
            Err(needs) => self.waiting.push((admission, needs)),
        }
        if let Some(pacer) = &mut self.pacer {
            pacer.rest();
        }
    }
}

/// While reviews come in, makes the thread rest for as long as it has worked.
struct Pacer {
    load: Load,
    reviews: u64,
    since: Instant,
}

impl Pacer {
    fn rest(&mut self) {
        let worked = self.since.elapsed();
        if worked >= SLICE {
            if (self.load)() != self.reviews {
                self.reviews = (self.load)();
                std::thread::sleep(worked);
            }
            self.since = Instant::now();
        }
    }
}
