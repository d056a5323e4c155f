//! The ledger's calls to the API server.

use std::collections::BTreeMap;
use std::time::Duration;

use doorward_core::KindRef;
use doorward_core::serializable::{Uid, Write};
use doorward_json::Document;
use doorward_kube::{Client, Endpoint, Error, Mode, Objects, reflect_objects};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use super::call::{Call, Reply, Stored};
use super::contents::{Contents, Continuity};
use super::tracker::Probed;

const API_VERSION: &str = "coordination.k8s.io/v1";
/// The annotation that holds the contents, as JSON.
const CONTENTS: &str = "doorward.dev/ledger";
/// Every claim waits for the one call that is under way, so that must not hang on a dead connection.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Lease {
    client: Client,
    namespace: String,
    name: String,
    labels: BTreeMap<String, String>,
    /// Those of the kinds that have been probed.
    endpoints: Mutex<HashMap<KindRef, Endpoint>>,
}

impl Lease {
    pub(super) fn new(
        client: &Client,
        namespace: &str,
        name: &str,
        labels: BTreeMap<String, String>,
    ) -> Self {
        let (client, namespace, name) = (client.clone(), namespace.to_owned(), name.to_owned());
        Self { client, namespace, name, labels, endpoints: Mutex::default() }
    }

    pub(super) fn watch(&self) -> watch::Receiver<Objects> {
        let kind = KindRef::new(API_VERSION, "Lease");
        let endpoint = Endpoint::presumed(&self.client, kind, "leases", Some(&self.name));
        reflect_objects(endpoint.namespaced(&self.namespace))
    }

    pub(super) async fn call(&self, call: Call) -> Reply {
        let leases = &format!("/apis/{API_VERSION}/namespaces/{}/leases", self.namespace);
        let replace = async |it: &Stored, mode| {
            self.client.write(leases, &self.object(&it.contents, Some(it)), mode).await
        };
        let send = async {
            Ok(match &call {
                Call::Read => self.client.get_opt(&format!("{leases}/{}", self.name)).await?,
                Call::Create(it) => {
                    Some(self.client.write(leases, &self.object(it, None), Mode::Store).await?)
                }
                Call::Replace(it) => Some(replace(it, Mode::Store).await?),
                Call::Check(it) => Some(replace(it, Mode::DryRun).await?),
            })
        };
        match timeout(CALL_TIMEOUT, send).await {
            Ok(Ok(object)) => Reply::Stored(object.as_ref().map(stored)),
            Ok(Err::<_, doorward_kube::RequestError>(error)) => match call {
                Call::Replace(_) | Call::Check(_) if error.cause.is(&[404]) => Reply::Conflict,
                _ if error.cause.is(&[409]) => Reply::Conflict,
                _ if error.cause.is(&[403]) => Reply::Forbidden(error.to_string()),
                _ => Reply::Failed(error.cause.to_string()),
            },
            Err(_) => Reply::Failed("the API server did not answer in time".to_owned()),
        }
    }

    /// Without the uid of the one that it `replaces`, a write would bring back a Lease that was deleted.
    fn object(&self, contents: &Contents, replaces: Option<&Stored>) -> Value {
        json!({
            "apiVersion": API_VERSION,
            "kind": "Lease",
            "metadata": {
                "name": self.name,
                "uid": replaces.map(|it| &it.uid),
                "resourceVersion": replaces.map(|it| it.version.to_string()),
                // This clears them, and the API server then does not work them out for each write.
                "managedFields": [{}],
                "labels": self.labels,
                "annotations": {CONTENTS: serde_json::to_string(contents).ok()},
            },
        })
    }

    /// Reads the name of a write's object, live.
    pub(super) async fn probe(&self, write: &Write) -> Result<Probed, Error> {
        let (kind, late) = (write.kind(), Error::Transport("no answer in time".to_owned()));
        let read = async {
            let known = self.endpoints.lock().get(&kind).cloned();
            let as_written = async {
                let endpoint = match known {
                    Some(endpoint) => endpoint,
                    None => Endpoint::discover(&self.client, &kind, true).await?,
                };
                self.probe_at(endpoint, write).await
            };
            match as_written.await {
                // The object outlives the version that it was written in.
                Err(Error::NotServed) => {
                    let endpoint =
                        Endpoint::discover_any_version(&self.client, &kind, true).await?;
                    self.probe_at(endpoint, write).await
                }
                probed => probed,
            }
        };
        let probed = timeout(CALL_TIMEOUT, read).await.unwrap_or(Err(late));
        match probed.inspect_err(|_| drop(self.endpoints.lock().remove(&kind))) {
            Err(Error::NotServed) => Ok(Probed::NotServed),
            probed => probed,
        }
    }

    async fn probe_at(&self, endpoint: Endpoint, write: &Write) -> Result<Probed, Error> {
        self.endpoints.lock().insert(write.kind(), endpoint.clone());
        let (object, version) = endpoint.list_one(&write.namespace, &write.name).await?;
        let identify = |object: Document| {
            let metadata = |key| object.root().text_at(&["metadata", key]);
            (Uid::of(metadata("uid")), metadata("resourceVersion").parse().unwrap_or_default())
        };
        Ok(Probed::Listed {
            object: object.map(identify),
            version: version.parse().unwrap_or_default(),
        })
    }
}

/// Contents that cannot be read count as lost.
pub(super) fn stored(lease: &Value) -> Stored {
    let text = |value: Option<&Value>| value.and_then(Value::as_str).unwrap_or_default().to_owned();
    let version = text(lease.pointer("/metadata/resourceVersion")).parse().unwrap_or_default();
    let contents = lease.pointer("/metadata/annotations").and_then(|it| it.get(CONTENTS)?.as_str());
    let contents = contents.and_then(|it| serde_json::from_str(it).ok());
    Stored {
        uid: text(lease.pointer("/metadata/uid")),
        version,
        contents: contents.unwrap_or_else(|| Contents::new(Continuity::Recovering(version))),
    }
}
