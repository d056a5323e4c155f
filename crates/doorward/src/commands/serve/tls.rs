//! Where the served certificate comes from, and who may call.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use doorward_control::certificates::{self, Audience, Certificates, Files, SharedCa, Timing};
use doorward_server::{ServingCertificate, Tls};
use prometheus_client::registry::Registry;

#[derive(clap::Args)]
#[command(next_help_heading = "Certificates")]
pub struct TlsArgs {
    /// The certificate chain to serve, in PEM; reloaded as it changes. Without it, Doorward makes its own
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// The CA to register as the caBundle [default: ca.crt beside the certificate, else the last of its chain]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,

    /// Answer only callers with a certificate from a CA in this file; reloaded as it changes
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,

    /// How long a replaced CA stays in the caBundle, for every replica to leave it
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    ca_overlap: Duration,
}

impl TlsArgs {
    /// Starts to supply certificates, for as long as the [`Certificates`] are kept.
    /// `registering` is given with a --register-* flag.
    pub fn start(
        &self,
        listen: SocketAddr,
        registering: Option<(SharedCa, Audience)>,
        registry: &mut Registry,
    ) -> Result<(Arc<Tls>, Certificates)> {
        let (tls, timing) = (Arc::new(Tls::default()), Timing::with_overlap(self.ca_overlap));
        if let Some(path) = &self.client_ca {
            tokio::spawn(certificates::follow_client_ca(path.clone(), Arc::clone(&tls))?);
        }
        let supplied = Arc::clone(&tls);
        let certificates = match (self.files(), registering) {
            (Some(files), registering) => {
                let audience = registering.map(|(_, audience)| audience);
                Certificates::from_files(files, audience, timing, supplied, registry)?
            }
            (None, Some((ca, audience))) => {
                Certificates::shared(ca, audience, timing, supplied, registry)
            }
            (None, None) => Certificates::fixed(&self_signed(listen)?, supplied, registry)?,
        };
        Ok((tls, certificates))
    }

    fn files(&self) -> Option<Files> {
        let (certificate, key) = self.tls_cert.clone().zip(self.tls_key.clone())?;
        Some(Files { certificate, key, ca: self.tls_ca.clone() })
    }
}

fn self_signed(listen: SocketAddr) -> Result<ServingCertificate> {
    let names = ["localhost", "127.0.0.1", "::1", &listen.ip().to_string()].map(str::to_owned);
    let made = ServingCertificate::self_signed(names.into())?;
    tracing::info!(certificate = ?String::from_utf8_lossy(&made.chain), "made a self-signed certificate; use it as the caBundle");
    Ok(made)
}
