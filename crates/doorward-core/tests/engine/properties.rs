//! The promises, for any object and any outage.

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::Phase;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::harness::{World, creation, object, outage, part, policy};

const NAMES: [&str; 4] = ["p0", "p1", "p2", "p3"];

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<i32>().prop_map(|number| Value::from(f64::from(number) + 0.25)),
        "\\PC{0,4}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec(("name|[ab/~0-]{0,3}", inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

/// A condition over lookups, in all the ways that CEL has of hiding an absence or an error.
fn any_condition() -> impl Strategy<Value = String> {
    let get = prop::sample::select(&NAMES[..])
        .prop_map(|name| format!("lookups.parts.get('shop', '{name}')"));
    let reads = (get, 0..7).prop_map(|(get, form)| match form {
        0 => format!("{get}.hasValue()"),
        1 => format!("({get}.?spec.?weight.orValue(0) == 1)"),
        2 => format!("({get}.value().spec.weight == 1)"),
        3 => format!("({get}.or(lookups.parts.get('shop', 'p0')).orValue(null) != null)"),
        4 => "object.spec.names.exists(name, lookups.parts.get('shop', name).hasValue())".to_owned(),
        5 => "(object.spec.names.filter(name, lookups.parts.get('shop', name).hasValue()).size() > 1)".to_owned(),
        _ => "(lookups.parts.by('colour', 'red').size() > 1)".to_owned(),
    });
    let constants =
        prop::sample::select(&["true", "false", "object.spec.missing"][..]).prop_map(str::to_owned);
    prop_oneof![4 => reads, 1 => constants].prop_recursive(3, 8, 3, |inner| {
        (inner.clone(), inner.clone(), inner, 0..5).prop_map(|(a, b, c, form)| match form {
            0 => format!("({a} || {b})"),
            1 => format!("({a} && {b})"),
            2 => format!("!({a})"),
            3 => format!("({a} ? {b} : {c})"),
            _ => format!("[1, 2].all(n, n == 1 ? {a} : {b})"),
        })
    })
}

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    }
}

#[test]
fn a_patch_applies_and_touches_only_what_the_policy_changed() {
    // The first mutation rewrites the whole list, as careless policies do.
    let mutations = "mutations:
      - patchType: JSONPatch
        jsonPatch: {expression: \"[JSONPatch{op: 'replace', path: '/spec/list', value: [dyn({'name': 'new'})] + object.spec.list}]\"}
      - patchType: JSONPatch
        jsonPatch: {expression: \"[JSONPatch{op: 'add', path: '/spec/map/' + jsonpatch.escapeKey(object.spec.key), value: 9007199254740993}]\"}";
    let world = World::new(&[policy("p", mutations)], &[]);
    let maps = prop::collection::btree_map("[ab/~]{0,2}", any_json(), 0..4);
    let lists = prop::collection::vec(prop::collection::btree_map("[ab]", any_json(), 0..3), 0..4);
    proptest!(config(), |(unknown in any_json(), map in maps, list in lists, key in "[ab/~]{0,2}")| {
        let mut widget = object("Widget", "w", json!({"unknown": unknown, "map": map, "list": list, "key": key}));
        let response = world.decide(Phase::Mutate, creation(widget.clone()), |_| None).response;
        let patch: Value = serde_json::from_slice(&BASE64_STANDARD.decode(response["patch"].as_str().unwrap()).unwrap()).unwrap();
        let paths: Vec<&str> = patch.as_array().unwrap().iter().map(|change| change["path"].as_str().unwrap()).collect();
        prop_assert_eq!(paths, ["/spec/list/0", &format!("/spec/map/{}", key.replace('~', "~0").replace('/', "~1"))]);

        let mut expected = widget.clone();
        expected["spec"]["list"].as_array_mut().unwrap().insert(0, json!({"name": "new"}));
        expected["spec"]["map"][&key] = json!(9_007_199_254_740_993_i64);
        json_patch::patch(&mut widget, &serde_json::from_value::<json_patch::Patch>(patch).unwrap()).unwrap();
        prop_assert_eq!(widget, expected);
    });
}

#[test]
fn failing_lookups_make_an_answer_unavailable_or_leave_it_alone() {
    let policies = prop::collection::vec(prop::collection::vec(any_condition(), 1..3), 1..3);
    let subset = |of: &'static [&'static str]| prop::sample::subsequence(of, 0..=of.len());
    let (unavailable, unchanged) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    proptest!(config(), |(policies in policies, present in subset(&NAMES), failing in subset(&["p0", "p1", "p2", "p3", "by colour"]), cached: bool)| {
        let policies: Vec<Value> = policies.iter().enumerate().map(|(index, rules)| {
            let validations: Vec<Value> = rules.iter().map(|rule| json!({"expression": rule})).collect();
            policy(&format!("policy-{index}"), &json!({"validations": validations}).to_string())
        }).collect();
        let state: Vec<Value> = present.into_iter().map(part).collect();
        let world = World::new(&policies, &state);
        let world = if cached { world.with_cache(&state) } else { world };
        let healthy = world.validate(json!({"names": NAMES}));
        let ailing = world.validate_while(json!({"names": NAMES}), |read| outage(read).filter(|_| failing.iter().any(|name| read.contains(name))));
        prop_assert_ne!(healthy.code(), 503);
        prop_assert!(ailing.code() == 503 || ailing.response["allowed"] == healthy.response["allowed"], "{} but {}", healthy.response, ailing.response);
        if ailing.code() == 503 { &unavailable } else { &unchanged }.update(|count| count + 1);
    });
    assert!(unavailable.get() > 20 && unchanged.get() > 20, "the cases must show both sides");
}
