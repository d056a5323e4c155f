//! Where policy formats differ. The engine and the planner read this, and never ask for the format.

use crate::spec::Reason;
use crate::{Cause, Fault, Request, Status, Violation};

/// How a policy is matched, evaluated and reported.
pub struct Semantics {
    /// Whether an update that only removes finalizers or owner references is spared: it is not denied
    /// for an existing violation, and on a terminating object it is not mutated.
    pub spares_cleanups: bool,
    /// Whether each object of a deleted collection has its name in `request.name` and `resourceNames`.
    pub names_deleted_objects: bool,
    /// Why the policy is never placed in the API server.
    pub webhook_only: Option<&'static str>,
    /// Whether admission policies, their bindings, and token and access reviews are exempt.
    pub(crate) exempts_policies_and_reviews: bool,
    /// Whether the name label of a Namespace whose name is yet to be generated is trusted.
    pub(crate) trusts_name_label: bool,
    /// Whether `matchConditions` see `namespaceObject`, and not null.
    pub conditions_see_namespace: bool,
    /// Whether selectors see the changes of the mutations that ran before.
    pub(crate) matches_mutated_object: bool,
    /// Whether `IfNeeded` runs it again after any change, and not only after a later policy's.
    pub(crate) reinvoked_after_any_change: bool,
    /// Whether audit annotations have a cost budget of their own.
    pub(crate) separate_annotation_budget: bool,
    /// Whether runs of spaces in a warning are kept.
    pub(crate) keeps_spaces_in_warnings: bool,
    pub(crate) patching: Patching,
    pub(crate) errors: ErrorHandling,
    pub(crate) wording: Wording,
}

/// How a mutation is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patching {
    /// Only what it says is changed. A result that the API server would not store is a fault.
    AsWritten,
    /// With kube-apiserver's limits on values, and the result decoded and defaulted.
    AsApiServer,
}

/// What becomes of an expression's error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorHandling {
    /// The first is a fault of the policy. It refuses the request, or fails open with a warning.
    FirstIsFault,
    /// Each counts as a failed validation under `Fail`, and is dropped silently under `Ignore`.
    EachIsViolation,
}

/// How results are put into a reply. The `&str` is the [title](super::Binding::title) of the policy.
pub(crate) struct Wording {
    pub(crate) cause: fn(&str, &Violation) -> Cause,
    pub(crate) warning: fn(&str, &Violation) -> String,
    /// The status when this policy's violation is the first.
    pub(crate) denial: fn(&Request<'_>, Reason, Vec<Cause>) -> Status,
    /// The status of a fault, if it is not the usual 500.
    pub(crate) fault: fn(&Request<'_>, &str, &Fault) -> Option<Status>,
}
