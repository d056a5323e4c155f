//! Expressions, one JSON object a line, each with the result that kube-apiserver gave.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use bumpalo::Bump;
use doorward_cel::{Evaluator, Expected, NoHost, Program, Scope};
use serde::Deserialize;

use super::Counts;

#[derive(Deserialize)]
struct Case {
    expr: String,
    /// `true`, `false`, `error` or `rejected`.
    result: String,
    /// For a rejection, its kind.
    why: Option<String>,
}

pub fn run(file: &Path) -> Result<Counts> {
    let text = fs::read_to_string(file)?;
    let mut counts = Counts::default();
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
        let case: Case = serde_json::from_str(line).with_context(|| format!("line {number}"))?;
        match disagreement(&case) {
            None => counts.agreed += 1,
            Some(got) => counts
                .disagreed
                .push(format!("line {number}: {} is {}, not {got}", case.expr, case.result)),
        }
    }
    Ok(counts)
}

/// What Doorward makes of the case, if that is not what it should.
fn disagreement(case: &Case) -> Option<String> {
    let scope = Scope { expected: Expected::Bool, ..Scope::default() };
    let program = match Program::compile(&case.expr, &scope) {
        Ok(program) => program,
        Err(error) => return (case.result != "rejected").then(|| format!("rejected: {error}")),
    };
    if case.result == "rejected" {
        // Doorward may run what only the type checker refuses, but must never hand it to Kubernetes.
        let tolerated = case.why.as_deref() != Some("syntax") && !program.is_portable();
        return (!tolerated).then(|| "accepted".to_owned());
    }
    let arena = Bump::new();
    match Evaluator::new(&arena, &NoHost, &[], 10_000_000).eval(&program) {
        Ok(value) if value.as_bool().is_some_and(|value| value.to_string() == case.result) => None,
        Ok(value) => Some(format!("{value:?}")),
        Err(error) => (case.result != "error").then(|| format!("error: {error}")),
    }
}
