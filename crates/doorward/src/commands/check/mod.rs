//! `doorward check`.

mod output;
mod requests;

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use doorward_core::Operation;
use doorward_manifest::Diagnostic;

use self::output::{Format, Tally};
use self::requests::Requests;
use super::Exit;
use crate::admit::admit;
use crate::sources::{self, SourceArgs};
use crate::{files, terminal};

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

pub async fn run(args: Args) -> Result<ExitCode> {
    let sources = args.sources.load()?;
    let cluster = args.sources.named_cluster().await?;
    sources::warnings(&sources, cluster.is_some()).iter().for_each(terminal::warn);
    let engine = sources::engine(&sources, cluster.as_ref(), sources::for_terminal);
    ensure!(
        sources.has_policies(),
        "no policy is loaded, so everything would pass; give --policies"
    );

    let mut requests = Requests::new(&args, sources.state.catalog().clone(), cluster).await?;
    let mut out = BufWriter::new(anstream::stdout());
    let (mut tally, mut exit, mut saw_policy) = (Tally::default(), Exit::Fine, false);
    for input in files::objects(&args.inputs) {
        let review = match &input {
            Ok(input) => requests.review(input).await,
            Err(mistake) => Err(mistake.clone().into()),
        };
        match (input, review) {
            (Ok(input), Ok(review)) => {
                if doorward_core::formats::is_policy(&input)
                    && !std::mem::replace(&mut saw_policy, true)
                {
                    terminal::warn(format_args!(
                        "{} is checked as an input, and not run; to run it, give it a --policies of its own",
                        input.file()
                    ));
                }
                let admitted = admit(&engine, review).await?;
                exit =
                    exit.max(if admitted.refusal.is_some() { Exit::Refused } else { Exit::Fine });
                tally.add(&admitted);
                args.output.write(&mut out, &input, &admitted)?;
            }
            (_, Err(error)) if !error.is::<Diagnostic>() => return Err(error),
            (_, review) => {
                out.flush()?;
                review.err().iter().for_each(terminal::report);
                exit = Exit::BadInput;
            }
        }
    }
    ensure!(!tally.is_empty() || exit == Exit::BadInput, "the input holds no object");
    args.output.summarize(&mut out, &tally)?;
    out.flush()?;
    Ok(exit.into())
}
