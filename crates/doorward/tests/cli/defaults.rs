//! What policies see of objects in files. `tests/kubernetes/effective.rs` holds it to the API server.

use doorward_testbed::fixtures::{apply_configuration, list, policy, rule};
use serde_json::{Value, json};

use crate::{WorkDir, pod, pod_policy};

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: word}}";

fn first_line(dir: &WorkDir, rest: &str) -> Value {
    let ran = dir.run(&format!("doorward check --policies policy.yaml -o json {rest}"));
    ran.json_lines().unwrap().into_iter().next().unwrap_or_else(|| panic!("{}", ran.stderr))
}

#[test]
fn new_old_and_looked_up_objects_all_get_their_defaults() {
    let all = "[object, oldObject, lookups.secrets.get('default', 'a').orValue({})]";
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule("", "secrets", &["UPDATE"])]},
        "lookups": [{"name": "secrets", "apiVersion": "v1", "kind": "Secret", "fields": ["type", "data"]}],
        "validations": [{"forEach": all, "expression": "item.?type.hasValue() && item.?data.?key.hasValue()"}],
    });
    let dir =
        WorkDir::new().with("policy.yaml", policy("a", spec).to_string()).with("a.yaml", SECRET);
    let line = first_line(&dir, "--state a.yaml --old a.yaml a.yaml");
    assert_eq!(line["allowed"], true, "{line}");
    assert_eq!(line["effectiveObject"]["data"], json!({"key": "d29yZA=="}));
    assert!(line["effectiveObject"]["stringData"].is_null() && line["object"]["data"].is_null());
    let line = first_line(&dir, "--state a.yaml --old a.yaml --no-defaults a.yaml");
    assert_eq!(line["status"]["details"]["causes"].as_array().map(Vec::len), Some(3), "{line}");
}

#[test]
fn the_object_that_is_printed_has_only_what_policies_changed() {
    let patch = "[JSONPatch{op: 'add', path: '/spec/securityContext/runAsUser', value: 1}, \
        JSONPatch{op: 'add', path: '/spec/containers/-', value: {'name': 'log', 'image': 'log'}}]";
    let mutations =
        format!(r#"mutations: [{{patchType: JSONPatch, jsonPatch: {{expression: "{patch}"}}}}]"#);
    let dir = WorkDir::new()
        .with("policy.yaml", pod_policy("a", &mutations))
        .with("pod.yaml", pod("web", "a:1"));
    let line = first_line(&dir, "pod.yaml");
    let containers = json!([{"name": "app", "image": "a:1"}, {"name": "log", "image": "log"}]);
    assert_eq!(
        line["object"]["spec"],
        json!({"containers": containers, "securityContext": {"runAsUser": 1}})
    );
    assert_eq!(line["effectiveObject"]["spec"]["containers"][1]["imagePullPolicy"], "Always");
}

#[test]
fn a_field_that_a_newer_cluster_may_have_is_kept() {
    let dir = WorkDir::new().with("pod.yaml", pod("web", "a:1") + "  future: {a: 0}\n");
    assert_eq!(first_line(&dir, "pod.yaml")["effectiveObject"]["spec"]["future"], json!({"a": 0}));
}

#[test]
fn with_inputs_an_object_sees_those_after_it() {
    let dir = WorkDir::new().with("pod.yaml", pod("web", "a:1"));
    assert_eq!(first_line(&dir, "pod.yaml state.yaml")["allowed"], false);
    assert_eq!(first_line(&dir, "--with-inputs pod.yaml state.yaml")["allowed"], true);
}

#[test]
fn with_inputs_an_object_sees_the_others_as_they_are_mutated() {
    let label = "Object{metadata: Object.metadata{labels: {'strict': 'yes'}}}";
    let labels = json!({
        "matchConstraints": {"resourceRules": [rule("", "namespaces", &["CREATE"])]},
        "mutations": [apply_configuration(label)],
    });
    let denies = json!({
        "matchConstraints": {
            "resourceRules": [rule("", "pods", &["CREATE"])],
            "namespaceSelector": {"matchLabels": {"strict": "yes"}},
        },
        "validations": [{"expression": "false"}],
    });
    let dir = WorkDir::new()
        .with("policy.yaml", list(&[policy("labels", labels), policy("denies", denies)]))
        .with("pod.yaml", pod("web", "a:1"))
        .with("shop.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}");
    assert_eq!(first_line(&dir, "-n shop pod.yaml shop.yaml")["allowed"], true);
    assert_eq!(first_line(&dir, "-n shop --with-inputs pod.yaml shop.yaml")["allowed"], false);
}
