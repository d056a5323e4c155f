//! `doorward lint`, and its findings in the other commands.

use serde_json::{Value, json};

use crate::{POLICY, WorkDir, pod, pod_policy, project};

fn misspelt() -> WorkDir {
    let rule = r#"validations: [{expression: "!has(object.spec.hostNetwrok)"}]"#;
    WorkDir::new().with("typo.yaml", pod_policy("typo", rule)).with("pod.yaml", pod("web", "a:1"))
}

#[test]
fn a_finding_has_its_place_and_the_nearest_name() {
    let expected = r#"error[unknown-field]: `object.spec` has no field `hostNetwrok` in Pod
 --> typo.yaml:7:48
  |
7 |   validations: [{expression: "!has(object.spec.hostNetwrok)"}]
  |                                                ^^^^^^^^^^^
  |
  = help: did you mean `hostNetwork`?

1 policy: 1 error, 0 warnings
"#;
    misspelt().run("doorward lint --policies typo.yaml").printed(1, expected);
    let ran = misspelt().run("doorward lint --policies typo.yaml -o json");
    let found: Value = serde_json::from_str(&ran.stdout).unwrap();
    let expected = json!({
        "id": "unknown-field", "severity": "error", "policy": "typo", "file": "typo.yaml", "line": 7,
        "help": "did you mean `hostNetwork`?",
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&found["findings"][0][key], value);
    }
}

#[test]
fn the_exit_status_tells_findings_from_bad_input() {
    let absent = pod_policy("absent", r#"validations: [{expression: "!object.spec.hostPID"}]"#);
    let dir = misspelt().with("absent.yaml", absent).with("broken.yaml", "spec: [");
    for (flags, code, printed) in [
        ("policy.yaml", 0, "1 policy: 0 errors, 0 warnings"),
        ("absent.yaml", 0, "warning[may-be-absent]"),
        ("absent.yaml --fail-on warning", 1, "0 errors, 1 warning"),
        ("broken.yaml typo.yaml", 2, "2 errors"),
        ("state.yaml", 2, ""),
    ] {
        let ran = dir.run(&format!("doorward lint --policies {flags}"));
        assert!(ran.code == Some(code) && ran.stdout.contains(printed), "{flags}: {}", ran.stdout);
    }
}

#[test]
fn other_commands_warn_and_keep_their_exit_status() {
    let case = format!(
        "name: a\nexpect: {{allowed: true}}\nrequest:\n object:\n  {}",
        pod("a", "a:1").replace('\n', "\n  ")
    );
    let dir = misspelt().with("case.yaml", case);
    for command in ["check pod.yaml", "test case.yaml", "plan"] {
        let ran = dir.run(&format!("doorward {command} --policies typo.yaml"));
        ran.complained(0, &["warning[unknown-field]", "typo.yaml:7"]);
    }
}

#[test]
fn the_packs_and_the_examples_draw_no_finding() {
    let folders =
        |name: &str| project().join(name).read_dir().unwrap().map(|it| it.unwrap().path());
    let packs = folders("packs").filter(|it| it.is_dir());
    let packs = packs.map(|it| format!("--pack {}", it.file_name().unwrap().display()));
    let examples = ["policies", "consistency"].map(|it| project().join("examples").join(it));
    let examples = examples.map(|it| format!("--policies '{}'", it.display()));
    let all: Vec<_> = packs.chain(examples).collect();
    assert!(all.len() >= 5);
    for sources in all {
        let ran = WorkDir::new().run(&format!("doorward lint --fail-on warning {sources}"));
        assert_eq!(ran.code, Some(0), "{sources}: {}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn what_looks_like_a_policy_is_not_passed_over() {
    for (document, said) in [
        (POLICY.replace("doorward.dev", "doorward.io").replace("Admission", "Admision"), "AdmissionPolicy"),
        ("{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: a}, spec: {rules: []}}".into(), "Kyverno"),
        (POLICY.replace("doorward.dev", "policies.kyverno.io").replace("Admission", "Validating"), "Kyverno"),
    ] {
        let dir = misspelt().with("other.yaml", document);
        let ran = dir.run("doorward check --policies policy.yaml --policies other.yaml pod.yaml");
        ran.complained(2, &["other.yaml:", said]);
    }
    let dir =
        misspelt().with("odd.yaml", "{apiVersion: v1, kind: Namespce, metadata: {name: a}}").with(
            "plain.yaml",
            "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}}",
        );
    let check = "doorward check --policies policy.yaml --state state.yaml pod.yaml";
    dir.run(&format!("{check} --state odd.yaml")).complained(0, &["odd.yaml:1", "`Namespace`"]);
    assert_eq!(dir.run(&format!("{check} --policies plain.yaml")).stderr, "");
}

#[test]
fn kubernetes_kinds_have_findings_of_their_own() {
    let policy = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep}
spec:
  paramKind: {apiVersion: v1, kind: Configmap}
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [pods]}]
  validations: [{expression: request.name != 'db'}, {expression: oldObject.spec.enableServiceLinks}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep}
spec: {policyName: kept, validationActions: [Deny]}
";
    let ran =
        WorkDir::new().with("in.yaml", policy).run("doorward lint --policies in.yaml -o json");
    let found: Value = serde_json::from_str(&ran.stdout).unwrap();
    let ids: Vec<_> = found["findings"].as_array().unwrap().iter().map(|it| &it["id"]).collect();
    let expected = [
        "matches-nothing",
        "unknown-kind",
        "skips-collection-delete",
        "refused-by-kubernetes",
        "unknown-policy",
    ];
    assert_eq!(ids, expected);
}
