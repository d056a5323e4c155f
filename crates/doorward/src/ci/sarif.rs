//! SARIF 2.1.0, which code scanning reads.

use std::io::Write;

use anyhow::{Result, ensure};
use doorward_lint::Severity;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Annotation, rules};
use crate::terminal;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// They all stay in memory until the report is written.
const MAX_RESULTS: usize = 100_000;

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    tool: Value,
    column_kind: &'static str,
    #[serde(serialize_with = "serialize_results")]
    results: &'a [Annotation],
}

pub fn check_size(results: usize) -> Result<()> {
    ensure!(results <= MAX_RESULTS, "a SARIF report may have at most {MAX_RESULTS} results");
    Ok(())
}

pub fn write(out: &mut impl Write, annotations: &[Annotation]) -> Result<()> {
    let rule = |(id, description)| json!({"id": id, "shortDescription": message(description)});
    let rules: Vec<Value> = rules(annotations).into_iter().map(rule).collect();
    let driver = json!({"name": "doorward", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let tool = json!({"driver": driver});
    let run = Run { tool, column_kind: "unicodeCodePoints", results: annotations };
    let log = Log { schema: SCHEMA, version: "2.1.0", runs: [run] };
    Ok(writeln!(out, "{}", terminal::json(&log)?)?)
}

/// One at a time, since each takes several KiB as a `Value`.
fn serialize_results<S: Serializer>(all: &[Annotation], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().map(result))
}

fn result(annotation: &Annotation) -> Value {
    let Annotation { rule, severity, file, line, column, .. } = annotation;
    let level = match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    };
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri =
        format!("{scheme}{}", utf8_percent_encode(file.trim_start_matches("./"), ESCAPED_IN_PATHS));
    let region = json!({"startLine": line.unwrap_or(1), "startColumn": column.unwrap_or(1)});
    let location =
        json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}});
    json!({"ruleId": rule, "level": level, "message": message(&annotation.message), "locations": [location]})
}

/// Even in plain text, SARIF takes `[text](target)` for a link and `{0}` for a placeholder.
fn message(text: &str) -> Value {
    let mut text = text.to_owned();
    if text.contains("](") {
        text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    }
    if text.split('{').skip(1).any(|after| after.starts_with(|c: char| c.is_ascii_digit())) {
        text = text.replace('{', "{{").replace('}', "}}");
    }
    json!({"text": text})
}
