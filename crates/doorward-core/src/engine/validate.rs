//! The validating phase.

use bumpalo::Bump;
use doorward_cel::{Error, Evaluator, Value, Variable};

use super::Pass;
use super::host::PolicyHost;
use super::report::{Failure, Found};
use super::run::{Applies, POLICY_BUDGET, recycle};
use crate::policy::{Check, Validation};
use crate::spec::Reason;
use crate::{BoundPolicy, Decision, PolicyKind, Violation};

/// A policy stops after this many failures: more would not help the user.
const MAX_FAILURES: usize = 100;

/// Kubernetes' limit on the result of a `messageExpression`.
const MAX_MESSAGE_BYTES: usize = 5 * 1024;

impl<'p> Pass<'p> {
    pub(super) fn validate(mut self, candidates: &[(usize, &'p BoundPolicy)]) -> Decision {
        let mut arena = Bump::with_capacity(4096);
        for &(position, bound) in candidates {
            self.confirmed(position, |pass| pass.validate_with(bound, &mut arena));
        }
        self.report.decide(None)
    }

    fn validate_with(
        &mut self,
        BoundPolicy { policy, bindings }: &'p BoundPolicy,
        arena: &mut Bump,
    ) {
        let request = match self.named {
            Some(named) if policy.kind == PolicyKind::Doorward => named,
            _ => self.request,
        };
        for binding in bindings {
            let applies = self.selects(policy, binding, &request);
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
            for params in params {
                recycle(arena);
                let specialized = policy.specialized(params);
                let (variables, validations) = match specialized.as_deref() {
                    Some(specialized) => (&specialized.variables, &specialized.validations),
                    None => (&policy.variables, &policy.validations),
                };
                let host = self.host(arena, policy, &request, params.root());
                let (applies, found) = match host.conditions(applies) {
                    (Applies::No, _) => continue,
                    (applies, Some(failure)) => (applies, Found::only(failure, self.reads)),
                    (applies, None) => (applies, host.validate(variables, validations)),
                };
                self.report.add(policy, binding, found.unless_in_doubt(applies, self.reads));
            }
        }
    }
}

/// The evaluation of one policy's validations, which share its variables.
struct Validator<'a, 'h> {
    host: &'h PolicyHost<'a>,
    evaluator: Evaluator<'a, 'h>,
    found: Found,
}

/// There is no point in evaluating more of the policy.
struct Stop;

impl<'a> PolicyHost<'a> {
    fn validate(&self, variables: &'a [Variable], validations: &'a [Validation]) -> Found {
        let evaluator = Evaluator::new(self.arena, self, variables, POLICY_BUDGET);
        let mut validator = Validator { host: self, evaluator, found: Found::default() };
        let mut validations = validations.iter().enumerate();
        if validations
            .try_for_each(|(index, validation)| validator.validation(index, validation))
            .is_ok()
        {
            validator.annotations();
        }
        validator.found
    }
}

impl<'a> Validator<'a, '_> {
    fn validation(&mut self, index: usize, validation: &'a Validation) -> Result<(), Stop> {
        let Some(for_each) = &validation.for_each else { return self.check(index, validation) };
        let entries = self.evaluator.eval(for_each).and_then(|entries| {
            match (entries.as_list(), entries.as_map()) {
                (None, None) => Err(self.host.wrong_type(entries, "list or a map")),
                collection => Ok(collection),
            }
        });
        match entries {
            Ok((list, map)) => {
                let numbered =
                    list.into_iter().flat_map(|list| (0..).map(Value::Int).zip(list.iter()));
                numbered.chain(map.into_iter().flat_map(|map| map.iter())).try_for_each(|entry| {
                    self.host.entry.set(entry);
                    self.check(index, validation)
                })
            }
            Err(error) => {
                self.fail(error, self.host.failure(error, for_each, "validations", index))
            }
        }
    }

    /// Reports the first check that is broken. One that cannot tell does not hide a later one.
    fn check(&mut self, index: usize, validation: &'a Validation) -> Result<(), Stop> {
        for check in &validation.checks {
            match self.host.test(&mut self.evaluator, &check.rule) {
                Ok(true) => {}
                Ok(false) => {
                    // What the message reads has no bearing on the verdict.
                    let read_cache = self.host.reads.read_cache();
                    let violation = self.violation(index, check, validation.reason);
                    self.found.failures.push((Failure::Violation(violation), read_cache));
                    return if self.found.failures.len() < MAX_FAILURES {
                        Ok(())
                    } else {
                        Err(Stop)
                    };
                }
                Err(error) => {
                    self.fail(error, self.host.failure(error, &check.rule, "validations", index))?;
                }
            }
        }
        Ok(())
    }

    fn fail(&mut self, error: Error<'_>, failure: Failure) -> Result<(), Stop> {
        // A later rule often takes an earlier one for granted, so its error is only an echo.
        let failures = &mut self.found.failures;
        let is_echo = match (self.host.policy.kind, &failure) {
            (PolicyKind::Doorward, _) | (_, Failure::Unavailable(_)) => !failures.is_empty(),
            _ => failures.len() >= MAX_FAILURES,
        };
        // kube-apiserver forgets what it had found when the budget runs out.
        if self.host.policy.kind != PolicyKind::Doorward && matches!(error, Error::BudgetExhausted)
        {
            *failures = vec![(failure, self.host.reads.read_cache())];
        } else if !is_echo {
            failures.push((failure, self.host.reads.read_cache()));
        }
        if matches!(error, Error::BudgetExhausted | Error::Interrupted) {
            Err(Stop)
        } else {
            Ok(())
        }
    }

    fn violation(&mut self, index: usize, check: &'a Check, reason: Reason) -> Violation {
        let reads = self.host.reads;
        // A lookup that is only pending is worth waiting for, for the sake of a good message.
        let note = |error: Error<'_>| {
            if let Error::Unknown(unknown) = error {
                reads.obstructed_by(unknown);
            }
        };
        let message = check
            .message
            .as_ref()
            // In kube-apiserver a message cannot reach the authorizer, even through a variable.
            .filter(|message| {
                self.host.policy.kind == PolicyKind::Doorward || !message.uses_authorizer()
            })
            .and_then(|message| self.evaluator.eval(message).map_err(note).ok()?.as_str());
        let is_usable = |message: &&str| {
            !message.is_empty() && message.len() <= MAX_MESSAGE_BYTES && !message.contains('\n')
        };
        Violation {
            validation: index,
            reason,
            message: message.map(str::trim).filter(is_usable).unwrap_or(&check.fallback).to_owned(),
            field: check.field.as_ref().map(|field| field.fill(&mut self.evaluator, note)),
        }
    }

    fn annotations(&mut self) {
        let PolicyHost { arena, policy, .. } = *self.host;
        // kube-apiserver gives them a budget of their own.
        if policy.kind != PolicyKind::Doorward && !policy.annotations.is_empty() {
            self.evaluator = Evaluator::new(arena, self.host, &policy.variables, POLICY_BUDGET);
        }
        for (index, (key, program)) in self.host.policy.annotations.iter().enumerate() {
            let value = self.evaluator.eval(program).and_then(|value| match value {
                Value::Null => Ok(""),
                Value::String(text) => Ok(text.trim()),
                other => Err(self.host.wrong_type(other, "string or null")),
            });
            match value {
                Ok("") => {}
                Ok(value) => self.found.annotations.push((key.clone(), value.to_owned())),
                Err(error) => {
                    if self
                        .fail(error, self.host.failure(error, program, "auditAnnotations", index))
                        .is_err()
                    {
                        return;
                    }
                }
            }
        }
    }
}
