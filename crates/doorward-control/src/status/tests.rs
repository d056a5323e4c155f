use std::time::Duration;

use doorward_testbed::fixtures::{in_namespace, rule};
use serde_json::{Value, json};

use doorward_core::Phase;

use super::*;
use crate::placement::Loading::{self, Done, Inherited, Recent};
use crate::registration::tests::{cluster, policy, stored_policy};

const START: Timestamp = Timestamp::UNIX_EPOCH;

fn placed(progress: Progress) -> PhaseStatus {
    let (in_webhook, entry, foreign_terms) = Default::default();
    PhaseStatus { phase: Phase::Validate, placed: Some(progress), in_webhook, entry, foreign_terms }
}

fn called(progress: Progress) -> PhaseStatus {
    let in_webhook = Some(Called::Always("it has lookups".to_owned()));
    PhaseStatus { in_webhook, placed: None, entry: Some(progress), ..placed(Progress::Unknown) }
}

fn loading(loading: Loading) -> Progress {
    Progress::Loading(loading)
}

fn status_of(phases: &[PhaseStatus], reach: &Reach, was_enforced: bool) -> Option<Status> {
    Status::of(phases, &policy("a", "Auto").active.policy, &cluster(), reach, was_enforced)
}

fn enforced_status() -> Status {
    status_of(&[called(loading(Done))], &Reach::Reached, false).unwrap()
}

/// Stores the write that is due, and tells whether one was.
fn reconcile(object: &mut Value, status: &Status, second: u64) -> bool {
    let read = PolicyObject::read(&object.clone().into(), None, &Default::default());
    let statuses = read.good.iter().map(|it| (it.id().clone(), Some(status.clone()))).collect();
    let write = write_for(&read, &statuses, None, START + Duration::from_secs(second));
    write.map(|write| object["status"] = json!(write)).is_some()
}

fn condition<'o>(object: &'o Value, kind: &str) -> &'o Value {
    object["status"]["conditions"].as_array().unwrap().iter().find(|it| it["type"] == kind).unwrap()
}

#[test]
fn a_policy_is_enforced_only_if_each_of_its_phases_is() {
    let (probation, cut) = (Reach::Probation(String::new()), Reach::Unreachable(String::new()));
    let with_cleanups = |entry| PhaseStatus { entry: Some(entry), ..placed(loading(Done)) };
    for (phases, reach, expected) in [
        (vec![called(loading(Done))], &Reach::Reached, Some(("Webhook", "Registered"))),
        (vec![called(loading(Recent))], &Reach::Reached, Some(("Webhook", "Pending"))),
        (vec![called(loading(Done))], &cut, Some(("Webhook", "Unreachable"))),
        (vec![called(loading(Done))], &Reach::Doubtful, None),
        (vec![called(Progress::Unknown)], &Reach::Reached, None),
        (vec![called(Progress::Paused)], &probation, Some(("Webhook", "Paused"))),
        (vec![placed(loading(Done))], &probation, Some(("APIServer", "Placed"))),
        (vec![placed(Progress::Paused)], &Reach::Reached, Some(("APIServer", "Paused"))),
        (vec![with_cleanups(loading(Recent))], &cut, Some(("APIServer", "Pending"))),
        (vec![with_cleanups(Progress::Paused)], &cut, Some(("APIServer", "Placed"))),
        (
            vec![placed(loading(Done)), called(loading(Done))],
            &probation,
            Some(("Both", "Probation")),
        ),
        (
            vec![called(Progress::Unknown), placed(loading(Recent))],
            &Reach::Reached,
            Some(("Both", "Pending")),
        ),
        (vec![], &Reach::Reached, Some(("None", "MatchesNothing"))),
    ] {
        let status = status_of(&phases, reach, false);
        assert_eq!(status.map(|it| (it.placement, it.enforced.reason)), expected);
    }
}

#[test]
fn a_new_leader_keeps_a_policy_enforced_only_if_the_last_one_said_so() {
    let reason = |was_enforced| {
        status_of(&[called(loading(Inherited))], &Reach::Reached, was_enforced)
            .unwrap()
            .enforced
            .reason
    };
    assert_eq!([reason(true), reason(false)], ["Registered", "Pending"]);
}

#[test]
fn the_status_says_where_a_policy_does_not_apply() {
    let enforced = |resource, namespace| {
        let mut object = stored_policy("a", "Webhook");
        let (rules, selector) = ([rule("", resource, &["CREATE"])], in_namespace(namespace));
        object["spec"]["matchConstraints"] =
            json!({"resourceRules": rules, "namespaceSelector": selector});
        let policy = &PolicyObject::read(&object.into(), None, &Default::default())
            .good
            .clone()
            .unwrap()
            .active
            .policy;
        let phases = [called(loading(Done))];
        Status::of(&phases, policy, &cluster(), &Reach::Reached, false).unwrap().enforced
    };
    let message = enforced("pods", "shop").message;
    assert!(message.ends_with("except in the namespaces doorward, kube-node-lease, kube-system"));
    assert_eq!(enforced("pods", "doorward").reason, "MatchesNothing");
    assert_eq!(enforced("*", "doorward").reason, "Registered", "it matches cluster-scoped kinds");
}

#[test]
fn a_status_is_written_once_and_only_a_changed_condition_gets_a_new_time() {
    let (mut object, mut status) = (stored_policy("a", "Auto"), enforced_status());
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
    let (mut object, status) = (stored_policy("a", "Auto"), enforced_status());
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
fn a_restored_status_does_not_replace_a_spec_that_compiles() {
    let mut object = stored_policy("a", "Auto");
    let saved = json!({"generation": 7, "spec": stored_policy("a", "Webhook")["spec"]});
    object["status"] = json!({"lastGood": saved});
    reconcile(&mut object, &enforced_status(), 0);
    assert_eq!(object["status"]["lastGood"], json!({"generation": 1, "spec": object["spec"]}));
}

#[test]
fn an_object_that_is_not_in_force_says_why() {
    let mut object = stored_policy("a", "Auto");
    let reason = |object: &Value| {
        let read = PolicyObject::read(&object.clone().into(), None, &Default::default());
        let status = write_for(&read, &Statuses::new(), None, START).unwrap();
        assert_eq!(status.placement, "None");
        status.conditions.into_iter().find(|it| it.r#type == "Enforced").unwrap().reason
    };
    assert_eq!(reason(&object), "Shadowed");
    object["spec"]["validations"][0]["expression"] = "1 +".into();
    assert_eq!(reason(&object), "CompileError");
}
