//! Objects that are made to bring out a webhook's faults.

use doorward_schema::{Fields, Schema};
use futures::future::join_all;
use serde_json::{Value, json};

use super::Prober;
use crate::facts::{Exchange, Experiment};
use crate::loss::LARGE_INTEGER;
use crate::matching::Match;
use crate::request::{Request, merge};
use crate::sample::{INVENTED_FIELD, filled, finalizer_removal, user_items};

const INVENTED_VALUE: &str = "doorward-value";

impl Prober<'_> {
    /// Sends `request` with other objects. What only a mutator can fail is tried once for each kind.
    pub(super) async fn experiment(
        &self,
        request: &Request,
        is_first: bool,
    ) -> Vec<(Experiment, Exchange)> {
        // The schema of one version says nothing of the object in another.
        let schema = self.session.schemas.of(request).ok().filter(|_| !self.is_converted(request));
        let about = |object| Request { object, ..request.clone() };
        let mut requests = vec![
            (Experiment::UnknownFields, about(with_unknown_fields(request.object.clone(), schema))),
            (Experiment::UnknownMetadata, about(with_unknown_metadata(request.object.clone()))),
        ];
        if is_first && self.webhook.mutates() {
            let items = user_items(request);
            let full = schema.map(|schema| filled(&request.object, schema, Fields::All));
            let large = full.iter().chain([&items]).map(|it| with_large_integers(it, schema));
            requests.extend(large.map(|object| (Experiment::LargeIntegers, about(object))));
            requests.push((Experiment::UserItems, about(items)));
            requests.extend(
                full.map(|it| (Experiment::EveryField, about(with_unknown_fields(it, schema)))),
            );
            let removal = finalizer_removal(request);
            if request.resource.is("", "pods") && self.webhook.matches(&removal) != Match::No {
                requests.push((Experiment::FinalizerRemoval, removal));
            }
        }
        let exchanges = requests.into_iter().map(async |(experiment, request)| {
            let exchanges = match experiment {
                Experiment::EveryField => self.send_twice(request).await,
                _ => vec![self.send(request).await],
            };
            exchanges.into_iter().map(move |exchange| (experiment, exchange))
        });
        join_all(exchanges).await.into_iter().flatten().collect()
    }
}

fn with_unknown_fields(mut object: Value, schema: Option<&Schema>) -> Value {
    schema.inspect(|schema| schema.add_to_every_struct(&mut object, INVENTED_FIELD));
    // A kind with no schema has these structs at least.
    for pointer in ["", "/spec", "/status"] {
        if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
            fields.insert(INVENTED_FIELD.to_owned(), json!(INVENTED_VALUE));
        }
    }
    object
}

fn with_unknown_metadata(mut object: Value) -> Value {
    for pointer in ["/metadata", "/metadata/managedFields/0"] {
        if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
            fields.insert(INVENTED_FIELD.to_owned(), json!(INVENTED_VALUE));
        }
    }
    object
}

fn with_large_integers(original: &Value, schema: Option<&Schema>) -> Value {
    let mut object = original.clone();
    schema.inspect(|schema| schema.set_every_int64(&mut object, LARGE_INTEGER));
    if object == *original && schema.is_none_or(Schema::keeps_unknown_spec) {
        merge(&mut object, json!({"spec": {INVENTED_FIELD: LARGE_INTEGER}}));
    }
    object
}
