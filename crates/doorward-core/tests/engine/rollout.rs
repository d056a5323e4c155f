//! Exceptions, overrides, dry runs of mutations, and lookups in some namespaces.

use doorward_core::Phase;
use doorward_testbed::fixtures::exception;
use serde_json::{Value, json};

use crate::harness::{World, compile, creation, object, outage, part, policy, request, yaml};

fn excepted(spec: &str, rest: &str) -> World {
    World::new(&[policy("p", spec), exception("e", yaml(rest))], &[])
}

#[test]
fn an_excepted_rule_is_a_skip_and_errors_that_follow_from_it_are_dropped() {
    let spec = "validations: [{name: sized, expression: has(object.spec.size)}, {expression: object.spec.size < 5}]";
    let world = excepted(spec, "{policies: [{name: p, rules: [sized]}], namespaces: [shop]}");
    let answer = world.validate(json!({}));
    assert_eq!(answer.code(), 200, "{}", answer.response);
    assert_eq!([&answer.results[0]["result"], &answer.results[0]["exception"]], ["skip", "e"]);
    assert_eq!(answer.response["auditAnnotations"], json!({"p.exceptions": "e"}));
    assert_eq!(world.validate(json!({"size": 9})).code(), 422);
}

#[test]
fn an_excepted_failure_does_not_drop_the_error_of_an_unrelated_rule() {
    let spec = "validations: [{name: owned, expression: has(object.spec.owner)}, {expression: int(object.spec.size) < 5}]";
    let world = excepted(spec, "{policies: [{name: p, rules: [owned]}], namespaces: [shop]}");
    assert_eq!(world.validate(json!({"size": "1"})).code(), 200);
    assert_eq!(world.validate(json!({"size": "1e9"})).code(), 500);
}

#[test]
fn an_exception_holds_until_the_instant_of_its_expiry() {
    let rest = "{policies: [{name: p}], names: [w], expires: '2030-01-01T00:00:00Z'}";
    let world = excepted("validations: [{expression: 'false'}]", rest);
    for (time, code) in [("2029-12-31T23:59:59Z", 200), ("2030-01-01T00:00:00Z", 422)] {
        let review = request(json!({"object": object("Widget", "w", json!({})), "time": time}));
        assert_eq!(world.decide(Phase::Validate, review, |_| None).code(), code, "{time}");
    }
}

#[test]
fn a_policy_that_is_excepted_whole_needs_no_lookup() {
    let spec = "validations: [{expression: \"lookups.parts.get('shop', 'a').hasValue()\"}]";
    let answer =
        excepted(spec, "{policies: [{name: p}], names: [w]}").validate_while(json!({}), outage);
    assert_eq!((answer.code(), answer.rounds.len()), (200, 0));
}

#[test]
fn a_criterion_on_namespaces_matches_no_other_cluster_scoped_object() {
    let anything = "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: ['*']}]}";
    let unless_marked =
        "namespaceSelector: {matchExpressions: [{key: marked, operator: DoesNotExist}]}";
    let denying = format!("{anything}, validations: [{{expression: 'false'}}]");
    let overridden = format!(
        "{{{denying}, validationActionOverrides: [{{{unless_marked}, validationActions: [Audit]}}]}}"
    );
    let denying = format!("{{{denying}}}");
    for world in [
        excepted(&denying, &format!("{{policies: [{{name: p}}], {unless_marked}}}")),
        excepted(&denying, "{policies: [{name: p}], namespaces: [shop]}"),
        World::new(&[policy("p", &overridden)], &[]),
    ] {
        for (kind, code) in [("Namespace", 200), ("PersistentVolume", 422)] {
            let review =
                creation(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "shop"}}));
            assert_eq!(world.decide(Phase::Validate, review, |_| None).code(), code, "{kind}");
        }
    }
}

#[test]
fn an_exception_must_say_what_it_is_for_and_why() {
    for (spec, said) in [
        ("{policies: [{name: p}]}", "namespaces"),
        ("{policies: [{name: p}], objectSelector: {}}", "namespaces"),
        ("{policies: [{name: p}], namespaces: []}", "spec.namespaces"),
        ("{policies: [{name: p, rules: []}], names: [a]}", "spec.policies[0].rules"),
        ("{policies: [], names: [a]}", "spec.policies"),
        ("{policies: [{name: p}], names: [a], reason: ' '}", "spec.reason"),
        ("{policies: [{name: p}], names: [a], expires: tomorrow}", "spec.expires"),
    ] {
        let error = compile(exception("e", yaml(spec))).map(drop).unwrap_err();
        assert!(error.contains(said), "{spec}: {error}");
    }
}

#[test]
fn an_outage_refuses_only_where_the_action_is_to_deny() {
    let spec = "{validationActions: [Warn], validations: [{expression: \"lookups.parts.get('shop', 'a').hasValue()\"}],
        validationActionOverrides: [{namespaceSelector: {matchLabels: {stage: enforced}}, validationActions: [Deny]}]}";
    for (stage, code) in [("enforced", 503), ("early", 200)] {
        let shop = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"stage": stage}}});
        let world = World::new(&[policy("p", spec)], &[shop]);
        let answer =
            world.validate_while(json!({}), |read| outage(read).filter(|_| read.contains("Part")));
        assert_eq!(answer.code(), code, "{}", answer.response);
    }
}

#[test]
fn a_dry_run_names_paths_and_changes_nothing_for_later_policies() {
    let patching = |mode: &str, patch: &str| {
        format!(
            "{{mutationMode: {mode}, mutations: [{{patchType: JSONPatch, jsonPatch: {{expression: \"[JSONPatch{{op: 'add', {patch}}}]\"}}}}]}}"
        )
    };
    let policies = [
        policy("a", &patching("DryRun", "path: '/spec/size', value: 'large'")),
        policy("b", &patching("DryRun", "path: '/spec/x/y', value: object.spec.absent")),
        policy("c", &patching("Apply", "path: '/spec/size', value: object.spec.size")),
    ];
    let review = creation(object("Widget", "w", json!({"size": "small"})));
    let answer = World::new(&policies, &[]).decide(Phase::Mutate, review, |_| None);
    let warnings = answer.response["warnings"].to_string();
    assert_eq!((answer.code(), &answer.response["patch"]), (200, &Value::Null));
    assert!(warnings.contains("/spec/size") && !warnings.contains("large"), "{warnings}");
}

#[test]
fn a_lookup_reads_only_its_namespaces() {
    let mut elsewhere = part("b");
    elsewhere["metadata"]["namespace"] = "other".into();
    for (expression, code) in [
        ("lookups.parts.get('shop', 'a').hasValue()", 200),
        ("lookups.parts.list().map(it, it.metadata.name) == ['a']", 200),
        ("size(lookups.parts.by('colour', 'red')) == 1", 200),
        ("!lookups.parts.get(object.spec.at, 'b').hasValue()", 500),
    ] {
        let spec = format!(
            "{{lookups: [{{name: parts, apiVersion: example.com/v1, kind: Part, namespaces: [shop], indexes: {{colour: '[object.spec.colour]'}}}}],
              validations: [{{expression: \"{expression}\"}}]}}"
        );
        let world = World::new(&[policy("p", &spec)], &[part("a"), elsewhere.clone()]);
        assert_eq!(world.validate(json!({"at": "other"})).code(), code, "{expression}");
    }
}
