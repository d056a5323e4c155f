//! `doorward audit` on files, and the files of exceptions and libraries.

use serde_json::{Value, json};

use crate::{WorkDir, pod, pod_policy};

const AUDIT: &str = "doorward audit --policies policy.yaml --state state.yaml pods.yaml";

fn in_namespace(namespace: &str, pod: &str) -> String {
    format!(
        "---\n{}",
        pod.replace("metadata:\n", &format!("metadata:\n  namespace: {namespace}\n"))
    )
}

/// The namespace `default` has the settings that the policy asks for, and `other` has none.
fn with_pods() -> WorkDir {
    let pods = [
        ("default", "good", "a:1"),
        ("default", "bad", "a:latest"),
        ("other", "alone", "a:1"),
        ("kube-system", "dns", "a:latest"),
    ];
    let pods = pods.map(|(namespace, name, image)| in_namespace(namespace, &pod(name, image)));
    WorkDir::new().with("pods.yaml", pods.concat())
}

fn json_of(dir: &WorkDir, line: &str) -> Value {
    serde_json::from_str(&dir.run(line).stdout).unwrap()
}

#[test]
fn json_counts_every_result_and_lists_those_that_are_no_pass() {
    let dir = with_pods();
    let audit = json_of(&dir, &format!("{AUDIT} -o json"));
    assert_eq!(audit["summary"], json!({"pass": 4, "fail": 2, "skip": 0, "error": 0}));
    let first = &audit["results"][0];
    assert_eq!(
        first["resource"],
        json!({"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": "bad"})
    );
    assert_eq!([&first["result"], &first["field"]], ["fail", "spec.containers[0].image"]);
    assert_eq!(json_of(&dir, &format!("{AUDIT} -o json -n other"))["summary"]["fail"], 1);
    let sarif = json_of(&dir, &format!("{AUDIT} -o sarif"));
    assert_eq!(sarif["runs"][0]["results"].as_array().unwrap().len(), 2);
    let reports = dir.run(&format!("{AUDIT} -o policyreport")).stdout;
    assert_eq!(reports.matches("kind: PolicyReport").count(), 2);
}

#[test]
fn the_status_is_1_for_any_broken_rule_unless_fail_on_says_otherwise() {
    let dir = with_pods();
    let status = |rest: &str, flags: &str| {
        std::fs::write(dir.0.path().join("policy.yaml"), pod_policy("p", rest)).unwrap();
        dir.run(&format!("{AUDIT} {flags}")).code.unwrap()
    };
    let broken = "validations: [{expression: \"object.metadata.name != 'bad'\"}]";
    assert_eq!(status(&format!("validationActions: [Audit], {broken}"), ""), 1);
    assert_eq!(status(&format!("validationActions: [Warn], {broken}"), "--fail-on denial"), 0);
    assert_eq!(status(&format!("background: false, {broken}"), ""), 0);
    assert_eq!(status("validations: [{expression: \"request.userInfo.username == 'a'\"}]", ""), 0);
    // The policy is at fault, and the audit is still complete.
    let elsewhere =
        "lookups: [{name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [platform]}],
      validations: [{expression: \"lookups.maps.get(request.namespace, 'a').hasValue()\"}]";
    assert_eq!([status(elsewhere, ""), status(elsewhere, "--fail-on error")], [0, 1]);
}

#[test]
fn a_policy_on_updates_judges_an_object_as_an_update_to_itself() {
    let rules = "validations: [{expression: object.spec == oldObject.spec}, {expression: \"oldObject.metadata.name != 'bad'\"}]";
    let dir = with_pods().with("policy.yaml", pod_policy("p", rules).replace("CREATE", "UPDATE"));
    let summary = &json_of(&dir, &format!("{AUDIT} -o json"))["summary"];
    assert_eq!(*summary, json!({"pass": 5, "fail": 1, "skip": 0, "error": 0}));
}

#[test]
fn an_object_that_is_judged_as_its_creation_does_not_find_itself() {
    let quota = "lookups: [{name: pods, apiVersion: v1, kind: Pod}],
      validations: [{expression: 'size(lookups.pods.list(request.namespace)) < 1'}]";
    let dir = with_pods().with("policy.yaml", pod_policy("p", quota));
    let summary = &json_of(&dir, &format!("{AUDIT} -o json"))["summary"];
    assert_eq!(*summary, json!({"pass": 1, "fail": 2, "skip": 0, "error": 0}));
}

#[test]
fn without_state_an_audit_needs_a_cluster() {
    let ran =
        with_pods().run("KUBECONFIG=/dev/null doorward audit --policies policy.yaml state.yaml");
    ran.complained(2, &["needs a cluster"]);
}

#[test]
fn a_broken_exception_or_library_is_refused_with_its_file_and_line() {
    let head = |kind| {
        format!("apiVersion: doorward.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: a}}\nspec:\n")
    };
    let dir = with_pods()
        .with(
            "exception.yaml",
            head("AdmissionException")
                + "  policies: [{name: pods}]\n  reason: why\n  namespace: [default]\n",
        )
        .with(
            "library.yaml",
            head("AdmissionLibrary") + "  functions:\n  - name: f\n    expression: object.spec\n",
        );
    for command in ["audit --state pods.yaml", "check pods.yaml", "plan", "lint"] {
        for file in ["exception.yaml", "library.yaml"] {
            let ran =
                dir.run(&format!("doorward {command} --policies policy.yaml --policies {file}"));
            assert!(!ran.success() && ran.to_string().contains(&format!("{file}:7")), "{ran}");
        }
    }
}

#[test]
fn now_is_the_time_of_the_request() {
    let dir = WorkDir::new();
    dir.run("doorward eval \"now() == now() && now() > timestamp('2025-01-01T00:00:00Z')\"")
        .printed(0, "true\n");
}
