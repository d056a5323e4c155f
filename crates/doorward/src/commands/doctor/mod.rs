//! `doorward doctor`.

mod metrics;
mod watch;

use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_doctor::{Error, Ignored, Options, Question, Report, examine, explain};
use doorward_kube::Client;
use doorward_runtime::files;

use super::Exit;
use crate::sources::{address, namespace};

/// Find the admission webhooks and policies that hurt a cluster, whoever made them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward doctor
  doorward doctor --probe --context staging -o html > report.html
  doorward doctor --explain deployment.yaml
  kubectl apply -f deployment.yaml 2>&1 | doorward doctor --explain -
  doorward doctor --watch --metrics-listen 127.0.0.1:9445
  kubectl doorward doctor --probe    (with this binary on PATH as kubectl-doorward)")]
pub struct Args {
    /// The kubeconfig file [default: found as kubectl finds it]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// Also call each webhook, and send dry-run writes. Some webhooks act even on a dry run
    #[arg(long)]
    probe: bool,

    /// Send these manifests as dry runs, and show each one's path through admission. `-` reads a
    /// manifest or an error message from standard input
    #[arg(long, value_name = "FILE", conflicts_with = "watch")]
    explain: Option<PathBuf>,

    /// The namespace of manifests that name none [default: the context's]
    #[arg(short, long, value_name = "NAME", requires = "explain", value_parser = namespace)]
    namespace: Option<String>,

    /// Accept a finding, for every webhook or for one. It then does not affect the exit status
    #[arg(long, value_name = "ID[:WEBHOOK]", value_delimiter = ',')]
    ignore: Vec<Ignored>,

    /// Repeat the checks until stopped, and print only what changes
    #[arg(long)]
    watch: bool,

    /// The pause between rounds of --watch
    #[arg(long, value_name = "DURATION", default_value = "30s", requires = "watch", value_parser = humantime::parse_duration)]
    interval: Duration,

    /// Serve the findings of --watch to Prometheus at this address
    #[arg(long, value_name = "ADDR", requires = "watch", value_parser = address)]
    metrics_listen: Option<SocketAddr>,

    /// Print the whole text report, and not only what fits one screen
    #[arg(short, long)]
    verbose: bool,

    /// The format of the report
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

pub async fn run(args: Args) -> Result<Exit> {
    ensure!(!(args.watch && args.output == Format::Html), "--watch prints text or JSON, not HTML");
    ensure!(args.interval >= Duration::from_secs(1), "--interval is at least 1s");
    let client = Client::connect(args.kubeconfig.as_deref(), args.context.as_deref()).await?;
    let options = Options {
        kubeconfig: args.kubeconfig.clone(),
        context: args.context.clone(),
        probe: args.probe,
        ignored: args.ignore.clone(),
    };
    let report = match &args.explain {
        Some(path) => {
            let own = client.kube().default_namespace().to_owned();
            let question = question(path, args.namespace.clone().unwrap_or(own))?;
            explain(&client, &options, &question, &show_progress).await
        }
        None if args.watch => return watch::run(&args, &client, &options).await,
        None => examine(&client, &options, &show_progress).await,
    };
    show_progress("");
    let report = report.map_err(|error| match error {
        Error::Manifest(diagnostic) => anyhow::Error::from(diagnostic),
        other => other.into(),
    })?;
    args.print(&report)?;
    Ok(if report.has_errors() { Exit::Refused } else { Exit::Fine })
}

impl Args {
    fn print(&self, report: &Report) -> Result<()> {
        let text = match self.output {
            Format::Text if self.verbose => report.to_string(),
            Format::Text => report.summary(),
            Format::Json => serde_json::to_string_pretty(report)? + "\n",
            Format::Html => report.html(),
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}

fn question(path: &Path, namespace: String) -> Result<Question> {
    let manifests: Vec<_> = if path == "-" {
        let input = files::read(path)?;
        // kubectl's error can quote an object, but not at the start of a line.
        let begins_an_object =
            |line: &str| line.trim_start_matches(['{', '"', ' ', '-']).starts_with("apiVersion");
        match doorward_manifest::objects(&input).collect::<Result<Vec<_>, _>>() {
            Ok(all)
                if all.iter().any(|it| !matches!(it.text("/kind"), "" | "Status" | "Event")) =>
            {
                all
            }
            Err(error)
                if input.text().lines().any(begins_an_object)
                    && !input.text().contains("webhook") =>
            {
                return Err(error.into());
            }
            _ => return Ok(Question::Message(input.text().to_owned())),
        }
    } else {
        files::objects(&[path.to_owned()]).collect::<Result<_, _>>()?
    };
    ensure!(!manifests.is_empty(), "{} holds no object", path.display());
    Ok(Question::Manifests { manifests, namespace })
}

/// Overwrites the terminal's last line.
fn show_progress(step: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K{step}");
    }
}
