//! Where a policy runs, and the condition `Placed`, which is true if valid writes need no replica.

use doorward_core::spec::Placement;
use doorward_core::{Phase, Policy};

use super::{Called, Condition, PhaseStatus};

/// `status.placement` and the condition. `None` if the policy runs nowhere.
pub(super) fn of(phases: &[PhaseStatus], policy: &Policy) -> Option<(&'static str, Condition)> {
    let place = |it: &PhaseStatus| match it.in_webhook {
        Some(Called::AfterPrecheck) => Some("Precheck"),
        Some(_) => Some("Webhook"),
        None => it.placed.as_ref().map(|_| "APIServer"),
    };
    let placement = phases
        .iter()
        .filter_map(place)
        .reduce(|one, other| if one == other { one } else { "Both" })?;
    let why = phases.iter().filter_map(|PhaseStatus { phase, in_webhook, .. }| {
        let (Called::WithoutSnapshot(why) | Called::Always(why)) = in_webhook.as_ref()? else {
            return None;
        };
        let what = if *phase == Phase::Mutate { "mutations" } else { "validations" };
        Some(format!("its {what} run in the webhook, as {why}"))
    });
    let why = why.collect::<Vec<_>>().join("; ");
    let is_any = |is_wanted: fn(&Called) -> bool| {
        phases.iter().filter_map(|it| it.in_webhook.as_ref()).any(is_wanted)
    };
    let condition = match policy.placement {
        _ if is_any(|it| matches!(it, Called::WithoutSnapshot(_))) => {
            Condition::no("SnapshotTooLarge", why)
        }
        Placement::ApiServer | Placement::Precheck if !why.is_empty() => {
            Condition::no("CannotBePlaced", why)
        }
        _ if !why.is_empty() => Condition::no("Webhook", why),
        _ if is_any(|it| *it == Called::AfterPrecheck) => Condition::yes(
            "Precheck",
            "valid writes pass with no replica running; the webhook is called for the others",
        ),
        _ if policy.pod_templates.is_some() => Condition::yes(
            "Placed",
            "it holds for pods with no replica running; the webhook checks pod templates",
        ),
        _ => Condition::yes("Placed", "it holds with no replica running"),
    };
    Some((placement, condition))
}
