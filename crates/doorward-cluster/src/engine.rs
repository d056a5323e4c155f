//! Drives a decision to its end, within its deadline.

use std::sync::Arc;
use std::time::Instant;

use doorward_core::cluster::{Cluster, Fetched, LookupError, MemoryCluster};
use doorward_core::{Admission, Decision, Detail, Effort, Phase, PolicySet, Request, Review, Step};

use crate::budget::{BRIEF_OBJECTS, ScanBudget};
use crate::heavy::{on_own_thread, permit};
use crate::ledger::{Attempt, Recency};
use crate::overlay::Overlay;
use crate::view::{StepView, TimeRange};
use crate::{Panicked, View};

/// Where lookups go.
#[derive(Clone)]
pub enum Backend {
    /// To a cluster made of files.
    Files(Arc<MemoryCluster>),
    /// To a real one.
    Live(Arc<View>),
    /// To a real one, with files laid over it.
    Overlaid(Arc<View>, Arc<MemoryCluster>),
}

impl Backend {
    /// Runs a step against this cluster. A brief one that scans many objects is too heavy.
    pub(crate) fn step(
        &self,
        effort: Effort,
        TimeRange { arrived, until }: TimeRange,
        attempt: Option<&Attempt>,
        step: impl FnOnce(&dyn Cluster) -> Step,
    ) -> Step {
        let of = |view| StepView { view, budget: ScanBudget::new(effort, until), arrived, attempt };
        match self {
            Self::Files(files) => step(&**files),
            Self::Overlaid(view, files) => step(&Overlay { files, live: &of(view) }),
            Self::Live(view) => {
                let step_view = of(view);
                let step = step(&step_view);
                if step_view.budget.is_too_heavy() { Step::TooHeavy } else { step }
            }
        }
    }

    /// What a live read has found, as the policies are to see it.
    pub(crate) fn lay_over(&self, fetched: Fetched) -> Fetched {
        match (self, fetched) {
            (Self::Overlaid(_, files), Fetched::Objects(query, found)) => {
                let found = files.lay_over(&query, found);
                Fetched::Objects(query, found)
            }
            (_, fetched) => fetched,
        }
    }
}

/// Policies, and the cluster that they look things up in.
#[derive(Clone)]
pub struct Engine {
    /// The policies.
    pub policies: Arc<PolicySet>,
    /// Must have been prepared for the specs of these policies, or of a set that holds them.
    pub backend: Backend,
}

impl Engine {
    /// A sentence for each index that is known to leave stored objects out.
    pub fn unindexed(&self) -> Vec<String> {
        let of_view = |view: &View| {
            self.policies.policies().iter().flat_map(|it| view.unindexed(it)).collect::<Vec<_>>()
        };
        match &self.backend {
            Backend::Files(files) => files.unindexed(),
            Backend::Live(view) => of_view(view),
            Backend::Overlaid(view, files) => [of_view(view), files.unindexed()].concat(),
        }
    }

    /// The engine for one of the inputs that have joined the files. See [`MemoryCluster::before`].
    #[must_use]
    pub fn before(&self, request: &Request<'_>) -> Self {
        let backend = match &self.backend {
            Backend::Files(files) => Backend::Files(Arc::new(files.before(request))),
            Backend::Live(view) => Backend::Live(Arc::clone(view)),
            Backend::Overlaid(view, files) => {
                Backend::Overlaid(Arc::clone(view), Arc::new(files.before(request)))
            }
        };
        Self { policies: Arc::clone(&self.policies), backend }
    }

    /// Decides one phase of a request, starting with `effort`. Pass [`Effort::Full`] for a review so
    /// large that merely copying it would block other requests.
    pub fn decide(
        &self,
        phase: Phase,
        review: Review,
        deadline: Instant,
        effort: Effort,
        detail: Detail,
    ) -> impl Future<Output = Result<(Review, Decision), Panicked>> {
        self.evaluate(phase, review, deadline, effort, detail, None)
    }

    /// With an `attempt`, the decision is one that the ledger is to confirm.
    pub(crate) async fn evaluate(
        &self,
        phase: Phase,
        review: Review,
        deadline: Instant,
        mut effort: Effort,
        detail: Detail,
        attempt: Option<&Arc<Attempt>>,
    ) -> Result<(Review, Decision), Panicked> {
        let arrived = Instant::now();
        // The answer has yet to be written and sent.
        let deadline = deadline - deadline.saturating_duration_since(arrived) / 20;
        let range = TimeRange { arrived, until: deadline };
        let mut admission =
            Admission::new(Arc::clone(&self.policies), review, phase, detail, Some(deadline));
        if attempt.is_some() {
            admission = admission.serialized();
        }
        let mut stop_waiting = None;
        loop {
            let step = match effort {
                Effort::Brief => {
                    self.backend.step(effort, range, attempt.map(Arc::as_ref), |cluster| {
                        admission.step(cluster, effort)
                    })
                }
                Effort::Full => match permit(deadline).await {
                    Some(permit) => {
                        let (backend, attempt) = (self.backend.clone(), attempt.cloned());
                        let step;
                        (step, admission) = on_own_thread(permit, move || {
                            let step = |cluster: &dyn Cluster| admission.step(cluster, effort);
                            (backend.step(effort, range, attempt.as_deref(), step), admission)
                        })
                        .await?;
                        step
                    }
                    None => self.backend.step(effort, range, attempt.map(Arc::as_ref), |cluster| {
                        Step::Decided(admission.give_up(cluster))
                    }),
                },
            };
            match (step, &self.backend) {
                (Step::Decided(decision), _) => return Ok((admission.into_review(), decision)),
                (Step::TooHeavy, _) => effort = Effort::Full,
                (Step::Fetch(needs), Backend::Live(view) | Backend::Overlaid(view, _)) => {
                    // A tenth of the time is kept for evaluating once more, and saying what failed.
                    let until = *stop_waiting.get_or_insert_with(|| {
                        deadline - deadline.saturating_duration_since(Instant::now()) / 10
                    });
                    for fetched in Box::pin(view.fetch(needs, TimeRange { arrived, until })).await {
                        if matches!(&fetched, Fetched::Objects(_, Ok(found)) if found.len() > BRIEF_OBJECTS)
                        {
                            effort = Effort::Full;
                        }
                        if let (Some(attempt), Fetched::Objects(query, _)) = (attempt, &fetched) {
                            attempt.record(query, Recency { version: 0, as_of: arrived });
                        }
                        admission.provide(self.backend.lay_over(fetched));
                    }
                }
                (Step::Fetch(needs), Backend::Files(_)) => needs
                    .into_iter()
                    .for_each(|need| admission.provide(need.failed(LookupError::NotServed))),
            }
        }
    }
}
