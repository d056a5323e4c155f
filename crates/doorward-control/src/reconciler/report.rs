//! Publishes the statuses, in the objects, the log and the metrics, each only if it changed.

use doorward_core::spec::OwnKind;
use serde::Serialize;
use serde_json::json;

use super::Desired;
use super::round::{Round, SOON};
use crate::Metrics;
use crate::api::Api;
use crate::json::at;
use crate::objects::Observed;
use crate::status::exception::{self, Surroundings};
use crate::status::{self, Condition, Status, Statuses, library};

/// Returns the statuses to remember, in which an earlier one stands for one that is unknown.
pub(super) fn log(mut statuses: Statuses, earlier: &Statuses, metrics: &Metrics) -> Statuses {
    for (id, status) in &mut statuses {
        let earlier = earlier.get(id).and_then(Option::as_ref);
        let Some(status) = status else {
            *status = earlier.cloned();
            continue;
        };
        let (policy, runs_in) = (&*id.name, status.placement);
        let why = status.placed.as_ref().map(|placed| &placed.message);
        match status.problem() {
            _ if earlier == Some(status) => {}
            None => {
                let scope = &status.enforced.message;
                let races = status.serializable.as_ref().map(|it| &it.message);
                tracing::info!(policy, runs_in, why, scope, races, "a policy is in force");
            }
            Some(Condition { reason: "Pending", message, .. }) => {
                tracing::info!(policy, runs_in, waiting = message, "a policy is pending");
            }
            Some(Condition { reason, message, .. }) => {
                tracing::warn!(policy, runs_in, reason, problem = message, "a policy is not ready");
            }
        }
    }
    for placement in Status::PLACEMENTS {
        let count = statuses.values().flatten().filter(|it| it.placement == placement).count();
        metrics.policies.get_or_create(&[("placement", placement)]).set(count as i64);
    }
    metrics
        .forbidden
        .set(statuses.values().flatten().filter(|it| it.is_forbidden()).count() as i64);
    statuses
}

pub(super) async fn write(
    round: &mut Round<'_, impl Api>,
    desired: &Desired<'_>,
    around: &Surroundings<'_>,
) {
    let (Desired { policies, audits, .. }, now) = (desired, around.now);
    for object in policies.objects.values() {
        let status = status::write_for(object, around.statuses, *audits, now);
        patch(round, OwnKind::POLICY, (&object.observed, &object.error), status).await;
    }
    for object in policies.handed_over.values().map(Observed::new) {
        let status = Some(status::handed_over(&object, now));
        patch(round, OwnKind::POLICY, (&object, &None), status).await;
    }
    for (name, object) in &policies.exceptions {
        let status = exception::of(object, policies.has_file_exception(name), around);
        if status.iter().flat_map(|it| &it.conditions).any(|it| it.reason == "Pending") {
            round.requeue_within(SOON);
        }
        patch(round, OwnKind::EXCEPTION, (&object.observed, &object.error), status).await;
    }
    for (name, object) in &policies.libraries {
        let status = library::of(name, object, policies, now);
        patch(round, OwnKind::LIBRARY, (&object.observed, &object.error), Some(status)).await;
    }
}

async fn patch(
    round: &mut Round<'_, impl Api>,
    kind: OwnKind,
    (object, error): (&Observed, &Option<String>),
    status: Option<impl Serialize>,
) {
    let Some(status) = status.map(|it| json!(it)).filter(|it| it != at(&object.object, "/status"))
    else {
        return;
    };
    let name = object.metadata("name");
    if let Some(problem) =
        error.as_ref().filter(|_| object.status.observed_generation != object.generation)
    {
        match kind {
            OwnKind::POLICY => tracing::warn!(policy = name, problem, "a policy is set aside"),
            _ => tracing::warn!(kind = kind.kind, name, problem, "an object is set aside"),
        }
    }
    let operations = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": object.metadata("resourceVersion")},
        {"op": "add", "path": "/status", "value": status},
    ]);
    match round.api.patch(&format!("{}/{name}/status", kind.collection()), &operations).await {
        // Otherwise the object has changed or gone, and the watch will report that.
        Err(error) if !error.cause.is(&[404, 409]) => round.report(&error),
        _ => {}
    }
}
