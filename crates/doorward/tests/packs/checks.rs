//! A validation's `checks`, which the packs use to report in upstream's order.

use std::fs;

use doorward_testbed::Output;
use serde_json::{Value, json};

use crate::doorward;

fn check(validation: &Value) -> Output {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let policy = json!({
        "apiVersion": "doorward.dev/v1alpha1",
        "kind": "AdmissionPolicy",
        "metadata": {"name": "words"},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]},
    });
    let data = json!({"a": "long", "b": "", "c": "x"});
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "words"}, "data": data});
    let folder = tempfile::tempdir().unwrap();
    let [policy, object] =
        [("policy.json", policy), ("object.json", object)].map(|(name, json)| {
            fs::write(folder.path().join(name), json.to_string()).unwrap();
            folder.path().join(name).display().to_string()
        });
    doorward(&["check", "-o", "json", "--policies", &policy, &object])
}

#[test]
fn each_entry_reports_its_first_broken_check() {
    let ran = check(&json!({"forEach": "object.data", "checks": [
        {"expression": "item != ''", "fieldPath": "{index}.empty"},
        {"expression": "size(item) == 1", "fieldPath": "{index}.size"},
    ]}));
    let answer: Value = serde_json::from_str(ran.to_string().lines().next().unwrap()).unwrap();
    let causes = answer["status"]["details"]["causes"].as_array().unwrap();
    let fields: Vec<_> = causes.iter().map(|cause| &cause["field"]).collect();
    assert_eq!(fields, ["a.size", "b.empty"]);
}

#[test]
fn a_validation_has_an_expression_or_else_checks() {
    for (validation, error) in [
        (json!({"message": "no"}), "missing field `expression`"),
        (json!({"message": "no", "checks": [{"expression": "true"}]}), "belong to each check"),
    ] {
        let ran = check(&validation);
        assert_eq!(ran.code, Some(2), "{ran}");
        assert!(ran.to_string().contains(error), "{}", ran);
    }
}
