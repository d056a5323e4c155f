//! `doorward lint`.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};
use doorward_lint::{Finding, Id, Severity};
use serde_json::json;

use super::Exit;
use crate::ci::{Annotation, github, sarif};
use crate::sources::{self, SourceArgs};
use crate::terminal::{self, BAD, CAUTION, GOOD, count, paint};

/// Find what would make a policy do nothing, or fail on an ordinary object
///
/// Rules and expressions are checked against the schemas of the built-in kinds, of the CRDs in --state, or
/// of the cluster of --kubeconfig.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  doorward lint --policies policies/ --state crds/",
    mut_args = sources::take_several_paths
)]
pub struct Args {
    /// sarif and github are for CI
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// The least severe finding that makes the exit status 1
    #[arg(long, value_name = "SEVERITY", default_value = "error")]
    fail_on: FailOn,

    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Error,
    Warning,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (loaded, errors) = args.sources.paths().read()?;
    let loaded = args.sources.connect(loaded).await?;
    let written = loaded.sources.written();
    ensure!(
        !(written.is_empty() && errors.is_empty()),
        "no policy is loaded, so there is nothing to lint; give --policies"
    );
    let mut findings: Vec<_> = errors.into_iter().map(Finding::of_load_error).collect();
    let is_bad_input = findings.iter().any(|finding| finding.id == Id::Invalid);
    findings.extend(loaded.lint().await?);

    let mut out = BufWriter::new(anstream::stdout());
    let annotations = || findings.iter().map(Annotation::from).collect::<Vec<_>>();
    match args.output {
        Format::Text => write_text(&mut out, &findings, loaded.sources.policy_count())?,
        Format::Json => writeln!(out, "{}", terminal::json(&json!({"findings": findings}))?)?,
        Format::Sarif => sarif::write(&mut out, &annotations())?,
        Format::Github => annotations().iter().try_for_each(|it| github::write(&mut out, it))?,
    }
    out.flush()?;
    // The process is about to end, and freeing the policies would take a tenth of its time.
    std::mem::forget(loaded);
    let threshold = match args.fail_on {
        FailOn::Error => Severity::Error,
        FailOn::Warning => Severity::Warning,
    };
    Ok(match findings.iter().any(|finding| finding.severity >= threshold) {
        _ if is_bad_input => Exit::BadInput,
        true => Exit::Refused,
        false => Exit::Fine,
    })
}

fn write_text(out: &mut impl Write, findings: &[Finding], policies: usize) -> std::io::Result<()> {
    // Many policies lack the same schema, which is worth saying once.
    let mut unchecked = BTreeSet::new();
    for Finding { id, severity, diagnostic, .. } in findings {
        if *id == Id::NoSchema && !unchecked.insert(diagnostic.message()) {
            continue;
        }
        writeln!(out, "{}\n", diagnostic.render_as(*severity, Some(id.as_str()), true))?;
    }
    let [errors, warnings] = [Severity::Error, Severity::Warning]
        .map(|severity| findings.iter().filter(|finding| finding.severity == severity).count());
    let style = if errors > 0 {
        BAD
    } else if warnings > 0 {
        CAUTION
    } else {
        GOOD
    };
    let policies =
        if policies == 1 { "1 policy".to_owned() } else { format!("{policies} policies") };
    let mut summary =
        format!("{policies}: {}, {}", count(errors, "error"), count(warnings, "warning"));
    if !unchecked.is_empty() {
        summary.push_str("; some parts are not checked");
    }
    writeln!(out, "{}", paint(style, summary))
}
