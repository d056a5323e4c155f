//! Finds the exceptions that hold for a request, and the rules that are not to be decided.

use std::sync::Arc;

use doorward_cel::{Error, Evaluator, Unknown};

use super::host::PolicyHost;
use super::report::RunResult;
use super::run::{Applies, CONDITIONS_BUDGET};
use super::{Judged, Purpose};
use crate::{Exception, Skipped, Subject};

/// What one run of a policy leaves undecided.
#[derive(Default)]
pub(super) struct Skips<'e> {
    holding: Vec<&'e Arc<Exception>>,
    /// The exceptions that hold if a lookup says so.
    in_doubt: Vec<(&'e Exception, Unknown)>,
}

impl Skips<'_> {
    /// Why the policy is not to run at all.
    pub(super) fn of_policy(&self, host: &PolicyHost<'_>) -> Option<Skipped> {
        let whole = self.holding.iter().find(|it| it.covers_whole(host.policy));
        let undecidable = || host.policy.condition_subjects.iter().find_map(|it| host.lacks(*it));
        whole.map(|it| Skipped::Excepted(Arc::clone(it))).or_else(undecidable)
    }

    /// Why the validation at this position is not to be decided.
    #[inline]
    pub(super) fn of_rule(
        &self,
        host: &PolicyHost<'_>,
        rule: usize,
        subject: Subject,
    ) -> Option<Skipped> {
        let exception = self.holding.iter().find(|it| it.covers(host.policy, rule));
        exception.map(|it| Skipped::Excepted(Arc::clone(it))).or_else(|| host.lacks(subject))
    }

    /// Whether an exception holds for this validation, or may.
    pub(super) fn may_cover(&self, host: &PolicyHost<'_>, rule: usize) -> bool {
        let in_doubt = self.in_doubt.iter().map(|(it, _)| *it);
        self.holding.iter().map(|it| &***it).chain(in_doubt).any(|it| it.covers(host.policy, rule))
    }

    /// Takes out of `found` what an exception may spare the object from, for all that is known. Unless
    /// another failure is left, the policy is then unavailable.
    #[inline]
    pub(super) fn settle(&self, host: &PolicyHost<'_>, mut found: RunResult) -> RunResult {
        for &(exception, unknown) in &self.in_doubt {
            let (is_whole, before) = (exception.covers_whole(host.policy), found.failures.len());
            found.failures.retain(|failed| {
                !(is_whole
                    || failed.validation.is_some_and(|rule| exception.covers(host.policy, rule)))
            });
            if found.failures.len() < before || is_whole && found.object.is_some() {
                let unavailable = RunResult::only(host.reads.failure(unknown), host.reads);
                found = if found.failures.is_empty() { unavailable } else { found };
            }
        }
        found
    }
}

impl<'a> PolicyHost<'a> {
    /// Matches the policy's exceptions against the request.
    #[inline]
    pub(super) fn skips(&self, exceptions: &'a [Arc<Exception>]) -> Skips<'a> {
        let mut skips = Skips::default();
        for exception in exceptions {
            match self.meets(exception) {
                Some(Applies::Yes) => skips.holding.push(exception),
                Some(Applies::Unknown(unknown)) => skips.in_doubt.push((exception, unknown)),
                None => {}
            }
        }
        skips
    }

    /// What the request does not tell, and a verdict on `subject` needs.
    #[inline]
    pub(super) fn lacks(&self, subject: Subject) -> Option<Skipped> {
        let is_template = matches!(self.judged, Judged::PodOf(_));
        if subject.needs_user && (is_template || self.purpose == Purpose::Audit) {
            return Some(Skipped::NeedsUser);
        }
        (subject.needs_name && is_template).then_some(Skipped::NeedsName)
    }

    fn meets(&self, exception: &'a Exception) -> Option<Applies> {
        let (request, Exception { namespaces, names, namespace_selector, .. }) =
            (self.request, exception);
        // An update that takes a label away must not be spared for having had it.
        let object = if request.object.is_null() { request.old_object } else { request.object };
        let has_labels = exception.object_selector.is_empty()
            || object.get("metadata").is_some() && exception.object_selector.selects(object);
        let holds = (namespaces.is_empty() || namespaces.iter().any(|it| Some(&**it) == request.own_namespace()))
            && (names.is_empty() || names.iter().any(|name| self.is_called(name)))
            && has_labels
            && !exception.is_expired(request.time)
            // One that spares some users would otherwise hide every object from an audit.
            && !(exception.subject.needs_user && self.purpose == Purpose::Audit);
        let mut applies = match namespace_selector {
            _ if !holds => return None,
            Some(selector) => self.reads.is_in_selected_namespace(selector, request)?,
            None => Applies::Yes,
        };
        let mut evaluator = Evaluator::new(self.arena, self, &[], CONDITIONS_BUDGET);
        for condition in &exception.conditions {
            match self.test(&mut evaluator, &condition.program) {
                Ok(true) => {}
                Err(Error::Unknown(unknown)) => applies = Applies::Unknown(unknown),
                Ok(false) | Err(_) => return None,
            }
        }
        Some(applies)
    }

    /// A template goes by the name of its workload, and by that of any pod which is named after that.
    fn is_called(&self, name: &str) -> bool {
        match self.judged {
            Judged::PodOf(workload) => name
                .strip_prefix(workload)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('-')),
            Judged::Object => self.request.given_name() == name,
        }
    }
}
