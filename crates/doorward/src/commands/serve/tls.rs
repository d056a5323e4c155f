//! Where the served certificate comes from, and who may call.

use std::path::PathBuf;
use std::time::Duration;

use doorward_control::certificates::{Timing, TlsFiles};
use doorward_runtime::serve::TlsOptions;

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

impl From<TlsArgs> for TlsOptions {
    fn from(TlsArgs { tls_cert, tls_key, tls_ca: ca, client_ca, ca_overlap }: TlsArgs) -> Self {
        let files =
            tls_cert.zip(tls_key).map(|(certificate, key)| TlsFiles { certificate, key, ca });
        Self { files, client_ca, timing: Timing::with_overlap(ca_overlap) }
    }
}
