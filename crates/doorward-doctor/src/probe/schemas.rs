//! The cluster's own description of the kinds that probes use.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use tokio::sync::OnceCell;

use crate::api::Api;
use crate::collect::PARALLEL_READS;
use crate::facts::Seen;
use crate::matching::{Request, Resource};
use crate::sample::{Definitions, Shape, is_well_known};

/// Shapes by API path and kind.
pub struct Schemas(BTreeMap<(String, String), Seen<Shape>>);

impl Schemas {
    pub async fn read(api: &Api, requests: impl Iterator<Item = &Request>) -> Self {
        let mut wanted = BTreeMap::<_, BTreeMap<_, _>>::new();
        for Request { resource, .. } in requests {
            wanted
                .entry(resource.api_path())
                .or_default()
                .insert(resource.kind.clone(), resource.clone());
        }
        let v2 = &OnceCell::new();
        let groups = stream::iter(wanted).map(|(path, resources)| async move {
            let v3 = api.get::<Definitions>(&format!("/openapi/v3{path}")).await;
            let definitions = match v3 {
                Ok(_) => &v3,
                Err(_) => v2.get_or_init(|| api.get("/openapi/v2")).await,
            };
            let shapes = resources.into_iter().map(|(kind, resource)| {
                let shape = definitions.as_ref().map_err(Clone::clone).and_then(|definitions| {
                    definitions.shape_of(&resource).ok_or_else(|| format!("OpenAPI lacks {kind}"))
                });
                ((path.clone(), kind), shape)
            });
            shapes.collect::<Vec<_>>()
        });
        Self(groups.buffer_unordered(PARALLEL_READS).concat().await.into_iter().collect())
    }

    pub fn of(&self, resource: &Resource) -> Seen<&Shape> {
        let shape = self.0.get(&(resource.api_path(), resource.kind.clone()));
        shape.ok_or("its schema was not read")?.as_ref().map_err(Clone::clone)
    }

    /// Gives an object of an unfamiliar kind the fields that its schema requires.
    pub fn complete(&self, request: &mut Request) {
        if let Ok(shape) = self.of(&request.resource)
            && !is_well_known(&request.resource)
        {
            request.object = shape.least(&request.object);
        }
    }
}
