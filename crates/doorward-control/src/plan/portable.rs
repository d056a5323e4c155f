//! Rewrites a policy's expressions for the API server, where they mean the same there.

use std::collections::HashMap;

use doorward_cel::{Expected, Global, Program, Scope, Substitutions, Variable};
use doorward_core::spec::{
    CheckSpec, FailurePolicy, MutationSpec, NamedExpression, PatchType, Placement, PolicySpec,
    Reason, ResourceRule, ValidationAction, ValidationSpec,
};
use doorward_core::{CONFIDENTIAL_RESOURCES, Operation, Phase, Policy, PolicyKind};
use serde_json::{Map, Value, json};

use super::conditions::{HOLDER_OF_NAME, enclose, named};
use super::rules::{meets, rule};
use super::{lifelines, mutations};

const GLOBALS: [Global; 4] =
    [Global::Object, Global::OldObject, Global::Request, Global::NamespaceObject];

/// One of a policy's `matchConditions`, as the API server gets it.
pub(super) struct Condition {
    pub(super) condition: NamedExpression,
    pub(super) reads_objects: bool,
}

/// The `matchConditions` that the API server can evaluate. The others are left to the handler.
pub(super) fn conditions(policy: &Policy, rules: &[ResourceRule]) -> Vec<Condition> {
    // A binding whose parameters are missing refuses before any condition is looked at.
    if policy.spec().param_kind.is_some() {
        return Vec::new();
    }
    let translator = Translator::new(policy, rules, false);
    let globals = [Global::Object, Global::OldObject, Global::Request];
    let scope = Scope { globals: &globals, ..translator.scope(Expected::Bool) };
    let translate = |NamedExpression { name, expression }: &NamedExpression| {
        let program =
            translator.compile(expression, &scope).filter(|it| !translator.may_leak(it))?;
        let reads_objects = program.reads(Global::Object) || program.reads(Global::OldObject);
        Some(Condition { condition: named(name, program.source().to_owned()), reads_objects })
    };
    policy.spec().match_conditions.iter().filter_map(translate).collect()
}

/// What the policy does in a phase, as fields of a Kubernetes policy's spec, or why it stays in the webhook.
pub(super) fn body(
    policy: &Policy,
    phase: Phase,
    rules: &[ResourceRule],
) -> Result<Map<String, Value>, String> {
    let spec = policy.spec();
    obstacle(policy, rules).map_or(Ok(()), |obstacle| Err(obstacle.to_owned()))?;
    let mut translator = Translator::new(policy, rules, phase == Phase::Mutate);
    let mut body = Map::from_iter([("variables".to_owned(), translator.variables(spec))]);
    let mut set = |key: &str, value| drop(body.insert(key.to_owned(), value));
    if phase == Phase::Mutate {
        set("reinvocationPolicy", json!(spec.reinvocation_policy));
        set("mutations", each("mutations", &spec.mutations, |it| translator.mutation(it))?.into());
        each("mutations", policy.mutations(), |it| mutations::check(policy, it, rules))?;
        return Ok(body);
    }
    let validations = each("validations", &spec.validations, |it| translator.validation(it))?;
    set("validations", validations.concat().into());
    let annotations = each("auditAnnotations", &spec.audit_annotations, |annotation| {
        let value = translator.translate(&annotation.value_expression, Expected::StringOrNull)?;
        Ok(json!({"key": annotation.key, "valueExpression": value}))
    });
    set("auditAnnotations", annotations?.into());
    Ok(body)
}

fn obstacle(policy: &Policy, rules: &[ResourceRule]) -> Option<&'static str> {
    let spec = policy.spec();
    if policy.kind() != PolicyKind::Doorward {
        Some("it is of one of Kubernetes' own kinds, which can be applied to a cluster directly")
    } else if spec.placement == Placement::Webhook {
        Some("its placement is Webhook")
    } else if !spec.lookups.is_empty() {
        Some("it has lookups")
    } else if conditions(policy, rules).len() < spec.match_conditions.len() {
        Some(
            "a matchCondition uses CEL that the API server lacks, might evaluate differently, or might quote a Secret in",
        )
    } else {
        None
    }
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
    programs: HashMap<&'p str, &'p Program>,
    variables: Vec<Variable>,
    mutation: bool,
    /// Whether `request.name` must stand for the old object's when a collection is deleted.
    renames: bool,
    /// Whether the objects can hold credentials.
    is_confidential: bool,
}

impl<'p> Translator<'p> {
    fn new(policy: &'p Policy, rules: &[ResourceRule], mutation: bool) -> Self {
        let programs = policy.programs().map(|program| (program.source(), program)).collect();
        let renames = policy.kind() == PolicyKind::Doorward
            && rules.iter().any(|rule| rule.covers_operation(Operation::Delete));
        let lifelines = lifelines::resources(policy.spec().include_lifelines);
        let confidential = CONFIDENTIAL_RESOURCES.map(|(group, resource)| rule(group, &[resource]));
        let is_confidential =
            confidential.iter().any(|it| meets(it, rules) && !meets(it, &lifelines));
        Self { policy, programs, variables: Vec::new(), mutation, renames, is_confidential }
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
    fn compile(&self, source: &str, scope: &Scope<'_>) -> Option<Program> {
        let program =
            self.programs.get(source).filter(|it| !(self.renames && it.reads_whole_request()))?;
        let source = program.source_with(Substitutions {
            params: self.policy.params().map(|params| params.root()),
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

    fn translate(&self, source: &str, expected: Expected) -> Result<String, &'static str> {
        let program = self.compile(source, &self.scope(expected)).ok_or(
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
    fn variables(&mut self, spec: &PolicySpec) -> Value {
        for NamedExpression { name, expression } in &spec.variables {
            let program = self.compile(expression, &self.scope(Expected::Any));
            self.variables.extend(program.map(|program| Variable { name: name.clone(), program }));
        }
        let written = |it: &Variable| json!({"name": it.name, "expression": it.program.source()});
        self.variables.iter().map(written).collect()
    }

    /// Each of a validation's `checks` becomes a validation.
    fn validation(&self, spec: &ValidationSpec) -> Result<Vec<Value>, &'static str> {
        if spec.for_each.is_some() {
            return Err("has forEach");
        }
        if !spec.reason.is_kubernetes() {
            return Err("has a reason that the API server cannot give");
        }
        let policy = self.policy.spec();
        let first_failure_decides = policy.failure_policy == FailurePolicy::Fail
            && policy.validation_actions.iter().flatten().all(|it| *it == ValidationAction::Deny);
        if spec.checks.len() > 1 && !first_failure_decides {
            return Err("has checks, and the API server would go on past the first that fails");
        }
        let only = spec.checks.is_empty().then(|| CheckSpec {
            expression: spec.expression.clone(),
            field_path: spec.field_path.clone(),
            message: spec.message.clone(),
            message_expression: spec.message_expression.clone(),
        });
        only.iter().chain(&spec.checks).map(|check| self.check(check, spec.reason)).collect()
    }

    fn check(&self, spec: &CheckSpec, reason: Reason) -> Result<Value, &'static str> {
        if spec.field_path.is_some() && self.policy.spec().placement != Placement::ApiServer {
            return Err("has a fieldPath, which the API server cannot report");
        }
        let message = spec.message.clone().filter(|message| !message.trim().is_empty());
        let message = message.unwrap_or_else(|| format!("failed expression: {}", spec.expression));
        let lines: Vec<&str> = message.trim().lines().map(str::trim).collect();
        let computed = spec.message_expression.as_deref().filter(|source| !source.is_empty());
        Ok(json!({
            "expression": self.translate(&spec.expression, Expected::Bool)?,
            "message": lines.join(" "),
            "messageExpression": computed.map(|it| self.translate(it, Expected::String)).transpose()?,
            "reason": reason,
        }))
    }

    fn mutation(&self, spec: &MutationSpec) -> Result<Value, &'static str> {
        let (key, source, expected) = match spec.patch_type {
            PatchType::JsonPatch => ("jsonPatch", &spec.json_patch, Expected::JsonPatch),
            PatchType::ApplyConfiguration => {
                ("applyConfiguration", &spec.apply_configuration, Expected::ApplyConfiguration)
            }
        };
        let source = source.as_ref().map_or("", |source| &source.expression);
        Ok(
            json!({"patchType": spec.patch_type, key: {"expression": self.translate(source, expected)?}}),
        )
    }
}
