//! What the engine decides. A broken rule, an outage and a faulty policy are three types, so that
//! one cannot be reported as another.

mod response;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_json::Document;
pub use status::{Cause, Details, Status};

use crate::spec::Reason;
use crate::{Policy, PolicyKind};

/// The result of one phase of admission.
#[derive(Debug, Default)]
pub struct Decision {
    /// Whether the request may go on.
    pub verdict: Verdict,
    /// For the client, whatever the verdict.
    pub warnings: Vec<String>,
    /// For the audit event.
    pub audit_annotations: BTreeMap<String, String>,
    /// The object after mutation, if it is allowed and changed.
    pub object: Option<Document>,
    /// How each policy that applied came out, by its position in the [set](crate::PolicySet::policies).
    pub outcomes: Vec<(usize, Outcome)>,
    /// Every fault, the ignored ones too, for the operator's log.
    pub faults: Vec<Finding<Fault>>,
}

/// Whether a request may go on, and if not, whose doing that is.
#[derive(Debug, Default)]
pub enum Verdict {
    /// It may.
    #[default]
    Allowed,
    /// The object breaks these rules, of which there is at least one.
    Denied(Vec<Finding<Violation>>),
    /// Nobody is to blame, and trying again may help.
    Unavailable(Finding<Unavailable>),
    /// A policy is at fault.
    Faulted(Finding<Fault>),
}

impl Verdict {
    /// Whether the request may go on.
    pub fn is_allowed(&self) -> bool {
        matches!(self, Self::Allowed)
    }
}

/// Something that a policy found.
#[derive(Clone, Debug)]
pub struct Finding<T> {
    /// The policy.
    pub policy: Arc<Policy>,
    /// The binding's name, which is empty for an `AdmissionPolicy`.
    pub binding: Arc<str>,
    /// What it found.
    pub what: T,
}

/// The object breaks a rule.
#[derive(Clone, Debug)]
pub struct Violation {
    /// The validation's position in its policy.
    pub validation: usize,
    /// The reason, and so the code.
    pub reason: Reason,
    /// The field to blame.
    pub field: Option<String>,
    /// What to tell the user.
    pub message: String,
}

/// A needed lookup failed, or time ran out.
#[derive(Clone, Debug)]
pub struct Unavailable {
    /// What could not be done and why, to follow the policy's name.
    pub message: String,
}

/// The policy is at fault.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What sort of fault it is.
    pub kind: FaultKind,
    /// Where in the spec, such as `validations[0]`.
    pub place: String,
    /// What went wrong. It may quote the request, so it is for the user and not for logs.
    pub message: String,
}

/// The sorts of [`Fault`]. kube-apiserver answers each differently for its own kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An expression failed, or a patch does not apply.
    Evaluation,
    /// An audit annotation's expression failed.
    Annotation,
    /// A binding's parameters are missing or misplaced.
    Binding,
    /// A mutation made an object that the API server could not decode.
    Undecodable,
    /// A lookup cannot work as things are set up, for lack of RBAC above all.
    Lookup,
}

/// How one policy came out, from the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// It had no objection.
    Allowed,
    /// It changed the object.
    Mutated,
    /// A rule is broken, and only the audit event says so.
    Audited,
    /// A rule is broken, and the client is warned.
    Warned,
    /// It could not decide, and let the request through.
    FailedOpen,
    /// It could not decide for an outage, and refused.
    Unavailable,
    /// It is at fault, and refused.
    Fault,
    /// A rule is broken, and it refused.
    Denied,
}

impl Outcome {
    /// How many outcomes there are.
    pub const COUNT: usize = Self::Denied as usize + 1;

    /// The value of the `outcome` label in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Mutated => "mutated",
            Self::Audited => "audited",
            Self::Warned => "warned",
            Self::FailedOpen => "failed_open",
            Self::Unavailable => "unavailable",
            Self::Fault => "fault",
            Self::Denied => "denied",
        }
    }
}

impl<T> Finding<T> {
    /// How messages name the policy. Kubernetes' kinds are named as kube-apiserver names them.
    pub(crate) fn author(&self) -> String {
        let (name, binding) = (&self.policy.name, &self.binding);
        match self.policy.kind {
            PolicyKind::Doorward => format!("policy {name}"),
            PolicyKind::Validating => {
                format!("ValidatingAdmissionPolicy '{name}' with binding '{binding}'")
            }
            PolicyKind::Mutating => format!("policy '{name}' with binding '{binding}'"),
        }
    }
}
