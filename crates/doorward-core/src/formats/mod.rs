//! The front ends. Each reads one policy format, and lowers it to a [`Policy`](crate::Policy) whose
//! semantics are spelt out. A new format is a folder here, and a line in `FRONT_ENDS`.

pub mod admission_policy;
mod common;
pub mod exception;
mod kubernetes;
pub mod library;
mod unknown;

use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest};
use doorward_schema::split_api_version;

pub(crate) use self::unknown::unknown_policy;
use crate::{Binding, BoundPolicy, Exception, Libraries, Library};

pub(crate) const FRONT_ENDS: [FrontEnd; 7] = [
    admission_policy::POLICY,
    exception::EXCEPTION,
    library::LIBRARY,
    kubernetes::VALIDATING_POLICY,
    kubernetes::VALIDATING_BINDING,
    kubernetes::MUTATING_POLICY,
    kubernetes::MUTATING_BINDING,
];

/// The kinds in the front ends' API groups that are ordinary objects.
const OTHER_KINDS: [&str; 2] = ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"];

/// Reads one kind of manifest.
pub(crate) struct FrontEnd {
    pub(crate) kind: &'static str,
    group: &'static str,
    versions: &'static [&'static str],
    pub(crate) lower: fn(&Manifest, &Libraries) -> Result<Lowered, Diagnostic>,
}

#[derive(Clone)]
pub(crate) enum Lowered {
    /// A policy, with the binding that it implies, if it does.
    Policy(BoundPolicy),
    /// A binding, with the kind and the name of its policy.
    Binding(Arc<Binding>, (&'static str, Arc<str>)),
    Exception(Arc<Exception>),
    Library(Arc<Library>),
}

/// Whether a manifest is one of the kinds of policy that Doorward runs.
pub fn is_policy(manifest: &Manifest) -> bool {
    matches!(front_end(manifest), Ok(Some(it)) if it.kind.ends_with("Policy"))
}

/// The front end for a manifest, or `None` for an ordinary object. A misspelt kind or a wrong version
/// is an error, since that policy would silently not hold.
pub(crate) fn front_end(manifest: &Manifest) -> Result<Option<&'static FrontEnd>, Diagnostic> {
    let (kind, (group, version)) =
        (manifest.text("/kind"), split_api_version(manifest.text("/apiVersion")));
    match FRONT_ENDS.iter().find(|it| it.kind == kind) {
        Some(it) if it.group == group && it.versions.contains(&version) => Ok(Some(it)),
        // Kubewarden has an AdmissionPolicy too.
        _ if group == "policies.kubewarden.io" || OTHER_KINDS.contains(&kind) => Ok(None),
        Some(FrontEnd { group, versions, .. }) => {
            let versions = versions.join(", ");
            let versions =
                versions.rsplit_once(", ").map_or(versions.clone(), |(a, b)| format!("{a} or {b}"));
            let message = format!("the `apiVersion` of {kind} is {group}/{versions}");
            Err(manifest.error_at(&"apiVersion".into(), message))
        }
        None if FRONT_ENDS.iter().any(|it| it.group == group) => {
            let error = manifest.error_at(&"kind".into(), format!("{group} has no kind {kind:?}"));
            Err(error.suggesting(kind, FRONT_ENDS.iter().map(|it| it.kind).chain(OTHER_KINDS)))
        }
        None => Ok(None),
    }
}
