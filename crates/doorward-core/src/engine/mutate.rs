//! The mutating phase.

use std::borrow::Cow;
use std::collections::BTreeSet;

use bumpalo::Bump;
use doorward_json::{Document, Json};

use super::host::PolicyHost;
use super::patch::{Patched, SchemaIssue};
use super::report::{Failed, RunResult};
use super::run::{fault, recycle};
use super::{Evaluation, dry_run, subresources};
use crate::policy::Patching;
use crate::review::Request;
use crate::spec::{FailurePolicy, MutationMode, ReinvocationPolicy};
use crate::{BoundPolicy, Decision, Detail, Failure, FaultKind};

/// One run of a policy: the binding's name, and the namespace and name of its parameters.
type Invocation<'p> = [&'p str; 3];

struct Scheduled<'p> {
    position: usize,
    bound: &'p BoundPolicy,
    /// In the second round, the runs of the first: no other is made.
    only: Option<BTreeSet<Invocation<'p>>>,
    /// Otherwise it runs only if a policy before it changes the object in this round.
    is_due: bool,
}

/// What one policy did to the object.
#[derive(Default)]
struct Mutated<'p> {
    /// The runs whose `reinvocationPolicy` is `IfNeeded`.
    repeatable: BTreeSet<Invocation<'p>>,
    /// The object, if it changed.
    changed: Option<Json<'p>>,
}

impl<'p> Evaluation<'p> {
    pub(super) fn mutate(mut self, candidates: &[(usize, &'p BoundPolicy)]) -> Decision {
        let original = self.request.object;
        if original.is_null() {
            return Decision::default();
        }
        let first = candidates.iter().map(|&(position, bound)| Scheduled {
            position,
            bound,
            only: None,
            is_due: true,
        });
        let again = self.round(first);
        if again.iter().any(|scheduled| scheduled.is_due) {
            self.round(again.into_iter());
        }
        // Only a second change can undo the first.
        let (object, changes) = (self.request.object, self.report.changes);
        let differs = changes == 1 || changes > 1 && object.differs_from(original);
        self.report.finish(differs.then(|| Document::of(object)))
    }

    /// Runs the policies in order, and returns those that may run once more.
    fn round(&mut self, policies: impl Iterator<Item = Scheduled<'p>>) -> Vec<Scheduled<'p>> {
        let at_start = self.request;
        let mut arena = Bump::new();
        let mut reinvoke = Vec::new();
        let mut last_change = None;
        for scheduled in policies {
            if self.report.refuses() {
                return Vec::new();
            }
            if !scheduled.is_due && last_change.is_none() {
                continue;
            }
            let mutated = self.confirmed(scheduled.position, |evaluation| {
                evaluation.mutate_with(&scheduled, &at_start, &mut arena)
            });
            if let Some(object) = mutated.changed {
                self.request.object = object;
                last_change = Some(scheduled.position);
            }
            if !mutated.repeatable.is_empty() {
                reinvoke.push(Scheduled { only: Some(mutated.repeatable), ..scheduled });
            }
        }
        let Some(last_change) = last_change.filter(|_| !reinvoke.is_empty()) else {
            return Vec::new();
        };
        let differs = self.request.object.differs_from(at_start.object);
        for scheduled in &mut reinvoke {
            scheduled.is_due = scheduled.bound.policy.semantics.reinvoked_after_any_change
                || differs && scheduled.position < last_change;
        }
        reinvoke
    }

    fn mutate_with(
        &mut self,
        scheduled: &Scheduled<'p>,
        at_start: &Request<'p>,
        arena: &mut Bump,
    ) -> Mutated<'p> {
        let BoundPolicy { policy, bindings, exceptions, .. } = scheduled.bound;
        let mut mutated = Mutated::default();
        let mut request = self.request;
        for binding in bindings {
            let matched = if policy.semantics.matches_mutated_object { &request } else { at_start };
            let (applies, params) = self.bind(scheduled.bound, binding, matched);
            for params in params.iter().map(|params| params.root()) {
                let metadata = |key| params.text_at(&["metadata", key]);
                let invocation = || [&*binding.name, metadata("namespace"), metadata("name")];
                if scheduled.only.as_ref().is_some_and(|only| !only.contains(&invocation())) {
                    continue;
                }
                if self.report.detail == Detail::Explained && scheduled.only.is_none() {
                    self.explain(policy, binding, &request, params);
                }
                recycle(arena);
                let host = self.host(arena, policy, &request, params);
                let found = host.run(applies, exceptions, |failure, _| match failure {
                    Some(failure) => RunResult::only(failure, self.reads),
                    None => host.mutate(),
                });
                let Ok(found) = found.map_err(|it| self.report.unmatched(policy, it)) else {
                    continue;
                };
                if policy.reinvocation_policy == ReinvocationPolicy::IfNeeded
                    && policy.mutation_mode == MutationMode::Apply
                {
                    mutated.repeatable.insert(invocation());
                }
                if let Some(object) = self.report.add(policy, binding, &binding.actions, found) {
                    self.reads.object_changed();
                    request.object = self.reads.hold(object);
                    mutated.changed = Some(request.object);
                }
            }
        }
        mutated
    }
}

const MAY_BE_NEWER: &str = "set a field that Kubernetes 1.34 does not have; in a cluster that lacks it too, that is a fault";

impl PolicyHost<'_> {
    /// Makes the mutations in order. One that fails has no effect at all.
    fn mutate(&self) -> RunResult {
        let (mut found, mut latest, mut first_invalid) = (RunResult::default(), None, None);
        for (index, (patch_type, program)) in self.policy.mutations.iter().enumerate() {
            if let Some(object) = latest.take() {
                self.object.set(self.reads.hold(object));
            }
            match self.patched(index, *patch_type, program) {
                Ok(None) => {}
                Ok(Some(Patched { object, issue })) => {
                    latest = Some(object);
                    match issue {
                        Some(SchemaIssue::Invalid) => first_invalid = first_invalid.or(Some(index)),
                        Some(SchemaIssue::UnknownField) => found.notices.push(MAY_BE_NEWER.into()),
                        None => {}
                    }
                }
                Err(failure) => {
                    found.failures.push(Failed::new(failure, self.reads));
                    if self.policy.failure_policy == FailurePolicy::Fail {
                        return found;
                    }
                }
            }
        }
        let result = latest.as_ref().map_or(self.object.get(), Document::root);
        if result.differs_from(self.request.object) {
            let object = latest.unwrap_or_else(|| Document::of(self.object.get()));
            match self.finish(object, first_invalid, &mut found.notices) {
                Ok(Some(object)) if self.policy.mutation_mode == MutationMode::DryRun => {
                    found.notices.push(dry_run::notice(self.request.object, object.root()).into());
                }
                Ok(object) => found.object = object,
                Err(failure) => found.failures.push(Failed::new(failure, self.reads)),
            }
        }
        found
    }

    /// The mutated object without the changes that must not be sent, unless nothing is left.
    fn finish(
        &self,
        object: Document,
        first_invalid: Option<usize>,
        notices: &mut Vec<Cow<'static, str>>,
    ) -> Result<Option<Document>, Failure> {
        let (original, unavailable) = (self.request.object, |unknown| self.reads.failure(unknown));
        let kept = match self.with_controlled_template(object.root()).map_err(unavailable)? {
            None if self.policy.semantics.patching == Patching::AsWritten => {
                self.without_unstored(object.root()).map(|kept| (kept, subresources::WARNING))
            }
            restored => restored,
        };
        let object = match kept.map(|(kept, warning)| (kept.freeze(), warning)) {
            None => object,
            Some((Err(error), _)) => {
                return Err(fault(FaultKind::Evaluation, "mutations", error.to_string()));
            }
            Some((Ok(kept), _)) if kept.root() == object.root() => object,
            Some((Ok(kept), warning)) => {
                notices.push(warning.into());
                if kept.root() == original {
                    return Ok(None);
                }
                kept
            }
        };
        if let Some(index) = first_invalid
            && let Some(error) = self.unstorable(original, object.root()).map_err(unavailable)?
        {
            return Err(self.storage_fault(index, &error));
        }
        Ok(Some(object))
    }
}
