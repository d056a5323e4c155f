use doorward_json::Draft;
use doorward_schema::Schema;
use doorward_testbed::template::draw;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{apply, catalog, document, generate, subjects};

fn pods() -> Schema {
    catalog().schema("", "v1", "Pod").unwrap()
}

fn container(mut fields: Value) -> Value {
    fields["name"] = "app".into();
    json!({"spec": {"containers": [fields]}})
}

#[test]
fn merged_lists_are_ordered_as_the_api_server_orders_them() {
    let set = |letters: &str| json!({"metadata": {"finalizers": letters.chars().map(String::from).collect::<Vec<_>>()}});
    for (live, wanted, merged) in
        [("abcd", "cna", "bcdna"), ("abc", "zb", "azbc"), ("ab", "n", "abn"), ("ab", "ba", "ba")]
    {
        assert_eq!(apply(&pods(), &set(live), &set(wanted)), Ok(set(merged)));
    }
}

#[test]
fn long_lists_merge() {
    let env = |numbers: &mut dyn Iterator<Item = u32>| {
        container(
            json!({"env": numbers.map(|n| json!({"name": format!("V{n}")})).collect::<Vec<_>>()}),
        )
    };
    let reversed = env(&mut (0..20_000).rev());
    assert!(apply(&pods(), &env(&mut (0..20_000)), &reversed) == Ok(reversed));
}

#[test]
fn a_missing_key_field_takes_its_default() {
    let live = container(
        json!({"ports": [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53, "protocol": "TCP"}]}),
    );
    let merged =
        apply(&pods(), &live, &container(json!({"ports": [{"containerPort": 53, "name": "dns"}]})))
            .unwrap();
    assert_eq!(
        merged["spec"]["containers"][0]["ports"],
        json!([{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53, "protocol": "TCP", "name": "dns"}]),
    );
}

#[test]
fn refusals_name_the_field() {
    let refusal = |fields| apply(&pods(), &json!({}), &container(fields)).unwrap_err().to_string();
    let bad = r#"error applying patch: failed to convert patch object to typed object: .spec.containers[name="app"]"#;
    assert_eq!(
        refusal(json!({"imgae": "i"})),
        format!("{bad}.imgae: field not declared in schema")
    );
    assert_eq!(refusal(json!({"image": null})), format!("{bad}.image: expected string, got null"));
    assert_eq!(
        refusal(json!({"env": [{"name": "A"}, {"name": "A"}]})),
        format!(r#"{bad}.env: duplicate entries for key [name="A"]"#),
    );
    assert_eq!(
        refusal(json!({"args": [], "command": ["a"]})),
        "error applying patch: invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: \
         .spec.containers[0].args, .spec.containers[0].command",
    );
}

#[test]
fn a_repeated_key_in_the_object_fails_only_the_exact_merge() {
    let env = |first: &str, last: &str| {
        container(
            json!({"env": [{"name": "A", "value": first}, {"name": "B"}, {"name": "A", "value": last}]}),
        )
    };
    assert_eq!(
        apply(&pods(), &env("1", "2"), &json!({})).unwrap_err().to_string(),
        "error applying patch: failed to convert original object to typed object: \
         .spec.containers[name=\"app\"].env: duplicate entries for key [name=\"A\"]",
    );
    let (live, wanted) = (
        document(&env("1", "2")),
        document(&container(json!({"env": [{"name": "A", "value": "3"}]}))),
    );
    let merged = pods().apply_tolerantly(live.root(), wanted.root()).unwrap().freeze().unwrap();
    assert_eq!(merged.root().to_value(), env("3", "3"));
}

#[test]
fn items_with_one_key_keep_their_order_however_often_they_are_merged() {
    let (first, last) = (json!({"name": "A", "value": "1"}), json!({"name": "A", "value": "2"}));
    let other = json!({"name": "B"});
    let wanted = document(&container(json!({"env": [other, {"name": "A"}]})));
    let mut object = document(&container(json!({"env": [first, last, other]})));
    for _ in 0..2 {
        object = pods().apply_tolerantly(object.root(), wanted.root()).unwrap().freeze().unwrap();
        assert_eq!(object.root().to_value(), container(json!({"env": [first, other, last]})));
    }
}

#[test]
fn what_is_not_configured_stays_shared() {
    let live =
        document(&json!({"kind": "Pod", "future": {"a": [null]}, "spec": {"hostname": "h"}}));
    let wanted = document(&json!({"kind": 1, "metadata": {"labels": {"a": "b"}}}));
    let mut merged = pods().apply(live.root(), wanted.root()).unwrap();
    for key in ["kind", "future", "spec"] {
        assert!(
            matches!(merged.members().unwrap()[key], Draft::Shared(kept) if Some(kept) == live.root().get(key))
        );
    }
}

#[test]
fn only_custom_resources_gain_empty_collections() {
    let wanted = json!({"metadata": {"labels": {}, "finalizers": []}});
    assert_eq!(apply(&pods(), &json!({"metadata": {}}), &wanted), Ok(json!({"metadata": {}})));
    let wanted = json!({"spec": {"options": {}, "tags": [], "free": {"a": []}}});
    let widgets = catalog().schema("example.com", "v1", "Widget").unwrap();
    assert_eq!(
        apply(&widgets, &json!({}), &wanted),
        Ok(json!({"spec": {"options": {}, "free": {"a": null}}}))
    );
    let (empty, wanted) = (document(&json!({})), document(&wanted));
    assert_eq!(
        widgets.apply_tolerantly(empty.root(), wanted.root()).unwrap().freeze().unwrap(),
        wanted
    );
}

#[test]
fn an_unknown_kind_still_has_typed_metadata() {
    let object = |finalizers: Value, list: Value| json!({"metadata": {"finalizers": finalizers}, "spec": {"list": list}});
    let merged = apply(
        &Schema::untyped(),
        &object(json!(["a"]), json!([1])),
        &object(json!(["b"]), json!([2])),
    );
    assert_eq!(merged, Ok(object(json!(["a", "b"]), json!([2]))));
    assert!(apply(&Schema::untyped(), &json!({}), &json!({"metadata": {"label": {}}})).is_err());
}

#[test]
fn any_merge_ends_keeps_unknown_fields_and_is_idempotent() {
    let (catalog, mut rng, mut merges) = (catalog(), Rng::with_seed(1), 0);
    for subject in subjects::all().iter().cycle().take(1200) {
        let schema = catalog.schema(subject.group, "v1", subject.kind).unwrap();
        let mut object = draw(&mut rng, &subject.template);
        (0..rng.u8(..4)).for_each(|_| generate::damage(&mut rng, &mut object));
        object["future"] = json!({"big": u64::MAX, "list": [null, {}]});
        let (object, wanted) =
            (document(&object), document(&generate::configuration(&mut rng, &subject.template)));

        assert_eq!(schema.check_change(object.root(), object.root()), Ok(()));
        let exact = schema.apply(object.root(), wanted.root()).map(|draft| draft.freeze().unwrap());
        let Ok(once) = schema.apply_tolerantly(object.root(), wanted.root()) else {
            assert!(exact.is_err());
            continue;
        };
        let once = once.freeze().unwrap();
        assert_eq!(once.root().get("future"), object.root().get("future"));
        if let Ok(exact) = exact
            && !wanted.root().to_string().contains("[]")
        {
            assert_eq!(exact, once);
            assert_eq!(schema.apply(once.root(), wanted.root()).unwrap().freeze().unwrap(), once);
            merges += 1;
        }
    }
    assert!(merges > 200, "only {merges} cases merged");
}
