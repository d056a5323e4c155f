//! Calls to the API server. Objects stay untyped, so fields of newer versions survive an update.

use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use doorward_json::Document;
use futures::AsyncReadExt;
use http::{Method, Request, header};
use serde_json::Value;

/// Longer than the canary's timeout, with room for other people's webhooks.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(20);

/// A call that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action}: {message}")]
pub struct ApiError {
    action: String,
    /// The HTTP code, if the API server answered.
    pub(crate) code: Option<u16>,
    pub(crate) message: String,
}

impl ApiError {
    pub(crate) fn new(action: String, error: &kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self { action, code: Some(status.code), message: status.message.clone() };
        }
        let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        Self::unanswered(action, causes.last().unwrap_or(error))
    }

    pub(crate) fn unanswered(action: String, message: impl ToString) -> Self {
        Self { action, code: None, message: message.to_string() }
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    pub(crate) fn is_invalid(&self) -> bool {
        matches!(self.code, Some(400 | 422))
    }
}

/// Whether a write is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Store,
    DryRun,
}

impl Mode {
    fn query(self) -> &'static str {
        match self {
            Self::Store => "?fieldManager=doorward",
            Self::DryRun => "?fieldManager=doorward&dryRun=All",
        }
    }
}

/// Every name in a path here is a DNS subdomain, and so needs no escaping.
#[derive(Clone)]
pub(crate) struct Api(pub(crate) kube::Client);

impl Api {
    pub(crate) async fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.call("read", Method::GET, path, "", &Value::Null).await
    }

    pub(crate) async fn find(&self, path: &str) -> Result<Option<Value>, ApiError> {
        match self.get(path).await {
            Err(error) if error.is_not_found() => Ok(None),
            result => result.map(Some),
        }
    }

    /// Creates the object in `collection`, or replaces the version of it that it names.
    pub(crate) async fn write(
        &self,
        collection: &str,
        object: &Value,
        mode: Mode,
    ) -> Result<Value, ApiError> {
        if text(object, "/metadata/resourceVersion").is_empty() {
            return self.call("create in", Method::POST, collection, mode.query(), object).await;
        }
        let path = format!("{collection}/{}", text(object, "/metadata/name"));
        self.call("update", Method::PUT, &path, mode.query(), object).await
    }

    pub(crate) async fn patch(&self, path: &str, operations: &Value) -> Result<Value, ApiError> {
        self.call("patch", Method::PATCH, path, Mode::Store.query(), operations).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Result<(), ApiError> {
        match self.call("delete", Method::DELETE, path, "", &Value::Null).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    async fn call(
        &self,
        verb: &str,
        method: Method,
        path: &str,
        query: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let action = || format!("{verb} {}", path.split('?').next().unwrap_or(path));
        let content_type = if method == Method::PATCH {
            "application/json-patch+json"
        } else {
            "application/json"
        };
        let request = Request::builder()
            .method(method)
            .uri(format!("{path}{query}"))
            .header(header::CONTENT_TYPE, content_type)
            .body(if body.is_null() { Vec::new() } else { body.to_string().into_bytes() })
            .map_err(|error| ApiError::unanswered(action(), error))?;
        let exchange = async {
            let reply = self.0.request_stream(request).await;
            let mut reply = pin!(reply.map_err(|error| ApiError::new(action(), &error))?);
            let mut body = Vec::new();
            reply.read_to_end(&mut body).await.map_err(|it| ApiError::unanswered(action(), it))?;
            // The API server serves bytes and depths that serde_json's parser refuses.
            Document::parse(&body).map_err(|error| ApiError::unanswered(action(), error))
        };
        let reply = tokio::time::timeout(TIMEOUT, exchange).await;
        let late = |_| ApiError::unanswered(action(), "the API server did not answer in time");
        Ok(reply.map_err(late)??.root().to_value())
    }
}

/// The value at a JSON pointer, or null.
pub(crate) fn at<'v>(value: &'v Value, pointer: &str) -> &'v Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

pub(crate) fn text<'v>(value: &'v Value, pointer: &str) -> &'v str {
    at(value, pointer).as_str().unwrap_or_default()
}

pub(crate) fn items<'v>(value: &'v Value, pointer: &str) -> &'v [Value] {
    at(value, pointer).as_array().map_or(&[], Vec::as_slice)
}

/// Sets the member at a path of keys, making objects on the way.
pub(crate) fn set(value: &mut Value, keys: &[&str], member: Value) {
    let Some((key, rest)) = keys.split_first() else { return *value = member };
    if !value.is_object() {
        *value = Value::Object(serde_json::Map::new());
    }
    if let Some(object) = value.as_object_mut() {
        set(object.entry(*key).or_insert(Value::Null), rest, member);
    }
}
