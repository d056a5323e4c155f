//! An error in a policy is shown where it stands.

use crate::{POLICY, WorkDir, pod};

const KUBERNETES: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: theirs}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
  - expression: 'false'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: theirs}
spec:
  policyName: theirs
  validationActions: [Deny]
";

const MUTATIONS: &str = "mutations:
  - patchType: ApplyConfiguration
    applyConfiguration: {expression: 'Object{spec: Object.spec{hostPID: true}}'}";

/// Each entry replaces a part of the policy. The error must point at the `»` in the replacement.
fn assert_shown(policy: &str, errors: &[(&str, &str, &str)]) {
    let mut wrong = Vec::new();
    for (old, new, message) in errors {
        let marked = policy.replacen(old, new, 1);
        let before = marked.split_once('»').unwrap().0;
        let place = format!(
            "policy.yaml:{}:{}\n",
            before.split('\n').count(),
            before.rsplit('\n').next().unwrap().len() + 1
        );
        let ran = WorkDir::new()
            .with("policy.yaml", marked.replace('»', ""))
            .run("doorward check --policies policy.yaml state.yaml");
        if ran.code != Some(2)
            || ![&place, *message, "^"].iter().all(|part| ran.stderr.contains(part))
        {
            wrong.push(format!("expected {message:?} at {place}{}", ran.stderr));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn in_an_admission_policy() {
    let conditions =
        format!("spec:\n  »matchConditions: [{}]\n", "{name: a, expression: 'true'},".repeat(65));
    let rules = POLICY.lines().skip(5).take(2).collect::<Vec<_>>().join("\n").trim().to_owned();
    assert_shown(
        POLICY,
        &[
            ("doorward.dev/v1alpha1", "»doorward.dev/v1", "is doorward.dev/v1alpha1"),
            ("AdmissionPolicy", "»AdmisionPolicy", "did you mean `AdmissionPolicy`?"),
            ("name: pods", "name: »Pods", "lower-case"),
            ("validations:", "»validatons:", "did you mean `validations`?"),
            ("[CREATE,", "[»CRAETE,", "CREATE"),
            (&rules, "»resourceRules: []", "at least one of `resourceRules`"),
            ("resources: [pods]", "»resources: []", "matches nothing"),
            ("spec:\n", "spec:\n  timeoutSeconds: »31\n", "from 1 to 30"),
            ("spec:\n", "spec:\n  »validationActions: [Deny, Warn]\n", "Deny and Warn"),
            ("spec:\n", "spec:\n  »validationActions: []\n", "at least one of Deny"),
            ("spec:\n", "spec:\n  »paramKind: {apiVersion: v1, kind: Secret}\n", "`paramKind`"),
            (
                "spec:\n",
                "spec:\n  variables: [{name: »a-b, expression: '1'}]\n",
                "a CEL identifier",
            ),
            (
                "spec:\n",
                "spec:\n  auditAnnotations: [{key: »a/b, valueExpression: 'null'}]\n",
                "a qualified name",
            ),
            ("spec:\n", &conditions, "64"),
            (
                "matchConstraints:\n",
                "matchConstraints:\n    »objectSelector: {matchLabels: {a: b c}}\n",
                "not a valid label value",
            ),
            (
                "ConfigMap}\n",
                "ConfigMap}\n  - {name: »maps, apiVersion: v1, kind: Secret}\n",
                "twice",
            ),
            ("!item", "!»itme", "did you mean `item`?"),
            ("{index}", "{»indx}", "did you mean `index`?"),
            ("lookups.maps", "lookups.»mpas", "did you mean `maps`?"),
            ("endsWith", "»endWith", "did you mean `endsWith`?"),
            (
                "- patchType: ApplyConfiguration",
                "- »patchType: JSONPatch",
                "whichever `patchType` names",
            ),
        ],
    );
}

#[test]
fn in_kubernetes_kinds() {
    assert_shown(
        KUBERNETES,
        &[
            ("spec:\n", "spec:\n  »lookups: []\n", "`lookups` in ValidatingAdmissionPolicy"),
            ("'false'\n", "'false'\n    »fieldPath: spec\n", "`fieldPath`"),
            ("'false'\n", "'false'\n    reason: »Conflict\n", "only an AdmissionPolicy"),
            ("[pods]}", "[pods], »resourceNames: [a, a]}", "listed once"),
            ("resources: [pods]", "»resources: ['*', pods]", "a wildcard"),
            ("'false'\n", "'false'\n    message: »\"a\\nb\"\n", "one line"),
            ("'false'", "'»params.a == 1'", "'params'"),
            (
                "[Deny]\n",
                "[Deny]\n  »paramRef: {parameterNotFoundAction: Deny}\n",
                "either `name` or `selector`",
            ),
        ],
    );
}

#[test]
fn a_policy_without_effect_is_a_warning() {
    let dir = WorkDir::new()
        .with("policy.yaml", KUBERNETES.replace("policyName: theirs", "policyName: other"));
    dir.run("doorward check --policies policy.yaml state.yaml")
        .complained(0, &["has no binding", "which is not loaded"]);
}

#[test]
fn two_policies_of_one_name_are_an_error() {
    let ran = WorkDir::new()
        .with("again.yaml", POLICY)
        .run("doorward check --policies policy.yaml --policies again.yaml state.yaml");
    ran.complained(2, &["again.yaml:3", "has this name"]);
}

#[test]
fn every_version_of_kubernetes_kinds_loads() {
    let mutating = KUBERNETES
        .replace("Validating", "Mutating")
        .replace("  validationActions: [Deny]\n", "")
        .replace("validations:\n  - expression: 'false'", MUTATIONS);
    for version in ["io/v1\n", "io/v1beta1\n", "io/v1alpha1\n"] {
        let both = format!("{KUBERNETES}---\n{mutating}").replace("io/v1\n", version);
        let dir = WorkDir::new().with("policy.yaml", both).with("pod.yaml", pod("web", "a:1"));
        let ran = dir.run("doorward check --policies policy.yaml pod.yaml");
        ran.complained(1, &["a cluster requires `reinvocationPolicy`", "policy.yaml:21"]);
        assert!(ran.stdout.ends_with("0 allowed, 1 refused, 1 mutated\n"), "{}", ran.stdout);
    }
}
