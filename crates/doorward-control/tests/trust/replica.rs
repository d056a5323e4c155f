//! A replica's TLS, and a caller that trusts only what is registered.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorward_control::certificates::{ApiServer, RegisteredBundle, Resolver, Timing};
use doorward_server::Tls;
use doorward_testbed::eventually;
use doorward_x509::CaBundle;
use futures::future::BoxFuture;
use prometheus_client::registry::Registry;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, watch};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use crate::until;

pub const HOST: &str = "doorward.doorward.svc";

pub const QUICK: Timing = Timing {
    poll: Duration::from_millis(50),
    settle: Duration::from_millis(150),
    overlap: Duration::from_millis(300),
};

/// Long enough for a step that must not be taken to have been taken.
pub async fn dawdle() {
    tokio::time::sleep((QUICK.settle + QUICK.overlap) * 2).await;
}

pub struct Replica {
    pub trusted: watch::Receiver<bool>,
    bundle: watch::Receiver<Option<CaBundle>>,
    registry: Registry,
    address: SocketAddr,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Replica {
    pub async fn start(
        registration: &Registration,
        timing: Timing,
        supply: impl FnOnce(Resolver) -> Result<BoxFuture<'static, ()>>,
    ) -> Result<Self> {
        let (tls, mut registry) = (Arc::new(Tls::default()), Registry::default());
        let served = Arc::clone(&tls);
        let resolver = Resolver::new(
            Box::new(move |it| served.present(it)),
            Some(registration.api_server()),
            timing,
            &mut registry,
        );
        let (bundle, trusted) = (resolver.bundle.subscribe(), resolver.trusted.subscribe());
        let certificates = tokio::spawn(supply(resolver)?);
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let server = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                drop(tls.accept(stream).await);
            }
        });
        Ok(Self {
            trusted,
            bundle,
            registry,
            address,
            _tasks: [server, certificates].map(AbortOnDropHandle::new),
        })
    }

    /// Waits until it asks for a bundle of so many CAs.
    pub async fn bundle_of(&self, count: usize) -> Result<CaBundle> {
        let has_count =
            |bundle: &Option<CaBundle>| bundle.as_ref().is_some_and(|b| b.len() == count);
        until("a bundle", &self.bundle, has_count).await?.context("no bundle")
    }

    pub async fn serves_under(&self, bundle: &CaBundle) -> Result<()> {
        eventually("a certificate under the CA", || handshake(self.address, bundle)).await
    }

    pub async fn is_under(&self, bundle: &CaBundle) -> bool {
        handshake(self.address, bundle).await.is_ok()
    }

    pub async fn reports_an_error(&self) -> Result<()> {
        eventually("an error to be counted", || async {
            let mut metrics = String::new();
            prometheus_client::encoding::text::encode(&mut metrics, &self.registry)?;
            let count =
                metrics.lines().find_map(|line| line.strip_prefix("certificate_errors_total "));
            ensure!(count.is_some_and(|count| count != "0"), "{metrics}");
            Ok(())
        })
        .await
    }
}

/// Stands for the webhook configurations, so that a test decides when a bundle is in them.
#[derive(Clone, Default)]
pub struct Registration {
    registered: watch::Sender<RegisteredBundle>,
    /// Held during a call, so that each is judged by one bundle.
    bundle: Arc<Mutex<CaBundle>>,
}

impl Registration {
    pub fn api_server(&self) -> ApiServer {
        let other_hosts = watch::Sender::default().subscribe();
        ApiServer { host: HOST.to_owned(), other_hosts, registered: self.registered.subscribe() }
    }

    pub async fn set(&self, bundle: &CaBundle) {
        *self.bundle.lock().await = bundle.clone();
        self.registered.send_replace(RegisteredBundle::Bundle(bundle.clone()));
    }

    /// Runs a scenario while calling the replica, each time on a new connection. No call may fail.
    pub async fn calling(
        &self,
        replica: &Replica,
        scenario: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let call = async || handshake(replica.address, &*self.bundle.lock().await).await;
        let calls = async {
            loop {
                call().await?;
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            failure = calls => failure,
            result = scenario => result,
        }?;
        call().await
    }
}

async fn handshake(address: SocketAddr, bundle: &CaBundle) -> Result<()> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&bundle.to_pem()).flatten());
    let config = ClientConfig::builder_with_provider(doorward_x509::provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let stream = TcpStream::connect(address).await?;
    TlsConnector::from(Arc::new(config)).connect(HOST.try_into()?, stream).await?;
    Ok(())
}
