use std::sync::Arc;
use std::time::Instant;

use doorward_plan::names::PAUSED_LABEL;
use doorward_testbed::Authority;
use doorward_testbed::fixtures::{for_tenants, forbid};
use serde_json::json;

use super::*;
use crate::json::items;
use crate::{PolicyObject, PolicyVersion};

pub(crate) fn cluster() -> TargetCluster {
    TargetCluster::newest(Instance::default())
}

/// The first generation of a policy, as the API server would store it.
pub(crate) fn stored_policy(name: &str, placement: &str) -> Value {
    let mut object = forbid(name, placement);
    object["metadata"] = json!({"name": name, "uid": name, "generation": 1});
    object
}

pub(crate) fn policy(name: &str, placement: &str) -> Arc<PolicyVersion> {
    PolicyObject::read(&stored_policy(name, placement).into(), None, &Default::default())
        .good
        .clone()
        .unwrap()
}

/// What the leader of one installation writes.
pub(crate) struct Leader {
    registration: Registration,
    bundle: CaBundle,
    was_reached: bool,
}

impl Leader {
    pub(crate) fn at(host: &str) -> Self {
        let registration = Registration {
            target: Target::url(&format!("https://{host}")).unwrap(),
            instance: Instance::default(),
            handover_delay: Duration::ZERO,
            allows_direct_calls: false,
        };
        Self { registration, bundle: CaBundle::default(), was_reached: true }
    }

    pub(crate) fn write(
        &self,
        stored: &Configuration,
        all: &[Candidate<'_>],
        kept: &[Candidate<'_>],
    ) -> Configuration {
        let writer = Writer {
            has_conditions: true,
            has_ledger: true,
            registration: &self.registration,
            bundle: &self.bundle,
            key: &TokenKey::new(b"key"),
            issued: 0,
            now: Timestamp::UNIX_EPOCH,
            canary: Some(Phase::Validate),
            was_reached: self.was_reached,
        };
        let entries = plan(all, Phase::Validate, &cluster());
        writer.configuration(stored, &entries, kept)
    }

    fn register(&self, stored: &Configuration, policies: &[&Arc<PolicyVersion>]) -> Configuration {
        self.write(stored, &Vec::from_iter(policies.iter().map(|it| candidate(it))), &[])
    }

    fn observe(&self, stored: &Configuration) -> Observed {
        let stored = std::slice::from_ref(stored);
        Observed::default().after(
            stored,
            &self.registration,
            (Instant::now(), Timestamp::UNIX_EPOCH),
        )
    }
}

fn candidate(it: &PolicyVersion) -> Candidate<'_> {
    let (phase, member) = (&it.active.phases()[0], it.active.member.clone());
    Candidate { phase, key: &it.key, member, role: Role::Whole, precheck: None }
}

pub(crate) fn empty() -> Configuration {
    Configuration::empty(ConfigurationId::Entries(Phase::Validate), &Instance::default())
}

fn bundle() -> CaBundle {
    CaBundle::from_pem(Authority::new().unwrap().pem().as_bytes())
}

fn names(stored: &Configuration) -> Vec<&str> {
    stored.webhooks().iter().map(|it| text(it, "/name")).collect()
}

#[test]
fn what_is_registered_is_not_written_again_until_a_policy_or_the_ca_changes() {
    let (mut here, [a, b]) = (Leader::at("a"), ["a", "b"].map(|name| policy(name, "Webhook")));
    let mut stored = here.register(&empty(), &[&a]);
    stored.object["metadata"]["resourceVersion"] = "7".into();
    assert!(stored.change_to(here.register(&stored, &[&a])).is_none());

    let both = here.register(&stored, &[&a, &b]);
    assert_eq!(here.observe(&both).members, [&a, &b].map(|it| it.active.member.clone()).into());
    assert_eq!(text(&both.object, "/metadata/resourceVersion"), "7");
    here.bundle = bundle();
    assert_eq!(here.observe(&here.register(&stored, &[&a])).bundle.as_ref(), Some(&here.bundle));
}

#[test]
fn a_new_address_is_on_probation_while_the_old_entries_stay_or_are_removed() {
    let a = policy("a", "Webhook");
    let stored = Leader::at("a").register(&empty(), &[&a]);
    let moved = Leader { was_reached: false, bundle: bundle(), ..Leader::at("b") };
    let write = moved.write(&stored, &[], &[candidate(&a)]);
    let mut kept = stored.webhooks()[0].clone();
    kept["clientConfig"]["caBundle"] = write.webhooks()[0]["clientConfig"]["caBundle"].clone();
    assert_eq!(write.webhooks()[0], kept);
    assert!(write.hosts().eq(["a", "b"]));
    assert_eq!(write.bundles().next(), Some(stored.bundles().next().unwrap().with(&moved.bundle)));
    assert!(text(&write.object, "/webhooks/1/clientConfig/url").starts_with("https://b/canary/"));
    let observed = moved.observe(&write);
    assert!(observed.is_on_probation && observed.bundle.as_ref() == Some(&moved.bundle));
    assert_eq!(names(&moved.write(&write, &[], &[])), ["canary.doorward.dev"]);
}

#[test]
fn a_policy_whose_new_entry_is_refused_keeps_its_part_of_the_old_one() {
    let (here, [a, b]) = (Leader::at("a"), ["a", "b"].map(|name| policy(name, "Webhook")));
    let write = here.write(&here.register(&empty(), &[&a, &b]), &[candidate(&b)], &[candidate(&a)]);
    assert_eq!(names(&write)[1], "configmaps.validate.earlier.doorward.dev");
    assert!(write.members().map(|it| it.0).eq([&b, &a].map(|it| it.active.member.clone())));
    assert!(write.change_to(here.write(&write, &[candidate(&b)], &[candidate(&a)])).is_none());
}

#[test]
fn break_glass_empties_the_configuration_and_keeps_it_empty() {
    let (here, policy) = (Leader::at("a"), policy("a", "Webhook"));
    let mut stored = here.register(&empty(), &[&policy]);
    stored.object["metadata"]["labels"][PAUSED_LABEL] = "true".into();
    let write = here.register(&stored, &[&policy]);
    assert!(write.webhooks().is_empty() && write.is_paused());
    assert!(write.change_to(here.register(&write, &[&policy])).is_none());
}

#[test]
fn a_term_that_the_platform_adds_is_kept_and_reported_and_any_other_drift_is_undone() {
    let (here, policy) = (Leader::at("a"), policy("a", "Webhook"));
    let term = json!({"key": "control-plane", "operator": "DoesNotExist"});
    let mut stored = here.register(&empty(), &[&policy]);
    let terms = "/webhooks/0/namespaceSelector/matchExpressions";
    stored.object.pointer_mut(terms).unwrap().as_array_mut().unwrap().push(term.clone());
    assert!(stored.change_to(here.register(&stored, &[&policy])).is_none());
    assert_eq!(stored.foreign_terms()[policy.id()], ["!control-plane".to_owned()].into());

    stored.object["webhooks"][0]["failurePolicy"] = "Ignore".into();
    let write = here.register(&stored, &[&policy]);
    assert_eq!(text(&write.object, "/webhooks/0/failurePolicy"), "Fail");
    assert_eq!(items(&write.object, terms).last(), Some(&term));
}

#[test]
fn with_direct_calls_a_path_has_the_form_of_earlier_releases() {
    let (mut here, policy) = (Leader::at("a"), policy("a", "Webhook"));
    here.registration.allows_direct_calls = true;
    let path = format!("/validate/fail/a/{}.1", policy.id().origin);
    let expected = [path, "/lint".to_owned(), "/canary".to_owned()];
    assert!(here.register(&empty(), &[&policy]).paths().eq(&expected));
}

#[test]
fn the_owner_of_an_earlier_releases_configuration_is_read_from_its_selectors() {
    let mut stored = Leader::at("a").register(&empty(), &[&policy("a", "Webhook")]);
    stored.object["metadata"]["annotations"] = Value::Null;
    assert_eq!([stored.owner("other"), empty().owner("other")], [Some("doorward"), None]);
}

#[test]
fn an_entry_that_is_kept_for_some_tenants_no_longer_matches_the_others() {
    let tenants = Vec::from_iter((0..30).map(|number| {
        let name = format!("tenant-{number}");
        let mut object = stored_policy(&name, "Webhook");
        object["spec"]["matchConstraints"]["namespaceSelector"] =
            for_tenants([name.as_str()])["namespaceSelector"].take();
        PolicyObject::read(&object.into(), None, &Default::default()).good.clone().unwrap()
    }));
    let (here, moved) = (Leader::at("a"), Leader { was_reached: false, ..Leader::at("b") });
    let stored = here.register(&empty(), &Vec::from_iter(&tenants));
    let selected = |it: &Configuration| {
        let terms = items(&it.object, "/webhooks/0/namespaceSelector/matchExpressions");
        items(terms.iter().find(|it| it["key"] == "tenant").unwrap(), "/values").to_vec()
    };
    assert_eq!(selected(&stored).len(), 30);
    for leader in [here, moved] {
        let write = leader.write(&stored, &[], &[candidate(&tenants[7])]);
        assert_eq!(selected(&write), ["tenant-7"]);
    }
}

#[test]
fn the_terms_that_an_earlier_release_recorded_in_full_tell_a_platforms_from_its_own() {
    let (here, policy) = (Leader::at("a"), policy("a", "Webhook"));
    let mut stored = here.register(&empty(), &[&policy]);
    let terms = "/webhooks/0/namespaceSelector/matchExpressions";
    let own = json!({names(&stored)[0]: items(&stored.object, terms)}).to_string();
    stored.object["metadata"]["annotations"]["doorward.dev/own-selector-digests"] = "{}".into();
    stored.object["metadata"]["annotations"]["doorward.dev/own-selector-terms"] = own.into();
    let term = json!({"key": "control-plane", "operator": "DoesNotExist"});
    stored.object.pointer_mut(terms).unwrap().as_array_mut().unwrap().push(term);
    let write = here.register(&stored, &[&policy]);
    assert_eq!(write.foreign_terms()[policy.id()], ["!control-plane".to_owned()].into());
    assert!(!write.object.to_string().contains("own-selector-terms"));
}
