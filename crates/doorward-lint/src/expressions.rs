//! A policy's expressions, parsed, each with its place in the manifest.

use std::ops::Range;
use std::sync::Arc;

use doorward_cel::{Program, Syntax};
use doorward_core::spec::PatchType;
use doorward_core::{Check, Policy};
use doorward_manifest::{Diagnostic, Manifest};

/// One expression.
pub(crate) struct Expression<'p> {
    pub(crate) program: &'p Program,
    pub(crate) syntax: Arc<Syntax>,
    /// The path of the string that it is in.
    path: String,
    /// Where it begins in that string.
    offset: usize,
}

impl Expression<'_> {
    pub(crate) fn diagnostic(
        &self,
        manifest: &Manifest,
        span: &Range<usize>,
        message: impl Into<String>,
    ) -> Diagnostic {
        let span = self.offset + span.start..self.offset + span.end;
        manifest.error_in_string(&self.path.as_str().into(), span, message)
    }

    /// Every subexpression.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Syntax> {
        self.syntax.parts()
    }
}

/// One of a validation's checks.
pub(crate) struct CheckExpressions<'p> {
    pub(crate) path: String,
    pub(crate) test: Expression<'p>,
    pub(crate) message: Option<Expression<'p>>,
    /// Those in its `fieldPath`.
    pub(crate) in_field_path: Vec<Expression<'p>>,
}

/// They are in the same order as in the [`Policy`].
pub(crate) struct Expressions<'p> {
    pub(crate) conditions: Vec<Expression<'p>>,
    pub(crate) variables: Vec<Expression<'p>>,
    /// Each `forEach`, with the checks.
    pub(crate) validations: Vec<(Option<Expression<'p>>, Vec<CheckExpressions<'p>>)>,
    pub(crate) annotations: Vec<Expression<'p>>,
    pub(crate) mutations: Vec<(PatchType, Expression<'p>)>,
    /// By lookup.
    pub(crate) indexes: Vec<Vec<Expression<'p>>>,
}

fn parse(program: &Program, path: String) -> Option<Expression<'_>> {
    Some(Expression { program, syntax: program.syntax()?, path, offset: 0 })
}

fn each<'p, T, U>(
    entries: &'p [T],
    list: &str,
    parse: impl Fn(&'p T, String) -> Option<U>,
) -> Option<Vec<U>> {
    entries.iter().enumerate().map(|(index, it)| parse(it, format!("{list}[{index}]"))).collect()
}

impl<'p> Expressions<'p> {
    /// `None` if no thread could be started for the parser.
    pub(crate) fn parse(policy: &'p Policy, manifest: &Manifest) -> Option<Self> {
        let named = |entries: &'p [doorward_cel::Variable], list, key| {
            each(entries, list, |it, path| parse(&it.program, format!("{path}.{key}")))
        };
        Some(Self {
            conditions: named(&policy.conditions, "spec.matchConditions", "expression")?,
            variables: named(&policy.variables, "spec.variables", "expression")?,
            annotations: named(&policy.annotations, "spec.auditAnnotations", "valueExpression")?,
            validations: each(&policy.validations, "spec.validations", |it, path| {
                let for_each =
                    it.for_each.as_ref().and_then(|it| parse(it, format!("{path}.forEach")));
                let list = format!("{path}.checks");
                let is_plain =
                    manifest.get(&list.as_str().into()).is_none_or(|it| it.get(0).is_none());
                let check = |it, own| {
                    CheckExpressions::parse(it, if is_plain { path.clone() } else { own }, manifest)
                };
                Some((for_each, each(&it.checks, &list, check)?))
            })?,
            mutations: each(&policy.mutations, "spec.mutations", |(patch_type, program), path| {
                let key = if *patch_type == PatchType::JsonPatch {
                    "jsonPatch"
                } else {
                    "applyConfiguration"
                };
                Some((*patch_type, parse(program, format!("{path}.{key}.expression"))?))
            })?,
            indexes: each(&policy.lookups, "spec.lookups", |lookup, path| {
                let indexes = lookup.kinds.first().into_iter().flat_map(|kind| &kind.indexes);
                indexes
                    .map(|it| parse(it.program(), format!("{path}.indexes[{}]", it.name())))
                    .collect()
            })?,
        })
    }

    pub(crate) fn checks(&self) -> impl Iterator<Item = &CheckExpressions<'p>> {
        self.validations.iter().flat_map(|(_, checks)| checks)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Expression<'p>> {
        let of_checks = self
            .checks()
            .flat_map(|it| [&it.test].into_iter().chain(&it.message).chain(&it.in_field_path));
        (self.conditions.iter().chain(&self.variables).chain(&self.annotations))
            .chain(self.validations.iter().flat_map(|(for_each, _)| for_each))
            .chain(of_checks)
            .chain(self.mutations.iter().map(|(_, expression)| expression))
            .chain(self.indexes.iter().flatten())
    }

    /// Whether any has this text in it.
    pub(crate) fn mention(&self, text: &str) -> bool {
        self.all().any(|expression| expression.program.expanded_source().contains(text))
    }
}

impl<'p> CheckExpressions<'p> {
    fn parse(check: &'p Check, path: String, manifest: &Manifest) -> Option<Self> {
        let field_path = format!("{path}.fieldPath");
        let template = manifest.get(&field_path.as_str().into()).and_then(|it| it.as_str());
        let in_template = |program: &'p Program| {
            let offset = template?.find(&format!("{{{}}}", program.source()))? + 1;
            Some(Expression { offset, ..parse(program, field_path.clone())? })
        };
        Some(Self {
            test: parse(&check.expression, format!("{path}.expression"))?,
            message: check
                .message
                .as_ref()
                .and_then(|it| parse(it, format!("{path}.messageExpression"))),
            in_field_path: check
                .field
                .iter()
                .flat_map(|it| it.programs())
                .filter_map(in_template)
                .collect(),
            path,
        })
    }
}
