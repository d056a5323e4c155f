//! The other objects that a policy reads.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Objects that expressions read with `lookups.NAME.get`, `list` and `by`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LookupSpec {
    /// The name under `lookups`.
    pub name: String,
    /// The API version of the objects.
    pub api_version: Option<String>,
    /// The kind of the objects.
    pub kind: Option<String>,
    /// Several kinds to read as one, in place of `apiVersion` and `kind`.
    pub kinds: Option<Vec<KindSpec>>,
    /// A CEL expression over `params` for a list of `{apiVersion, kind}`, which is added to `kinds`.
    pub kinds_from: Option<String>,
    /// If given, only these namespaces are read, so a Role in each is enough. To ask for an object in
    /// another is an error.
    pub namespaces: Option<Vec<String>>,
    /// Whether a kind that the cluster does not serve counts as having no objects. An outage still makes
    /// the lookup fail.
    pub optional: Option<bool>,
    /// Whether the watch cache may answer, and whether racing writes are ordered. The default is Cached, or
    /// Serializable if the lookup is read by `by` or `list`, and the policy denies writes of its kind.
    pub consistency: Option<Consistency>,
    /// If given, only these fields are kept, with the name, namespace, uid and labels. Reading another
    /// is an error. A Secret's data is kept only if it is named here.
    pub fields: Option<Vec<String>>,
    /// CEL expressions over `object` for lists of strings: the keys under which `by` finds the object.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub indexes: BTreeMap<String, String>,
}

/// A kind of object.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct KindSpec {
    /// The API version, such as `v1` or `apps/v1`.
    pub api_version: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
}

/// How current a lookup's answer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Consistency {
    /// From a copy in the webhook configuration, so valid writes pass with no replica running.
    Snapshot,
    /// From the watch cache while that is fresh. A denial is confirmed with the API server.
    Cached,
    /// Always from the API server.
    Strong,
    /// Racing writes get the verdicts that they would get one at a time.
    Serializable,
}
