//! The outputs for CI systems, and the pre-commit hooks.

use serde_json::{Value, json};

use crate::{WorkDir, pod, pod_policy, project};

/// Each format has a way to take a part of this for markup.
const MESSAGE: &str = r"50% <b>&amp; ]]> [a](b) {0} \e[2J ::error::x";

fn denying() -> WorkDir {
    let rule = format!(
        r#"validations: [{{name: one, expression: "request.name == 'good'", message: "{MESSAGE}"}}]"#
    );
    let pods = pod("good", "a:1") + "---\n" + &pod("bad", "a:1");
    WorkDir::new().with("policy.yaml", pod_policy("names", &rule)).with("a, b:\n::c.yaml", pods)
}

fn check(format: &str) -> String {
    let ran = denying().run(&format!("doorward check --policies policy.yaml -o {format} a*"));
    assert_eq!((ran.code, &*ran.stderr), (Some(1), ""));
    assert!(!ran.stdout.contains('\u{1b}'), "{}", ran.stdout);
    ran.stdout
}

#[test]
fn an_annotation_for_github_is_one_command() {
    let expected = "::error file=a%2C b%3A%0A%3A%3Ac.yaml,line=11,title=names/one::Pod default/bad: \
        50%25 <b>&amp; ]]> [a](b) {0} \\u{1b}[2J ::error::x (policy names)\n";
    assert_eq!(check("github"), expected);
}

#[test]
fn sarif_has_the_rule_the_place_and_no_markup() {
    let log: Value = serde_json::from_str(&check("sarif")).unwrap();
    let run = &log["runs"][0];
    assert_eq!(log["version"], "2.1.0");
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], run["results"][0]["ruleId"]);
    let text = "Pod default/bad: 50% <b>&amp; \\]\\]> \\[a\\](b) {{0}} \u{1b}\\[2J ::error::x (policy names)";
    let place = json!({"artifactLocation": {"uri": "a%2C%20b%3A%0A%3A%3Ac.yaml"}, "region": {"startLine": 11, "startColumn": 1}});
    let result = json!({"ruleId": "names/one", "level": "error", "message": {"text": text}, "locations": [{"physicalLocation": place}]});
    assert_eq!(run["results"], json!([result]));
}

#[test]
fn junit_has_a_case_for_each_object() {
    let xml = check("junit");
    for part in [r#"tests="2""#, r#"failures="1""#, "&lt;b&gt;&amp;amp; ]]&gt;"] {
        assert!(xml.contains(part), "{xml}");
    }
}

#[test]
fn lint_annotates_the_place_in_the_expression() {
    let rule = r#"validations: [{expression: "has(object.spec.hostPid)"}]"#;
    let dir = WorkDir::new().with("typo.yaml", pod_policy("typo", rule));
    let lint = |format| dir.run(&format!("doorward lint --policies typo.yaml -o {format}")).stdout;
    assert!(
        lint("github").starts_with("::error file=typo.yaml,line=7,col=47,title=unknown-field::")
    );
    let log: Value = serde_json::from_str(&lint("sarif")).unwrap();
    let region = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"];
    assert_eq!(region, &json!({"startLine": 7, "startColumn": 47}));
}

#[test]
fn each_pre_commit_hook_runs_a_command() {
    let hooks = std::fs::read_to_string(project().join(".pre-commit-hooks.yaml")).unwrap();
    let entries: Vec<_> =
        hooks.lines().filter_map(|it| it.trim().strip_prefix("entry: ")).collect();
    assert_eq!(entries, ["doorward lint", "doorward test"]);
    for entry in entries {
        assert!(WorkDir::new().run(&format!("{entry} --help")).success());
    }
}
