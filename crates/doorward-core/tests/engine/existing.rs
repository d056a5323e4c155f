//! `existingViolations: Allow` admits the violations that are stored, and no other.

use doorward_core::Phase;
use serde_json::json;

use crate::harness::{Answer, World, object, outage, policy, request, yaml};

const EACH: &str = "{forEach: object.spec.items, expression: item.size < 5, fieldPath: 'spec.items[{index}].size', message: too big}";

fn world(rules: &str) -> World {
    let spec = format!("{{existingViolations: Allow, validations: [{rules}]}}");
    World::new(&[policy("p", &spec)], &[])
}

/// Each item is its name and its size, such as `a9`.
fn update(old: &str, new: &str) -> doorward_core::Review {
    let widget = |items: &str| {
        let items = items.split(' ').map(|it| it.split_at(1));
        let items = items.map(|(name, size)| yaml(&format!("{{name: {name}, size: {size}}}")));
        object("Widget", "w", json!({"items": Vec::from_iter(items)}))
    };
    request(json!({"operation": "UPDATE", "oldObject": widget(old), "object": widget(new)}))
}

fn decide(rules: &str, old: &str, new: &str) -> Answer {
    world(rules).decide(Phase::Validate, update(old, new), |_| None)
}

#[test]
fn a_violation_is_existing_only_in_the_same_item() {
    for (new, code) in [
        ("a9 b2", 200),
        ("b1 c1 a9", 200),
        ("a9 b9", 422),
        ("a1 b9", 422),
        ("b9 a1", 422),
        ("a9 a9", 422),
        // Without a merge key, an item is known by its value.
        ("a8 b1", 422),
    ] {
        assert_eq!(decide(EACH, "a9 b1", new).code(), code, "{new}");
    }
}

#[test]
fn a_check_that_loops_by_itself_cannot_gain_bad_items() {
    for expression in [
        "object.spec.items.all(it, it.size < 5)",
        "!object.spec.items.exists(it, it.size > 5)",
        "!has(object.spec.items) || object.spec.items.all(it, [it].all(one, one.size < 5))",
        "has(object.spec.items) ? cel.bind(all, object.spec.items, all.all(it, it.size < 5)) : true",
        "object.spec.items[0].size < 5 && object.spec.items[1].size < 5",
    ] {
        let rule = format!("{{expression: '{expression}'}}");
        // The size `x` is an error.
        for (new, is_admitted) in
            [("a9 b2 c1", true), ("b1 a8", true), ("a9 b9", false), ("a9 bx", false)]
        {
            assert_eq!(
                decide(&rule, "a9 b1", new).code() == 200,
                is_admitted,
                "{new}: {expression}"
            );
        }
    }
}

#[test]
fn an_existing_violation_is_a_warning_and_a_mended_one_is_nothing() {
    let warnings = |new| decide(EACH, "a9 b1", new).response["warnings"].to_string();
    assert!(warnings("a9 b2").contains("existing violation"));
    assert_eq!(warnings("a1 b1"), "null");
}

#[test]
fn an_existing_violation_hides_no_new_one_of_a_later_rule() {
    let rules = format!("{EACH}, {{expression: 'size(object.spec.items) < 3', message: too many}}");
    let answer = decide(&rules, "a9 b1", "a9 b1 c1");
    assert!(answer.message().contains("too many") && !answer.message().contains("too big"));
}

#[test]
fn an_old_error_excuses_only_an_error() {
    let rule = "{expression: 'object.spec.items[0].size < 5'}";
    assert_eq!([decide(rule, "ax", "ax b1").code(), decide(rule, "ax", "a9").code()], [200, 422]);
}

#[test]
fn an_outage_is_no_existing_violation() {
    let rule = "{expression: \"lookups.parts.get('shop', object.spec.items[0].name).hasValue()\"}";
    assert_eq!(world(rule).decide(Phase::Validate, update("a1", "b1"), outage).code(), 503);
    assert_eq!(decide(rule, "a1 b1", "a1 b2").code(), 200);
}
