//! The three outcomes, word for word.

use doorward_core::cluster::LookupError;
use doorward_core::{Effort, Outcome, Phase, Step};
use serde_json::{Value, json};

use crate::harness::{World, creation, object, outage, part, policy, yaml};

const NEEDS_PART: &str =
    "{expression: \"lookups.parts.get('shop', 'bolt').hasValue()\", message: no bolt}";

fn needs_part(name: &str, extra: &str) -> Value {
    policy(name, &format!("{{validations: [{NEEDS_PART}], {extra}}}"))
}

#[test]
fn a_broken_rule_is_a_422_with_a_cause_for_each_field() {
    let rules = "validations:
      - {forEach: object.spec.sizes, expression: item > 0, fieldPath: 'spec.sizes[{index}]', messageExpression: \"string(item) + ' is too small'\"}
      - {forEach: object.spec.tags, expression: item != '', fieldPath: 'spec.tags[{index}]', reason: Conflict}";
    let answer = World::new(&[policy("sizes", rules)], &[])
        .validate(json!({"sizes": [0, 5, -1], "tags": {"a": ""}}));
    let cause = |field: &str, message: &str| json!({"reason": "FieldValueInvalid", "field": field, "message": format!("{message} (policy sizes)")});
    let causes = [
        cause("spec.sizes[0]", "0 is too small"),
        cause("spec.sizes[2]", "-1 is too small"),
        cause("spec.tags[a]", "failed expression: item != ''"),
    ];
    assert_eq!(
        answer.response["status"]["details"],
        json!({"name": "w", "group": "example.com", "kind": "Widget", "causes": causes})
    );
    assert_eq!((answer.code(), &answer.response["status"]["reason"]), (422, &json!("Invalid")));
    assert!(answer.message().starts_with(
        "Widget.example.com \"w\" is invalid: spec.sizes[0]: 0 is too small (policy sizes); "
    ));
}

#[test]
fn policies_run_in_name_order_and_the_first_failure_gives_the_code() {
    let denying = |name, reason| {
        policy(
            name,
            &format!("validations: [{{expression: 'false', message: m, reason: {reason}}}]"),
        )
    };
    let answer =
        World::new(&[denying("b", "Forbidden"), denying("a", "Conflict")], &[]).validate(json!({}));
    assert_eq!((answer.code(), answer.message()), (409, "m (policy a); m (policy b)"));
}

#[test]
fn a_failed_lookup_is_a_503_that_names_its_cause() {
    let answer = World::new(&[needs_part("p", "")], &[]).validate_while(json!({}), outage);
    let message = "policy p could not look up example.com/v1 Part \"bolt\" in namespace \"shop\": connection refused";
    let status = json!({"status": "Failure", "code": 503, "reason": "ServiceUnavailable", "message": message, "details": {"retryAfterSeconds": 1}});
    assert_eq!(answer.response["status"], status);
}

#[test]
fn a_fault_is_a_500_without_a_retry() {
    let answer =
        World::new(&[policy("p", "validations: [{expression: object.spec.size > 0}]")], &[])
            .validate(json!({}));
    assert_eq!(
        answer.message(),
        "policy p is at fault, in validations[0]: expression 'object.spec.size > 0' resulted in error: no such key: size"
    );
    assert_eq!((answer.code(), &answer.response["status"]["details"]), (500, &json!({})));

    let forbidden = World::new(&[needs_part("p", "")], &[])
        .validate_while(json!({}), |_| Some(LookupError::Forbidden("cannot get parts".into())));
    assert_eq!(forbidden.code(), 500);
    assert!(forbidden.message().ends_with("Doorward lacks the RBAC permission: cannot get parts"));
}

#[test]
fn a_policy_that_may_not_deny_admits_with_a_warning_when_it_cannot_decide() {
    for lenient in
        ["failurePolicy: Ignore", "validationActions: [Warn]", "validationActions: [Audit]"]
    {
        let response =
            World::new(&[needs_part("p", lenient)], &[]).validate_while(json!({}), outage).response;
        let story = "policy p could not look up example.com/v1 Part \"bolt\" in namespace \"shop\": connection refused";
        assert_eq!(response["allowed"], true);
        assert_eq!(response["warnings"], json!([format!("not enforced: {story}")]));
        assert_eq!(response["auditAnnotations"], json!({"failed-open": story}));
    }
    assert_eq!(
        World::new(&[needs_part("p", "failurePolicy: Ignore")], &[]).validate(json!({})).code(),
        422
    );
}

#[test]
fn warn_and_audit_report_a_broken_rule_without_denying() {
    let spec = "{validationActions: [Warn, Audit], validations: [{expression: 'false', fieldPath: spec.a, message: \"two\\nlines\"}],
                 auditAnnotations: [{key: size, valueExpression: \"'big'\"}, {key: none, valueExpression: 'null'}]}";
    let response = World::new(&[policy("p", spec)], &[]).validate(json!({})).response;
    assert_eq!(
        (&response["allowed"], &response["warnings"]),
        (&json!(true), &json!(["spec.a: two lines (policy p)"]))
    );
    assert_eq!(response["auditAnnotations"]["p.size"], "big");
    assert_eq!(
        yaml(response["auditAnnotations"]["validation_failure"].as_str().unwrap())[0]["policy"],
        "p"
    );
    assert_eq!(response["auditAnnotations"].as_object().unwrap().len(), 2);
}

#[test]
fn no_construct_takes_unavailable_for_absent() {
    let get = "lookups.parts.get('shop', 'bolt')";
    let expressions = [
        format!("{get}.orValue(null) == null"),
        format!("!{get}.or(optional.none()).hasValue()"),
        format!("!has({get}.spec)"),
        format!("{get}.?spec.?colour.orValue('none') == 'none'"),
        "!lookups.parts.list('').exists(part, true)".to_owned(),
        "!variables.?bolt.hasValue()".to_owned(),
        "!has(variables.bolt)".to_owned(),
        format!("object.spec.missing || {get}.hasValue()"),
        format!("[?{get}].size() == 0"),
    ];
    for expression in expressions {
        let spec = json!({"variables": [{"name": "bolt", "expression": get}], "validations": [{"expression": expression}]});
        assert_eq!(
            World::new(&[policy("p", &spec.to_string())], &[])
                .validate_while(json!({}), outage)
                .code(),
            503,
            "{expression}"
        );
    }
}

#[test]
fn an_outcome_that_does_not_depend_on_a_lookup_stands_and_waits_for_nothing() {
    let either = policy(
        "p",
        "validations: [{expression: \"lookups.parts.list('').size() > 0 || object.spec.ok\"}]",
    );
    let answer = World::new(&[either], &[]).validate_while(json!({"ok": true}), outage);
    assert_eq!((answer.code(), answer.rounds.len()), (200, 0));

    let certain = policy("z", "validations: [{expression: 'false', reason: Forbidden}]");
    for error in [LookupError::TimedOut, LookupError::Forbidden("no".into())] {
        assert_eq!(
            World::new(&[needs_part("a", ""), certain.clone()], &[])
                .validate_while(json!({}), |_| Some(error.clone()))
                .code(),
            403
        );
    }
}

#[test]
fn errors_after_a_policys_first_failure_are_dropped() {
    let rules = format!(
        "validations: [{NEEDS_PART}, {{expression: \"lookups.parts.get('shop', 'bolt').value().spec.weight > 0\"}}, {{expression: object.spec.missing}}]"
    );
    let world = World::new(&[policy("p", &rules)], &[]);
    assert_eq!(
        world.validate(json!({})).message(),
        "Widget.example.com \"w\" is invalid: no bolt (policy p)"
    );
    assert_eq!(world.validate_while(json!({}), outage).code(), 503);
}

#[test]
fn match_conditions_read_params_and_a_false_one_wins_over_an_error() {
    let spec = "{params: {skip: x}, validations: [{expression: 'false'}],
                 matchConditions: [{name: a, expression: object.spec.size > 0}, {name: b, expression: object.spec.mode != params.skip}]}";
    let world = World::new(&[policy("p", spec)], &[]);
    let codes = [json!({"mode": "x"}), json!({"mode": "y"}), json!({"mode": "y", "size": 1})]
        .map(|spec| world.validate(spec).code());
    assert_eq!(codes, [200, 500, 422]);
}

#[test]
fn a_condition_sees_the_namespace() {
    let spec = "{validations: [{expression: 'false'}],
                 matchConditions: [{name: frozen, expression: \"'frozen' in namespaceObject.metadata.labels\"}]}";
    let code = |label: &str| {
        let metadata = json!({"name": "shop", "labels": {label: "yes"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        World::new(&[policy("p", spec)], &[namespace]).validate(json!({})).code()
    };
    assert_eq!([code("frozen"), code("open")], [422, 200]);
}

#[test]
fn a_patch_that_would_not_apply_or_decode_never_leaves() {
    let pod =
        yaml("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}");
    for (operation, problem) in [
        ("op: 'add', path: '/metadata/labels/a', value: 'b'", "doc is missing path"),
        (
            "op: 'add', path: '/spec/hostNetwork', value: 'yes'",
            "spec.hostNetwork: expected bool, got string",
        ),
        ("op: 'add', path: 'spec/hostNetwork', value: true", "must begin with a slash"),
    ] {
        let decide = |failure_policy| {
            let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": format!("[JSONPatch{{{operation}}}]")}});
            let rules = yaml(
                "{resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}",
            );
            let spec = json!({"matchConstraints": rules, "failurePolicy": failure_policy, "mutations": [mutation]});
            World::new(&[policy("p", &spec.to_string())], &[]).decide(
                Phase::Mutate,
                creation(pod.clone()),
                |_| None,
            )
        };
        let (strict, lenient) = (decide("Fail"), decide("Ignore").response);
        assert!(strict.code() == 500 && strict.message().contains(problem), "{}", strict.response);
        assert!(
            lenient["allowed"] == true
                && lenient["patch"].is_null()
                && lenient["warnings"][0].as_str().unwrap().contains(problem)
        );
    }
}

#[test]
fn heavy_work_is_handed_back_and_lack_of_time_is_unavailable() {
    let world = World::new(
        &[policy(
            "p",
            "validations: [{expression: 'object.spec.n.all(a, object.spec.n.all(b, a == b))'}]",
        )],
        &[part("bolt")],
    );
    let mut admission = world
        .admission(Phase::Validate, creation(object("Widget", "w", json!({"n": vec![0; 300]}))));
    assert!(matches!(admission.step(&world, Effort::Brief), Step::TooHeavy));
    assert!(
        matches!(admission.step(&world, Effort::Full), Step::Decided(decision) if decision.refusal().is_none())
    );
    assert_eq!(admission.give_up(&world).verdict(), Outcome::Unavailable);
    assert!(
        world
            .validate(json!({"n": vec![0; 3000]}))
            .message()
            .ends_with("actual cost limit exceeded")
    );
}

#[test]
fn without_the_clusters_schema_a_pod_is_mutated_and_no_policy_is_blamed_for_a_newer_field() {
    let code = |field: &str, value: &str| {
        let pod = yaml("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {}}");
        let rule =
            yaml("{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}");
        let mutations = [
            json!({"patchType": "JSONPatch", "jsonPatch": {"expression": format!("[JSONPatch{{op: 'add', path: '/spec/{field}', value: {value}}}]")}}),
            json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": format!("Object{{spec: Object.spec{{{field}: {value}}}}}")}}),
        ];
        mutations.map(|mutation| {
            let spec =
                json!({"matchConstraints": {"resourceRules": [rule]}, "mutations": [mutation]});
            let world = World::new(&[policy("p", &spec.to_string())], &[]);
            world.decide(Phase::Mutate, creation(pod.clone()), outage).code()
        })
    };
    assert_eq!([code("hostname", "'a'"), code("newer", "'a'")], [[200; 2], [503; 2]]);
}
