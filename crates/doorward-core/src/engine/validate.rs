//! The validating phase.

use std::sync::Arc;

use bumpalo::Bump;

use super::Evaluation;
use super::report::RunResult;
use super::run::recycle;
use super::validator::Validator;
use crate::serializable::Participant;
use crate::spec::FailurePolicy;
use crate::{Binding, BoundPolicy, Decision, Detail};

impl<'p> Evaluation<'p> {
    pub(super) fn validate(mut self, candidates: &[(usize, &'p BoundPolicy)]) -> Decision {
        let mut arena = Bump::with_capacity(4096);
        for &(position, bound) in candidates {
            self.confirmed(position, |evaluation| evaluation.validate_with(bound, &mut arena));
        }
        self.report.finish(None)
    }

    /// A policy that cannot deny here, or that spares the object, neither waits for other writes nor
    /// reserves this one. `found` is `None` if a `matchCondition` was false.
    fn record_participant(
        &self,
        BoundPolicy { policy, is_failing_open, .. }: &BoundPolicy,
        binding: &Arc<Binding>,
        found: Option<&RunResult>,
        earlier_reads: usize,
    ) {
        let mut footprint = self.reads.footprint.borrow_mut();
        let only_warns_here = *is_failing_open && policy.failure_policy == FailurePolicy::Fail;
        let has_decided = found.map_or(footprint.reads.len() > earlier_reads, |found| {
            found.skipped.iter().all(|(rule, _)| rule.is_some())
        });
        let is_serializable = policy.serializable_lookups().next().is_some();
        if is_serializable && has_decided && binding.may_deny() && !only_warns_here {
            let (position, policy, binding) =
                (self.report.position, Arc::clone(policy), Arc::clone(binding));
            footprint.participants.retain(|it| it.position != position);
            footprint.participants.push(Participant { position, policy, binding });
        } else {
            footprint.reads.truncate(earlier_reads);
        }
    }

    fn validate_with(&mut self, bound: &'p BoundPolicy, arena: &mut Bump) {
        let BoundPolicy { policy, bindings, exceptions, .. } = bound;
        let named = self.named.filter(|_| policy.semantics.names_deleted_objects);
        let (request, detail) = (named.unwrap_or(self.request), self.report.detail);
        for binding in bindings {
            let (applies, params) = self.bind(bound, binding, &request);
            for params in params {
                if detail == Detail::Explained {
                    self.explain(policy, binding, &request, params.root());
                }
                recycle(arena);
                let specialized = policy.specialized(params);
                let (variables, validations) = match specialized.as_deref() {
                    Some(specialized) => (&specialized.variables, &specialized.validations),
                    None => (&policy.variables, &policy.validations),
                };
                let host = self.host(arena, policy, &request, params.root());
                let earlier_reads =
                    host.is_serialized().then(|| self.reads.footprint.borrow().reads.len());
                let found = host.run(applies, exceptions, |failure, skips| {
                    match (failure, self.mutation_failure) {
                        (Some(_), _) if self.passes_as_cleanup(&host, binding, skips) => {
                            RunResult::default()
                        }
                        (Some(failure), _) => RunResult::only(failure, self.reads),
                        (None, Some(failure)) => RunResult::only(failure.clone(), self.reads),
                        (None, None) => match Validator::new(&host, variables, skips).run(
                            validations,
                            detail,
                            Validator::validation,
                        ) {
                            found if found.failures.is_empty() => found,
                            found => (self.validate_cleanup(&host, binding, skips))
                                .or_else(|| self.tolerate_existing(&host, bound, binding, skips))
                                .unwrap_or(found),
                        },
                    }
                });
                if let Some(earlier_reads) = earlier_reads {
                    self.record_participant(bound, binding, found.as_ref().ok(), earlier_reads);
                }
                match found {
                    Ok(found) => self.conclude(bound, binding, &request, found),
                    Err(mismatch) => self.report.unmatched(policy, mismatch),
                }
            }
        }
    }
}
