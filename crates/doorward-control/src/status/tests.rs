use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::registration::tests::{cluster, stored_policy};

const START: Timestamp = Timestamp::UNIX_EPOCH;
const SETTLED: Actual = Actual::ApiServer { is_fresh: false };

fn called() -> Actual {
    Actual::Webhook("it has lookups".to_owned())
}

fn status_of(actual: &[Actual], paused: Paused, probation: Option<&str>) -> Status {
    let phase =
        |(phase, it): (Phase, &Actual)| PhaseStatus::new(phase, it.clone(), paused, probation);
    let phases: Vec<_> =
        [Phase::Validate, Phase::Mutate].into_iter().zip(actual).map(phase).collect();
    Status::of(&phases, Placement::Auto, &cluster())
}

/// Stores the write that is due, and tells whether one was.
fn reconcile(object: &mut Value, status: &Status, second: u64) -> bool {
    let read = PolicyObject::read(object, None);
    let statuses =
        read.policy().map(|it| (it.member.id.clone(), status.clone())).into_iter().collect();
    let write = write_for(&read, &statuses, START + Duration::from_secs(second));
    write.map(|write| object["status"] = json!(write)).is_some()
}

fn condition<'o>(object: &'o Value, kind: &str) -> &'o Value {
    object["status"]["conditions"].as_array().unwrap().iter().find(|it| it["type"] == kind).unwrap()
}

#[test]
fn a_policy_is_enforced_only_if_each_of_its_phases_is() {
    let (none, probation) = (Paused::default(), Some("no call has arrived"));
    let (switch, entries) = (Paused { switch: true, ..none }, Paused { entries: true, ..none });
    let fresh = Actual::ApiServer { is_fresh: true };
    for (actual, paused, probation, expected) in [
        (vec![called()], none, None, ("Webhook", None)),
        (vec![SETTLED], entries, probation, ("APIServer", None)),
        (vec![called(), Actual::Nowhere], switch, None, ("Webhook", None)),
        (vec![SETTLED], switch, None, ("APIServer", Some("Paused"))),
        (vec![called()], entries, probation, ("Webhook", Some("Paused"))),
        (vec![SETTLED, called()], none, probation, ("Both", Some("Probation"))),
        (vec![called(), fresh], none, None, ("Both", Some("Pending"))),
        (vec![Actual::Nowhere], none, None, ("None", Some("MatchesNothing"))),
    ] {
        let status = status_of(&actual, paused, probation);
        assert_eq!(
            (status.placement, status.problem().map(|it| it.reason)),
            expected,
            "{actual:?}"
        );
    }
}

#[test]
fn a_status_is_written_once_and_only_a_changed_condition_gets_a_new_time() {
    let mut object = stored_policy("a", "Auto");
    let mut status = status_of(&[called()], Paused::default(), None);
    assert!(reconcile(&mut object, &status, 0));
    assert!(!reconcile(&mut object, &status, 10));
    status.lookups = Some(Condition::no("Forbidden", "x".repeat(50_000)));
    assert!(reconcile(&mut object, &status, 20));
    let ready = condition(&object, "Ready");
    assert_eq!([&ready["status"], &ready["reason"]], ["False", "Forbidden"]);
    assert_eq!(ready["message"].as_str().unwrap().len(), MAX_MESSAGE_CHARS);
    assert_eq!(ready["lastTransitionTime"], "1970-01-01T00:00:20Z");
    assert_eq!(condition(&object, "Enforced")["lastTransitionTime"], "1970-01-01T00:00:00Z");
}

#[test]
fn a_broken_edit_leaves_the_last_good_generation_in_force_across_a_restart() {
    let mut object = stored_policy("a", "Auto");
    let status = status_of(&[SETTLED], Paused::default(), None);
    reconcile(&mut object, &status, 0);
    object["metadata"]["generation"] = 2.into();
    object["spec"]["validations"][0]["expression"] = "1 +".into();
    assert!(reconcile(&mut object, &status, 10));
    assert_eq!(condition(&object, "Ready")["reason"], "CompileError");
    assert_eq!(condition(&object, "Enforced")["status"], "True");
    assert_eq!(
        [&object["status"]["observedGeneration"], &object["status"]["lastGood"]["generation"]],
        [2, 1]
    );
}

#[test]
fn an_object_that_is_not_in_force_says_why() {
    let mut object = stored_policy("a", "Auto");
    let reason = |object: &Value| {
        let status = write_for(&PolicyObject::read(object, None), &Statuses::new(), START).unwrap();
        assert_eq!(status.placement, "None");
        status.conditions.into_iter().find(|it| it.r#type == "Enforced").unwrap().reason
    };
    assert_eq!(reason(&object), "Shadowed");
    object["spec"]["validations"][0]["expression"] = "1 +".into();
    assert_eq!(reason(&object), "CompileError");
}
