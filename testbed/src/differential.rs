//! What the tests share that compare Doorward with a real API server on generated input.

use std::ops::Range;

use anyhow::Context;
use doorward_json::{Change, Document, diff};
use serde_json::Value;

/// The seed of the generated input: `DOORWARD_DIFFERENTIAL_SEED`, or else 1.
pub fn seed() -> u64 {
    std::env::var("DOORWARD_DIFFERENTIAL_SEED").ok().and_then(|it| it.parse().ok()).unwrap_or(1)
}

/// A line for each path at which Doorward's object differs from the API server's.
pub fn differences(ours: &Value, theirs: &Value) -> Vec<String> {
    let [left, right] = [ours, theirs].map(|it| Document::from_value(it).unwrap_or_default());
    let describe = |change| {
        let (Change::Add { path, .. } | Change::Remove { path } | Change::Replace { path, .. }) =
            change;
        let [ours, theirs] =
            [ours, theirs].map(|it| it.pointer(&path).map_or("nothing".into(), Value::to_string));
        format!("{path}: Doorward has {ours}, and the API server {theirs}")
    };
    diff(left.root(), right.root()).into_iter().map(describe).collect()
}

/// The seeds of a simulation: those of `DOORWARD_SEEDS=FROM..TO`, or else `default`.
pub fn seeds(default: Range<u64>) -> anyhow::Result<Range<u64>> {
    let Ok(text) = std::env::var("DOORWARD_SEEDS") else { return Ok(default) };
    let parse = |(start, end): (&str, &str)| Some(start.parse().ok()?..end.parse().ok()?);
    text.split_once("..").and_then(parse).context("DOORWARD_SEEDS is written like 0..100")
}
