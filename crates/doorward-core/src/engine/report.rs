//! Collects what each run of a policy found into the results of a decision.

use std::borrow::Cow;
use std::sync::Arc;

use doorward_json::Document;

use super::reads::Reads;
use super::run::{Applies, Mismatch};
use crate::decision::{Effect, annotation_key};
use crate::policy::ErrorHandling;
use crate::spec::{FailurePolicy, MutationMode, ValidationAction};
use crate::{
    Binding, Decision, Detail, Explanation, Failure, FaultKind, Finding, Outcome, Phase, Policy,
    RuleResult, Skipped,
};

/// What one run of a policy found.
#[derive(Default)]
pub(super) struct RunResult {
    pub(super) failures: Vec<Failed>,
    /// The violations that the old object has too, and that `existingViolations` allows.
    pub(super) tolerated: Vec<Failed>,
    /// The validations that were not decided, or `None` for the whole policy.
    pub(super) skipped: Vec<(Option<usize>, Skipped)>,
    /// The positions of the validations that passed, if those were asked for.
    pub(super) passed: Vec<usize>,
    pub(super) annotations: Vec<(String, String)>,
    /// Warnings for the client, each to follow the policy's name.
    pub(super) notices: Vec<Cow<'static, str>>,
    /// The object, if the run changed it.
    pub(super) object: Option<Document>,
}

pub(super) struct Failed {
    pub(super) failure: Failure,
    pub(super) validation: Option<usize>,
    /// Whether the cache had been read by then.
    pub(super) read_cache: bool,
}

impl Failed {
    pub(super) fn new(failure: Failure, reads: &Reads<'_>) -> Self {
        Self { failure, validation: None, read_cache: reads.read_cache() }
    }
}

impl RunResult {
    pub(super) fn only(failure: Failure, reads: &Reads<'_>) -> Self {
        Self { failures: vec![Failed::new(failure, reads)], ..Self::default() }
    }

    pub(super) fn skipped(why: Skipped) -> Self {
        Self { skipped: vec![(None, why)], ..Self::default() }
    }

    /// Whether a reply has nothing to say of it.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        let Self { failures, tolerated, skipped, passed: _, annotations, notices, object } = self;
        failures.len() + tolerated.len() + skipped.len() + annotations.len() + notices.len() == 0
            && object.is_none()
    }

    /// Nothing that a policy found counts while it is unknown whether the policy applies.
    pub(super) fn if_applicable(self, applies: Applies, reads: &Reads<'_>) -> Self {
        let is_empty =
            self.failures.is_empty() && self.annotations.is_empty() && self.object.is_none();
        match applies {
            Applies::Unknown(unknown) if !is_empty => Self::only(reads.failure(unknown), reads),
            Applies::Unknown(unknown)
                if self.notices.len() + self.tolerated.len() + self.skipped.len() > 0 =>
            {
                // A warning is worth a read, but not a refusal if that fails.
                reads.depend_on(unknown);
                Self::default()
            }
            _ => self,
        }
    }
}

/// The decision so far.
pub(super) struct Report {
    pub(super) phase: Phase,
    pub(super) detail: Detail,
    decision: Decision,
    /// The position of the running policy.
    pub(super) position: usize,
    /// Whether it refused or was at fault after reading the cache, which may be stale.
    pub(super) failed_on_cached_data: bool,
    /// How many runs changed the object.
    pub(super) changes: usize,
}

/// The lengths of a report's lists, and its count of changes.
pub(super) struct Checkpoint([usize; 5], usize);

impl Report {
    pub(super) fn new(phase: Phase, detail: Detail) -> Self {
        let decision = Decision { outcomes: Vec::with_capacity(16), ..Decision::default() };
        Self { phase, detail, decision, position: 0, failed_on_cached_data: false, changes: 0 }
    }

    /// Begins the runs of one policy.
    pub(super) fn begin(&mut self, position: usize) -> Checkpoint {
        (self.position, self.failed_on_cached_data) = (position, false);
        let Decision { results, annotations, outcomes, unmatched, explanations, .. } =
            &self.decision;
        let lengths =
            [results.len(), annotations.len(), outcomes.len(), unmatched.len(), explanations.len()];
        Checkpoint(lengths, self.changes)
    }

    pub(super) fn roll_back(&mut self, checkpoint: Checkpoint) {
        let Checkpoint([results, annotations, outcomes, unmatched, explanations], changes) =
            checkpoint;
        self.decision.results.truncate(results);
        self.decision.annotations.truncate(annotations);
        self.decision.outcomes.truncate(outcomes);
        self.decision.unmatched.truncate(unmatched);
        self.decision.explanations.truncate(explanations);
        self.changes = changes;
    }

    pub(super) fn unmatched(&mut self, policy: &Arc<Policy>, mismatch: Mismatch) {
        if self.detail >= Detail::Full {
            self.decision.unmatched.push((Arc::clone(policy), mismatch.describe(policy)));
        }
    }

    pub(super) fn explain(&mut self, explanation: Explanation) {
        self.decision.explanations.push(explanation);
    }

    /// Adds a run that [found nothing](RunResult::is_empty).
    #[inline]
    pub(super) fn add_pass(&mut self) {
        self.decision.outcomes.push((self.position, Outcome::Allowed));
    }

    /// Adds one run, for which these `actions` hold, and returns the object if the run changed it.
    pub(super) fn add(
        &mut self,
        policy: &Arc<Policy>,
        binding: &Arc<Binding>,
        actions: &[ValidationAction],
        found: RunResult,
    ) -> Option<Document> {
        let Decision { results, annotations, outcomes, .. } = &mut self.decision;
        let result = |validation, finding, effect| {
            let (policy, binding) = (Arc::clone(policy), Arc::clone(binding));
            RuleResult {
                policy,
                binding,
                validation,
                finding,
                effect,
                actions: actions_for(effect, actions),
            }
        };
        let first = results.len();
        let mut outcome = if found.object.is_some() { Outcome::Mutated } else { Outcome::Allowed };
        for (key, value) in found.annotations {
            annotations.push((annotation_key(&policy.name, &key), value));
        }
        for text in found.notices {
            results.push(result(None, Finding::Notice(text), Effect::Warn));
        }
        let denies = actions.contains(&ValidationAction::Deny);
        let tolerated = found
            .tolerated
            .into_iter()
            .map(|it| (if denies { Effect::Tolerate } else { Effect::Act }, it));
        let failures = found
            .failures
            .into_iter()
            .map(|it| (effect(&it.failure, policy, denies, self.phase), it));
        for (effect, Failed { failure, validation, read_cache }) in failures.chain(tolerated) {
            let result = result(validation, Finding::Failure(failure), effect);
            let is_severe = result.fault().is_some() || result.refuses();
            self.failed_on_cached_data |=
                read_cache && is_severe && !result.depends_on_a_failed_lookup();
            outcome = outcome.max(result.outcome());
            results.push(result);
        }
        let rules = if self.phase == Phase::Validate { policy.validations.len() } else { 0 };
        for (rule, why) in found.skipped {
            let mut skip =
                |rule| results.push(result(rule, Finding::Skip(why.clone()), Effect::None));
            match rule {
                _ if self.detail == Detail::Failures && !matches!(why, Skipped::Excepted(_)) => {}
                None if rules > 0 => (0..rules).map(Some).for_each(skip),
                rule => skip(rule),
            }
        }
        if self.detail != Detail::Failures && rules > 0 {
            let mut run = results.split_off(first);
            for index in 0..rules {
                if found.passed.binary_search(&index).is_ok() {
                    run.push(result(Some(index), Finding::Pass, Effect::None));
                } else if run.iter().all(|result| result.validation != Some(index)) {
                    run.push(result(
                        Some(index),
                        Finding::Skip(Skipped::AfterFailure),
                        Effect::None,
                    ));
                }
            }
            run.sort_by_key(|result| result.validation.unwrap_or(usize::MAX));
            results.append(&mut run);
        }
        outcomes.push((self.position, outcome));
        self.changes += usize::from(found.object.is_some());
        found.object
    }

    pub(super) fn refuses(&self) -> bool {
        self.decision.refusal().is_some()
    }

    pub(super) fn finish(mut self, object: Option<Document>) -> Decision {
        self.decision.outcomes.dedup_by(|(position, outcome), (earlier, worst)| {
            *worst = if position == earlier { *outcome.max(worst) } else { *worst };
            position == earlier
        });
        Decision { object: object.filter(|_| !self.refuses()), ..self.decision }
    }
}

fn actions_for(effect: Effect, actions: &[ValidationAction]) -> Vec<ValidationAction> {
    let milder =
        |action| if action == ValidationAction::Deny { ValidationAction::Warn } else { action };
    match effect {
        Effect::Act => actions.to_vec(),
        Effect::Tolerate => actions.iter().copied().map(milder).collect(),
        Effect::Refuse | Effect::Warn | Effect::None => Vec::new(),
    }
}

/// What a failure leads to: the table in docs/policies.md.
fn effect(failure: &Failure, policy: &Policy, denies: bool, phase: Phase) -> Effect {
    let fails_closed = policy.failure_policy == FailurePolicy::Fail;
    let enforces =
        if phase == Phase::Mutate { policy.mutation_mode == MutationMode::Apply } else { denies };
    let kind = match (failure, policy.semantics.errors) {
        (Failure::Violation(_), _) => return Effect::Act,
        (Failure::Fault(fault), ErrorHandling::EachIsViolation) => fault.kind,
        _ => FaultKind::Lookup,
    };
    match kind {
        FaultKind::Lookup | FaultKind::Forbidden if fails_closed && enforces => Effect::Refuse,
        FaultKind::Lookup | FaultKind::Forbidden => Effect::Warn,
        FaultKind::Undecodable => Effect::Refuse,
        _ if !fails_closed => Effect::None,
        FaultKind::Evaluation => Effect::Act,
        FaultKind::Annotation | FaultKind::Binding => Effect::Refuse,
    }
}
