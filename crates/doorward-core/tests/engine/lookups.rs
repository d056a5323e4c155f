//! What lookups find, and when the cache is not believed.

use doorward_core::cluster::LookupError;
use serde_json::{Value, json};

use crate::harness::{World, object, outage, part, policy, yaml};

fn requiring(expression: &str, lookup: &str) -> Value {
    let mut spec = json!({"validations": [{"expression": expression}]});
    if !lookup.is_empty() {
        spec["lookups"] = json!([yaml(lookup)]);
    }
    policy("p", &spec.to_string())
}

const HAS_BOLT: &str = "lookups.parts.get('shop', 'bolt').hasValue()";

#[test]
fn the_cache_may_allow_but_never_deny() {
    let policies = [requiring(HAS_BOLT, "")];
    let allowed = World::new(&policies, &[]).with_cache(&[part("bolt")]).validate(json!({}));
    assert_eq!((allowed.code(), allowed.rounds.len()), (200, 0));

    let lagging = World::new(&policies, &[part("bolt")]).with_cache(&[]);
    assert_eq!(lagging.validate(json!({})).code(), 200);
    assert_eq!(lagging.validate_while(json!({}), outage).code(), 503);

    let denied = World::new(&policies, &[]).with_cache(&[]).validate(json!({}));
    assert_eq!((denied.code(), denied.rounds.len()), (422, 1));
}

#[test]
fn a_fault_on_cached_data_is_confirmed_too() {
    let policies = [requiring("lookups.parts.get('shop', 'bolt').value().spec.weight == 1", "")];
    assert_eq!(
        World::new(&policies, &[part("bolt")]).with_cache(&[]).validate(json!({})).code(),
        200
    );
}

#[test]
fn a_denial_by_a_stale_namespace_label_is_confirmed() {
    let spec = "{validations: [{expression: object.spec.ok}], matchConstraints: {namespaceSelector: {matchLabels: {tier: strict}},
                 resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*']}]}}";
    let namespace = |tier: &str| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"tier": tier}}});
    let world = |live, cached: &[Value]| {
        World::new(&[policy("p", spec)], &[namespace(live)]).with_cache(cached)
    };
    assert_eq!(world("lax", &[namespace("strict")]).validate(json!({"ok": false})).code(), 200);
    // A namespace that the cache lacks was created a moment ago, with labels.
    assert_eq!(world("strict", &[]).validate(json!({"ok": false})).code(), 422);
    assert_eq!(world("strict", &[]).validate_while(json!({"ok": false}), outage).code(), 503);
    assert_eq!(world("strict", &[]).validate_while(json!({"ok": true}), outage).code(), 200);
}

#[test]
fn strong_lookups_never_read_the_cache() {
    let policies = [requiring(
        HAS_BOLT,
        "{name: parts, apiVersion: example.com/v1, kind: Part, consistency: Strong}",
    )];
    assert_eq!(
        World::new(&policies, &[]).with_cache(&[part("bolt")]).validate(json!({})).code(),
        422
    );
}

#[test]
fn independent_reads_share_a_round_and_their_number_is_bounded() {
    let policies = [requiring(
        "object.spec.names.map(name, lookups.parts.get('shop', name)).all(part, part.hasValue())",
        "",
    )];
    let world = World::new(&policies, &[part("a"), part("b")]);
    let answer = world.validate(json!({"names": ["a", "b", "a"]}));
    assert_eq!((answer.code(), answer.rounds.len(), answer.rounds[0].len()), (200, 1, 2));

    let greedy = world
        .validate(json!({"names": (0..1500).map(|number| number.to_string()).collect::<Vec<_>>()}));
    assert!(
        greedy.code() == 500 && greedy.message().contains("one request may make 1000 live reads"),
        "{}",
        greedy.message()
    );
}

#[test]
fn text_that_no_object_can_have_never_becomes_a_read() {
    let expression = "!lookups.parts.get('shop', object.spec.text).hasValue() && !lookups.parts.get(object.spec.text, 'bolt').hasValue()
                      && lookups.parts.list('shop', {'a': object.spec.text}).size() == 0";
    let world = World::new(&[requiring(expression, "")], &[part("bolt")]);
    for text in ["..", "../../secrets/x", "a%2Fb"] {
        let answer = world.validate(json!({"text": text}));
        assert_eq!((answer.code(), answer.rounds.len()), (200, 0), "{text}");
    }
}

#[test]
fn lists_and_indexes_are_sorted_and_skip_objects_without_a_key() {
    let mut elsewhere = part("z");
    elsewhere["metadata"] = json!({"name": "z", "namespace": "attic", "labels": {"spare": "yes"}});
    let state = [part("b"), elsewhere, part("a"), object("Part", "plain", json!({}))];
    for (call, names) in [
        ("list()", "['z', 'a', 'b', 'plain']"),
        ("list('shop')", "['a', 'b', 'plain']"),
        ("list('', {'spare': 'yes'})", "['z']"),
        ("by('colour', 'red')", "['z', 'a', 'b']"),
        ("by('colour', 'blue')", "[]"),
    ] {
        let policies = [requiring(
            &format!("lookups.parts.{call}.map(part, part.metadata.name) == {names}"),
            "",
        )];
        assert_eq!(World::new(&policies, &state).validate(json!({})).code(), 200, "{call}");
    }
}

#[test]
fn a_field_that_was_left_out_is_an_error_and_never_absent() {
    let lookup = "{name: parts, apiVersion: example.com/v1, kind: Part, fields: [spec.colour, spec.shape], indexes: {weight: '[string(object.spec.weight)]'}}";
    let bolt = "lookups.parts.get('shop', 'bolt').value()";
    let answer = |expression: &str| {
        World::new(&[requiring(expression, lookup)], &[part("bolt")]).validate(json!({}))
    };
    assert_eq!(
        answer(&format!("{bolt}.spec.colour == 'red' && !has({bolt}.spec.shape)")).code(),
        200
    );
    for expression in [
        &format!("!has({bolt}.spec.weight)"),
        &format!("{bolt}.spec.?weight.orValue(0) == 0"),
        "lookups.parts.by('weight', '1') == []",
    ] {
        let answer = answer(expression);
        assert!(
            answer.code() == 500 && answer.message().contains("`fields`"),
            "{expression}: {}",
            answer.response
        );
    }
}

#[test]
fn a_secrets_data_is_kept_only_if_named() {
    let secret = yaml(
        "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}, type: Opaque, data: {key: eA==}}",
    );
    let code = |field: &str, fields: &str| {
        let policy = requiring(
            &format!("has(lookups.secrets.get('shop', 's').value().{field})"),
            &format!("{{name: secrets, apiVersion: v1, kind: Secret, {fields}}}"),
        );
        World::new(&[policy], std::slice::from_ref(&secret)).validate(json!({})).code()
    };
    assert_eq!(
        [code("type", ""), code("data", ""), code("data.key", "fields: [data.key]")],
        [200, 500, 200]
    );
}

#[test]
fn a_namespaced_kind_needs_a_namespace() {
    let answer =
        World::new(&[requiring("!lookups.parts.get('bolt').hasValue()", "")], &[part("bolt")])
            .validate(json!({}));
    assert!(
        answer.code() == 500
            && answer.message().ends_with("the kind is namespaced, and no namespace was given")
    );
}

#[test]
fn an_object_that_an_index_cannot_read_harms_no_other_key() {
    let lookup =
        "{name: parts, apiVersion: example.com/v1, kind: Part, indexes: {tag: object.spec.tags}}";
    let tagged = |name, tags: Value| object("Part", name, json!({"tags": tags}));
    let state = [tagged("odd", json!("a")), tagged("sound", json!(["a"]))];
    let policy =
        requiring("lookups.parts.by('tag', 'a').map(it, it.metadata.name) == ['sound']", lookup);
    assert_eq!(World::new(&[policy], &state).validate(json!({})).code(), 200);
}

#[test]
fn integers_and_booleans_are_keys_as_text() {
    let lookup =
        "{name: parts, apiVersion: example.com/v1, kind: Part, indexes: {tag: object.spec.tags}}";
    let tagged = |name, tags: Value| object("Part", name, json!({"tags": tags}));
    let state = [
        tagged("fraction", json!([7, 0.5])),
        tagged("plain", json!([7, true])),
        tagged("text", json!(["7", "true"])),
    ];
    for key in ["7", "7u", "'7'", "true", "'true'", "dyn(7)"] {
        let found = format!("lookups.parts.by('tag', {key}).map(it, it.metadata.name)");
        let policy = requiring(&format!("{found} == ['plain', 'text']"), lookup);
        assert_eq!(World::new(&[policy], &state).validate(json!({})).code(), 200, "{key}");
    }
}

#[test]
fn one_object_that_leads_an_index_to_a_left_out_field_harms_no_other_key() {
    let lookup = "{name: parts, apiVersion: example.com/v1, kind: Part, fields: [spec.colour], indexes: {colour: '[has(object.spec.colour) ? object.spec.colour : object.spec.paint]'}}";
    let state = [part("bolt"), object("Part", "odd", json!({"paint": "red"}))];
    let policy = requiring("lookups.parts.by('colour', 'red').size() == 1", lookup);
    assert_eq!(World::new(&[policy], &state).validate(json!({})).code(), 200);
}

#[test]
fn a_failed_lookup_is_named_only_until_the_policy_has_read_an_object() {
    let message = |name: &str| {
        let policy = requiring(&format!("lookups.parts.get('shop', {name}).hasValue()"), "");
        let echo = |read: &str| {
            let error = LookupError::Failed { summary: "it failed".into(), message: read.into() };
            read.contains("red").then_some(error)
        };
        World::new(&[policy], &[part("bolt")]).validate_while(json!({}), echo).message().to_owned()
    };
    assert!(message("'red'").contains("Part \"red\" in namespace \"shop\": it failed: "));
    assert_eq!(
        message("lookups.parts.get('shop', 'bolt').value().spec.colour"),
        "policy p could not look up example.com/v1 Part by name: it failed",
    );
}
