use std::sync::Arc;

use doorward_core::Phase;
use doorward_plan::names::{CANARY, PAUSED_LABEL};
use doorward_plan::{ActivePolicy, TargetCluster, entries};
use doorward_testbed::Authority;
use doorward_testbed::fixtures::forbid;
use serde_json::json;

use super::*;
use crate::PolicyObject;
use crate::json::{items, text};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

pub(crate) fn cluster() -> TargetCluster {
    TargetCluster::newest("doorward".to_owned())
}

/// The first generation of a policy, as the API server would store it.
pub(crate) fn stored_policy(name: &str, placement: &str) -> Value {
    let mut object = forbid(name, placement);
    object["metadata"] = json!({"name": name, "uid": name, "generation": 1});
    object
}

pub(crate) fn policy(name: &str, placement: &str) -> Arc<ActivePolicy> {
    PolicyObject::read(&stored_policy(name, placement), None).policy().unwrap().clone()
}

/// The configuration that has entries for these policies.
pub(crate) fn registered(policies: &[&Arc<ActivePolicy>]) -> Configuration {
    set(&at("a"), &empty(), policies, &CaBundle::default()).unwrap()
}

fn at(host: &str) -> Registration {
    let target = Target::url(&format!("https://{host}")).unwrap();
    Registration { target, namespace: "doorward".to_owned(), handover_delay: Duration::ZERO }
}

fn empty() -> Configuration {
    Configuration::empty(ConfigurationId::Entries(Phase::Validate))
}

fn bundle() -> CaBundle {
    CaBundle::from_pem(Authority::new().unwrap().pem().as_bytes())
}

fn planned(policies: &[&Arc<ActivePolicy>]) -> Vec<Entry> {
    entries(policies.iter().flat_map(|it| it.phases()), Phase::Validate, &cluster())
}

fn set(
    registration: &Registration,
    stored: &Configuration,
    policies: &[&Arc<ActivePolicy>],
    bundle: &CaBundle,
) -> Option<Configuration> {
    registration.set_entries(stored, &planned(policies), bundle, false, NOW)
}

#[test]
fn what_is_registered_is_not_written_again_until_a_policy_or_the_ca_changes() {
    let (here, bundle, [a, b]) =
        (at("a"), bundle(), ["a", "b"].map(|name| policy(name, "Webhook")));
    let stored = set(&here, &empty(), &[&a], &bundle).unwrap();
    let later = NOW + Duration::from_secs(3600);
    assert!(here.set_entries(&stored, &planned(&[&a]), &bundle, false, later).is_none());

    let both = set(&here, &stored, &[&a, &b], &bundle).unwrap();
    assert_eq!(
        Observed::of(&[both], &here.target).policies,
        [&a, &b].map(|it| it.member.id.clone()).into()
    );
    let rotating = bundle.with(&self::bundle());
    let rotated = set(&here, &stored, &[&a], &rotating).unwrap();
    assert_eq!(Observed::of(&[rotated], &here.target).bundle, Some(rotating));
}

#[test]
fn a_write_names_the_version_that_was_read() {
    let mut stored = empty();
    stored.object["metadata"]["resourceVersion"] = "7".into();
    let write = set(&at("a"), &stored, &[&policy("a", "Webhook")], &bundle()).unwrap();
    assert_eq!(text(&write.object, "/metadata/resourceVersion"), "7");
}

#[test]
fn only_the_canary_is_registered_until_its_call_has_arrived() {
    let (here, bundle, policy) = (at("a"), bundle(), policy("a", "Webhook"));
    let observe = |stored: &Configuration| Observed::of(std::slice::from_ref(stored), &here.target);
    assert!(!observe(&empty()).is_written);

    let canary = here.add_canary(&empty(), &bundle).unwrap();
    assert_eq!(text(&canary.object, "/webhooks/0/failurePolicy"), "Ignore");
    assert!(here.add_canary(&canary, &bundle).is_none());
    assert!(here.set_entries(&canary, &planned(&[&policy]), &bundle, true, NOW).is_none());
    assert!(observe(&canary).is_written && observe(&canary).is_on_probation);

    let proven = here.end_probation(&canary, NOW).unwrap();
    assert!(observe(&proven).was_reached && observe(&proven).is_on_probation);
    let registered = set(&here, &proven, &[&policy], &bundle).unwrap();
    assert!(!observe(&registered).is_on_probation && registered.canary_bundle().is_none());
}

#[test]
fn a_new_address_is_on_probation_while_the_old_entries_stay() {
    let (stored, moved, bundle) = (registered(&[&policy("a", "Webhook")]), at("b"), bundle());
    assert!(!stored.was_reached_at(&moved.target));
    let write = moved.add_canary(&stored, &bundle).unwrap();
    assert_eq!(text(&write.object, "/webhooks/0/name"), CANARY);
    assert_eq!(write.webhooks()[1..], *stored.webhooks());
    assert_eq!(Observed::of(&[write], &moved.target).bundle, Some(bundle));
}

#[test]
fn break_glass_empties_the_configuration_and_keeps_it_empty() {
    let (here, policy) = (at("a"), policy("a", "Webhook"));
    let mut stored = registered(&[&policy]);
    stored.object["metadata"]["labels"][PAUSED_LABEL] = "true".into();
    for is_on_probation in [false, true] {
        let write = here
            .set_entries(&stored, &planned(&[&policy]), &bundle(), is_on_probation, NOW)
            .unwrap();
        assert!(write.webhooks().is_empty() && write.is_paused());
        assert!(set(&here, &write, &[&policy], &bundle()).is_none());
    }
}

#[test]
fn a_term_that_the_platform_adds_is_kept_and_any_other_drift_is_undone() {
    let (here, policy, bundle) = (at("a"), policy("a", "Webhook"), CaBundle::default());
    let term = json!({"key": "control-plane", "operator": "DoesNotExist"});
    let mut stored = registered(&[&policy]);
    let terms = "/webhooks/0/namespaceSelector/matchExpressions";
    stored.object.pointer_mut(terms).unwrap().as_array_mut().unwrap().push(term.clone());
    assert!(set(&here, &stored, &[&policy], &bundle).is_none());

    stored.object["webhooks"][0]["failurePolicy"] = "Ignore".into();
    let write = set(&here, &stored, &[&policy], &bundle).unwrap();
    assert_eq!(text(&write.object, "/webhooks/0/failurePolicy"), "Fail");
    assert_eq!(items(&write.object, terms).last(), Some(&term));
}
