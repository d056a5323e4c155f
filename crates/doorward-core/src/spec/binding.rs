//! The bindings of Kubernetes' own policies.

use serde::Deserialize;

use super::{LabelSelector, MatchResources, ValidationAction};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct BindingSpec {
    pub(crate) policy_name: String,
    pub(crate) param_ref: Option<ParamRefSpec>,
    #[serde(default)]
    pub(crate) match_resources: MatchResources,
    pub(crate) validation_actions: Option<Vec<ValidationAction>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ParamRefSpec {
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) namespace: String,
    pub(crate) selector: Option<LabelSelector>,
    #[serde(default)]
    pub(crate) parameter_not_found_action: NotFoundAction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum NotFoundAction {
    Allow,
    #[default]
    Deny,
}
