//! Certificate files, through the real binary and without a cluster.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use doorward_testbed::{Authority, Certificate, Process, eventually, free_port, run};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::DOORWARD;

struct Server {
    dir: TempDir,
    port: u16,
}

impl Server {
    fn new(authority: &Authority) -> Result<Self> {
        let server = Self { dir: TempDir::new()?, port: free_port()? };
        let certificate = authority.issue(&["localhost"])?;
        fs::create_dir(server.file("state"))?;
        fs::write(server.file("tls.crt"), certificate.pem)?;
        fs::write(server.file("tls.key"), certificate.key)?;
        Ok(server)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(DOORWARD);
        command.current_dir(&self.dir).args([
            "serve",
            "--state=state",
            "--tls-cert=tls.crt",
            "--tls-key=tls.key",
        ]);
        command.arg(format!("--listen=127.0.0.1:{}", self.port)).args(args);
        command
    }

    /// A whole exchange, since in TLS 1.3 a caller learns of its refusal only after the handshake.
    async fn call(&self, trusting: &Authority, showing: Option<&Certificate>) -> Result<()> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(trusting.pem().as_bytes())?)?;
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, which tests do not need"
        )]
        let config =
            ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(roots);
        let config = match showing {
            Some(Certificate { pem, key }) => config.with_client_auth_cert(
                vec![CertificateDer::from_pem_slice(pem.as_bytes())?],
                PrivateKeyDer::from_pem_slice(key.as_bytes())?,
            )?,
            None => config.with_no_client_auth(),
        };
        let stream = TcpStream::connect(("127.0.0.1", self.port)).await?;
        let mut stream =
            TlsConnector::from(Arc::new(config)).connect("localhost".try_into()?, stream).await?;
        stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await?;
        let mut reply = [0; 8];
        stream.read_exact(&mut reply).await?;
        ensure!(reply == *b"HTTP/1.1");
        Ok(())
    }
}

#[tokio::test]
async fn changed_files_are_served_but_never_half_of_them() -> Result<()> {
    let (old, new) = (Authority::new()?, Authority::new()?);
    let server = Server::new(&old)?;
    let process = Process::spawn(&mut server.command(&[]))?;
    eventually("the first certificate", || server.call(&old, None)).await?;

    let renewed = new.issue(&["localhost"])?;
    fs::write(server.file("tls.crt"), format!("\u{feff}{}", renewed.pem.replace('\n', "\r\n")))?;
    process.wait_for_log("cannot reload the certificate").await?;
    server.call(&old, None).await?;

    fs::write(server.file("tls.key"), &renewed.key)?;
    eventually("the renewed certificate", || server.call(&new, None)).await?;
    assert!(!process.logs().contains(renewed.key.lines().nth(1).unwrap()));
    Ok(())
}

#[tokio::test]
async fn only_callers_of_the_client_ca_are_answered_and_it_can_change() -> Result<()> {
    let (authority, old, new) = (Authority::new()?, Authority::new()?, Authority::new()?);
    let (old_caller, new_caller) = (old.issue(&["caller"])?, new.issue(&["caller"])?);
    let server = Server::new(&authority)?;
    fs::write(server.file("callers.crt"), old.pem())?;
    let process = Process::spawn(&mut server.command(&["--client-ca=callers.crt"]))?;
    eventually("an answer", || server.call(&authority, Some(&old_caller))).await?;

    fs::write(server.file("callers.crt"), "")?;
    process.wait_for_log("cannot reload the client CA").await?;
    server.call(&authority, Some(&old_caller)).await?;
    for stranger in [None, Some(&new_caller)] {
        assert!(server.call(&authority, stranger).await.is_err());
    }

    fs::write(server.file("callers.crt"), new.pem())?;
    eventually("the new CA", || server.call(&authority, Some(&new_caller))).await?;
    assert!(server.call(&authority, Some(&old_caller)).await.is_err());
    Ok(())
}

#[tokio::test]
async fn unusable_files_stop_it_at_the_start_and_are_named() -> Result<()> {
    let authority = Authority::new()?;
    let whole = authority.issue(&["localhost"])?;
    for (file, contents, said) in [
        ("tls.key", whole.key.as_bytes(), "cannot serve tls.crt with tls.key"),
        ("tls.crt", &whole.pem.as_bytes()[..200], "cannot serve tls.crt with tls.key"),
        ("tls.crt", &vec![b'\n'; 2 << 20], "cannot read tls.crt"),
        ("callers.crt", b"rubbish", "cannot check callers against callers.crt"),
    ] {
        let server = Server::new(&authority)?;
        fs::write(server.file("callers.crt"), authority.pem())?;
        fs::write(server.file(file), contents)?;
        let output = run(server.command(&["--client-ca=callers.crt"]), "").await?;
        assert!(output.code == Some(2) && output.stderr.contains(said), "{output}");
    }
    Ok(())
}
