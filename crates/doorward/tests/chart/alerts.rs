use serde_json::Value;

use crate::{documents, items, project_file};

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
    for path in ["docs/runbook.md", "chart/templates/NOTES.txt"] {
        assert_eq!(
            break_glass_command(path),
            break_glass_command("docs/registration.md"),
            "{path}"
        );
    }
}
