//! What the Lease and the CA's Secret have in common.

use std::error::Error;

use doorward_cluster::Throttle;
use doorward_plan::names::MANAGED_BY;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde_json::json;

use crate::api::{Api, Mode};

/// Where Doorward keeps its own objects, and what they are deleted with.
#[derive(Clone)]
pub(crate) struct Home {
    pub(crate) namespace: String,
    pub(crate) owner: Option<OwnerReference>,
}

impl Home {
    /// Marks an object as Doorward's, keeping whatever others have added to it.
    pub(crate) fn stamp(&self, name: &str, stored: Option<ObjectMeta>) -> ObjectMeta {
        let mut metadata = stored.unwrap_or_default();
        metadata.name = Some(name.to_owned());
        metadata.namespace = Some(self.namespace.clone());
        let labels = metadata.labels.get_or_insert_default();
        labels.insert(MANAGED_BY.0.to_owned(), MANAGED_BY.1.to_owned());
        if let Some(owner) = &self.owner {
            metadata.owner_references = Some(vec![owner.clone()]);
        }
        metadata
    }
}

/// Spares a first run by hand a step. If it fails, the Lease's errors say that the namespace is missing.
pub(crate) async fn create_namespace(api: Api, name: String) {
    const NAMESPACES: &str = "/api/v1/namespaces";
    if let Ok(None) = api.find(&format!("{NAMESPACES}/{name}")).await {
        let namespace = json!({"metadata": {"name": name, "labels": {MANAGED_BY.0: MANAGED_BY.1}}});
        if api.write(NAMESPACES, &namespace, Mode::Store).await.is_ok() {
            tracing::info!(name, "created Doorward's namespace");
        }
    }
}

/// Logs a recurring failure with its causes, without flooding the log.
#[derive(Default)]
pub(crate) struct Complaints(Throttle);

impl Complaints {
    pub(crate) fn warn(&self, problem: &str, error: &(dyn Error + 'static)) {
        let Some(suppressed) = self.0.admit(problem) else { return };
        let mut causes = Vec::new();
        for cause in std::iter::successors(Some(error), |&error| error.source()) {
            // kube's own text for a refusal holds the whole status, twice.
            if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
                causes.push(status.message.clone());
                break;
            }
            causes.push(cause.to_string());
        }
        tracing::warn!(error = causes.join(": "), suppressed, "{problem}");
    }
}
