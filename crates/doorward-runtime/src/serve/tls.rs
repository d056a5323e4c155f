//! Starts the tasks that keep the server supplied with a certificate and its callers' CA.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use doorward_control::certificates::{
    BundleToRegister, ClientCaReloader, FileReloader, Resolver, Timing, TlsFiles,
};
use doorward_server::Tls;
use doorward_x509::ServingCertificate;
use futures::FutureExt;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use super::{Replica, Supervisor};

/// Where the served certificate comes from, and who may call.
pub struct TlsOptions {
    /// Without them, a replica that registers uses the shared CA, and any other self-signs.
    pub files: Option<TlsFiles>,
    /// The CAs of the callers, if they are checked.
    pub client_ca: Option<PathBuf>,
    /// The waits of a rotation.
    pub timing: Timing,
}

/// The server's TLS, and the channels of its [`Resolver`].
pub(super) struct Started {
    pub(super) server: Arc<Tls>,
    pub(super) bundle: BundleToRegister,
    pub(super) trusted: watch::Receiver<bool>,
}

impl TlsOptions {
    pub(super) fn start(
        self,
        listen: SocketAddr,
        replica: Option<&Replica>,
        tasks: &mut Supervisor,
        registry: &mut Registry,
    ) -> Result<Started> {
        let server = Arc::new(Tls::default());
        if let (Some(path), tls) = (self.client_ca, Arc::clone(&server)) {
            let reloader =
                ClientCaReloader::new(path, Box::new(move |it| tls.require_clients(it)))?;
            tasks.spawn("client-ca", reloader, |it| it.run().boxed());
        }
        let (tls, api_server) = (Arc::clone(&server), replica.map(Replica::api_server));
        let mut resolver =
            Resolver::new(Box::new(move |it| tls.present(it)), api_server, self.timing, registry);
        let (bundle, trusted) = (resolver.bundle_to_register(), resolver.trusted.subscribe());
        match (self.files, replica) {
            (Some(files), _) => {
                let reloader = FileReloader::new(files, resolver)?;
                tasks.spawn("certificates", reloader, |it| it.run().boxed());
            }
            (None, Some(replica)) => {
                let state = (replica.clone(), replica.shared_ca(resolver));
                tasks.spawn("certificates", state, |(it, ca)| it.once_owner(ca.run()).boxed());
            }
            (None, None) => drop(resolver.offer(&self_signed(listen)?)?),
        }
        Ok(Started { server, bundle, trusted })
    }
}

fn self_signed(listen: SocketAddr) -> Result<ServingCertificate> {
    let names = ["localhost", "127.0.0.1", "::1", &listen.ip().to_string()].map(str::to_owned);
    let made = ServingCertificate::self_signed(names.into())?;
    let certificate = String::from_utf8_lossy(&made.chain);
    tracing::info!(?certificate, "made a self-signed certificate; use it as the caBundle");
    Ok(made)
}
