//! Doorward's own `AdmissionPolicy`.

mod consistency;
mod imports;
mod kinds_from;
mod lookup;
mod rollout;

use std::sync::Arc;

use doorward_cel::{Dialect, Global, Import, LookupSignature};
use doorward_json::Document;
use doorward_manifest::{Diagnostic, Manifest};

pub use self::imports::imported_names;
pub(crate) use self::kinds_from::plurals;
use super::common::{self, Checked, Checker, Compiler, each};
use super::{FrontEnd, Lowered};
use crate::kind::qualified;
use crate::names::is_short_name;
use crate::policy::{ErrorHandling, Patching, Semantics, Wording};
use crate::spec::{GROUP, LookupSpec, OwnKind, PolicySpec, Reason, ValidationAction};
use crate::{
    Binding, BoundPolicy, Cause, Details, Libraries, Library, Policy, Request, Status, Violation,
};

pub(super) const POLICY: FrontEnd = FrontEnd {
    kind: OwnKind::POLICY.kind,
    group: GROUP,
    versions: &["v1alpha1"],
    lower: |manifest, libraries| lower(manifest, libraries).map(Lowered::Policy),
};

static SEMANTICS: Semantics = Semantics {
    spares_cleanups: true,
    names_deleted_objects: true,
    webhook_only: None,
    exempts_policies_and_reviews: false,
    trusts_name_label: false,
    conditions_see_namespace: true,
    matches_mutated_object: true,
    reinvoked_after_any_change: false,
    separate_annotation_budget: false,
    keeps_spaces_in_warnings: false,
    patching: Patching::AsWritten,
    errors: ErrorHandling::FirstIsFault,
    wording: Wording {
        cause,
        warning: |title, violation| cause(title, violation).to_string(),
        denial,
        fault: |_, _, _| None,
    },
};

/// Compiles an `AdmissionPolicy`, and gives it the binding that it implies.
pub fn lower(manifest: &Manifest, libraries: &Libraries) -> Result<BoundPolicy, Diagnostic> {
    let (name, mut spec) = common::read::<PolicySpec>(manifest)?;
    check(Checker(manifest), &spec)?;
    let params = spec.params.as_ref().map_or(Ok(Document::default()), Document::from_value);
    let params = params.map_err(|it| manifest.error_at(&"spec.params".into(), it.to_string()))?;
    let mut compiler = Compiler::new(manifest, Dialect::Doorward);
    compiler.params = Some(Arc::new(params));
    compiler.globals.push(Global::Params);
    let imports = imports::resolve(manifest, &spec.imports, libraries)?;
    let import = |(alias, library): &(String, Arc<Library>)| Import {
        alias: alias.clone(),
        functions: library.functions.clone(),
    };
    compiler.imports = imports.iter().map(import).collect();
    compiler.expand_kinds(&mut spec)?;
    let pod_templates = rollout::pod_templates(Checker(manifest), &mut spec)?;
    let lookups = each(&spec.lookups, "lookups", |lookup, path| compiler.lookup(lookup, path))?;
    let signature = |it: &LookupSpec| LookupSignature {
        name: it.name.clone(),
        indexes: it.indexes.keys().cloned().collect(),
    };
    compiler.lookups = spec.lookups.iter().map(signature).collect();
    let actions = spec.validation_actions.take().unwrap_or_else(|| vec![ValidationAction::Deny]);
    let overrides = std::mem::take(&mut spec.validation_action_overrides);
    let binding =
        Binding { title: format!("policy {name}"), actions, overrides, ..Binding::default() };
    let mut policy = Policy {
        lookups,
        imports,
        pod_templates,
        ..compiler.policy((POLICY.kind, &SEMANTICS), name, spec)?
    };
    consistency::resolve(&mut policy, &binding);
    Ok(BoundPolicy::new(Arc::new(policy), vec![Arc::new(binding)]))
}

fn check(check: Checker<'_>, spec: &PolicySpec) -> Checked {
    check.absent("spec", &["paramKind"])?;
    check.policy(spec)?;
    let is_in_range = spec.timeout_seconds.is_none_or(|seconds| (1..=30).contains(&seconds));
    check.require(is_in_range, "spec.timeoutSeconds", "`timeoutSeconds` is from 1 to 30")?;
    spec.validation_actions
        .iter()
        .try_for_each(|it| check.actions(it, "spec.validationActions"))?;
    rollout::check_overrides(check, &spec.validation_action_overrides)?;
    check.unique(["variables", "name"], spec.variables.iter().map(|it| Some(&it.name)))?;
    check.identifiers("lookups", spec.lookups.iter().map(|it| &it.name))?;
    check.unique(["lookups", "name"], spec.lookups.iter().map(|it| Some(&it.name)))?;
    // A number would be taken for another rule's position.
    let is_valid = |name: &str| is_short_name(name) && name.parse::<usize>().is_err();
    let rules = spec.validations.iter().map(|it| it.name.as_ref());
    let problem = "must be a name such as `no-latest`, and not a number";
    check.names(["validations", "name"], rules.clone(), is_valid, problem)?;
    check.unique(["validations", "name"], rules)
}

fn cause(title: &str, Violation { field, message, .. }: &Violation) -> Cause {
    let message = format!("{message} ({title})");
    Cause { reason: Some("FieldValueInvalid"), message, field: field.clone() }
}

/// Worded like the API server's own validation errors.
fn denial(request: &Request<'_>, reason: Reason, causes: Vec<Cause>) -> Status {
    let ((group, _, kind), name) = (request.kind(), request.display_name());
    let mut message = causes.iter().map(Cause::to_string).collect::<Vec<_>>().join("; ");
    if reason == Reason::Invalid {
        message = format!("{} {name:?} is invalid: {message}", qualified(kind, group));
    }
    Status::new(reason.status(), message, Details::of([name, group, kind], causes))
}
