//! Connections from this machine to a webhook. They carry no credentials.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use doorward_telemetry::describe;
use doorward_x509::{CaBundle, provider};
use http::header::{ACCEPT, CONTENT_TYPE, HOST, USER_AGENT};
use http_body_util::Full;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::{Answer, Objects, Session};
use crate::facts::{Dial, PortForward, Seen};
use crate::sample::NAME;
use crate::webhook::{Webhook, authority};

const CONNECT_TIME: Duration = Duration::from_secs(3);
const FORWARD_TIME: Duration = Duration::from_secs(5);
/// As long as the API server waits.
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

pub const UNTRUSTED: &str = "its certificate cannot be verified from here";

/// The result of connecting, and the certificates that the server presented.
pub type Handshake = (Seen<Dial>, Vec<Vec<u8>>);

pub async fn handshake(
    webhook: &Webhook,
    (host, port): (&str, u16),
    objects: Objects,
) -> Handshake {
    match connect(host, port).await {
        Ok(stream) => handshake_on(webhook, stream, objects).await,
        Err(dial) => (Ok(dial), Vec::new()),
    }
}

/// Makes a TLS handshake with a pod through the kubelet, as `kubectl port-forward` would.
pub async fn handshake_forwarded(
    session: &Session<'_>,
    webhook: &Webhook,
    pod: &Pod,
    port: u16,
) -> Result<Handshake, PortForward> {
    let attempt = async {
        let pods =
            kube::Api::<Pod>::namespaced(session.client.kube(), pod.metadata.namespace.as_deref()?);
        let mut forward = pods.portforward(pod.metadata.name.as_deref()?, &[port]).await.ok()?;
        let handshake = handshake_on(webhook, forward.take_stream(port)?, session.objects).await;
        forward.abort();
        Some(handshake).filter(|(_, chain)| !chain.is_empty())
    };
    let outcome = timeout(FORWARD_TIME, attempt).await;
    outcome.map_err(|_| PortForward::TimedOut)?.ok_or(PortForward::Unavailable)
}

/// Opens a connection for one review.
pub async fn open(
    webhook: &Webhook,
    (host, port): (&str, u16),
    objects: Objects,
) -> Seen<TlsStream<TcpStream>> {
    let stream = connect(host, port).await.map_err(|_| "it took no second connection")?;
    let recorder = Arc::new(ChainRecorder { chain: Mutex::default(), objects });
    let stream = start_tls(webhook, stream, Arc::clone(&recorder)).await;
    let stream = stream.map_err(|error| describe(&error))?;
    if objects == Objects::Real && !is_trusted(webhook, &recorder.chain.lock()) {
        return Err(UNTRUSTED.to_owned());
    }
    Ok(stream)
}

/// Whether the webhook's `caBundle` vouches for a chain now.
pub fn is_trusted(webhook: &Webhook, chain: &[Vec<u8>]) -> bool {
    let now = Timestamp::now();
    let verdict = CaBundle::from_pem(&webhook.ca_bundle).inspect(chain, &webhook.host, now);
    verdict.is_some_and(|it| it.holds_at(now))
}

pub async fn post(
    stream: TlsStream<TcpStream>,
    webhook: &Webhook,
    path: &str,
    body: Vec<u8>,
    limit: usize,
) -> Seen<Answer> {
    let request = http::Request::post(path)
        .header(HOST, authority(&webhook.host, webhook.port))
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, "application/json, */*")
        .header(USER_AGENT, NAME)
        .body(Full::new(Bytes::from(body)))
        .map_err(|error| describe(&error))?;
    let handshake = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(|error| describe(&error))?;
    let exchange = async move {
        Answer::read(sender.send_request(request).await.map_err(|e| describe(&e))?, limit).await
    };
    // The connection is driven here, so that it ends when the caller stops waiting.
    tokio::select! {
        answer = exchange => answer,
        answer = async { drop(connection.await); std::future::pending().await } => answer,
    }
}

async fn connect(host: &str, port: u16) -> Result<TcpStream, Dial> {
    let attempt = timeout(CONNECT_TIME, TcpStream::connect((host, port))).await;
    attempt.map_err(|_| Dial::Dropped(CONNECT_TIME))?.map_err(|error| match error.kind() {
        ErrorKind::ConnectionRefused => Dial::Refused(error.to_string()),
        _ => Dial::NoRoute(error.to_string()),
    })
}

async fn handshake_on(
    webhook: &Webhook,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    objects: Objects,
) -> Handshake {
    let recorder = Arc::new(ChainRecorder { chain: Mutex::default(), objects });
    let outcome = timeout(HANDSHAKE_TIME, start_tls(webhook, stream, Arc::clone(&recorder))).await;
    let chain = std::mem::take(&mut *recorder.chain.lock());
    let dial = match outcome {
        Ok(Ok(_)) => Ok(Dial::Open),
        Err(_) => Ok(Dial::Hung),
        Ok(Err(error)) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)) => {
                Ok(Dial::NotTls("its first bytes are not a TLS record".to_owned()))
            }
            _ => Err(format!("the TLS handshake from this machine failed: {error}")),
        },
    };
    (dial, chain)
}

async fn start_tls<S: AsyncRead + AsyncWrite + Unpin>(
    webhook: &Webhook,
    stream: S,
    recorder: Arc<ChainRecorder>,
) -> std::io::Result<TlsStream<S>> {
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(std::io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(recorder)
        .with_no_client_auth();
    let name = ServerName::try_from(webhook.host.clone()).map_err(std::io::Error::other)?;
    TlsConnector::from(Arc::new(config)).connect(name, stream).await
}

/// Records the chain and accepts it, to be verified later by Go's rules. The server must prove that it
/// has the key only if it is to get real objects, since Go takes kinds of key that rustls does not.
#[derive(Debug)]
struct ChainRecorder {
    chain: Mutex<Vec<Vec<u8>>>,
    objects: Objects,
}

impl ServerCertVerifier for ChainRecorder {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        *self.chain.lock() =
            [leaf].into_iter().chain(intermediates).map(|der| der.to_vec()).collect();
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = provider().signature_verification_algorithms;
        match self.objects {
            Objects::MadeUp => Ok(HandshakeSignatureValid::assertion()),
            Objects::Real => verify_tls12_signature(message, leaf, signed, &algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = provider().signature_verification_algorithms;
        match self.objects {
            Objects::MadeUp => Ok(HandshakeSignatureValid::assertion()),
            Objects::Real => verify_tls13_signature(message, leaf, signed, &algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = provider().signature_verification_algorithms.supported_schemes();
        schemes.push(SignatureScheme::ECDSA_NISTP521_SHA512);
        schemes
    }
}
