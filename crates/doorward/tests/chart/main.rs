//! The chart under real Helm, its alerts, and the certificates that it mounts.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test fails by panicking")]

mod alerts;
#[cfg(target_os = "linux")]
mod install;
mod instances;
#[cfg(target_os = "linux")]
mod operator;
mod render;
mod tls;
mod uninstall;
#[cfg(target_os = "linux")]
mod uninstall_order;
#[cfg(target_os = "linux")]
mod upgrade;

use std::process::Command;

use anyhow::Result;
use doorward_manifest::Source;
use doorward_testbed::{Binaries, CHART, Output, run};
use serde_json::Value;
use tempfile::TempDir;

const DOORWARD: &str = env!("CARGO_BIN_EXE_doorward");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn project_file(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn documents(yaml: &str) -> Vec<Value> {
    let source = Source::new("yaml", yaml.as_bytes()).unwrap();
    doorward_manifest::documents(&source).map(|found| found.unwrap().into_value()).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

/// Runs Helm on the chart with these values, and with no cluster.
async fn helm(verb: &str, values: &Value) -> Result<Output> {
    let (home, mut command) = (TempDir::new()?, Command::new(Binaries::helm().await?));
    let file = home.path().join("values.json");
    std::fs::write(&file, values.to_string())?;
    command.env_clear().env("HOME", home.path());
    command.args(verb.split(' ')).args([CHART, "--namespace=gate", "--values"]).arg(file);
    run(command, "").await
}
