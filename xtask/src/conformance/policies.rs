//! Suites: a `cases.yaml` for `doorward test`, with a `policies.yaml` beside it.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};

use super::Counts;
use crate::workspace;

static BUILT: LazyLock<bool> = LazyLock::new(|| {
    workspace::run(workspace::cargo().args(["build", "--quiet", "--bin", "doorward"])).is_ok()
});

/// Whether the file holds the cases of a suite.
pub fn is_suite(file: &Path) -> bool {
    file.ends_with("cases.yaml") && file.with_file_name("policies.yaml").is_file()
}

pub fn run(cases: &Path) -> Result<Counts> {
    if !*BUILT {
        bail!("doorward does not build");
    }
    let output = Command::new(std::env::current_exe()?.with_file_name("doorward"))
        .args(["test", "--policies"])
        .args([&cases.with_file_name("policies.yaml"), cases])
        .output()?;
    if !matches!(output.status.code(), Some(0 | 1)) {
        bail!("{}", String::from_utf8_lossy(&output.stderr));
    }
    let report = String::from_utf8(output.stdout)?;
    let (failures, summary) = report.rsplit_once("\n\n").unwrap_or(("", &report));
    let passed = summary.split(' ').nth(2).and_then(|passed| passed.parse().ok());
    Ok(Counts {
        agreed: passed.with_context(|| format!("{summary:?} is no summary"))?,
        disagreed: failures.split_terminator("\n\n").map(str::to_owned).collect(),
    })
}
