//! What puts a policy in force.

use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest};

use super::rules::Checker;
use super::{Policy, PolicyKind};
use crate::cluster::Select;
use crate::spec::{BindingSpec, Envelope, MatchResources, NotFoundAction, ValidationAction};

/// A binding of one of Kubernetes' kinds, or the nameless one that an `AdmissionPolicy` implies.
#[derive(Debug)]
pub struct Binding {
    pub(crate) name: Arc<str>,
    pub(crate) policy_name: Arc<str>,
    pub(crate) resources: MatchResources,
    pub(crate) actions: Vec<ValidationAction>,
    pub(crate) param_ref: Option<ParamRef>,
}

#[derive(Debug)]
pub(crate) struct ParamRef {
    /// Empty for the namespace of the request.
    pub(crate) namespace: String,
    pub(crate) select: Select<'static>,
    pub(crate) not_found: NotFoundAction,
}

impl Binding {
    /// Reads a binding for a policy of the given kind.
    pub(crate) fn compile(manifest: &Manifest, kind: PolicyKind) -> Result<Self, Diagnostic> {
        let Envelope::<BindingSpec> { metadata, spec, .. } = manifest.deserialize()?;
        let check = Checker(manifest);
        check.name(&metadata.name)?;
        check.kubernetes_binding(kind, &spec)?;
        check.resources(&spec.match_resources, "spec.matchResources")?;
        if kind == PolicyKind::Validating {
            check.actions(spec.validation_actions.as_deref().unwrap_or_default())?;
        } else {
            check.require(
                spec.validation_actions.is_none(),
                "spec.validationActions",
                "a mutating policy's binding has no `validationActions`",
            )?;
        }
        let param_ref = spec.param_ref.map(|spec| {
            let select = match (spec.name, spec.selector) {
                (name, None) if !name.is_empty() => Select::Name(name.into()),
                (name, Some(selector)) if name.is_empty() => match selector.mistake() {
                    Some(mistake) => {
                        return Err(manifest.error_at(&"spec.paramRef.selector".into(), mistake));
                    }
                    None => Select::Labels(std::borrow::Cow::Owned(selector)),
                },
                _ => {
                    return Err(manifest.error_at(
                        &"spec.paramRef".into(),
                        "`paramRef` has either `name` or `selector`",
                    ));
                }
            };
            Ok(ParamRef {
                namespace: spec.namespace,
                select,
                not_found: spec.parameter_not_found_action,
            })
        });
        Ok(Self {
            name: metadata.name.into(),
            policy_name: spec.policy_name.into(),
            resources: spec.match_resources,
            actions: spec.validation_actions.unwrap_or_else(|| vec![ValidationAction::Deny]),
            param_ref: param_ref.transpose()?,
        })
    }

    pub(crate) fn implied_by(policy: &Policy) -> Self {
        Self {
            name: "".into(),
            policy_name: Arc::clone(&policy.name),
            resources: MatchResources::default(),
            actions: policy
                .spec
                .validation_actions
                .clone()
                .unwrap_or_else(|| vec![ValidationAction::Deny]),
            param_ref: None,
        }
    }

    /// The binding's name, which is empty for an `AdmissionPolicy`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How it narrows the policy's `matchConstraints`.
    pub fn resources(&self) -> &MatchResources {
        &self.resources
    }

    /// What a failed validation leads to.
    pub fn actions(&self) -> &[ValidationAction] {
        &self.actions
    }
}
