//! What a [`Client`] sees of Doorward: its registration, its policies' status, and their effect.
#![expect(clippy::indexing_slicing, reason = "indexing a JSON value gives null, and never panics")]

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::fixtures::labelled;
use crate::{Answer, Client, eventually};

/// The path of webhook configurations and Kubernetes' own policies.
pub const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

/// The path of `AdmissionPolicy` objects.
pub const POLICIES: &str = "/apis/doorward.dev/v1alpha1/admissionpolicies";

/// An HTTP code, and a part of the message that goes with it.
pub type Expected<'a> = (u16, &'a str);

/// The object was created.
pub const ADMITTED: Expected<'static> = (201, "");

/// The API server could not call a webhook that fails closed.
pub const UNREACHABLE: Expected<'static> = (500, "failed calling webhook");

impl Client {
    /// Creates a ConfigMap with one label in `default`, as a dry run.
    pub async fn try_config_map(&self, label: &str) -> Result<Answer> {
        self.try_create("default", "configmaps", &labelled("trial", label)).await
    }

    /// The entries of the `mutating` or the `validating` configuration.
    pub async fn webhooks(&self, phase: &str) -> Result<Vec<Value>> {
        let stored =
            self.get(&format!("{ADMISSION}/{phase}webhookconfigurations/doorward")).await?;
        Ok(stored["webhooks"].as_array().cloned().unwrap_or_default())
    }

    /// The validating entries, without the one that checks policies as they are applied.
    pub async fn policy_webhooks(&self) -> Result<Vec<Value>> {
        let mut entries = self.webhooks("validating").await?;
        entries.retain(|it| it["name"] != "lint.doorward.dev");
        Ok(entries)
    }

    /// The names of the ValidatingAdmissionPolicies.
    pub async fn placed(&self) -> Result<Vec<String>> {
        let list = self.get(&format!("{ADMISSION}/validatingadmissionpolicies")).await?;
        let items = list["items"].as_array().context("no list")?.iter();
        items
            .map(|it| it["metadata"]["name"].as_str().map(str::to_owned).context("no name"))
            .collect()
    }

    /// Waits until a condition of the policy's current generation has a reason, and gives its message.
    pub async fn condition(&self, policy: &str, kind: &str, reason: &str) -> Result<String> {
        eventually(&format!("{policy} to have {kind} {reason}"), || async {
            let object = self.get(&format!("{POLICIES}/{policy}")).await?;
            let status = &object["status"];
            let conditions = status["conditions"].as_array().into_iter().flatten();
            let mut current = conditions
                .filter(|it| it["observedGeneration"] == object["metadata"]["generation"]);
            let found = current.find(|it| it["type"] == kind && it["reason"] == reason);
            let message = found.and_then(|it| it["message"].as_str()).map(str::to_owned);
            message.with_context(|| format!("its conditions are {:#}", status["conditions"]))
        })
        .await
    }

    /// Waits until each policy is in force where it should be.
    pub async fn enforced(&self, policies: &[(&str, &str)]) -> Result<()> {
        for (policy, place) in policies {
            self.condition(policy, "Ready", "Enforced").await?;
            let status = &self.get(&format!("{POLICIES}/{policy}")).await?["status"];
            ensure!(status["placement"] == *place, "{policy}: {:#}", status["conditions"]);
        }
        Ok(())
    }

    /// Waits until a ConfigMap with this label gets the `wanted` answer. The API server takes up a change
    /// a moment after it is stored, so the answers of `before` may come first. Any other fails at once.
    pub async fn until(
        &self,
        label: &str,
        wanted: Expected<'_>,
        before: &[Expected<'_>],
    ) -> Result<()> {
        let attempt = || async {
            let answer = self.try_config_map(label).await?;
            let is = |&(code, text): &Expected<'_>| answer.refused(code, text).is_ok();
            let seen = || anyhow!("{label} got {} {:?}", answer.code, answer.message());
            ensure!(is(&wanted) || !before.iter().any(is), seen());
            Ok(if is(&wanted) { Ok(()) } else { Err(seen()) })
        };
        let waited = eventually(&format!("{label} to get {wanted:?}"), attempt).await?;
        waited.with_context(|| format!("on the way from {before:?} to {wanted:?}"))
    }

    /// Waits until a ConfigMap with this label, which was admitted so far, is refused.
    pub async fn until_refused(&self, label: &str, code: u16, text: &str) -> Result<()> {
        self.until(label, (code, text), &[ADMITTED]).await
    }

    /// Waits until a ConfigMap with this label, which a policy denied so far, is admitted.
    pub async fn until_admitted(&self, label: &str) -> Result<()> {
        self.until(label, ADMITTED, &[(422, "")]).await
    }
}
