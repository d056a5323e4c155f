//! The validating phase.

use std::sync::Arc;

use bumpalo::Bump;
use doorward_cel::SharedVariables;
use doorward_json::Document;
use typed_arena::Arena;

use super::Evaluation;
use super::report::RunResult;
use super::run::{Applies, KEPT_ARENA_BYTES};
use super::validator::Validator;
use crate::policy::Specialized;
use crate::review::Request;
use crate::serializable::Participant;
use crate::spec::FailurePolicy;
use crate::{Binding, BoundPolicy, Decision, Detail};

/// What the runs of one evaluation have in common.
#[derive(Clone, Copy)]
struct Scratch<'a, 's> {
    arena: &'a Bump,
    /// Keeps programs alive, into which shared values may point.
    held: &'a Arena<Arc<Specialized>>,
    variables: Option<&'s SharedVariables<'a>>,
}

impl<'p> Evaluation<'p> {
    pub(super) fn validate(mut self, candidates: &[(usize, &'p BoundPolicy)]) -> Decision {
        let mut rest = candidates.iter();
        while rest.len() > 0 {
            let (arena, held) = (Bump::with_capacity(8 << 10), Arena::with_capacity(rest.len()));
            let variables = SharedVariables::new(&arena);
            let variables = Some(&variables).filter(|_| rest.len() > 1 && self.named.is_none());
            let scratch = Scratch { arena: &arena, held: &held, variables };
            while arena.allocated_bytes() <= KEPT_ARENA_BYTES
                && let Some(&(position, bound)) = rest.next()
            {
                self.confirmed(position, |evaluation| evaluation.validate_with(bound, scratch));
            }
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

    fn validate_with<'a>(&mut self, bound: &'p BoundPolicy, scratch: Scratch<'a, '_>)
    where
        'p: 'a,
    {
        let named = self.named.filter(|_| bound.policy.semantics.names_deleted_objects);
        let request = &*scratch.arena.alloc(named.unwrap_or(self.request));
        for binding in &bound.bindings {
            let (applies, params) = self.bind(bound, binding, request);
            for params in params {
                if self.report.detail == Detail::Explained {
                    self.explain(&bound.policy, binding, request, params.root());
                }
                let run = (bound, binding, params);
                if scratch.arena.allocated_bytes() <= KEPT_ARENA_BYTES {
                    self.validate_once(run, request, applies, scratch);
                } else {
                    // One policy can have thousands of parameters, whose runs must not add up.
                    let own = Scratch { arena: &Bump::new(), held: &Arena::new(), variables: None };
                    self.validate_once(run, request, applies, own);
                }
            }
        }
    }

    fn validate_once<'a>(
        &mut self,
        (bound, binding, params): (&'p BoundPolicy, &Arc<Binding>, &'p Arc<Document>),
        request: &'a Request<'a>,
        applies: Applies,
        scratch: Scratch<'a, '_>,
    ) where
        'p: 'a,
    {
        let (BoundPolicy { policy, exceptions, .. }, detail) = (bound, self.report.detail);
        let (variables, validations) =
            match policy.specialized(params).map(|it| &*scratch.held.alloc(it)) {
                Some(specialized) => (&specialized.variables, &specialized.validations),
                None => (&policy.variables, &policy.validations),
            };
        let host = self.host(scratch.arena, policy, request, params.root());
        let earlier_reads = host.is_serialized().then(|| self.reads.footprint.borrow().reads.len());
        let found = host.run(applies, exceptions, |failure, skips| {
            match (failure, self.mutation_failure) {
                (Some(_), _) if self.passes_as_cleanup(&host, binding, skips) => {
                    RunResult::default()
                }
                (Some(failure), _) => RunResult::only(failure, self.reads),
                (None, Some(failure)) => RunResult::only(failure.clone(), self.reads),
                (None, None) => {
                    let validator =
                        Validator::new(&host, variables, skips).sharing(scratch.variables);
                    match validator.run(validations, detail, Validator::validation) {
                        found if found.failures.is_empty() => found,
                        found => (self.validate_cleanup(&host, binding, skips))
                            .or_else(|| self.tolerate_existing(&host, bound, binding, skips))
                            .unwrap_or(found),
                    }
                }
            }
        });
        if let Some(earlier_reads) = earlier_reads {
            self.record_participant(bound, binding, found.as_ref().ok(), earlier_reads);
        }
        match found {
            Ok(found) => self.conclude(bound, binding, request, found),
            Err(mismatch) => self.report.unmatched(policy, mismatch),
        }
    }
}
