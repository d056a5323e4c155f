//! Kubeconfigs that kubectl accepts.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_testbed::{ControlPlane, Webhook};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::examples::{DOORWARD, answer, export, lookup, policy};

struct Rig {
    plane: ControlPlane,
    authority: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

#[tokio::test(flavor = "multi_thread")]
async fn what_kubectl_accepts_works() -> Result<()> {
    let rig = Rig::start().await?;
    let results = [
        a_token_file_ends_in_a_newline(&rig).await,
        a_client_certificate_is_of_version_1(&rig).await,
        the_proxy_speaks_socks5(&rig).await,
        a_plugins_certificate_is_renewed(&rig).await,
    ];
    ensure!(results.iter().all(Result::is_ok), "{results:#?}");
    Ok(())
}

async fn a_token_file_ends_in_a_newline(rig: &Rig) -> Result<()> {
    let mut config = rig.kubeconfig()?;
    let token = config["users"][0]["user"]["token"].as_str().unwrap();
    config["users"][0]["user"] =
        json!({"token": "", "tokenFile": rig.write("token", &format!("{token}\n"))?});
    can_look_up(&rig.serve(&config).await?).await
}

async fn a_client_certificate_is_of_version_1(rig: &Rig) -> Result<()> {
    let (certificate, key) = rig.issue(Duration::from_secs(3600))?;
    let body = BASE64_STANDARD.encode(as_version_1(certificate.der(), rig.authority.key())?);
    let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
    let mut config = rig.kubeconfig()?;
    config["users"][0]["user"] = json!({"client-certificate": rig.write("v1.crt", &pem)?, "client-key": rig.write("v1.key", &key)?});
    can_look_up(&rig.serve(&config).await?).await
}

/// The server's name resolves nowhere, so only the proxy leads to it.
async fn the_proxy_speaks_socks5(rig: &Rig) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut config = rig.kubeconfig()?;
    let cluster = &mut config["clusters"][0]["cluster"];
    cluster["proxy-url"] = format!("socks5://{}", listener.local_addr()?).into();
    (cluster["server"], cluster["tls-server-name"]) =
        ("https://cluster.invalid".into(), "localhost".into());
    let server = rig.plane.address();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay_socks5(client, server));
        }
    });
    can_look_up(&rig.serve(&config).await?).await
}

async fn a_plugins_certificate_is_renewed(rig: &Rig) -> Result<()> {
    const API_VERSION: &str = "client.authentication.k8s.io/v1";
    const SHORT: Duration = Duration::from_secs(8);
    let publish = |lasts: Duration| {
        let (certificate, key) = rig.issue(lasts)?;
        let expires = humantime::format_rfc3339_seconds(SystemTime::now() + lasts).to_string();
        let status = json!({"clientCertificateData": certificate.pem(), "clientKeyData": key, "expirationTimestamp": expires});
        let credential =
            json!({"apiVersion": API_VERSION, "kind": "ExecCredential", "status": status});
        rig.write("credential", &credential.to_string())
    };
    let mut config = rig.kubeconfig()?;
    let exec = json!({"apiVersion": API_VERSION, "command": "cat", "args": [publish(SHORT)?], "interactiveMode": "Never"});
    config["users"][0]["user"] = json!({"exec": exec});
    let expiry = tokio::time::sleep(SHORT + Duration::from_secs(1));
    let webhook = rig.serve(&config).await?;
    publish(Duration::from_secs(3600))?;
    can_look_up(&webhook).await?;
    expiry.await;
    can_look_up(&webhook).await
}

async fn can_look_up(webhook: &Webhook) -> Result<()> {
    let answer = answer(webhook, &export("probe", "")).await?;
    ensure!(answer.0 == 200, "{answer:?}");
    Ok(())
}

impl Rig {
    async fn start() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let (authority, folder) =
            (CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, TempDir::new()?);
        let file = folder.path().join("ca.crt");
        fs::write(&file, authority.pem())?;
        let plane = ControlPlane::builder().flag(format!("--client-ca-file={}", file.display()));
        Ok(Self { plane: plane.start().await?, authority, folder })
    }

    fn write(&self, name: &str, text: &str) -> Result<String> {
        let path = self.folder.path().join(name);
        fs::write(&path, text)?;
        Ok(path.display().to_string())
    }

    fn kubeconfig(&self) -> Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.plane.kubeconfig())?)?)
    }

    /// An administrator's certificate, and its key as PEM.
    fn issue(&self, lasts: Duration) -> Result<(rcgen::Certificate, String)> {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate()?);
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        params.not_after = (SystemTime::now() + lasts).into();
        Ok((params.signed_by(&key, &self.authority)?, key.serialize_pem()))
    }

    /// Serves a policy that reads live, with a `NO_PROXY` that ends in a comma.
    async fn serve(&self, kubeconfig: &Value) -> Result<Webhook> {
        let lookup = lookup("v1", "Namespace", json!({"consistency": "Strong"}));
        let policy = self.write(
            "policy.yaml",
            &policy("probe", lookup, "lookups.l.get('default').hasValue()"),
        )?;
        let kubeconfig = self.write("kubeconfig", &kubeconfig.to_string())?;
        let mut command = Command::new(DOORWARD);
        command.args(["serve", "--policies", &policy, "--kubeconfig", &kubeconfig]);
        command.env("NO_PROXY", "example.com,");
        let webhook = Webhook::spawn(command).await?;
        webhook.ready().await.map(|()| webhook)
    }
}

/// Accepts a request for any name, and connects it to `server`.
async fn relay_socks5(mut client: TcpStream, server: SocketAddr) -> Result<()> {
    client.read_exact(&mut [0; 3]).await?;
    client.write_all(&[5, 0]).await?;
    let mut head = [0; 5];
    client.read_exact(&mut head).await?;
    client.read_exact(&mut vec![0; usize::from(head[4]) + 2]).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await?;
    Ok(())
}

/// The certificate without its version and extensions, signed again.
fn as_version_1(certificate: &[u8], issuer: &KeyPair) -> Result<Vec<u8>> {
    let [signed, algorithm, _] = members(certificate)[..] else {
        anyhow::bail!("not a certificate")
    };
    let signed = element(0x30, &members(signed)[1..7].concat());
    let signature = element(0x03, &[&[0], &*issuer.sign(&signed)?].concat());
    Ok(element(0x30, &[&signed, algorithm, &signature].concat()))
}

/// The lengths of a DER element's header and contents.
fn lengths(der: &[u8]) -> (usize, usize) {
    match der[1] {
        0x81 => (3, der[2].into()),
        0x82 => (4, u16::from_be_bytes([der[2], der[3]]).into()),
        short => (2, short.into()),
    }
}

fn members(sequence: &[u8]) -> Vec<&[u8]> {
    let (mut rest, mut members) = (&sequence[lengths(sequence).0..], Vec::new());
    while !rest.is_empty() {
        let (header, contents) = lengths(rest);
        members.extend(rest.split_off(..header + contents));
    }
    members
}

fn element(tag: u8, contents: &[u8]) -> Vec<u8> {
    let header = match u16::try_from(contents.len()).unwrap().to_be_bytes() {
        [0, short @ ..0x80] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&header, contents].concat()
}
