//! Reads and writes of whole objects, each within a time limit. Every name in a path must be escaped
//! or known to be a DNS subdomain.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use kube::core::ListMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::{JSON, document, successful, within};
use crate::endpoint::escape;
use crate::{Client, Error, RequestError};

/// Longer than the canary's timeout, with room for other people's webhooks.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(20);

const PAGE_OBJECTS: usize = 250;

/// Whether a write is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It is.
    Store,
    /// It is only checked.
    DryRun,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

impl Client {
    /// The object at a path.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, RequestError> {
        let read = async { decode(document(self.stream(path, JSON).await?).await?) };
        timed("read", path, read).await
    }

    /// The object at a path, or `None` if nothing is there.
    pub async fn get_opt<T: DeserializeOwned>(
        &self,
        path: &str,
    ) -> Result<Option<T>, RequestError> {
        let object = self.get(path).await;
        object.or_else(|error| if error.cause.is(&[404]) { Ok(None) } else { Err(error) })
    }

    /// The text at a path, such as `/metrics`.
    pub async fn get_text(&self, path: &str) -> Result<String, RequestError> {
        let body = timed("read", path, self.bytes(path, "*/*")).await?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// The objects with these labels. No further page is asked for once there are `enough`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        collection: &str,
        labels: &str,
        enough: usize,
    ) -> Result<Vec<T>, RequestError> {
        let list = format!("{collection}?labelSelector={}&limit={PAGE_OBJECTS}", escape(labels));
        let (mut objects, mut path) = (Vec::new(), list.clone());
        loop {
            let Page { metadata, items } = self.get(&path).await?;
            objects.extend(items.into_iter().flatten());
            match metadata.continue_.filter(|token| !token.is_empty() && objects.len() < enough) {
                Some(token) => path = format!("{list}&continue={}", escape(&token)),
                None => return Ok(objects),
            }
        }
    }

    /// Creates the object in `collection`, or replaces the version of it that it names.
    pub async fn write(
        &self,
        collection: &str,
        object: &Value,
        mode: Mode,
    ) -> Result<Value, RequestError> {
        let metadata = |key| object.get("metadata")?.get(key)?.as_str();
        let (verb, method, path) = match metadata("resourceVersion").and(metadata("name")) {
            Some(name) => ("update", Method::PUT, format!("{collection}/{name}")),
            None => ("create in", Method::POST, collection.to_owned()),
        };
        let dry_run = if mode == Mode::DryRun { "&dryRun=All" } else { "" };
        self.call(verb, method, &format!("{path}?fieldManager=doorward{dry_run}"), object).await
    }

    /// Sends a JSON Patch.
    pub async fn patch(&self, path: &str, operations: &Value) -> Result<Value, RequestError> {
        let path = format!("{path}?fieldManager=doorward");
        self.call("patch", Method::PATCH, &path, operations).await
    }

    /// Deletes the object at a path, if there is one.
    pub async fn delete(&self, path: &str) -> Result<(), RequestError> {
        match self.call("delete", Method::DELETE, path, &Value::Null).await {
            Err(error) if !error.cause.is(&[404]) => Err(error),
            _ => Ok(()),
        }
    }

    async fn call(
        &self,
        verb: &str,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Value, RequestError> {
        let body = if body.is_null() { Bytes::new() } else { body.to_string().into() };
        let call = async {
            let response = successful(self.send(method, path, JSON, body).await?).await?;
            decode(document(response.into_body()).await?)
        };
        timed(verb, path, call).await
    }
}

pub(crate) fn decode<T: DeserializeOwned>(document: doorward_json::Document) -> Result<T, Error> {
    serde_json::from_value(document.root().to_value()).map_err(Error::decode)
}

async fn timed<T>(
    verb: &str,
    path: &str,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, RequestError> {
    let action = || format!("{verb} {}", path.split('?').next().unwrap_or(path));
    within(TIMEOUT, call).await.map_err(|cause| RequestError { action: action(), cause })
}
