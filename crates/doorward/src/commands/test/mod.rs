//! `doorward test`.

mod case;
mod expect;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
pub use case::Case;
use doorward_manifest::Diagnostic;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Exit;
use crate::files;
use crate::sources::SourceArgs;
use crate::terminal::{self, BAD, GOOD, Mistakes, paint, plain};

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

pub async fn run(args: Args) -> Result<ExitCode> {
    let sources = args.sources.load()?;
    let cluster = args.sources.named_cluster().await?;
    let mut out = anstream::stdout();
    let (mut suites, mut mistakes) = (Vec::<TestSuite>::new(), Vec::new());
    let (mut passed, mut failed) = (0, 0);
    for manifest in files::each_in(case_files(&args), doorward_manifest::documents) {
        let began = Instant::now();
        let case = match manifest
            .and_then(|manifest| case::prepare(manifest, &sources, cluster.as_ref()))
        {
            Ok(case) => case,
            Err(mistake) => {
                mistakes.push(mistake);
                continue;
            }
        };
        if !case.has_policies_in_force() {
            let place = files::place(&case.manifest, "");
            terminal::warn(format_args!("{place}: no policy is in force, so anything is allowed"));
        }
        let differences = case.run().await?;
        let mut status = TestCaseStatus::success();
        if differences.is_empty() {
            passed += 1;
        } else {
            failed += 1;
            let details = differences.join("\n");
            writeln!(
                out,
                "{} {}: {}\n    {}\n",
                paint(BAD, "FAIL"),
                plain(files::place(&case.manifest, "")),
                plain(&case.name),
                differences.join("\n    ")
            )?;
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_message("the answer is not the expected one")
                .set_description(anstream::adapter::strip_str(&details).to_string());
        }
        let mut result = TestCase::new(&case.name, status);
        result.set_classname(case.manifest.file()).set_time(began.elapsed());
        if suites.last().is_none_or(|suite| suite.name.as_str() != case.manifest.file()) {
            suites.push(TestSuite::new(case.manifest.file()));
        }
        suites.last_mut().map(|suite| suite.add_test_case(result));
    }
    if !mistakes.is_empty() {
        return Err(Mistakes(mistakes).into());
    }
    ensure!(passed + failed > 0, "no case was found");
    args.junit.as_deref().map(|path| write_junit(path, suites)).transpose()?;
    let summary =
        format!("{}: {passed} passed, {failed} failed", terminal::count(passed + failed, "case"));
    writeln!(out, "{}", paint(if failed > 0 { BAD } else { GOOD }, summary))?;
    Ok(if failed > 0 { Exit::Refused } else { Exit::Fine }.into())
}

/// A folder may hold the policies, the parameters and the state beside their cases.
fn case_files(args: &Args) -> impl Iterator<Item = Result<PathBuf, Diagnostic>> {
    let sources = files::expand(&args.sources.policies).chain(files::expand(&args.sources.state));
    let sources =
        sources.chain(args.sources.packs.iter().filter_map(|pack| pack.params.clone()).map(Ok));
    let sources: Vec<PathBuf> = sources.filter_map(|file| file.ok()?.canonicalize().ok()).collect();
    let is_source = move |file: &PathBuf| {
        !args.cases.contains(file) && file.canonicalize().is_ok_and(|file| sources.contains(&file))
    };
    files::expand(&args.cases).filter(move |file| !file.as_ref().is_ok_and(&is_source))
}

fn write_junit(path: &Path, suites: Vec<TestSuite>) -> Result<()> {
    let mut report = Report::new("doorward");
    report.add_test_suites(suites);
    std::fs::write(path, report.to_string()?)
        .with_context(|| format!("cannot write {}", path.display()))
}
