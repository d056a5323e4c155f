//! `doorward serve`: starts the tasks of a replica, and runs until a signal.
//!
//! ```text
//! files ─► Reloader ─► (Loader, with the cluster's policies) ─► Router ◄─ Reviewer ◄─ the server
//! ```

mod auditor;
mod guard;
mod loader;
mod metrics;
mod policy_review;
mod reload;
mod replica;
mod reviewer;
mod router;
mod snapshotter;
mod startup;
mod supervisor;
mod tls;
mod type_checker;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use doorward_control::Registration;
use doorward_server::{Lifecycle, Operations};
use futures::future::{OptionFuture, join, try_join};
use futures::{FutureExt, TryFutureExt};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::field::display;

use self::auditor::AuditOptions;
use self::metrics::PolicyErrors;
use self::reload::{Apply, Reloader};
use self::replica::Replica;
use self::reviewer::Reviewer;
use self::router::Router;
use self::startup::Startup;
use self::supervisor::Supervisor;
pub use self::tls::TlsOptions;
use crate::SourcePaths;

/// How to serve.
#[expect(missing_docs, reason = "each field is the flag of the same name")]
pub struct Options {
    pub listen: SocketAddr,
    pub metrics_listen: Option<SocketAddr>,
    pub sources: SourcePaths,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub max_staleness: Duration,
    pub shutdown_delay: Duration,
    pub registration: Option<Registration>,
    pub lease_duration: Duration,
    /// `None` without `--reports`.
    pub audit_interval: Option<Duration>,
    pub tls: TlsOptions,
}

/// Serves until SIGTERM or SIGINT, and then until the calls in progress are answered.
pub async fn serve(options: Options) -> Result<()> {
    let Startup { loaded, file_errors, fingerprint, held } = Startup::load(&options).await?;
    loaded.warning().inspect(|warning| tracing::warn!("{warning}"));
    let findings_logged = reload::log_findings(&loaded);
    // Lint must not make a replica wait for its cluster.
    if loaded.cluster.is_none() {
        findings_logged.await?;
    }
    let socket = listen(options.listen)?;
    let metrics_socket = options.metrics_listen.map(listen).transpose()?;

    let named = options.registration.iter().map(|it| &it.instance).filter(|it| !it.is_default());
    let labels = named.map(|it| ("doorward_instance".into(), it.name.clone().into()));
    let mut registry = Registry::with_prefix_and_labels("doorward", labels);
    let mut tasks = Supervisor::new(&mut registry);
    loaded.cluster.iter().for_each(|cluster| cluster.register_metrics(&mut registry));
    let replica =
        loaded.cluster.clone().zip(options.registration).map(|(cluster, registration)| {
            Replica::join(cluster, registration, options.lease_duration, &mut tasks, &mut registry)
        });
    let tls = options.tls.start(options.listen, replica.as_ref(), &mut tasks, &mut registry)?;

    let engine = loaded.serving_engine();
    let (policies, router) = (engine.policies.policies().len(), Arc::new(Router::new(engine)));
    let metrics_address = metrics_socket.as_ref().map(TcpListener::local_addr).transpose()?;
    let metrics_listen = metrics_address.map(display);
    tracing::info!(listen = %socket.local_addr()?, metrics_listen, policies, "listening");
    let errors = PolicyErrors::register(&mut registry);
    errors.files.set(file_errors as i64);
    let guard = replica.as_ref().map(Replica::guard);
    let reviewer = Reviewer::new(Arc::clone(&router), guard, &mut registry);
    let audits =
        options.audit_interval.map(|it| AuditOptions::new(it, reviewer.load(), &mut registry));
    let apply: Apply = match (&replica, Arc::clone(&router)) {
        (Some(it), router) => {
            it.start(&loaded.sources, router, tls.bundle, errors.cluster, audits, &mut tasks)
        }
        (None, router) => Box::new(move |it| {
            router.replace(it.serving_engine(), Default::default(), Default::default())
        }),
    };
    let (paths, errors) = (options.sources, errors.files);
    let reloader = Reloader { paths, last_good: loaded, fingerprint, errors, apply, held };
    tasks.spawn("reloader", reloader, |it| it.run().boxed());

    let lifecycle = Lifecycle::default();
    let webhook = reviewer.spawn(socket, tls.server, lifecycle.clone(), &mut registry);
    if let Some(socket) = metrics_socket {
        // Should this one end, the liveness probe fails and the kubelet restarts the pod.
        tokio::spawn(Operations { registry, lifecycle: lifecycle.clone() }.serve(socket));
    }
    let shut_down = shut_down_on_signal(&lifecycle, options.shutdown_delay, replica.as_ref());
    tokio::select! {
        never = become_ready(&lifecycle, &router, tls.trusted, replica.as_ref()) => match never {},
        ended = try_join(webhook.err_into(), shut_down) => ended.map(drop),
    }
}

async fn become_ready(
    lifecycle: &Lifecycle,
    router: &Router,
    mut trusted: watch::Receiver<bool>,
    replica: Option<&Replica>,
) -> Infallible {
    // No call can arrive before this, so the wait for the end of probation must not begin.
    drop(trusted.wait_for(|trusted| *trusted).await);
    match replica {
        Some(replica) => replica.wait_ready(router).await,
        None => router.warm().await,
    }
    if trusted.wait_for(|trusted| *trusted).await.is_ok() {
        lifecycle.ready();
        tracing::info!("ready");
    }
    std::future::pending().await
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    doorward_server::listen(address).with_context(|| format!("cannot listen on {address}"))
}

/// Ctrl-C comes from a person, who should not have to wait.
async fn shut_down_on_signal(
    lifecycle: &Lifecycle,
    delay: Duration,
    replica: Option<&Replica>,
) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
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
    OptionFuture::from(replica.map(Replica::leave)).await;
    Ok(())
}
