//! A verdict as a Kubernetes `Status`.

use serde::Serialize;

use super::{Fault, FaultKind, Finding, Unavailable, Verdict, Violation};
use crate::PolicyKind;
use crate::kind::qualified;
use crate::review::Request;
use crate::spec::Reason;

/// Why a request is refused, in the form that the API server passes on to its client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Status {
    /// Always `Failure`.
    pub status: &'static str,
    /// The whole story in one line.
    pub message: String,
    /// A word for programs.
    pub reason: &'static str,
    /// The HTTP code.
    pub code: u16,
    /// The causes, or when to try again.
    pub details: Details,
}

/// The `details` of a [`Status`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// The object's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The object's API group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// The object's kind.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// One for each broken rule.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// Makes kubectl, Helm and client-go try again by themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

/// One broken rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    /// A word for programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    /// What is wrong. It names the policy, since kubectl prints a 422's causes and hides its message.
    pub message: String,
    /// The field to blame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl Status {
    /// The answer to an outage, which clients retry.
    pub fn unavailable(message: String) -> Self {
        Self::new(
            ("ServiceUnavailable", 503),
            message,
            Details { retry_after_seconds: Some(1), ..Details::default() },
        )
    }

    /// The answer to a fault, which clients do not retry.
    pub fn internal_error(message: String) -> Self {
        Self::new(("InternalError", 500), message, Details::default())
    }

    fn new((reason, code): (&'static str, u16), message: String, details: Details) -> Self {
        Self { status: "Failure", message, reason, code, details }
    }

    /// kube-apiserver words all its policies' refusals as "forbidden", and names the resource.
    fn as_kubernetes(request: &Request<'_>, reason: Reason, causes: Vec<Cause>) -> Self {
        let is_collection = request.name.is_empty() && request.object.is_null();
        let name = if is_collection { "Unknown" } else { request.display_name() };
        let resource = request.requested;
        let first = causes.first().map_or("", |cause| &cause.message);
        let message = format!(
            "{} {name:?} is forbidden: {first}",
            qualified(resource.resource, resource.group)
        );
        let details = Details {
            name: name.into(),
            group: resource.group.into(),
            kind: resource.resource.into(),
            causes,
            retry_after_seconds: None,
        };
        Self::new(reason.status(), message, details)
    }
}

impl Verdict {
    /// The status of a refusal.
    pub fn status(&self, request: &Request<'_>) -> Option<Status> {
        match self {
            Self::Allowed => None,
            Self::Denied(violations) => Some(denial(violations, request)),
            Self::Unavailable(finding) => Some(Status::unavailable(finding.describe())),
            Self::Faulted(finding) => Some(finding.status(request)),
        }
    }
}

fn denial(violations: &[Finding<Violation>], request: &Request<'_>) -> Status {
    let (kind, reason) =
        violations.first().map_or((PolicyKind::Doorward, Reason::Invalid), |first| {
            (first.policy.kind, first.what.reason)
        });
    let causes: Vec<Cause> = violations.iter().map(Finding::<Violation>::cause).collect();
    if kind != PolicyKind::Doorward {
        return Status::as_kubernetes(request, reason, causes);
    }
    let ((group, _, kind), name) = (request.kind(), request.display_name());
    let lines: Vec<String> = causes.iter().map(Cause::line).collect();
    let message = match reason {
        Reason::Invalid => {
            format!("{} {name:?} is invalid: {}", qualified(kind, group), lines.join("; "))
        }
        _ => lines.join("; "),
    };
    let details = Details {
        name: name.into(),
        group: group.into(),
        kind: kind.into(),
        causes,
        retry_after_seconds: None,
    };
    Status::new(reason.status(), message, details)
}

impl Cause {
    fn line(&self) -> String {
        self.field
            .as_ref()
            .map_or_else(|| self.message.clone(), |field| format!("{field}: {}", self.message))
    }
}

impl<T> Finding<T> {
    fn kubernetes_cause(&self, message: &str) -> Cause {
        Cause {
            reason: None,
            message: format!("{} denied request: {message}", self.author()),
            field: None,
        }
    }
}

impl Finding<Violation> {
    fn cause(&self) -> Cause {
        let Violation { field, message, .. } = &self.what;
        match self.policy.kind {
            PolicyKind::Doorward => Cause {
                reason: Some("FieldValueInvalid"),
                message: format!("{message} ({})", self.author()),
                field: field.clone(),
            },
            _ => self.kubernetes_cause(message),
        }
    }

    pub(crate) fn warning(&self) -> String {
        match self.policy.kind {
            PolicyKind::Doorward => self.cause().line(),
            _ => format!("Validation failed for {}: {}", self.author(), self.what.message),
        }
    }
}

impl Finding<Unavailable> {
    pub(crate) fn describe(&self) -> String {
        format!("{} {}", self.author(), self.what.message)
    }
}

impl Finding<Fault> {
    pub(crate) fn describe(&self) -> String {
        format!("{} is at fault, in {}: {}", self.author(), self.what.place, self.what.message)
    }

    fn status(&self, request: &Request<'_>) -> Status {
        let as_kubernetes = |reason| {
            Status::as_kubernetes(request, reason, vec![self.kubernetes_cause(&self.what.message)])
        };
        match (self.policy.kind, self.what.kind) {
            (PolicyKind::Doorward, _) | (_, FaultKind::Lookup) => {
                Status::internal_error(self.describe())
            }
            (_, FaultKind::Undecodable) => Status::internal_error(format!(
                "Internal error occurred: {} ({})",
                self.what.message,
                self.author()
            )),
            (PolicyKind::Validating, _) => as_kubernetes(Reason::Invalid),
            // kube-apiserver gives these a 403 whatever their reason, and the bare cause as a message.
            (PolicyKind::Mutating, kind) => Status {
                reason: if kind == FaultKind::Binding { "Forbidden" } else { "Invalid" },
                message: self.kubernetes_cause(&self.what.message).message,
                ..as_kubernetes(Reason::Forbidden)
            },
        }
    }
}
