//! The answer to `kubectl apply` of one of Doorward's own objects.

use std::sync::Arc;
use std::time::Instant;

use doorward_cluster::{Connection, heavy_work};
use doorward_core::spec::{GROUP, Reason};
use doorward_core::{Cause, Details, Operation, Response, Review, Sources, Status};
use doorward_manifest::{Diagnostic, Manifest, head};
use serde_json::json;
use tokio::time::timeout_at;

use crate::Loaded;

/// The API server cuts every warning short once they pass 4 KiB in all.
const MAX_WARNINGS: usize = 10;
const MAX_WARNING_CHARS: usize = 380;

/// Refuses a policy that does not compile, and warns of what lint finds in one that does. In doubt, or
/// out of time, it allows: the policy's status tells the same later.
pub(super) async fn review(
    review: &Review,
    cluster: &Arc<Connection>,
    deadline: Instant,
) -> Response {
    let request = review.request();
    let spec = request.object.get("spec");
    if request.operation == Operation::Delete || spec == request.old_object.get("spec") {
        return Response::default();
    }
    let (name, [api_version, kind]) =
        (request.display_name(), ["apiVersion", "kind"].map(|key| request.object.text_at(&[key])));
    let object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let (manifest, mut sources) = (Manifest::from_value(name, object), Sources::default());
    let compiled = heavy_work(deadline, move || sources.add(&manifest).map(|()| sources)).await;
    let sources = match compiled {
        Ok(Some(Ok(sources))) => sources,
        Ok(Some(Err(error))) => {
            return Response { status: Some(refusal([name, kind], &error)), ..Response::default() };
        }
        Ok(None) | Err(_) => return Response::default(),
    };
    let (offline, now) = (Loaded::new(sources), Instant::now());
    let live = Loaded { cluster: Some(Arc::clone(cluster)), ..offline.clone() };
    let mut findings = timeout_at(
        (now + deadline.saturating_duration_since(now) / 2).into(),
        live.lint_warnings(),
    )
    .await;
    if findings.is_err() {
        findings = timeout_at(deadline.into(), offline.lint_warnings()).await;
    }
    let findings = findings.unwrap_or_default();
    let mut warnings: Vec<_> = findings
        .iter()
        .take(MAX_WARNINGS)
        .map(|it| head(&it.to_string(), MAX_WARNING_CHARS).into_owned())
        .collect();
    if findings.len() > MAX_WARNINGS {
        warnings.push(format!(
            "and {} more, which `doorward lint` shows",
            findings.len() - MAX_WARNINGS
        ));
    }
    Response { warnings, ..Response::default() }
}

/// Worded like the API server's own validation errors, which kubectl lays out by field.
fn refusal([name, kind]: [&str; 2], error: &Diagnostic) -> Status {
    let cause = Cause {
        reason: Some("FieldValueInvalid"),
        message: error.message_with_help(),
        field: error.field().map(ToString::to_string),
    };
    let message = format!("{kind}.{GROUP} {name:?} is invalid: {cause}");
    Status::new(Reason::Invalid.status(), message, Details::of([name, GROUP, kind], vec![cause]))
}
