//! What `check` and `test` tell of each rule: audited results, `--explain` and `--coverage`.

use serde_json::json;

use crate::{WorkDir, pod, pod_policy};

const REQUEST: &str = "request: {object: {apiVersion: v1, kind: Pod, metadata: {name: NAME}}}";

fn acting(action: &str) -> WorkDir {
    let rules = format!(
        r#"validationActions: [{action}], validations: [{{name: short, expression: "size(request.name) < 4", message: long}}, {{expression: "request.name != 'a'"}}]"#
    );
    WorkDir::new()
        .with("policy.yaml", pod_policy("names", &rules))
        .with("pod.yaml", pod("lengthy", "a:1"))
}

#[test]
fn each_level_of_fail_on_includes_those_before_it() {
    for (action, codes) in [("Deny", [1, 1, 1]), ("Warn", [0, 1, 1]), ("Audit", [0, 0, 1])] {
        for (level, code) in ["denial", "warning", "violation"].into_iter().zip(codes) {
            let ran = acting(action)
                .run(&format!("doorward check --policies policy.yaml --fail-on {level} pod.yaml"));
            assert_eq!(ran.code, Some(code), "{action} {level}");
            assert!(
                ran.stdout.contains("Pod default/lengthy: long (policy names)"),
                "{}",
                ran.stdout
            );
        }
    }
}

#[test]
fn json_has_an_audited_failure() {
    let ran = acting("Audit").run("doorward check --policies policy.yaml -o json pod.yaml");
    let line = ran.json_lines().unwrap().remove(0);
    let results = json!([
        {"policy": "names", "rule": "short", "result": "fail", "actions": ["Audit"], "message": "long"},
        {"policy": "names", "rule": "1", "result": "pass", "actions": []},
    ]);
    assert_eq!((&line["allowed"], &line["results"]), (&json!(true), &results));
}

#[test]
fn explain_shows_matching_lookups_and_the_values_that_failed() {
    let other = pod_policy(
        "other",
        r#"matchConditions: [{name: only-db, expression: "request.name == 'db'"}], validations: [{expression: "false"}]"#,
    );
    let dir = WorkDir::new().with("other.yaml", other).with("pod.yaml", pod("web", "a:latest"));
    dir.run("doorward check --policies policy.yaml --policies other.yaml --explain pod.yaml").printed(1, r#"pod.yaml:9: denied: Pod default/web: spec.containers[0].image: a:latest is not pinned (policy pods)
pod.yaml:1: denied: Pod default/web: the namespace has no settings (policy pods)
pod.yaml:1: explained: Pod default/web
  policy pods, for mutation: matches
  policy other, for validation: does not match, as its matchCondition only-db is false
    matchCondition only-db: request.name == 'db'
      gives false
      request.name = "web"
  policy pods, for validation: matches
    lookups.maps.get("default", "settings") found nothing
    rule 0, item 0: !item.image.endsWith(':latest')
      gives false
      item.image.endsWith(":latest") = true
      item.image = "a:latest"
    rule 1: lookups.maps.get(request.namespace, 'settings').hasValue()
      gives false
      lookups.maps.get(request.namespace, "settings").hasValue() = false
      lookups.maps.get(request.namespace, "settings") = optional.none()
      request.namespace = "default"
1 object: 0 allowed, 1 refused, 0 mutated
"#);
}

#[test]
fn a_case_can_expect_a_policy_a_rule_and_a_part_of_the_object() {
    for (expect, code) in [
        ("violations: 1, policy: names, rule: short", 0),
        ("violations: true", 0),
        ("violations: 2", 1),
        ("violations: false", 1),
        ("policy: names, rule: '1'", 1),
        ("objectContains: {metadata: {name: lengthy}}", 0),
        ("objectContains: {metadata: {name: other}}", 1),
    ] {
        let case = format!(
            "name: a\n{}\nexpect: {{allowed: true, {expect}}}",
            REQUEST.replace("NAME", "lengthy")
        );
        let ran = acting("Audit")
            .with("case.yaml", case)
            .run("doorward test --policies policy.yaml case.yaml");
        assert_eq!(ran.code, Some(code), "{expect}: {}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn a_case_can_set_the_time_and_delete_a_collection() {
    let is_old = r#"validations: [{expression: "timestamp(object.metadata.creationTimestamp).getFullYear() == 2020"}]"#;
    let in_tree = "---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [pods]}]
  validations: [{expression: \"request.?name.orValue('') != 'db'\"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep}
spec: {policyName: keep, validationActions: [Deny]}
";
    let object = "{apiVersion: v1, kind: Pod, metadata: {name: db}}";
    let cases = [
        (format!("object: {object}, time: '2020-05-01T00:00:00Z'"), "allowed: true"),
        (format!("object: {object}, time: '2021-05-01T00:00:00Z'"), "code: 422"),
        (format!("oldObject: {object}, operation: DELETE"), "code: 422"),
        (format!("oldObject: {object}, operation: DELETE, collection: true"), "allowed: true"),
    ];
    let cases = cases.map(|(request, expect)| {
        format!("---\nname: a\nrequest: {{{request}}}\nexpect: {{{expect}}}\n")
    });
    let dir = WorkDir::new()
        .with("policy.yaml", pod_policy("a", is_old) + in_tree)
        .with("cases.yaml", cases.concat());
    let ran = dir.run("doorward test --policies policy.yaml cases.yaml");
    assert_eq!(ran.stdout, "4 cases: 4 passed, 0 failed\n", "{}", ran.stderr);
}

#[test]
fn coverage_lists_the_rules_that_were_not_both_passed_and_broken() {
    let case = |name, allowed| {
        format!(
            "---\nname: {name}\n{}\nexpect: {{allowed: {allowed}}}\n",
            REQUEST.replace("NAME", name)
        )
    };
    let dir = acting("Deny").with("cases.yaml", case("web", true) + &case("lengthy", false));
    dir.run("doorward test --policies policy.yaml --coverage cases.yaml").printed(
        0,
        "UNCOVERED policy names, rule 1: no case breaks it\n\
         1 of 2 rules both passed and broken\n\
         2 cases: 2 passed, 0 failed\n",
    );
}
