//! From what each policy found to one decision: the Answers table.

use std::sync::Arc;

use doorward_json::Document;

use super::annotations::{Annotations, clip};
use super::reads::Reads;
use super::run::Applies;
use crate::spec::{FailurePolicy, ValidationAction};
use crate::{
    Binding, Decision, Fault, FaultKind, Finding, Outcome, Phase, Policy, PolicyKind, Unavailable,
    Verdict, Violation,
};

/// The API server drops all warnings past 4 KiB, so one need not be longer.
const MAX_WARNING_BYTES: usize = 1024;

pub(super) enum Failure {
    Violation(Violation),
    Unavailable(Unavailable),
    Fault(Fault),
}

/// What one run of a policy found.
#[derive(Default)]
pub(super) struct Found {
    /// Each with whether the cache had been read by then.
    pub(super) failures: Vec<(Failure, bool)>,
    pub(super) annotations: Vec<(String, String)>,
    /// What the run left undone, each to follow the policy's name.
    pub(super) warnings: Vec<&'static str>,
    /// The object, if the run changed it.
    pub(super) object: Option<Document>,
    /// Stays set once `object` has been taken.
    pub(super) changed: bool,
}

impl Found {
    pub(super) fn only(failure: Failure, reads: &Reads<'_>) -> Self {
        Self { failures: vec![(failure, reads.read_cache())], ..Self::default() }
    }

    /// Nothing that a policy found counts while it is unknown whether the policy applies.
    pub(super) fn unless_in_doubt(self, applies: Applies, reads: &Reads<'_>) -> Self {
        let is_empty =
            self.failures.is_empty() && self.annotations.is_empty() && self.object.is_none();
        match applies {
            Applies::Perhaps(unknown) if !is_empty => Self::only(reads.failure(unknown), reads),
            Applies::Perhaps(unknown) if !self.warnings.is_empty() => {
                // A warning is worth a read, but not a refusal if that fails.
                reads.obstructed_by(unknown);
                Self::default()
            }
            _ => self,
        }
    }
}

struct Run<'p> {
    position: usize,
    policy: &'p Arc<Policy>,
    binding: &'p Binding,
    found: Found,
}

/// What a failure leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Refuse,
    /// Whatever the binding's `validationActions` say.
    Act,
    /// Let the request through, and say so.
    FailOpen,
    /// Let the request through in silence, as kube-apiserver does.
    Skip,
}

impl Run<'_> {
    fn effect(&self, failure: &Failure, phase: Phase) -> Effect {
        let fails_closed = self.policy.spec.failure_policy == FailurePolicy::Fail;
        let enforces =
            phase == Phase::Mutate || self.binding.actions.contains(&ValidationAction::Deny);
        let as_kubernetes = match failure {
            Failure::Violation(_) => return Effect::Act,
            Failure::Fault(fault) if self.policy.kind != PolicyKind::Doorward => fault.kind,
            _ => FaultKind::Lookup,
        };
        match as_kubernetes {
            FaultKind::Lookup if fails_closed && enforces => Effect::Refuse,
            FaultKind::Lookup => Effect::FailOpen,
            FaultKind::Undecodable => Effect::Refuse,
            _ if !fails_closed => Effect::Skip,
            FaultKind::Evaluation => Effect::Act,
            FaultKind::Annotation | FaultKind::Binding => Effect::Refuse,
        }
    }

    fn refuses(&self, failure: &Failure, phase: Phase) -> bool {
        match self.effect(failure, phase) {
            Effect::Refuse => true,
            Effect::Act => self.binding.actions.contains(&ValidationAction::Deny),
            Effect::FailOpen | Effect::Skip => false,
        }
    }

    fn finding<T: Clone>(&self, what: &T) -> Finding<T> {
        Finding {
            policy: Arc::clone(self.policy),
            binding: Arc::clone(&self.binding.name),
            what: what.clone(),
        }
    }
}

/// The runs of one pass, in order.
pub(super) struct Report<'p> {
    phase: Phase,
    /// Of the policy that is running.
    position: usize,
    runs: Vec<Run<'p>>,
}

impl<'p> Report<'p> {
    pub(super) fn new(phase: Phase, policies: usize) -> Self {
        Self { phase, position: 0, runs: Vec::with_capacity(policies) }
    }

    pub(super) fn add(&mut self, policy: &'p Arc<Policy>, binding: &'p Binding, found: Found) {
        self.runs.push(Run { position: self.position, policy, binding, found });
    }

    /// Begins the runs of one policy, and returns a checkpoint from before them.
    pub(super) fn begin(&mut self, position: usize) -> usize {
        self.position = position;
        self.runs.len()
    }

    pub(super) fn roll_back(&mut self, checkpoint: usize) {
        self.runs.truncate(checkpoint);
    }

    /// How many runs changed the object.
    pub(super) fn changes(&self) -> usize {
        self.runs.iter().filter(|run| run.found.changed).count()
    }

    pub(super) fn refuses(&self) -> bool {
        self.refusals().next().is_some()
    }

    /// Whether the user or a policy is about to be blamed, though the cache may be behind.
    pub(super) fn failed_on_cached_data_since(&self, checkpoint: usize) -> bool {
        self.failures(checkpoint).any(|(run, (failure, read_cache))| {
            let blames = matches!(failure, Failure::Fault(_)) || run.refuses(failure, self.phase);
            *read_cache && is_certain(failure) && blames
        })
    }

    fn failures(&self, checkpoint: usize) -> impl Iterator<Item = (&Run<'p>, &(Failure, bool))> {
        let runs = self.runs.get(checkpoint..).unwrap_or_default().iter();
        runs.flat_map(|run| run.found.failures.iter().map(move |failure| (run, failure)))
    }

    fn refusals(&self) -> impl Iterator<Item = (&Run<'p>, &(Failure, bool))> {
        self.failures(0).filter(|(run, (failure, _))| run.refuses(failure, self.phase))
    }

    /// The first refusal that no failed lookup had a part in stands. Of the others a fault comes
    /// before an outage, since trying again would not help.
    fn verdict(&self) -> Verdict {
        let refusals = || self.refusals().map(|(run, (failure, _))| (run, failure));
        let rank = |(_, failure): &(&Run<'_>, &Failure)| {
            (!is_certain(failure), matches!(failure, Failure::Unavailable(_)))
        };
        match refusals().min_by_key(rank) {
            None => Verdict::Allowed,
            Some((run, Failure::Unavailable(unavailable))) => {
                Verdict::Unavailable(run.finding(unavailable))
            }
            Some((run, Failure::Fault(fault))) => Verdict::Faulted(run.finding(fault)),
            Some((_, Failure::Violation(_))) => Verdict::Denied(
                refusals()
                    .filter_map(|(run, failure)| {
                        if let Failure::Violation(violation) = failure {
                            Some(run.finding(violation))
                        } else {
                            None
                        }
                    })
                    .collect(),
            ),
        }
    }

    pub(super) fn decide(self, object: Option<Document>) -> Decision {
        let verdict = self.verdict();
        let mut notes = Notes::default();
        let mut outcomes: Vec<(usize, Outcome)> = Vec::with_capacity(self.runs.len());
        for run in &self.runs {
            let outcome = notes.take(run, self.phase);
            match outcomes.last_mut() {
                Some((position, worst)) if *position == run.position => {
                    *worst = outcome.max(*worst)
                }
                _ => outcomes.push((run.position, outcome)),
            }
        }
        let Notes { warnings, annotations, faults } = notes;
        Decision {
            object: object.filter(|_| verdict.is_allowed()),
            verdict,
            warnings,
            audit_annotations: annotations.finish(),
            outcomes,
            faults,
        }
    }
}

/// Whether the failure would be the same if every lookup worked.
fn is_certain(failure: &Failure) -> bool {
    !matches!(
        failure,
        Failure::Unavailable(_) | Failure::Fault(Fault { kind: FaultKind::Lookup, .. })
    )
}

/// All that a decision says beside its verdict.
#[derive(Default)]
struct Notes {
    warnings: Vec<String>,
    annotations: Annotations,
    faults: Vec<Finding<Fault>>,
}

impl Notes {
    fn take(&mut self, run: &Run<'_>, phase: Phase) -> Outcome {
        for (key, value) in &run.found.annotations {
            self.annotations.add_of_policy(run.policy, key, value);
        }
        for warning in &run.found.warnings {
            self.warn(run, &format!("{} {warning}", run.finding(&()).author()));
        }
        let unchanged = if run.found.changed { Outcome::Mutated } else { Outcome::Allowed };
        run.found
            .failures
            .iter()
            .map(|(failure, _)| self.take_failure(run, failure, phase))
            .fold(unchanged, Outcome::max)
    }

    fn take_failure(&mut self, run: &Run<'_>, failure: &Failure, phase: Phase) -> Outcome {
        let (refused, violation, description) = match failure {
            Failure::Violation(violation) => (Outcome::Denied, Some(violation.clone()), None),
            Failure::Unavailable(unavailable) => {
                (Outcome::Unavailable, None, Some(run.finding(unavailable).describe()))
            }
            Failure::Fault(fault) => {
                self.faults.push(run.finding(fault));
                (Outcome::Fault, Some(fault.as_violation()), Some(run.finding(fault).describe()))
            }
        };
        match (run.effect(failure, phase), violation, description) {
            (Effect::Act, Some(violation), _) => self.act(run, &violation, refused),
            (Effect::FailOpen, _, Some(description)) => {
                self.warn(run, &format!("not enforced: {description}"));
                self.annotations.add("failed-open".to_owned(), &description);
                Outcome::FailedOpen
            }
            (Effect::Skip, ..) => Outcome::FailedOpen,
            _ => refused,
        }
    }

    fn act(&mut self, run: &Run<'_>, violation: &Violation, refused: Outcome) -> Outcome {
        let act = |action: &ValidationAction| match action {
            ValidationAction::Deny => refused,
            ValidationAction::Warn => {
                self.warn(run, &run.finding(violation).warning());
                Outcome::Warned
            }
            ValidationAction::Audit => {
                self.annotations.audit(run.policy, run.binding, violation);
                Outcome::Audited
            }
        };
        run.binding.actions.iter().map(act).fold(Outcome::Allowed, Outcome::max)
    }

    /// A warning travels in a header. The API server drops one that is unfit for that, and repeats.
    fn warn(&mut self, run: &Run<'_>, text: &str) {
        let words: Vec<&str> = text
            .split(|character: char| character.is_control() || character == ' ')
            .filter(|word| !word.is_empty())
            .collect();
        let is_verbatim =
            run.policy.kind != PolicyKind::Doorward && !text.contains(char::is_control);
        let warning =
            clip(if is_verbatim { text.to_owned() } else { words.join(" ") }, MAX_WARNING_BYTES);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

impl Fault {
    /// kube-apiserver warns of, and audits, an evaluation error as it does a broken rule.
    fn as_violation(&self) -> Violation {
        let validation = self
            .place
            .trim_matches(|character: char| !character.is_ascii_digit())
            .parse()
            .unwrap_or_default();
        Violation {
            validation,
            reason: crate::spec::Reason::Invalid,
            field: None,
            message: self.message.clone(),
        }
    }
}
