//! `doorward test`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use doorward_core::Defaults;
use doorward_manifest::Diagnostic;
use doorward_runtime::case::{self, Coverage, Differences, Outages, Prepared, Untested};
use doorward_runtime::{Diagnostics, Loaded, SourcePaths, files};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus};

use super::Exit;
use crate::ci::junit::Suites;
use crate::sources::{DefaultsArgs, SourceArgs, for_terminal};
use crate::terminal::{self, BAD, CAUTION, GOOD, paint, plain};

/// Run test cases against the policies
///
/// A case is a YAML document with a name, a request and what to expect. Its state may add objects
/// and policies, and it can make lookups fail. `doorward schema case` describes it.
///
/// With --pack DIR and no cases, it runs the pack's own, and fails if one of the pack's lookups has no
/// case in which it is unavailable.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorward test --policies policies/ --junit report.xml cases/")]
pub struct Args {
    /// Files or folders of cases [default: those of each --pack DIR]
    #[arg(required_unless_present = "packs", value_name = "CASES")]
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
    let mut run = Run { suites: args.junit.is_some().then(Suites::default), ..Run::default() };
    let defaults = args.defaults.into();
    let paths = args.sources.paths();
    if args.cases.is_empty() {
        // The error of a pack that is not one says more than that of its missing cases.
        paths.load()?;
        for (position, pack) in paths.packs.iter().enumerate() {
            for (cases, with_params) in pack.suites()? {
                let mut paths = paths.clone();
                paths.packs.splice(position..=position, [with_params.clone()]);
                let loaded = args.sources.connect(paths.load()?).await?;
                let alone = SourcePaths { packs: vec![with_params], ..SourcePaths::default() };
                run.outages.require(&alone.read()?.0);
                run.suite(&[cases], loaded, &paths, defaults).await?;
            }
        }
    } else {
        run.suite(&args.cases, args.sources.load().await?, &paths, defaults).await?;
    }
    let Run { mut suites, coverage, outages, errors, passed, failed } = run;
    ensure!(errors.is_empty(), Diagnostics(errors));
    ensure!(passed + failed > 0, "no case was found");
    let mut out = anstream::stdout();
    let untested = write_untested(&mut out, &outages, suites.as_mut())?;
    if let Some((path, suites)) = args.junit.as_ref().zip(suites) {
        let written = std::fs::write(path, suites.into_xml()?);
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    if args.coverage {
        write_coverage(&mut out, &coverage)?;
    }
    let mut summary =
        format!("{}: {passed} passed, {failed} failed", terminal::count(passed + failed, "case"));
    if untested > 0 {
        summary += &format!("; {} without an outage case", terminal::count(untested, "lookup"));
    }
    let has_failed = failed + untested > 0;
    writeln!(out, "{}", paint(if has_failed { BAD } else { GOOD }, summary))?;
    Ok(if has_failed { Exit::Refused } else { Exit::Fine })
}

/// What the cases have shown so far.
#[derive(Default)]
struct Run {
    /// Only with `--junit`.
    suites: Option<Suites>,
    coverage: Coverage,
    outages: Outages,
    errors: Vec<Diagnostic>,
    passed: usize,
    failed: usize,
}

impl Run {
    /// Runs some cases against one set of policies.
    async fn suite(
        &mut self,
        cases: &[PathBuf],
        mut loaded: Loaded,
        paths: &SourcePaths,
        defaults: Defaults,
    ) -> Result<()> {
        loaded.sources.state.defaults = defaults;
        // A pack's later suites have the same policies.
        if self.passed + self.failed == 0 {
            terminal::warn_of(&loaded).await;
        }
        for manifest in case::find(cases, paths) {
            let began = Instant::now();
            let case = async { case::prepare(manifest?, &loaded, for_terminal).await };
            match case.await.map_err(anyhow::Error::downcast::<Diagnostic>) {
                Ok(case) => self.case(&case, began).await?,
                Err(_) if self.errors.len() >= files::MAX_ERRORS => break,
                Err(invalid) => self.errors.push(invalid?),
            }
        }
        Ok(())
    }

    async fn case(&mut self, case: &Prepared, began: Instant) -> Result<()> {
        terminal::warn_of_findings(&case.findings);
        let position = || plain(files::position(&case.manifest, ""));
        if !case.has_policies_in_force() {
            terminal::warn(position() + ": no policy is in force, so anything is allowed");
        }
        let lines = describe(case.run(&mut self.coverage).await?);
        let mut status = TestCaseStatus::success();
        if lines.is_empty() {
            self.passed += 1;
        } else {
            self.failed += 1;
            let mut out = anstream::stdout();
            writeln!(out, "{} {}: {}", paint(BAD, "FAIL"), position(), plain(&case.name))?;
            writeln!(out, "    {}\n", lines.join("\n    "))?;
            let details = anstream::adapter::strip_str(&lines.join("\n")).to_string();
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message("the answer is not the expected one").set_description(details);
        }
        let mut result = TestCase::new(&case.name, status);
        result.set_time(began.elapsed());
        if let Some(suites) = &mut self.suites {
            suites.add(case.manifest.file(), result)?;
        }
        self.outages.add(case).await
    }
}

/// Reports each lookup that no case makes fail, and returns how many there are.
fn write_untested(
    out: &mut impl Write,
    outages: &Outages,
    mut suites: Option<&mut Suites>,
) -> Result<usize> {
    for Untested { policy, name, kind, file, position } in outages.untested() {
        let title = format!("the lookup {name} of {policy} has no case in which it is unavailable");
        let help = format!("add one with `unavailable: [{kind}]`, whose request needs the lookup");
        writeln!(out, "{} {}: {}", paint(BAD, "FAIL"), plain(position), plain(&title))?;
        writeln!(out, "    {}\n", plain(&help))?;
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(help);
        if let Some(suites) = &mut suites {
            suites.add(file, TestCase::new(title, status))?;
        }
    }
    Ok(outages.untested().count())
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
