//! Opens connections to the API server, and pools them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::{Request, Response, Uri, Version};
use hyper::body::Incoming;
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, MaybeHttpsStream,
    ResolveServerName,
};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use parking_lot::Mutex;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::ConnectError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Reaches a host, directly or through a proxy. The stream has TLS only if the proxy asks for it.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

type HttpClient = Client<HttpsConnector<Dialer>, Body>;

pub(super) struct Connector {
    dialer: Dialer,
    tls: ClientConfig,
    server_name: Arc<dyn ResolveServerName + Send + Sync>,
}

impl Connector {
    /// Only the part of `config` that describes the server is used.
    pub(super) fn new(config: &Config, proxy: Option<Intercept>) -> Result<Self, ConnectError> {
        let server_name: Arc<dyn ResolveServerName + Send + Sync> = match &config.tls_server_name {
            Some(name) => {
                let invalid =
                    |_| ConnectError::Invalid("tls-server-name is not a host's name".into());
                Arc::new(FixedServerNameResolver::new(name.clone().try_into().map_err(invalid)?))
            }
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        let tls = config.rustls_client_config()?;
        Ok(Self { dialer: dialer(proxy, &tls), tls, server_name })
    }

    fn client(&self, identity: Option<&Arc<CertifiedKey>>, offers_http2: bool) -> HttpClient {
        let mut tls = self.tls.clone();
        // A resumed session would keep the certificate with which it began.
        tls.resumption = Resumption::default();
        if let Some(identity) = identity {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(Arc::clone(identity)));
        }
        if offers_http2 {
            tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        }
        let https =
            HttpsConnector::new(self.dialer.clone(), tls, false, Arc::clone(&self.server_name));
        Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(https)
    }
}

fn dialer(proxy: Option<Intercept>, tls: &ClientConfig) -> Dialer {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let Some(proxy) = proxy else {
        return Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    };
    let uri = proxy.uri().clone();
    if matches!(uri.scheme_str(), Some("http" | "https")) {
        let tunnel = Tunnel::new(uri, HttpsConnector::from((tcp, tls.clone())));
        let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
        return Dialer::new(tunnel.map_err(BoxError::from));
    }
    let uri = match (uri.host(), uri.port()) {
        (Some(host), None) => format!("socks5://{host}:1080").parse().unwrap_or(uri),
        _ => uri,
    };
    let mut socks = SocksV5::new(uri, tcp);
    if let Some((user, password)) = proxy.raw_auth() {
        socks = socks.with_auth(user.to_owned(), password.to_owned());
    }
    Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
}

/// Connections that are kept between requests. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<PoolState>);

#[derive(Default)]
struct PoolState {
    offers_http2: bool,
    is_multiplexed: AtomicBool,
    open: Mutex<Option<(Option<Arc<CertifiedKey>>, HttpClient)>>,
}

impl Pool {
    /// A pool of one HTTP/2 connection, if the server agrees to that.
    pub(crate) fn multiplexing() -> Self {
        Self(Arc::new(PoolState { offers_http2: true, ..PoolState::default() }))
    }

    /// Whether the last answer came over HTTP/2.
    pub(crate) fn is_multiplexed(&self) -> bool {
        self.0.is_multiplexed.load(Relaxed)
    }

    pub(super) async fn send(
        &self,
        connector: &Connector,
        identity: Option<&Arc<CertifiedKey>>,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, BoxError> {
        let response = {
            let mut open = self.0.open.lock();
            // The API server checks a connection's certificate for each request.
            open.take_if(|(used, _)| {
                used.as_ref().map(|it| &it.cert) != identity.map(|it| &it.cert)
            });
            let new = || (identity.cloned(), connector.client(identity, self.0.offers_http2));
            open.get_or_insert_with(new).1.request(request)
        };
        let response = response.await?;
        self.0.is_multiplexed.store(response.version() == Version::HTTP_2, Relaxed);
        Ok(response)
    }
}
