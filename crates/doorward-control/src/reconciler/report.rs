//! Publishes the policies' statuses, in the log, the metrics and the objects, each only if it changed.

use doorward_core::spec::API_VERSION;
use doorward_kube::Client;
use jiff::Timestamp;
use serde_json::json;

use super::Result;
use crate::status::{self, Condition, Status, Statuses};
use crate::{Metrics, Policies};

pub(super) fn log(statuses: &Statuses, earlier: &Statuses, metrics: &Metrics) {
    for placement in Status::PLACEMENTS {
        let count = statuses.values().filter(|it| it.placement == placement).count();
        metrics.policies.get_or_create(&[("placement", placement)]).set(count as i64);
    }
    for (id, status) in statuses.iter().filter(|(id, now)| earlier.get(id) != Some(now)) {
        let (policy, runs_in) = (&*id.name, status.placement);
        let why = status.placed.as_ref().map(|placed| &placed.message);
        match status.problem() {
            None => tracing::info!(policy, runs_in, why, "a policy is in force"),
            Some(Condition { reason: "Pending", .. }) => {}
            Some(Condition { reason, message, .. }) => {
                tracing::warn!(policy, runs_in, reason, problem = message, "a policy is not ready");
            }
        }
    }
}

/// One object's failure does not keep the others from being written.
pub(super) async fn write(client: &Client, policies: &Policies, statuses: &Statuses) -> Result<()> {
    let mut result = Ok(());
    for (name, object) in &policies.objects {
        let Some(status) = status::write_for(object, statuses, Timestamp::now()) else { continue };
        if object.error.is_some() && object.status.observed_generation != object.generation {
            let problem = status::compiled(object).message;
            tracing::warn!(policy = name, problem, "a policy is set aside");
        }
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let path = format!("/apis/{API_VERSION}/admissionpolicies/{name}/status");
        match client.patch(&path, &operations).await {
            // Otherwise the object has changed or gone, and the watch will report that.
            Err(error) if !error.cause.is(&[404, 409]) => result = result.and(Err(error)),
            _ => {}
        }
    }
    result
}
