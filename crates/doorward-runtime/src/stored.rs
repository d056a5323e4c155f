//! What `check` and `test` read of a cluster besides lookups: custom kinds, and the stored objects.

use anyhow::{Context, Result};
use doorward_cluster::Connection;
use doorward_core::KindRef;
use doorward_core::cluster::LookupError;
use doorward_kube::Endpoint;
use doorward_schema::Catalog;
use serde_json::{Map, Value};

const LAST_APPLIED: &str = "/annotations/kubectl.kubernetes.io~1last-applied-configuration";

type Members = Map<String, Value>;

/// Adds a kind that the cluster serves to `catalog`, with its schema, unless the catalog has it.
pub(crate) async fn learn_kind(
    cluster: &Connection,
    kind: &KindRef,
    catalog: &mut Catalog,
) -> Result<()> {
    if catalog.kind(kind.group(), kind.version(), kind.kind()).is_some() {
        return Ok(());
    }
    let served = cluster.client.kinds(kind.api_version(), &[]).await;
    let mut served = served.context("cannot ask the cluster which kinds it serves")?.into_iter();
    let Some(found) = served.find(|it| it.kind == kind.kind()) else { return Ok(()) };
    let schema = match cluster.schema(kind).await {
        Err(LookupError::NoSchema) => None,
        schema => Some(schema.with_context(|| format!("cannot read the schema of {kind}"))?),
    };
    catalog.add_kind(found, schema);
    Ok(())
}

/// The object of this name in the cluster, if there is one.
pub(crate) async fn read_object(
    cluster: &Connection,
    kind: &KindRef,
    namespace: &str,
    name: &str,
) -> Result<Option<Members>> {
    let read = async {
        Endpoint::discover(&cluster.client, kind, false).await?.get(namespace, name).await
    };
    match read.await.map_err(LookupError::from) {
        Ok(found) => Ok(found.and_then(|it| it.root().to_value().as_object().cloned())),
        Err(LookupError::NotServed) => Ok(None),
        Err(error) => {
            Err(error).with_context(|| format!("cannot read {kind} {name:?} from the cluster"))
        }
    }
}

/// The object that applying `input` makes of `stored`. If kubectl applied that, it keeps what others have
/// added to it. Otherwise the input replaces it, as it does a Secret, whose data must not be printed.
pub(crate) fn applied(input: &Members, stored: &Members, kind: &KindRef) -> Members {
    let last = stored
        .get("metadata")
        .and_then(|it| it.pointer(LAST_APPLIED)?.as_str())
        .map(serde_json::from_str);
    match last {
        Some(Ok(last)) if !kind.is_secret() => merged(stored, &last, input),
        _ => input.clone(),
    }
}

/// A three-way merge. A list that has changed is replaced as a whole.
fn merged(stored: &Members, last: &Members, input: &Members) -> Members {
    let mut members = stored.clone();
    members.retain(|key, _| input.contains_key(key) || !last.contains_key(key));
    for (key, value) in input {
        let merged = match (stored.get(key), last.get(key), value) {
            (Some(Value::Object(stored)), last, Value::Object(input)) => {
                merged(stored, last.and_then(Value::as_object).unwrap_or(&Members::new()), input)
                    .into()
            }
            (Some(stored @ Value::Array(_)), Some(last), _) if last == value => stored.clone(),
            _ => value.clone(),
        };
        members.insert(key.clone(), merged);
    }
    members
}
