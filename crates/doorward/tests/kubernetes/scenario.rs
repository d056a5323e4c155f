//! Expands the short forms in `data/` into policies, state and requests.
//!
//! All policies are in force at once. Each scenario's match only objects that bear its name.

use std::collections::BTreeMap;
use std::path::Path;

use doorward_core::{OfflineRequest, User};
use doorward_json::Document;
use doorward_manifest::Source;
use doorward_schema::Catalog;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// The documents of a file in `data/`.
pub fn read<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kubernetes/data").join(name);
    let source = Source::new(name, &std::fs::read(path).unwrap()).unwrap();
    let documents = doorward_manifest::documents(&source).map(|document| document?.deserialize());
    documents.collect::<Result<_, _>>().unwrap_or_else(|error| panic!("{}", error.render(false)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    name: String,
    /// Specs, in the short form of [`policy_and_bindings`], that are in force together.
    #[serde(default)]
    policies: Vec<Value>,
    /// Specs that each make a scenario of their own, with the same requests.
    #[serde(default)]
    each: Vec<Value>,
    requests: Vec<Request>,
    /// A known difference: the reason for a refusal is in Doorward's own words.
    #[serde(default)]
    reworded: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A key of `objects.yaml`.
    of: String,
    pub operation: Option<String>,
    pub subresource: Option<String>,
    /// The key of the object that a subresource takes, if it is another.
    takes: Option<String>,
    namespace: Option<String>,
    user: Option<String>,
    /// A merge patch for the object that is sent.
    set: Option<Value>,
}

pub struct Call {
    pub label: String,
    pub reworded: bool,
    pub operation: String,
    pub subresource: Option<String>,
    pub user: User,
    /// The object whose endpoint is called.
    pub owner: Value,
    pub object: Option<Value>,
    pub old_object: Option<Value>,
    pub catalog: Catalog,
}

pub struct Suite {
    pub state: Vec<Value>,
    pub policies: Vec<Value>,
    pub calls: Vec<Call>,
}

pub fn catalog() -> Catalog {
    catalog_with(&read("state.yaml"))
}

/// The built-in kinds, and those of the CRDs among `objects`.
pub fn catalog_with(objects: &[Value]) -> Catalog {
    let mut catalog = Catalog::builtin();
    for crd in objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
        catalog.add_crd(Document::from_value(crd).unwrap().root()).unwrap();
    }
    catalog
}

impl Suite {
    pub fn load() -> Self {
        let templates: BTreeMap<String, Value> = read("objects.yaml").remove(0);
        let mut suite = Self { state: read("state.yaml"), policies: Vec::new(), calls: Vec::new() };
        let (files, catalog) = (["matching.yaml", "validating.yaml", "mutating.yaml"], catalog());
        for scenario in files.into_iter().flat_map(read::<Scenario>) {
            let alone =
                scenario.each.iter().enumerate().map(|(index, spec)| {
                    (format!("{}-{index}", scenario.name), vec![spec.clone()])
                });
            let together = (!scenario.policies.is_empty())
                .then(|| (scenario.name.clone(), scenario.policies.clone()));
            for (name, specs) in alone.chain(together) {
                for (index, spec) in specs.into_iter().enumerate() {
                    suite.policies.extend(policy_and_bindings(
                        &format!("{name}.{index}"),
                        &name,
                        spec,
                    ));
                }
                for (index, request) in scenario.requests.iter().enumerate() {
                    let call = request.call(&name, &templates, &catalog);
                    suite.calls.push(Call {
                        label: format!("{name} #{index}"),
                        reworded: scenario.reworded,
                        ..call
                    });
                }
            }
        }
        suite
    }
}

/// A spec may have `show`, `rule`, `patch` or `apply` for its one expression, `match` for what its rule
/// has beside wildcards, and `bindings`. It matches objects called `subject`.
pub fn policy_and_bindings(name: &str, subject: &str, mut spec: Value) -> Vec<Value> {
    let mut take = |key: &str| spec.as_object_mut().unwrap().remove(key);
    let mut rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"], "resourceNames": [subject]});
    json_patch::merge(&mut rule, &take("match").unwrap_or(json!({})));
    let bindings = take("bindings").unwrap_or(json!([{}]));
    let mut full = json!({"matchConstraints": {"resourceRules": [rule]}});
    if let Some(shown) = take("show") {
        let message = format!("'%s'.format([{}])", shown.as_str().unwrap());
        full["validations"] = json!([{"expression": "false", "messageExpression": message}]);
    }
    if let Some(expression) = take("rule") {
        full["validations"] = json!([{"expression": expression}]);
    }
    for (short, patch_type, key) in
        [("patch", "JSONPatch", "jsonPatch"), ("apply", "ApplyConfiguration", "applyConfiguration")]
    {
        if let Some(given) = take(short) {
            let expressions = given.as_array().cloned().unwrap_or(vec![given]).into_iter();
            full["mutations"] = expressions
                .map(|expression| json!({"patchType": patch_type, key: {"expression": expression}}))
                .collect();
        }
    }
    let is_mutating = full.get("mutations").or(spec.get("mutations")).is_some();
    let (version, kind, binding) = if is_mutating {
        full["reinvocationPolicy"] = json!("Never");
        ("v1beta1", "MutatingAdmissionPolicy", json!({"policyName": name}))
    } else {
        (
            "v1",
            "ValidatingAdmissionPolicy",
            json!({"policyName": name, "validationActions": ["Deny"]}),
        )
    };
    json_patch::merge(&mut full, &spec);
    let manifest = |kind: &str, name: &str, spec: Value| json!({"apiVersion": format!("admissionregistration.k8s.io/{version}"), "kind": kind, "metadata": {"name": name}, "spec": spec});
    let bindings = bindings.as_array().unwrap().iter().enumerate().map(|(index, given)| {
        let mut spec = binding.clone();
        json_patch::merge(&mut spec, given);
        manifest(&format!("{kind}Binding"), &format!("{name}.{index}"), spec)
    });
    [manifest(kind, name, full)].into_iter().chain(bindings).collect()
}

impl Request {
    fn call(&self, name: &str, templates: &BTreeMap<String, Value>, catalog: &Catalog) -> Call {
        let operation = self.operation.clone().unwrap_or("CREATE".into());
        let is_stored = operation != "CREATE" || self.subresource.is_some();
        let namespace =
            self.namespace.as_deref().unwrap_or(if is_stored { "depot" } else { "shop" });
        let namespaced = kind_of(catalog, &templates[&self.of]).namespaced;
        let named = |key: &String| {
            let mut object = templates[key].clone();
            if operation != "CONNECT" || key == &self.of {
                json_patch::merge(
                    &mut object,
                    &json!({"metadata": {"name": name, "namespace": namespaced.then_some(namespace)}}),
                );
            }
            object
        };
        let mut object = named(self.takes.as_ref().unwrap_or(&self.of));
        json_patch::merge(&mut object, self.set.as_ref().unwrap_or(&json!({})));
        let user = self.user.clone().unwrap_or("alice".into());
        let groups = if self.user.is_some() { Vec::new() } else { vec!["writers".to_owned()] };
        Call {
            label: String::new(),
            reworded: false,
            object: (operation != "DELETE").then_some(object),
            old_object: None,
            operation: operation.clone(),
            subresource: self.subresource.clone(),
            user: User::impersonated(user, groups),
            owner: named(&self.of),
            catalog: catalog.clone(),
        }
    }
}

pub fn kind_of<'c>(catalog: &'c Catalog, object: &Value) -> &'c doorward_schema::Kind {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    catalog.kind(group, version, object["kind"].as_str().unwrap()).unwrap()
}

pub fn collection_of(catalog: &Catalog, object: &Value) -> String {
    let kind = kind_of(catalog, object);
    let root = if kind.group.is_empty() { "api" } else { "apis" };
    let namespace =
        object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    format!("/{root}/{}{}/{}", kind.api_version(), namespace.unwrap_or_default(), kind.plural)
}

impl Call {
    /// The review that `doorward test` would build for this request.
    pub fn review(&self) -> Value {
        let (kind, metadata) = (kind_of(&self.catalog, &self.owner), &self.owner["metadata"]);
        let members = |object: &Option<Value>| -> Option<Map<String, Value>> {
            object.as_ref()?.as_object().cloned()
        };
        let request = OfflineRequest {
            operation: serde_json::from_value(json!(self.operation)).unwrap(),
            sub_resource: self.subresource.clone(),
            resource: self.subresource.as_ref().map(|_| format!("{}.{}", kind.plural, kind.group)),
            name: metadata["name"].as_str().map(str::to_owned),
            namespace: metadata["namespace"].as_str().map(str::to_owned),
            user: self.user.clone(),
            dry_run: self.operation != "CONNECT",
            object: members(&self.object),
            old_object: members(&self.old_object),
            ..OfflineRequest::default()
        };
        let review =
            request.into_review(&self.catalog, doorward_core::Defaults::AsWritten).unwrap().review;
        json!({"apiVersion": review.api_version(), "kind": "AdmissionReview", "request": review.request().json.to_value()})
    }
}
