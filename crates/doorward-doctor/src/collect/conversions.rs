//! CustomResourceDefinitions, for their versions and their conversion webhooks.

use std::hash::{DefaultHasher, Hash, Hasher};

use doorward_kube::Client;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, WebhookClientConfig};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{ALL, reason};
use crate::facts::Seen;
use crate::report::Phase;
use crate::webhook::{Conversion, Webhook};

/// The API server waits this long for a conversion.
const TIMEOUT_SECONDS: i32 = 30;

#[derive(Deserialize)]
pub struct Definition {
    metadata: ObjectMeta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct Spec {
    group: String,
    names: Names,
    versions: Vec<Version>,
    #[serde(default)]
    conversion: Value,
}

#[derive(Deserialize)]
struct Names {
    kind: String,
    plural: String,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
    /// A cluster's schemas can take hundreds of megabytes, and are only compared. One that takes any
    /// `spec` says nothing of the version, and is `None`.
    #[serde(default, deserialize_with = "hashed")]
    schema: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    stored_versions: Option<Vec<String>>,
}

fn hashed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let mut hasher = DefaultHasher::new();
    let schema = Value::deserialize(deserializer)?;
    schema.hash(&mut hasher);
    let is_open = ["", "/properties/spec"].iter().any(|part| {
        schema
            .pointer(&format!("/openAPIV3Schema{part}/x-kubernetes-preserve-unknown-fields"))
            .is_some()
    });
    Ok((!is_open).then(|| hasher.finish()))
}

pub async fn definitions(client: &Client) -> Seen<Vec<Definition>> {
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    client.list(path, "", ALL).await.map_err(reason)
}

impl Definition {
    /// Its versions if it defines this resource. A webhook's rule can name one that is not served.
    pub fn versions_of(&self, group: &str, plural: &str) -> Option<Vec<String>> {
        let Spec { group: own_group, names, versions, .. } = &self.spec;
        (own_group == group && names.plural == plural)
            .then(|| versions.iter().map(|version| version.name.clone()).collect())
    }

    pub fn webhook(&self) -> Option<Webhook> {
        let Spec { group, names, versions, conversion } = &self.spec;
        let client_config = conversion.pointer("/webhook/clientConfig")?;
        let entry = MutatingWebhook {
            name: self.metadata.name.clone()?,
            client_config: WebhookClientConfig::deserialize(client_config).ok()?,
            timeout_seconds: Some(TIMEOUT_SECONDS),
            ..MutatingWebhook::default()
        };
        let served = versions.iter().filter(|it| it.served).map(|it| &it.name);
        let conversion = Conversion {
            group: group.clone(),
            kind: names.kind.clone(),
            versions: served.chain(self.status.stored_versions.iter().flatten()).cloned().collect(),
            storage_version: versions.iter().find(|it| it.storage)?.name.clone(),
            has_one_schema: versions
                .is_sorted_by(|a, b| a.schema.is_some() && a.schema == b.schema),
        };
        let webhook = Webhook::new(Phase::Conversion, &self.metadata, 0, entry);
        Some(Webhook { conversion: Some(conversion), ..webhook })
    }
}
