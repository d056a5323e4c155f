//! How each rule came out, and why a policy did not apply.

use doorward_core::{Admission, Detail, Effort, Phase, Step};
use serde_json::json;

use crate::harness::{World, compile, creation, object, outage, policy, yaml};

const RULES: &str = "validations:
  - {name: positive, expression: object.spec.size > 0, fieldPath: spec.size, message: too small}
  - {expression: object.spec.size < 10}
  - {name: coloured, expression: object.spec.colour != ''}";

#[test]
fn each_rule_has_a_result_under_its_name_or_its_position() {
    let world = World::new(&[policy("p", &format!("validationActions: [Audit]\n{RULES}"))], &[]);
    let expected = yaml(
        "[{policy: p, rule: positive, result: fail, actions: [Audit], field: spec.size, message: too small},
          {policy: p, rule: '1', result: pass, actions: []},
          {policy: p, rule: coloured, result: skip, actions: []}]",
    );
    let answer = world.validate(json!({"size": 0}));
    assert_eq!((answer.code(), answer.results), (200, expected));
}

#[test]
fn a_fault_and_an_outage_are_errors_and_never_failures() {
    let fault = &World::new(&[policy("p", RULES)], &[]).validate(json!({"size": 1})).results[2];
    assert_eq!((&fault["result"], &fault["rule"]), (&json!("error"), &json!("coloured")));
    assert_eq!(fault["actions"], json!(["Deny"]));

    let spec =
        "{failurePolicy: Ignore, validations: [{expression: \"lookups.parts.list() == []\"}]}";
    let outage =
        &World::new(&[policy("p", spec)], &[]).validate_while(json!({}), outage).results[0];
    assert_eq!((&outage["result"], &outage["actions"]), (&json!("error"), &json!(["Warn"])));
}

#[test]
fn rules_that_pass_are_listed_only_on_request() {
    let world = World::new(&[policy("p", RULES)], &[]);
    let results = [Detail::Failures, Detail::Full].map(|detail| {
        let review = creation(object("Widget", "w", json!({"size": 1, "colour": "red"})));
        let mut admission =
            Admission::new(world.policies.clone(), review, Phase::Validate, detail, None);
        let Step::Decided(decision) = admission.step(&world, Effort::Full) else { return None };
        Some(decision.results.len())
    });
    assert_eq!(results, [Some(0), Some(3)]);
}

#[test]
fn a_policy_that_does_not_apply_has_a_reason_and_no_result() {
    let spec =
        format!("matchConditions: [{{name: big, expression: object.spec.size > 5}}]\n{RULES}");
    let answer = World::new(&[policy("p", &spec)], &[]).validate(json!({"size": 0}));
    assert_eq!(answer.results, json!([]));
    assert_eq!(answer.unmatched, ["its matchCondition big is false"]);
}

#[test]
fn a_rule_name_is_unique_and_no_number() {
    for (names, error) in
        [(["a", "a"], "twice"), (["a", "0"], "not a number"), (["a", "b c"], "must be")]
    {
        let rules = names.map(|name| json!({"name": name, "expression": "true"}));
        let refused = compile(policy("p", &json!({"validations": rules}).to_string())).unwrap_err();
        assert!(refused.contains("validations[1].name") && refused.contains(error), "{refused}");
    }
}
