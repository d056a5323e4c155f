//! Publishes the policies' statuses, in the objects, the log and the metrics, each only if it changed.

use doorward_core::spec::API_VERSION;
use serde_json::json;

use super::round::Round;
use crate::api::Api;
use crate::status::{self, Condition, Status, Statuses};
use crate::{Metrics, Policies};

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
                tracing::info!(policy, runs_in, why, scope, "a policy is in force");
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
    statuses
}

pub(super) async fn write(
    round: &mut Round<'_, impl Api>,
    policies: &Policies,
    statuses: &Statuses,
) {
    for (name, object) in &policies.objects {
        let Some(status) = status::write_for(object, statuses, round.api.timestamp()) else {
            continue;
        };
        if object.error.is_some() && object.status.observed_generation != object.generation {
            let problem = status::compiled(object).message;
            tracing::warn!(policy = name, problem, "a policy is set aside");
        }
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.resource_version()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let path = format!("/apis/{API_VERSION}/admissionpolicies/{name}/status");
        match round.api.patch(&path, &operations).await {
            // Otherwise the object has changed or gone, and the watch will report that.
            Err(error) if !error.cause.is(&[404, 409]) => round.report(&error),
            _ => {}
        }
    }
}
