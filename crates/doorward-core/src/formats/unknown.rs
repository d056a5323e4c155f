//! Tells a policy that Doorward cannot run from an ordinary object.

use doorward_manifest::{Diagnostic, Manifest, nearest};
use doorward_schema::split_api_version;

use super::FRONT_ENDS;

/// The API groups of other engines' policies, and the engines.
const ENGINES: [(&str, &str); 8] = [
    ("kyverno.io", "Kyverno"),
    ("policies.kyverno.io", "Kyverno"),
    ("constraints.gatekeeper.sh", "Gatekeeper"),
    ("expansion.gatekeeper.sh", "Gatekeeper"),
    ("mutations.gatekeeper.sh", "Gatekeeper"),
    ("templates.gatekeeper.sh", "Gatekeeper"),
    ("policies.kubewarden.io", "Kubewarden"),
    ("policy.jspolicy.com", "jsPolicy"),
];

/// The error for a document that no front end reads, if it is meant as a policy.
pub(crate) fn unknown_policy(manifest: &Manifest) -> Option<Diagnostic> {
    let (api_version, kind) = (manifest.text("/apiVersion"), manifest.text("/kind"));
    let error = |message: String| manifest.error_at(&"kind".into(), message);
    const AS_STATE: &str = "if policies only look it up, give it in --state";
    if let Some((_, engine)) = ENGINES.iter().find(|it| it.0 == split_api_version(api_version).0) {
        let help = format!("rewrite it as an AdmissionPolicy; {AS_STATE}");
        return Some(error(format!("Doorward does not run {engine}'s {kind}")).with_help(help));
    }
    let has = |key| manifest.value().get("spec").is_some_and(|spec| spec.get(key).is_some());
    let is_shaped_like_one = has("matchConstraints") && (has("validations") || has("mutations"))
        || has("policyName")
            && (has("validationActions") || has("paramRef") || has("matchResources"));
    let meant = nearest(kind, FRONT_ENDS.iter().map(|it| it.kind))
        .and_then(|it| FRONT_ENDS.iter().find(|of| of.kind == it));
    let is_named_like_one = meant.is_some_and(|it| {
        it.kind.len().abs_diff(kind.len()) <= 2 && kind.to_lowercase().contains("adm")
    });
    (is_shaped_like_one || is_named_like_one).then(|| {
        let help = meant.map_or(AS_STATE.to_owned(), |it| {
            format!(
                "did you mean `{}` in `{}/{}`?",
                it.kind,
                it.group,
                it.versions.first().unwrap_or(&"")
            )
        });
        error(format!(
            "{api_version} {kind} looks like a policy, and is not one that Doorward knows"
        ))
        .with_help(help)
    })
}
