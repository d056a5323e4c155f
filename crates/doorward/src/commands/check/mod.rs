//! `doorward check`.

mod explain;
mod output;
mod reports;
mod text;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use doorward_core::cluster::MemoryCluster;
use doorward_core::{Detail, Operation, User, formats};
use doorward_manifest::{Diagnostic, Manifest};
use doorward_runtime::PackedManifest;
use doorward_runtime::{Admitted, RequestOptions, Requests, admit, as_mutated, files};

use self::output::{Format, Output};
use super::Exit;
use crate::sources::{DefaultsArgs, SourceArgs};
use crate::terminal;

/// Run manifests through the policies, as a cluster would
///
/// Each object gets its defaults, is mutated and is then validated. An input may also be a whole
/// AdmissionReview. Lookups read --state, or the cluster of --kubeconfig, which is never written to.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  helm template shop ./chart | doorward check --policies policies/ --with-inputs -"
)]
pub struct Args {
    /// Manifests: files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE|DIR|-")]
    inputs: Vec<PathBuf>,

    /// CREATE, UPDATE, DELETE or CONNECT. For DELETE, the input is the stored object
    /// [default: UPDATE for an object that is in --old or, with --live, in the cluster; else CREATE]
    #[arg(long, value_name = "OP", value_parser = operation)]
    operation: Option<Operation>,

    /// The stored objects that the inputs update, paired by kind, namespace and name
    #[arg(long, value_name = "FILE")]
    old: Option<PathBuf>,

    /// An input that exists in the cluster is an update of the stored object
    #[arg(long, requires = "kubeconfig")]
    live: bool,

    /// The inputs join the state, so that a chart's objects see each other
    #[arg(long)]
    with_inputs: bool,

    /// The user who makes the requests
    #[arg(long = "as", value_name = "USER", default_value = "user")]
    user: String,

    /// A group of that user; may be repeated
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,

    /// The namespace of namespaced objects that name none [default: default]
    #[arg(short, long)]
    namespace: Option<String>,

    /// Show why each policy matched or not, what it read, and the values in what failed
    #[arg(long)]
    explain: bool,

    /// What makes the exit status 1. Each includes those before it
    #[arg(long, value_name = "WHAT", default_value = "denial")]
    fail_on: FailOn,

    /// json prints one line for each input; sarif, github and junit are for CI
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    defaults: DefaultsArgs,

    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, clap::ValueEnum)]
enum FailOn {
    /// A refused object
    Denial,
    /// A warning for the client
    Warning,
    /// A broken rule, even one that is only audited
    Violation,
}

impl FailOn {
    fn fails(self, admitted: &Admitted) -> bool {
        admitted.refusal.is_some()
            || self >= Self::Warning && !admitted.warnings.is_empty()
            || self >= Self::Violation && admitted.violations().next().is_some()
    }
}

fn operation(name: &str) -> Result<Operation, &'static str> {
    Operation::named(&name.to_uppercase())
        .ok_or("the operations are CREATE, UPDATE, DELETE and CONNECT")
}

/// An invalid input is reported in its turn. The error is that the inputs do not fit in memory.
fn keep_all(
    inputs: impl Iterator<Item = Result<Manifest, Diagnostic>>,
) -> Result<Vec<Result<PackedManifest, Diagnostic>>, Diagnostic> {
    let mut budget = doorward_runtime::Budget::INPUTS;
    let keep = |input| match input {
        Ok(object) => budget.spend(&object).map(|()| Ok(PackedManifest::new(&object))),
        Err(invalid) => Ok(Err(invalid)),
    };
    inputs.map(keep).collect()
}

pub async fn run(args: Args) -> Result<Exit> {
    let Args { operation, old, live, user, groups, namespace, output, .. } = args;
    let mut loaded = args.sources.load().await?;
    ensure!(
        loaded.sources.policy_count() > 0,
        "no policy is loaded, so everything would pass; give --policies"
    );
    loaded.sources.state.defaults = args.defaults.into();
    // Otherwise inputs are read one at a time, so that any number of them fits in memory.
    let mut inputs = files::objects(&args.inputs);
    let read_first = if args.with_inputs { keep_all(&mut inputs)? } else { Vec::new() };
    let valid = || read_first.iter().flatten();
    if args.with_inputs {
        loaded.add_inputs(valid().map(PackedManifest::unpack), namespace.as_deref());
    }
    loaded.learn_kinds([]).await?;
    let user = User::impersonated(user, groups);
    let options =
        RequestOptions { operation, old, is_live: live, user, namespace: namespace.clone() };
    let mut requests = Requests::new(options, &loaded).await?;
    if args.with_inputs {
        let mutated =
            as_mutated(&loaded, &mut requests, valid().map(PackedManifest::unpack)).await?;
        let stored = valid().enumerate().map(|(position, it)| mutated.get(&position).unwrap_or(it));
        if !mutated.is_empty() {
            loaded.add_inputs(stored.map(PackedManifest::unpack), namespace.as_deref());
        }
    }
    terminal::warn_of(&loaded).await;

    let engine = loaded.engine(MemoryCluster::showing_values);
    let detail = if args.explain { Detail::Explained } else { output.detail() };
    let mut out = Output::new(BufWriter::new(anstream::stdout()), output, args.fail_on);
    let (mut exit, mut saw_policy) = (Exit::Fine, false);
    for input in read_first.into_iter().map(|input| input.map(|it| it.unpack())).chain(inputs) {
        let request = async {
            let input: Manifest = input?;
            anyhow::Ok((requests.review(&input).await?, input))
        };
        let (review, input) = match request.await.map_err(anyhow::Error::downcast::<Diagnostic>) {
            Ok(request) => request,
            Err(invalid) => {
                out.invalid(invalid?)?;
                exit = Exit::BadInput;
                continue;
            }
        };
        terminal::warn_of_findings(&std::mem::take(&mut requests.findings));
        if formats::is_policy(&input) && !std::mem::replace(&mut saw_policy, true) {
            let hint = "to run it, give it a --policies of its own";
            terminal::warn(format!("{} is checked as an input, and not run; {hint}", input.file()));
        }
        let own_engine = args.with_inputs.then(|| engine.before(&review.review.request()));
        let admitted = admit(own_engine.as_ref().unwrap_or(&engine), review, detail).await?;
        exit = exit.max(if args.fail_on.fails(&admitted) { Exit::Refused } else { Exit::Fine });
        out.add(&input, &admitted)?;
    }
    ensure!(!out.is_empty() || exit == Exit::BadInput, "the input holds no object");
    out.finish()?.flush()?;
    // A cluster's objects are known only once they have been looked up.
    engine.unindexed().iter().for_each(terminal::warn);
    Ok(exit)
}
