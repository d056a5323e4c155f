//! `doorward serve`.

mod register;
mod tls;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use doorward_runtime::SourcePaths;
use doorward_runtime::serve::{Options, serve};

use self::register::RegisterArgs;
use self::tls::TlsArgs;
use crate::logging::LogArgs;
use crate::sources::{self, SourceArgs};

/// Serve admission reviews over HTTPS
///
/// POST /validate and POST /mutate run every loaded policy that matches. Without --state, the cluster
/// is found as kubectl or a pod finds it. Policy files are reloaded as they change. Nothing is written to
/// the cluster without a --register-* flag. With one, only the API server may call.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  doorward serve --policies policies/ --tls-cert tls.crt --tls-key tls.key --metrics-listen 127.0.0.1:9090",
    mut_args = sources::take_several_paths
)]
pub struct Args {
    /// Where to serve admission
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9443", value_parser = sources::address)]
    listen: SocketAddr,

    /// Where to serve /livez, /readyz and /metrics, in plain HTTP
    #[arg(long, value_name = "ADDR", value_parser = sources::address)]
    metrics_listen: Option<SocketAddr>,

    /// How long after it was last known to be current a cache may answer; 0s turns caches off
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = humantime::parse_duration)]
    max_staleness: Duration,

    /// How long to go on answering after SIGTERM, while the API server learns that this replica is leaving
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    shutdown_delay: Duration,

    #[command(flatten)]
    register: RegisterArgs,

    #[command(flatten)]
    tls: TlsArgs,

    #[command(flatten)]
    sources: SourceArgs,

    #[command(flatten)]
    log: LogArgs,
}

pub async fn run(args: Args) -> Result<()> {
    // Left to itself the allocator holds freed pages for a second, and a relist frees many in that time.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    args.log.install();
    let SourceArgs { state, kubeconfig, context, .. } = &args.sources;
    let has_both = !state.is_empty() && (kubeconfig.is_some() || context.is_some());
    anyhow::ensure!(
        !has_both,
        "serve reads either --state or a cluster, so --state cannot be used with --kubeconfig or --context"
    );
    let options = Options {
        listen: args.listen,
        metrics_listen: args.metrics_listen,
        sources: SourcePaths {
            reads_cluster: state.is_empty(),
            is_long_lived: true,
            ..args.sources.paths()
        },
        kubeconfig: args.sources.kubeconfig,
        context: args.sources.context,
        max_staleness: args.max_staleness,
        shutdown_delay: args.shutdown_delay,
        registration: args.register.registration(),
        lease_duration: args.register.lease_duration,
        audit_interval: args.register.audit_interval(),
        tls: args.tls.into(),
    };
    serve(options).await
}
