//! `doorward wait`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorward_control::AwaitedPolicies;
use doorward_kube::Client;
use doorward_plan::names::DEFAULT_NAMESPACE;
use doorward_runtime::{PackSource, SourcePaths};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Exit;
use crate::sources::{self, InstanceArgs};
use crate::terminal::{BAD, GOOD, paint, plain};

const POLL: Duration = Duration::from_millis(500);

/// Wait until policies are in force
///
/// Name the AdmissionPolicy objects or select them, or give the --policies and --pack that an instance
/// serves from files. With none of those, it waits for all that the instance has loaded. The cluster is
/// found as kubectl or a pod finds it. If the time runs out, it says why, and the exit status is 1.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorward wait --selector doorward.dev/pack=widgets")]
pub struct Args {
    /// AdmissionPolicy objects
    #[arg(value_name = "NAME", conflicts_with_all = ["selector", "policies", "packs"])]
    names: Vec<String>,

    /// The AdmissionPolicy objects with these labels. There must be some
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with_all = ["policies", "packs"])]
    selector: Option<String>,

    /// A file or folder of policies that the instance must have, in this version; may be repeated
    #[arg(long, value_name = "FILE|DIR")]
    policies: Vec<PathBuf>,

    /// A pack that the instance must have, in this version and with these parameters; may be repeated
    #[arg(long = "pack", value_name = "PACK[=PARAMS.yaml]")]
    packs: Vec<PackSource>,

    #[command(flatten)]
    instance: InstanceArgs,

    /// The namespace that the instance runs in
    #[arg(long, value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = sources::namespace)]
    namespace: String,

    /// How long to wait. The default is less than Helm's, so that a hook can say what is wrong
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = timeout)]
    timeout: Duration,

    /// The cluster
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context, if not its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let awaited = args.awaited()?;
    let client = Client::connect(args.kubeconfig.as_deref(), args.context.as_deref()).await;
    let client = client.context("wait needs a cluster")?;
    let (deadline, mut out) = (Instant::now() + args.timeout, anstream::stdout());
    let mut shown = Vec::new();
    loop {
        let began = Instant::now();
        // Even with no time to wait, it looks once.
        let until = deadline.max(Instant::now() + Duration::from_secs(5));
        let pending = match timeout_at(until, awaited.pending(&client)).await {
            Ok(Ok(pending)) => pending,
            Ok(Err(error)) if error.cause.is(&[400]) => return Err(error.into()),
            // Even a 403 can pass: the same release may have granted the permission a moment ago.
            Ok(Err(error)) => vec![error.to_string()],
            Err(_) => vec!["the API server did not answer".to_owned()],
        };
        if pending.is_empty() {
            writeln!(out, "{}", paint(GOOD, "the policies are in force"))?;
            return Ok(Exit::Fine);
        }
        if Instant::now() >= deadline {
            let waited = humantime::format_duration(args.timeout);
            writeln!(out, "{}", paint(BAD, format!("not in force after {waited}:")))?;
            pending.iter().try_for_each(|line| writeln!(out, "  {}", plain(line)))?;
            return Ok(Exit::Refused);
        }
        for line in pending.iter().filter(|it| !shown.contains(*it)) {
            writeln!(anstream::stderr(), "waiting: {}", plain(line))?;
        }
        shown = pending;
        // A list of thousands of policies is work for the API server, which has their statuses to write.
        sleep_until(deadline.min(Instant::now() + POLL.max(3 * began.elapsed()))).await;
    }
}

impl Args {
    fn awaited(&self) -> Result<AwaitedPolicies> {
        let instance = self.instance.in_namespace(self.namespace.clone());
        if let Some(selector) = &self.selector {
            return Ok(AwaitedPolicies::Selected(selector.clone()));
        }
        if !self.names.is_empty() {
            return Ok(AwaitedPolicies::Named(self.names.clone()));
        }
        if self.policies.is_empty() && self.packs.is_empty() {
            return Ok(AwaitedPolicies::All(instance));
        }
        let (policies, packs) = (self.policies.clone(), self.packs.clone());
        let paths = SourcePaths { policies, packs, reads_cluster: true, ..SourcePaths::default() };
        Ok(AwaitedPolicies::files(instance, &paths.load()?.sources))
    }
}

fn timeout(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    ensure!(duration.as_secs() <= 365 * 24 * 3600, "it waits for at most a year");
    Ok(duration)
}
