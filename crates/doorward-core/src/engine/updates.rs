//! Judges the updates that are not denied for an existing violation: cleanups, and those that
//! `existingViolations: Allow` admits.

use std::sync::Arc;

use super::exceptions::Skips;
use super::existing::{Comparison, ExistingViolations};
use super::host::PolicyHost;
use super::report::RunResult;
use super::run::Applies;
use super::validator::Validator;
use super::{Evaluation, Purpose};
use crate::{Binding, BoundPolicy, Exception, Operation, Request, spec};

impl Evaluation<'_> {
    /// What a policy that has failed finds without the existing violations, if this is a cleanup.
    #[cold]
    pub(super) fn validate_cleanup(
        &self,
        host: &PolicyHost<'_>,
        binding: &Binding,
        skips: &Skips<'_>,
    ) -> Option<RunResult> {
        let PolicyHost { policy, request, .. } = *host;
        let cleanup = request.cleanup().filter(|_| policy.semantics.spares_cleanups)?;
        let comparison = Comparison::Cleanup {
            is_terminating: request.updates_terminating(),
            ignores_empty_values: !cleanup.is_exact,
        };
        // The exceptions are left out, so that losing one to a cleanup does not wedge it.
        let mut existing = self.existing_violations(host, binding, &[], comparison);
        let matches_alike = cleanup.is_exact && !policy.conditions_see_cleanups();
        let validator = Validator::new(host, &policy.variables, skips);
        let mut found =
            validator.run(&policy.validations, self.report.detail, |validator, index, it| {
                // Such a rule comes out the same on both objects, even if its lookups are out.
                if matches_alike && comparison.covers(it) && !it.subject.sees_cleanups {
                    validator.skip();
                    return Ok(());
                }
                validator.validation_except(index, it, Some(&mut existing))
            });
        // An audit annotation is no rule, so its error does not hold up a cleanup.
        found.failures.retain(|failed| failed.validation.is_some());
        Some(found)
    }

    /// Whether this is a cleanup that the policy would allow if it applied. A `matchCondition` that
    /// ends in an error then makes no difference.
    #[cold]
    pub(super) fn passes_as_cleanup(
        &self,
        host: &PolicyHost<'_>,
        binding: &Binding,
        skips: &Skips<'_>,
    ) -> bool {
        self.validate_cleanup(host, binding, skips).is_some_and(|found| found.failures.is_empty())
    }

    /// What a policy that has failed finds with the existing violations set apart, if it allows those.
    #[cold]
    pub(super) fn tolerate_existing(
        &self,
        host: &PolicyHost<'_>,
        bound: &BoundPolicy,
        binding: &Binding,
        skips: &Skips<'_>,
    ) -> Option<RunResult> {
        let PolicyHost { policy, request, purpose, .. } = *host;
        let is_update = request.operation == Operation::Update && purpose == Purpose::Admission;
        if !(is_update && policy.existing_violations == spec::ExistingViolations::Allow) {
            return None;
        }
        let mut existing =
            self.existing_violations(host, binding, &bound.exceptions, Comparison::Update);
        let validator = Validator::new(host, &policy.variables, skips);
        Some(validator.run(&policy.validations, self.report.detail, |validator, index, it| {
            validator.validation_except(index, it, Some(&mut existing))
        }))
    }

    /// Judges the old object as an update to itself. What one of `exceptions` spares it from is no violation.
    fn existing_violations(
        &self,
        host: &PolicyHost<'_>,
        binding: &Binding,
        exceptions: &[Arc<Exception>],
        comparison: Comparison,
    ) -> ExistingViolations {
        let PolicyHost { arena, policy, request, params, .. } = *host;
        let unchanged = Request { object: request.old_object, ..*request };
        let mut existing = ExistingViolations::none(comparison);
        let Ok(applies) = self.selects(policy, binding, &unchanged) else { return existing };
        let old = self.host(arena, policy, &unchanged, params);
        match old.conditions(applies) {
            Ok((Applies::Yes, _)) => {
                existing.learn_merge_keys(host);
                existing.collect(&old, &old.skips(exceptions));
            }
            Ok((Applies::Unknown(unknown), _)) => existing.depend_on(unknown, policy),
            Err(_) => {}
        }
        existing
    }
}
