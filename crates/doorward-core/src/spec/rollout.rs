//! The parts of a policy that bring it into a cluster step by step.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LabelSelector, ValidationAction};

/// The `validationActions` of some namespaces.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ActionOverride {
    /// The labels that the object's namespace must have. It matches no cluster-scoped object other than a
    /// Namespace.
    pub namespace_selector: LabelSelector,
    /// What a failed validation leads to there.
    pub validation_actions: Vec<ValidationAction>,
}

/// What becomes of an update that breaks a rule just as the stored object does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExistingViolations {
    /// It is treated like any other violation.
    #[default]
    Deny,
    /// It is admitted with a warning, unless it also brings a new violation.
    Allow,
}

/// Whether mutations change the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MutationMode {
    /// They do.
    #[default]
    Apply,
    /// They change nothing, and the client is warned of the paths that they would change.
    DryRun,
}

/// How a policy for pods checks the pod templates of workloads.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PodTemplatesSpec {
    /// What a template that breaks a rule leads to. The default is the policy's actions, with their
    /// overrides, and it is never stricter than those.
    pub validation_actions: Option<Vec<ValidationAction>>,
    /// More kinds of workload, besides Kubernetes' own.
    #[serde(default)]
    pub extra_kinds: Vec<TemplateKindSpec>,
}

/// A kind that holds a pod template.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TemplateKindSpec {
    /// The API version, such as `argoproj.io/v1alpha1`.
    pub api_version: String,
    /// The kind, such as `Rollout`.
    pub kind: String,
    /// Where the template is, such as `spec.template`.
    pub path: String,
    /// The plural, if it is not regular.
    pub resource: Option<String>,
}
