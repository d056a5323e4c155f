//! Publishes the statuses, in the objects, the log and the metrics, each only if it changed.

use std::time::Duration;

use doorward_core::spec::OwnKind;
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::Desired;
use super::round::{Round, SOON};
use crate::Metrics;
use crate::api::{Api, Result};
use crate::json::{at, text};
use crate::objects::StoredObject;
use crate::status::exception::{self, Surroundings};
use crate::status::{self, Condition, Status, Statuses, library};

/// How long one reconcile goes on writing statuses.
const WRITE_TIME: Duration = Duration::from_millis(1500);

const CONCURRENT_WRITES: usize = 8;

/// With more writes than this to make, a new policy gets no status while it is only pending.
const MAX_BACKLOG: usize = 100;

/// How long a policy counts as new.
const NEW_FOR: SignedDuration = SignedDuration::from_secs(30);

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

/// Writes the statuses that have changed, the most urgent first. What takes too long is left to the next
/// reconcile, so that thousands of statuses hold back no registration.
pub(super) async fn write(
    round: &mut Round<'_, impl Api>,
    desired: &Desired<'_>,
    around: &Surroundings<'_>,
) {
    let (Desired { policies, audits, .. }, now) = (desired, around.now);
    let handed_over = Vec::from_iter(policies.handed_over.values().map(StoredObject::new));
    let mut writes = Vec::new();
    for object in policies.objects.values() {
        let status = status::write_for(object, around.statuses, *audits, now);
        writes.extend(Write::of(OwnKind::POLICY, (&object.observed, &object.error), status));
    }
    for object in &handed_over {
        let status = Some(status::handed_over(object, now));
        writes.extend(Write::of(OwnKind::POLICY, (object, &None), status));
    }
    for (name, object) in &policies.exceptions {
        let status = exception::of(object, policies.has_file_exception(name), around);
        if status.iter().flat_map(|it| &it.conditions).any(|it| it.reason == "Pending") {
            round.requeue_within(SOON);
        }
        writes.extend(Write::of(OwnKind::EXCEPTION, (&object.observed, &object.error), status));
    }
    for (name, object) in &policies.libraries {
        let status = Some(library::of(name, object, policies, now));
        writes.extend(Write::of(OwnKind::LIBRARY, (&object.observed, &object.error), status));
    }
    writes.sort_by_key(|it| it.urgency);
    if writes.len() > MAX_BACKLOG {
        round.requeue_within(SOON);
        let is_new = |it: &Write<'_>| {
            let created = it.object.metadata("creationTimestamp").parse::<Timestamp>();
            created.is_ok_and(|created| now.duration_since(created) < NEW_FOR)
        };
        writes.retain(|it| it.urgency != Urgency::Passing || !is_new(it));
    }
    let (api, began) = (round.api, round.api.now());
    for batch in writes.chunks(CONCURRENT_WRITES) {
        if api.now() - began > WRITE_TIME {
            return round.requeue_within(Duration::ZERO);
        }
        for result in join_all(batch.iter().map(|it| it.send(api))).await {
            // Otherwise the object has changed or gone, and the watch will report that.
            result.err().filter(|it| !it.cause.is(&[404, 409])).inspect(|it| round.report(it));
        }
    }
}

/// A status that an object is to have.
struct Write<'w> {
    kind: OwnKind,
    object: &'w StoredObject,
    /// Why its generation does not compile.
    error: &'w Option<String>,
    urgency: Urgency,
    /// As text, which is a tenth of the size.
    status: Box<RawValue>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    /// The object has a status, which is no longer true.
    Correction,
    First,
    /// The first would only say that the policy is pending.
    Passing,
}

impl<'w> Write<'w> {
    /// `None` if the object has that status.
    fn of(
        kind: OwnKind,
        (object, error): (&'w StoredObject, &'w Option<String>),
        status: Option<impl Serialize>,
    ) -> Option<Self> {
        let (status, stored) = (json!(status?), at(&object.object, "/status"));
        let is_pending = |status| text(status, "/conditions/0/reason") == "Pending";
        let urgency = match () {
            () if status == *stored => return None,
            () if !stored.is_null() && !is_pending(stored) => Urgency::Correction,
            () if is_pending(&status) => Urgency::Passing,
            () => Urgency::First,
        };
        Some(Self { kind, object, error, urgency, status: to_raw_value(&status).ok()? })
    }

    async fn send(&self, api: &impl Api) -> Result<Value> {
        let Self { kind, object, error, status, .. } = self;
        let name = object.metadata("name");
        if let Some(problem) =
            error.as_ref().filter(|_| object.status.observed_generation != object.generation)
        {
            match *kind {
                OwnKind::POLICY => tracing::warn!(policy = name, problem, "a policy is set aside"),
                _ => tracing::warn!(kind = kind.kind, name, problem, "an object is set aside"),
            }
        }
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.metadata("resourceVersion")},
            {"op": "add", "path": "/status", "value": status},
        ]);
        api.patch(&format!("{}/{name}/status", kind.collection()), &operations).await
    }
}
