//! Decides one phase of one request.
//!
//! Evaluation is synchronous and pure. A lookup that needs the network evaluates to "unknown", and
//! if the answer depends on it the caller is asked to fetch it. The policies then run again from the
//! start. So a request that the cache can answer has no async overhead.

mod actions;
mod clock;
mod controlled;
mod copies;
mod dry_run;
mod exceptions;
mod existing;
mod explain;
mod host;
mod literals;
mod merge_keys;
mod mutate;
mod namespaces;
mod patch;
mod reads;
mod report;
mod run;
mod schemas;
mod subresources;
mod templates;
mod updates;
mod validate;
mod validator;

use std::sync::Arc;
use std::time::Instant;

pub use controlled::{TEMPLATE_COPIES, TemplateCopy};
use foldhash::HashSet;
pub use host::ObjectHost;

use self::clock::Clock;
use self::reads::{Answers, Reads};
use self::report::Report;
use crate::cluster::{Cluster, Fetched, LookupError, Need};
use crate::review::Request;
use crate::{Decision, Detail, Failure, PolicySet, Review};

/// The two calls that the API server makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// The first, which may change the object.
    Mutate,
    /// The second, which sees the final object.
    Validate,
}

impl Phase {
    /// Both, in the order in which they run.
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    /// `mutate` or `validate`, as in routes and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

/// What a decision is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To answer a request.
    Admission,
    /// To report on a stored object. A rule that needs the user is skipped, and no message quotes a Secret.
    Audit,
}

/// What the policies are run on.
#[derive(Clone, Copy)]
enum Judged<'r> {
    /// The request's own object.
    Object,
    /// The pod that the workload of this name would make.
    PodOf(&'r str),
}

/// A decision in progress.
pub struct Admission {
    policies: Arc<PolicySet>,
    review: Review,
    phase: Phase,
    purpose: Purpose,
    detail: Detail,
    deadline: Option<Instant>,
    is_serialized: bool,
    answers: Answers,
    /// The positions of the policies that failed on cached data, and now read live.
    confirming: HashSet<usize>,
    confirming_pod: templates::Confirming,
}

/// How long [`Admission::step`] may keep its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// A millisecond or two, as on a thread that others share.
    Brief,
    /// Until the deadline.
    Full,
}

/// The result of [`Admission::step`].
#[derive(Debug)]
pub enum Step {
    /// The decision is made.
    Decided(Decision),
    /// These live reads are needed. Each must be [provided](Admission::provide).
    Fetch(Vec<Need>),
    /// A [brief](Effort::Brief) effort was not enough. The next step starts over.
    TooHeavy,
}

/// What the evaluations of one step share.
#[derive(Clone, Copy)]
struct Evaluations<'p> {
    policies: &'p PolicySet,
    purpose: Purpose,
    detail: Detail,
    reads: &'p Reads<'p>,
    clock: &'p Clock,
}

/// One evaluation of the policies, with what is known so far.
struct Evaluation<'p> {
    request: Request<'p>,
    purpose: Purpose,
    judged: Judged<'p>,
    /// Why a template's pod could not be mutated, and so cannot be judged.
    mutation_failure: Option<&'p Failure>,
    /// If a collection is deleted, the request with the name of this object in it.
    named: Option<Request<'p>>,
    /// Whether this is a cleanup of a terminating object that the phase leaves alone.
    is_exempt_cleanup: bool,
    reads: &'p Reads<'p>,
    clock: &'p Clock,
    confirming: &'p mut HashSet<usize>,
    report: Report,
}

impl Admission {
    /// Policies that have not finished by `deadline` count as unavailable.
    pub fn new(
        policies: Arc<PolicySet>,
        review: Review,
        phase: Phase,
        detail: Detail,
        deadline: Option<Instant>,
    ) -> Self {
        let (purpose, (answers, confirming, confirming_pod)) =
            (Purpose::Admission, Default::default());
        Self {
            policies,
            review,
            phase,
            purpose,
            detail,
            deadline,
            is_serialized: false,
            answers,
            confirming,
            confirming_pod,
        }
    }

    /// The validation of a [stored object](Review::of_stored), with a result for every rule.
    pub fn audit(policies: Arc<PolicySet>, review: Review) -> Self {
        Self {
            purpose: Purpose::Audit,
            ..Self::new(policies, review, Phase::Validate, Detail::Rules, None)
        }
    }

    /// Has the decision record its [footprint](Decision::footprint), which the caller checks against the
    /// ledger. Otherwise a lookup that is Serializable only by default reads as a Cached one.
    #[must_use]
    pub fn serialized(self) -> Self {
        Self { is_serialized: true, ..self }
    }

    /// Gives the review back.
    pub fn into_review(self) -> Review {
        self.review
    }

    /// Evaluates the policies with what is known so far.
    pub fn step(&mut self, cluster: &dyn Cluster, effort: Effort) -> Step {
        let request = self.review.request();
        let reads = Reads::new(cluster, &self.answers, &request, self.is_serialized);
        let candidates = match self.detail {
            Detail::Explained => self.policies.acting_in(self.phase),
            // This says why each policy does not match.
            Detail::Full => self.policies.candidates(self.phase, &request, None),
            _ => reads.candidates(&self.policies, self.phase, &request),
        };
        let templates = match self.phase {
            Phase::Mutate => Vec::new(),
            Phase::Validate => templates::due(&self.policies, &request),
        };
        if candidates.is_empty() && templates.is_empty() {
            return Step::Decided(Decision::default());
        }
        let clock = Clock::new(self.deadline, effort);
        let Self { purpose, detail, .. } = *self;
        let evaluations =
            Evaluations { policies: &self.policies, purpose, detail, reads: &reads, clock: &clock };
        let evaluation = evaluations.begin(request, self.phase, &mut self.confirming);
        let mut decision = match self.phase {
            Phase::Mutate => evaluation.mutate(&candidates),
            Phase::Validate => evaluation.validate(&candidates),
        };
        for check in templates {
            evaluations.check_template(&request, check, &mut self.confirming_pod, &mut decision);
        }
        if clock.is_too_heavy() {
            return Step::TooHeavy;
        }
        decision.footprint = reads.footprint.take();
        let needs = reads.into_needs();
        if needs.is_empty() {
            return Step::Decided(decision);
        }
        self.answers.rounds += 1;
        Step::Fetch(needs)
    }

    /// Records the result of a read that a step asked for.
    pub fn provide(&mut self, fetched: Fetched) {
        self.answers.record(fetched);
    }

    /// Decides without evaluating anything, for lack of time: each policy that matches is unavailable.
    pub fn give_up(&mut self, cluster: &dyn Cluster) -> Decision {
        self.deadline = Some(Instant::now());
        loop {
            match self.step(cluster, Effort::Full) {
                Step::Decided(decision) => return decision,
                Step::Fetch(needs) => {
                    for need in needs {
                        self.provide(need.failed(LookupError::TimedOut));
                    }
                }
                Step::TooHeavy => {}
            }
        }
    }
}

impl Evaluations<'_> {
    #[inline]
    fn begin<'e>(
        &'e self,
        request: Request<'e>,
        phase: Phase,
        confirming: &'e mut HashSet<usize>,
    ) -> Evaluation<'e> {
        let Self { purpose, detail, reads, clock, .. } = *self;
        let named = request.json_with_deleted_name().map(|json| reads.hold(json));
        let is_exempt_cleanup = request.updates_terminating()
            && request.cleanup().is_some_and(|cleanup| {
                phase == Phase::Mutate || cleanup.is_exact && !cleanup.removes_owners
            });
        Evaluation {
            request,
            purpose,
            judged: Judged::Object,
            mutation_failure: None,
            is_exempt_cleanup,
            named: named.map(|json| Request { json, name: json.text_at(&["name"]), ..request }),
            reads,
            clock,
            confirming,
            report: Report::new(phase, detail),
        }
    }
}

impl Evaluation<'_> {
    /// Runs a policy. If it refuses or is at fault after reading the cache, it runs again on exact reads,
    /// and only that result counts: the cache may lack an object that was created a moment ago.
    fn confirmed<T>(&mut self, position: usize, mut run: impl FnMut(&mut Self) -> T) -> T {
        let live = !self.confirming.is_empty() && self.confirming.contains(&position);
        self.reads.begin_policy(live);
        let checkpoint = self.report.begin(position);
        let result = run(self);
        if !self.report.failed_on_cached_data {
            return result;
        }
        self.report.roll_back(checkpoint);
        self.confirming.insert(position);
        self.reads.begin_policy(true);
        run(self)
    }
}
