//! From a manifest to the request that applying it would make.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use doorward_cluster::Connection;
use doorward_core::names::is_path_segment;
use doorward_core::{Defaults, KindRef, OfflineRequest, OfflineReview, Operation, Review, User};
use doorward_json::{Document, Packed};
use doorward_lint::{Finding, unknown_object};
use doorward_manifest::{FieldPath, Manifest};
use doorward_schema::Catalog;
use serde_json::{Map, Value};

use crate::{Budget, Loaded, files, stored};

/// What a manifest does not say of its request.
pub struct RequestOptions {
    /// Without one, an object that is stored is updated, and any other is created.
    pub operation: Option<Operation>,
    /// A file of stored objects.
    pub old: Option<PathBuf>,
    /// Whether the cluster's objects count as stored too.
    pub is_live: bool,
    /// Who makes the requests.
    pub user: User,
    /// The namespace of namespaced objects that name none.
    pub namespace: Option<String>,
}

/// Turns manifests into reviews.
pub struct Requests {
    options: RequestOptions,
    stored: HashMap<[String; 4], Packed>,
    catalog: Catalog,
    defaults: Defaults,
    cluster: Option<Arc<Connection>>,
    /// The kinds of the inputs so far.
    seen: HashSet<KindRef>,
    /// A warning for each of those that is not served, until it is taken.
    pub findings: Vec<Finding>,
}

/// Whether an input is a whole AdmissionReview.
pub fn is_review(input: &Manifest) -> bool {
    input.text("/kind") == "AdmissionReview"
        && input.text("/apiVersion").starts_with("admission.k8s.io/")
}

pub(crate) fn kind_of(object: &Manifest) -> KindRef {
    KindRef::new(object.text("/apiVersion"), object.text("/kind"))
}

impl Requests {
    /// Reads the stored objects.
    pub async fn new(options: RequestOptions, loaded: &Loaded) -> Result<Self> {
        let old = options.old.clone();
        let is_update = options.operation.is_none_or(|it| it == Operation::Update);
        ensure!(old.is_none() || is_update, "--old is for an UPDATE");
        let (catalog, defaults) = (loaded.catalog().clone(), loaded.sources.state.defaults);
        let (cluster, (stored, seen, findings)) = (loaded.cluster.clone(), Default::default());
        let mut requests = Self { options, stored, catalog, defaults, cluster, seen, findings };
        let mut budget = Budget::OLD;
        for stored in files::objects(old.as_slice()) {
            let stored = stored?;
            budget.spend(&stored)?;
            let object = Document::from_value(stored.value()).unwrap_or_default();
            requests.stored.insert(requests.identity(&stored), object.pack());
        }
        // A cluster that cannot be reached is bad input, and not a verdict on any object.
        if let Some(cluster) = &requests.cluster {
            let kinds = cluster.client.kinds("v1", &[]).await;
            kinds.context("cannot ask the cluster which kinds it serves")?;
        }
        Ok(requests)
    }

    fn identity(&self, manifest: &Manifest) -> [String; 4] {
        let own = Some(manifest.text("/metadata/namespace")).filter(|it| !it.is_empty());
        let namespace = own.or(self.options.namespace.as_deref()).unwrap_or("default");
        let kind = kind_of(manifest);
        [kind.group(), kind.kind(), namespace, manifest.text("/metadata/name")].map(str::to_owned)
    }

    /// An error in the input is a `Diagnostic`. Any other error is the cluster's.
    pub async fn review(&mut self, input: &Manifest) -> Result<OfflineReview> {
        let invalid =
            |error: &dyn std::fmt::Display| input.error_at(&FieldPath::root(), error.to_string());
        if is_review(input) {
            let document = Document::from_value(input.value()).map_err(|error| invalid(&error))?;
            return Ok(Review::new(document).map_err(|error| invalid(&error))?.into());
        }
        let kind = kind_of(input);
        if self.seen.insert(kind.clone()) {
            if let Some(cluster) = &self.cluster {
                stored::learn_kind(cluster, &kind, &mut self.catalog).await?;
            }
            self.findings.extend(unknown_object(input, &self.catalog));
        }
        let written = input.value().as_object().cloned().unwrap_or_default();
        let (object, stored) = self.with_stored(input, &kind, written).await?;
        let default = if stored.is_some() { Operation::Update } else { Operation::Create };
        let operation = self.options.operation.unwrap_or(default);
        let (object, old_object) = match (operation, stored) {
            (Operation::Delete, stored) => (None, stored.or(Some(object))),
            (Operation::Update, None) => {
                bail!(invalid(&"an UPDATE needs the stored object of this kind and name in --old"))
            }
            (_, stored) => (Some(object), stored),
        };
        let (namespace, user) = (self.options.namespace.clone(), self.options.user.clone());
        let request = OfflineRequest {
            operation,
            namespace,
            user,
            object,
            old_object,
            ..OfflineRequest::default()
        };
        let review =
            request.into_review(&self.catalog, self.defaults).map_err(|error| invalid(&error))?;
        // A chart's CRDs come before its custom resources, and tell their plurals, scope and defaults.
        if input.text("/kind") == "CustomResourceDefinition" {
            drop(self.catalog.add_crd(review.review.request().object));
        }
        Ok(review)
    }

    /// The object that the request carries, and the stored one if there is one.
    async fn with_stored(
        &self,
        input: &Manifest,
        kind: &KindRef,
        written: Map<String, Value>,
    ) -> Result<(Map<String, Value>, Option<Map<String, Value>>)> {
        let identity = self.identity(input);
        if let Some(stored) = self.stored.get(&identity) {
            return Ok((written, serde_json::from_value(stored.unpack().root().to_value()).ok()));
        }
        let [_, _, namespace, name] = &identity;
        let may_be_stored = self.options.is_live
            && !matches!(self.options.operation, Some(Operation::Create | Operation::Connect))
            && is_path_segment(namespace)
            && is_path_segment(name);
        let Some(cluster) = self.cluster.as_ref().filter(|_| may_be_stored) else {
            return Ok((written, None));
        };
        Ok(match stored::read_object(cluster, kind, namespace, name).await? {
            Some(stored) => (stored::applied(&written, &stored, kind), Some(stored)),
            None => (written, None),
        })
    }
}
