//! `doorward check`.

mod output;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use doorward_core::cluster::MemoryCluster;
use doorward_core::{Operation, User, formats};
use doorward_manifest::Diagnostic;
use doorward_runtime::{RequestOptions, Requests, admit, files};

use self::output::Tally;
use super::{Exit, Format};
use crate::sources::SourceArgs;
use crate::terminal;

/// Run manifests through the policies, as a cluster would
///
/// Each object is mutated and then validated. An input may also be a whole AdmissionReview. Lookups
/// read --state, or the cluster of --kubeconfig, which is never written to.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  helm template shop ./chart | doorward check --policies policies/ --state cluster.yaml -"
)]
pub struct Args {
    /// Manifests: files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE|DIR|-")]
    inputs: Vec<PathBuf>,

    /// CREATE, UPDATE, DELETE or CONNECT. For DELETE, the input is the stored object
    /// [default: UPDATE for an object that is in --old, else CREATE]
    #[arg(long, value_name = "OP", value_parser = operation)]
    operation: Option<Operation>,

    /// The stored objects that the inputs update, paired by kind, namespace and name
    #[arg(long, value_name = "FILE")]
    old: Option<PathBuf>,

    /// The user who makes the requests
    #[arg(long = "as", value_name = "USER", default_value = "user")]
    user: String,

    /// A group of that user; may be repeated
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,

    /// The namespace of namespaced objects that name none [default: default]
    #[arg(short, long)]
    namespace: Option<String>,

    /// json prints one line for each input
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    sources: SourceArgs,
}

fn operation(name: &str) -> Result<Operation, &'static str> {
    Operation::named(&name.to_uppercase())
        .ok_or("the operations are CREATE, UPDATE, DELETE and CONNECT")
}

pub async fn run(args: Args) -> Result<Exit> {
    let Args { inputs, operation, old, user, groups, namespace, output, sources } = args;
    let loaded = sources.load().await?;
    loaded.warnings().iter().for_each(terminal::warn);
    let engine = loaded.engine(MemoryCluster::showing_values);
    let has_policies = loaded.sources.has_policies();
    ensure!(has_policies, "no policy is loaded, so everything would pass; give --policies");

    let options =
        RequestOptions { operation, old, user: User::impersonated(user, groups), namespace };
    let mut requests = Requests::new(options, &loaded).await?;
    let mut out = BufWriter::new(anstream::stdout());
    let (mut tally, mut exit, mut saw_policy) = (Tally::default(), Exit::Fine, false);
    for input in files::objects(&inputs) {
        let request = async {
            let input = input?;
            anyhow::Ok((requests.review(&input).await?, input))
        };
        let (review, input) = match request.await {
            Err(error) if error.is::<Diagnostic>() => {
                out.flush()?;
                terminal::report(&error);
                exit = Exit::BadInput;
                continue;
            }
            request => request?,
        };
        if formats::is_policy(&input) && !std::mem::replace(&mut saw_policy, true) {
            let hint = "to run it, give it a --policies of its own";
            terminal::warn(format!("{} is checked as an input, and not run; {hint}", input.file()));
        }
        let admitted = admit(&engine, review).await?;
        exit = exit.max(if admitted.refusal.is_some() { Exit::Refused } else { Exit::Fine });
        tally.add(&admitted);
        match output {
            Format::Text => output::text(&mut out, &input, &admitted)?,
            Format::Json => output::json(&mut out, &input, &admitted)?,
        }
    }
    ensure!(!tally.is_empty() || exit == Exit::BadInput, "the input holds no object");
    if output == Format::Text && !tally.is_empty() {
        tally.write(&mut out)?;
    }
    out.flush()?;
    // A cluster's objects are known only once they have been looked up.
    engine.unindexed().iter().for_each(terminal::warn);
    Ok(exit)
}
