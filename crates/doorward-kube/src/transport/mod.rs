//! The connections under a [`Client`](crate::Client). kube's own refuse kubeconfigs that kubectl
//! accepts, renew no certificate, and cannot keep two requests on one connection.

mod connector;
mod credentials;
mod exec;
mod kubeconfig;
mod proxy;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::{Request, Response, StatusCode, Version, header};
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::HttpInfo;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use tower::{BoxError, ServiceBuilder, service_fn};

use self::connector::Connector;
pub(crate) use self::connector::Pool;
use self::credentials::Provider;

/// Why there is no client for a cluster.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ConnectError {
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error("cannot use the kubeconfig: {0}")]
    Invalid(String),
    #[error("cannot read {}: {}", .0.display(), .1)]
    File(PathBuf, std::io::Error),
    #[error("the credential plugin {0:?} failed: {1}")]
    Plugin(String, String),
    #[error("no cluster was found, neither from inside a pod ({0}) nor in a kubeconfig")]
    NoCluster(kube::config::InClusterError, #[source] Box<ConnectError>),
    #[error("cannot make a client for the cluster")]
    Client(#[from] kube::Error),
}

/// Tells apart the connections on which all requests reach one API server. Over HTTP/1.1 there are
/// none, since requests that run at the same time never share one. Nor does one to a proxy count.
pub(crate) type ConnectionId = Option<SocketAddr>;

pub(crate) fn connection_of<B>(response: &Response<B>) -> ConnectionId {
    // kube-apiserver sends neither header.
    let is_proxied =
        [header::SERVER, header::VIA].iter().any(|it| response.headers().contains_key(it));
    let info = response.extensions().get::<HttpInfo>();
    info.filter(|_| response.version() == Version::HTTP_2 && !is_proxied).map(HttpInfo::local_addr)
}

struct Transport {
    credentials: Provider,
    connector: Connector,
    shared: Pool,
}

/// A client for the cluster in `kubeconfig`, or else for the one that kubectl or a pod would find. A
/// request that has a [`Pool`] among its extensions is sent through that.
pub(crate) async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<kube::Client, ConnectError> {
    let (mut config, proxy) = kubeconfig::load(kubeconfig, context)?;
    let impersonation = config.extra_headers_layer()?;
    let user = std::mem::take(&mut config.auth_info);
    let connector = Connector::new(&config, proxy)?;
    // kube is left with passwords and the old auth providers.
    let AuthInfo { username, password, auth_provider, .. } = user.clone();
    config.auth_info = AuthInfo { username, password, auth_provider, ..AuthInfo::default() };
    let credentials = Provider::new(user).await?;
    let transport = Arc::new(Transport { credentials, connector, shared: Pool::default() });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(impersonation)
        .service(service_fn(move |request| Arc::clone(&transport).send(request)));
    Ok(kube::Client::new(service, config.default_namespace))
}

impl Transport {
    async fn send(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, BoxError> {
        let credentials = self.credentials.current().await?;
        if let Some(authorization) = &credentials.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        let pool = request.extensions_mut().remove().unwrap_or_else(|| self.shared.clone());
        let response = pool.send(&self.connector, credentials.identity.as_ref(), request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            credentials.mark_rejected();
        }
        Ok(response)
    }
}
