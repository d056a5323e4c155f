//! Makes the cluster's reports agree with an audit. A report that would not change is not written.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use doorward_json::Json;
use doorward_kube::{Client, Endpoint, Error, Mode, RequestError, api_path, patiently};
use doorward_plan::Instance;
use doorward_schema::Kind;
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use serde_json::Value;

use super::reports::{self, EarlierFailures, ReportApi};
use super::{PAGE_TIMEOUT, Results};

/// What is remembered of the stored reports.
#[derive(Default)]
struct Stored {
    /// The kinds of report that are served, the preferred API's first.
    served: Vec<(ReportApi, Kind)>,
    /// By collection and name.
    reports: BTreeMap<(String, String), StoredReport>,
    failures: BTreeMap<String, EarlierFailures>,
    /// The namespaces whose reports hold a kind that could not be listed now. They are left as they are.
    frozen: BTreeSet<String>,
}

struct StoredReport {
    namespace: String,
    fingerprint: u64,
    resource_version: Value,
}

/// Writes the reports in the first API that is served, and removes all others of the instance's. A write that
/// fails holds back no other, and the first error is returned.
pub(crate) async fn write_reports(
    client: &Client,
    instance: &Instance,
    results: &Results,
    writes: &Counter,
) -> Result<()> {
    let (mut stored, now) =
        (Stored::read(client, &instance.selector(), results).await?, Timestamp::now());
    let mut first_error = None;
    let mut note = |written: Result<(), RequestError>| match written {
        Ok(()) => _ = writes.inc(),
        Err(error) => _ = first_error.get_or_insert(error),
    };
    for (namespace, found) in &results.namespaces {
        let Some((api, collection)) = stored.destination(namespace) else { continue };
        let earlier = stored.failures.remove(&**namespace).unwrap_or_default();
        for report in reports::of_namespace(namespace, found, &earlier, instance, api) {
            let name = report.pointer("/metadata/name").and_then(Value::as_str);
            let key = (collection.clone(), name.unwrap_or_default().to_owned());
            let old = stored.reports.remove(&key);
            if old.as_ref().is_none_or(|it| it.fingerprint != reports::fingerprint(&report)) {
                let version = old.map(|it| it.resource_version);
                note(write(client, &key, reports::with_time(report, now), version).await);
            }
        }
    }
    for ((collection, name), left) in &stored.reports {
        if !stored.frozen.contains(&left.namespace) {
            let path = format!("{collection}/{name}");
            note(patiently(|| client.delete(&path)).await);
        }
    }
    first_error.map_or(Ok(()), |error| Err(error.into()))
}

impl Stored {
    async fn read(client: &Client, selector: &str, results: &Results) -> Result<Self> {
        let mut stored = Self::default();
        for api in ReportApi::ALL {
            let kinds = client.retrying().kinds(api.api_version, &[]).await;
            let mut kinds = kinds.context("cannot discover the reports' API")?;
            kinds.retain(|it| api.kinds.contains(&&*it.kind));
            for kind in kinds {
                let listed = stored.list(client, &kind, selector, results).await;
                listed.with_context(|| format!("cannot list {}", kind.plural))?;
                stored.served.push((api, kind));
            }
        }
        Ok(stored)
    }

    async fn list(
        &mut self,
        client: &Client,
        kind: &Kind,
        selector: &str,
        results: &Results,
    ) -> Result<(), Error> {
        let mut pager = Endpoint::of(client, kind).patient(PAGE_TIMEOUT).pages("", selector);
        while let Some(page) = pager.next().await? {
            for object in page.objects() {
                let object = object?;
                if reports::is_own(&kind.group, object.root()) {
                    self.add(kind, object.root(), results);
                    // A report is large, and this thread answers reviews too.
                    tokio::task::yield_now().await;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, kind: &Kind, object: Json<'_>, results: &Results) {
        let metadata = |key| object.text_at(&["metadata", key]).to_owned();
        let (namespace, report) = (metadata("namespace"), reports::without_time(object.to_value()));
        if reports::kinds(&report).any(|it| results.is_unlisted(&it)) {
            self.frozen.insert(namespace.clone());
        }
        reports::keep_failures(
            &report,
            results,
            self.failures.entry(namespace.clone()).or_default(),
        );
        let key = (collection(kind, &namespace), metadata("name"));
        let (fingerprint, resource_version) =
            (reports::fingerprint(&report), metadata("resourceVersion").into());
        self.reports.insert(key, StoredReport { namespace, fingerprint, resource_version });
    }

    /// The API and the collection for a namespace's reports, unless they are not to be written.
    fn destination(&self, namespace: &str) -> Option<(ReportApi, String)> {
        let (chosen, _) = self.served.first().filter(|_| !self.frozen.contains(namespace))?;
        let is_for_it =
            |(api, kind): &&(ReportApi, Kind)| api == chosen && kind.kind == api.kind(namespace);
        self.served.iter().find(is_for_it).map(|(api, kind)| (*api, collection(kind, namespace)))
    }
}

fn collection(kind: &Kind, namespace: &str) -> String {
    let within = if kind.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
    format!("{}{within}/{}", api_path(&kind.api_version()), kind.plural)
}

async fn write(
    client: &Client,
    (collection, name): &(String, String),
    mut report: Value,
    version: Option<Value>,
) -> Result<(), RequestError> {
    let mut put = async |version: Option<Value>| {
        if let (Some(Value::Object(metadata)), Some(version)) =
            (report.get_mut("metadata"), version)
        {
            metadata.insert("resourceVersion".to_owned(), version);
        }
        patiently(|| client.write(collection, &report, Mode::Store)).await.map(drop)
    };
    match put(version).await {
        // Somebody has edited it, or has taken its label away.
        Err(error) if error.cause.is(&[409]) => {
            let stored = client.get_opt::<Value>(&format!("{collection}/{name}")).await?;
            put(stored.and_then(|it| it.pointer("/metadata/resourceVersion").cloned())).await
        }
        // The namespace is being deleted, and its reports with it.
        Err(error)
            if error.cause.is(&[404]) || error.cause.message().contains("being terminated") =>
        {
            Ok(())
        }
        written => written,
    }
}
