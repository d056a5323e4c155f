//! The mutating phase.

use std::collections::BTreeSet;

use bumpalo::Bump;
use doorward_json::{Document, Json};

use super::host::PolicyHost;
use super::patch::{Doubt, Patched};
use super::report::{Failure, Found};
use super::run::{Applies, fault, recycle};
use super::{Pass, subresources};
use crate::review::Request;
use crate::spec::{FailurePolicy, ReinvocationPolicy};
use crate::{BoundPolicy, Decision, FaultKind, PolicyKind};

/// One run of a policy: the binding's name, and the namespace and name of its parameters.
type Invocation<'p> = [&'p str; 3];

/// A policy's place in a round.
struct Turn<'p> {
    position: usize,
    bound: &'p BoundPolicy,
    /// In the second round, the runs of the first: no other is made.
    only: Option<BTreeSet<Invocation<'p>>>,
}

/// What one policy did to the object.
#[derive(Default)]
struct Effect<'p> {
    /// The runs that are willing to be repeated.
    repeatable: BTreeSet<Invocation<'p>>,
    /// The object, if it changed.
    changed: Option<Json<'p>>,
}

impl<'p> Pass<'p> {
    pub(super) fn mutate(mut self, candidates: &[(usize, &'p BoundPolicy)]) -> Decision {
        let original = self.request.object;
        if original.is_null() {
            return Decision::default();
        }
        let first =
            candidates.iter().map(|&(position, bound)| Turn { position, bound, only: None });
        let again = self.round(first);
        if !again.is_empty() {
            self.round(again.into_iter());
        }
        // Only a second change can undo the first.
        let (object, changes) = (self.request.object, self.report.changes());
        let differs = changes == 1 || changes > 1 && object.differs_from(original);
        self.report.decide(differs.then(|| Document::of(object)))
    }

    /// Runs the policies in order, and returns those that are to run once more.
    fn round(&mut self, turns: impl Iterator<Item = Turn<'p>>) -> Vec<Turn<'p>> {
        let at_start = self.request;
        let mut arena = Bump::new();
        let mut willing = Vec::new();
        let mut last_change = None;
        for turn in turns {
            if self.report.refuses() {
                return Vec::new();
            }
            let effect = self
                .confirmed(turn.position, |pass| pass.mutate_with(&turn, &at_start, &mut arena));
            if let Some(object) = effect.changed {
                self.request.object = object;
                last_change = Some(turn.position);
            }
            if !effect.repeatable.is_empty() {
                willing.push(Turn { only: Some(effect.repeatable), ..turn });
            }
        }
        let Some(last_change) = last_change.filter(|_| !willing.is_empty()) else {
            return Vec::new();
        };
        // An AdmissionPolicy runs again if a later one changed the object. kube-apiserver reruns its
        // own after any change, theirs included.
        let differs = self.request.object.differs_from(at_start.object);
        willing.retain(|turn| {
            turn.bound.policy.kind == PolicyKind::Mutating || differs && turn.position < last_change
        });
        willing
    }

    fn mutate_with(
        &mut self,
        turn: &Turn<'p>,
        at_start: &Request<'p>,
        arena: &mut Bump,
    ) -> Effect<'p> {
        let BoundPolicy { policy, bindings } = turn.bound;
        let mut effect = Effect::default();
        let mut request = self.request;
        for binding in bindings {
            // kube-apiserver matches all its policies before it runs the first.
            let applies = self.selects(
                policy,
                binding,
                if policy.kind == PolicyKind::Doorward { &request } else { at_start },
            );
            if matches!(applies, Applies::No) {
                continue;
            }
            let params = self.params(policy, binding).unwrap_or_else(|failure| {
                self.report.add(
                    policy,
                    binding,
                    Found::only(failure, self.reads).unless_in_doubt(applies, self.reads),
                );
                &[]
            });
            for params in params.iter().map(|params| params.root()) {
                let metadata = |key| params.text_at(&["metadata", key]);
                let invocation = || [&*binding.name, metadata("namespace"), metadata("name")];
                if turn.only.as_ref().is_some_and(|only| !only.contains(&invocation())) {
                    continue;
                }
                recycle(arena);
                let host = self.host(arena, policy, &request, params);
                let (applies, found) = match host.conditions(applies) {
                    (Applies::No, _) => continue,
                    (applies, Some(failure)) => (applies, Found::only(failure, self.reads)),
                    (applies, None) => (applies, host.mutate()),
                };
                let mut found = found.unless_in_doubt(applies, self.reads);
                if policy.spec.reinvocation_policy == ReinvocationPolicy::IfNeeded {
                    effect.repeatable.insert(invocation());
                }
                let object = found.object.take();
                let changed = object.is_some();
                self.report.add(policy, binding, Found { changed, ..found });
                if let Some(object) = object {
                    self.reads.object_changed();
                    request.object = self.reads.hold(object);
                    effect.changed = Some(request.object);
                }
            }
        }
        effect
    }
}

const MAY_BE_NEWER: &str = "set a field that Kubernetes 1.34 does not have; in a cluster that lacks it too, that is a fault";

impl PolicyHost<'_> {
    /// Makes the mutations in turn. One that fails has no effect at all.
    fn mutate(&self) -> Found {
        let (mut found, mut latest, mut first_invalid) = (Found::default(), None, None);
        for (index, (patch_type, program)) in self.policy.mutations.iter().enumerate() {
            if let Some(object) = latest.take() {
                self.object.set(self.reads.hold(object));
            }
            match self.patched(index, *patch_type, program) {
                Ok(None) => {}
                Ok(Some(Patched { object, doubt })) => {
                    latest = Some(object);
                    match doubt {
                        Some(Doubt::Invalid) => first_invalid = first_invalid.or(Some(index)),
                        Some(Doubt::UnknownField) => found.warnings.push(MAY_BE_NEWER),
                        None => {}
                    }
                }
                Err(failure) => {
                    found.failures.push((failure, self.reads.read_cache()));
                    if self.policy.spec.failure_policy == FailurePolicy::Fail {
                        return found;
                    }
                }
            }
        }
        if latest
            .as_ref()
            .map_or(self.object.get(), Document::root)
            .differs_from(self.request.object)
        {
            let object = latest.unwrap_or_else(|| Document::of(self.object.get()));
            match self.finish(object, first_invalid, &mut found.warnings) {
                Ok(object) => found.object = object,
                Err(failure) => found.failures.push((failure, self.reads.read_cache())),
            }
        }
        found
    }

    /// What is sent of all that the mutations made, if anything.
    fn finish(
        &self,
        object: Document,
        first_invalid: Option<usize>,
        warnings: &mut Vec<&'static str>,
    ) -> Result<Option<Document>, Failure> {
        let (original, unavailable) = (self.request.object, |unknown| self.reads.failure(unknown));
        let kept = match self.with_controlled_template(object.root()).map_err(unavailable)? {
            None if self.policy.kind == PolicyKind::Doorward => {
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
                warnings.push(warning);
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
