//! Sends made-up objects to an API server, and reads from its audit log what they were after decoding.

use anyhow::Result;
use doorward_testbed::{AuditLog, ControlPlane};
use serde_json::{Map, Value, json};

use super::{GROUP_VERSION_KIND, items, reference, text};

/// A resource that takes objects.
pub(super) struct Target<'s> {
    /// The name of the objects' type.
    pub(super) name: &'s str,
    pub(super) kind: &'s str,
    method: &'static str,
    path: String,
}

/// The published schemas, by name.
#[derive(Clone, Copy)]
pub(super) struct Schemas<'s>(pub(super) &'s Map<String, Value>);

impl<'s> Schemas<'s> {
    pub(super) fn targets(self, lists: &'s [Value]) -> Vec<Target<'s>> {
        let resources = |list| items(list, "resources").map(move |resource| (list, resource));
        let target = |(list, resource)| {
            let (method, path) = endpoint(list, resource)?;
            let (name, kind) = (self.type_of(list, resource)?, text(resource, "kind"));
            Some(Target { name, kind, method, path })
        };
        lists.iter().flat_map(resources).filter_map(target).collect()
    }

    fn type_of(self, list: &Value, resource: &Value) -> Option<&'s str> {
        let group_version = text(list, "groupVersion");
        let (group, version) = match text(resource, "version") {
            "" => group_version.split_once('/').unwrap_or(("", group_version)),
            version => (text(resource, "group"), version),
        };
        let kind = json!({"group": group, "version": version, "kind": text(resource, "kind")});
        let mut named = self.0.iter();
        named
            .find(|(_, schema)| items(schema, GROUP_VERSION_KIND).any(|other| *other == kind))
            .map(|(name, _)| name.as_str())
    }

    pub(super) fn properties(
        self,
        name: &str,
    ) -> impl Iterator<Item = (&'s String, &'s Value)> + use<'s> {
        let properties = self.0.get(name).and_then(|it| it.get("properties")?.as_object());
        properties.into_iter().flatten()
    }

    /// The struct that a property holds, itself or in a list or a map.
    pub(super) fn inner_struct(self, property: &'s Value) -> Option<&'s str> {
        let inner = property.get("items").or(property.get("additionalProperties"));
        reference(inner.unwrap_or(property)).filter(|name| self.properties(name).next().is_some())
    }
}

/// The structs in the value of a property for which [`Schemas::inner_struct`] has an answer.
pub(super) fn held<'v>(property: &Value, value: &'v Value) -> Vec<&'v Value> {
    match text(property, "type") {
        "array" => value.as_array().into_iter().flatten().collect(),
        "object" => value.get("key").into_iter().collect(),
        _ => vec![value],
    }
}

/// Each object as it was decoded, or null if it was not. An invalid one is logged before anybody looks.
pub(super) async fn decoded<'t>(
    (plane, log): (&ControlPlane, &AuditLog),
    probes: impl IntoIterator<Item = (&'t Target<'t>, &'t Value)>,
) -> Result<Vec<Value>> {
    let (client, mut ids) = (plane.client()?, Vec::new());
    for (Target { method, path, .. }, object) in probes {
        let id = format!("probe-{}", ids.len());
        let request = http::Request::builder()
            .method(*method)
            .uri(format!("{path}?dryRun=All"))
            .header("content-type", "application/json")
            .header(AuditLog::ID_HEADER, &id);
        drop(client.request_text(request.body(object.to_string().into_bytes())?).await);
        ids.push(id);
    }
    let object = |mut event: Value| event.get_mut("requestObject").map(Value::take);
    Ok(log.events(&ids).await?.into_iter().map(|it| object(it).unwrap_or_default()).collect())
}

/// The method and path that take an object of the resource.
fn endpoint(list: &Value, resource: &Value) -> Option<(&'static str, String)> {
    let has = |verb: &str| items(resource, "verbs").any(|other| other == verb);
    let root = match text(list, "groupVersion") {
        "v1" => "/api/v1".to_owned(),
        group_version => format!("/apis/{group_version}"),
    };
    let scope = if resource.get("namespaced")? == true { "/namespaces/default" } else { "" };
    let path = format!("{root}{scope}/{}", text(resource, "name").replace('/', "/probe/"));
    if has("create") { Some(("POST", path)) } else { has("update").then_some(("PUT", path)) }
}
