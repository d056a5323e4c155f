//! `doorward pack`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use doorward_manifest::to_yaml;
use doorward_plan::names::DEFAULT_NAMESPACE;
use doorward_plan::{Plan, Renderer, permissions};
use doorward_runtime::{PackSource, pack_name, scaffold};

use crate::sources::{self, InstanceArgs, SourceArgs};
use crate::terminal::{self, plain};

/// Start a pack, or print one as objects for a cluster
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorward pack new widgets && doorward test --pack ./widgets")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a pack that passes its own tests
    #[command(after_help = "Example:\n  doorward pack new widgets")]
    New {
        /// The folder, which must be new or empty. The pack is named after it
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    Render(RenderArgs),
}

/// Print a pack's policies, and a ClusterRole for their lookups
///
/// The ClusterRole is labelled so that the chart's account gets its rules. Nothing is written to a cluster.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  doorward pack render ./widgets --state crds/ | kubectl apply -f -"
)]
struct RenderArgs {
    /// A folder or the name of a built-in pack, and a file of its parameters
    #[arg(value_name = "PACK[=PARAMS.yaml]")]
    pack: PackSource,

    #[command(flatten)]
    instance: InstanceArgs,

    /// The namespace of Doorward's account, for the lookups that are limited to namespaces
    #[arg(long, value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = sources::namespace)]
    namespace: String,

    /// Also grant what `serve --reports` lists to audit the policies
    #[arg(long)]
    reports: bool,

    /// A file or folder with the CRDs of the kinds that the pack looks up; may be repeated
    #[arg(long, value_name = "FILE|DIR")]
    state: Vec<PathBuf>,

    /// A cluster that serves those kinds, in place of their CRDs
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context, if not its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub async fn run(args: Args) -> Result<()> {
    match args.command {
        Command::New { folder } => new(&folder),
        Command::Render(args) => render(args).await,
    }
}

fn new(folder: &Path) -> Result<()> {
    let shown = plain(folder.display());
    ensure!(!shown.contains('='), "--pack could not name a folder that has `=` in its path");
    fs::create_dir_all(folder).with_context(|| format!("cannot create {shown}"))?;
    ensure!(folder.read_dir()?.next().is_none(), "{shown} is not empty");
    for (file, text) in scaffold(&pack_name(folder)) {
        let path = folder.join(file);
        let written =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let pack = if shown.contains('/') { shown.clone() } else { format!("./{shown}") };
    let pack = if doorward_doctor::word(&pack) == pack { &pack } else { "DIR" };
    Ok(writeln!(
        anstream::stdout(),
        "created {shown}; to run its cases: doorward test --pack {pack}"
    )?)
}

async fn render(args: RenderArgs) -> Result<()> {
    let RenderArgs { pack, instance, namespace, reports, state, kubeconfig, context } = args;
    let name = pack.name();
    let sources =
        SourceArgs { policies: Vec::new(), packs: vec![pack], state, kubeconfig, context };
    let loaded = sources.load().await?;
    terminal::warn_of(&loaded).await;
    let (cluster, catalog) = loaded.target(instance.in_namespace(namespace)).await?;
    // Also for the policies that would be placed: an older cluster runs them in the webhook.
    let lookups = permissions(loaded.sources.policy_set().policies(), &catalog);
    for guess in lookups.iter().filter(|it| !it.is_known) {
        let (kind, resource) = (&guess.kind, &guess.resource);
        terminal::warn(format!(
            "the resource of {kind} is guessed to be {resource}; give its CRD with --state"
        ));
    }
    let policies = if reports { loaded.active_policies() } else { Vec::new() };
    let audits =
        doorward_cel::with_compiler_stack(|| Plan::new(&policies, &cluster, &catalog).audit_rules)?;
    let renderer = Renderer { pack: &name, instance: &cluster.instance };
    // In this order, `kubectl apply` stores what a policy needs before the policy.
    let mut manifests = Vec::from_iter(loaded.sources.written().into_iter().map(|(it, _)| it));
    manifests.sort_by_key(|it| it.text("/kind") != "AdmissionLibrary");
    let labelled = manifests.into_iter().map(|it| renderer.labelled(it.value().clone()));
    let mut out = std::io::stdout().lock();
    let mut objects = renderer.roles(&lookups, &audits).into_iter().chain(labelled);
    Ok(objects.try_for_each(|it| write!(out, "---\n{}", to_yaml(&it)))?)
}
