//! Where the API server is told to find Doorward.

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::names::is_subdomain;
use doorward_x509::CaBundle;
use http::Uri;
use serde_json::{Value, json};

use crate::json::text;

/// The address in every entry.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Target {
    Service {
        namespace: String,
        name: String,
        port: u16,
    },
    /// `https://HOST[:PORT]`.
    Url(Uri),
}

impl Target {
    /// Reads `NAMESPACE/NAME[:PORT]`.
    pub fn service(text: &str) -> Result<Self, &'static str> {
        let (path, port) = text.split_once(':').unwrap_or((text, "443"));
        let port = port.parse().ok().filter(|port| *port > 0).ok_or("a port is from 1 to 65535")?;
        let names = path.split_once('/').filter(|(a, b)| is_subdomain(a) && is_subdomain(b));
        let (namespace, name) = names.ok_or("a Service is written NAMESPACE/NAME[:PORT]")?;
        Ok(Self::Service { namespace: namespace.to_owned(), name: name.to_owned(), port })
    }

    /// Reads `https://HOST[:PORT]`.
    pub fn url(text: &str) -> Result<Self, &'static str> {
        let is_bare = |url: &Uri| {
            url.scheme_str() == Some("https")
                && url.path() == "/"
                && !text.contains(['?', '#', '@'])
        };
        let url = text.parse().ok().filter(is_bare);
        url.map(Self::Url).ok_or("a URL is written https://HOST[:PORT], with no path")
    }

    /// The [`host`](Self::host) in an entry's `clientConfig`.
    pub(super) fn host_in(client_config: &Value) -> Option<String> {
        let [namespace, name, url] =
            ["/service/namespace", "/service/name", "/url"].map(|it| text(client_config, it));
        let service = Self::service(&format!("{namespace}/{name}")).ok();
        Some(service.or_else(|| url.parse().ok().map(Self::Url))?.host())
    }

    /// The name that the certificate must have.
    pub fn host(&self) -> String {
        match self {
            Self::Service { namespace, name, .. } => format!("{name}.{namespace}.svc"),
            Self::Url(url) => url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
        }
    }

    pub(super) fn client_config(&self, path: &str, bundle: &CaBundle) -> Value {
        let bundle = BASE64_STANDARD.encode(bundle.to_pem());
        match self {
            Self::Service { namespace, name, port } => json!({
                "service": {"namespace": namespace, "name": name, "port": port, "path": path},
                "caBundle": bundle,
            }),
            Self::Url(url) => {
                let url = format!("{}{path}", url.to_string().trim_end_matches('/'));
                json!({"url": url, "caBundle": bundle})
            }
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Service { namespace, name, port } => {
                write!(formatter, "the Service {namespace}/{name}:{port}")
            }
            Self::Url(url) => url.fmt(formatter),
        }
    }
}
