//! Judges a cleanup, which is never denied for an existing violation.

use super::Evaluation;
use super::existing::{Comparison, ExistingViolations};
use super::host::PolicyHost;
use super::report::RunResult;
use super::run::Applies;
use super::validate::Validator;
use crate::{Binding, Request};

impl Evaluation<'_> {
    /// What a policy that has failed finds without the existing violations, if this is a cleanup.
    #[cold]
    pub(super) fn validate_cleanup(
        &self,
        host: &PolicyHost<'_>,
        binding: &Binding,
    ) -> Option<RunResult> {
        let PolicyHost { policy, request, .. } = *host;
        let cleanup = request.cleanup().filter(|_| policy.semantics.spares_cleanups)?;
        let comparison = Comparison {
            is_terminating: request.updates_terminating(),
            ignores_empty_values: !cleanup.is_exact,
        };
        let mut existing = self.existing_violations(host, binding, comparison);
        let matches_alike = cleanup.is_exact && !policy.conditions_see_cleanups();
        let validator = Validator::new(host, &policy.variables);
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
    pub(super) fn passes_as_cleanup(&self, host: &PolicyHost<'_>, binding: &Binding) -> bool {
        self.validate_cleanup(host, binding).is_some_and(|found| found.failures.is_empty())
    }

    /// Judges the old object as an update to itself.
    fn existing_violations(
        &self,
        host: &PolicyHost<'_>,
        binding: &Binding,
        comparison: Comparison,
    ) -> ExistingViolations {
        let PolicyHost { arena, policy, request, params, .. } = *host;
        let unchanged = Request { object: request.old_object, ..*request };
        let mut existing = ExistingViolations::none(comparison);
        let Ok(applies) = self.selects(policy, binding, &unchanged) else { return existing };
        let host = self.host(arena, policy, &unchanged, params);
        match host.conditions(applies) {
            Ok((Applies::Yes, _)) => existing.collect(&host),
            Ok((Applies::Unknown(unknown), _)) => existing.depend_on(unknown, policy),
            Err(_) => {}
        }
        existing
    }
}
