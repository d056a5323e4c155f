//! `--log-level debug` says why a request was decided as it was, and quotes nothing of its object.

use anyhow::Result;
use doorward_testbed::fixtures::{list, policy};
use doorward_testbed::{Webhook, creation_review};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::examples::DOORWARD;

const CONTENTS: &str = "hunter2";

/// The log lines of one denied review.
async fn log_of_a_denial(level: &str) -> Result<Vec<Value>> {
    let quoting = json!({
        "name": "no-passwords", "expression": "!has(object.data.password)",
        "fieldPath": "data[{object.data.password}]", "messageExpression": "object.data.password",
    });
    let faulty = json!([{"expression": "int(object.data.password) > 0"}]);
    let never = json!([{"name": "only-large", "expression": "size(object.data) > 9"}]);
    let policies = [
        policy("a-denies", json!({"validations": [{"expression": "true"}, quoting]})),
        policy("b-is-faulty", json!({"failurePolicy": "Ignore", "validations": faulty})),
        policy("c-is-exempt", json!({"matchConditions": never, "validations": faulty})),
    ];
    let (file, state) = (NamedTempFile::new()?, NamedTempFile::new()?);
    std::fs::write(&file, list(&policies))?;
    let [file, state] = [&file, &state].map(|it| it.path().to_str().unwrap());
    let webhook =
        Webhook::start(DOORWARD, &["--policies", file, "--state", state, "--log-level", level])
            .await?;
    let metadata =
        json!({"name": "web\n\u{1b}[2J", "namespace": "shop", "labels": {CONTENTS: CONTENTS}});
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"password": CONTENTS}});
    let response = webhook.review("/validate", &creation_review("configmaps", &object)).await?;
    assert!(response["status"]["message"].as_str().unwrap().contains(CONTENTS), "{response}");

    webhook.process.wait_for_log(if level == "debug" { "decided" } else { "at fault" }).await?;
    let log = webhook.process.logs();
    assert!(!log.contains(CONTENTS) && !log.contains("tenant") && !log.contains('\u{1b}'), "{log}");
    Ok(log.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

#[tokio::test]
async fn the_debug_log_names_each_rule_and_the_one_that_decided() -> Result<()> {
    let mut lines = log_of_a_denial("debug").await?;
    lines.retain(|line| line["level"] == "DEBUG");
    let span = json!({
        "name": "review", "uid": "a-uid", "phase": "validate", "operation": "CREATE",
        "resource": "configmaps", "subresource": "", "namespace": "shop", "object": "web\n\u{1b}[2J",
    });
    for line in lines.iter_mut().filter_map(Value::as_object_mut) {
        assert_eq!(line.remove("span").as_ref(), Some(&span));
        line.retain(|key, _| !["timestamp", "level"].contains(&key.as_str()));
    }
    let ran = |policy, rule, result, actions| json!({"message": "a rule ran", "policy": policy, "rule": rule, "result": result, "actions": actions});
    let reason = "its matchCondition only-large is false";
    let expected = [
        json!({"message": "a policy does not apply", "policy": "c-is-exempt", "reason": reason}),
        ran("a-denies", "0", "pass", "[]"),
        ran("a-denies", "no-passwords", "fail", "[Deny]"),
        ran("b-is-faulty", "0", "error", "[Warn]"),
        json!({"message": "decided", "verdict": "denied", "mutated": false, "policy": "a-denies", "rule": "no-passwords"}),
    ];
    assert_eq!(lines, expected);
    Ok(())
}

#[tokio::test]
async fn the_default_log_does_not_name_the_request() -> Result<()> {
    let log = json!(log_of_a_denial("info").await?).to_string();
    assert!(!log.contains("DEBUG") && !log.contains("span") && !log.contains("shop"), "{log}");
    Ok(())
}
