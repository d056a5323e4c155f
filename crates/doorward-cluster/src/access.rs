//! `authorizer`, by SubjectAccessReviews.

use doorward_core::cluster::{Access, AccessReview, LookupError, Target};
use doorward_json::Json;
use doorward_kube::Client;
use serde_json::json;

pub(crate) async fn review(client: Client, review: AccessReview) -> Result<Access, LookupError> {
    let AccessReview { user, uid, groups, extra, verb, target } = review;
    let selector = |raw: String| (!raw.is_empty()).then(|| json!({"rawSelector": raw}));
    let (path, resource) = match target {
        Target::Path(path) => (Some(json!({"verb": verb, "path": path})), None),
        Target::Resource {
            group,
            resource,
            subresource,
            namespace,
            name,
            field_selector,
            label_selector,
        } => {
            let attributes = json!({
                "verb": verb,
                "group": group,
                "version": "*",
                "resource": resource,
                "subresource": subresource,
                "namespace": namespace,
                "name": name,
                "fieldSelector": selector(field_selector),
                "labelSelector": selector(label_selector),
            });
            (None, Some(attributes))
        }
    };
    let spec = json!({"user": user, "uid": uid, "groups": groups, "extra": extra, "nonResourceAttributes": path, "resourceAttributes": resource});
    let body = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
    let reply = client.review("/apis/authorization.k8s.io/v1/subjectaccessreviews", &body).await?;
    let text = |key| reply.root().text_at(&["status", key]);
    let allowed = reply.root().at(&["status", "allowed"]).and_then(Json::as_bool) == Some(true);
    let error = authorizer_error(text("evaluationError"));
    match error {
        // A failed authorizer is an outage, not a denial.
        Some(error) if !allowed => Err(LookupError::Failed {
            summary: "the cluster's authorizer failed".into(),
            message: error.into(),
        }),
        _ => Ok(Access { allowed, reason: text("reason").into(), error: error.map(Into::into) }),
    }
}

/// What is left of an `evaluationError` without the notes that the API server appends for selectors
/// that do not parse. It decides as if they were absent, and its own `authorizer` reports no error.
fn authorizer_error(mut error: &str) -> Option<&str> {
    loop {
        let (before, last) = error.rsplit_once("; ").unwrap_or(("", error));
        if !(last.starts_with("spec.resourceAttributes.") && last.ends_with("due to parse error")) {
            return Some(error).filter(|error| !error.is_empty());
        }
        error = before;
    }
}
