//! `doorward doctor`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use doorward_doctor::{Options, examine};
use doorward_kube::Client;

use super::{Exit, Format};

/// Find the admission webhooks that hurt a cluster, whoever made them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward doctor
  doorward doctor --probe --context staging -o json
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

    /// The format of the report
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

pub async fn run(args: Args) -> Result<Exit> {
    let Args { kubeconfig, context, probe, output } = args;
    let client = Client::connect(kubeconfig.as_deref(), context.as_deref()).await?;
    let report = examine(client, &Options { kubeconfig, context, probe }, &show_progress).await;
    show_progress("");
    let report = report?;
    match output {
        Format::Text => write!(io::stdout(), "{report}")?,
        Format::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&report)?)?,
    }
    Ok(if report.has_errors() { Exit::Refused } else { Exit::Fine })
}

/// Overwrites the terminal's last line.
fn show_progress(step: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K{step}");
    }
}
