//! Objects that are made to fit a schema.

use doorward_schema::{Catalog, Fields, Schema};
use serde_json::{Value, json};

use crate::document;

/// The schema of a custom resource, as the API server publishes it.
fn published(spec: Value) -> Schema {
    let kind = json!([{"group": "example.com", "version": "v1", "kind": "Tree"}]);
    let node = json!({"type": "object", "properties": {"name": {"type": "string"}, "next": {"$ref": "#/components/schemas/Node"}}});
    let properties =
        json!({"kind": {"type": "string"}, "spec": spec, "status": {"type": "string"}});
    let tree = json!({"type": "object", "properties": properties, "x-kubernetes-group-version-kind": kind});
    let openapi = document(&json!({"components": {"schemas": {"Tree": tree, "Node": node}}}));
    Schema::from_openapi(openapi.root(), "example.com", "v1", "Tree").unwrap()
}

#[test]
fn the_full_sample_of_every_built_in_kind_decodes() {
    let (catalog, mut kinds) = (Catalog::builtin(), 0);
    for kind in catalog.iter() {
        let Some(schema) = catalog.schema(&kind.group, &kind.version, &kind.kind) else { continue };
        let sample = schema.sample(Fields::All);
        assert_eq!(
            schema.check_change(doorward_json::Json::null(), document(&sample).root()),
            Ok(()),
            "{}",
            kind.kind
        );
        assert_eq!(schema.wrong_type(&sample), None, "{}", kind.kind);
        kinds += 1;
    }
    assert!(kinds > 50, "{kinds}");
}

#[test]
fn a_sample_keeps_to_enums_minimums_and_formats_and_a_recursive_type_ends() {
    let schema = published(json!({"type": "object", "required": ["modes", "size"], "properties": {
        "modes": {"type": "array", "items": {"type": "string", "enum": ["", "fast"]}},
        "size": {"type": "integer", "minimum": 3},
        "every": {"type": "string", "format": "duration", "default": "5m"},
        "port": {"x-kubernetes-int-or-string": true},
        "root": {"$ref": "#/components/schemas/Node"},
    }}));
    let least = json!({"modes": ["fast"], "size": 3, "every": "5m"});
    assert_eq!(schema.sample(Fields::Required), json!({"spec": least}));
    let all = json!({"modes": ["fast"], "size": 3, "every": "1s", "port": 1, "root": {"name": "doorward-value"}});
    assert_eq!(schema.sample(Fields::All), json!({"spec": all}));
}

#[test]
fn a_field_is_added_to_structs_but_not_to_maps_or_metadata() {
    let pods = Catalog::builtin().schema("", "v1", "Pod").unwrap();
    let mut pod = json!({"metadata": {}, "spec": {"nodeSelector": {}, "containers": [{}]}});
    pods.add_to_every_struct(&mut pod, "new");
    let new = "doorward-value";
    let spec = json!({"new": new, "nodeSelector": {}, "containers": [{"new": new}]});
    assert_eq!(pod, json!({"new": new, "metadata": {}, "spec": spec}));
    pod["spec"]["containers"][0]["tty"] = "yes".into();
    assert_eq!(pods.wrong_type(&pod).unwrap(), ".spec.containers[].tty cannot be a string");
}

#[test]
fn a_sample_of_a_published_schema_has_no_finalizers() {
    const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
    let kind = json!([{"group": "example.com", "version": "v1", "kind": "Tree"}]);
    let meta = json!({"type": "object", "properties": {"finalizers": {"type": "array", "items": {"type": "string"}}}});
    let properties = json!({"metadata": {"$ref": format!("#/components/schemas/{META}")}});
    let tree = json!({"type": "object", "properties": properties, "x-kubernetes-group-version-kind": kind});
    let openapi = document(&json!({"components": {"schemas": {"Tree": tree, META: meta}}}));
    let schema = Schema::from_openapi(openapi.root(), "example.com", "v1", "Tree").unwrap();
    let metadata = &schema.sample(Fields::All)["metadata"];
    assert!(metadata["labels"].is_object() && metadata["finalizers"].is_null(), "{metadata}");
}
