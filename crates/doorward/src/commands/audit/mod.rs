//! `doorward audit`.

mod json;
mod sarif;
mod text;

use std::io::{BufWriter, Write};
use std::time::Instant;

use anyhow::{Context, Result};
use doorward_core::ResultRecord;
use doorward_core::spec::ValidationAction;
use doorward_kube::Client;
use doorward_manifest::to_yaml;
use doorward_plan::Instance;
use doorward_plan::names::DEFAULT_NAMESPACE;
use doorward_runtime::audit::{Progress, ReportApi, Results, reports};
use doorward_runtime::{Loaded, SourcePaths};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use super::Exit;
use crate::sources::{self, DefaultsArgs, InstanceArgs, SourceArgs};
use crate::terminal;

/// Find the stored objects that break the policies
///
/// The objects are those of --state, or else those of the cluster, which is found as kubectl finds it and is
/// never written to. Without --policies or --pack, the cluster's own policies judge them.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  doorward audit --policies pinned-images.yaml -n shop",
    mut_args = sources::take_several_paths
)]
pub struct Args {
    /// Judge only the objects in this namespace
    #[arg(short, long, value_parser = sources::namespace)]
    namespace: Option<String>,
    /// The namespace that Doorward runs in. Policies leave it out
    #[arg(long, value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = sources::namespace)]
    doorward_namespace: String,
    #[command(flatten)]
    instance: InstanceArgs,
    /// What makes the exit status 1. Each includes those before it
    #[arg(long, value_name = "WHAT", default_value = "violation")]
    fail_on: FailOn,
    /// sarif is for CI, and policyreport prints what `serve --reports` would write
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    defaults: DefaultsArgs,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Policyreport,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, clap::ValueEnum)]
enum FailOn {
    /// Nothing
    Never,
    /// A broken rule whose action is Deny
    Denial,
    /// One whose action is Warn
    Warning,
    /// Any broken rule
    Violation,
    /// A rule that could not be evaluated
    Error,
}

impl FailOn {
    fn fails(self, ResultRecord { result, actions, .. }: &ResultRecord) -> bool {
        self >= match *result {
            "fail" if actions.contains(&ValidationAction::Deny) => Self::Denial,
            "fail" if actions.contains(&ValidationAction::Warn) => Self::Warning,
            "fail" => Self::Violation,
            "error" => Self::Error,
            _ => return false,
        }
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let (began, paths) = (Instant::now(), args.sources.paths());
    let mut loaded = load(&args.sources).await?;
    loaded.sources.state.defaults = args.defaults.into();
    loaded.learn_kinds([]).await?;
    if loaded.sources.policy_count() > 0 {
        terminal::warn_of(&loaded).await;
    }
    let instance = args.instance.in_namespace(args.doorward_namespace);
    let audit = loaded.audit(instance.clone(), args.namespace, terminal::warn).await?;
    let bar = progress_bar()?;
    let results = audit.run(began, move |Progress { resource, done, total }| {
        bar.set_message(terminal::plain(resource));
        bar.set_length(total.unwrap_or(done) as u64);
        bar.set_position(done as u64);
    });
    let results = results.await?;
    let mut out = BufWriter::new(anstream::stdout());
    match args.output {
        Format::Text => text::write(&mut out, &results)?,
        Format::Json => json::write(&mut out, &results)?,
        Format::Sarif => sarif::write(&mut out, &results, &paths)?,
        Format::Policyreport => write_reports(&mut out, &results, &instance)?,
    }
    out.flush()?;
    if results.objects == 0 && results.is_complete() {
        terminal::warn("no policy matches any of the objects, so nothing was judged");
    }
    let mut all = results.listed().flat_map(|(_, object)| &object.results);
    Ok(match all.any(|it| args.fail_on.fails(it)) {
        true => Exit::Refused,
        false if results.is_complete() => {
            if results.total().error > 0 {
                terminal::warn(
                    "some rules could not be evaluated; `--fail-on error` makes that a failure",
                );
            }
            Exit::Fine
        }
        false => anyhow::bail!("the audit is incomplete, as some objects could not be read"),
    })
}

/// Without `--state`, there is nothing to audit but a cluster.
async fn load(args: &SourceArgs) -> Result<Loaded> {
    if !args.state.is_empty() {
        return args.load().await;
    }
    let loaded = SourcePaths { reads_cluster: true, ..args.paths() }.load()?;
    let client = Client::connect(args.kubeconfig.as_deref(), args.context.as_deref()).await;
    Ok(loaded.watching(client.context("audit needs a cluster, or --state in place of one")?))
}

/// It is drawn on standard error, and only if that is a terminal.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("auditing {msg} {wide_bar} {human_pos}/{human_len}")?;
    Ok(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
}

fn write_reports(
    out: &mut impl Write,
    results: &Results,
    instance: &Instance,
) -> std::io::Result<()> {
    results.unlisted.iter().for_each(terminal::warn);
    reports(results, instance, ReportApi::POLICY_REPORTS, Timestamp::now())
        .try_for_each(|it| write!(out, "---\n{}", to_yaml(&it)))
}
