//! The API server's audit log, which shows what no reply does.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Builder, eventually};

/// An audit log of every write and connection, with the object as the API server decoded it.
#[derive(Debug)]
pub struct AuditLog(TempDir);

impl AuditLog {
    /// The header in which a client names its request.
    pub const ID_HEADER: &str = "Audit-ID";

    /// Makes the control plane that `builder` starts keep a log.
    pub fn attach(builder: Builder) -> Result<(Self, Builder)> {
        let dir = TempDir::new()?;
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived", "ResponseStarted"],
            "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Request"}],
        });
        std::fs::write(dir.path().join("policy.json"), policy.to_string())?;
        let builder = builder
            .flag(format!("--audit-policy-file={}", dir.path().join("policy.json").display()))
            .flag(format!("--audit-log-path={}", dir.path().join("log").display()));
        Ok((Self(dir), builder))
    }

    /// Every event so far, the oldest first.
    pub fn all(&self) -> Result<Vec<Value>> {
        let log = std::fs::read_to_string(self.0.path().join("log"))?;
        Ok(log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    /// The annotations of every event so far.
    pub fn annotations(&self) -> Result<Vec<Value>> {
        let events = self.all()?.into_iter();
        Ok(events.filter_map(|mut event| Some(event.get_mut("annotations")?.take())).collect())
    }

    /// The last event of each request with one of these names, in their order.
    pub async fn events(&self, ids: &[String]) -> Result<Vec<Value>> {
        eventually("the audit events", || async {
            let events = self.all()?;
            let named = |id: &String| {
                let event =
                    events.iter().rfind(|event| event.get("auditID").is_some_and(|own| own == id));
                event.cloned().with_context(|| format!("{id} is not logged"))
            };
            ids.iter().map(named).collect()
        })
        .await
    }
}
