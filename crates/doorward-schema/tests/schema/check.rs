use doorward_json::Edit;
use doorward_schema::{DecodeError, Schema};
use serde_json::{Value, json};

use crate::{catalog, document};

fn check_pod(before: &Value, after: &Value) -> Result<(), DecodeError> {
    catalog()
        .schema("", "v1", "Pod")
        .unwrap()
        .check_change(document(before).root(), document(after).root())
}

fn pod(containers: Value) -> Value {
    json!({"spec": {"containers": containers}})
}

#[test]
fn a_wrong_type_is_reported_before_an_unknown_field() {
    let error =
        |container| check_pod(&Value::Null, &pod(json!([container]))).unwrap_err().to_string();
    assert_eq!(
        error(json!({"aaa": null})),
        r#"strict decoding error: unknown field "spec.containers[0].aaa""#
    );
    assert_eq!(
        error(json!({"aaa": 1, "args": [1]})),
        "json: cannot unmarshal number into Go struct field Pod.spec.containers[0].args[0] of type string",
    );
}

#[test]
fn go_types_take_only_what_they_can_parse() {
    let takes = |place: fn(&Value) -> Value, good: Value, bad: Value| {
        for (values, fits) in [(good, true), (bad, false)] {
            for value in values.as_array().unwrap() {
                assert_eq!(check_pod(&Value::Null, &place(value)).is_ok(), fits, "{value}");
            }
        }
    };
    takes(
        |v| json!({"spec": {"priority": v}}),
        json!([-1, 2.0, null]),
        json!([1.5, 2_147_483_648_i64, "1"]),
    );
    takes(
        |v| json!({"spec": {"overhead": {"cpu": v}}}),
        json!(["100m", "1.5Gi", "1e3", "-.5", 0.5]),
        json!(["", "1GB", "1 Gi", "1.2.3", true]),
    );
    takes(
        |v| json!({"metadata": {"deletionTimestamp": v}}),
        json!(["2026-01-02T03:04:05Z", "2026-01-02T03:04:05.5+01:00"]),
        json!(["2026-01-02", "2026-13-02T03:04:05Z", "2026-01-02T03:04Z", 1]),
    );
    let secret = catalog().schema("", "v1", "Secret").unwrap();
    let fits = |text| {
        secret
            .check_change(
                doorward_json::Json::null(),
                document(&json!({"data": {"key": text}})).root(),
            )
            .is_ok()
    };
    assert_eq!(["aGk=", "aG\nk=", "aGk", "!!"].map(fits), [true, true, false, false]);
}

#[test]
fn what_was_already_there_is_excused_even_when_it_moves() {
    let before = pod(json!([{"name": "app", "future": 1, "tty": "yes"}]));
    let moved =
        pod(json!([{"name": "new"}, {"name": "app", "image": "i", "future": 2, "tty": "yes"}]));
    assert_eq!(check_pod(&before, &moved), Ok(()));
    let worse = pod(json!([{"name": "app", "future": 1, "tty": "no"}]));
    assert_eq!(
        check_pod(&before, &worse).unwrap_err().cause.location.path,
        "spec.containers[0].tty"
    );
}

#[test]
fn a_stored_change_is_described_with_and_without_its_keys() {
    let error = |schema: Schema, after: Value| {
        let before = document(&json!({"metadata": {"labels": {"old": 1}}}));
        let error =
            schema.check_stored(Edit::new(before.root(), document(&after).root())).unwrap_err();
        [error.to_string(), error.summary()]
    };
    let labels = |value: Value| json!({"metadata": {"labels": {"old": 1, "key": value}}});
    assert_eq!(
        error(Schema::untyped(), labels(json!(2))),
        ["key", "*"].map(|key| format!("metadata.labels.{key}: expected string, got number")),
    );
    assert_eq!(
        error(catalog().schema("", "v1", "Pod").unwrap(), labels(Value::Null)),
        ["key", "*"].map(|key| format!("metadata.labels.{key}: may not be null")),
    );
}

#[test]
fn custom_resources_are_not_decoded() {
    let widget = catalog().schema("example.com", "v1", "Widget").unwrap();
    assert_eq!(
        widget.check_change(
            doorward_json::Json::null(),
            document(&json!({"spec": {"size": "x", "stray": 1}})).root()
        ),
        Ok(())
    );
}
