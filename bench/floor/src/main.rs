//! The least that a webhook can do: read the body, parse it, and say yes.
//!
//! It has Doorward's allocator, runtime, HTTP and TLS, and the fastest JSON parser that we know of.
//! It takes the flags of `doorward serve`, so that one harness starts both.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sonic_rs::JsonValueTrait;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn flag(name: &str) -> Result<String> {
    std::env::args()
        .skip_while(|argument| argument != name)
        .nth(1)
        .with_context(|| format!("{name} is missing"))
}

#[tokio::main]
async fn main() -> Result<()> {
    #[expect(deprecated, reason = "it is what Doorward uses")]
    let provider = rustls::crypto::ring::default_provider();
    let chain = vec![CertificateDer::from_pem_file(flag("--tls-cert")?)?];
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    let config = config
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(flag("--tls-key")?)?)?;
    let tls = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind(flag("--listen")?).await?;
    let address = listener.local_addr()?;
    println!(r#"{{"message": "listening", "listen": "{address}", "metrics_listen": "{address}"}}"#);
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let handshake = tls.accept(stream);
        tokio::spawn(async move {
            anyhow::Ok(
                http1::Builder::new()
                    .serve_connection(TokioIo::new(handshake.await?), service_fn(allow))
                    .await?,
            )
        });
    }
}

async fn allow(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    ensure!(request.uri().path() == "/validate", "no such path");
    let review: sonic_rs::Value =
        sonic_rs::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let uid = review
        .pointer(["request", "uid"])
        .and_then(|uid| uid.as_str())
        .context("the review has no uid")?;
    let reply = format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":"{uid}","allowed":true}}}}"#
    );
    Ok(Response::builder().header("content-type", "application/json").body(reply.into())?)
}
