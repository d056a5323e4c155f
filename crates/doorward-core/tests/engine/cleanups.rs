//! A cleanup is never denied for an existing violation, and is no way round a rule.

use doorward_core::Phase;
use doorward_core::cluster::LookupError;
use serde_json::{Value, json};

use crate::harness::{Answer, World, object, outage, policy, request, yaml};

const LIVING: &str = "finalizers: [a, b], ownerReferences: [{uid: o}]";
const TERMINATING: &str =
    "deletionTimestamp: then, finalizers: [a, b], ownerReferences: [{uid: o}]";

/// An update of a Widget with `metadata`, which `changes` replaces parts of.
struct Update {
    old: Value,
    new: Value,
}

impl Update {
    fn new(metadata: &str, changes: &str) -> Self {
        let with = |mut widget: Value, members: &str| {
            let mut members = yaml(&format!("{{{members}}}"));
            widget["metadata"].as_object_mut().unwrap().append(members.as_object_mut().unwrap());
            widget
        };
        let old = with(object("Widget", "w", json!({"size": 9})), metadata);
        Self { new: with(old.clone(), changes), old }
    }

    fn specs(mut self, old: &str, new: &str) -> Self {
        (self.old["spec"], self.new["spec"]) = (yaml(old), yaml(new));
        self
    }

    fn decide(&self, phase: Phase, spec: &str, failure: fn(&str) -> Option<LookupError>) -> Answer {
        let review = json!({"operation": "UPDATE", "oldObject": self.old, "object": self.new});
        World::new(&[policy("p", spec)], &[]).decide(phase, request(review), failure)
    }

    fn code(&self, validations: &str) -> u64 {
        self.decide(Phase::Validate, &format!("{{validations: [{validations}]}}"), |_| None).code()
    }
}

const TOO_BIG: &str = "{expression: object.spec.size < 5}";

#[test]
fn only_a_removal_of_finalizers_or_owners_is_a_cleanup() {
    for metadata in [LIVING, TERMINATING] {
        for (changes, code) in [
            ("finalizers: [b], managedFields: [2]", 200),
            ("finalizers: [], ownerReferences: []", 200),
            ("ownerReferences: []", 200),
            ("", 422),
            ("finalizers: [b, a]", 422),
            ("finalizers: [c]", 422),
            ("finalizers: [], ownerReferences: [{uid: other}]", 422),
            ("finalizers: [], labels: {a: ''}", 422),
        ] {
            assert_eq!(Update::new(metadata, changes).code(TOO_BIG), code, "{metadata}: {changes}");
        }
        let grown = Update::new(metadata, "finalizers: []").specs("{size: 9}", "{size: 10}");
        assert_eq!(grown.code(TOO_BIG), 422);
    }
}

#[test]
fn a_rule_about_the_change_or_the_user_holds_until_the_object_terminates() {
    for expression in [
        "false",
        "object.spec.size < 5 || request.userInfo.username == 'admin'",
        "object.spec.size < 5 || variables.request.userInfo.username == 'admin'",
        "object.spec.size < variables.before",
        "object.spec.size < dyn(request).oldObject.spec.size",
        "object.spec.size < 5 || authorizer.path('/').check('get').reason() == 'admin'",
    ] {
        let spec = format!(
            "{{variables: [{{name: request, expression: request}}, {{name: before, expression: oldObject.spec.size}}],
               validations: [{{expression: {expression:?}}}]}}"
        );
        let codes = [LIVING, TERMINATING].map(|metadata| {
            Update::new(metadata, "ownerReferences: []")
                .decide(Phase::Validate, &spec, |_| None)
                .code()
        });
        assert_eq!(codes, [422, 200], "{expression}");
    }
    let worded = "{expression: object.spec.size < size(request.namespace), messageExpression: request.userInfo.username}";
    assert_eq!(Update::new(LIVING, "finalizers: []").code(worded), 200);
}

#[test]
fn an_existing_violation_hides_no_new_one() {
    let keeps = "{expression: \"'a' in object.metadata.finalizers\"}";
    let many = "{forEach: lists.range(150), expression: size(object.metadata.finalizers) > 5}";
    let one_more = "{forEach: 'lists.range(152 - size(object.metadata.finalizers)).map(n, 0)', expression: 'false'}";
    for (validations, without_a, without_b) in [
        (format!("{TOO_BIG}, {keeps}"), 422, 200),
        (format!("{{checks: [{TOO_BIG}, {keeps}]}}"), 422, 200),
        (format!("{many}, {keeps}"), 422, 200),
        (one_more.to_owned(), 422, 422),
        // An item is not known by its position.
        ("{forEach: object.metadata.finalizers, expression: item == 'a'}".to_owned(), 200, 200),
        ("{forEach: object.metadata.finalizers, expression: index > 0}".to_owned(), 422, 200),
        ("{forEach: '[object]', expression: item.spec.size < 5}".to_owned(), 200, 200),
        (
            "{expression: \"has(object.spec) && 'a' in dyn(request).object.metadata.finalizers\"}"
                .to_owned(),
            422,
            200,
        ),
        // An error is a failure too.
        (format!("{TOO_BIG}, {{expression: \"object.metadata.finalizers[1] != ''\"}}"), 500, 500),
        ("{expression: object.spec.colour in object.metadata.finalizers}".to_owned(), 200, 200),
    ] {
        let codes = ["finalizers: [b]", "finalizers: [a]"];
        let codes = codes.map(|changes| Update::new(LIVING, changes).code(&validations));
        assert_eq!(codes, [without_a, without_b], "{validations}");
    }
}

#[test]
fn an_error_that_only_follows_from_an_existing_violation_is_dropped() {
    let immutable = "{expression: object.spec.colour == oldObject.spec.colour}";
    let update = Update::new(LIVING, "finalizers: []");
    assert_eq!(update.code(&format!("{{expression: has(object.spec.colour)}}, {immutable}")), 200);
    assert_eq!(update.code(immutable), 500);
}

#[test]
fn an_old_object_that_does_not_match_has_no_existing_violations() {
    let spec = format!(
        "{{matchConditions: [{{name: c, expression: object.metadata.finalizers != oldObject.metadata.finalizers}}],
           validations: [{TOO_BIG}]}}"
    );
    let update = Update::new(LIVING, "finalizers: [a]");
    assert_eq!(update.decide(Phase::Validate, &spec, |_| None).code(), 422);
}

#[test]
fn an_error_outside_the_rules_stops_no_cleanup_that_the_rules_allow() {
    let keeps = "{expression: \"'a' in object.metadata.finalizers\"}";
    let condition = "matchConditions: [{name: c, expression: object.spec.colour == 'red'}]";
    let annotation = "auditAnnotations: [{key: c, valueExpression: string(object.spec.colour)}]";
    for (erring, without_a) in [(condition, 500), (annotation, 422)] {
        let spec = format!("{{{erring}, validations: [{TOO_BIG}, {keeps}]}}");
        let code =
            |changes| Update::new(LIVING, changes).decide(Phase::Validate, &spec, |_| None).code();
        assert_eq!(["finalizers: [a]", "finalizers: [b]"].map(code), [200, without_a], "{erring}");
        assert_ne!(code("labels: {a: b}"), 200);
    }
}

#[test]
fn an_outage_stops_a_cleanup_only_if_the_verdict_depends_on_it() {
    let code = |expression: &str| {
        let spec = format!("{{validations: [{{expression: {expression:?}}}]}}");
        Update::new(LIVING, "finalizers: [a]").decide(Phase::Validate, &spec, outage).code()
    };
    assert_eq!(code("lookups.parts.get('shop', object.metadata.name).hasValue()"), 200);
    assert_eq!(code("'b' in object.metadata.finalizers && lookups.parts.list() == []"), 503);
}

#[test]
fn a_typed_client_may_add_or_drop_empty_values_in_a_terminating_custom_resource() {
    let each = "{forEach: object.spec.rules, expression: item.port > 0 && !has(item.selector)}";
    let rules = format!("{TOO_BIG}, {each}");
    let old = "{size: 9, none: [], rules: [{port: 0}, {port: 1}]}";
    for (new, code) in [
        ("{size: 9, more: {open: false, name: ''}, rules: [{port: 0, hosts: []}, {port: 1}]}", 200),
        ("{size: 9, rules: [{port: 0}, {port: 1, selector: {}}]}", 422),
        ("{size: 9, more: {open: true}, rules: [{port: 0}, {port: 1}]}", 422),
        ("{size: 9, none: [{}], rules: [{port: 0}, {port: 1}]}", 422),
    ] {
        let codes = [TERMINATING, LIVING]
            .map(|metadata| Update::new(metadata, "finalizers: []").specs(old, new).code(&rules));
        assert_eq!(codes, [code, 422], "{new}");
    }
}

#[test]
fn the_cleanup_of_a_terminating_object_is_not_mutated() {
    let spec = "{mutations: [{patchType: JSONPatch, jsonPatch: {expression: \"[JSONPatch{op: 'add', path: '/spec/x', value: 1}]\"}}]}";
    for (update, is_mutated) in [
        (Update::new(TERMINATING, "finalizers: []"), false),
        (Update::new(TERMINATING, "ownerReferences: []"), false),
        (Update::new(TERMINATING, "finalizers: []").specs("{a: 0}", "{b: {}}"), false),
        (Update::new(TERMINATING, "finalizers: []").specs("{a: 0}", "{a: 1}"), true),
        (Update::new(LIVING, "finalizers: []"), true),
    ] {
        let response = update.decide(Phase::Mutate, spec, |_| None).response;
        assert_eq!(response["patch"].is_string(), is_mutated, "{}", update.new);
    }
}
