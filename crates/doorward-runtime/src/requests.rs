//! From a manifest to the request that applying it would make.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use doorward_core::{OfflineRequest, Operation, Review, User};
use doorward_json::Document;
use doorward_kube::Client;
use doorward_manifest::{FieldPath, Manifest};
use doorward_schema::Catalog;

use crate::{Loaded, files};

/// What a manifest does not say of its request.
pub struct RequestOptions {
    /// Without one, an object that is in `old` is updated, and any other is created.
    pub operation: Option<Operation>,
    /// The stored objects.
    pub old: Option<PathBuf>,
    /// Who makes the requests.
    pub user: User,
    /// The namespace of namespaced objects that name none.
    pub namespace: Option<String>,
}

/// Turns manifests into reviews.
pub struct Requests {
    options: RequestOptions,
    stored: HashMap<[String; 3], Manifest>,
    catalog: Catalog,
    client: Option<Client>,
    /// The API versions for which discovery has been read.
    discovered: HashSet<String>,
}

/// Whether an input is a whole AdmissionReview.
pub fn is_review(input: &Manifest) -> bool {
    input.text("/kind") == "AdmissionReview"
        && input.text("/apiVersion").starts_with("admission.k8s.io/")
}

impl Requests {
    /// Reads the stored objects.
    pub async fn new(options: RequestOptions, loaded: &Loaded) -> Result<Self> {
        let old = options.old.clone();
        let is_update = options.operation.is_none_or(|it| it == Operation::Update);
        ensure!(old.is_none() || is_update, "--old is for an UPDATE");
        let catalog = loaded.sources.state.catalog().clone();
        let client = loaded.cluster.as_ref().map(|cluster| cluster.client.clone());
        let (stored, discovered) = Default::default();
        let mut requests = Self { options, stored, catalog, client, discovered };
        for stored in files::objects(old.as_slice()) {
            let stored = stored?;
            requests.stored.insert(requests.identity(&stored), stored);
        }
        // A cluster that cannot be reached is bad input, and not a verdict on any object.
        requests.discover("v1").await?;
        Ok(requests)
    }

    fn identity(&self, manifest: &Manifest) -> [String; 3] {
        let own = Some(manifest.text("/metadata/namespace")).filter(|it| !it.is_empty());
        let namespace = own.or(self.options.namespace.as_deref()).unwrap_or("default");
        [manifest.text("/kind"), namespace, manifest.text("/metadata/name")].map(str::to_owned)
    }

    async fn discover(&mut self, api_version: &str) -> Result<()> {
        if let Some(client) = &self.client
            && self.discovered.insert(api_version.to_owned())
        {
            let discovery = client.discover(api_version, &mut self.catalog).await;
            discovery.context("cannot ask the cluster which kinds it serves")?;
        }
        Ok(())
    }

    /// An error in the input is a `Diagnostic`. Any other error is the cluster's.
    pub async fn review(&mut self, input: &Manifest) -> Result<Review> {
        let invalid =
            |error: &dyn std::fmt::Display| input.error_at(&FieldPath::root(), error.to_string());
        if is_review(input) {
            let document = Document::from_value(input.value()).map_err(|error| invalid(&error))?;
            return Ok(Review::new(document).map_err(|error| invalid(&error))?);
        }
        self.discover(input.text("/apiVersion")).await?;
        let stored = self.stored.get(&self.identity(input));
        let default = if stored.is_some() { Operation::Update } else { Operation::Create };
        let operation = self.options.operation.unwrap_or(default);
        let (object, old_object) = match (operation, stored) {
            (Operation::Delete, _) => (None, Some(input)),
            (Operation::Update, None) => {
                bail!(invalid(&"an UPDATE needs the stored object of this kind and name in --old"))
            }
            (_, stored) => (Some(input), stored),
        };
        let members = |manifest: &Manifest| manifest.value().as_object().cloned();
        let request = OfflineRequest {
            operation,
            namespace: self.options.namespace.clone(),
            user: self.options.user.clone(),
            object: object.and_then(members),
            old_object: old_object.and_then(members),
            ..OfflineRequest::default()
        };
        let review = request.into_review(&self.catalog).map_err(|error| invalid(&error))?;
        // A chart's CRDs come before its custom resources, and tell their plurals and scope.
        if input.text("/kind") == "CustomResourceDefinition" {
            drop(self.catalog.add_crd(review.request().object));
        }
        Ok(review)
    }
}
