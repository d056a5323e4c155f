//! The certificate that the server presents, which can change while it runs.

use std::sync::Arc;

use doorward_x509::{ServingCertificate, TlsError, provider, strict_certificates};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

/// The TLS settings of new connections. Open ones keep what they began with.
///
/// The default has no certificate yet, and makes handshakes wait for one.
#[derive(Default)]
pub struct Tls(watch::Sender<Settings>);

#[derive(Clone, Default)]
struct Settings {
    certificate: Option<Arc<CertifiedKey>>,
    clients: Option<Arc<dyn ClientCertVerifier>>,
    config: Option<Arc<ServerConfig>>,
}

impl Tls {
    /// Serves this certificate from now on. After an error, the last one stays.
    pub fn present(&self, certificate: &ServingCertificate) -> Result<(), TlsError> {
        let certificate = Arc::new(certificate.parse()?);
        self.change(|settings| settings.certificate = Some(certificate))
    }

    /// Admits only callers whose certificate a CA in `pem` signed.
    pub fn require_clients(&self, pem: &[u8]) -> Result<(), TlsError> {
        let mut roots = RootCertStore::empty();
        strict_certificates(pem)?.into_iter().try_for_each(|root| roots.add(root))?;
        let clients =
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?;
        self.change(|settings| settings.clients = Some(clients))
    }

    fn change(&self, change: impl FnOnce(&mut Settings)) -> Result<(), TlsError> {
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        self.0.send_modify(|settings| {
            change(settings);
            let Some(certificate) = settings.certificate.clone() else { return };
            let clients =
                settings.clients.clone().unwrap_or_else(WebPkiClientVerifier::no_client_auth);
            // A new configuration has a new session cache, so nobody resumes under the old rules.
            let mut config = builder
                .with_client_cert_verifier(clients)
                .with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate)));
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            settings.config = Some(config.into());
        });
        Ok(())
    }

    /// Makes the TLS handshake with a caller.
    pub async fn accept(&self, stream: TcpStream) -> std::io::Result<TlsStream<TcpStream>> {
        let mut settings = self.0.subscribe();
        let config =
            settings.wait_for(|it| it.config.is_some()).await.ok().and_then(|it| it.config.clone());
        TlsAcceptor::from(config.ok_or(std::io::ErrorKind::NotConnected)?).accept(stream).await
    }
}
