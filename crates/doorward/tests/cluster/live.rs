//! The offline commands, given a cluster to read.

use std::fs;
use std::process::Command;

use anyhow::Result;
use doorward_testbed::crds::schemaless;
use doorward_testbed::fixtures::{list, policy, rule};
use doorward_testbed::{ControlPlane, Identity, Output, run};
use serde_json::{Value, json};

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

#[tokio::test]
async fn files_are_checked_against_what_the_cluster_holds() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let mut widgets = schemaless("example.com/v1", "Widget", "Cluster");
    widgets["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"size": {"type": "integer", "default": 3}}});
    let stored = [config_map("a", json!({"k": "stored"})), config_map("b", json!({"k": "stored"}))];
    plane.apply(&widgets.to_string()).await?;
    plane.apply(&list(&stored)).await?;
    let relay = plane.relay()?;
    let kubeconfig = plane.kubeconfig_via(&relay, &Identity::Admin).await?;
    let doorward = async |args: &str, policy: &Value, input: &Value| -> Result<Output> {
        fs::write(plane.dir().join("policy.json"), policy.to_string())?;
        let mut command = Command::new(crate::DOORWARD);
        command.current_dir(plane.dir()).args(args.split(' '));
        command.args(["--policies=policy.json", "-ojson", "--kubeconfig"]).arg(&kubeconfig);
        run(command, &input.to_string()).await
    };

    let shown = "[request.operation, oldObject == null ? 'none' : string(oldObject.data.k)] + \
        lookups.maps.list('default').map(it, it.metadata.name + '=' + it.data.k)";
    let showing = policy(
        "show",
        json!({
            "lookups": [{"name": "maps", "apiVersion": "v1", "kind": "ConfigMap"}],
            "validations": [{"expression": "false", "messageExpression": format!("({shown}).join(' ')")}],
        }),
    );
    let laid_over = [config_map("b", json!({"k": "file"})), config_map("c", json!({"k": "file"}))];
    fs::write(plane.dir().join("state.json"), list(&laid_over))?;
    for (flags, name, expected) in [
        ("-", "a", "CREATE none a=stored b=stored"),
        ("- --live", "a", "UPDATE stored a=stored b=stored"),
        ("- --live", "new", "CREATE none a=stored b=stored"),
        ("- --state=state.json", "a", "CREATE none a=stored b=file c=file"),
        ("- --live --state=state.json", "b", "UPDATE stored a=stored b=file c=file"),
    ] {
        let input = config_map(name, json!({"k": "input"}));
        let lines = doorward(&format!("check {flags}"), &showing, &input).await?.json_lines()?;
        let message = &lines[0]["status"]["details"]["causes"][0]["message"];
        assert_eq!(message, &format!("{expected} (policy show)"), "{flags}");
    }

    let on = |resource, expression| {
        let rules = json!({"resourceRules": [rule("example.com", resource, &["CREATE"])]});
        policy("a", json!({"matchConstraints": rules, "validations": [{"expression": expression}]}))
    };
    let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "stray": 1});
    let checked = doorward("check -", &on("widgets", "object.size == 3"), &widget).await?;
    assert!(checked.success() && checked.json_lines()?[0]["effectiveObject"]["stray"].is_null());
    for (policy, id) in [
        (on("widgets", "has(object.sise)"), "unknown-field"),
        (on("gadgets", "has(object.size)"), "unknown-resource"),
    ] {
        let found: Value =
            serde_json::from_str(&doorward("lint", &policy, &Value::Null).await?.stdout)?;
        assert_eq!(found["findings"][0]["id"], id);
    }

    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"k": "d29yZA=="}});
    plane.apply(&secret.to_string()).await?;
    let emptied = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}});
    let looks_up = json!({
        "lookups": [{"name": "secrets", "apiVersion": "v1", "kind": "Secret", "fields": ["data"]}],
        "variables": [{"name": "it", "expression": "lookups.secrets.get('default', 'a').value()"}],
        "validations": [{"expression": "variables.it.data.k == 'other'"}],
    });
    let reads_old = json!({
        "matchConstraints": {"resourceRules": [rule("", "secrets", &["UPDATE"])]},
        "validations": [{"expression": "oldObject.data.k == 'other'"}],
    });
    for (spec, input) in [(looks_up, &stored[0]), (reads_old, &emptied)] {
        for flags in ["check - --live --explain", "check - --live --explain --state=state.json"] {
            let printed = doorward(flags, &policy("a", spec.clone()), input).await?.stdout;
            assert!(printed.contains("hidden") && !printed.contains("d29yZA"), "{printed}");
        }
    }
    assert!(relay.requests().iter().all(|request| request.method == "GET"));
    Ok(())
}
