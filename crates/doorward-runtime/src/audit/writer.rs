//! Makes the cluster's reports agree with an audit. A report that would not change is not written.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use doorward_core::KindRef;
use doorward_kube::{Backoff, Client, Endpoint, Mode, RequestError, api_path};
use doorward_plan::names::MANAGED_BY;
use doorward_schema::Kind;
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use serde_json::Value;

use super::reports::{self, EarlierFailures, ReportApi};
use super::{PAGE_TIMEOUT, Results};

/// How often a write is made while the API server sheds it.
const ATTEMPTS: usize = 5;

/// What is remembered of the stored reports.
#[derive(Default)]
struct Stored {
    /// By collection and name: the namespace, the fingerprint and the `resourceVersion`.
    reports: BTreeMap<(String, String), (String, u64, Value)>,
    failures: BTreeMap<String, EarlierFailures>,
    /// The namespaces whose reports hold a kind that could not be listed now. They are left as they are.
    frozen: BTreeSet<String>,
}

/// Writes the reports in the first API that is served, and removes all others of Doorward's. A write that
/// fails holds back no other, and the first error is returned.
pub(crate) async fn write_reports(
    client: &Client,
    results: &Results,
    writes: &Counter,
) -> Result<()> {
    let (mut stored, mut served) = (Stored::default(), Vec::new());
    for api in ReportApi::ALL {
        let kinds = client
            .retrying()
            .kinds(api.api_version, &[])
            .await
            .context("cannot discover the reports' API")?;
        for kind in kinds.into_iter().filter(|it| api.kinds.contains(&&*it.kind)) {
            stored
                .read(client, &kind, results)
                .await
                .with_context(|| format!("cannot list {}", kind.plural))?;
            served.push((api, kind));
        }
    }
    let (mut first_error, now, none) = (None, Timestamp::now(), EarlierFailures::new());
    let mut note = |written: Result<(), RequestError>| match written {
        Ok(()) => _ = writes.inc(),
        Err(error) => _ = first_error.get_or_insert(error),
    };
    for (name, namespace) in
        results.namespaces.iter().filter(|(name, _)| !stored.frozen.contains(&***name))
    {
        let is_chosen = |(api, kind): &&(ReportApi, Kind)| {
            served.first().is_some_and(|it| it.0 == *api) && kind.kind == api.kind(name)
        };
        let Some((api, kind)) = served.iter().find(is_chosen) else { continue };
        let (collection, earlier) =
            (collection(kind, name), stored.failures.get(&**name).unwrap_or(&none));
        for report in reports::of_namespace(name, namespace, earlier, *api) {
            let name = report
                .pointer("/metadata/name")
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned();
            match stored.reports.remove(&(collection.clone(), name.clone())) {
                Some((_, fingerprint, _)) if fingerprint == reports::fingerprint(&report) => {}
                old => note(
                    write(
                        client,
                        (&collection, &name),
                        reports::with_time(report, now),
                        old.map(|it| it.2),
                    )
                    .await,
                ),
            }
        }
    }
    for ((collection, name), _) in
        stored.reports.iter().filter(|(_, (namespace, ..))| !stored.frozen.contains(namespace))
    {
        let path = format!("{collection}/{name}");
        note(patiently(|| client.delete(&path)).await);
    }
    first_error.map_or(Ok(()), |error| Err(error.into()))
}

impl Stored {
    async fn read(
        &mut self,
        client: &Client,
        kind: &Kind,
        results: &Results,
    ) -> Result<(), doorward_kube::Error> {
        let is_unlisted = |kind: KindRef| {
            results.unlisted.iter().any(|it| {
                it.kind.group() == kind.group() && ["", kind.kind()].contains(&it.kind.kind())
            })
        };
        let selector = format!("{}={}", MANAGED_BY.0, MANAGED_BY.1);
        let mut pager = Endpoint::of(client, kind).patient(PAGE_TIMEOUT).pages("", &selector);
        while let Some(page) = pager.next().await? {
            for object in page.objects() {
                let object = object?;
                if !reports::is_own(&kind.group, object.root()) {
                    continue;
                }
                let metadata = |key| object.root().text_at(&["metadata", key]).to_owned();
                let (namespace, report) =
                    (metadata("namespace"), reports::without_time(object.root().to_value()));
                self.frozen
                    .extend(reports::kinds(&report).any(is_unlisted).then(|| namespace.clone()));
                reports::keep_failures(
                    &report,
                    results,
                    self.failures.entry(namespace.clone()).or_default(),
                );
                let key = (collection(kind, &namespace), metadata("name"));
                self.reports.insert(
                    key,
                    (namespace, reports::fingerprint(&report), metadata("resourceVersion").into()),
                );
                // A report is large, and this thread answers reviews too.
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }
}

fn collection(kind: &Kind, namespace: &str) -> String {
    let within = if kind.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
    format!("{}{within}/{}", api_path(&kind.api_version()), kind.plural)
}

async fn write(
    client: &Client,
    (collection, name): (&str, &str),
    mut report: Value,
    version: Option<Value>,
) -> Result<(), RequestError> {
    let mut put = async |version: Option<Value>| {
        let metadata = report.get_mut("metadata").and_then(Value::as_object_mut);
        metadata
            .into_iter()
            .for_each(|it| it.extend(version.clone().map(|it| ("resourceVersion".to_owned(), it))));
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

/// Makes a call again after its `Retry-After`, while the API server sheds it.
async fn patiently<T, F: Future<Output = Result<T, RequestError>>>(
    call: impl Fn() -> F,
) -> Result<T, RequestError> {
    let mut backoff = Backoff::default();
    for _ in 1..ATTEMPTS {
        match call().await {
            Err(error) if error.cause.is_overload() => {
                tokio::time::sleep(backoff.next(&error.cause)).await
            }
            result => return result,
        }
    }
    call().await
}
