use doorward_schema::{Catalog, Kind, Schema, guess_plural};
use serde_json::json;

use crate::{apply, catalog, document, subjects};

fn api_versions<'c>(kinds: impl Iterator<Item = &'c Kind>) -> Vec<String> {
    kinds.map(Kind::api_version).collect()
}

#[test]
fn built_in_kinds_have_plurals_scopes_and_subresources() {
    let catalog = Catalog::builtin();
    let deployment = catalog.kind("apps", "v1", "Deployment").unwrap();
    assert_eq!(
        (&*deployment.plural, &*deployment.singular, deployment.namespaced),
        ("deployments", "deployment", true)
    );
    let scale = deployment.subresource("scale").unwrap();
    assert_eq!([&scale.group, &scale.version, &scale.kind], ["autoscaling", "v1", "Scale"]);
    assert_eq!(deployment.subresource("status").unwrap().kind, "Deployment");
    assert!(!catalog.resource("", "v1", "nodes").unwrap().namespaced);
    assert_eq!(catalog.kind("apps", "v2", "Deployment"), None);
    assert!(catalog.schema("autoscaling", "v1", "Scale").is_some());
}

#[test]
fn every_built_in_kind_has_a_schema() {
    let catalog = Catalog::builtin();
    let missing: Vec<_> = catalog
        .iter()
        .filter(|k| catalog.schema(&k.group, &k.version, &k.kind).is_none())
        .collect();
    assert_eq!(missing, Vec::<&Kind>::new());
    assert!(catalog.iter().count() > 80);
    for taken in catalog.iter().flat_map(|kind| &kind.subresources) {
        assert!(catalog.schema(&taken.group, &taken.version, &taken.kind).is_some(), "{taken:?}");
    }
}

#[test]
fn equivalents_are_the_other_ways_to_the_same_objects() {
    let catalog = catalog();
    let equivalents =
        |group, version, plural| api_versions(catalog.equivalents(group, version, plural));
    assert_eq!(equivalents("autoscaling", "v1", "horizontalpodautoscalers"), ["autoscaling/v2"]);
    assert_eq!(equivalents("", "v1", "events"), ["events.k8s.io/v1"]);
    assert_eq!(equivalents("events.k8s.io", "v1", "events"), ["v1"]);
    assert_eq!(equivalents("example.com", "v1", "widgets"), ["example.com/v2"]);
    assert_eq!(equivalents("", "v1", "pods"), [""; 0]);
}

#[test]
fn a_crd_replaces_its_older_self_and_leaves_clones_alone() {
    let before = catalog();
    let mut crd = subjects::widget_crd();
    crd["spec"]["versions"][1]["served"] = false.into();
    let mut after = before.clone();
    after.add_crd(document(&crd).root()).unwrap();
    let widgets =
        |catalog: &Catalog| api_versions(catalog.iter().filter(|kind| kind.kind == "Widget"));
    assert_eq!(widgets(&before), ["example.com/v1", "example.com/v2"]);
    assert_eq!(widgets(&after), ["example.com/v1"]);
    assert_eq!(widgets(&Catalog::builtin()), [""; 0]);
}

#[test]
fn an_incomplete_crd_is_refused_with_its_field() {
    for pointer in
        ["/spec/group", "/spec/names/kind", "/spec/names/plural", "/spec/scope", "/spec/versions"]
    {
        let mut crd = subjects::widget_crd();
        crd.pointer_mut(pointer).unwrap().take();
        let error = Catalog::default().add_crd(document(&crd).root()).unwrap_err();
        assert_eq!(error.path, pointer.trim_start_matches('/').replace('/', "."));
    }
}

#[test]
fn plurals_are_guessed() {
    let guesses =
        ["Slice", "Ingress", "Policy", "Gateway", "Endpoints", "Box", ""].map(guess_plural);
    assert_eq!(guesses, ["slices", "ingresses", "policies", "gateways", "endpoints", "boxs", ""]);
}

#[test]
fn openapi_v2_gives_list_keys_through_patch_strategies() {
    let items = json!({
        "type": "array", "items": {"$ref": "#/definitions/Item"},
        "x-kubernetes-patch-strategy": "merge,retainKeys", "x-kubernetes-patch-merge-key": "name",
    });
    let openapi = document(&json!({"definitions": {
        "Item": {"type": "object", "properties": {"name": {"type": "string"}, "items": items}},
        "Thing": {
            "type": "object", "properties": {"items": items},
            "x-kubernetes-group-version-kind": [{"group": "g", "version": "v1", "kind": "Thing"}],
        },
    }}));
    let schema = Schema::from_openapi(openapi.root(), "g", "v1", "Thing").unwrap();
    let merged =
        apply(&schema, &json!({"items": [{"name": "a"}]}), &json!({"items": [{"name": "b"}]}));
    assert_eq!(merged, Ok(json!({"items": [{"name": "a"}, {"name": "b"}]})));
    assert!(Schema::from_openapi(openapi.root(), "g", "v2", "Thing").is_none());
}
