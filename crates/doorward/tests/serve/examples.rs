//! Doorward with the example policies, behind a link that can fail.

use std::fs;

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Identity, Relay, Webhook, creation_review, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const DOORWARD: &str = env!("CARGO_BIN_EXE_doorward");
pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

pub async fn control_plane() -> Result<ControlPlane> {
    let plane = ControlPlane::start().await?;
    plane.apply(&fs::read_to_string(format!("{EXAMPLES}/crds.yaml"))?).await?;
    Ok(plane)
}

pub struct Examples {
    pub webhook: Webhook,
    pub link: Relay,
    policies: TempDir,
}

impl Examples {
    /// Serves the example policies, or else those in `policies`.
    pub async fn start(
        plane: &ControlPlane,
        identity: &Identity<'_>,
        policies: Option<&str>,
        max_staleness: &str,
    ) -> Result<Self> {
        Self::behind((plane, plane.relay()?), identity, policies, max_staleness).await
    }

    /// [`Self::start`] with a link that has been set up.
    pub async fn behind(
        (plane, link): (&ControlPlane, Relay),
        identity: &Identity<'_>,
        policies: Option<&str>,
        max_staleness: &str,
    ) -> Result<Self> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join("policies.yaml"), policies.unwrap_or_default())?;
        let policies = if policies.is_some() {
            folder.path().display().to_string()
        } else {
            format!("{EXAMPLES}/policies")
        };
        let args = ["--policies", &policies, "--max-staleness", max_staleness];
        let webhook = Webhook::behind((plane, &link), identity, DOORWARD, &args).await?;
        webhook.ready().await?;
        Ok(Self { webhook, link, policies: folder })
    }

    pub fn replace_policies(&self, policies: &str) -> Result<()> {
        let new = self.policies.path().join("new.tmp");
        fs::write(&new, policies)?;
        Ok(fs::rename(new, self.policies.path().join("policies.yaml"))?)
    }

    /// The code and message that creating an Export on this slice gets, straight from the webhook.
    pub async fn ask(&self, slice: &str) -> Result<(u64, String)> {
        self.ask_about(&export("probe", slice)).await
    }

    pub async fn ask_about(&self, export: &Value) -> Result<(u64, String)> {
        answer(&self.webhook, export).await
    }

    pub async fn live_reads(&self) -> Result<f64> {
        self.webhook.metric("doorward_live_reads_total", &[]).await
    }

    /// Waits until an Export on this slice is admitted without a live read.
    pub async fn cache_has(&self, slice: &str) -> Result<()> {
        eventually("the cache to have the slice", || async {
            let before = self.live_reads().await?;
            ensure!(
                self.ask(slice).await?.0 == 200 && self.live_reads().await? == before,
                "not from the cache"
            );
            Ok(())
        })
        .await
    }
}

/// The code and message that creating an Export gets.
pub async fn answer(webhook: &Webhook, export: &Value) -> Result<(u64, String)> {
    let response =
        webhook.review("/validate?timeout=3s", &creation_review("exports", export)).await?;
    let status = &response["status"];
    let message = status["message"].as_str().unwrap_or_default().to_owned();
    Ok((status["code"].as_u64().unwrap_or(200), message))
}

pub fn slice(name: &str) -> String {
    json!({"apiVersion": "example.com/v1", "kind": "Slice", "metadata": {"name": name, "namespace": "default"}, "spec": {"clusters": ["east"]}}).to_string()
}

pub fn export(name: &str, slice: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Export", "metadata": {"name": name, "namespace": "default"}, "spec": {"slice": slice}})
}

/// A policy for the Export of its own name.
pub fn policy(name: &str, lookup: Value, expression: &str) -> String {
    let rule = json!({"apiGroups": ["example.com"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["exports"], "resourceNames": [name]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "lookups": [lookup], "validations": [{"expression": expression}]});
    json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": name}, "spec": spec}).to_string()
}

/// A lookup called `l`, with `more` fields.
pub fn lookup(api_version: &str, kind: &str, mut more: Value) -> Value {
    (more["name"], more["apiVersion"], more["kind"]) =
        ("l".into(), api_version.into(), kind.into());
    more
}

/// Stores Slices from `seeded-0` on. With over 500, a denial is confirmed by the cache and not by a list.
pub async fn seed_slices(plane: &ControlPlane, count: usize) -> Result<()> {
    let slices =
        (0..count).map(|number| serde_json::from_str(&slice(&format!("seeded-{number}"))).unwrap());
    plane.seed("slices", slices).await
}
