//! Says why a policy came out as it did. It runs the policy once more, so that no review pays for this.

use std::cell::RefCell;
use std::sync::Arc;

use bumpalo::Bump;
use doorward_cel::{
    AccessCheck, AccessDecision, Dialect, Error, Evaluator, Global, Host, LookupCall,
    LookupSignature, Program, Scope, Unknown, Value,
};
use doorward_json::Json;
use typed_arena::Arena;

use super::Evaluation;
use super::host::PolicyHost;
use super::run::{Mismatch, POLICY_BUDGET};
use crate::cluster::Origin;
use crate::decision::{Explanation, Named, Trace};
use crate::review::Request;
use crate::{Binding, Phase, Policy};

/// More would bury the first, which are enough to go on with.
const MAX_TRACES: usize = 10;
const MAX_LOOKUPS: usize = 20;

impl Evaluation<'_> {
    /// Explains a binding that has come to no run of its policy.
    #[cold]
    pub(super) fn explain_mismatch(
        &mut self,
        policy: &Arc<Policy>,
        binding: &Binding,
        request: &Request<'_>,
        mismatch: Mismatch,
    ) {
        let catalog = self.reads.cluster.catalog();
        let reason = match mismatch {
            Mismatch::Resources => policy
                .constraints
                .why_not(request, catalog, "its")
                .or_else(|| binding.resources.why_not(request, catalog, "its binding's")),
            _ => None,
        };
        let reason = reason.unwrap_or_else(|| mismatch.describe(policy));
        self.report.explain(Explanation::new(policy, binding, self.report.phase).unmatched(reason));
    }

    /// Explains one run of a policy.
    #[cold]
    pub(super) fn explain(
        &mut self,
        policy: &Arc<Policy>,
        binding: &Binding,
        request: &Request<'_>,
        params: Json<'_>,
    ) {
        let (arena, programs) = (Bump::new(), Arena::new());
        let recorder = Recorder {
            host: self.host(&arena, policy, request, params),
            calls: RefCell::default(),
        };
        let signature = |it: &crate::policy::Lookup| LookupSignature {
            name: it.name.clone(),
            indexes: it
                .kinds
                .iter()
                .take(1)
                .flat_map(|it| &it.indexes)
                .map(|it| it.name().to_owned())
                .collect(),
        };
        let lookups: Vec<_> = policy.lookups.iter().map(signature).collect();
        let (dialect, variables) = (Dialect::Doorward, &policy.variables[..]);
        let scope = Scope {
            dialect,
            mutation: true,
            globals: &Global::ALL,
            authorizer: true,
            variables,
            lookups: &lookups,
            ..Scope::default()
        };
        let mut explainer = Explainer {
            evaluator: Evaluator::new(&arena, &recorder, variables, 10 * POLICY_BUDGET),
            host: &recorder.host,
            scope,
            programs: &programs,
            explanation: Explanation::new(policy, binding, self.report.phase),
        };
        explainer.run();
        let mut explanation = explainer.explanation;
        explanation.lookups = recorder.calls.take();
        self.report.explain(explanation);
    }
}

struct Explainer<'a, 'h> {
    evaluator: Evaluator<'a, 'h>,
    host: &'h PolicyHost<'a>,
    scope: Scope<'h>,
    programs: &'a Arena<Program>,
    explanation: Explanation,
}

impl<'a> Explainer<'a, '_> {
    fn run(&mut self) {
        let policy = self.host.policy;
        self.host.hides_namespace.set(!policy.semantics.conditions_see_namespace);
        for (index, condition) in policy.conditions.iter().enumerate() {
            let place = format!("matchCondition {}", condition.name);
            if self.test(&place, &condition.program) == Some(false) {
                self.explanation.reason = Some(Mismatch::Condition(index).describe(policy));
                self.explanation.matched = false;
                return;
            }
        }
        self.host.hides_namespace.set(false);
        for variable in &policy.variables {
            let value = self.evaluator.eval(&variable.program);
            self.explanation
                .variables
                .push(self.named(format!("variables.{}", variable.name), value));
        }
        match self.explanation.phase {
            Phase::Mutate => self.mutations(),
            Phase::Validate => self.validations(),
        }
    }

    /// Later mutations see the earlier ones' changes, which are not made here. So only the first is run.
    fn mutations(&mut self) {
        let Some((_, program)) = self.host.policy.mutations.first() else { return };
        if let Err(error) = self.evaluator.eval(program) {
            self.trace("mutations[0]", program, Err(error));
        }
    }

    fn validations(&mut self) {
        for validation in &self.host.policy.validations {
            let place = format!("rule {}", validation.name);
            let entries =
                match (self.host.entries(&mut self.evaluator, validation), &validation.for_each) {
                    (Ok(entries), _) => entries,
                    (Err(error), for_each) => {
                        for_each
                            .iter()
                            .for_each(|for_each| self.trace(&place, for_each, Err(error)));
                        continue;
                    }
                };
            for _ in entries {
                let index =
                    validation.for_each.as_ref().map(|_| self.show(Ok(self.host.entry.get().0)));
                let place = index.map_or(place.clone(), |index| format!("{place}, item {index}"));
                validation
                    .checks
                    .iter()
                    .find(|it| self.test(&place, &it.expression) == Some(false));
            }
        }
    }

    /// Traces an expression unless it is true.
    fn test(&mut self, place: &str, program: &'a Program) -> Option<bool> {
        let result = self.host.test(&mut self.evaluator, program);
        if !matches!(result, Ok(true)) {
            self.trace(place, program, result.map(Value::Bool));
        }
        result.ok()
    }

    fn trace(&mut self, place: &str, program: &Program, result: Result<Value<'a>, Error<'a>>) {
        if self.explanation.failures.len() == MAX_TRACES {
            return;
        }
        let parts = self.evaluator.explain(program, self.scope, self.programs);
        self.explanation.failures.push(Trace {
            place: place.to_owned(),
            expression: program.source().trim().to_owned(),
            result: self.show(result),
            values: parts.into_iter().map(|(text, value)| self.named(text, value)).collect(),
        });
    }

    fn named(&self, expression: String, value: Result<Value<'a>, Error<'a>>) -> Named {
        Named { expression, value: self.show(value) }
    }

    fn show(&self, value: Result<Value<'a>, Error<'a>>) -> String {
        match value {
            Ok(Value::Bool(truth)) => truth.to_string(),
            Ok(_) if self.host.may_hold_secrets() => {
                "(hidden, as it may come from a Secret)".to_owned()
            }
            Ok(value) => value.sketch(),
            Err(Error::Unknown(unknown)) => {
                self.host.reads.depend_on(unknown);
                "unavailable".to_owned()
            }
            Err(error) => format!("error: {}", self.host.reads.describe(error, error.summary())),
        }
    }
}

impl PolicyHost<'_> {
    /// Output often ends up in the log of a CI job, so a cluster's Secrets stay out of it.
    fn may_hold_secrets(&self) -> bool {
        self.reads.cluster.origin() != Origin::OwnFiles
            && (self.request.is_confidential()
                || self.policy.cache_specs().any(|it| it.kind.is_secret()))
    }
}

/// Notes each lookup, with the names of what it found.
struct Recorder<'a> {
    host: PolicyHost<'a>,
    calls: RefCell<Vec<Named>>,
}

impl<'a> Host<'a> for Recorder<'a> {
    fn global(&self, global: Global) -> Result<Value<'a>, Error<'a>> {
        self.host.global(global)
    }

    fn lookup(&self, position: usize, call: LookupCall<'a>) -> Result<&'a [Value<'a>], Unknown> {
        let found = self.host.lookup(position, call);
        let Some(lookup) = self.host.policy.lookups.get(position) else { return found };
        let arguments = match call {
            _ if self.host.may_hold_secrets()
                && !lookup.kinds.iter().all(|it| it.kind.is_secret()) =>
            {
                "…".to_owned()
            }
            LookupCall::Get { namespace: "", name } => format!("get({name:?})"),
            LookupCall::Get { namespace, name } => format!("get({namespace:?}, {name:?})"),
            LookupCall::List { namespace, labels: [] } => format!("list({namespace:?})"),
            LookupCall::List { namespace, labels } => {
                format!(
                    "list({namespace:?}, {:?})",
                    std::collections::BTreeMap::from_iter(labels.iter().copied())
                )
            }
            LookupCall::By { index, key } => {
                let index = lookup.kinds.first().and_then(|kind| kind.indexes.get(index));
                let key =
                    if self.host.may_hold_secrets() { "…".into() } else { format!("{key:?}") };
                format!("by({:?}, {key})", index.map_or("", |index| index.name()))
            }
        };
        let value = found.map_or("unavailable".to_owned(), names_of);
        let (call, mut calls) = (
            Named { expression: format!("lookups.{}.{arguments}", lookup.name), value },
            self.calls.borrow_mut(),
        );
        if calls.len() < MAX_LOOKUPS && !calls.contains(&call) {
            calls.push(call);
        }
        found
    }

    fn authorize(&self, check: &AccessCheck<'a>) -> Result<AccessDecision<'a>, Unknown> {
        self.host.authorize(check)
    }

    fn interrupted(&self, cost: u64) -> bool {
        self.host.interrupted(cost)
    }
}

fn names_of(objects: &[Value<'_>]) -> String {
    const MAX_NAMES: usize = 5;
    let name = |object: &Value<'_>| {
        let text = |key| object.as_json().map_or("", |it| it.text_at(&["metadata", key]));
        format!("{}/{}", text("namespace"), text("name")).trim_start_matches('/').to_owned()
    };
    let names: Vec<_> = objects.iter().take(MAX_NAMES).map(name).collect();
    match objects.len() {
        0 => "nothing".to_owned(),
        1..=MAX_NAMES => names.join(", "),
        count => format!("{} and {} more", names.join(", "), count - MAX_NAMES),
    }
}
