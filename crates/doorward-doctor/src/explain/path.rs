//! Follows one write through admission.
//!
//! The API server tells only the end of a write. So each policy is run here, and each webhook is
//! asked alone, with the object that the steps before it have made. Where the dry run or the API
//! server's metrics say otherwise, they win.

use std::time::Duration;

use doorward_core::Outcome as PolicyOutcome;
use doorward_schema::Catalog;
use futures::future::join_all;
use serde_json::Value;
use tokio::time::Instant;

use super::disclosure::Disclosure;
use super::observed::{Observed, mark_unreached};
use crate::changes::changes;
use crate::facts::{Exchange, Facts, Seen};
use crate::matching::Match;
use crate::policy::{Binding, Policy};
use crate::probe::{Prober, Session};
use crate::refusal::Refusal;
use crate::reply::Outcome;
use crate::report::{Affected, Phase, Step, Verdict, Write, printable};
use crate::request::{Operation, Request, defaulted};
use crate::webhook::Webhook;

/// What the API server sets in every object that it stores.
const ASSIGNED: [&str; 7] = [
    "/metadata/uid",
    "/metadata/name",
    "/metadata/creationTimestamp",
    "/metadata/generation",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/status",
];

pub struct Path<'a> {
    facts: &'a Facts,
    session: &'a Session<'a>,
    /// The request as the next step gets it.
    request: Request,
    disclosure: Disclosure,
}

impl<'a> Path<'a> {
    pub fn new(facts: &'a Facts, session: &'a Session<'a>, request: Request) -> Self {
        Self { facts, session, disclosure: Disclosure::of(&request), request }
    }

    /// Connects to the webhooks while the dry run waits for them, so that one which hangs costs no more.
    pub async fn dial(&self) {
        let webhooks = self.facts.webhooks.iter().filter(|it| {
            !self.disclosure.is_confidential && it.matches(&self.request) != Match::No
        });
        join_all(webhooks.map(|it| self.session.dial(it))).await;
    }

    pub async fn follow(mut self, observed: &Observed) -> Write {
        let (facts, title) = (self.facts, self.title());
        let bindings = |phase| {
            let policies = facts.policies.all.iter().filter(move |it| it.phase == phase);
            policies.flat_map(|policy| policy.bindings.iter().map(move |it| (policy, it)))
        };
        let webhooks =
            |phase| facts.webhooks.iter().enumerate().filter(move |(_, it)| it.phase == phase);
        let mut steps = Vec::new();
        for (policy, binding) in bindings(Phase::MutatingPolicy) {
            steps.extend(self.run(policy, binding, observed).map(|it| self.apply(it)));
        }
        let mut reinvoked = Vec::new();
        for (index, webhook) in webhooks(Phase::Mutating) {
            let Some(called) = self.call(index, webhook, observed).await else { continue };
            steps.push(self.apply(called));
            reinvoked.extend(
                webhook.is_reinvoked.then(|| (index, webhook, self.request.object.clone())),
            );
        }
        for (index, webhook, result) in reinvoked {
            if result != self.request.object
                && let Some(called) = self.call(index, webhook, observed).await
            {
                let message =
                    Some("called again, since a later step changed the object".to_owned());
                // The first step has the time of both calls.
                steps.push(Step { seconds: None, message, ..self.apply(called) });
            }
        }
        // The API server's own result is the truest object that validation can be shown.
        let unexplained = observed
            .result
            .as_ref()
            .map(|it| self.describe_changes(it, &ASSIGNED))
            .unwrap_or_default();
        self.request =
            self.request.about(observed.result.clone().unwrap_or_else(|_| self.prepared()));
        let policies = bindings(Phase::ValidatingPolicy)
            .filter_map(|(policy, it)| self.run(policy, it, observed));
        steps.extend(policies.map(|(step, _)| step));
        let calls =
            join_all(webhooks(Phase::Validating).map(|(index, it)| self.call(index, it, observed)));
        steps.extend(calls.await.into_iter().flatten().map(|(step, _)| step));
        steps.extend(
            webhooks(Phase::Conversion).filter_map(|(_, it)| self.conversion(it, observed)),
        );
        mark_unreached(&mut steps, observed);
        Write {
            request: title,
            seconds: observed.elapsed.as_secs_f64(),
            refusal: observed.result.as_ref().err().map(|message| self.disclosure.text(message)),
            warnings: observed
                .warnings
                .iter()
                .map(|warning| self.disclosure.text(warning))
                .collect(),
            notes: Vec::new(),
            changes: unexplained,
            steps,
        }
    }

    fn title(&self) -> String {
        let Request { operation, resource, object, .. } = &self.request;
        let generated = object.pointer("/metadata/generateName").and_then(Value::as_str);
        let name = self.request.name().or(generated).unwrap_or_default();
        let namespace = self.request.namespace_name().filter(|_| resource.namespaced);
        let namespace = namespace.map(|it| format!("{it}/")).unwrap_or_default();
        printable(&format!("{} {} {namespace}{name}", operation.as_str(), resource.kind))
    }

    /// The object with what the API server adds between mutation and validation.
    fn prepared(&self) -> Value {
        let mut object = self.request.object.clone();
        if let (Some(members), Operation::Create) = (object.as_object_mut(), self.request.operation)
        {
            Catalog::builtin().prepare_for_create(members);
        }
        object
    }

    fn apply(&mut self, (mut step, mutated): (Step, Option<Value>)) -> Step {
        let Some(object) = mutated.filter(|it| *it != self.request.object) else { return step };
        step.changes = self.describe_changes(&object, &[]);
        if step.verdict == Verdict::Allowed {
            step.verdict = Verdict::Changed;
        }
        self.request = self.request.about(defaulted(object));
        step
    }

    fn describe_changes(&self, object: &Value, left_out: &[&str]) -> Vec<String> {
        let mut all = changes(&self.request.object, object);
        all.retain(|change| {
            !left_out.iter().any(|prefix| {
                change.path == *prefix || change.path.starts_with(&format!("{prefix}/"))
            })
        });
        self.disclosure.changes(all)
    }

    fn step(&self, name: Affected, verdict: Verdict, message: Option<String>) -> Step {
        let message = message.map(|it| self.disclosure.text(&it));
        Step { name, seconds: None, verdict, reached: true, message, changes: Vec::new() }
    }

    /// The step of a policy that matches, and the object that it makes.
    fn run(
        &self,
        policy: &Policy,
        binding: &Binding,
        observed: &Observed,
    ) -> Option<(Step, Option<Value>)> {
        let step =
            |verdict, message| self.step(policy.as_affected(Some(binding)), verdict, message);
        let names_binding = observed.result.as_ref().is_err_and(|it| {
            !it.contains("with binding") || it.contains(&format!("binding '{}'", binding.name))
        });
        if let Some(Refusal::Policy { policy: name, reason }) = observed.refusal()
            && name == policy.name
            && names_binding
        {
            return Some((step(Verdict::Denied, Some(reason.to_owned())), None));
        }
        let decision = match self.facts.policies.decide(policy, binding, &self.request) {
            Ok(decision) => decision,
            Err(reason) => return Some((step(Verdict::Unknown, Some(reason)), None)),
        };
        let verdict = match decision.outcomes.iter().map(|(_, outcome)| *outcome).max()? {
            PolicyOutcome::Allowed | PolicyOutcome::Mutated => Verdict::Allowed,
            PolicyOutcome::Audited | PolicyOutcome::Warned => Verdict::Warned,
            PolicyOutcome::FailedOpen => Verdict::FailedOpen,
            _ if observed.result.is_ok() => return Some((step(Verdict::Allowed, None), None)),
            PolicyOutcome::Unavailable | PolicyOutcome::Fault => Verdict::Failed,
            PolicyOutcome::Denied => Verdict::Denied,
        };
        let message = decision
            .results
            .iter()
            .find_map(|it| it.message())
            .filter(|_| !self.disclosure.is_confidential);
        Some((step(verdict, message), decision.object.map(|it| it.root().to_value())))
    }

    /// The step of a webhook that matches, and the object that it makes.
    async fn call(
        &self,
        index: usize,
        webhook: &Webhook,
        observed: &Observed,
    ) -> Option<(Step, Option<Value>)> {
        let (name, counted) = (webhook.as_affected(), observed.call_to(webhook));
        let matches = webhook.matches(&self.request);
        let timed = |step: Step, asked: Option<Duration>| {
            let seconds = counted.map(|it| it.seconds).or(asked.map(|it| it.as_secs_f64()));
            Step { seconds, ..step }
        };
        let blamed = match observed.refusal() {
            _ if !webhook.has_rule_for(self.request.operation, &self.request.resource) => {
                return None;
            }
            Some(Refusal::CallFailed { webhook: own, cause }) if own == webhook.name => {
                Some((Verdict::Failed, cause))
            }
            Some(Refusal::Denied { webhook: own, reason }) if own == webhook.name => {
                Some((Verdict::Denied, reason))
            }
            Some(Refusal::Condition(text))
                if webhook.conditions.0.iter().any(|it| it.is_quoted_in(text)) =>
            {
                Some((Verdict::Failed, "one of its matchConditions failed"))
            }
            _ => None,
        };
        // A mutator and a validator can share a name, and then only one of them was the last.
        let is_unambiguous =
            self.facts.webhooks.iter().filter(|it| it.name == webhook.name).count() == 1;
        if let Some((verdict, message)) = blamed.filter(|_| is_unambiguous) {
            return Some((timed(self.step(name, verdict, Some(message.to_owned())), None), None));
        }
        if matches == Match::No {
            return None;
        }
        if counted.is_some_and(|it| it.failed_open > 0.0) {
            let message = "the API server's call failed, and Ignore let the write go on".to_owned();
            return Some((timed(self.step(name, Verdict::FailedOpen, Some(message)), None), None));
        }
        let exchange = match matches {
            Match::Maybe if counted.is_none() => {
                Err("whether it matches depends on what is not known here".to_owned())
            }
            _ => self.ask(index, webhook).await,
        };
        let failed = if webhook.fails_closed { Verdict::Failed } else { Verdict::FailedOpen };
        let latency = exchange.as_ref().ok().map(|it| it.latency).filter(|it| !it.is_zero());
        let (verdict, message, object) = match exchange.map(|it| it.outcome) {
            Ok(Outcome::Admitted(object)) => (Verdict::Allowed, None, Some(object)),
            Ok(Outcome::Denied(reason)) => (Verdict::Denied, Some(reason), None),
            Ok(Outcome::BadPatch { error, .. }) => {
                (Verdict::Failed, Some(format!("its patch does not apply: {error}")), None)
            }
            Ok(Outcome::Malformed(_, error) | Outcome::HungUp(error)) => {
                (failed, Some(error), None)
            }
            Ok(Outcome::Oversized) => (failed, Some("its reply is too long".to_owned()), None),
            Ok(Outcome::TimedOut(waited)) => {
                (failed, Some(format!("no reply in {waited:?}")), None)
            }
            Ok(Outcome::Inconclusive(reason)) | Err(reason) => {
                (Verdict::Unknown, Some(format!("it was not asked alone: {reason}")), None)
            }
        };
        let has_passed = observed.result.is_ok()
            && (counted.is_some() || webhook.fails_closed && matches == Match::Yes);
        let (verdict, message) = match verdict {
            Verdict::Unknown if has_passed => {
                (Verdict::Allowed, message.filter(|_| webhook.mutates()))
            }
            Verdict::Denied | Verdict::Failed if observed.result.is_ok() => (
                Verdict::Allowed,
                message.map(|it| format!("it let the dry run pass, but asked alone: {it}")),
            ),
            _ => (verdict, message),
        };
        Some((timed(self.step(name, verdict, message), latency), object))
    }

    async fn ask(&self, index: usize, webhook: &Webhook) -> Seen<Exchange> {
        if self.disclosure.is_confidential {
            return Err("a Secret goes only to the API server".to_owned());
        }
        let replicas = self.session.dial(webhook).await;
        let prober = Prober::new(self.session, index, &replicas, Instant::now())?;
        if prober.is_converted(&self.request) {
            return Err("it takes another version, which only the API server can make".to_owned());
        }
        Ok(prober.send(self.request.clone()).await)
    }

    fn conversion(&self, webhook: &Webhook, observed: &Observed) -> Option<Step> {
        let conversion =
            webhook.conversion.as_ref().filter(|it| it.converts(&self.request.resource))?;
        let (verdict, message) = match observed.refusal() {
            Some(Refusal::Conversion { text, .. }) => (Verdict::Failed, Some(text.to_owned())),
            _ if !conversion.is_needed_for(&self.request.resource) => return None,
            Some(_) => (Verdict::Unknown, None),
            None => (Verdict::Allowed, None),
        };
        Some(self.step(webhook.as_affected(), verdict, message))
    }
}
