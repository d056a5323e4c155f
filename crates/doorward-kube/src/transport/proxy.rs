//! Chooses the proxy to a cluster, by Go's rules.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use super::ConnectError;

/// The kubeconfig's `proxy-url` always applies. One from the environment does not apply to loopback,
/// nor to what `NO_PROXY` names.
pub(super) fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>, ConnectError> {
    let variable = |name: &str| {
        let mut values = [name, &name.to_lowercase()].map(&environment).into_iter().flatten();
        values.find(|value| !value.is_empty())
    };
    let is_https = server.scheme_str() == Some("https");
    let port = server.port_u16().unwrap_or(if is_https { 443 } else { 80 });
    let inherited = variable(if is_https { "HTTPS_PROXY" } else { "HTTP_PROXY" }).filter(|_| {
        !is_loopback(server)
            && !is_excluded(server, port, &variable("NO_PROXY").unwrap_or_default())
    });
    let Some(url) = proxy_url.or(inherited.as_deref()) else { return Ok(None) };
    let proxy = Matcher::builder().all(url).build().intercept(server);
    match proxy.filter(|it| !matches!(it.uri().scheme_str(), Some("socks4" | "socks4a"))) {
        // The URL may hold a password, so it is not quoted.
        None => Err(ConnectError::Invalid("the proxy is not an http, https or socks5 URL".into())),
        proxy => Ok(proxy),
    }
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// hyper-util matches domains, addresses and ranges, but knows neither ports nor `*.`.
fn is_excluded(server: &Uri, port: u16, no_proxy: &str) -> bool {
    no_proxy.split(',').map(str::trim).any(|entry| {
        let host = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
        let host = host.trim_start_matches('*').trim_matches(['[', ']']);
        entry == "*" || Matcher::builder().all("proxy").no(host).build().intercept(server).is_none()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_to(server: &'static str, proxy_url: Option<&str>, no_proxy: &str) -> Option<String> {
        let environment = |name: &str| match name {
            "https_proxy" => Some("inherited:3128".to_owned()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        let proxy = choose(&Uri::from_static(server), proxy_url, environment).unwrap();
        proxy.map(|it| it.uri().to_string())
    }

    #[test]
    fn no_proxy_is_read_as_in_go() {
        for (server, no_proxy, is_direct) in [
            ("https://api.example.com:6443", "other,example.com,", true),
            ("https://api.example.com:6443", ",, *.example.com", true),
            ("https://api.example.com:6443", "api.example.com:6443", true),
            ("https://api.example.com:6443", "api.example.com:443,<local>,ample.com,", false),
            ("https://10.1.2.3", "10.0.0.0/8", true),
            ("https://10.1.2.3", "*", true),
            ("https://10.1.2.3", "", false),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", true),
            ("https://127.0.0.1:6443", "", true),
        ] {
            let expected = (!is_direct).then_some("http://inherited:3128/");
            assert_eq!(
                proxy_to(server, None, no_proxy).as_deref(),
                expected,
                "{server} {no_proxy}"
            );
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_always_applies() {
        let proxy = proxy_to("https://127.0.0.1", Some("socks5://own:1080"), "*");
        assert_eq!(proxy.as_deref(), Some("socks5://own:1080/"));
    }
}
