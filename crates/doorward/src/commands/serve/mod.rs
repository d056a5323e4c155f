//! `doorward serve`.

mod register;
mod reload;
mod tls;

use std::convert::identity;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use doorward_cluster::{Backend, Connection};
use doorward_control::{Replica, Wiring};
use doorward_core::Sources;
use doorward_server::{Lifecycle, Operations, Router, Webhook};
use futures::FutureExt;
use futures::future::{OptionFuture, join};
use prometheus_client::registry::Registry;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use self::register::RegisterArgs;
use self::reload::{Apply, Fingerprint, Mistakes, Reloader};
use self::tls::TlsArgs;
use crate::logging::LogArgs;
use crate::sources::{self, SourceArgs};

/// Serve admission reviews over HTTPS
///
/// POST /validate and POST /mutate run every loaded policy that matches. Without --state, the cluster
/// is found as kubectl or a pod finds it. Policy files are reloaded as they change. Nothing is written to
/// the cluster without a --register-* flag.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  doorward serve --policies policies/ --tls-cert tls.crt --tls-key tls.key --metrics-listen 127.0.0.1:9090",
    mut_args = sources::take_several_paths
)]
pub struct Args {
    /// Where to serve admission
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9443", value_parser = address)]
    listen: SocketAddr,

    /// Where to serve /livez, /readyz and /metrics, in plain HTTP
    #[arg(long, value_name = "ADDR", value_parser = address)]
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

pub async fn run(args: Args) -> Result<ExitCode> {
    let fingerprint = Fingerprint::take(&args.sources);
    let sources = args.sources.load()?;
    args.log.install();
    let mut registry = Registry::with_prefix("doorward");
    let client = client(&args.sources).await?;
    let cluster = client.clone().map(|client| Connection::new(client, Some(args.max_staleness)));
    cluster.iter().for_each(|cluster| cluster.register_metrics(&mut registry));
    sources::warnings(&sources, cluster.is_some())
        .iter()
        .for_each(|warning| tracing::warn!("{warning}"));
    let (socket, operations_socket) =
        (listen(args.listen)?, args.metrics_listen.map(listen).transpose()?);

    let mut replica = client.and_then(|client| args.register.join(&client, &mut registry));
    let registering = replica.as_ref().map(Replica::certificate_inputs);
    let (tls, certificates) = args.tls.start(args.listen, registering, &mut registry)?;
    let engine = sources::engine(&sources, cluster.as_ref(), identity);
    let operations_address = operations_socket.as_ref().map(TcpListener::local_addr).transpose()?;
    let policies = engine.policies.policies().len();
    tracing::info!(listen = %socket.local_addr()?, metrics_listen = operations_address.map(tracing::field::display), policies, "listening");

    let (router, mistakes) =
        (Arc::new(Router::new(engine.clone())), Mistakes::register(&mut registry));
    let (prepared, apply) = match (&mut replica, cluster) {
        (Some(replica), Some(connection)) => {
            let (sender, files) = watch::channel(engine.policies);
            let router = Arc::clone(&router);
            let wiring = Wiring { connection, files, router, mistakes: mistakes.cluster };
            replica.start(wiring, certificates.bundle.clone());
            let apply = move |sources: &Sources| drop(sender.send(Arc::new(sources.policy_set())));
            (replica.prepared().boxed(), Box::new(apply) as Apply)
        }
        (_, cluster) => (warm(engine.backend).boxed(), serve_directly(&router, cluster)),
    };
    Reloader::new(args.sources, sources, mistakes.files, apply).start(fingerprint);

    let lifecycle = Lifecycle::default();
    let webhook = Webhook::new(router, &mut registry);
    let webhook = tokio::spawn(webhook.serve(socket, tls, lifecycle.clone()));
    if let Some(socket) = operations_socket {
        tokio::spawn(Operations { registry, lifecycle: lifecycle.clone() }.serve(socket));
    }
    tokio::spawn(become_ready(prepared, certificates.trusted.clone(), lifecycle.clone()));
    shut_down_on_signal(&lifecycle, args.shutdown_delay, replica.as_mut()).await?;
    webhook.await?;
    Ok(ExitCode::SUCCESS)
}

async fn client(sources: &SourceArgs) -> Result<Option<kube::Client>> {
    let SourceArgs { state, kubeconfig, context, .. } = sources;
    if !state.is_empty() {
        return Ok(None);
    }
    let client = doorward_cluster::connect(kubeconfig.as_deref(), context.as_deref()).await;
    client.context("serve needs a cluster, or --state in place of one").map(Some)
}

/// Without registration, reloaded files go straight to the server.
fn serve_directly(router: &Arc<Router>, cluster: Option<Arc<Connection>>) -> Apply {
    let router = Arc::clone(router);
    Box::new(move |sources| {
        router.replace(sources::engine(sources, cluster.as_ref(), identity), [])
    })
}

/// `HOST:PORT`, or `:PORT` for every interface.
fn address(text: &str) -> std::io::Result<SocketAddr> {
    let text = if text.starts_with(':') { &format!("0.0.0.0{text}") } else { text };
    let addresses = std::net::ToSocketAddrs::to_socket_addrs(text)?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| std::io::ErrorKind::NotFound.into())
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    // The API server opens a connection for each call in a burst, and a dropped SYN costs it a second.
    const BACKLOG: u32 = 4096;
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address}"))
}

async fn warm(backend: Backend) {
    if let Backend::Live(view) = backend {
        view.settled().await;
    }
}

async fn become_ready(
    prepared: impl Future<Output = ()>,
    mut trusted: watch::Receiver<bool>,
    lifecycle: Lifecycle,
) {
    prepared.await;
    if trusted.wait_for(|trusted| *trusted).await.is_ok() {
        lifecycle.ready();
        tracing::info!("ready");
    }
}

/// Ctrl-C comes from a person, who should not have to wait.
async fn shut_down_on_signal(
    lifecycle: &Lifecycle,
    delay: Duration,
    replica: Option<&mut Replica>,
) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let delay = tokio::select! {
        _ = terminate.recv() => delay,
        _ = interrupt.recv() => Duration::ZERO,
    };
    tracing::info!(seconds = delay.as_secs_f64(), "draining");
    lifecycle.drain();
    let step_down = OptionFuture::from(replica.map(Replica::step_down));
    tokio::select! {
        _ = join(step_down, tokio::time::sleep(delay)) => {}
        _ = interrupt.recv() => {}
    }
    lifecycle.stop();
    Ok(())
}
