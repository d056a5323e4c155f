//! The mutating phase.

use bumpalo::Bump;
use doorward_json::{Document, Json};

use super::Pass;
use super::host::PolicyHost;
use super::report::Found;
use super::run::{Applies, recycle};
use crate::review::Request;
use crate::spec::{FailurePolicy, ReinvocationPolicy};
use crate::{BoundPolicy, Decision, PolicyKind};

/// What one policy did to the object.
#[derive(Clone, Copy)]
struct Effect<'p> {
    /// Whether any binding applied.
    invoked: bool,
    /// The object, if it changed.
    changed: Option<Json<'p>>,
}

impl<'p> Pass<'p> {
    pub(super) fn mutate(mut self, candidates: &[(usize, &'p BoundPolicy)]) -> Decision {
        let original = self.request.object;
        if original.is_null() {
            return Decision::default();
        }
        let again = self.round(candidates);
        self.round(&again);
        let object = self.request.object;
        self.report.decide((object != original).then(|| Document::copy_of(object)))
    }

    /// Runs the policies in order, and returns those that are to run once more.
    fn round(&mut self, policies: &[(usize, &'p BoundPolicy)]) -> Vec<(usize, &'p BoundPolicy)> {
        let at_start = self.request;
        let mut arena = Bump::new();
        let mut willing = Vec::new();
        let mut changed_before = 0;
        for &(position, bound) in policies {
            if self.report.refuses() {
                return Vec::new();
            }
            let effect =
                self.confirmed(position, |pass| pass.mutate_with(bound, &at_start, &mut arena));
            if let Some(object) = effect.changed {
                self.request.object = object;
                changed_before = willing.len();
            }
            if effect.invoked
                && bound.policy.spec.reinvocation_policy == ReinvocationPolicy::IfNeeded
            {
                willing.push((position, bound));
            }
        }
        if willing.is_empty() || self.request.object == at_start.object {
            return Vec::new();
        }
        // A policy runs again if a later one changed the object. For a built-in kind, kube-apiserver
        // reruns its own policies after any change, as it compares two forms of the object.
        let (group, version, kind) = self.request.kind();
        let is_built_in = doorward_schema::Catalog::builtin().kind(group, version, kind).is_some();
        let reruns = |index: usize, bound: &BoundPolicy| {
            index < changed_before
                || bound.policy.kind == PolicyKind::Mutating
                    && (is_built_in || bound.bindings.len() > 1)
        };
        willing
            .into_iter()
            .enumerate()
            .filter(|&(index, (_, bound))| reruns(index, bound))
            .map(|(_, policy)| policy)
            .collect()
    }

    fn mutate_with(
        &mut self,
        BoundPolicy { policy, bindings }: &'p BoundPolicy,
        at_start: &Request<'p>,
        arena: &mut Bump,
    ) -> Effect<'p> {
        let mut effect = Effect { invoked: false, changed: None };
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
                Vec::new()
            });
            for params in params {
                recycle(arena);
                let host = self.host(arena, policy, &request, params);
                let (applies, found) = match host.conditions(applies) {
                    (Applies::No, _) => continue,
                    (applies, Some(failure)) => (applies, Found::only(failure, self.reads)),
                    (applies, None) => (applies, host.mutate()),
                };
                let mut found = found.unless_in_doubt(applies, self.reads);
                effect.invoked = true;
                let object = found.object.take();
                let changed = object.is_some();
                self.report.add(policy, binding, Found { changed, ..found });
                if let Some(object) = object {
                    request.object = self.reads.hold(object);
                    effect.changed = Some(request.object);
                }
            }
        }
        effect
    }
}

impl PolicyHost<'_> {
    /// Makes the mutations in turn. One that fails has no effect at all.
    fn mutate(&self) -> Found {
        let (mut found, mut latest) = (Found::default(), None);
        for (index, (patch_type, program)) in self.policy.mutations.iter().enumerate() {
            if let Some(object) = latest.take() {
                self.object.set(self.reads.hold(object));
            }
            match self.patched(index, *patch_type, program) {
                Ok(object) => latest = object,
                Err(failure) => {
                    found.failures.push((failure, self.reads.read_cache()));
                    if self.policy.spec.failure_policy == FailurePolicy::Fail {
                        break;
                    }
                }
            }
        }
        let object = latest.as_ref().map_or(self.object.get(), Document::root);
        if object != self.request.object {
            found.object = Some(latest.unwrap_or_else(|| Document::copy_of(self.object.get())));
        }
        found
    }
}
