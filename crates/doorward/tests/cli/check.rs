//! `doorward check`.

use serde_json::json;

use crate::{POLICY, WorkDir, pod};

const CHECK: &str = "doorward check --policies policy.yaml --state state.yaml";

fn check(dir: &WorkDir, rest: &str) -> doorward_testbed::Output {
    dir.run(&format!("{CHECK} {rest}"))
}

/// A policy that denies every request with the value of `expression`.
fn showing(expression: &str) -> String {
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]});
    let validation =
        json!({"expression": "false", "messageExpression": format!("'%s'.format([{expression}])")});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": "show"}, "spec": spec}).to_string()
}

#[test]
fn a_denial_names_its_file_line_field_and_policy() {
    let dir =
        WorkDir::new().with("pods.yaml", pod("good", "a:1") + "---\n" + &pod("bad", "a:latest"));
    check(&dir, "pods.yaml").printed(
        1,
        "pods.yaml:19: denied: Pod default/bad: spec.containers[0].image: a:latest is not pinned (policy pods)\n\
         2 objects: 1 allowed, 1 refused, 0 mutated\n",
    );
}

#[test]
fn the_nulls_of_a_template_are_hidden_from_policies_and_kept_in_the_output() {
    let container = json!({"name": "a", "env": null, "future": null});
    let metadata = json!({"name": "a", "labels": null});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}});
    let keys = "(object.metadata.map(k, k) + object.spec.containers[0].map(k, k)).join(' ')";
    let dir = WorkDir::new().with("policy.yaml", showing(keys)).with("pod.json", pod.to_string());
    let line: serde_json::Value =
        serde_json::from_str(&check(&dir, "-ojson --no-defaults pod.json").stdout).unwrap();
    assert_eq!(
        line["status"]["details"]["causes"][0]["message"],
        "name namespace future name (policy show)"
    );
    assert_eq!(line["object"], pod);
}

#[test]
fn a_policy_that_a_glob_made_an_input_is_pointed_out() {
    let dir = WorkDir::new().with("more.yaml", showing("1")).with("pod.yaml", pod("web", "a:1"));
    let ran =
        dir.run("doorward check --policies policy.yaml more.yaml --state state.yaml pod.yaml");
    assert!(ran.stderr.contains("more.yaml is checked as an input, and not run"), "{}", ran.stderr);
    let plan = dir.run("doorward plan --policies policy.yaml more.yaml");
    assert!(plan.stdout.contains("show") && plan.stdout.contains("pods"), "{}", plan.stderr);
}

#[test]
fn a_mutation_is_a_diff() {
    let dir = WorkDir::new().with("pod.yaml", pod("web", "a:1").replace("shop", "other"));
    let expected = "pod.yaml:1: mutated: Pod default/web: by pods
    @@ -2,7 +2,7 @@
     kind: Pod
     metadata:
       labels:
    -    team: other
    +    team: shop
       name: web
     spec:
       containers:
1 object: 1 allowed, 0 refused, 1 mutated
";
    check(&dir, "pod.yaml").printed(0, expected);
}

#[test]
fn a_warning_and_a_fault_are_told_from_a_denial() {
    let warns =
        POLICY.split("  mutations:").next().unwrap().to_owned() + "  validationActions: [Warn]\n";
    let dir = WorkDir::new().with("policy.yaml", warns).with("pod.yaml", pod("web", "a:1"));
    check(&dir, "-n empty pod.yaml").printed(
        0,
        "pod.yaml:1: warning: Pod empty/web: the namespace has no settings (policy pods)\n\
         1 object: 1 allowed, 0 refused, 0 mutated\n",
    );
    let dir = WorkDir::new().with("pod.yaml", pod("web", "a:1").replace("image", "other"));
    check(&dir, "pod.yaml").printed(
        1,
        "pod.yaml:1: error: Pod default/web: policy pods is at fault, in validations[0]: \
         expression '!item.image.endsWith(':latest')' resulted in error: no such key: image\n\
         1 object: 0 allowed, 1 refused, 0 mutated\n",
    );
}

#[test]
fn json_is_one_line_for_each_input() {
    let unlabelled = pod("good", "a:1").replace("  labels: {team: shop}\n", "");
    let dir = WorkDir::new().with("pods.yaml", unlabelled + "---\n" + &pod("bad", "a:latest"));
    let lines = check(&dir, "-o json - < pods.yaml").json_lines().unwrap();
    let object = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "good", "labels": {"team": "shop"}},
        "spec": {"containers": [{"name": "app", "image": "a:1"}]},
    });
    let expected =
        json!({"allowed": true, "warnings": [], "object": object, "file": "<stdin>", "line": 1});
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&lines[0][key], value));
    assert_eq!((&lines[1]["allowed"], &lines[1]["status"]["code"]), (&json!(false), &json!(422)));
    assert_eq!(lines[1]["status"]["details"]["causes"][0]["field"], "spec.containers[0].image");
    assert_eq!(lines.len(), 2);
}

#[test]
fn a_folder_is_read_in_name_order_without_its_other_files() {
    let dir = WorkDir::new()
        .with("app/b/pod.yml", pod("second", "a:1"))
        .with(
            "app/a.YAML",
            format!("\u{feff}---\n{}---\n", pod("first", "a:1")).replace('\n', "\r\n"),
        )
        .with("app/README.md", "# {")
        .with("app/.git/x.yaml", "{");
    let lines = check(&dir, "-o json app").json_lines().unwrap();
    let names: Vec<_> = lines.iter().map(|line| &line["object"]["metadata"]["name"]).collect();
    assert_eq!(names, ["first", "second"]);
}

#[test]
fn flags_shape_the_request() {
    let shown = "[request.operation, request.userInfo.username, request.userInfo.groups.join('+'), \
        object == null ? 'none' : string(object.spec.containers[0].image), \
        oldObject == null ? 'none' : string(oldObject.spec.containers[0].image)].join(' ')";
    let dir = WorkDir::new()
        .with("policy.yaml", showing(shown))
        .with("pod.yaml", pod("web", "new"))
        .with("old.yaml", pod("other", "no") + "---\n" + &pod("web", "old"))
        .with("namesake.yaml", pod("web", "old").replace("v1", "example.com/v1"));
    for (flags, expected) in [
        ("", "CREATE user system:authenticated new none"),
        ("--old namesake.yaml", "CREATE user system:authenticated new none"),
        ("--old old.yaml", "UPDATE user system:authenticated new old"),
        ("--operation UPDATE --old old.yaml", "UPDATE user system:authenticated new old"),
        ("--operation delete", "DELETE user system:authenticated none new"),
        ("--as ann --as-group a --as-group b", "CREATE ann a+b+system:authenticated new none"),
        (
            "--as system:serviceaccount:x:y",
            "CREATE system:serviceaccount:x:y system:serviceaccounts+system:serviceaccounts:x+system:authenticated new none",
        ),
    ] {
        let line = &check(&dir, &format!("-o json {flags} pod.yaml")).json_lines().unwrap()[0];
        assert_eq!(
            line["status"]["details"]["causes"][0]["message"],
            format!("{expected} (policy show)")
        );
    }
    check(&dir, "--operation UPDATE pod.yaml").complained(2, &["in --old", "pod.yaml:1"]);
    check(&dir, "--operation DELETE --old old.yaml pod.yaml")
        .complained(2, &["--old is for an UPDATE"]);
    check(&dir, "--operation PATCH pod.yaml")
        .complained(2, &["CREATE, UPDATE, DELETE and CONNECT"]);
}

#[test]
fn a_review_is_taken_as_it_is() {
    let review = "apiVersion: admission.k8s.io/v1
kind: AdmissionReview
request:
  uid: one
  kind: {version: v1, kind: Pod}
  resource: {version: v1, resource: pods}
  operation: CREATE
  namespace: default
  object:
    metadata: {name: web, labels: {team: shop}}
    spec:
      containers:
      - image: a:latest
";
    let dir = WorkDir::new()
        .with("review.yaml", review)
        .with("bad.yaml", review.replace("CREATE", "PUT"));
    let ran = check(&dir, "review.yaml");
    assert!(
        ran.stdout.starts_with("review.yaml:13: denied: Pod default/web: spec."),
        "{}",
        ran.stdout
    );
    check(&dir, "bad.yaml").complained(2, &["`request.operation` must be", "bad.yaml:1"]);
}

#[test]
fn a_crd_in_the_input_tells_the_plural_of_what_follows() {
    let input = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.example.com}
spec: {group: example.com, scope: Cluster, names: {kind: Mouse, plural: mice}, versions: [{name: v1, served: true}]}
---
{apiVersion: example.com/v1, kind: Mouse, metadata: {name: a}}
";
    let dir = WorkDir::new()
        .with("policy.yaml", showing("request.resource.resource"))
        .with("in.yaml", input);
    assert!(
        check(&dir, "in.yaml").stdout.contains("in.yaml:6: denied: Mouse a: mice (policy show)")
    );
}

#[test]
fn bad_input_is_exit_2_and_hides_nothing_after_it() {
    let dir = WorkDir::new()
        .with("pods.yaml", format!("a: [\n---\n{}", pod("bad", "a:latest")))
        .with("mac.yaml", (pod("a", "a:1") + "---\n" + &pod("b", "a:1")).replace('\n', "\r"));
    let ran = check(&dir, "pods.yaml missing.yaml");
    ran.complained(2, &["pods.yaml:1", "cannot be read", "missing.yaml"]);
    assert!(ran.stdout.contains("pods.yaml:11: denied"), "{}", ran.stdout);
    check(&dir, "mac.yaml").complained(2, &["mac.yaml:1", "bare CR"]);
    check(&dir, "- < /dev/null").complained(2, &["the input holds no object"]);
    dir.run("doorward check state.yaml").complained(2, &["no policy is loaded"]);
    dir.run("doorward check --policies policy.yaml --kubeconfig none state.yaml")
        .complained(2, &["kubeconfig"]);
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels = (1..12)
        .map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(10)));
    let dir =
        WorkDir::new().with("bomb.yaml", "l0: &l0 text\n".to_owned() + &levels.collect::<String>());
    check(&dir, "bomb.yaml").complained(2, &["bomb.yaml:", "aliases"]);
}

#[test]
fn only_doorward_steers_the_terminal() {
    let dir = WorkDir::new().with(
        "pod\u{1b}.yaml",
        pod(r#""\e[2J""#, r#""\e]0;\x9b:latest""#).replace("shop", r#""\e""#),
    );
    for format in ["text", "json"] {
        let ran = check(&dir, &format!("-o {format} pod*.yaml"));
        assert_eq!(ran.code, Some(1), "{}", ran.stderr);
        assert!(!ran.stdout.contains(|c: char| c.is_control() && c != '\n'), "{:?}", ran.stdout);
    }
    let coloured = dir.run(&format!("CLICOLOR_FORCE=1 {CHECK} pod*.yaml")).stdout;
    assert!(
        coloured.contains("\u{1b}[31mdenied\u{1b}[0m") && !coloured.contains("\u{1b}[2J"),
        "{coloured:?}"
    );
}
