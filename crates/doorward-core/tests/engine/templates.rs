//! `podTemplates` judges the pod that a workload would make.

use doorward_core::Phase;
use serde_json::{Value, json};

use crate::harness::{Answer, World, creation, outage, policy, request};

const PINNED: &str = "validations: [{forEach: object.spec.containers, expression: \"item.image.contains(':')\", fieldPath: 'spec.containers[{index}].image'}]";

fn on_pods(name: &str, rest: &str) -> Value {
    let rules = "[{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]";
    policy(name, &format!("{{matchConstraints: {{resourceRules: {rules}}}, {rest}}}"))
}

fn workload(api_version: &str, kind: &str, path: &str, image: &str) -> Value {
    let template = json!({"spec": {"containers": [{"name": "app", "image": image}]}});
    let mut workload = path.rsplit('.').fold(template, |inner, key| json!({key: inner}));
    (workload["apiVersion"], workload["kind"]) = (api_version.into(), kind.into());
    workload["metadata"] = json!({"name": "web", "namespace": "shop"});
    workload
}

fn deployment(image: &str) -> Value {
    workload("apps/v1", "Deployment", "spec.template", image)
}

fn create(policies: &[Value], object: Value) -> Answer {
    World::new(policies, &[]).decide(Phase::Validate, creation(object), |_| None)
}

#[test]
fn the_field_is_blamed_in_the_template_of_each_kind() {
    let extra = "extraKinds: [{apiVersion: example.com/v1, kind: Widget, path: spec.pod}]";
    let policies = [on_pods("p", &format!("podTemplates: {{{extra}}}, {PINNED}"))];
    for (api_version, kind, path) in [
        ("apps/v1", "Deployment", "spec.template"),
        ("apps/v1", "ReplicaSet", "spec.template"),
        ("apps/v1", "StatefulSet", "spec.template"),
        ("apps/v1", "DaemonSet", "spec.template"),
        ("batch/v1", "Job", "spec.template"),
        ("batch/v1", "CronJob", "spec.jobTemplate.spec.template"),
        ("v1", "ReplicationController", "spec.template"),
        ("example.com/v1", "Widget", "spec.pod"),
    ] {
        assert_eq!(create(&policies, workload(api_version, kind, path, "a:1")).code(), 200);
        let answer = create(&policies, workload(api_version, kind, path, "a"));
        let field = &answer.response["status"]["details"]["causes"][0]["field"];
        assert_eq!(*field, format!("{path}.spec.containers[0].image"), "{kind}");
    }
}

#[test]
fn only_a_new_or_changed_template_is_checked() {
    let world = World::new(&[on_pods("p", &format!("podTemplates: {{}}, {PINNED}"))], &[]);
    let mut scaled = deployment("a");
    scaled["spec"]["replicas"] = 5.into();
    for (new, code) in [(scaled, 200), (deployment("b"), 422)] {
        let review =
            request(json!({"operation": "UPDATE", "oldObject": deployment("a"), "object": new}));
        assert_eq!(world.decide(Phase::Validate, review, |_| None).code(), code);
    }
}

#[test]
fn the_pod_is_mutated_first_and_the_workload_never() {
    let patch = "[JSONPatch{op: 'replace', path: '/spec/containers/0/image', value: 'a:1'}]";
    let mutation =
        format!("mutations: [{{patchType: JSONPatch, jsonPatch: {{expression: \"{patch}\"}}}}]");
    let policies =
        [on_pods("pins", &mutation), on_pods("p", &format!("podTemplates: {{}}, {PINNED}"))];
    assert_eq!(create(&policies, deployment("a")).code(), 200);
    let answer =
        World::new(&policies, &[]).decide(Phase::Mutate, creation(deployment("a")), |_| None);
    assert_eq!(answer.response["patch"], Value::Null);
}

#[test]
fn a_rule_that_needs_the_user_or_the_name_is_skipped() {
    for expression in
        ["request.userInfo.username == 'a'", "object.metadata.name == 'a'", "request.name == 'a'"]
    {
        let rest = format!("podTemplates: {{}}, validations: [{{expression: \"{expression}\"}}]");
        let answer = create(&[on_pods("p", &rest)], deployment("a"));
        assert_eq!(
            (answer.code(), &answer.results[0]["result"]),
            (200, &json!("skip")),
            "{expression}"
        );
    }
}

#[test]
fn a_template_is_never_treated_more_strictly_than_its_pod() {
    let relaxed = "validationActionOverrides: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}, validationActions: [Warn]}]";
    for actions in [
        "podTemplates: {validationActions: [Warn]}".to_owned(),
        format!("podTemplates: {{validationActions: [Deny]}}, {relaxed}"),
    ] {
        let answer = create(&[on_pods("p", &format!("{actions}, {PINNED}"))], deployment("a"));
        assert!(answer.code() == 200 && answer.response["warnings"][0].is_string(), "{actions}");
    }
}

#[test]
fn an_outage_is_not_blamed_on_the_template() {
    let rest = "podTemplates: {}, validations: [{expression: \"lookups.parts.get('shop', 'a').hasValue()\"}]";
    let world = World::new(&[on_pods("p", rest)], &[]);
    let answer = world.decide(Phase::Validate, creation(deployment("a")), outage);
    assert_eq!(answer.results[0]["result"], "error");
    assert_ne!(answer.code(), 422);
}
