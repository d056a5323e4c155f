//! Runs lint, against the kinds in the files or against those that a cluster serves.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use doorward_cluster::Connection;
use doorward_core::cluster::LookupError;
use doorward_core::{BUILT_IN_GROUPS, KindRef, Policy, Written};
use doorward_kube::Discovery;
use doorward_lint::{Finding, Id, Served, kinds_read};
use doorward_manifest::Manifest;
use doorward_schema::Catalog;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::task::spawn_blocking;

use crate::Loaded;

/// An OpenAPI document takes megabytes while it is read.
const CONCURRENT_READS: usize = 2;

/// Reads what lint needs of a cluster.
pub(crate) struct ServedReader {
    cluster: Arc<Connection>,
    /// The built-in kinds whose schemas are read too. Theirs are large, and matter only if a policy has a
    /// field that Kubernetes 1.34 lacks.
    suspected: BTreeSet<KindRef>,
}

impl ServedReader {
    pub(crate) fn new(cluster: Arc<Connection>) -> Self {
        Self { cluster, suspected: BTreeSet::new() }
    }

    /// The cluster's kinds, with those of the CRDs in `files` laid over them. A group whose schemas
    /// cannot be read counts as unavailable.
    pub(crate) async fn read(&self, files: &Catalog, policies: &[Arc<Policy>]) -> Result<Served> {
        let found = self.cluster.client.all_kinds().await;
        let Discovery { kinds, unavailable } =
            found.context("cannot ask the cluster which kinds it serves")?;
        let mut catalog = Catalog::default();
        kinds.into_iter().for_each(|kind| catalog.add_kind(kind, None));
        catalog.add_custom_kinds(files);
        let mut served = Served { is_complete: true, unavailable, ..Served::offline(catalog) };
        // Thousands of tenants' policies have the same rules, which are slow to match against every kind.
        let mut seen = BTreeSet::new();
        let differs = |it: &&Arc<Policy>| {
            let is_plain =
                it.lookups.is_empty() && it.param_kind.is_none() && it.pod_templates.is_none();
            !is_plain || seen.insert(it.constraints.resource_rules.clone())
        };
        let mut wanted: BTreeSet<_> =
            policies.iter().filter(differs).flat_map(|it| kinds_read(it, &served)).collect();
        wanted.retain(|it| !is_built_in(it, &served.catalog) || self.suspected.contains(it));
        wanted.retain(|it| {
            self.suspected.contains(it)
                || served.catalog.schema(it.group(), it.version(), it.kind()).is_none()
        });
        let read = |kind: KindRef| async { (self.cluster.schema(&kind).await, kind) };
        for (schema, kind) in
            stream::iter(wanted).map(read).buffered(CONCURRENT_READS).collect::<Vec<_>>().await
        {
            match schema {
                Ok(schema) => drop(served.published.insert(kind, schema)),
                Err(LookupError::NoSchema) => {}
                Err(_) => served.unavailable.push(kind.api_version().to_owned()),
            }
        }
        Ok(served)
    }

    /// Tells whether a policy's findings call for schemas that have not been read, which now will be.
    pub(crate) fn suspect<'f>(
        &mut self,
        policy: &Policy,
        mut findings: impl Iterator<Item = &'f Finding>,
        served: &Served,
    ) -> bool {
        let known = self.suspected.len();
        if findings.any(|finding| finding.id == Id::UnknownField) {
            let kinds = kinds_read(policy, served).into_iter();
            self.suspected.extend(kinds.filter(|kind| is_built_in(kind, &served.catalog)));
        }
        self.suspected.len() > known
    }
}

fn is_built_in(kind: &KindRef, catalog: &Catalog) -> bool {
    BUILT_IN_GROUPS.contains(kind.group())
        && catalog.schema(kind.group(), kind.version(), kind.kind()).is_some()
}

impl Loaded {
    /// The findings in the policies, bindings and objects. An error is the cluster's.
    pub async fn lint(&self) -> Result<Vec<Finding>> {
        self.lint_only(None).await
    }

    /// Like [`lint`](Self::lint), for some of the manifests or else for all.
    pub(crate) async fn lint_only(&self, manifests: Option<Vec<Manifest>>) -> Result<Vec<Finding>> {
        let is_wanted = move |it: &Manifest| {
            manifests.as_ref().is_none_or(|all| all.iter().any(|of| of.is(it)))
        };
        let mut sources = self.sources.clone();
        sources.state.clear();
        let run = async |served: Served| {
            let (sources, is_wanted) = (sources.clone(), is_wanted.clone());
            anyhow::Ok(
                spawn_blocking(move || {
                    doorward_lint::lint(&sources, &served, Timestamp::now(), is_wanted)
                })
                .await??,
            )
        };
        let written = sources.written().into_iter().filter(|(manifest, _)| is_wanted(manifest));
        let policies: Vec<_> = written
            .filter_map(|(_, it)| if let Written::Policy(it) = it { Some(it.policy) } else { None })
            .collect();
        let Some(cluster) = self.cluster.as_ref().filter(|_| !policies.is_empty()) else {
            return run(Served::offline(sources.state.catalog.clone())).await;
        };
        let mut reader = ServedReader::new(Arc::clone(cluster));
        loop {
            let served = reader.read(&sources.state.catalog, &policies).await?;
            let findings = run(served.clone()).await?;
            let of = |policy: &Policy| {
                findings
                    .iter()
                    .filter(|it| it.policy.as_ref() == Some(&policy.name))
                    .collect::<Vec<_>>()
            };
            if policies.iter().filter(|it| reader.suspect(it, of(it).into_iter(), &served)).count()
                == 0
            {
                return Ok(findings);
            }
        }
    }

    /// The findings above `info`. If the cluster cannot tell its kinds, they go by the built-in ones.
    pub async fn lint_warnings(&self) -> Vec<Finding> {
        let mut findings = match self.lint().await {
            Ok(findings) => findings,
            Err(_) => Self { cluster: None, ..self.clone() }.lint().await.unwrap_or_default(),
        };
        findings.retain(Finding::is_above_info);
        findings
    }
}
