//! From a manifest to the request that applying it would make.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use doorward_cluster::Connection;
use doorward_core::{OfflineRequest, Operation, Review, User};
use doorward_json::Document;
use doorward_manifest::{FieldPath, Manifest};
use doorward_schema::Catalog;
use serde_json::Value;

use super::Args;
use crate::files;

const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Requests<'a> {
    args: &'a Args,
    stored: HashMap<[String; 3], Manifest>,
    catalog: Catalog,
    cluster: Option<Arc<Connection>>,
    /// The API versions that the cluster has been asked about.
    discovered: HashSet<String>,
}

pub fn is_review(input: &Manifest) -> bool {
    text(input, "/kind") == "AdmissionReview"
        && text(input, "/apiVersion").starts_with("admission.k8s.io/")
}

fn text<'m>(manifest: &'m Manifest, pointer: &str) -> &'m str {
    manifest.value().pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

impl<'a> Requests<'a> {
    pub async fn new(
        args: &'a Args,
        catalog: Catalog,
        cluster: Option<Arc<Connection>>,
    ) -> Result<Self> {
        anyhow::ensure!(
            args.old.is_none()
                || args.operation.is_none_or(|operation| operation == Operation::Update),
            "--old is for an UPDATE"
        );
        let mut requests =
            Self { args, stored: HashMap::new(), catalog, cluster, discovered: HashSet::new() };
        for stored in files::objects(args.old.as_slice()) {
            let stored = stored?;
            requests.stored.insert(requests.identity(&stored), stored);
        }
        // A cluster that cannot be reached is bad input, and not a verdict on any object.
        requests.discover("v1").await?;
        Ok(requests)
    }

    fn identity(&self, manifest: &Manifest) -> [String; 3] {
        let namespace =
            Some(text(manifest, "/metadata/namespace")).filter(|namespace| !namespace.is_empty());
        let namespace = namespace.or(self.args.namespace.as_deref()).unwrap_or("default");
        [text(manifest, "/kind"), namespace, text(manifest, "/metadata/name")].map(str::to_owned)
    }

    async fn discover(&mut self, api_version: &str) -> Result<()> {
        let Some(cluster) =
            self.cluster.as_ref().filter(|_| !self.discovered.contains(api_version))
        else {
            return Ok(());
        };
        let discovery = tokio::time::timeout(
            DISCOVERY_TIMEOUT,
            cluster.discover(api_version, &mut self.catalog),
        );
        discovery
            .await
            .context("the cluster does not answer")?
            .context("cannot ask the cluster which kinds it serves")?;
        self.discovered.insert(api_version.to_owned());
        Ok(())
    }

    /// A mistake in the input is a `Diagnostic`. Any other error is the cluster's.
    pub async fn review(&mut self, input: &Manifest) -> Result<Review> {
        let mistake =
            |error: &dyn std::fmt::Display| input.error_at(&FieldPath::root(), error.to_string());
        if is_review(input) {
            let document = Document::from_value(input.value()).map_err(|error| mistake(&error))?;
            return Ok(Review::new(document).map_err(|error| mistake(&error))?);
        }
        self.discover(text(input, "/apiVersion")).await?;
        let stored = self.stored.get(&self.identity(input));
        let operation = self.args.operation.unwrap_or(if stored.is_some() {
            Operation::Update
        } else {
            Operation::Create
        });
        let (object, old_object) = match (operation, stored) {
            (Operation::Delete, _) => (None, Some(input)),
            (Operation::Update, None) => {
                return Err(mistake(
                    &"an UPDATE needs the stored object of this kind and name in --old",
                )
                .into());
            }
            (_, stored) => (Some(input), stored),
        };
        let members = |manifest: &Manifest| manifest.value().as_object().cloned();
        let request = OfflineRequest {
            operation,
            namespace: self.args.namespace.clone(),
            user: User::impersonated(self.args.user.clone(), self.args.groups.clone()),
            object: object.and_then(members),
            old_object: old_object.and_then(members),
            ..OfflineRequest::default()
        };
        let review = request.into_review(&self.catalog).map_err(|error| mistake(&error))?;
        // A chart's CRDs come before its custom resources, and tell their plurals and scope.
        if text(input, "/kind") == "CustomResourceDefinition" {
            drop(self.catalog.add_crd(review.request().object));
        }
        Ok(review)
    }
}
