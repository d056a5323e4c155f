//! Requests to the API server, with every part of the answer kept.

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, eventually};
use http_body_util::BodyExt;
use serde_json::{Value, json};

pub const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
pub const POLICIES: &str = "/apis/doorward.dev/v1alpha1/admissionpolicies";

/// A client that never retries.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    /// The user and the group to impersonate.
    identity: Option<[&'static str; 2]>,
}

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn is_admitted(&self) -> bool {
        self.code < 300
    }

    pub fn admitted(self) -> Result<Value> {
        ensure!(self.is_admitted(), "refused with {}: {}", self.code, self.body["message"]);
        Ok(self.body)
    }

    pub fn refused(self, code: u16, text: &str) -> Result<()> {
        let message = self.body["message"].as_str().unwrap_or_default();
        let actual = self.code;
        ensure!(
            actual == code && message.contains(text),
            "wanted {code} {text:?}, got {actual} {message:?}"
        );
        Ok(())
    }
}

impl Client {
    pub fn new(plane: &ControlPlane) -> Result<Self> {
        Ok(Self { inner: plane.client()?, identity: None })
    }

    /// The same rights under another name.
    pub fn named(&self, user: &'static str) -> Self {
        Self { identity: Some([user, "system:masters"]), ..self.clone() }
    }

    /// A user who has only the rights that RBAC gives them.
    pub fn ordinary(&self, user: &'static str) -> Self {
        Self { identity: Some([user, "system:authenticated"]), ..self.clone() }
    }

    pub async fn send(&self, method: &str, path: &str, body: &Value) -> Result<Answer> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.send_bytes(method, path, body).await
    }

    /// A reply that is nested too deeply for serde_json has a null body.
    pub async fn send_bytes(&self, method: &str, path: &str, body: Vec<u8>) -> Result<Answer> {
        let kind =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let mut request =
            http::Request::builder().method(method).uri(path).header("content-type", kind);
        if let Some([user, group]) = self.identity {
            request = request.header("impersonate-user", user).header("impersonate-group", group);
        }
        let (head, body) = self.inner.send(request.body(body.into())?).await?.into_parts();
        let warnings = head.headers.get_all("warning").iter();
        Ok(Answer {
            code: head.status.as_u16(),
            warnings: warnings.map(|it| String::from_utf8_lossy(it.as_bytes()).into()).collect(),
            body: serde_json::from_str(&String::from_utf8_lossy(&body.collect().await?.to_bytes()))
                .unwrap_or_default(),
        })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send("GET", path, &Value::Null).await?.admitted()
    }

    pub async fn post(&self, path: &str, object: &Value) -> Result<Answer> {
        self.send("POST", path, object).await
    }

    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Answer> {
        self.send("PATCH", path, patch).await
    }

    pub async fn delete(&self, path: &str) -> Result<Answer> {
        self.send("DELETE", path, &Value::Null).await
    }

    /// Creates an object of a core resource, as a dry run.
    pub async fn try_create(
        &self,
        namespace: &str,
        resource: &str,
        object: &Value,
    ) -> Result<Answer> {
        self.post(&format!("/api/v1/namespaces/{namespace}/{resource}?dryRun=All"), object).await
    }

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

    /// The names of the ValidatingAdmissionPolicies.
    pub async fn placed(&self) -> Result<Vec<String>> {
        let list = self.get(&format!("{ADMISSION}/validatingadmissionpolicies")).await?;
        let items = list["items"].as_array().unwrap().iter();
        Ok(items.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()).collect())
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
            ensure!(found.is_some(), "its conditions are {:#}", status["conditions"]);
            Ok(found.unwrap()["message"].as_str().unwrap().to_owned())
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

    /// Waits until a ConfigMap with this label is refused so.
    pub async fn until_refused(&self, label: &str, code: u16, text: &str) -> Result<()> {
        let refused = || async { self.try_config_map(label).await?.refused(code, text) };
        eventually(&format!("{label} to be refused"), refused).await
    }

    /// Waits until a ConfigMap with this label is admitted.
    pub async fn until_admitted(&self, label: &str) -> Result<Value> {
        let admitted = || async { self.try_config_map(label).await?.admitted() };
        eventually(&format!("{label} to be admitted"), admitted).await
    }
}

pub fn labelled(name: &str, label: &str) -> Value {
    json!({"metadata": {"name": name, "labels": {label: "yes"}}})
}
