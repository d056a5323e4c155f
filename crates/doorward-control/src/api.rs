//! All that the reconciler needs of the world: an API server, and clocks.

use std::collections::HashMap;
use std::time::Instant;

use doorward_kube::{Client, Error, Mode, RequestError};
use doorward_plan::{Instance, TargetCluster};
use doorward_schema::Kind;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use crate::capabilities::{discovery_error, read_capabilities};
use crate::json::text;

pub(crate) type Result<T, E = RequestError> = std::result::Result<T, E>;

/// The methods that [`Client`] has too mean the same here.
pub(crate) trait Api {
    fn now(&self) -> Instant;

    fn timestamp(&self) -> Timestamp;

    async fn get(&self, path: &str) -> Result<Option<Value>>;

    async fn list(&self, collection: &str, labels: &str) -> Result<Vec<Value>>;

    async fn write(&self, collection: &str, object: &Value, mode: Mode) -> Result<Value>;

    async fn patch(&self, path: &str, operations: &Value) -> Result<Value>;

    async fn delete(&self, path: &str) -> Result<()>;

    async fn kinds(&self, api_version: &str) -> Result<Vec<Kind>>;

    /// What the cluster serves. With `drops_conditions`, it was seen to drop `matchConditions`.
    async fn capabilities(
        &self,
        instance: &Instance,
        drops_conditions: bool,
    ) -> Result<TargetCluster>;

    /// Runs the CEL compiler where it blocks no other work. `None` means that it met a bug.
    async fn compile<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T>;
}

/// Whether the API server has refused a write, so that trying it again would not help.
pub(crate) fn is_refusal(error: &Error) -> bool {
    error.is(&[400, 403, 422])
        || is_too_large(error)
        || error.is(&[409]) && error.message().contains("already exists")
}

/// Whether the API server or etcd has refused a write for its size. A dry run does not ask etcd.
pub(crate) fn is_too_large(error: &Error) -> bool {
    let says = |text| error.message().contains(text);
    error.is(&[413])
        || error.is(&[500]) && (says("request is too large") || says("larger than max"))
}

/// A real cluster. A call that was throttled fails at once until its `Retry-After` has passed, so
/// that waiting for it holds back no other.
pub(crate) struct Live {
    client: Client,
    throttled: Mutex<HashMap<String, (Instant, RequestError)>>,
}

impl Live {
    pub(crate) fn new(client: &Client) -> Self {
        Self { client: client.retrying_briefly(), throttled: Mutex::default() }
    }

    async fn unless_throttled<T>(
        &self,
        key: &str,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.throttled.lock().retain(|_, (until, _)| Instant::now() < *until);
        if let Some((_, error)) = self.throttled.lock().get(key) {
            return Err(error.clone());
        }
        call.await.inspect_err(|error| {
            let until = error.cause.retry_after().map(|pause| Instant::now() + pause);
            let entry = until.map(|until| (key.to_owned(), (until, error.clone())));
            self.throttled.lock().extend(entry);
        })
    }
}

impl Api for Live {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn get(&self, path: &str) -> Result<Option<Value>> {
        self.unless_throttled(&format!("read {path}"), self.client.get_opt(path)).await
    }

    async fn list(&self, collection: &str, labels: &str) -> Result<Vec<Value>> {
        let list = self.client.list(collection, labels, usize::MAX);
        self.unless_throttled(&format!("read {collection}"), list).await
    }

    async fn write(&self, collection: &str, object: &Value, mode: Mode) -> Result<Value> {
        let path = format!("{collection}/{}", text(object, "/metadata/name"));
        self.unless_throttled(&path, self.client.write(collection, object, mode)).await
    }

    async fn patch(&self, path: &str, operations: &Value) -> Result<Value> {
        self.unless_throttled(path, self.client.patch(path, operations)).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.unless_throttled(path, self.client.delete(path)).await
    }

    async fn kinds(&self, api_version: &str) -> Result<Vec<Kind>> {
        let kinds = async {
            self.client.kinds(api_version, &[]).await.map_err(discovery_error(api_version))
        };
        self.unless_throttled(&format!("discover {api_version}"), kinds).await
    }

    async fn capabilities(
        &self,
        instance: &Instance,
        drops_conditions: bool,
    ) -> Result<TargetCluster> {
        let capabilities = read_capabilities(&self.client, instance, drops_conditions);
        self.unless_throttled("discover", capabilities).await
    }

    async fn compile<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        tokio::task::spawn_blocking(|| doorward_cel::with_compiler_stack(work)).await.ok()?.ok()
    }
}
