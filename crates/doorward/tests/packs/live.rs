//! A pack behind a real API server, with only the permissions that the chart gives it.

use std::fs;

use anyhow::Result;
use doorward_testbed::{CHART, ControlPlane, Identity, Relay, Webhook};

const HOME: &str = env!("CARGO_MANIFEST_DIR");

/// Installs stand-ins for the pack's CRDs, and the chart's account with the pack's permissions.
pub async fn install(plane: &ControlPlane, pack: &str) -> Result<()> {
    plane.apply(&fs::read_to_string(format!("{HOME}/tests/packs/crds/{pack}.yaml"))?).await?;
    let permissions = [
        "template",
        CHART,
        "--namespace=default",
        &format!("--set=packs.{pack}.enabled=true"),
        "--show-only=templates/rbac.yaml",
        &format!("--show-only=templates/packs/{pack}.yaml"),
    ];
    plane.apply(&plane.helm(&permissions).await?.ok()?).await
}

/// Serves the pack through `link`. It listens, and may not be ready yet.
pub async fn serve(plane: &ControlPlane, link: &Relay, pack: &str) -> Result<Webhook> {
    let account = Identity::ServiceAccount("default", "doorward");
    let args = ["--pack", pack, "--max-staleness=2s"];
    Webhook::behind((plane, link), &account, env!("CARGO_BIN_EXE_doorward"), &args).await
}
