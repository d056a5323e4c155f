//! Policies as users write them.
//!
//! The doc comments here become the CRD's descriptions, so they speak to policy authors.

mod exception;
mod library;
mod lookup;
mod matching;
mod rollout;

use doorward_manifest::Manifest;
pub use exception::{ExceptedPolicy, ExceptionSpec, RuleName};
pub use library::{FunctionSpec, ImportSpec, LibrarySpec};
pub use lookup::{Consistency, KindSpec, LookupSpec};
pub use matching::{
    LabelSelector, MatchPolicy, MatchResources, ResourceRule, RuleOperation, RuleScope,
    SelectorOperator, SelectorTerm,
};
pub use rollout::{
    ActionOverride, ExistingViolations, MutationMode, PodTemplatesSpec, TemplateKindSpec,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The API group of Doorward's own kinds.
pub const GROUP: &str = "doorward.dev";

/// The `apiVersion` of Doorward's own kinds.
pub const API_VERSION: &str = "doorward.dev/v1alpha1";

/// The time that a policy asks the API server to wait for it, unless it says otherwise.
pub const DEFAULT_TIMEOUT_SECONDS: u8 = 3;

/// One of Doorward's own kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct OwnKind {
    pub kind: &'static str,
    pub plural: &'static str,
}

#[expect(missing_docs, reason = "the names say it")]
impl OwnKind {
    pub const POLICY: Self = Self { kind: "AdmissionPolicy", plural: "admissionpolicies" };
    pub const EXCEPTION: Self = Self { kind: "AdmissionException", plural: "admissionexceptions" };
    pub const LIBRARY: Self = Self { kind: "AdmissionLibrary", plural: "admissionlibraries" };
    pub const ALL: [Self; 3] = [Self::POLICY, Self::EXCEPTION, Self::LIBRARY];

    /// The path of its objects in a cluster.
    pub fn collection(self) -> String {
        format!("/apis/{API_VERSION}/{}", self.plural)
    }

    /// An object of this kind that has nothing but a name and a spec.
    pub fn manifest(self, name: &str, spec: &Value) -> Manifest {
        let metadata = json!({"name": name});
        let object = json!({"apiVersion": API_VERSION, "kind": self.kind, "metadata": metadata, "spec": spec});
        Manifest::from_value(name, object)
    }
}

/// A rule for admitting objects, which may depend on other objects.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicySpec {
    /// Which requests the policy applies to.
    pub match_constraints: MatchResources,
    /// CEL conditions that must all hold for the policy to apply. They may read `params`, but not
    /// `variables` or `lookups`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_conditions: Vec<NamedExpression>,
    /// What happens when a lookup fails or the policy is at fault. The default is Fail.
    #[serde(default)]
    pub failure_policy: FailurePolicy,
    /// What a failed validation leads to. The default is [Deny].
    pub validation_actions: Option<Vec<ValidationAction>>,
    /// Other `validationActions` for some namespaces. The first whose selector matches wins.
    #[serde(default)]
    pub validation_action_overrides: Vec<ActionOverride>,
    /// What becomes of an update that breaks a rule just as the stored object does. The default is Deny.
    #[serde(default)]
    pub existing_violations: ExistingViolations,
    /// Whether the mutations change the object. The default is Apply.
    #[serde(default)]
    pub mutation_mode: MutationMode,
    /// Whether audits evaluate the policy. The default is true.
    pub background: Option<bool>,
    /// If given, a policy for pods also checks the pod that a workload would make. `{}` is enough.
    pub pod_templates: Option<PodTemplatesSpec>,
    /// The libraries whose functions the expressions call.
    #[serde(default)]
    pub imports: Vec<ImportSpec>,
    /// Where the policy runs. The default is Auto.
    #[serde(default)]
    pub placement: Placement,
    /// How long the API server waits for the webhook, from 1 to 30 seconds. The default is 3.
    #[schemars(range(min = 1, max = 30))]
    pub timeout_seconds: Option<u8>,
    /// Whether the policy also applies to what a cluster needs to stay up: kube-system,
    /// kube-node-lease, Doorward's namespace, Leases, Nodes, Events, and token and access reviews.
    #[serde(default)]
    pub include_lifelines: bool,
    /// Any JSON, which expressions read as `params`.
    pub params: Option<Value>,
    /// The kind of a Kubernetes policy's parameters. An `AdmissionPolicy` has none.
    #[schemars(skip)]
    pub param_kind: Option<KindSpec>,
    /// The other objects that expressions read, as `lookups.NAME`.
    #[serde(default)]
    pub lookups: Vec<LookupSpec>,
    /// Named expressions, read as `variables.NAME`. Each is evaluated when first needed, and may read
    /// those before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<NamedExpression>,
    /// What must be true of the final object.
    #[serde(default)]
    pub validations: Vec<ValidationSpec>,
    /// Values for the request's audit event.
    #[serde(default)]
    pub audit_annotations: Vec<AuditAnnotationSpec>,
    /// Changes to the object, made in order.
    #[serde(default)]
    pub mutations: Vec<MutationSpec>,
    /// Whether the mutations run once more after a later change to the object. The default is Never.
    #[serde(default)]
    pub reinvocation_policy: ReinvocationPolicy,
}

/// A CEL expression with a name.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields)]
pub struct NamedExpression {
    /// A name that is unique in its list.
    pub name: String,
    /// The CEL expression.
    pub expression: String,
}

/// One thing that must be true.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ValidationSpec {
    /// What results, logs and exceptions call this rule. It is unique in the policy. The default is the rule's
    /// position, from 0.
    pub name: Option<String>,
    /// A CEL expression that is true for a valid object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub expression: String,
    /// Several rules in place of `expression`, each with its own field and message. They are tried in
    /// order, and only the first that is broken is reported; under `forEach`, the first for each entry.
    #[serde(default)]
    pub checks: Vec<CheckSpec>,
    /// A CEL list or map. The validation runs for each entry, with `item` and `index` bound.
    pub for_each: Option<String>,
    /// The field to blame. Braces hold a CEL expression, as in `spec.ports[{index}].name`.
    pub field_path: Option<String>,
    /// What to tell the user.
    pub message: Option<String>,
    /// A CEL expression for what to tell the user. If it fails, `message` is used.
    pub message_expression: Option<String>,
    /// The reason, and so the HTTP code, of the denial. The default is Invalid.
    #[serde(default)]
    pub reason: Reason,
}

/// One of a validation's `checks`.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CheckSpec {
    /// A CEL expression that is true for a valid object.
    pub expression: String,
    /// The field to blame. Braces hold a CEL expression.
    pub field_path: Option<String>,
    /// What to tell the user.
    pub message: Option<String>,
    /// A CEL expression for what to tell the user. If it fails, `message` is used.
    pub message_expression: Option<String>,
}

/// A value for the audit event.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AuditAnnotationSpec {
    /// The annotation's key, which is unique in the policy.
    pub key: String,
    /// A CEL expression for a string. Null or an empty string leaves the annotation out.
    pub value_expression: String,
}

/// One change to the object.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct MutationSpec {
    /// Which of the other two fields is set.
    pub patch_type: PatchType,
    /// A CEL list of `JSONPatch{}` operations.
    pub json_patch: Option<ExpressionSpec>,
    /// A CEL `Object{}` to merge in, as server-side apply would.
    pub apply_configuration: Option<ExpressionSpec>,
}

/// A CEL expression.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpressionSpec {
    /// The CEL expression.
    pub expression: String,
}

/// How a mutation describes its change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PatchType {
    /// By a list of JSON Patch operations.
    #[serde(rename = "JSONPatch")]
    JsonPatch,
    /// By a partial object.
    ApplyConfiguration,
}

/// What happens when a policy cannot decide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum FailurePolicy {
    /// The request is refused.
    #[default]
    Fail,
    /// The request goes on, with a warning.
    Ignore,
}

/// What a failed validation leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ValidationAction {
    /// The request is denied.
    Deny,
    /// The client gets a warning.
    Warn,
    /// The audit event records it.
    Audit,
}

/// Where a policy runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Placement {
    /// In the API server if that gives the same answers, else in the webhook. A policy that is there for a
    /// forEach, a fieldPath, a reason or a Snapshot lookup gets a precheck if it can have one.
    #[default]
    Auto,
    /// In the webhook.
    Webhook,
    /// In the API server.
    #[serde(rename = "APIServer")]
    ApiServer,
    /// The API server admits what passes the validations, and calls the webhook for the rest.
    Precheck,
}

/// Whether mutations run again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ReinvocationPolicy {
    /// They run once.
    #[default]
    Never,
    /// They run once more if the object has changed.
    IfNeeded,
}

/// Why a request is denied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Reason {
    /// 400.
    BadRequest,
    /// 401.
    Unauthorized,
    /// 403.
    Forbidden,
    /// 409.
    Conflict,
    /// 413.
    RequestEntityTooLarge,
    /// 422.
    #[default]
    Invalid,
}

impl Reason {
    /// The `reason` and `code` of a Kubernetes `Status`.
    pub fn status(self) -> (&'static str, u16) {
        match self {
            Self::BadRequest => ("BadRequest", 400),
            Self::Unauthorized => ("Unauthorized", 401),
            Self::Forbidden => ("Forbidden", 403),
            Self::Conflict => ("Conflict", 409),
            Self::RequestEntityTooLarge => ("RequestEntityTooLarge", 413),
            Self::Invalid => ("Invalid", 422),
        }
    }

    /// Whether Kubernetes documents this reason for its own policies. It still refuses `Unauthorized`.
    pub fn is_kubernetes(self) -> bool {
        !matches!(self, Self::BadRequest | Self::Conflict)
    }
}
