//! Which `validationActions` hold for a request.

use std::sync::Arc;

use doorward_cel::Unknown;

use super::report::RunResult;
use super::run::Applies;
use super::{Evaluation, Judged};
use crate::review::Request;
use crate::spec::ValidationAction;
use crate::{Binding, BoundPolicy, Detail};

impl Evaluation<'_> {
    /// Adds one run of a policy's validations to the report. The namespace is read only if a rule failed.
    #[inline]
    pub(super) fn conclude(
        &mut self,
        bound: &BoundPolicy,
        binding: &Arc<Binding>,
        request: &Request<'_>,
        mut found: RunResult,
    ) {
        if self.report.detail == Detail::Failures && found.is_empty() {
            return self.report.add_pass();
        }
        let mut actions = &binding.actions[..];
        if !(binding.overrides.is_empty()
            || found.failures.is_empty() && found.tolerated.is_empty())
        {
            actions = self.overridden(bound, binding, request, &mut found);
        }
        if let (Judged::PodOf(_), Some(templates)) = (self.judged, &bound.policy.pod_templates) {
            actions = templates.actions(actions);
        }
        self.report.add(&bound.policy, binding, actions, found);
    }

    #[cold]
    fn overridden<'b>(
        &self,
        bound: &BoundPolicy,
        binding: &'b Binding,
        request: &Request<'_>,
        found: &mut RunResult,
    ) -> &'b [ValidationAction] {
        let selected = self.first_override(binding, request);
        // A namespace's label may have been removed a moment ago, to go back.
        found.failures.iter_mut().for_each(|it| it.read_cache |= self.reads.read_cache());
        selected.unwrap_or_else(|unknown| {
            let failure = self.reads.failure(unknown);
            if found.failures.is_empty() || binding.always_denies() {
                return &binding.actions;
            }
            *found = RunResult::only(failure, self.reads);
            match binding.may_deny() && !bound.is_failing_open {
                true => &[ValidationAction::Deny],
                false => &[ValidationAction::Warn],
            }
        })
    }

    fn first_override<'b>(
        &self,
        binding: &'b Binding,
        request: &Request<'_>,
    ) -> Result<&'b [ValidationAction], Unknown> {
        for it in &binding.overrides {
            match self.reads.is_in_selected_namespace(&it.namespace_selector, request) {
                Some(Applies::Yes) => return Ok(&it.validation_actions),
                Some(Applies::Unknown(unknown)) => return Err(unknown),
                None => {}
            }
        }
        Ok(&binding.actions)
    }
}
