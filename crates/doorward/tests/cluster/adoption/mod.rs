//! Bringing a rule into a cluster that already breaks it.

mod exceptions;
mod guide;
mod libraries;
mod reports;
mod tenants;
mod tutorial;

use anyhow::{Context, Result};
use doorward_testbed::{Client, eventually};
use serde_json::Value;

const EXCEPTIONS: &str = "/apis/doorward.dev/v1alpha1/admissionexceptions";
const LIBRARIES: &str = "/apis/doorward.dev/v1alpha1/admissionlibraries";

/// Waits until the object at `path` has this reason for `Ready`, and gives the object.
async fn until_ready(client: &Client, path: &str, reason: &str) -> Result<Value> {
    eventually(&format!("{path} to be {reason}"), || async {
        let object = client.get(path).await?;
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        let has_it = conditions.any(|it| {
            it["type"] == "Ready"
                && it["reason"] == reason
                && it["observedGeneration"] == object["metadata"]["generation"]
        });
        has_it.then(|| object.clone()).with_context(|| format!("{:#}", object["status"]))
    })
    .await
}
