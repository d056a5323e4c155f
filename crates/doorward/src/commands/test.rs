//! `doorward test`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use doorward_runtime::case::{self, Differences};
use doorward_runtime::{Diagnostics, files};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Exit;
use crate::sources::{SourceArgs, for_terminal};
use crate::terminal::{self, BAD, GOOD, paint, plain};

/// Run test cases against the policies
///
/// A case is a YAML document with a name, a request and what to expect. It may add objects and
/// policies of its own, and make lookups fail. `doorward schema case` describes it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorward test --policies policies/ --junit report.xml cases/")]
pub struct Args {
    /// Files or folders of cases
    #[arg(required = true, value_name = "CASES")]
    cases: Vec<PathBuf>,

    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    #[command(flatten)]
    sources: SourceArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (loaded, paths) = (args.sources.load().await?, args.sources.paths());
    let mut out = anstream::stdout();
    let (mut suites, mut errors) = (Vec::<TestSuite>::new(), Vec::new());
    let (mut passed, mut failed) = (0, 0);
    for manifest in case::find(&args.cases, &paths) {
        let began = Instant::now();
        let case = match manifest.and_then(|it| case::prepare(it, &loaded, for_terminal)) {
            Ok(case) => case,
            Err(error) => {
                errors.push(error);
                continue;
            }
        };
        let position = || plain(files::position(&case.manifest, ""));
        if !case.has_policies_in_force() {
            terminal::warn(position() + ": no policy is in force, so anything is allowed");
        }
        let lines = describe(case.run().await?);
        let mut status = TestCaseStatus::success();
        if lines.is_empty() {
            passed += 1;
        } else {
            failed += 1;
            writeln!(out, "{} {}: {}", paint(BAD, "FAIL"), position(), plain(&case.name))?;
            writeln!(out, "    {}\n", lines.join("\n    "))?;
            let details = anstream::adapter::strip_str(&lines.join("\n")).to_string();
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message("the answer is not the expected one").set_description(details);
        }
        let mut result = TestCase::new(&case.name, status);
        result.set_classname(case.manifest.file()).set_time(began.elapsed());
        if suites.last().is_none_or(|suite| suite.name.as_str() != case.manifest.file()) {
            suites.push(TestSuite::new(case.manifest.file()));
        }
        suites.last_mut().map(|suite| suite.add_test_case(result));
    }
    ensure!(errors.is_empty(), Diagnostics(errors));
    ensure!(passed + failed > 0, "no case was found");
    args.junit.as_deref().map(|path| write_junit(path, suites)).transpose()?;
    let summary =
        format!("{}: {passed} passed, {failed} failed", terminal::count(passed + failed, "case"));
    writeln!(out, "{}", paint(if failed > 0 { BAD } else { GOOD }, summary))?;
    Ok(if failed > 0 { Exit::Refused } else { Exit::Fine })
}

fn describe(Differences { lines, objects }: Differences) -> Vec<String> {
    let mut lines: Vec<String> = lines.iter().map(plain).collect();
    if let Some((expected, actual)) = objects {
        lines.push("object: - expected, + actual".to_owned());
        lines.extend(terminal::diff(expected.root(), actual.root()));
    }
    lines
}

fn write_junit(path: &Path, suites: Vec<TestSuite>) -> Result<()> {
    let mut report = Report::new("doorward");
    report.add_test_suites(suites);
    std::fs::write(path, report.to_string()?)
        .with_context(|| format!("cannot write {}", path.display()))
}
