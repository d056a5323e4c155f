//! The replies that kube-apiserver gives for its own policies.

use crate::kind::qualified;
use crate::policy::Wording;
use crate::spec::Reason;
use crate::{Cause, Details, Fault, FaultKind, Request, Status};

pub(super) const VALIDATING: Wording = Wording {
    cause: |title, violation| cause(title, &violation.message),
    warning: |title, violation| format!("Validation failed for {title}: {}", violation.message),
    denial,
    fault: validation_fault,
};

pub(super) const MUTATING: Wording = Wording { fault: mutation_fault, ..VALIDATING };

fn cause(title: &str, message: &str) -> Cause {
    Cause { reason: None, message: format!("{title} denied request: {message}"), field: None }
}

/// Every refusal is worded as "forbidden", and names the resource.
fn denial(request: &Request<'_>, reason: Reason, causes: Vec<Cause>) -> Status {
    let is_collection = request.name.is_empty() && request.object.is_null();
    let name = if is_collection { "Unknown" } else { request.display_name() };
    let (group, resource) = (request.requested.group, request.requested.resource);
    let first = causes.first().map_or("", |cause| &cause.message);
    let message = format!("{} {name:?} is forbidden: {first}", qualified(resource, group));
    Status::new(reason.status(), message, Details::of([name, group, resource], causes))
}

fn validation_fault(request: &Request<'_>, title: &str, fault: &Fault) -> Option<Status> {
    let causes = vec![cause(title, &fault.message)];
    (!matches!(fault.kind, FaultKind::Lookup | FaultKind::Forbidden))
        .then(|| denial(request, Reason::Invalid, causes))
}

fn mutation_fault(request: &Request<'_>, title: &str, fault: &Fault) -> Option<Status> {
    let reason = match fault.kind {
        FaultKind::Lookup | FaultKind::Forbidden => return None,
        FaultKind::Undecodable => {
            let message = format!("Internal error occurred: {} ({title})", fault.message);
            return Some(Status::internal_error(message));
        }
        FaultKind::Binding => "Forbidden",
        FaultKind::Evaluation | FaultKind::Annotation => "Invalid",
    };
    // The code is 403 whatever the reason, and the message is the bare cause.
    let cause = cause(title, &fault.message);
    let message = cause.message.clone();
    Some(Status { reason, message, ..denial(request, Reason::Forbidden, vec![cause]) })
}
