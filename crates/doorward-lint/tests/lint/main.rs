//! Lint finds each slip in `slips.yaml`, and nothing in `sound.yaml`.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a panic is how a test fails")]

use doorward_core::Sources;
use doorward_lint::{Finding, Id, Served, lint};
use doorward_manifest::{Manifest, Source, documents};
use doorward_testbed::fixtures::{exception, library, policy, rule};
use serde_json::{Value, json};

fn manifests(text: &str) -> Vec<Manifest> {
    let source = Source::new("policy.yaml", text.as_bytes()).unwrap();
    documents(&source).map(Result::unwrap).collect()
}

fn findings(policies: &[Manifest]) -> Vec<Finding> {
    let mut sources = Sources::default();
    for manifest in manifests(include_str!("definitions.yaml")).iter().chain(policies) {
        if let Err(error) = sources.add(manifest) {
            return vec![Finding::of_load_error(error)];
        }
    }
    lint(&sources, &Served::offline(sources.state.catalog.clone()), jiff::Timestamp::now(), |_| {
        true
    })
    .unwrap()
}

/// A spec in which `match` changes a rule for new pods, and `rule` and `patch` are lone expressions.
fn findings_in(short: &Value) -> Vec<Finding> {
    let mut spec = short.as_object().unwrap().clone();
    spec.remove("finds");
    let mut rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    for (key, value) in spec.remove("match").iter().flat_map(|it| it.as_object().unwrap()) {
        rule[key] = value.clone();
    }
    spec.entry("matchConstraints").or_insert(json!({"resourceRules": [rule]}));
    if let Some(patch) = spec.remove("patch") {
        let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}});
        spec.insert("mutations".into(), json!([mutation]));
    }
    let rule = spec.remove("rule").unwrap_or(json!("request.name != 'a'"));
    spec.entry("validations").or_insert(json!([{"expression": rule}]));
    let policy = json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": "a"}, "spec": spec});
    findings(&[Manifest::from_value("policy", policy)])
}

fn wrong(cases: &str, is_right: impl Fn(&Value, &[Finding]) -> bool) -> String {
    let cases = manifests(cases).remove(0).value()["cases"].as_array().unwrap().clone();
    assert!(cases.len() > 30);
    let judge = |case: &Value| {
        let found = findings_in(case);
        let lines: String = found.iter().map(|it| format!("\n    {it}")).collect();
        (!is_right(case, &found)).then(|| format!("{case}{lines}\n"))
    };
    cases.iter().filter_map(judge).collect()
}

#[test]
fn each_slip_draws_one_finding() {
    let wrong = wrong(include_str!("slips.yaml"), |case, found| {
        let [id, text] = [0, 1].map(|index| case["finds"][index].as_str().unwrap());
        matches!(found, [one] if one.id.as_str() == id && one.to_string().contains(text))
    });
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn sound_policies_draw_none() {
    let wrong = wrong(include_str!("sound.yaml"), |_, found| found.is_empty());
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_finding_points_into_the_expression_however_it_is_quoted() {
    let head = "apiVersion: doorward.dev/v1alpha1\nkind: AdmissionPolicy\nmetadata: {name: a}\nspec:\n  \
        matchConstraints:\n    resourceRules:\n    \
        - {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}\n  \
        validations:\n  - expression: ";
    for written in [
        "has(object.spec.hostNetwrok)",
        "\"'é' != request.name && has(object.spec.hostNetwrok)\"",
        "'''a'' != request.name && has(object.spec.hostNetwrok)'",
        "|\n      request.name != '' &&\n        has(object.spec.hostNetwrok)",
        ">-\n      request.name != '' &&\n      has(object.spec.hostNetwrok)",
    ] {
        for line_end in ["\n", "\r\n"] {
            let text = format!("{head}{written}\n").replace('\n', line_end);
            let (line, column) = findings(&manifests(&text))[0].diagnostic.position().unwrap();
            let rest: String =
                text.lines().nth(line - 1).unwrap().chars().skip(column - 1).collect();
            assert!(rest.starts_with("hostNetwrok"), "{written}: {rest}");
        }
    }
}

/// Each variable has twice the type of the one before it, which must not double the work.
#[test]
fn types_that_grow_with_each_variable_are_checked() {
    for step in
        ["[V, V]", "{'a': V, 'b': V}", "request.dryRun ? [V] : {'a': V}", "[V].map(x, [x, V])"]
    {
        let variable = |index: usize| {
            let earlier = format!("dyn(variables.v{})", index - 1);
            json!({"name": format!("v{index}"), "expression": step.replace('V', &earlier)})
        };
        let first = json!({"name": "v0", "expression": "object.spec"});
        let variables: Vec<_> = std::iter::once(first).chain((1..=50).map(variable)).collect();
        let rule = "variables.v50 != object.spec && has(object.spec.hostNetwrok)";
        let found = findings_in(&json!({"variables": variables, "rule": rule}));
        assert!(found.iter().any(|it| it.id == Id::UnknownField), "{step}: {found:?}");
    }
}

#[test]
fn slips_in_exceptions_and_in_the_calls_of_libraries_are_found() {
    let team = library("team", &[("isOnHost", &["pod"], "has(pod.spec.hostNetwork)")]);
    let policy = |expression| {
        let rules = json!({"resourceRules": [rule("", "pods", &["CREATE"])]});
        let validations = json!([{"name": "own-network", "expression": expression}]);
        policy(
            "pods",
            json!({"matchConstraints": rules, "imports": [{"name": "team"}], "validations": validations}),
        )
    };
    let sound = policy("!team.isOnHost(object)");
    let excepting = |changes: Value| {
        let mut spec =
            json!({"policies": [{"name": "pods", "rules": ["own-network"]}], "names": ["a"]});
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        vec![sound.clone(), exception("e", spec)]
    };
    let condition = json!([{"name": "a", "expression": "has(object.spec.nodeNam)"}]);
    for (objects, wanted) in [
        (excepting(json!({})), None),
        (excepting(json!({"expires": "2020-01-01T00:00:00Z"})), Some("expired")),
        (excepting(json!({"policies": [{"name": "pod"}]})), Some("unknown-policy")),
        (
            excepting(json!({"policies": [{"name": "pods", "rules": ["network"]}]})),
            Some("unknown-policy"),
        ),
        (excepting(json!({"matchConditions": condition})), Some("unknown-field")),
        (vec![policy("!team.isOnHost(object.spec)")], Some("unknown-field")),
        (vec![policy("!has(object.spec.hostNetwork)")], Some("unused")),
    ] {
        let all =
            [&team].into_iter().chain(&objects).map(|it| Manifest::from_value("file", it.clone()));
        let found = findings(&Vec::from_iter(all));
        assert_eq!(found.first().map(|it| it.id.as_str()), wanted, "{objects:?}: {found:?}");
    }
}
