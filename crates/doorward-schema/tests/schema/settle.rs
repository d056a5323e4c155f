//! Only what a mutation changed is settled. What it becomes is compared with a real API server in the
//! `doorward` crate's tests.

use doorward_json::Document;
use doorward_schema::Catalog;
use serde_json::{Value, json};

fn settled(before: &Value, after: &Value) -> Value {
    let schema = Catalog::builtin().schema("", "v1", "Pod").unwrap();
    let [before, after] = [before, after].map(|pod| Document::from_value(pod).unwrap());
    schema.settle(before.root(), after.root()).freeze().unwrap().root().to_value()
}

#[test]
fn what_a_manifest_had_stays_as_written() {
    let app =
        json!({"name": "app", "tty": false, "future": "", "resources": {"limits": {"cpu": 0.5}}});
    let old = json!({"name": "old", "stdin": false});
    let before = json!({"spec": {"hostPID": false, "containers": [app, old]}});
    let changed = json!({"name": "old", "stdin": false, "tty": false, "image": "b"});
    let new = json!({"name": "new", "stdin": false});
    let after = json!({"spec": {"hostPID": false, "containers": [new, app, changed]}});
    let containers = json!([
        {"name": "new", "resources": {}},
        app,
        {"name": "old", "stdin": false, "image": "b"},
    ]);
    assert_eq!(
        settled(&before, &after),
        json!({"spec": {"hostPID": false, "containers": containers}})
    );
}

#[test]
fn a_quantity_too_large_to_rewrite_is_kept() {
    for quantity in ["1e9223372036854775807", "1e-9223372036854775808", &"9".repeat(100)] {
        let pod = json!({"spec": {"overhead": {"cpu": quantity}}});
        assert_eq!(settled(&json!({"spec": {}}), &pod), pod);
    }
}
