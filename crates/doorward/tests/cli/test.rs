//! `doorward test`.

use std::fs;

use crate::{WorkDir, project};

const REQUEST: &str = "request:
  object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: 'a:latest'}]}}
";

fn test(cases: &str) -> (WorkDir, doorward_testbed::Output) {
    let dir = WorkDir::new().with("cases.yaml", cases.replace("REQUEST\n", REQUEST));
    let ran = dir.run("doorward test --policies policy.yaml --junit report.xml cases.yaml");
    (dir, ran)
}

#[test]
fn a_failure_shows_expected_beside_actual_and_reaches_junit() {
    let (dir, ran) = test(
        "name: passes
REQUEST
expect: {allowed: false, code: 422, field: 'spec.containers[0].image', message: not pinned, warnings: 0}
---
name: fails <&>
REQUEST
expect: {allowed: false, code: 403, field: spec, warnings: 1, object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: 'a:latest'}]}}}
",
    );
    let expected = r#"FAIL cases.yaml:6: fails <&>
    code: expected 403, actual 422
    field: expected spec, actual spec.containers[0].image
    warnings: expected 1, actual 0
    the answer: Pod "web" is invalid: spec.containers[0].image: a:latest is not pinned (policy pods); the namespace has no settings (policy pods)
    object: - expected, + actual
    @@ -1,6 +1,8 @@
     apiVersion: v1
     kind: Pod
     metadata:
    +  labels:
    +    team: shop
       name: web
       namespace: default
     spec:

2 cases: 1 passed, 1 failed
"#;
    ran.printed(1, expected);
    let junit = fs::read_to_string(dir.0.path().join("report.xml")).unwrap();
    for part in
        [r#"tests="2""#, r#"failures="1""#, "fails &lt;&amp;&gt;", "403, actual 422\nfield:"]
    {
        assert!(junit.contains(part), "{junit}");
    }
}

#[test]
fn state_and_outages_last_for_one_case() {
    let request = REQUEST.replace("latest", "1");
    let state = "state: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}]";
    let cases = format!(
        "name: out\n{state}\nunavailable: [ConfigMap]\n{request}expect: {{allowed: false, code: 503}}\n---\n\
         name: there\n{state}\n{request}expect: {{allowed: true}}\n---\n\
         name: gone\n{request}expect: {{code: 422}}\n"
    );
    test(&cases).1.printed(0, "3 cases: 3 passed, 0 failed\n");
}

#[test]
fn nothing_passes_by_accident() {
    let case = |rest: &str| format!("name: a\nREQUEST\n{rest}\n");
    for (cases, parts) in [
        ("# nothing\n---\n".to_owned(), &["no case was found"][..]),
        (case("expect: {allowed: false, mesage: a}"), &["cases.yaml:4", "did you mean `message`?"]),
        (case("expect: {message: ''}"), &["nothing is expected"]),
        (case("expect: {}"), &["cases.yaml:4", "`allowed`"]),
        (case(""), &["`expect`"]),
        (case("expect: {allowed: true, code: 422}"), &["an allowed request has no `code`"]),
        (
            case("unavailable: [ConfigMaps]\nexpect: {allowed: false}"),
            &["cases.yaml:4", "did you mean `ConfigMap`?"],
        ),
        (case("  operation: UPDATE\nexpect: {allowed: false}"), &["both `object` and `oldObject`"]),
        (
            case("state: [{kind: ConfigMap}]\nexpect: {allowed: false}"),
            &["cases.yaml:4", "`apiVersion`"],
        ),
    ] {
        test(&cases).1.complained(2, parts);
    }
    let (dir, _) = test(&case("expect: {allowed: true}"));
    dir.run("doorward test cases.yaml").complained(0, &["cases.yaml:1: no policy is in force"]);
}

#[test]
fn a_folder_may_hold_policies_beside_cases() {
    let (dir, _) = test("name: a\nREQUEST\nexpect: {allowed: false}\n");
    let ran = dir.run("doorward test --policies policy.yaml --state state.yaml .");
    ran.printed(0, "1 case: 1 passed, 0 failed\n");
}

/// The expected results in `semantics/` were recorded from kube-apiserver 1.34.3.
#[test]
fn recorded_results_hold() {
    let suites = fs::read_dir(project().join("crates/doorward/tests/cli/semantics")).unwrap();
    let (dir, mut cases) = (WorkDir::new(), 0);
    for suite in suites.map(|suite| suite.unwrap().path().display().to_string()) {
        let ran = dir
            .run(&format!("doorward test --policies '{suite}/policies.yaml' '{suite}/cases.yaml'"));
        assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
        cases += ran.stdout.split(' ').next().unwrap().parse::<usize>().unwrap();
    }
    assert_eq!(cases, 149);
}
