//! Which requests a policy or binding applies to.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which requests something applies to.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct MatchResources {
    /// A request must match one of these rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_rules: Vec<ResourceRule>,
    /// A request must match none of these rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude_resource_rules: Vec<ResourceRule>,
    /// The labels that the object's namespace must have. Other cluster-scoped objects always match.
    #[serde(default, skip_serializing_if = "LabelSelector::is_empty")]
    pub namespace_selector: LabelSelector,
    /// The labels that the new or the old object must have.
    #[serde(default, skip_serializing_if = "LabelSelector::is_empty")]
    pub object_selector: LabelSelector,
    /// Whether a rule also matches its resource in other API versions. The default is Equivalent.
    #[serde(default)]
    pub match_policy: MatchPolicy,
}

/// Operations on resources. `*` stands for all.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceRule {
    /// API groups; the empty string is the core group.
    #[serde(default)]
    pub api_groups: Vec<String>,
    /// API versions.
    #[serde(default)]
    pub api_versions: Vec<String>,
    /// Operations.
    pub operations: Vec<RuleOperation>,
    /// Plural resource names, with an optional subresource: `pods`, `pods/status`, `pods/*`, `*/scale`.
    #[serde(default)]
    pub resources: Vec<String>,
    /// A CEL expression over `params` for a list of `{apiVersion, kind}`, in place of `apiGroups`,
    /// `apiVersions` and `resources`. An item's `resource` gives a plural that is not regular.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kinds_from: Option<String>,
    /// If given, only objects with one of these names match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    /// Whether only namespaced or only cluster-scoped resources match. The default is both.
    #[serde(default)]
    pub scope: RuleScope,
}

/// An operation that a rule matches.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum RuleOperation {
    /// Every operation.
    #[serde(rename = "*")]
    All,
    /// Creating an object.
    Create,
    /// Updating or patching an object.
    Update,
    /// Deleting an object.
    Delete,
    /// Connecting to an object, as `kubectl exec` does.
    Connect,
}

/// The scope of the resources that a rule matches.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum RuleScope {
    /// Either scope.
    #[default]
    #[serde(rename = "*")]
    All,
    /// Cluster-scoped resources, Namespaces among them.
    Cluster,
    /// Namespaced resources.
    Namespaced,
}

/// How rules match API versions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum MatchPolicy {
    /// Only the versions that a rule names.
    Exact,
    /// Also the other versions of the same resource.
    #[default]
    Equivalent,
}

/// Conditions on labels, all of which must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have exactly these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Further conditions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<SelectorTerm>,
}

/// A condition on one label.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields)]
pub struct SelectorTerm {
    /// The label's key.
    pub key: String,
    /// How the label relates to `values`.
    pub operator: SelectorOperator,
    /// Required for In and NotIn, and empty otherwise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

/// How a label relates to a list of values.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum SelectorOperator {
    /// The label has one of the values.
    In,
    /// The label is absent, or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
}
