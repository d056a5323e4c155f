//! `doorward test`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use doorward_manifest::Diagnostic;
use doorward_runtime::case::{self, Coverage, Differences};
use doorward_runtime::{Diagnostics, files};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus};

use super::Exit;
use crate::ci::junit::Suites;
use crate::sources::{DefaultsArgs, SourceArgs, for_terminal};
use crate::terminal::{self, BAD, CAUTION, GOOD, paint, plain};

/// Run test cases against the policies
///
/// A case is a YAML document with a name, a request and what to expect. Its state may add objects
/// and policies, and it can make lookups fail. `doorward schema case` describes it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorward test --policies policies/ --junit report.xml cases/")]
pub struct Args {
    /// Files or folders of cases
    #[arg(required = true, value_name = "CASES")]
    cases: Vec<PathBuf>,

    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Also list the rules that the cases have not both passed and broken
    #[arg(long)]
    coverage: bool,

    #[command(flatten)]
    defaults: DefaultsArgs,

    #[command(flatten)]
    sources: SourceArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (mut loaded, paths) = (args.sources.load().await?, args.sources.paths());
    loaded.sources.state.defaults = args.defaults.into();
    terminal::warn_of(&loaded).await;
    let mut out = anstream::stdout();
    let (mut suites, mut coverage, mut errors) =
        (Suites::default(), Coverage::default(), Vec::new());
    let (mut passed, mut failed) = (0, 0);
    for manifest in case::find(&args.cases, &paths) {
        let began = Instant::now();
        let case = async { case::prepare(manifest?, &loaded, for_terminal).await };
        let case = match case.await.map_err(anyhow::Error::downcast::<Diagnostic>) {
            Ok(case) => case,
            Err(invalid) => {
                errors.push(invalid?);
                continue;
            }
        };
        terminal::warn_of_findings(&case.findings);
        let position = || plain(files::position(&case.manifest, ""));
        if !case.has_policies_in_force() {
            terminal::warn(position() + ": no policy is in force, so anything is allowed");
        }
        let lines = describe(case.run(&mut coverage).await?);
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
        result.set_time(began.elapsed());
        suites.add(case.manifest.file(), result);
    }
    ensure!(errors.is_empty(), Diagnostics(errors));
    ensure!(passed + failed > 0, "no case was found");
    if let Some(path) = &args.junit {
        let written = std::fs::write(path, suites.into_xml()?);
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    if args.coverage {
        write_coverage(&mut out, &coverage)?;
    }
    let summary =
        format!("{}: {passed} passed, {failed} failed", terminal::count(passed + failed, "case"));
    writeln!(out, "{}", paint(if failed > 0 { BAD } else { GOOD }, summary))?;
    Ok(if failed > 0 { Exit::Refused } else { Exit::Fine })
}

fn describe(Differences { lines, objects }: Differences) -> Vec<String> {
    let mut lines: Vec<String> = lines.iter().map(plain).collect();
    if let Some((expected, actual)) = objects {
        lines.push("object: - expected, + actual".to_owned());
        lines.extend(terminal::diff(&expected.root().to_value(), &actual.root().to_value()));
    }
    lines
}

fn write_coverage(out: &mut impl Write, coverage: &Coverage) -> std::io::Result<()> {
    let (mut all, mut covered) = (0, 0);
    for rule in coverage.rules() {
        all += 1;
        let gap = match (rule.is_passed, rule.is_broken) {
            (true, true) => {
                covered += 1;
                continue;
            }
            (true, false) => "no case breaks it",
            (false, true) => "no case passes it",
            (false, false) => "no case passes it or breaks it",
        };
        writeln!(
            out,
            "{} policy {}, rule {}: {gap}",
            paint(CAUTION, "UNCOVERED"),
            rule.policy,
            rule.name
        )?;
    }
    writeln!(out, "{covered} of {} both passed and broken", terminal::count(all, "rule"))
}
