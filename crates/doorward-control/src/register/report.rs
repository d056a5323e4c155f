//! Publishes the policies' standings, each only when it has changed.

use std::collections::BTreeMap;

use doorward_core::spec::API_VERSION;
use doorward_plan::PolicyId;
use serde_json::json;

use super::status::{Aspect, Standing, compiled};
use crate::api::{Api, ApiError};
use crate::metrics::Metrics;
use crate::policies::{Loaded, PolicyObject};

pub(super) type Standings = BTreeMap<PolicyId, Standing>;

#[derive(Default)]
pub(super) struct Reporter {
    logged: Standings,
}

impl Reporter {
    pub(super) async fn report(
        &mut self,
        api: &Api,
        loaded: &Loaded,
        standings: Standings,
        metrics: &Metrics,
    ) -> Result<(), ApiError> {
        for placement in Standing::PLACEMENTS {
            metrics.placed(
                placement,
                standings.values().filter(|it| it.placement == placement).count(),
            );
        }
        standings.iter().filter(|(id, now)| self.logged.get(id) != Some(now)).for_each(log);
        self.logged = standings;
        let mut outcome = Ok(());
        for object in loaded.objects.values() {
            outcome = outcome.and(write(api, object, &self.standing_of(object)).await);
        }
        outcome
    }

    fn standing_of(&self, object: &PolicyObject) -> Standing {
        let Some(good) = &object.good else {
            return Standing::idle(Aspect::no("CompileError", "no version of it has compiled"));
        };
        self.logged.get(&good.policy.member.id).cloned().unwrap_or_else(|| {
            Standing::idle(Aspect::no("Shadowed", "a policy of this name is loaded from a file"))
        })
    }
}

fn log((id, standing): (&PolicyId, &Standing)) {
    let (policy, runs_in) = (&*id.name, standing.placement);
    let why = standing.placed.as_ref().map(|placed| &placed.message);
    match standing.problem() {
        None => tracing::info!(policy, runs_in, why, "a policy is in force"),
        Some(Aspect { reason: "Pending", .. }) => {}
        Some(Aspect { reason, message, .. }) => {
            tracing::warn!(policy, runs_in, reason, problem = message, "a policy is not ready");
        }
    }
}

async fn write(api: &Api, object: &PolicyObject, standing: &Standing) -> Result<(), ApiError> {
    let status = standing.status(object);
    if status == object.status {
        return Ok(());
    }
    if object.mistake.is_some() && object.status.observed_generation != object.generation {
        tracing::warn!(
            policy = object.name,
            problem = compiled(object).message,
            "a policy is set aside"
        );
    }
    let operations = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": object.resource_version},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let path = format!("/apis/{API_VERSION}/admissionpolicies/{}/status", object.name);
    match api.patch(&path, &operations).await {
        // The object has changed or gone, and the watch will tell.
        Err(error) if error.is_conflict() || error.is_not_found() => Ok(()),
        result => result.map(drop),
    }
}
