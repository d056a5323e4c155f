//! From a manifest to a [`Policy`].

use std::sync::Arc;

use doorward_cel::{
    CompileError, Dialect, Expected, Global, LookupSignature, Program, Scope, Variable,
};
use doorward_json::Document;
use doorward_manifest::{Diagnostic, Manifest};

use super::rules::Checker;
use super::{Check, FieldTemplate, Policy, PolicyKind, Specializations, Validation};
use crate::KindRef;
use crate::spec::{CheckSpec, Envelope, MutationSpec, PatchType, PolicySpec, ValidationSpec};

/// Compiles the expressions of one policy, each seeing what was declared before it.
pub(super) struct Compiler<'m> {
    pub(super) manifest: &'m Manifest,
    pub(super) params: Option<Arc<Document>>,
    kind: PolicyKind,
    globals: Vec<Global>,
    lookups: Vec<LookupSignature>,
    variables: Vec<Variable>,
}

impl Policy {
    /// Compiles a manifest of the given kind.
    pub fn compile(manifest: &Manifest, kind: PolicyKind) -> Result<Self, Diagnostic> {
        let Envelope::<PolicySpec> { metadata, mut spec, .. } = manifest.deserialize()?;
        Checker(manifest).name(&metadata.name)?;
        Checker(manifest).policy(kind, &spec)?;
        let mut compiler = Compiler::new(manifest, kind, &spec)?;
        compiler.expand_kinds(&mut spec)?;

        let conditions = each(&spec.match_conditions, "matchConditions", |condition, path| {
            compiler.program(
                &format!("{path}.expression"),
                &condition.expression,
                compiler.scope(Expected::Bool),
            )
        })?;
        let lookups = each(&spec.lookups, "lookups", |lookup, path| compiler.lookup(lookup, path))?;
        let signature = |lookup: &crate::spec::LookupSpec| LookupSignature {
            name: lookup.name.clone(),
            indexes: lookup.indexes.keys().cloned().collect(),
        };
        compiler.lookups = spec.lookups.iter().map(signature).collect();
        each(&spec.variables, "variables", |variable, path| {
            let program = compiler.program(
                &format!("{path}.expression"),
                &variable.expression,
                compiler.scope(Expected::Any),
            )?;
            compiler.variables.push(Variable { name: variable.name.clone(), program });
            Ok(())
        })?;
        let validations = each(&spec.validations, "validations", |validation, path| {
            compiler.validation(validation, path)
        })?;
        let annotations = each(&spec.audit_annotations, "auditAnnotations", |annotation, path| {
            let scope = compiler.scope(Expected::StringOrNull);
            Ok((
                annotation.key.clone(),
                compiler.program(
                    &format!("{path}.valueExpression"),
                    &annotation.value_expression,
                    scope,
                )?,
            ))
        })?;
        let mutations =
            each(&spec.mutations, "mutations", |mutation, path| compiler.mutation(mutation, path))?;

        Ok(Self {
            name: metadata.name.into(),
            kind,
            params: compiler.params,
            param_kind: spec
                .param_kind
                .as_ref()
                .map(|kind| KindRef::new(&kind.api_version, &kind.kind)),
            lookups,
            conditions,
            variables: compiler.variables,
            validations,
            annotations,
            mutations,
            specializations: Specializations::default(),
            spec,
        })
    }
}

/// Compiles each entry of the spec's list `key`, given its path.
fn each<T, U>(
    entries: &[T],
    key: &str,
    mut compile: impl FnMut(&T, &str) -> Result<U, Diagnostic>,
) -> Result<Vec<U>, Diagnostic> {
    entries
        .iter()
        .enumerate()
        .map(|(index, entry)| compile(entry, &format!("spec.{key}[{index}]")))
        .collect()
}

impl<'m> Compiler<'m> {
    fn new(
        manifest: &'m Manifest,
        kind: PolicyKind,
        spec: &PolicySpec,
    ) -> Result<Self, Diagnostic> {
        let mut globals =
            vec![Global::Object, Global::OldObject, Global::Request, Global::NamespaceObject];
        if kind == PolicyKind::Doorward || spec.param_kind.is_some() {
            globals.push(Global::Params);
        }
        let params = (kind == PolicyKind::Doorward)
            .then(|| {
                spec.params
                    .as_ref()
                    .map_or_else(|| Ok(Document::default()), Document::from_value)
                    .map(Arc::new)
            })
            .transpose()
            .map_err(|error| manifest.error_at(&"spec.params".into(), error.to_string()))?;
        Ok(Self { manifest, params, kind, globals, lookups: Vec::new(), variables: Vec::new() })
    }

    pub(super) fn scope(&self, expected: Expected) -> Scope<'_> {
        Scope {
            dialect: if self.kind == PolicyKind::Doorward {
                Dialect::Doorward
            } else {
                Dialect::Kubernetes
            },
            mutation: self.kind == PolicyKind::Mutating,
            globals: &self.globals,
            authorizer: true,
            variables: &self.variables,
            lookups: &self.lookups,
            params: self.params.as_ref(),
            expected,
        }
    }

    pub(super) fn program(
        &self,
        path: &str,
        source: &str,
        scope: Scope<'_>,
    ) -> Result<Program, Diagnostic> {
        Program::compile(source, &scope).map_err(|error| self.point_into(path, error))
    }

    fn point_into(
        &self,
        path: &str,
        CompileError { message, span, help }: CompileError,
    ) -> Diagnostic {
        help.into_iter()
            .fold(self.manifest.error_in_string(&path.into(), span, message), Diagnostic::with_help)
    }

    fn validation(&self, spec: &ValidationSpec, path: &str) -> Result<Validation, Diagnostic> {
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
        let checks = if spec.checks.is_empty() {
            Checker(self.manifest).require(
                !own.expression.is_empty(),
                path,
                "missing field `expression`",
            )?;
            vec![self.check(&own, path, &globals)?]
        } else {
            Checker(self.manifest).require(
                own == CheckSpec::default(),
                path,
                "with `checks`, the expression, field and message belong to each check",
            )?;
            (spec.checks.iter().enumerate())
                .map(|(index, check)| {
                    self.check(check, &format!("{path}.checks[{index}]"), &globals)
                })
                .collect::<Result<_, _>>()?
        };
        Ok(Validation { for_each, checks, reason: spec.reason })
    }

    fn check(&self, spec: &CheckSpec, path: &str, globals: &[Global]) -> Result<Check, Diagnostic> {
        let inside = |expected| Scope { globals, ..self.scope(expected) };
        let field = spec
            .field_path
            .as_deref()
            .map(|template| FieldTemplate::compile(template, &inside(Expected::Any)));
        let message = spec.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
        Ok(Check {
            rule: self.program(
                &format!("{path}.expression"),
                &spec.expression,
                inside(Expected::Bool),
            )?,
            field: field
                .transpose()
                .map_err(|error| self.point_into(&format!("{path}.fieldPath"), error))?,
            message: self.optional(
                &format!("{path}.messageExpression"),
                spec.message_expression.as_deref(),
                Scope { authorizer: false, ..inside(Expected::String) },
            )?,
            fallback: message.map_or_else(
                || format!("failed expression: {}", spec.expression.trim()),
                str::to_owned,
            ),
        })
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
        let (key, expression, expected) = match (
            spec.patch_type,
            &spec.json_patch,
            &spec.apply_configuration,
        ) {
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
        Ok((
            spec.patch_type,
            self.program(&format!("{path}.{key}.expression"), &expression.expression, scope)?,
        ))
    }
}
