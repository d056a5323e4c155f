//! An `AdmissionException` as users write it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LabelSelector, NamedExpression};

/// Spares some objects from a policy, or from some of its rules. It needs at least one of `namespaces`,
/// `names`, `namespaceSelector`, `objectSelector` and `matchConditions`, and all that are given must hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ExceptionSpec {
    /// What the objects are spared from.
    pub policies: Vec<ExceptedPolicy>,
    /// The object must be in one of these namespaces, or be one of them.
    pub namespaces: Option<Vec<String>>,
    /// The object must have one of these names.
    pub names: Option<Vec<String>>,
    /// The labels that the object's namespace must have. It matches no cluster-scoped object other than a
    /// Namespace.
    pub namespace_selector: Option<LabelSelector>,
    /// The labels that the new object must have, or in a deletion the old one.
    pub object_selector: Option<LabelSelector>,
    /// CEL conditions that must all hold. One that ends in an error does not.
    pub match_conditions: Option<Vec<NamedExpression>>,
    /// When the exception ends, such as `2027-03-01T00:00:00Z`.
    #[schemars(extend("format" = "date-time"))]
    pub expires: Option<String>,
    /// Why it is needed.
    pub reason: String,
}

/// A policy, or some of its rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExceptedPolicy {
    /// The policy's name.
    pub name: String,
    /// The rules. Without them it is the whole policy, its mutations too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Vec<RuleName>>,
}

/// A rule's name, or its position from 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a rule's name or position")]
#[expect(missing_docs, reason = "they would become descriptions in the schema")]
pub enum RuleName {
    Name(String),
    Position(usize),
}

impl fmt::Display for RuleName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(formatter),
            Self::Position(position) => position.fmt(formatter),
        }
    }
}
