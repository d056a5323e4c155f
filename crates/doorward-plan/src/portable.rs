//! Rewrites a policy's expressions for the API server, where they mean the same there.

use doorward_cel::{Expected, Global, Program, Scope, Substitutions, Variable};
use doorward_core::spec::{
    FailurePolicy, NamedExpression, PatchType, Placement, Reason, ResourceRule, ValidationAction,
};
use doorward_core::{Binding, CONFIDENTIAL_RESOURCES, Check, Operation, Phase, Policy, Validation};
use serde_json::{Map, Value, json};

use crate::conditions::{HOLDER_OF_NAME, enclose, named};
use crate::rules::{overlaps, rule};
use crate::{lifelines, mutations};

const GLOBALS: [Global; 4] =
    [Global::Object, Global::OldObject, Global::Request, Global::NamespaceObject];

/// One of a policy's `matchConditions`, as the API server gets it.
pub(crate) struct Condition {
    pub(crate) condition: NamedExpression,
    pub(crate) reads_objects: bool,
}

/// The `matchConditions` that the API server can evaluate. The others are left to the handler.
pub(crate) fn conditions(policy: &Policy, rules: &[ResourceRule]) -> Vec<Condition> {
    // A binding whose parameters are missing refuses before any condition is looked at.
    if policy.param_kind.is_some() {
        return Vec::new();
    }
    let translator = Translator::new(policy, rules, false);
    let globals = [Global::Object, Global::OldObject, Global::Request];
    let scope = Scope { globals: &globals, ..translator.scope(Expected::Bool) };
    let translate = |Variable { name, program }: &Variable| {
        let program = translator.compile(program, &scope).filter(|it| !translator.may_leak(it))?;
        let reads_objects = program.reads(Global::Object) || program.reads(Global::OldObject);
        Some(Condition { condition: named(name, program.source().to_owned()), reads_objects })
    };
    policy.conditions.iter().filter_map(translate).collect()
}

/// What the policy does in a phase, as fields of a Kubernetes policy's spec, or why it stays in the webhook.
pub(crate) fn body(
    policy: &Policy,
    binding: &Binding,
    phase: Phase,
    rules: &[ResourceRule],
    conditions: &[Condition],
) -> Result<Map<String, Value>, String> {
    require_placeable(policy, conditions)?;
    let mut translator = Translator::new(policy, rules, phase == Phase::Mutate);
    let mut body = Map::from_iter([("variables".to_owned(), translator.variables())]);
    if phase == Phase::Mutate {
        let mutations = each("mutations", &policy.mutations, |it| translator.mutation(it))?;
        each("mutations", &policy.mutations, |it| mutations::check(policy, it, rules))?;
        body.insert("reinvocationPolicy".into(), json!(policy.reinvocation_policy));
        body.insert("mutations".into(), mutations.into());
        return Ok(body);
    }
    let validations =
        each("validations", &policy.validations, |it| translator.validation(it, binding))?;
    let annotations = each("auditAnnotations", &policy.annotations, |it| {
        let value = translator.translate(&it.program, Expected::StringOrNull)?;
        Ok(json!({"key": it.name, "valueExpression": value}))
    })?;
    body.insert("validations".into(), validations.concat().into());
    body.insert("auditAnnotations".into(), annotations.into());
    Ok(body)
}

fn require_placeable(policy: &Policy, translated: &[Condition]) -> Result<(), &'static str> {
    Err(match policy.semantics.webhook_only {
        Some(reason) => reason,
        _ if policy.placement == Placement::Webhook => "its placement is Webhook",
        _ if !policy.lookups.is_empty() => "it has lookups",
        _ if translated.len() == policy.conditions.len() => return Ok(()),
        _ => {
            "a matchCondition uses CEL that the API server lacks, might evaluate differently, or might quote a Secret in"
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
    variables: Vec<Variable>,
    mutation: bool,
    /// Whether `request.name` must stand for the old object's when a collection is deleted.
    renames: bool,
    /// Whether the objects can hold credentials.
    is_confidential: bool,
}

impl<'p> Translator<'p> {
    fn new(policy: &'p Policy, rules: &[ResourceRule], mutation: bool) -> Self {
        let renames = policy.semantics.names_deleted_objects
            && rules.iter().any(|rule| rule.covers_operation(Operation::Delete));
        let lifelines = lifelines::resources(policy.include_lifelines);
        let confidential = CONFIDENTIAL_RESOURCES.map(|(group, resource)| rule(group, &[resource]));
        let is_confidential =
            confidential.iter().any(|it| overlaps(it, rules) && !overlaps(it, &lifelines));
        Self { policy, variables: Vec::new(), mutation, renames, is_confidential }
    }

    /// Doorward cannot take the values out of the API server's own errors.
    fn may_leak(&self, program: &Program) -> bool {
        let quotes = |global| program.may_quote_in_kubernetes(global);
        quotes(Global::NamespaceObject)
            || self.is_confidential && (quotes(Global::Object) || quotes(Global::OldObject))
    }

    fn scope(&self, expected: Expected) -> Scope<'_> {
        Scope {
            mutation: self.mutation,
            globals: &GLOBALS,
            authorizer: true,
            variables: &self.variables,
            expected,
            ..Scope::default()
        }
    }

    /// Compiles an expression of the policy as the API server would, with `params` written in.
    fn compile(&self, program: &Program, scope: &Scope<'_>) -> Option<Program> {
        if self.renames && program.reads_whole_request() {
            return None;
        }
        let source = program.source_with(Substitutions {
            params: self.policy.params.as_ref().map(|params| params.root()),
            holder_of_name: self.renames.then_some(HOLDER_OF_NAME),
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
            "uses CEL that the API server lacks or might evaluate differently, itself or through a variable",
        )?;
        if self.may_leak(&program) {
            return Err(
                "can fail with an error in which the API server would quote a Secret or a Namespace",
            );
        }
        Ok(program.source().to_owned())
    }

    /// A variable that cannot be translated is left out, which only stops what reads it.
    fn variables(&mut self) -> Value {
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
    ) -> Result<Vec<Value>, &'static str> {
        if validation.for_each.is_some() {
            return Err("has forEach");
        }
        if !validation.reason.is_kubernetes() {
            return Err("has a reason that the API server cannot give");
        }
        let first_failure_decides = self.policy.failure_policy == FailurePolicy::Fail
            && binding.actions.iter().all(|it| *it == ValidationAction::Deny);
        if validation.checks.len() > 1 && !first_failure_decides {
            return Err("has checks, and the API server would go on past the first that fails");
        }
        validation.checks.iter().map(|check| self.check(check, validation.reason)).collect()
    }

    fn check(&self, check: &Check, reason: Reason) -> Result<Value, &'static str> {
        if check.field.is_some() && self.policy.placement != Placement::ApiServer {
            return Err("has a fieldPath, which the API server cannot report");
        }
        let message = check.message.as_ref().map(|it| self.translate(it, Expected::String));
        Ok(json!({
            "expression": self.translate(&check.expression, Expected::Bool)?,
            "message": check.fallback.lines().map(str::trim).collect::<Vec<_>>().join(" "),
            "messageExpression": message.transpose()?,
            "reason": reason,
        }))
    }

    fn mutation(
        &self,
        (patch_type, program): &(PatchType, Program),
    ) -> Result<Value, &'static str> {
        let (key, expected) = match patch_type {
            PatchType::JsonPatch => ("jsonPatch", Expected::JsonPatch),
            PatchType::ApplyConfiguration => ("applyConfiguration", Expected::ApplyConfiguration),
        };
        let expression = self.translate(program, expected)?;
        Ok(json!({"patchType": patch_type, key: {"expression": expression}}))
    }
}
