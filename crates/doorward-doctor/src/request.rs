//! A write that someone might make, and the review that kube-apiserver would send for it.

use std::fmt;

pub use doorward_core::Operation;
use doorward_core::{User, is_kubernetes_group};
use doorward_schema::{Catalog, split_api_version};
use serde_json::{Value, json};

use crate::matching::{KnownLabels, Namespace};

/// The operations that store or remove an object.
pub const WRITES: [Operation; 3] = [Operation::Create, Operation::Update, Operation::Delete];

/// The user under which the API server writes to itself.
pub const API_SERVER: &str = "system:apiserver";
pub const KUBELET: &str = "system:node:node";

/// A kind of object, or a subresource if the name has a `/`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub name: String,
    pub kind: String,
    pub namespaced: bool,
    /// Every version that the API server can convert it to, served or not. Empty if only one is known.
    pub versions: Vec<String>,
    pub subresources: Vec<String>,
}

impl Resource {
    pub fn v1(group: &str, name: &str, kind: &str) -> Self {
        let (group, name, kind) = (group.to_owned(), name.to_owned(), kind.to_owned());
        Self { group, version: "v1".to_owned(), name, kind, namespaced: true, ..Self::default() }
    }

    pub fn pods() -> Self {
        Self::v1("", "pods", "Pod")
    }

    pub fn cluster_scoped(self) -> Self {
        Self { namespaced: false, ..self }
    }

    pub fn subresource(&self, name: &str) -> Self {
        Self { name: format!("{}/{name}", self.name), subresources: Vec::new(), ..self.clone() }
    }

    pub fn is(&self, group: &str, name: &str) -> bool {
        self.group == group && self.name == name
    }

    pub fn is_custom(&self) -> bool {
        !is_kubernetes_group(&self.group)
    }

    pub fn api_version(&self) -> String {
        let Self { group, version, .. } = self;
        if group.is_empty() { version.clone() } else { format!("{group}/{version}") }
    }

    /// `/api/v1` or `/apis/GROUP/VERSION`.
    pub fn api_path(&self) -> String {
        doorward_kube::api_path(&self.api_version())
    }

    /// The path of its objects in one namespace, or in all.
    pub fn collection(&self, namespace: Option<&str>) -> String {
        let namespace = namespace.filter(|_| self.namespaced);
        let scope = namespace.map(|it| format!("/namespaces/{it}")).unwrap_or_default();
        format!("{}{scope}/{}", self.api_path(), self.split().0)
    }

    /// The resource and the subresource, which may be empty.
    pub fn split(&self) -> (&str, &str) {
        doorward_plan::rules::split(&self.name)
    }
}

/// How a request differs from what a user sends with kubectl.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    Ordinary,
    /// With `generateName` in place of a name.
    Unnamed,
    /// From the controller that owns the object.
    Controlled,
    /// A kubelet's copy of a static pod.
    Mirror,
    /// A pod that meets the restricted Pod Security Standard.
    Restricted,
    /// One object's part in the deletion of a collection, which has no name.
    Collection,
}

/// A write that someone might make.
#[derive(Clone, PartialEq)]
pub struct Request {
    pub operation: Operation,
    pub resource: Resource,
    pub variant: Variant,
    /// The object's namespace, or the object itself if it is a Namespace.
    pub namespace: Option<Namespace>,
    pub labels: KnownLabels,
    pub user: String,
    /// The user's groups, if the name does not tell them.
    pub groups: Vec<String>,
    pub object: Value,
    /// The object before an update, if it differs.
    pub old_object: Option<Value>,
}

impl Request {
    /// A request about an object that has nothing but a name.
    pub fn new(
        operation: Operation,
        resource: Resource,
        namespace: Option<Namespace>,
        name: &str,
        user: &str,
    ) -> Self {
        let mut metadata = json!({"name": name});
        if let Some(namespace) = namespace.as_ref().filter(|_| resource.namespaced) {
            merge(&mut metadata, json!({"namespace": namespace.name}));
        }
        let object = json!({"apiVersion": resource.api_version(), "kind": resource.kind, "metadata": metadata});
        let (variant, user) = (Variant::Ordinary, user.to_owned());
        let (labels, groups, old_object) = Default::default();
        Self { operation, resource, variant, namespace, labels, user, groups, object, old_object }
    }

    pub fn with_labels(mut self, labels: KnownLabels) -> Self {
        if !labels.labels.is_empty() {
            merge(&mut self.object, json!({"metadata": {"labels": labels.labels}}));
        }
        Self { labels, ..self }
    }

    /// The same request, with `fields` laid over its object.
    pub fn with(mut self, fields: Value) -> Self {
        merge(&mut self.object, fields);
        self
    }

    /// The same request about another object, whose labels it takes.
    pub fn about(&self, object: Value) -> Self {
        let labels = object.pointer("/metadata/labels").cloned().unwrap_or_default();
        let labels = KnownLabels::exactly(serde_json::from_value(labels).unwrap_or_default());
        Self { object, labels, ..self.clone() }
    }

    pub fn moved_to(self, namespace: &Namespace) -> Self {
        Self { namespace: Some(namespace.clone()), ..self }
            .with(json!({"metadata": {"namespace": namespace.name}}))
    }

    pub fn name(&self) -> Option<&str> {
        self.object.pointer("/metadata/name")?.as_str()
    }

    pub fn namespace_name(&self) -> Option<&str> {
        self.namespace.as_ref().map(|namespace| &*namespace.name)
    }

    pub fn subresource(&self) -> &str {
        self.resource.split().1
    }

    /// Whether it creates or updates an object itself, as a user would.
    pub fn is_ordinary(&self) -> bool {
        self.writes_its_object() && self.subresource().is_empty()
    }

    /// The same, or through its `status`.
    pub fn writes_its_object(&self) -> bool {
        self.variant == Variant::Ordinary
            && matches!(self.operation, Operation::Create | Operation::Update)
            && matches!(self.subresource(), "" | "status")
    }

    /// The `request` of an AdmissionReview in which the object has been converted to `version`. Like
    /// kube-apiserver, it leaves out what is empty.
    pub fn to_json(&self, uid: &str, version: &str) -> Value {
        let (name, subresource) = self.resource.split();
        let resource =
            |version| json!({"group": self.resource.group, "version": version, "resource": name});
        let converted = |object: &Value| self.relabelled(object, &self.resource.version, version);
        let old_object = self.old_object.as_ref().unwrap_or(&self.object);
        let (object, old_object, options) = match self.operation {
            Operation::Create => (Some(&self.object), None, Some("CreateOptions")),
            Operation::Update => (Some(&self.object), Some(old_object), Some("UpdateOptions")),
            Operation::Delete => (None, Some(old_object), Some("DeleteOptions")),
            Operation::Connect => (Some(&self.object), None, None),
        };
        let object_name = match (self.variant, self.operation) {
            (Variant::Collection, _) => None,
            (_, Operation::Connect) => Some(crate::sample::NAME),
            _ => self.name(),
        };
        let optional = [
            ("name", object_name),
            ("namespace", self.namespace_name()),
            ("subResource", Some(subresource)),
            ("requestSubResource", Some(subresource)),
        ];
        let mut request = json!({
            "uid": uid, "operation": self.operation.as_str(), "dryRun": false,
            "kind": kind_of(&converted(&self.object)), "requestKind": kind_of(&self.object),
            "resource": resource(version), "requestResource": resource(&self.resource.version),
            "userInfo": self.user_info(),
            "object": object.map(converted), "oldObject": old_object.map(converted),
            "options": options.map(|kind| json!({"apiVersion": "meta.k8s.io/v1", "kind": kind})),
        });
        let present = |(key, text): (_, Option<&str>)| {
            text.filter(|text| !text.is_empty()).map(|text| (key, json!(text)))
        };
        merge(&mut request, optional.into_iter().filter_map(present).collect());
        request
    }

    /// `object` marked as version `to`, if it is of this resource's kind in version `from`.
    pub fn relabelled(&self, object: &Value, from: &str, to: &str) -> Value {
        let [from, to] = [from, to].map(|version| format!("{}/{version}", self.resource.group));
        let mut object = object.clone();
        if let Some(api_version) = object.get_mut("apiVersion").filter(|it| **it == from) {
            *api_version = to.into();
        }
        object
    }

    fn user_info(&self) -> User {
        let groups = match &*self.user {
            API_SERVER => vec!["system:masters".to_owned()],
            KUBELET => vec!["system:nodes".to_owned()],
            _ => self.groups.clone(),
        };
        User::impersonated(self.user.clone(), groups)
    }
}

fn kind_of(object: &Value) -> Value {
    let api_version = object.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
    let (group, version) = split_api_version(api_version);
    json!({"group": group, "version": version, "kind": object.get("kind")})
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.operation.as_str(), self.resource.name)?;
        if self.resource.versions.len() > 1 {
            write!(f, " ({})", self.resource.version)?;
        }
        match &self.namespace {
            Some(namespace) if self.resource.namespaced => write!(f, " in {}", namespace.name)?,
            Some(namespace) => write!(f, "/{}", namespace.name)?,
            None => {}
        }
        f.write_str(match self.variant {
            Variant::Ordinary | Variant::Restricted => "",
            Variant::Unnamed => " with only a generateName",
            Variant::Controlled => " by a controller",
            Variant::Mirror => " as a mirror pod",
            Variant::Collection => " as a collection",
        })
    }
}

/// `object` with the defaults that the API server fills in, if its kind is built in.
pub fn defaulted(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        Catalog::builtin().apply_defaults(members);
    }
    object
}

/// Lays `overlay` over `base`: objects by key, lists by position.
pub fn merge(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            for (key, value) in overlay {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(overlay)) => {
            base.resize(base.len().max(overlay.len()), Value::Null);
            base.iter_mut().zip(overlay).for_each(|(base, overlay)| merge(base, overlay));
        }
        (base, overlay) => *base = overlay,
    }
}
