//! The cluster's copy of the policies from files: the versions that every replica had.
//!
//! A replica reads it if its own files have an error, or if an entry names a policy that they lack.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::{Record, Sources};
use doorward_kube::{Client, Error, Mode, RequestError};
use doorward_plan::names::{MANAGED_BY, STORED_FILES};
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::api::{Api, Live, Result};
use crate::json::{at, set};
use crate::{Files, PolicyVersion, Replicas};

/// A stored format: the JSON of a list with the records of each policy, compressed with zlib, since
/// the files may themselves fill a ConfigMap.
const KEY: &str = "policies.json.zlib";
/// The same for the exceptions and libraries in the leader's files, as one list.
const SHARED_KEY: &str = "shared.json.zlib";
/// Whether the copy holds a policy or a version that the leader's files no longer do. Replicas still
/// answer for it, so the chart revokes no permission.
const REMOVING: &str = "doorward.dev/removing";
const MAX_BYTES: usize = 64 << 20;

pub(crate) struct StoredFiles {
    /// `None` if the ConfigMap does not exist.
    object: Option<Value>,
    pub(crate) versions: Vec<Arc<PolicyVersion>>,
    shared: Vec<Record>,
    /// When it was last read or written.
    pub(crate) read: Instant,
}

/// The policies from files that the leader registers.
///
/// Files reach the replicas at different times, and their versions have no order. So a policy is
/// added, changed or removed only once every serving replica agrees, whichever of them leads.
pub(crate) fn agreed(
    own: &[Arc<PolicyVersion>],
    stored: &[Arc<PolicyVersion>],
    others: &Replicas,
) -> Vec<Arc<PolicyVersion>> {
    let agreed = own.iter().filter(|it| others.lacking(&it.key).is_none());
    let mut agreed = Vec::from_iter(agreed.cloned());
    for version in stored {
        let is_among = |all: &[Arc<PolicyVersion>]| all.iter().any(|it| it.id() == version.id());
        if !is_among(&agreed) && (is_among(own) || others.any_has(&version.member_key)) {
            agreed.push(Arc::clone(version));
        }
    }
    agreed
}

impl StoredFiles {
    /// Reads the copy, and compiles the policies in it that are not among `known`.
    pub(crate) async fn read(
        api: &impl Api,
        namespace: &str,
        known: &[Arc<PolicyVersion>],
    ) -> Result<Self> {
        Ok(Self::compile(api, api.get(&path(namespace)).await?, known).await)
    }

    async fn compile(api: &impl Api, object: Option<Value>, known: &[Arc<PolicyVersion>]) -> Self {
        let (mut versions, mut unknown) = (Vec::new(), Vec::new());
        for records in decode::<Vec<Record>>(object.as_ref(), KEY).into_iter().flatten() {
            match known.iter().find(|it| it.records() == records) {
                Some(version) => versions.push(Arc::clone(version)),
                None => unknown.push(records),
            }
        }
        if !unknown.is_empty() {
            let compile = move || {
                let each = unknown.iter().flat_map(|it| PolicyVersion::from_files(&restore(it)));
                Vec::from_iter(each)
            };
            versions.extend(api.compile(compile).await.into_iter().flatten());
        }
        let shared = decode(object.as_ref(), SHARED_KEY).unwrap_or_default();
        Self { object, versions, shared, read: api.now() }
    }

    pub(crate) fn exists(&self) -> bool {
        self.object.is_some()
    }

    /// Makes the copy hold `versions`, and the exceptions and libraries of the leader's `own` files.
    pub(crate) async fn write(
        &mut self,
        api: &impl Api,
        namespace: &str,
        mut versions: Vec<Arc<PolicyVersion>>,
        own: &Files,
    ) -> Result<()> {
        let shared = &own.shared_records;
        let is_removed =
            |it: &Arc<PolicyVersion>| own.policies.iter().all(|own| own.id() != it.id());
        let is_removing = versions.iter().any(is_removed) || !own.held.is_empty();
        let is_removing = json!(is_removing.to_string());
        versions.sort_by(|left, right| left.id().cmp(right.id()));
        self.versions.sort_by(|left, right| left.id().cmp(right.id()));
        let records = Vec::from_iter(versions.iter().map(|it| it.records()));
        let is_same = self.versions.iter().map(|it| it.records()).eq(records.iter().copied());
        let is_marked =
            |it: &Value| at(it, "/metadata/annotations").get(REMOVING) == Some(&is_removing);
        if self.object.as_ref().is_some_and(is_marked) && is_same && self.shared == *shared {
            return Ok(());
        }
        let metadata = json!({"name": STORED_FILES, "labels": {MANAGED_BY.0: MANAGED_BY.1}});
        let empty = || json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let mut object = self.object.clone().unwrap_or_else(empty);
        set(&mut object, &["metadata", "annotations", REMOVING], is_removing);
        let data = [(KEY, encode(&json!(records))), (SHARED_KEY, encode(&json!(shared)))];
        set(&mut object, &["binaryData"], data.into_iter().collect());
        let object = api.write(&collection(namespace), &object, Mode::Store).await?;
        *self = Self { object: Some(object), versions, shared: shared.clone(), read: api.now() };
        Ok(())
    }
}

/// The stored policies. Those among `known` are not compiled again.
pub async fn read_versions(
    client: &Client,
    namespace: &str,
    known: &[Arc<PolicyVersion>],
    limit: Duration,
) -> Result<Vec<Arc<PolicyVersion>>> {
    let object = fetch(client, namespace, limit).await?;
    Ok(StoredFiles::compile(&Live::new(client), object, known).await.versions)
}

/// The stored policies with the files that they came from, or `None` if there is no copy.
pub async fn read_sources(
    client: &Client,
    namespace: &str,
    limit: Duration,
) -> Result<Option<Sources>> {
    let object = fetch(client, namespace, limit).await?;
    let Some(mut records) = decode::<Vec<Record>>(object.as_ref(), KEY) else { return Ok(None) };
    records.extend(decode(object.as_ref(), SHARED_KEY));
    Ok(Live::new(client).compile(move || restore(&records.concat())).await)
}

/// The time limit is for the read alone. Within one, a replica that is short of CPU might never finish compiling.
async fn fetch(client: &Client, namespace: &str, limit: Duration) -> Result<Option<Value>> {
    let path = path(namespace);
    let too_slow = |_| RequestError {
        action: format!("read {path}"),
        cause: Error::Transport(format!("no answer in {limit:?}")),
    };
    timeout(limit, client.retrying_briefly().get_opt(&path)).await.map_err(too_slow)?
}

fn path(namespace: &str) -> String {
    format!("{}/{STORED_FILES}", collection(namespace))
}

fn collection(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps")
}

fn encode(list: &Value) -> String {
    BASE64_STANDARD.encode(compress_to_vec_zlib(list.to_string().as_bytes(), 6))
}

fn decode<T: DeserializeOwned>(object: Option<&Value>, key: &str) -> Option<Vec<T>> {
    let compressed = BASE64_STANDARD.decode(at(object?, "/binaryData").get(key)?.as_str()?).ok()?;
    serde_json::from_slice(&decompress_to_vec_zlib_with_limit(&compressed, MAX_BYTES).ok()?).ok()
}

fn restore(records: &[Record]) -> Sources {
    let mut sources = Sources::default();
    for error in records.iter().filter_map(|record| sources.restore(record).err()) {
        tracing::warn!(%error, "this release cannot compile a stored policy");
    }
    sources
}
