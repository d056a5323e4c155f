//! Compiles the expressions of a [`PolicySpec`].

use std::sync::Arc;

use doorward_cel::{
    CompileError, Dialect, Expected, Function, Global, Import, LookupSignature, Program, Scope,
    Variable,
};
use doorward_json::Document;
use doorward_manifest::{Diagnostic, Manifest};

use super::Checker;
use crate::KindRef;
use crate::policy::{Check, FieldTemplate, Policy, Semantics, Subject, Validation};
use crate::spec::{
    CheckSpec, DEFAULT_TIMEOUT_SECONDS, MutationSpec, NamedExpression, PatchType, PolicySpec,
    ResourceRule, ValidationSpec,
};

/// Compiles the expressions of one policy, each seeing what was declared before it.
pub(crate) struct Compiler<'m> {
    pub(crate) manifest: &'m Manifest,
    /// The constant that `params` stands for.
    pub(crate) params: Option<Arc<Document>>,
    pub(crate) globals: Vec<Global>,
    pub(crate) lookups: Vec<LookupSignature>,
    pub(crate) imports: Vec<Import>,
    pub(crate) calls_at_load: Vec<Arc<Function>>,
    /// Whether every expression has the types and functions of a mutation.
    pub(crate) mutation: bool,
    dialect: Dialect,
    variables: Vec<Variable>,
}

/// Compiles each entry of the spec's list `key`, given its path.
pub(crate) fn each<T, U>(
    entries: &[T],
    key: &str,
    mut compile: impl FnMut(&T, &str) -> Result<U, Diagnostic>,
) -> Result<Vec<U>, Diagnostic> {
    let entries = entries.iter().enumerate();
    entries.map(|(index, entry)| compile(entry, &format!("spec.{key}[{index}]"))).collect()
}

impl<'m> Compiler<'m> {
    pub(crate) fn new(manifest: &'m Manifest, dialect: Dialect) -> Self {
        let mut globals =
            vec![Global::Object, Global::OldObject, Global::Request, Global::NamespaceObject];
        globals.extend((dialect == Dialect::Doorward).then_some(Global::Now));
        let (lookups, imports, calls_at_load, variables) = Default::default();
        Self {
            manifest,
            params: None,
            globals,
            lookups,
            imports,
            calls_at_load,
            mutation: false,
            dialect,
            variables,
        }
    }

    /// The `matchConditions`. They are compiled before any variable is declared.
    pub(crate) fn conditions(
        &self,
        conditions: &[NamedExpression],
    ) -> Result<Vec<Variable>, Diagnostic> {
        each(conditions, "matchConditions", |it, path| {
            let scope = Scope { lookups: &[], ..self.scope(Expected::Bool) };
            self.named(&it.name, &format!("{path}.expression"), &it.expression, scope)
        })
    }

    /// The policy, with no lookups, imports or pod templates yet.
    pub(crate) fn policy(
        mut self,
        (kind, semantics): (&'static str, &'static Semantics),
        name: String,
        spec: PolicySpec,
    ) -> Result<Policy, Diagnostic> {
        let conditions = self.conditions(&spec.match_conditions)?;
        let rules = &spec.match_constraints.resource_rules;
        let subject = |it: &Variable| Subject::of([&it.program], &[], rules);
        each(&spec.variables, "variables", |it, path| {
            let (path, scope) = (format!("{path}.expression"), self.scope(Expected::Any));
            self.named(&it.name, &path, &it.expression, scope).map(|it| self.variables.push(it))
        })?;
        let mut positions = 0_usize..;
        Ok(Policy {
            validations: each(&spec.validations, "validations", |it, path| {
                self.validation(it, positions.next().unwrap_or_default(), rules, path)
            })?,
            annotations: each(&spec.audit_annotations, "auditAnnotations", |it, path| {
                let scope = self.scope(Expected::StringOrNull);
                self.named(&it.key, &format!("{path}.valueExpression"), &it.value_expression, scope)
            })?,
            mutations: each(&spec.mutations, "mutations", |it, path| self.mutation(it, path))?,
            condition_subjects: conditions.iter().map(subject).collect(),
            name: name.into(),
            kind,
            semantics,
            constraints: spec.match_constraints,
            failure_policy: spec.failure_policy,
            reinvocation_policy: spec.reinvocation_policy,
            placement: spec.placement,
            timeout_seconds: spec.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS),
            include_lifelines: spec.include_lifelines,
            existing_violations: spec.existing_violations,
            mutation_mode: spec.mutation_mode,
            background: spec.background.unwrap_or(true),
            pod_templates: None,
            imports: Vec::new(),
            calls_at_load: self.calls_at_load,
            params: self.params,
            param_kind: spec.param_kind.as_ref().map(KindRef::from),
            lookups: Vec::new(),
            conditions,
            variables: self.variables,
            specializations: Default::default(),
        })
    }

    pub(crate) fn scope(&self, expected: Expected) -> Scope<'_> {
        Scope {
            dialect: self.dialect,
            mutation: self.mutation,
            globals: &self.globals,
            authorizer: true,
            variables: &self.variables,
            lookups: &self.lookups,
            imports: &self.imports,
            params: self.params.as_ref(),
            expected,
        }
    }

    pub(crate) fn program(
        &self,
        path: &str,
        source: &str,
        scope: Scope<'_>,
    ) -> Result<Program, Diagnostic> {
        Program::compile(source, &scope).map_err(|error| self.diagnostic(path, error))
    }

    fn named(
        &self,
        name: &str,
        path: &str,
        source: &str,
        scope: Scope<'_>,
    ) -> Result<Variable, Diagnostic> {
        Ok(Variable { name: name.to_owned(), program: self.program(path, source, scope)? })
    }

    pub(crate) fn diagnostic(&self, path: &str, error: CompileError) -> Diagnostic {
        let diagnostic = self.manifest.error_in_string(&path.into(), error.span, error.message);
        error.help.into_iter().fold(diagnostic, Diagnostic::with_help)
    }

    fn validation(
        &self,
        spec: &ValidationSpec,
        position: usize,
        rules: &[ResourceRule],
        path: &str,
    ) -> Result<Validation, Diagnostic> {
        let mut globals = self.globals.clone();
        globals.extend(spec.for_each.iter().flat_map(|_| [Global::Item, Global::Index]));
        let own = CheckSpec {
            expression: spec.expression.clone(),
            field_path: spec.field_path.clone(),
            message: spec.message.clone(),
            message_expression: spec.message_expression.clone(),
        };
        let any = self.scope(Expected::Any);
        let for_each = self.optional(&format!("{path}.forEach"), spec.for_each.as_deref(), any)?;
        let require = |holds, message| Checker(self.manifest).require(holds, path, message);
        let checks = if spec.checks.is_empty() {
            require(!own.expression.is_empty(), "missing field `expression`")?;
            vec![self.check(&own, path, &globals)?]
        } else {
            let message = "with `checks`, the expression, field and message belong to each check";
            require(own == CheckSpec::default(), message)?;
            let check = |(index, it)| self.check(it, &format!("{path}.checks[{index}]"), &globals);
            spec.checks.iter().enumerate().map(check).collect::<Result<_, _>>()?
        };
        let name = spec.name.clone().unwrap_or_else(|| position.to_string());
        let programs = for_each.iter().chain(checks.iter().map(|check| &check.expression));
        let subject = Subject::of(programs, &self.variables, rules);
        Ok(Validation { name, for_each, checks, reason: spec.reason, subject })
    }

    fn check(&self, spec: &CheckSpec, path: &str, globals: &[Global]) -> Result<Check, Diagnostic> {
        let inside = |expected| Scope { globals, ..self.scope(expected) };
        let at = |key| format!("{path}.{key}");
        let expression =
            self.program(&at("expression"), &spec.expression, inside(Expected::Bool))?;
        let field =
            spec.field_path.as_ref().map(|it| FieldTemplate::compile(it, &inside(Expected::Any)));
        let field = field.transpose().map_err(|error| self.diagnostic(&at("fieldPath"), error))?;
        let scope = Scope { authorizer: false, ..inside(Expected::String) };
        let message =
            self.optional(&at("messageExpression"), spec.message_expression.as_deref(), scope)?;
        let fallback = match spec.message.as_deref().map(str::trim) {
            None | Some("") => format!("failed expression: {}", spec.expression.trim()),
            Some(message) => message.to_owned(),
        };
        Ok(Check { expression, field, message, fallback })
    }

    /// As in Kubernetes, an empty optional expression is an absent one.
    fn optional(
        &self,
        path: &str,
        source: Option<&str>,
        scope: Scope<'_>,
    ) -> Result<Option<Program>, Diagnostic> {
        let source = source.filter(|source| !source.is_empty());
        source.map(|source| self.program(path, source, scope)).transpose()
    }

    fn mutation(
        &self,
        spec: &MutationSpec,
        path: &str,
    ) -> Result<(PatchType, Program), Diagnostic> {
        let MutationSpec { patch_type, json_patch, apply_configuration } = spec;
        let (key, source, expected) = match (patch_type, json_patch, apply_configuration) {
            (PatchType::JsonPatch, Some(patch), None) => ("jsonPatch", patch, Expected::JsonPatch),
            (PatchType::ApplyConfiguration, None, Some(configuration)) => {
                ("applyConfiguration", configuration, Expected::ApplyConfiguration)
            }
            _ => {
                let message = "a mutation has `jsonPatch` or `applyConfiguration`, whichever `patchType` names";
                return Err(self.manifest.error_at(&path.into(), message));
            }
        };
        let scope = Scope { mutation: true, ..self.scope(expected) };
        let path = format!("{path}.{key}.expression");
        Ok((*patch_type, self.program(&path, &source.expression, scope)?))
    }
}
