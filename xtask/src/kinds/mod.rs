//! Writes the tables of built-in kinds and roles from what a real API server publishes and does.
//!
//! The tables keep the formats of discovery and OpenAPI, so the code that reads a cluster's documents
//! reads them too. They hold one resource or field a line, for the sake of diffs.

mod defaults;
mod probe;
mod roles;
mod zeros;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{AuditLog, ControlPlane, eventually};
use serde_json::{Map, Value, json};

use self::probe::Schemas;

const GROUP_VERSION_KIND: &str = "x-kubernetes-group-version-kind";
const RESOURCE_KEYS: [&str; 5] = ["name", "kind", "namespaced", "group", "version"];
const SCHEMA_KEYS: [&str; 8] = [
    "type",
    "format",
    "default",
    "enum",
    "required",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
];
/// These say how a list merges only if it has no `x-kubernetes-list-type`.
const PATCH_KEYS: [&str; 2] = ["x-kubernetes-patch-strategy", "x-kubernetes-patch-merge-key"];

/// What probes have found out, by type, field and key.
type Facts = BTreeMap<(String, String, &'static str), Value>;

pub async fn run() -> Result<()> {
    for (path, table) in tables().await? {
        std::fs::write(&path, table).with_context(|| format!("writing {}", path.display()))?;
        println!("wrote {}", path.display());
    }
    Ok(())
}

async fn tables() -> Result<[(PathBuf, String); 3]> {
    let (log, builder) = AuditLog::attach(ControlPlane::builder())?;
    let plane = builder
        .flag("--runtime-config=api/all=true")
        .flag("--feature-gates=AllAlpha=true,AllBeta=true")
        .start()
        .await?;
    let mut lists = Vec::new();
    let mut schemas = Map::new();
    for (path, list) in discovery(&plane).await? {
        lists.push(list);
        let url = format!("/openapi/v3{path}");
        let document = eventually(&url, || plane.get(&url)).await?;
        let named = document.pointer("/components/schemas").and_then(Value::as_object);
        schemas.extend(named.cloned().with_context(|| format!("{url} has no schemas"))?);
    }
    annotate(zeros::facts((&plane, &log), &lists, Schemas(&schemas)).await?, &mut schemas);
    drop(plane);
    annotate(defaults::facts(Schemas(&schemas)).await?, &mut schemas);
    let folder = crate::workspace::root().join("crates/doorward-schema/builtin");
    Ok([
        (folder.join("resources.json"), resources_table(&lists)),
        (folder.join("types.json"), types_table(&lists, &schemas)?),
        (folder.join("../../doorward-core/builtin/rbac.json"), roles::table().await?),
    ])
}

fn annotate(facts: Facts, schemas: &mut Map<String, Value>) {
    for ((name, field, key), fact) in facts {
        let property = schemas
            .get_mut(&name)
            .and_then(|schema| schema.get_mut("properties")?.get_mut(&field)?.as_object_mut());
        property.map(|property| property.insert(key.to_owned(), fact));
    }
}

/// The path and the resources of each API version: by group, and within one as the server prefers them.
async fn discovery(plane: &ControlPlane) -> Result<Vec<(String, Value)>> {
    let discovery = plane.get("/apis").await?;
    let mut groups: Vec<_> = items(&discovery, "groups").collect();
    groups.sort_by_key(|group| text(group, "name"));
    let versions = groups.into_iter().flat_map(|group| items(group, "versions"));
    let paths = versions.map(|version| format!("/apis/{}", text(version, "groupVersion")));
    let mut lists = Vec::new();
    for path in ["/api/v1".to_owned()].into_iter().chain(paths) {
        let list = plane.get(&path).await?;
        lists.push((path, list));
    }
    Ok(lists)
}

fn resources_table(lists: &[Value]) -> String {
    let lists = lists.iter().map(|list| {
        let mut resources: Vec<_> = items(list, "resources").collect();
        resources.sort_by_key(|resource| text(resource, "name"));
        let resources = resources
            .into_iter()
            .map(|resource| format!("  {}", json!(pick(resource, &RESOURCE_KEYS))));
        format!(
            "{{\"groupVersion\":{},\"resources\":[\n{}\n]}}",
            json!(text(list, "groupVersion")),
            lines(resources)
        )
    });
    format!("[\n{}\n]\n", lines(lists))
}

/// The types of everything that a resource or subresource takes, and no others.
fn types_table(lists: &[Value], schemas: &Map<String, Value>) -> Result<String> {
    let served: BTreeSet<_> = lists
        .iter()
        .flat_map(|list| items(list, "resources"))
        .map(|resource| text(resource, "kind"))
        .collect();
    let is_served =
        |schema| items(schema, GROUP_VERSION_KIND).any(|kind| served.contains(text(kind, "kind")));
    let mut pending: Vec<_> = schemas
        .iter()
        .filter(|(_, schema)| is_served(schema))
        .map(|(name, _)| name.as_str())
        .collect();
    let (mut seen, mut table) = (BTreeSet::new(), BTreeMap::new());
    while let Some(name) = pending.pop() {
        if seen.insert(name) {
            let schema = schemas.get(name).with_context(|| format!("{name} is not defined"))?;
            let clash = table.insert(short_name(name), definition(schema, &mut pending));
            ensure!(clash.is_none(), "{name} shares its short name with another type");
        }
    }
    let definitions =
        table.into_iter().map(|(name, definition)| format!("{}:{definition}", json!(name)));
    Ok(format!("{{\"definitions\":{{\n{}\n}}}}\n", lines(definitions)))
}

fn definition<'s>(schema: &'s Value, referenced: &mut Vec<&'s str>) -> String {
    let mut head = trim(schema, referenced);
    head.extend(pick(schema, &[GROUP_VERSION_KIND]));
    let head = Value::Object(head).to_string();
    let Some(properties) = schema.get("properties").and_then(Value::as_object) else { return head };
    let properties = properties
        .iter()
        .map(|(name, property)| format!("  {}:{}", json!(name), json!(trim(property, referenced))));
    format!(
        "{},\"properties\":{{\n{}\n}}}}",
        head.strip_suffix('}').unwrap_or(&head),
        lines(properties)
    )
}

fn trim<'s>(schema: &'s Value, referenced: &mut Vec<&'s str>) -> Map<String, Value> {
    let mut trimmed = pick(schema, &SCHEMA_KEYS);
    trimmed.extend(pick(schema, &[zeros::KEYS, defaults::KEYS].concat()));
    trimmed.retain(|key, value| key != "default" || !(value.is_object() || value.is_array()));
    if !trimmed.contains_key("x-kubernetes-list-type") {
        trimmed.extend(pick(schema, &PATCH_KEYS));
    }
    if let Some(name) = reference(schema) {
        referenced.push(name);
        trimmed.insert("$ref".into(), short_name(name).into());
    }
    for (key, inner) in ["items", "additionalProperties"]
        .into_iter()
        .filter_map(|key| Some((key, schema.get(key)?)))
    {
        let mut inner = trim(inner, referenced);
        inner.remove("default");
        trimmed.insert(key.into(), inner.into());
    }
    trimmed
}

fn reference(schema: &Value) -> Option<&str> {
    schema.get("$ref").or_else(|| schema.pointer("/allOf/0/$ref"))?.as_str()?.rsplit('/').next()
}

/// `core.v1.Pod` for `io.k8s.api.core.v1.Pod`.
fn short_name(name: &str) -> &str {
    name.rmatch_indices('.').nth(2).and_then(|(at, _)| name.get(at + 1..)).unwrap_or(name)
}

fn pick(object: &Value, keys: &[&str]) -> Map<String, Value> {
    keys.iter().filter_map(|&key| Some((key.to_owned(), object.get(key)?.clone()))).collect()
}

fn items<'v>(object: &'v Value, key: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
    object.get(key).and_then(Value::as_array).into_iter().flatten()
}

fn text<'v>(object: &'v Value, key: &str) -> &'v str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join(",\n")
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn the_committed_tables_are_what_a_real_api_server_publishes() {
        for (path, table) in super::tables().await.unwrap() {
            let committed = std::fs::read_to_string(&path).unwrap();
            let difference =
                committed.lines().zip(table.lines()).find(|(committed, live)| committed != live);
            assert_eq!(difference, None, "run `cargo xtask kinds` to update {}", path.display());
            assert_eq!(committed.lines().count(), table.lines().count());
        }
    }
}
