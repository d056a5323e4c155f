//! The cluster's copy of the policies from files: the versions that every replica had.
//!
//! A replica reads it at its start, if its own files have an error or a lookup, and later if an entry
//! names a policy that they lack.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::{Record, Sources};
use doorward_kube::{Client, Error, Mode, RequestError};
use doorward_plan::{Instance, PolicyId};
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::api::{Api, Live, Result};
use crate::json::{at, set};
use crate::status::FileStatuses;
use crate::{Files, PolicyVersion, Replicas};

/// A stored format: the JSON of a list with the records of each policy, compressed with zlib, since
/// the files may themselves fill a ConfigMap.
const KEY: &str = "policies.json.zlib";
/// The same for the exceptions and libraries in the leader's files, as one list.
const SHARED_KEY: &str = "shared.json.zlib";
/// Whether the copy holds a policy or a version that the leader's files no longer do. Replicas still
/// answer for it, so the chart revokes no permission.
const REMOVING: &str = "doorward.dev/removing";
/// The key of the [`FileStatuses`], as JSON.
const STATUS_KEY: &str = "status.json";
const MAX_BYTES: usize = 64 << 20;

/// How long a replica that can do without the copy waits for it.
pub const STORED_FILES_TIMEOUT: Duration = Duration::from_secs(5);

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
    let agreed = Vec::from_iter(agreed.cloned());
    let (agreed_ids, own_ids) = (ids(&agreed), ids(own));
    let kept = stored.iter().filter(|it| {
        !agreed_ids.contains(it.id())
            && (own_ids.contains(it.id()) || others.any_has(&it.member_key))
    });
    agreed.iter().chain(kept).cloned().collect()
}

pub(crate) fn ids(versions: &[Arc<PolicyVersion>]) -> BTreeSet<&PolicyId> {
    versions.iter().map(|it| it.id()).collect()
}

impl StoredFiles {
    /// Reads the copy, and compiles the policies in it that are not among `known`.
    pub(crate) async fn read(
        api: &impl Api,
        instance: &Instance,
        known: &[Arc<PolicyVersion>],
    ) -> Result<Self> {
        Ok(Self::compile(api, api.get(&path(instance)).await?, known).await)
    }

    async fn compile(api: &impl Api, object: Option<Value>, known: &[Arc<PolicyVersion>]) -> Self {
        let stored = decode(object.as_ref(), KEY).unwrap_or_default();
        let (mut versions, unknown) = recognize(stored, known);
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
        instance: &Instance,
        mut versions: Vec<Arc<PolicyVersion>>,
        own: &Files,
    ) -> Result<()> {
        let shared = &own.shared_records;
        let kept = ids(&own.policies);
        let is_removing = versions.iter().any(|it| !kept.contains(it.id())) || !own.held.is_empty();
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
        let metadata = json!({"name": instance.stored_files(), "labels": instance.labels()});
        let empty = || json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let mut object = self.object.clone().unwrap_or_else(empty);
        set(&mut object, &["metadata", "annotations", REMOVING], is_removing);
        let data = [(KEY, encode(&json!(records))), (SHARED_KEY, encode(&json!(shared)))];
        set(&mut object, &["binaryData"], data.into_iter().collect());
        let object = api.write(&collection(instance), &object, Mode::Store).await?;
        *self = Self { object: Some(object), versions, shared: shared.clone(), read: api.now() };
        Ok(())
    }

    pub(crate) fn statuses(&self) -> FileStatuses {
        self.object.as_ref().map(statuses_in).unwrap_or_default()
    }

    pub(crate) async fn write_statuses(
        &mut self,
        api: &impl Api,
        instance: &Instance,
        statuses: &FileStatuses,
    ) -> Result<()> {
        let outdated = self.object.as_ref().filter(|it| statuses_in(it) != *statuses);
        let Some(mut object) = outdated.cloned() else {
            return Ok(());
        };
        set(&mut object, &["data", STATUS_KEY], json!(statuses).to_string().into());
        self.object = Some(api.write(&collection(instance), &object, Mode::Store).await?);
        Ok(())
    }
}

fn statuses_in(object: &Value) -> FileStatuses {
    let text = at(object, "/data").get(STATUS_KEY).and_then(Value::as_str);
    serde_json::from_str(text.unwrap_or_default()).unwrap_or_default()
}

/// What the leader last said of the policies from files, in whichever installation.
pub(crate) async fn read_file_statuses(
    client: &Client,
    instance: &Instance,
) -> Result<FileStatuses> {
    Ok(client.get_opt(&path(instance)).await?.as_ref().map(statuses_in).unwrap_or_default())
}

/// The stored policies. Those among `known` are not compiled again.
pub async fn read_versions(
    client: &Client,
    instance: &Instance,
    known: &[Arc<PolicyVersion>],
) -> Result<Vec<Arc<PolicyVersion>>> {
    let object = fetch(client, instance, Some(STORED_FILES_TIMEOUT)).await?;
    Ok(StoredFiles::compile(&Live::new(client), object, known).await.versions)
}

/// What the copy holds and `own` does not, or `None` if there is no copy. `limit` is for the read alone.
pub async fn read_sources(
    client: &Client,
    instance: &Instance,
    own: &Sources,
    limit: Option<Duration>,
) -> Result<Option<Sources>> {
    let object = fetch(client, instance, limit).await?;
    let Some(records) = records_beyond(own, object.as_ref()) else { return Ok(None) };
    Ok(Live::new(client).compile(move || restore(&records)).await)
}

/// No time limit may cover compiling too: a replica that is short of CPU might never finish within it.
async fn fetch(
    client: &Client,
    instance: &Instance,
    limit: Option<Duration>,
) -> Result<Option<Value>> {
    let (client, path) = (client.retrying_briefly(), path(instance));
    let Some(limit) = limit else { return client.get_opt(&path).await };
    let too_slow = |_| RequestError {
        action: format!("read {path}"),
        cause: Error::Transport(format!("no answer in {limit:?}")),
    };
    timeout(limit, client.get_opt(&path)).await.map_err(too_slow)?
}

/// Parts the stored policies into those that are among `known`, and the records of the others.
fn recognize(
    stored: Vec<Vec<Record>>,
    known: &[Arc<PolicyVersion>],
) -> (Vec<Arc<PolicyVersion>>, Vec<Vec<Record>>) {
    // Of two with the same records, the first is taken.
    let known: HashMap<_, _> = known.iter().rev().map(|it| (it.records(), it)).collect();
    let (mut versions, mut unknown) = (Vec::new(), Vec::new());
    for records in stored {
        match known.get(&records[..]) {
            Some(version) => versions.push(Arc::clone(version)),
            None => unknown.push(records),
        }
    }
    (versions, unknown)
}

/// The records of each stored policy, exception and library that `own` lacks, or has in another version.
fn records_beyond(own: &Sources, object: Option<&Value>) -> Option<Vec<Record>> {
    let (_, policies) = recognize(decode(object, KEY)?, &PolicyVersion::from_files(own));
    let own_shared: HashSet<Record> = own.shared_records().into_iter().collect();
    let shared = decode(object, SHARED_KEY).into_iter().flatten();
    Some(
        policies
            .into_iter()
            .flatten()
            .chain(shared.filter(|it| !own_shared.contains(it)))
            .collect(),
    )
}

fn path(instance: &Instance) -> String {
    format!("{}/{}", collection(instance), instance.stored_files())
}

fn collection(instance: &Instance) -> String {
    format!("/api/v1/namespaces/{}/configmaps", instance.namespace)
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

#[cfg(test)]
mod tests {
    use doorward_manifest::Manifest;
    use doorward_testbed::fixtures::forbid;

    use super::*;

    fn sources(manifests: &[&Value]) -> Sources {
        let mut sources = Sources::default();
        for &manifest in manifests {
            sources.add(&Manifest::from_value("all.yaml", manifest.clone())).unwrap();
        }
        sources
    }

    #[test]
    fn a_replica_compiles_only_what_its_own_files_lack() {
        let [same, edited, removed] = ["same", "edited", "removed"].map(|it| forbid(it, "Webhook"));
        let library = json!({
            "apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionLibrary", "metadata": {"name": "shared"},
            "spec": {"functions": [{"name": "one", "expression": "1"}]},
        });
        let stored = sources(&[&same, &edited, &removed, &library]);
        let versions = PolicyVersion::from_files(&stored);
        let records = Vec::from_iter(versions.iter().map(|it| it.records()));
        let shared = encode(&json!(stored.shared_records()));
        let object = json!({"binaryData": {KEY: encode(&json!(records)), SHARED_KEY: shared}});
        let beyond = |own: &Sources| {
            let records = records_beyond(own, Some(&object)).unwrap();
            Vec::from_iter(
                records.iter().map(|it| serde_json::from_str::<Value>(&it.manifest).unwrap()),
            )
        };

        assert!(beyond(&stored).is_empty());
        let own = sources(&[&same, &forbid("edited", "Auto")]);
        assert_eq!(beyond(&own), [edited, removed, library]);
    }
}
