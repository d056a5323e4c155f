//! The cluster's own description of the kinds that probes use.

use std::collections::BTreeMap;

use doorward_kube::Client;
use doorward_schema::{Fields, Schema};
use futures::{StreamExt, stream};
use tokio::sync::OnceCell;

use crate::collect::PARALLEL_READS;
use crate::facts::Seen;
use crate::request::{Request, Resource};
use crate::sample::{filled, is_well_known};

/// Schemas by API path and kind.
pub struct Schemas(BTreeMap<(String, String), Seen<Schema>>);

impl Schemas {
    pub async fn read(client: &Client, requests: impl Iterator<Item = &Request>) -> Self {
        let mut wanted = BTreeMap::<_, BTreeMap<_, _>>::new();
        for Request { resource, .. } in requests {
            wanted.entry(resource.api_path()).or_default().insert(&resource.kind, resource);
        }
        let v2 = &OnceCell::new();
        let groups = stream::iter(wanted).map(|(path, resources)| async move {
            let v3 = client.discovery(&format!("/openapi/v3{path}"), "application/json").await;
            let document = match v3 {
                Ok(_) => &v3,
                Err(_) => {
                    v2.get_or_init(|| client.discovery("/openapi/v2", "application/json")).await
                }
            };
            let schema = |Resource { group, version, kind, .. }: &Resource| {
                let document = document.as_ref().map_err(|error| error.message())?.root();
                Schema::from_openapi(document, group, version, kind)
                    .ok_or(format!("OpenAPI lacks {kind}"))
            };
            let entry = |it: &Resource| ((path.clone(), it.kind.clone()), schema(it));
            resources.into_values().map(entry).collect::<Vec<_>>()
        });
        Self(groups.buffer_unordered(PARALLEL_READS).concat().await.into_iter().collect())
    }

    /// The schema of the request's object.
    pub fn of(&self, Request { resource, object, .. }: &Request) -> Seen<&Schema> {
        if object.get("kind").is_none_or(|kind| *kind != *resource.kind) {
            return Err("it is the object of a subresource".to_owned());
        }
        let schema = self.0.get(&(resource.api_path(), resource.kind.clone()));
        schema.ok_or("its schema was not read")?.as_ref().map_err(Clone::clone)
    }

    /// Gives an object of an unfamiliar kind the fields that its schema requires.
    pub fn complete(&self, request: &mut Request) {
        if let Ok(schema) = self.of(request)
            && !is_well_known(&request.resource)
        {
            request.object = filled(&request.object, schema, Fields::Required);
        }
    }
}
