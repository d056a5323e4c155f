//! Rewrites a policy's expressions for the API server, where they mean the same there.

use doorward_cel::{Code, Expected, Global, Program, Requests, Scope, Substitutions, Variable};
use doorward_core::spec::{
    ExistingViolations, FailurePolicy, MutationMode, NamedExpression, PatchType, Placement, Reason,
    ValidationAction,
};
use doorward_core::{Binding, CONFIDENTIAL_RESOURCES, Check, Operation, Phase, Policy, Validation};
use serde_json::{Map, Value, json};

use crate::conditions::enclose;
use crate::exceptions::Exceptions;
use crate::fallback::{self, CleanupRules, VARIABLE_PREFIX};
use crate::match_conditions::{Condition, is_accepted};
use crate::requests::MatchedRequests;
use crate::rules::{overlaps, rule};
use crate::{ActivePolicy, lifelines, mutations};

/// A placed policy has at most 64 conditions, some of them Doorward's.
const MAX_PLACED_CONDITIONS: usize = 56;

const GLOBALS: [Global; 4] =
    [Global::Object, Global::OldObject, Global::Request, Global::NamespaceObject];

/// What a policy does in a phase when it is placed.
pub(crate) struct Body {
    /// Fields of a Kubernetes policy's spec.
    pub(crate) spec: Map<String, Value>,
    /// For a mutation, the condition that leaves out what is excepted.
    pub(crate) not_excepted: Option<NamedExpression>,
    /// True for the requests that it [leaves to the webhook](crate::fallback), if there are any.
    pub(crate) fallback: Option<Code>,
    /// Whether those are all cleanups, and so updates.
    pub(crate) leaves_only_cleanups: bool,
}

/// What the policy does in a phase when it is placed, or why it stays in the webhook.
pub(crate) fn body(
    ActivePolicy { policy, binding, exceptions, .. }: &ActivePolicy,
    requests: &MatchedRequests<'_>,
    conditions: &[Condition],
) -> Result<Body, String> {
    if policy.placement == Placement::Precheck && requests.phase == Phase::Validate {
        return Err("its placement is Precheck".to_owned());
    }
    require_placeable(policy, conditions)?;
    require_comparable_actions(policy, binding, requests)?;
    let exceptions = Exceptions::new(policy, exceptions, requests)?;
    let mut translator = Translator::new(policy, requests);
    let mut variables = translator.variables();
    let (mut spec, mut cleanups) = (Map::new(), None);
    if requests.phase == Phase::Mutate {
        mutations::check_policy(policy, requests)?;
        // An entry for the rest would run after other mutations, and so out of order.
        if conditions.iter().any(|it| !it.guarded.is_total) {
            return Err("a matchCondition can fail, or cost too much, on some objects".into());
        }
        let mutations = each("mutations", &policy.mutations, |it| translator.mutation(it))?;
        mutations::check_idempotent(policy)?;
        spec.insert("reinvocationPolicy".into(), json!(policy.reinvocation_policy));
        spec.insert("mutations".into(), mutations.into());
    } else {
        let mut validations =
            each("validations", &policy.validations, |it| translator.validation(it, binding))?;
        let mut annotations = each("auditAnnotations", &policy.annotations, |it| {
            let value = translator.result(&it.program, Expected::StringOrNull)?;
            let value = exceptions.iter().fold(value, |value, it| it.unless_excepted(value));
            Ok(json!({"key": it.name, "valueExpression": value}))
        })?;
        cleanups = CleanupRules::new(policy, binding, requests)?;
        variables.extend(cleanups.iter().flat_map(CleanupRules::variables));
        variables.extend(exceptions.iter().flat_map(Exceptions::variables));
        annotations.extend(exceptions.iter().map(Exceptions::annotation));
        for (rule, (validation, checks)) in
            policy.validations.iter().zip(&mut validations).enumerate()
        {
            for (expression, _) in checks {
                if let Some(cleanups) = &cleanups {
                    *expression = cleanups.excused(validation, expression);
                }
                if let Some(exceptions) = &exceptions {
                    *expression = exceptions.excused(rule, expression);
                }
            }
        }
        let validations = validations.into_iter().flatten().map(|(expression, mut rest)| {
            rest.insert("expression".into(), expression.into());
            Value::Object(rest)
        });
        spec.insert("validations".into(), validations.collect());
        spec.insert("auditAnnotations".into(), annotations.into());
    }
    spec.insert("variables".into(), variables.into());
    let others = cleanups
        .iter()
        .map(|it| &it.for_webhook)
        .chain(exceptions.iter().map(|it| &it.for_webhook));
    let fallback = fallback::condition(conditions.iter().map(|it| &it.guarded), others.cloned())?;
    if fallback.as_ref().is_some_and(|it| !is_accepted(it)) {
        return Err("the API server could not tell which requests to leave to the webhook".into());
    }
    let leaves_only_cleanups = conditions.iter().all(|it| it.guarded.is_total)
        && exceptions.iter().all(|it| it.for_webhook.is_false());
    let not_excepted =
        exceptions.filter(|_| requests.phase == Phase::Mutate).map(|it| it.none_holds());
    Ok(Body { spec, not_excepted, fallback, leaves_only_cleanups })
}

/// Whether the API server has a way to act on a result as the policy says.
fn require_comparable_actions(
    policy: &Policy,
    binding: &Binding,
    requests: &MatchedRequests<'_>,
) -> Result<(), &'static str> {
    let may_deny_updates = binding.may_deny() && requests.covers(Operation::Update);
    Err(match requests.phase {
        Phase::Mutate if policy.mutation_mode == MutationMode::DryRun => {
            "its mutationMode is DryRun"
        }
        Phase::Validate
            if policy.existing_violations == ExistingViolations::Allow && may_deny_updates =>
        {
            "its existingViolations is Allow, and the API server cannot compare violations"
        }
        Phase::Validate
            if !policy.annotations.is_empty() && binding.may_deny() != binding.always_denies() =>
        {
            "an error in an audit annotation would deny where its overrides do not"
        }
        _ => return Ok(()),
    })
}

fn require_placeable(policy: &Policy, translated: &[Condition]) -> Result<(), &'static str> {
    let complete = translated.iter().filter(|it| it.guarded.is_complete).count();
    Err(match policy.semantics.webhook_only {
        Some(reason) => reason,
        _ if policy.placement == Placement::Webhook => "its placement is Webhook",
        _ if !policy.lookups.is_empty() => "it has lookups",
        _ if policy.variables.iter().any(|it| it.name.starts_with(VARIABLE_PREFIX)) => {
            "a variable's name begins with doorward_"
        }
        _ if complete == policy.conditions.len() && complete <= MAX_PLACED_CONDITIONS => {
            return Ok(());
        }
        _ if complete == policy.conditions.len() => "it has too many matchConditions",
        _ => {
            "a matchCondition reads namespaceObject, or cannot be written so that it never fails in the API server"
        }
    })
}

fn each<T, U>(
    list: &str,
    entries: &[T],
    translate: impl Fn(&T) -> Result<U, &'static str>,
) -> Result<Vec<U>, String> {
    let translate =
        |(index, entry)| translate(entry).map_err(|problem| format!("{list}[{index}] {problem}"));
    entries.iter().enumerate().map(translate).collect()
}

struct Translator<'p> {
    policy: &'p Policy,
    requests: &'p MatchedRequests<'p>,
    variables: Vec<Variable>,
    /// Whether the objects can hold credentials.
    is_confidential: bool,
}

/// A check's expression, and the other fields of the validation that it becomes.
type PlacedCheck = (String, Map<String, Value>);

impl<'p> Translator<'p> {
    fn new(policy: &'p Policy, requests: &'p MatchedRequests<'p>) -> Self {
        let lifelines = lifelines::resources(policy.include_lifelines);
        let confidential = CONFIDENTIAL_RESOURCES.map(|(group, resource)| rule(group, &[resource]));
        let is_confidential =
            confidential.iter().any(|it| overlaps(it, requests.rules) && !overlaps(it, &lifelines));
        Self { policy, requests, variables: Vec::new(), is_confidential }
    }

    /// Doorward cannot take the values out of the API server's own errors.
    fn may_leak(&self, program: &Program) -> bool {
        let quotes = |global| program.may_quote_in_kubernetes(global);
        quotes(Global::NamespaceObject)
            || self.is_confidential && (quotes(Global::Object) || quotes(Global::OldObject))
    }

    fn scope(&self, expected: Expected) -> Scope<'_> {
        Scope {
            mutation: self.requests.phase == Phase::Mutate,
            globals: &GLOBALS,
            authorizer: true,
            variables: &self.variables,
            expected,
            ..Scope::default()
        }
    }

    /// Compiles an expression of the policy as the API server would, with `params` written in.
    fn compile(&self, program: &Program, scope: &Scope<'_>) -> Option<Program> {
        let holder_of_name = self.requests.holder_of_name();
        if holder_of_name.is_some() && program.reads_whole_request() {
            return None;
        }
        let source = program.source_with(Substitutions {
            params: self.policy.params.as_ref().map(|params| params.root()),
            holder_of_name,
        });
        let compile =
            |source: &str| Program::compile(source, scope).ok().filter(Program::is_portable);
        // The API server wants the result's type known beforehand. These fail on any other type.
        compile(source.trim()).or_else(|| match scope.expected {
            Expected::Bool => compile(&format!("{} ? true : false", enclose(&source))),
            Expected::String => compile(&format!(r#""" + {}"#, enclose(&source))),
            _ => None,
        })
    }

    fn translate(&self, program: &Program, expected: Expected) -> Result<String, &'static str> {
        let program = self.compile(program, &self.scope(expected)).ok_or(
            "uses CEL that the API server lacks or might evaluate differently, itself or through a variable or a function",
        )?;
        if self.may_leak(&program) {
            return Err(
                "can fail with an error in which the API server would quote a Secret or a Namespace",
            );
        }
        Ok(program.source().to_owned())
    }

    /// Translates an expression that decides something, which a message does not.
    fn result(&self, program: &Program, expected: Expected) -> Result<String, &'static str> {
        let variables = &self.policy.variables;
        let used = variables.iter().filter(|_| program.uses_variables()).map(|it| &it.program);
        let divergence = used.chain([program]).find_map(|it| it.divergence(variables));
        divergence.map_or_else(|| self.translate(program, expected), Err)
    }

    /// A variable that cannot be translated is left out, which only stops what reads it.
    fn variables(&mut self) -> Vec<Value> {
        for Variable { name, program } in &self.policy.variables {
            let program = self.compile(program, &self.scope(Expected::Any));
            self.variables.extend(program.map(|program| Variable { name: name.clone(), program }));
        }
        let written = |it: &Variable| json!({"name": it.name, "expression": it.program.source()});
        self.variables.iter().map(written).collect()
    }

    /// Each of a validation's `checks` becomes a validation.
    fn validation(
        &self,
        validation: &Validation,
        binding: &Binding,
    ) -> Result<Vec<PlacedCheck>, &'static str> {
        if validation.for_each.is_some() {
            return Err("has forEach");
        }
        if !validation.reason.is_kubernetes() {
            return Err("has a reason that the API server cannot give");
        }
        let first_failure_decides = self.policy.failure_policy == FailurePolicy::Fail
            && binding.action_lists().flatten().all(|it| *it == ValidationAction::Deny);
        if validation.checks.len() > 1 && !first_failure_decides {
            return Err("has checks, and the API server would go on past the first that fails");
        }
        validation.checks.iter().map(|check| self.check(check, validation.reason)).collect()
    }

    fn check(&self, check: &Check, reason: Reason) -> Result<PlacedCheck, &'static str> {
        if check.field.is_some() && self.policy.placement != Placement::ApiServer {
            return Err("has a fieldPath, which the API server cannot report");
        }
        let message = check.message.as_ref().map(|it| self.translate(it, Expected::String));
        let fallback = check.fallback.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        let rest = [
            ("message", json!(fallback)),
            ("messageExpression", json!(message.transpose()?)),
            ("reason", json!(reason)),
        ];
        let rest = rest.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        Ok((self.result(&check.expression, Expected::Bool)?, rest))
    }

    fn mutation(&self, mutation: &(PatchType, Program)) -> Result<Value, &'static str> {
        let translate = || self.result(&mutation.1, Expected::JsonPatch);
        let expression = mutations::json_patch(self.policy, mutation, self.requests, translate)?;
        Ok(json!({"patchType": PatchType::JsonPatch, "jsonPatch": {"expression": expression}}))
    }
}
