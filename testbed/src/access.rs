//! Clients and kubeconfig files for a control plane.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use kube::api::PostParams;
use rcgen::KeyPair;
use ring::rand::{self, SystemRandom};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::process::Scratch;
use crate::{Authority, Certificate, ControlPlane, Relay};

/// The ClusterIP at which pods reach the API server.
const SERVICE_IP: &str = "10.96.0.1";

/// Who a kubeconfig speaks as.
#[derive(Debug, Clone, Copy)]
pub enum Identity<'a> {
    /// The user `admin`, of `system:masters`.
    Admin,
    /// A user, by name and groups, whom the admin impersonates.
    User(&'a str, &'a [&'a str]),
    /// An existing service account, by namespace and name, with a token of its own.
    ServiceAccount(&'a str, &'a str),
}

impl ControlPlane {
    /// A new client for the admin, tied to the current runtime. It never retries.
    pub fn client(&self) -> Result<kube::Client> {
        self.credentials.client(self.address())
    }

    /// The admin's kubeconfig file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.api_server(0).kubeconfig()
    }

    /// Writes a kubeconfig file for `identity`.
    pub async fn kubeconfig_for(&self, identity: &Identity<'_>) -> Result<PathBuf> {
        self.new_kubeconfig(self.address(), identity).await
    }

    /// Writes a kubeconfig file for `identity` that leads through `relay`.
    pub async fn kubeconfig_via(&self, relay: &Relay, identity: &Identity<'_>) -> Result<PathBuf> {
        self.new_kubeconfig(relay.address(), identity).await
    }

    /// Writes a kubeconfig file for whoever has this client certificate.
    pub fn kubeconfig_with(&self, certificate: &Certificate) -> Result<PathBuf> {
        let [pem, key] = [&certificate.pem, &certificate.key].map(|it| BASE64_STANDARD.encode(it));
        let user = json!({"client-certificate-data": pem, "client-key-data": key});
        self.credentials.write_kubeconfig(self.address(), &user)
    }

    /// Asks the API server for a service account's token, valid for a day.
    pub async fn token(&self, namespace: &str, account: &str) -> Result<String> {
        let body = json!({"spec": {"expirationSeconds": 86_400}}).to_string().into_bytes();
        let request =
            kube::core::Request::new(format!("/api/v1/namespaces/{namespace}/serviceaccounts"))
                .create_subresource("token", account, &PostParams::default(), body)?;
        let reply: Value = self.client()?.request(request).await?;
        let token = reply.pointer("/status/token").and_then(Value::as_str);
        token.map(str::to_owned).context("the TokenRequest has no token")
    }

    async fn new_kubeconfig(&self, server: SocketAddr, identity: &Identity<'_>) -> Result<PathBuf> {
        let admin_token = &self.credentials.admin_token;
        let user = match *identity {
            Identity::Admin => json!({"token": admin_token}),
            Identity::User(name, groups) => {
                json!({"token": admin_token, "as": name, "as-groups": groups})
            }
            Identity::ServiceAccount(namespace, name) => {
                json!({"token": self.token(namespace, name).await?})
            }
        };
        self.credentials.write_kubeconfig(server, &user)
    }
}

/// The keys that a control plane's API servers share, and the directory that holds them.
#[derive(Debug)]
pub(crate) struct Credentials {
    pub(crate) authority: Authority,
    pub(crate) certificate: Certificate,
    pub(crate) admin_token: String,
    pub(crate) scratch: Scratch,
}

impl Credentials {
    pub(crate) fn new(ip: IpAddr) -> Result<Self> {
        let (scratch, authority) = (Scratch::new()?, Authority::new()?);
        let certificate = authority.issue(&[&ip.to_string(), "localhost", SERVICE_IP])?;
        let (admin_token, signing_key) = (random_token()?, KeyPair::generate()?);
        scratch.write("accounts.key", signing_key.serialize_pem())?;
        scratch.write("accounts.pub", signing_key.public_key_pem())?;
        scratch.write("apiserver.crt", &certificate.pem)?;
        scratch.write("apiserver.key", &certificate.key)?;
        scratch.write("tokens.csv", format!("{admin_token},admin,admin,system:masters\n"))?;
        Ok(Self { authority, certificate, admin_token, scratch })
    }

    pub(crate) fn client(&self, server: SocketAddr) -> Result<kube::Client> {
        let authority = CertificateDer::from_pem_slice(self.authority.pem().as_bytes())?;
        let mut config = kube::Config::new(format!("https://{server}").parse()?);
        config.root_cert = Some(vec![authority.to_vec()]);
        config.auth_info.token = Some(self.admin_token.clone().into());
        config.default_retry = false;
        Ok(config.try_into()?)
    }

    pub(crate) fn write_kubeconfig(&self, server: SocketAddr, user: &Value) -> Result<PathBuf> {
        let cluster = json!({
            "server": format!("https://{server}"),
            "certificate-authority-data": self.authority.bundle(),
        });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "testbed",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": "testbed", "user": user}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed"}}],
        });
        self.scratch.write(&format!("{}.kubeconfig", random_token()?), format!("{kubeconfig:#}"))
    }
}

fn random_token() -> Result<String> {
    let random = rand::generate::<[u8; 18]>(&SystemRandom::new());
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random.map_err(|_| anyhow!("no randomness"))?.expose()))
}
