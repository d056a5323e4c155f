//! Documents, patches and diffs, checked against `serde_json` and an independent JSON Patch.
#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

use doorward_json::{
    Document, Draft, Kept, MAX_DEPTH, MAX_VALUES, Operation, PatchError, Projection, apply_patch,
    diff,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn document(value: &Value) -> Document {
    Document::from_value(value).unwrap()
}

fn patch_between(old: &Value, new: &Value) -> Value {
    json!(diff(document(old).root(), document(new).root()))
}

/// `serde_json` may round a float's last digit wrongly, and takes `-0` for a float.
fn rounded(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!([format!("{:.12e}", number.as_f64().unwrap() + 0.0)]),
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(members) => members.iter().map(|(key, it)| (key, rounded(it))).collect(),
        other => other.clone(),
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        (0..3).prop_map(Value::from),
        any::<i32>().prop_map(|number| Value::from(f64::from(number) + 0.5)),
        "[ab\"\\\\é\n]{0,3}".prop_map(Value::from),
        "[ !#a\"\\[\\]¢]{0,20}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 48, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec(("name|[ab/~01-]{0,2}", inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(500) })]

    #[test]
    fn parsing_loses_nothing(value in any_json()) {
        let parsed = Document::parse(value.to_string().as_bytes()).unwrap();
        prop_assert_eq!(parsed.root().to_value(), value);
    }

    #[test]
    fn damaged_text_is_read_as_serde_json_reads_it(
        value in any_json(),
        pretty: bool,
        damage in prop::collection::vec((any::<prop::sample::Index>(), r#"[\]\[{}:,"\\0-9eEu.+ \t\x00\x1f!#-]?"#), 0..3),
    ) {
        let mut text: Vec<String> = if pretty { format!("{value:#}") } else { value.to_string() }.chars().map(String::from).collect();
        for (place, replacement) in damage {
            *place.get_mut(&mut text) = replacement;
        }
        let text = text.concat();
        let (ours, theirs) = (Document::parse(text.as_bytes()), serde_json::from_str::<Value>(&text));
        // A raw value is checked for its syntax alone, as in Go.
        let is_json = serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok();
        prop_assert_eq!(ours.is_ok(), is_json, "{}", text);
        if let (Ok(ours), Ok(theirs)) = (ours, theirs) {
            prop_assert_eq!(rounded(&ours.root().to_value()), rounded(&theirs));
        }
    }

    #[test]
    fn an_edit_is_the_same_frozen_over_its_base(old in any_json(), other in any_json()) {
        let (old, new) = (document(&json!({"a": old, "b": [old, 1]})), document(&json!({"a": other, "b": [2, old, 1]})));
        let mut draft = Draft::from(old.root());
        let changes = diff(old.root(), new.root());
        apply_patch(&mut draft, changes.iter().cloned().map(Operation::from).collect()).unwrap();
        let edited = draft.freeze_over(old.root()).unwrap();
        prop_assert_eq!(&edited, &new);
        prop_assert_eq!(diff(old.root(), edited.root()), changes);
        prop_assert!(edited.root().differs_from(old.root()) && !edited.root().differs_from(new.root()));
    }

    #[test]
    fn keys_are_sorted_and_found(keys in prop::collection::btree_set("(ab\0){0,12}[ab\0é]{0,3}", 0..40)) {
        let members: Vec<String> = keys.iter().rev().map(|key| format!("{0}:{0}", json!(key))).collect();
        let parsed = Document::parse(format!("{{{}}}", members.join(",")).as_bytes()).unwrap();
        prop_assert!(parsed.root().as_object().unwrap().iter().map(|(key, _)| key).eq(&keys));
        prop_assert!(keys.iter().all(|key| parsed.root().text_at(&[key]) == key));
    }

    #[test]
    fn a_diff_applies_and_gives_the_new_value(old in prop::collection::vec(any_json(), 0..6), new in prop::collection::vec(any_json(), 0..6)) {
        let (mut old, new) = (Value::from(old), Value::from(new));
        let patch: json_patch::Patch = serde_json::from_value(patch_between(&old, &new)).unwrap();
        json_patch::patch(&mut old, &patch).unwrap();
        prop_assert_eq!(old, new);
    }
}

#[test]
fn keys_are_found_in_small_and_large_objects_and_the_last_repeat_wins() {
    for size in [1, 3, 8, 9, 12, 13, 300] {
        let members: Vec<String> =
            (0..size).rev().map(|n| format!(r#""k{n}":0,"k{n}":{n}"#)).collect();
        let parsed = Document::parse(format!("{{{}}}", members.join(",")).as_bytes()).unwrap();
        assert_eq!(parsed.root().as_object().unwrap().len(), size);
        for n in 0..size {
            assert_eq!(parsed.root().get(&format!("k{n}")).unwrap().as_i64(), Some(n as i64));
        }
        assert_eq!(parsed.root().get("k"), None);
        let clean = document(&(0..size).map(|n| (format!("k{n}"), n)).collect());
        assert_eq!((&parsed, parsed.root().to_string()), (&clean, clean.root().to_string()));
    }
}

#[test]
fn numbers_are_read_as_go_reads_them() {
    let read = |text: &str| Document::parse(text.as_bytes()).map(|it| it.root().to_value()).ok();
    assert_eq!(read("[-0, 2.2250738585072011e-308]"), Some(json!([0, 2.225073858507201e-308])));
    assert_eq!(read("18446744073709551616"), Some(json!(18446744073709551616.0)));
    for refused in
        ["01", "+1", "1.", ".5", "1e999x", "inf", "NaN", "-", "truer", "[1,]", "{\"a\":1,}", ""]
    {
        assert_eq!(read(refused), None, "{refused}");
    }
}

#[test]
fn an_edit_cannot_nest_a_shared_value_past_the_limit() {
    let deep = Document::parse(["[".repeat(MAX_DEPTH), "]".repeat(MAX_DEPTH)].concat().as_bytes())
        .unwrap();
    assert!(Draft::Array(vec![deep.root().into()]).freeze_over(deep.root()).is_err());
}

#[test]
fn too_many_values_are_refused_by_name() {
    let wide = Draft::Array(vec![Draft::Null; MAX_VALUES + 2]);
    assert!(wide.freeze().unwrap_err().to_string().starts_with("too large"));
}

#[test]
fn what_cannot_be_read_is_kept_as_text_beside_the_rest() {
    let nested = |depth: usize, core: &str| [&"[".repeat(depth), core, &"]".repeat(depth)].concat();
    let parse = |odd: &str| Document::parse(format!(r#"{{"a":{odd},"b":1}}"#).as_bytes()).unwrap();
    let innermost = |document: &Document| {
        let first = document.root().get("a");
        std::iter::successors(first, |it| it.as_array()?.get(0)).last().unwrap().is_unparsed()
    };
    assert!(!innermost(&parse(&nested(MAX_DEPTH - 1, "1"))));
    for (odd, other) in [
        (nested(MAX_DEPTH, "1"), nested(MAX_DEPTH, "2")),
        (nested(MAX_DEPTH - 1, "{}"), nested(MAX_DEPTH - 1, "[]")),
        (nested(10_000, r#""\ud800""#), nested(10_000, "1e999")),
        ("1e999".to_owned(), "-1e999".to_owned()),
    ] {
        let document = parse(&odd);
        assert!(innermost(&document));
        assert_eq!(document.root().get("b").unwrap().as_i64(), Some(1));
        let copy = Document::copy_of(document.root());
        assert_eq!(copy.root().to_string(), format!(r#"{{"a":{odd},"b":1}}"#));
        assert_eq!(copy, document);
        assert_ne!(parse(&other), document);
    }
    assert!(Document::parse(nested(MAX_DEPTH + 1, "oops").as_bytes()).is_err());
}

#[test]
fn text_is_read_as_go_reads_it() {
    for (json, text) in [
        (&b"\"caf\xe9\""[..], "caf\u{fffd}"),
        (br#""a\ud800b""#, "a\u{fffd}b"),
        (br#""\udc00\ud800\u0041\n""#, "\u{fffd}\u{fffd}A\n"),
        (br#""\ud83d\ude00\ud7ff""#, "\u{1f600}\u{d7ff}"),
    ] {
        assert_eq!(Document::parse(json).unwrap().root().as_str(), Some(text));
    }
    assert!(Document::parse(br#""\ud80x""#).is_err());
}

#[test]
fn whole_doubles_become_integers() {
    let shared = Document::parse(b"[3.0, {\"a\": -0.0}, 2.5, 1e19]").unwrap();
    let mut draft = Draft::Array(vec![Draft::Float(1e3), shared.root().into()]);
    draft.narrow_whole_numbers();
    assert_eq!(draft.freeze().unwrap().root().to_string(), r#"[1000,[3,{"a":0},2.5,1e+19]]"#);
}

#[test]
fn a_syntax_error_gives_its_place_and_not_the_input() {
    let message = Document::parse(br#"{"password": "hunter2" oops}"#).unwrap_err().to_string();
    assert!(message.contains("line 1") && !message.contains("hunter2"), "{message}");
    assert!(Document::parse(b"{} {}").is_err());
    assert!(Document::parse(b"[\xff]").is_err());
}

#[test]
fn a_diff_follows_named_items_when_one_is_put_before_them() {
    let old = json!({"a/b": [{"name": "app", "image": "1", "port": 1}, {"name": "log"}]});
    let new = json!({"a/b": [{"name": "proxy"}, {"name": "app", "image": "2", "port": 1}, {"name": "log"}]});
    assert_eq!(
        patch_between(&old, &new),
        json!([
            {"op": "add", "path": "/a~1b/0", "value": {"name": "proxy"}},
            {"op": "replace", "path": "/a~1b/1/image", "value": "2"},
        ])
    );
}

#[test]
fn patches_take_the_api_servers_liberties() {
    let original = document(&json!({"list": [1, 2]}));
    let mut draft = Draft::from(original.root());
    let patch = vec![
        Operation::Test { path: "/missing".into(), value: Draft::Null },
        Operation::Replace { path: "/a~1b".into(), value: Draft::Bool(true) },
        Operation::Add { path: "/list/-1".into(), value: Draft::Int(3) },
        Operation::Move { from: "/list/0".into(), path: "/first".into() },
    ];
    apply_patch(&mut draft, patch).unwrap();
    assert_eq!(
        draft.freeze().unwrap(),
        document(&json!({"a/b": true, "first": 1, "list": [2, 3]}))
    );

    let mut fails = |operation| apply_patch(&mut draft, vec![operation]).unwrap_err();
    assert_eq!(fails(Operation::Remove { path: "/x".into() }), PatchError::MissingKey("/x".into()));
    assert_eq!(
        fails(Operation::Remove { path: "/x/y".into() }),
        PatchError::MissingParent("/x/y".into())
    );
    assert_eq!(
        fails(Operation::Remove { path: "/list/2".into() }),
        PatchError::BadIndex("/list/2".into())
    );
}

#[test]
fn a_patch_that_doubles_the_object_again_and_again_is_refused() {
    let original = document(&json!({"a": {"text": "x".repeat(100)}}));
    let patch = (0..64)
        .map(|n| Operation::Copy { from: "/a".into(), path: format!("/a/{n}").into() })
        .collect();
    assert_eq!(apply_patch(&mut original.root().into(), patch), Err(PatchError::TooLarge));
}

#[test]
fn projections_keep_leave_out_and_merge() {
    let object =
        document(&json!({"data": {"a": 1, "b": 2}, "spec": {"ports": [{"name": "x", "port": 1}]}}));
    let mut names = Projection::default();
    names.keep(&["spec", "ports", "name"]);
    names.keep(&["data", "a"]);
    let kept = json!({"data": {"a": 1}, "spec": {"ports": [{"name": "x"}]}});
    assert_eq!(Document::project(object.root(), &names), document(&kept));

    let mut no_data = Projection::everything();
    no_data.leave_out(&["data"]);
    assert_eq!(no_data.child("data"), Kept::LeftOut);
    no_data.merge(&names);
    let kept = json!({"data": {"a": 1}, "spec": {"ports": [{"name": "x", "port": 1}]}});
    assert_eq!(Document::project(object.root(), &no_data), document(&kept));
}

fn open_down_to(draft: &mut Draft<'_>, levels: usize) {
    let Some(below) = levels.checked_sub(1) else { return };
    match draft.open() {
        Draft::Array(items) => items.iter_mut().for_each(|it| open_down_to(it, below)),
        Draft::Object(members) => members.values_mut().for_each(|it| open_down_to(it, below)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_review_reads_the_same_with_its_managed_fields_deferred(
        new in prop::collection::vec(any_json(), 0..6), old in any_json(), pad in 0..130_usize,
    ) {
        let object = |fields| json!({"metadata": {"managedFields": fields}});
        let request = json!({"object": object(json!(["\\".repeat(pad), new])), "oldObject": object(json!([old])), "pad": " ".repeat(pad)});
        let text = json!({"request": request}).to_string();
        let (lazy, eager) = (Document::parse_review(text.as_bytes()).unwrap(), Document::parse_text(&text).unwrap());
        let mut draft = Draft::from(lazy.root());
        open_down_to(&mut draft, pad % 8);
        let edited = draft.freeze_over(lazy.root()).unwrap();
        prop_assert_eq!(edited.root().items_at(&["request", "object", "metadata", "managedFields"]).count(), 2);
        prop_assert!(lazy == eager && edited == eager && lazy.pack().unpack() == eager);
    }

    #[test]
    fn a_document_is_the_same_after_it_is_packed(value in any_json()) {
        let copied = Document::copy_of(document(&json!({"metadata": {"name": value}})).root());
        prop_assert_eq!(copied.pack().unpack(), copied);
    }
}

#[test]
fn managed_fields_that_are_not_json_are_unparsed_in_a_review() {
    let review = format!(
        r#"{{"request":{{"object":{{"metadata":{{"managedFields":[{{]}}}}}},"pad":"{:64}"}}"#,
        ""
    );
    let review = Document::parse_review(review.as_bytes()).unwrap();
    assert!(
        review
            .root()
            .at(&["request", "object", "metadata", "managedFields"])
            .unwrap()
            .is_unparsed()
    );
}
