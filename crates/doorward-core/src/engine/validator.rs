//! Runs one policy's validations and audit annotations.

use doorward_cel::{Error, Evaluator, Program, SharedVariables, Value, Variable};

use super::Purpose;
use super::exceptions::Skips;
use super::existing::{ExistingViolations, Place, Verdict};
use super::host::PolicyHost;
use super::report::{Failed, RunResult};
use super::run::{POLICY_BUDGET, out_of_time};
use crate::policy::{Check, ErrorHandling, Validation};
use crate::spec::Reason;
use crate::{Detail, Failure, Skipped, Violation};

/// A policy stops after this many failures: more would not help the user.
const MAX_FAILURES: usize = 100;

/// Kubernetes' limit on the result of a `messageExpression`.
const MAX_MESSAGE_BYTES: usize = 5 * 1024;

/// The evaluation of one policy's validations, which share its variables.
pub(super) struct Validator<'a, 'h> {
    host: &'h PolicyHost<'a>,
    evaluator: Evaluator<'a, 'h>,
    skips: &'h Skips<'h>,
    found: RunResult,
    /// The excepted rules so far. They are evaluated only to tell whether an error follows a failure,
    /// and then have whether they failed.
    excepted: Vec<(&'a Validation, Option<bool>)>,
    /// Whether the running validation has failed, even if that is not reported.
    has_failed: bool,
}

/// There is no point in evaluating more of the policy.
pub(super) struct Stop;

impl<'a, 'h> Validator<'a, 'h> {
    pub(super) fn new(
        host: &'h PolicyHost<'a>,
        variables: &'a [Variable],
        skips: &'h Skips<'h>,
    ) -> Self {
        let evaluator = Evaluator::new(host.arena, host, variables, POLICY_BUDGET);
        let (found, excepted, has_failed) = Default::default();
        Self { host, evaluator, skips, found, excepted, has_failed }
    }

    #[inline]
    pub(super) fn sharing(mut self, variables: Option<&'h SharedVariables<'a>>) -> Self {
        self.evaluator.share(variables);
        self
    }

    /// Runs each validation by `judge`, and then the audit annotations.
    pub(super) fn run(
        mut self,
        validations: &'a [Validation],
        detail: Detail,
        mut judge: impl FnMut(&mut Self, usize, &'a Validation) -> Result<(), Stop>,
    ) -> RunResult {
        for (index, validation) in validations.iter().enumerate() {
            if let Some(why) = self.skips.of_rule(self.host, index, validation.subject) {
                self.excepted
                    .extend(matches!(why, Skipped::Excepted(_)).then_some((validation, None)));
                self.found.skipped.push((Some(index), why));
                continue;
            }
            if judge(&mut self, index, validation).is_err() {
                return self.found;
            }
            if detail != Detail::Failures && !std::mem::take(&mut self.has_failed) {
                self.found.passed.push(index);
            }
        }
        let _ = self.annotations();
        self.found
    }

    pub(super) fn validation(
        &mut self,
        index: usize,
        validation: &'a Validation,
    ) -> Result<(), Stop> {
        self.validation_except(index, validation, None)
    }

    /// Leaves a validation undecided.
    pub(super) fn skip(&mut self) {
        self.has_failed = true;
    }

    /// Runs a validation, and reports the failures that are not among the `existing` ones.
    #[inline]
    pub(super) fn validation_except(
        &mut self,
        rule: usize,
        validation: &'a Validation,
        mut existing: Option<&mut ExistingViolations>,
    ) -> Result<(), Stop> {
        let mut place = Place::of(rule);
        let Some(for_each) = &validation.for_each else {
            return self.check(place, validation, existing);
        };
        match self.host.entries(&mut self.evaluator, validation) {
            Ok(mut items) => items.try_for_each(|item| {
                place.item = item;
                self.check(place, validation, existing.as_deref_mut())
            }),
            Err(error) if self.is_new(existing, validation, place, Some(error)) => {
                self.fail(error, for_each, "validations", rule)
            }
            Err(_) => Ok(()),
        }
    }

    /// Reports the first check that is broken. One that errors does not hide a later one, and nor does
    /// an existing violation.
    #[inline]
    fn check(
        &mut self,
        place: Place<'a>,
        validation: &'a Validation,
        mut existing: Option<&mut ExistingViolations>,
    ) -> Result<(), Stop> {
        for (position, check) in validation.checks.iter().enumerate() {
            let error = match self.host.test(&mut self.evaluator, &check.expression) {
                Ok(true) => continue,
                result => result.err(),
            };
            let (count, error) = match &existing {
                Some(existing) => existing.count(&mut self.evaluator, &check.expression, error),
                None => (1, error),
            };
            let place = Place { check: Some(position), count, ..place };
            if !self.is_new(existing.as_deref_mut(), validation, place, error) {
                let is_reported = existing.as_ref().is_some_and(|it| it.are_reported());
                if is_reported
                    && error.is_none()
                    && self.found.failures.is_empty()
                    && self.found.tolerated.len() < MAX_FAILURES
                {
                    let violation = self.violation(place.rule, check, validation.reason);
                    self.found.tolerated.push(violation);
                }
                continue;
            }
            let Some(error) = error else {
                let violation = self.violation(place.rule, check, validation.reason);
                self.found.failures.push(violation);
                return (self.found.failures.len() < MAX_FAILURES).then_some(()).ok_or(Stop);
            };
            self.fail(error, &check.expression, "validations", place.rule)?;
        }
        Ok(())
    }

    /// Whether a failure is to be reported. If that cannot be told, the policy is unavailable.
    #[cold]
    fn is_new(
        &mut self,
        existing: Option<&mut ExistingViolations>,
        validation: &Validation,
        place: Place<'_>,
        error: Option<Error<'_>>,
    ) -> bool {
        self.has_failed = true;
        let (Some(existing), None | Some(Error::Runtime(_) | Error::CostLimit)) = (existing, error)
        else {
            return true;
        };
        let failure = match existing.take(validation, place, error.is_some()) {
            Verdict::New => return true,
            Verdict::Existing => return false,
            Verdict::Unknown(unknown) => self.host.reads.failure(unknown),
            Verdict::Interrupted => out_of_time(),
        };
        if self.found.failures.is_empty() {
            let failed = Failed::new(failure, self.host.reads);
            self.found.failures.push(Failed { validation: Some(place.rule), ..failed });
        }
        false
    }

    fn fail(
        &mut self,
        error: Error<'_>,
        program: &Program,
        list: &str,
        index: usize,
    ) -> Result<(), Stop> {
        let reports_each = self.host.policy.semantics.errors == ErrorHandling::EachIsViolation;
        self.has_failed = true;
        let rule = (list == "validations").then_some(index);
        // A user can pad an object until a rule passes its cost limit, so that error is never dropped.
        if !reports_each
            && matches!(error, Error::Runtime(_))
            && self.follows_excepted_failure(program, rule)
        {
            return Ok(());
        }
        let failed = Failed::new(self.host.failure(error, program, list, index), self.host.reads);
        let failed = Failed { validation: rule, ..failed };
        // A later rule often takes an earlier one for granted, so its error would only repeat that.
        let is_reported = reports_each && !matches!(failed.failure, Failure::Unavailable(_));
        let limit = if is_reported { MAX_FAILURES } else { 1 };
        // kube-apiserver forgets what it had found when the budget runs out.
        if reports_each && matches!(error, Error::BudgetExhausted) {
            self.found.failures = vec![failed];
        } else if self.found.failures.len() < limit || self.is_unreported_outage(&failed) {
            self.found.failures.push(failed);
        }
        match error {
            Error::BudgetExhausted | Error::Interrupted => Err(Stop),
            _ => Ok(()),
        }
    }

    /// An audit must tell each rule that it could not decide, or an outage would look like a repair.
    fn is_unreported_outage(&self, failed: &Failed) -> bool {
        let is_known = |it: &Failed| it.validation == failed.validation && it.failure.is_outage();
        self.host.purpose == Purpose::Audit
            && failed.failure.is_outage()
            && !self.found.failures.iter().any(is_known)
    }

    /// Whether `program` may have taken for granted one of the excepted rules so far, which would have failed.
    #[cold]
    fn follows_excepted_failure(&mut self, program: &Program, rule: Option<usize>) -> bool {
        let (policy, entry) = (self.host.policy, self.host.entry.get());
        let for_each = rule.and_then(|it| policy.validations.get(it)?.for_each.as_ref());
        let programs = [program].into_iter().chain(for_each);
        let mut excepted = std::mem::take(&mut self.excepted);
        let follows = excepted.iter_mut().any(|(earlier, fails)| {
            earlier.may_guard(programs.clone(), &policy.variables)
                && *fails.get_or_insert_with(|| self.would_fail(earlier))
        });
        self.excepted = excepted;
        self.host.entry.set(entry);
        follows
    }

    fn would_fail(&mut self, validation: &'a Validation) -> bool {
        let host = self.host;
        let holds = host.entries(&mut self.evaluator, validation).and_then(|entries| {
            let checks = entries.flat_map(|_| &validation.checks);
            let mut results = checks.map(|check| host.test(&mut self.evaluator, &check.expression));
            results.find(|result| !matches!(result, Ok(true))).unwrap_or(Ok(true))
        });
        if let Err(Error::Unknown(unknown)) = holds {
            host.reads.depend_on(unknown);
        }
        matches!(holds, Ok(false) | Err(Error::Runtime(_)))
    }

    fn violation(&mut self, rule: usize, check: &'a Check, reason: Reason) -> Failed {
        // What the message reads has no bearing on the verdict.
        let (reads, read_cache) = (self.host.reads, self.host.reads.read_cache());
        // An audit's results are stored, and read by people who may not read Secrets.
        let is_audit = self.host.purpose == Purpose::Audit;
        let may_quote = || !(is_audit && reads.has_had_secrets());
        // A lookup that is only pending is worth waiting for, for the sake of a good message.
        let note = |error: Error<'_>| {
            if let Error::Unknown(unknown) = error {
                reads.depend_on(unknown);
            }
        };
        let message = check.message.as_ref();
        let message = message.and_then(|it| self.evaluator.eval(it).map_err(note).ok()?.as_str());
        let is_usable = |message: &&str| {
            may_quote()
                && !message.is_empty()
                && message.len() <= MAX_MESSAGE_BYTES
                && !message.contains('\n')
        };
        let violation = Violation {
            reason,
            message: message.map(str::trim).filter(is_usable).unwrap_or(&check.fallback).to_owned(),
            field: check
                .field
                .as_ref()
                .map(|field| field.fill(&mut self.evaluator, may_quote, note)),
        };
        Failed { failure: Failure::Violation(violation), validation: Some(rule), read_cache }
    }

    fn annotations(&mut self) -> Result<(), Stop> {
        let PolicyHost { arena, policy, .. } = *self.host;
        if policy.semantics.separate_annotation_budget && !policy.annotations.is_empty() {
            self.evaluator = Evaluator::new(arena, self.host, &policy.variables, POLICY_BUDGET);
        }
        for (index, Variable { name: key, program }) in policy.annotations.iter().enumerate() {
            let value = self.evaluator.eval(program).and_then(|value| match value {
                Value::Null => Ok(""),
                Value::String(text) => Ok(text.trim()),
                other => Err(self.host.wrong_type(other, "string or null")),
            });
            match value {
                Ok("") => {}
                Ok(value) => self.found.annotations.push((key.clone(), value.to_owned())),
                Err(error) => self.fail(error, program, "auditAnnotations", index)?,
            }
        }
        Ok(())
    }
}
