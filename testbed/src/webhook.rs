//! Calls `doorward serve`, directly or through an API server.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::{Authority, ControlPlane, Identity, Relay, Server, eventually};

/// A [`Server`] with a certificate that the test made, so that it can be called directly.
pub struct Webhook {
    server: Server,
    /// A client that trusts its certificate.
    pub connector: TlsConnector,
    bundle: String,
    _certificates: TempDir,
}

impl std::ops::Deref for Webhook {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Webhook {
    /// Starts `program serve ARGS`, with lookups that go through `link` as `identity`. It listens, and
    /// may not be ready yet.
    pub async fn behind(
        (plane, link): (&ControlPlane, &Relay),
        identity: &Identity<'_>,
        program: &str,
        args: &[&str],
    ) -> Result<Self> {
        let mut command = std::process::Command::new(program);
        command.arg("serve").args(args).arg("--kubeconfig");
        command.arg(plane.kubeconfig_via(link, identity).await?);
        Self::spawn(command).await
    }

    /// Starts `program serve ARGS` on free ports with a certificate, and waits until it is ready.
    pub async fn start(program: impl AsRef<Path>, args: &[&str]) -> Result<Self> {
        let mut command = std::process::Command::new(program.as_ref());
        command.arg("serve").args(args);
        let webhook = Self::spawn(command).await?;
        webhook.ready().await?;
        Ok(webhook)
    }

    /// Like [`start`](Self::start), for a whole command line, and waits only until it listens.
    pub async fn spawn(mut command: std::process::Command) -> Result<Self> {
        let (authority, certificates) = (Authority::new()?, TempDir::new()?);
        let certificate = authority.issue(&["127.0.0.1", "localhost"])?;
        for (flag, name, pem) in
            [("--tls-cert", "tls.crt", certificate.pem), ("--tls-key", "tls.key", certificate.key)]
        {
            fs::write(certificates.path().join(name), pem)?;
            command.arg(flag).arg(certificates.path().join(name));
        }
        fs::write(certificates.path().join("ca.crt"), authority.pem())?;
        Ok(Self {
            server: Server::spawn(command.args(["--listen", "127.0.0.1:0"])).await?,
            connector: authority.connector()?,
            bundle: authority.bundle(),
            _certificates: certificates,
        })
    }

    /// Writes a mutating and a validating configuration called `name`, and waits until the API server
    /// obeys them. `entry` holds the webhooks' `rules`, and any other field to set, such as a selector.
    pub async fn register(&self, plane: &ControlPlane, name: &str, entry: &Value) -> Result<()> {
        for (kind, path) in [("Mutating", "mutate"), ("Validating", "validate")] {
            let webhook = |path: &str, entry: &Value| {
                let mut webhook = json!({
                    "name": format!("{path}.doorward.dev"),
                    "admissionReviewVersions": ["v1"],
                    "sideEffects": "None",
                    "timeoutSeconds": 3,
                    "clientConfig": {"url": format!("https://{}/{path}", self.address), "caBundle": self.bundle},
                });
                webhook.as_object_mut().into_iter().for_each(|webhook| {
                    webhook.extend(entry.as_object().cloned().unwrap_or_default())
                });
                webhook
            };
            // An entry whose path does not exist refuses one labelled object, once it is in force.
            let labels = json!({"probe": format!("{path}-{}", self.address.port())});
            let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["limitranges"]});
            let probe = webhook(
                "probe",
                &json!({"rules": [rule], "objectSelector": {"matchLabels": labels}}),
            );
            let configuration = json!({
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": format!("{kind}WebhookConfiguration"),
                "metadata": {"name": name},
                "webhooks": [webhook(path, entry), probe],
            });
            plane.apply(&configuration.to_string()).await?;
            let object = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "probe", "labels": labels}}).to_string();
            eventually("the configuration to be in force", || async {
                let output = plane
                    .kubectl_with_stdin(
                        &[
                            "create",
                            "--raw=/api/v1/namespaces/default/limitranges?dryRun=All",
                            "-f-",
                        ],
                        &object,
                    )
                    .await?;
                ensure!(output.stderr.contains("probe.doorward.dev"), "{output}");
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    /// A TLS connection to the admission port.
    pub async fn dial(&self) -> Result<TlsStream<TcpStream>> {
        dial(&self.connector, self.address).await
    }

    /// An HTTP/1.1 connection to the admission port.
    pub async fn connect(&self) -> Result<Caller> {
        Caller::over(self.dial().await?).await
    }

    /// Posts an AdmissionReview on a new connection, and returns the `response` in the reply.
    pub async fn review(&self, path: &str, review: &Value) -> Result<Value> {
        self.connect().await?.review(path, review.to_string()).await
    }
}

async fn dial(connector: &TlsConnector, address: SocketAddr) -> Result<TlsStream<TcpStream>> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(connector.connect(address.ip().into(), stream).await?)
}

/// One kept-alive HTTP/1.1 connection.
pub struct Caller {
    sender: SendRequest<Full<Bytes>>,
    pub(crate) token: Option<String>,
}

impl Caller {
    pub(crate) async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Self> {
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self { sender, token: None })
    }

    /// Connects to a server whose certificate leads to `bundle`, which is written as a `caBundle` is.
    pub async fn trusting(bundle: &str, address: SocketAddr) -> Result<Self> {
        let connector = crate::certificates::connector(&BASE64_STANDARD.decode(bundle)?)?;
        Self::over(dial(&connector, address).await?).await
    }

    /// Whether the server has not been seen to close the connection.
    pub fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    /// Sends any request.
    pub async fn send(
        &mut self,
        method: &str,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Result<Response<String>> {
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header("host", "localhost")
            .header("content-type", "application/json");
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        self.sender.ready().await?;
        let (head, body) =
            self.sender.send_request(request.body(Full::new(body.into()))?).await?.into_parts();
        Ok(Response::from_parts(head, String::from_utf8(body.collect().await?.to_bytes().into())?))
    }

    /// Posts an AdmissionReview, and returns the `response` in the reply.
    pub async fn review(&mut self, path: &str, review: impl Into<Bytes>) -> Result<Value> {
        let reply = self.send("POST", path, review).await?;
        ensure!(reply.status().is_success(), "{}: {}", reply.status(), reply.body());
        serde_json::from_str::<Value>(reply.body())?
            .get_mut("response")
            .map(Value::take)
            .context("the reply has no response")
    }
}

/// The AdmissionReview for creating `object`, whose resource has the plural name `resource`.
pub fn creation_review(resource: &str, object: &Value) -> Value {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let (group, version) = text("/apiVersion").split_once('/').unwrap_or(("", text("/apiVersion")));
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "a-uid",
            "kind": {"group": group, "version": version, "kind": text("/kind")},
            "resource": {"group": group, "version": version, "resource": resource},
            "namespace": text("/metadata/namespace"),
            "name": text("/metadata/name"),
            "operation": "CREATE",
            "userInfo": {"username": "tenant", "groups": ["system:authenticated"]},
            "object": object,
        },
    })
}
