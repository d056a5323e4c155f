use anyhow::Result;
use serde_json::{Value, json};

use crate::{documents, helm, items, project_file};

fn alerts() -> Vec<Value> {
    items(&documents(&project_file("chart/files/alerts.yaml"))[0]["groups"][0]["rules"])
        .cloned()
        .collect()
}

/// The one line of a file that takes Doorward out of the path.
pub fn break_glass_command(path: &str) -> String {
    let text = project_file(path);
    text.lines()
        .map(str::trim)
        .find(|line| line.starts_with("kubectl patch mutating"))
        .unwrap()
        .to_owned()
}

#[test]
fn the_runbook_has_a_row_for_every_alert_and_no_other() {
    let runbook = project_file("docs/runbook.md");
    let rows = runbook
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `Doorward")?.split_once('`')?.0));
    let rows: Vec<_> = rows.map(|name| format!("Doorward{name}")).collect();
    assert_eq!(
        rows,
        alerts().iter().map(|alert| alert["alert"].as_str().unwrap()).collect::<Vec<_>>()
    );
}

#[test]
fn the_break_glass_command_is_the_same_wherever_it_is_told() {
    let command = break_glass_command("docs/registration.md");
    assert_eq!(break_glass_command("docs/runbook.md"), command);
    let template = break_glass_command("chart/templates/_helpers.tpl");
    assert_eq!(template.replace("{{ $name }}", "doorward"), command);
}

#[tokio::test]
async fn the_dashboard_is_a_config_map_that_the_sidecar_finds() -> Result<()> {
    let rendered = async |dashboard: Value| {
        let objects = documents(&helm("template", &json!({"dashboard": dashboard})).await?.ok()?);
        anyhow::Ok(objects.into_iter().find(|it| it["kind"] == "ConfigMap"))
    };
    assert_eq!(rendered(json!({})).await?, None);
    // Null removes a default, as `--reuse-values` does if the release is older than the key.
    assert_eq!(rendered(Value::Null).await?, None);
    for values in [json!({"enabled": true}), json!({"enabled": true, "labels": null})] {
        let map = rendered(values).await?.unwrap();
        assert_eq!(map["metadata"]["namespace"], "gate");
        assert_eq!(map["metadata"]["labels"]["grafana_dashboard"], "1");
        assert_eq!(map["data"]["doorward.json"], project_file("chart/files/dashboard.json"));
    }
    let (labels, annotations) = (json!({"grafana_dashboard": null, "a": "b"}), json!({"c": "d"}));
    let values = json!({"enabled": true, "labels": labels, "annotations": annotations});
    let metadata = &rendered(values).await?.unwrap()["metadata"];
    assert_eq!(metadata["labels"].get("grafana_dashboard"), None);
    assert_eq!((&metadata["labels"]["a"], &metadata["annotations"]), (&json!("b"), &annotations));
    Ok(())
}
