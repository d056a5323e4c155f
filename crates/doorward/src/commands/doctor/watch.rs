//! `doorward doctor --watch`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use doorward_doctor::{Options, Report, Watch, examine};
use doorward_kube::Client;
use serde_json::json;
use tokio::signal::ctrl_c;
use tokio::signal::unix::{SignalKind, signal};

use super::metrics::Metrics;
use super::{Args, Exit, Format, show_progress};
use crate::terminal;

pub async fn run(args: &Args, client: &Client, options: &Options) -> Result<Exit> {
    let mut terminate = signal(SignalKind::terminate())?;
    let metrics = Metrics::default();
    if let Some(address) = args.metrics_listen {
        metrics.serve(address).with_context(|| format!("cannot listen on {address}"))?;
    }
    tokio::select! {
        result = repeat(args, client, options, &metrics) => result,
        _ = terminate.recv() => Ok(Exit::Fine),
        _ = ctrl_c() => Ok(Exit::Fine),
    }
}

/// Only a first round that fails ends it. After that, an outage is one more thing to report.
async fn repeat(
    args: &Args,
    client: &Client,
    options: &Options,
    metrics: &Metrics,
) -> Result<Exit> {
    let first = examine(client, options, &show_progress).await;
    show_progress("");
    let (first, mut watch, mut is_up) = (first?, Watch::default(), true);
    if args.output == Format::Text {
        watch.update(&first);
        args.print(&first)?;
    }
    let mut round = Ok(first);
    loop {
        match &round {
            Ok(report) => {
                if !is_up {
                    terminal::warn("the cluster can be read again");
                }
                print_changes(args.output, report, &mut watch)?;
                metrics.record(watch.findings(), report);
            }
            Err(error) => {
                if is_up {
                    terminal::warn(error);
                }
                metrics.record_failure();
            }
        }
        is_up = round.is_ok();
        tokio::time::sleep(args.interval).await;
        round = examine(client, options, &|_| {}).await;
    }
}

fn print_changes(format: Format, report: &Report, watch: &mut Watch) -> Result<()> {
    for event in watch.update(report) {
        if format == Format::Json {
            let mut line = json!(event);
            line.as_object_mut().map(|it| it.insert("time".into(), json!(report.time)));
            writeln!(io::stdout(), "{line}")?;
        } else {
            write!(io::stdout(), "\n{} {event}", report.time)?;
        }
    }
    Ok(())
}
