//! A pack behind a real API server, with only the rights that the chart gives it.

use std::fs;
use std::process::Command;

use anyhow::Result;
use doorward_testbed::{ControlPlane, Identity, Relay, Webhook};
use http::Request;
use serde_json::Value;

const HOME: &str = env!("CARGO_MANIFEST_DIR");

/// Installs stand-ins for the pack's CRDs, and the chart's account with the pack's rights.
pub async fn install(plane: &ControlPlane, pack: &str) -> Result<()> {
    plane.apply(&fs::read_to_string(format!("{HOME}/tests/packs/crds/{pack}.yaml"))?).await?;
    let rights = [
        "template",
        &format!("{HOME}/../../chart"),
        "--namespace=default",
        &format!("--set=packs.{pack}.enabled=true"),
        "--show-only=templates/rbac.yaml",
        &format!("--show-only=templates/packs/{pack}.yaml"),
    ];
    plane.apply(&plane.helm(&rights).await?.ok()?).await
}

/// Serves the pack through `link`. It listens, and may not be ready yet.
pub async fn serve(plane: &ControlPlane, link: &Relay, pack: &str) -> Result<Webhook> {
    let account = Identity::ServiceAccount("default", "doorward");
    let mut command = Command::new(env!("CARGO_BIN_EXE_doorward"));
    command.args(["serve", "--pack", pack, "--max-staleness=2s", "--kubeconfig"]);
    command.arg(plane.kubeconfig_via(link, &account).await?);
    Webhook::spawn(command).await
}

/// What the API server said to one request, which is never retried.
#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
}

impl Reply {
    pub fn message(&self) -> &str {
        self.body["message"].as_str().unwrap_or_default()
    }
}

pub async fn send(client: &kube::Client, method: &str, path: &str, body: &Value) -> Result<Reply> {
    let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let request = Request::builder().method(method).uri(path).header("content-type", media);
    let response = client.send(request.body(body.to_string().into_bytes().into())?).await?;
    let code = response.status().as_u16();
    Ok(Reply { code, body: serde_json::from_slice(&response.into_body().collect_bytes().await?)? })
}
