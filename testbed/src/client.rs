//! Requests to the API server, with every part of the answer kept.

use anyhow::{Result, ensure};
use http_body_util::BodyExt;
use serde_json::Value;

use crate::ControlPlane;

/// A client that never retries.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    /// The user and the group to impersonate.
    identity: Option<[&'static str; 2]>,
}

/// What the API server said to one request.
#[derive(Debug)]
pub struct Answer {
    /// The HTTP code.
    pub code: u16,
    /// The object, or a `Status`.
    pub body: Value,
    /// The `Warning` headers.
    pub warnings: Vec<String>,
}

impl Answer {
    /// The message of a refusal.
    pub fn message(&self) -> &str {
        self.body.get("message").and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether the request succeeded.
    pub fn is_admitted(&self) -> bool {
        self.code < 300
    }

    /// The body, or an error if the request was refused.
    pub fn admitted(self) -> Result<Value> {
        ensure!(self.is_admitted(), "refused with {}: {}", self.code, self.message());
        Ok(self.body)
    }

    /// Fails unless the answer has this code, and `text` in its message.
    pub fn refused(&self, code: u16, text: &str) -> Result<()> {
        let (actual, message) = (self.code, self.message());
        ensure!(
            actual == code && message.contains(text),
            "wanted {code} {text:?}, got {actual} {message:?}"
        );
        Ok(())
    }
}

impl From<kube::Client> for Client {
    fn from(inner: kube::Client) -> Self {
        Self { inner, identity: None }
    }
}

impl Client {
    /// A client with the admin's permissions.
    pub fn new(plane: &ControlPlane) -> Result<Self> {
        plane.client().map(Self::from)
    }

    /// The same permissions under another name.
    pub fn named(&self, user: &'static str) -> Self {
        Self { identity: Some([user, "system:masters"]), ..self.clone() }
    }

    /// A user who has only the permissions that RBAC gives them.
    pub fn ordinary(&self, user: &'static str) -> Self {
        Self { identity: Some([user, "system:authenticated"]), ..self.clone() }
    }

    /// Sends any request. A null body is none.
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

    /// Reads an object or a list, which must exist.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send("GET", path, &Value::Null).await?.admitted()
    }

    /// Creates an object.
    pub async fn post(&self, path: &str, object: &Value) -> Result<Answer> {
        self.send("POST", path, object).await
    }

    /// Sends a merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Answer> {
        self.send("PATCH", path, patch).await
    }

    /// Deletes an object.
    pub async fn delete(&self, path: &str) -> Result<Answer> {
        self.send("DELETE", path, &Value::Null).await
    }

    /// Sends all the requests at once. Each is a method, a path and a body.
    pub async fn race(
        &self,
        requests: impl IntoIterator<Item = (&str, String, Value)>,
    ) -> Result<Vec<Answer>> {
        let send = async |(method, path, body): (&str, String, Value)| {
            self.send(method, &path, &body).await
        };
        futures::future::try_join_all(requests.into_iter().map(send)).await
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
}
