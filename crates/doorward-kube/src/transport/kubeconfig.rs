//! Finds the cluster and the user, as kubectl does.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper_util::client::proxy::matcher::Intercept;
use kube::Config;
use kube::config::{Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{ConnectError, proxy};

pub(super) fn load(
    path: Option<&Path>,
    context: Option<&str>,
) -> Result<(Config, Option<Intercept>), ConnectError> {
    let file = path.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    match file.map_err(ConnectError::from).and_then(|file| select(file, context)) {
        Err(error) if path.is_none() && context.is_none() => match Config::incluster() {
            Ok(config) => Ok((config, None)),
            Err(in_pod) => Err(ConnectError::NoCluster(in_pod, Box::new(error))),
        },
        selected => selected,
    }
}

/// kube's own version of this fails on a `NO_PROXY` that it cannot parse.
fn select(
    file: Kubeconfig,
    context: Option<&str>,
) -> Result<(Config, Option<Intercept>), ConnectError> {
    let name = given(context).or(file.current_context.as_deref());
    let name = name.ok_or(KubeconfigError::CurrentContextNotSet)?;
    let context = file.contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| KubeconfigError::LoadContext(name.to_owned()))?;
    let cluster = file.clusters.into_iter().find(|it| it.name == context.cluster);
    let cluster = cluster.and_then(|it| it.cluster);
    let cluster = cluster.ok_or(KubeconfigError::LoadClusterOfContext(context.cluster))?;
    let user = file.auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());
    let mut user = user.and_then(|it| it.auth_info).unwrap_or_default();
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some((&cluster).try_into()?);
    }

    let roots = cluster.certificate_authority_data.as_deref();
    let roots = data_or_file(roots, cluster.certificate_authority.as_deref())?;
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let server = given(cluster.server.as_deref()).ok_or(KubeconfigError::MissingClusterUrl)?;
    let scheme = if server.contains("://") { "" } else { "https://" };
    let url = format!("{scheme}{server}").parse().map_err(KubeconfigError::ParseClusterUrl)?;
    let variable = |name: &str| std::env::var(name).ok();
    let proxy = proxy::choose(&url, given(cluster.proxy_url.as_deref()), variable)?;

    let mut config = Config::new(url);
    config.root_cert = roots
        .map(|pem| CertificateDer::pem_slice_iter(&pem).flatten().map(|it| it.to_vec()).collect());
    config.accept_invalid_certs = is_insecure;
    config.tls_server_name = given(cluster.tls_server_name.as_deref()).map(str::to_owned);
    config.auth_info = user;
    Ok((config, proxy))
}

/// In a kubeconfig, an empty string is the same as none.
pub(super) fn given(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty())
}

/// Something that a kubeconfig either holds in base64, or names the file of.
pub(super) fn data_or_file(
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, ConnectError> {
    let decode = |data: &str| {
        let invalid = |_| ConnectError::Invalid("a certificate or key is not in base64".into());
        BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).map_err(invalid)
    };
    let read =
        |file| std::fs::read(file).map_err(|error| ConnectError::File(From::from(file), error));
    given(data).map(decode).or_else(|| given(file).map(read)).transpose()
}
