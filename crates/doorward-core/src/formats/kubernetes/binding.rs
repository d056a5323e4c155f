//! The bindings of Kubernetes' own policies.

use std::borrow::Cow;
use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest};
use serde::Deserialize;

use super::checks::is_empty_or_path_segment;
use super::{MUTATING_POLICY, VALIDATING_POLICY};
use crate::cluster::Select;
use crate::formats::Lowered;
use crate::formats::common::{self, Checker};
use crate::names::is_subdomain;
use crate::policy::{NotFoundAction, ParamRef};
use crate::spec::{LabelSelector, MatchResources, ValidationAction};
use crate::{Binding, Phase};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct BindingSpec {
    policy_name: String,
    param_ref: Option<ParamRefSpec>,
    #[serde(default)]
    match_resources: MatchResources,
    validation_actions: Option<Vec<ValidationAction>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ParamRefSpec {
    name: String,
    namespace: String,
    selector: Option<LabelSelector>,
    parameter_not_found_action: NotFoundAction,
}

pub(super) fn lower(manifest: &Manifest, phase: Phase) -> Result<Lowered, Diagnostic> {
    let (name, spec) = common::read(manifest)?;
    let BindingSpec { policy_name, param_ref, match_resources, validation_actions } = spec;
    let (check, path) = (Checker(manifest), "spec.validationActions");
    check.require(is_subdomain(&policy_name), "spec.policyName", "this is no policy's name")?;
    let listed = validation_actions.as_deref().unwrap_or_default();
    let repeats = |action| listed.iter().filter(|other| *other == action).count() > 1;
    check.require(!listed.iter().any(repeats), path, "an action is listed twice")?;
    check.kubernetes_rules(phase, &match_resources, "spec.matchResources")?;
    check.resources(&match_resources, "spec.matchResources")?;
    // kube-apiserver's messages name the two kinds differently.
    let (kind, tag, noun) = if phase == Phase::Validate {
        check.actions(listed, path)?;
        (VALIDATING_POLICY.kind, "vap", VALIDATING_POLICY.kind)
    } else {
        let problem = "a mutating policy's binding has no `validationActions`";
        check.require(validation_actions.is_none(), path, problem)?;
        (MUTATING_POLICY.kind, "map", "policy")
    };
    let binding = Binding {
        title: format!("{noun} '{policy_name}' with binding '{name}'"),
        name: name.into(),
        tag,
        resources: match_resources,
        actions: validation_actions.unwrap_or_else(|| vec![ValidationAction::Deny]),
        overrides: Vec::new(),
        param_ref: param_ref.map(|spec| lower_param_ref(check, spec)).transpose()?,
    };
    Ok(Lowered::Binding(Arc::new(binding), (kind, policy_name.into())))
}

fn lower_param_ref(check: Checker<'_>, spec: ParamRefSpec) -> Result<ParamRef, Diagnostic> {
    let ParamRefSpec { name, namespace, selector, parameter_not_found_action: not_found } = spec;
    check.require(
        is_empty_or_path_segment(&name),
        "spec.paramRef.name",
        "no object can have this name",
    )?;
    let has_one = name.is_empty() == selector.is_some();
    check.require(has_one, "spec.paramRef", "`paramRef` has either `name` or `selector`")?;
    selector.iter().try_for_each(|it| check.selector(it, "spec.paramRef.selector"))?;
    let select = selector.map_or(Select::Name(name.into()), |it| Select::Labels(Cow::Owned(it)));
    Ok(ParamRef { namespace, select, not_found })
}
