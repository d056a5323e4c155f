//! The cluster's copy of the policies from files: the versions that every replica had.
//!
//! A replica reads it if its own files have an error, or if an entry names a policy that they lack.

use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::{Record, Sources};
use doorward_kube::{Client, Mode};
use doorward_plan::names::{MANAGED_BY, STORED_FILES};
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use serde_json::{Value, json};

use crate::api::{Api, Live, Result};
use crate::json::{at, set};
use crate::{PolicyVersion, Replicas};

/// A stored format: the JSON of a list with the records of each policy, compressed with zlib, since
/// the files may themselves fill a ConfigMap.
const KEY: &str = "policies.json.zlib";
const MAX_BYTES: usize = 64 << 20;

pub(crate) struct StoredFiles {
    /// `None` if the ConfigMap does not exist.
    object: Option<Value>,
    pub(crate) versions: Vec<Arc<PolicyVersion>>,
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
        let object = api.get(&format!("{}/{STORED_FILES}", collection(namespace))).await?;
        let (mut versions, mut unknown) = (Vec::new(), Vec::new());
        for records in object.iter().filter_map(decode).flatten() {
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
        Ok(Self { object, versions, read: api.now() })
    }

    pub(crate) fn exists(&self) -> bool {
        self.object.is_some()
    }

    /// Makes the copy hold `versions`, unless it does.
    pub(crate) async fn write(
        &mut self,
        api: &impl Api,
        namespace: &str,
        mut versions: Vec<Arc<PolicyVersion>>,
    ) -> Result<()> {
        versions.sort_by(|left, right| left.id().cmp(right.id()));
        self.versions.sort_by(|left, right| left.id().cmp(right.id()));
        let records = Vec::from_iter(versions.iter().map(|it| it.records()));
        if self.exists() && self.versions.iter().map(|it| it.records()).eq(records.iter().copied())
        {
            return Ok(());
        }
        let metadata = json!({"name": STORED_FILES, "labels": {MANAGED_BY.0: MANAGED_BY.1}});
        let empty = || json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let mut object = self.object.clone().unwrap_or_else(empty);
        let compressed = compress_to_vec_zlib(json!(records).to_string().as_bytes(), 6);
        set(&mut object, &["binaryData", KEY], BASE64_STANDARD.encode(compressed).into());
        let object = api.write(&collection(namespace), &object, Mode::Store).await?;
        *self = Self { object: Some(object), versions, read: api.now() };
        Ok(())
    }
}

/// The stored policies. Those among `known` are not compiled again.
pub async fn read_versions(
    client: &Client,
    namespace: &str,
    known: &[Arc<PolicyVersion>],
) -> Result<Vec<Arc<PolicyVersion>>> {
    Ok(StoredFiles::read(&Live::new(client), namespace, known).await?.versions)
}

/// The stored policies with the files that they came from, or `None` if there is no copy.
pub async fn read_sources(client: &Client, namespace: &str) -> Result<Option<Sources>> {
    let api = Live::new(client);
    let object = api.get(&format!("{}/{STORED_FILES}", collection(namespace))).await?;
    let Some(records) = object.as_ref().and_then(decode) else { return Ok(None) };
    Ok(api.compile(move || restore(&records.concat())).await)
}

fn collection(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps")
}

fn decode(object: &Value) -> Option<Vec<Vec<Record>>> {
    let compressed = BASE64_STANDARD.decode(at(object, "/binaryData").get(KEY)?.as_str()?).ok()?;
    serde_json::from_slice(&decompress_to_vec_zlib_with_limit(&compressed, MAX_BYTES).ok()?).ok()
}

fn restore(records: &[Record]) -> Sources {
    let mut sources = Sources::default();
    for error in records.iter().filter_map(|record| sources.restore(record).err()) {
        tracing::warn!(%error, "this release cannot compile a stored policy");
    }
    sources
}
