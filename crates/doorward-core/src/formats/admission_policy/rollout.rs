//! Checks and compiles `validationActionOverrides` and `podTemplates`.

use doorward_manifest::Diagnostic;

use super::kinds_from::plurals;
use crate::formats::common::{Checked, Checker, each};
use crate::names::is_subdomain;
use crate::spec::{ActionOverride, PodTemplatesSpec, PolicySpec, TemplateKindSpec};
use crate::{KindRef, Operation, PodTemplates, Resource, TemplateKind};

const MAX_OVERRIDES: usize = 16;
/// A selector cannot say "not all of these". So the namespaces that no override matches take up to this
/// many webhook entries or bindings: the product of the overrides' numbers of terms.
const MAX_COMBINATIONS: usize = 64;

pub(super) fn check_overrides(check: Checker<'_>, overrides: &[ActionOverride]) -> Checked {
    const KEY: &str = "validationActionOverrides";
    each(overrides, KEY, |it, path| {
        check.selector(&it.namespace_selector, &format!("{path}.namespaceSelector"))?;
        check.actions(&it.validation_actions, &format!("{path}.validationActions"))
    })?;
    let terms = overrides.iter().map(|it| it.namespace_selector.keys().count().max(1));
    let is_in_limit = overrides.len() <= MAX_OVERRIDES
        && terms.fold(1, usize::saturating_mul) <= MAX_COMBINATIONS;
    let problem = format!(
        "a policy may have {MAX_OVERRIDES} overrides, whose selectors' numbers of terms multiply to at most {MAX_COMBINATIONS}"
    );
    check.require(is_in_limit, &format!("spec.{KEY}"), &problem)
}

pub(super) fn pod_templates(
    check: Checker<'_>,
    spec: &mut PolicySpec,
) -> Result<Option<PodTemplates>, Diagnostic> {
    let Some(PodTemplatesSpec { validation_actions: actions, extra_kinds }) =
        spec.pod_templates.take()
    else {
        return Ok(None);
    };
    let (pods, rules) = (
        Resource { group: "", version: "v1", resource: "pods" },
        &spec.match_constraints.resource_rules,
    );
    check.require(
        !spec.validations.is_empty()
            && rules.iter().any(|rule| rule.covers(Operation::Create, pods, "", true)),
        "spec.podTemplates",
        "`podTemplates` is for a policy that validates the creation of pods",
    )?;
    actions.iter().try_for_each(|it| check.actions(it, "spec.podTemplates.validationActions"))?;
    let mut templates = PodTemplates { actions, kinds: TemplateKind::built_in() };
    each(&extra_kinds, "podTemplates.extraKinds", |spec, path| {
        let extra = extra_kind(check, spec, path)?;
        let is_new = templates.kind(extra.kind.group(), extra.kind.kind()).is_none();
        templates.kinds.push(extra);
        check.require(is_new, path, "the templates of this kind are checked already")
    })?;
    Ok(Some(templates))
}

fn extra_kind(
    check: Checker<'_>,
    spec: &TemplateKindSpec,
    path: &str,
) -> Result<TemplateKind, Diagnostic> {
    let kind = KindRef::new(&spec.api_version, &spec.kind);
    check.kind(&kind, path)?;
    let is_plural = spec.resource.as_deref().is_none_or(is_subdomain);
    check.require(is_plural, &format!("{path}.resource"), "this is not the name of a resource")?;
    let is_key = |key: &str| {
        !key.is_empty() && key.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
    };
    let problem = "a path is keys with dots between them, such as `spec.template`";
    check.require(spec.path.split('.').all(is_key), &format!("{path}.path"), problem)?;
    let path = spec.path.split('.').map(str::to_owned).collect();
    Ok(TemplateKind { resources: plurals(&kind, spec.resource.as_ref()), kind, path })
}
