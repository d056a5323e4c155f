//! Whether kube-apiserver would send a request to a webhook.

use std::collections::BTreeMap;
use std::fmt;

pub use doorward_core::Operation;
use doorward_core::User;
use doorward_core::names::NAMESPACE_NAME_LABEL;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use crate::webhook::Webhook;

pub type Labels = BTreeMap<String, String>;

/// The operations that store or remove an object.
pub const WRITES: [Operation; 3] = [Operation::Create, Operation::Update, Operation::Delete];

/// Whether something matches, which may be unknown. The order makes `min` an "and".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct KnownLabels {
    pub labels: Labels,
    /// Whether the object may have more.
    pub partial: bool,
}

impl KnownLabels {
    pub fn exactly(labels: Labels) -> Self {
        Self { labels, partial: false }
    }

    pub fn selected_by(&self, selector: &LabelSelector) -> Match {
        let Ok(selector) = Selector::try_from(selector.clone()) else { return Match::Maybe };
        let terms = selector.into_iter().map(|term| {
            use kube::core::Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
            let (In(key, _)
            | NotIn(key, _)
            | Equal(key, _)
            | NotEqual(key, _)
            | Exists(key)
            | DoesNotExist(key)) = &term;
            if self.partial && !self.labels.contains_key(key) {
                Match::Maybe
            } else {
                term.matches(&self.labels).into()
            }
        });
        terms.min().unwrap_or(Match::Yes)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Namespace {
    pub name: String,
    pub labels: KnownLabels,
}

impl Namespace {
    /// A namespace that could not be read.
    pub fn named(name: &str) -> Self {
        let labels = Labels::from([(NAMESPACE_NAME_LABEL.to_owned(), name.to_owned())]);
        Self { name: name.to_owned(), labels: KnownLabels { labels, partial: true } }
    }
}

/// A kind of object, or a subresource if the name has a `/`.
#[derive(Clone, PartialEq, Eq)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub name: String,
    pub kind: String,
    pub namespaced: bool,
}

impl Resource {
    pub fn v1(group: &str, name: &str, kind: &str) -> Self {
        let (group, name, kind) = (group.to_owned(), name.to_owned(), kind.to_owned());
        Self { group, version: "v1".to_owned(), name, kind, namespaced: true }
    }

    pub fn pods() -> Self {
        Self::v1("", "pods", "Pod")
    }

    pub fn cluster_scoped(self) -> Self {
        Self { namespaced: false, ..self }
    }

    pub fn is(&self, group: &str, name: &str) -> bool {
        self.group == group && self.name == name
    }

    /// Built-in groups have no dot, or end in `k8s.io`.
    pub fn is_custom(&self) -> bool {
        self.group.contains('.') && !self.group.ends_with(".k8s.io")
    }

    pub fn api_version(&self) -> String {
        let Self { group, version, .. } = self;
        if group.is_empty() { version.clone() } else { format!("{group}/{version}") }
    }

    /// `/api/v1` or `/apis/GROUP/VERSION`.
    pub fn api_path(&self) -> String {
        doorward_kube::api_path(&self.api_version())
    }

    fn split(&self) -> (&str, &str) {
        self.name.split_once('/').unwrap_or((&self.name, ""))
    }
}

/// A write that someone might make.
#[derive(Clone, PartialEq)]
pub struct Request {
    pub operation: Operation,
    pub resource: Resource,
    /// The object's namespace, or the object itself if it is a Namespace.
    pub namespace: Option<Namespace>,
    pub labels: KnownLabels,
    pub user: String,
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
        let (labels, user) = (KnownLabels::default(), user.to_owned());
        Self { operation, resource, namespace, labels, user, object, old_object: None }
    }

    pub fn with_labels(mut self, labels: KnownLabels) -> Self {
        if !labels.labels.is_empty() {
            merge(&mut self.object, json!({"metadata": {"labels": labels.labels}}));
        }
        Self { labels, ..self }
    }

    pub fn moved_to(mut self, namespace: &Namespace) -> Self {
        merge(&mut self.object, json!({"metadata": {"namespace": namespace.name}}));
        Self { namespace: Some(namespace.clone()), ..self }
    }

    /// The `request` of an AdmissionReview. Like kube-apiserver, it leaves out what is empty.
    pub fn to_json(&self, uid: &str) -> Value {
        let Resource { group, version, kind, .. } = &self.resource;
        let (resource, subresource) = self.resource.split();
        let kind = json!({"group": group, "version": version, "kind": kind});
        let resource = json!({"group": group, "version": version, "resource": resource});
        let old_object = self.old_object.as_ref().unwrap_or(&self.object);
        let (object, old_object, options) = match self.operation {
            Operation::Create => (Some(&self.object), None, "CreateOptions"),
            Operation::Update | Operation::Connect => {
                (Some(&self.object), Some(old_object), "UpdateOptions")
            }
            Operation::Delete => (None, Some(old_object), "DeleteOptions"),
        };
        let nodes = self.user.starts_with("system:node:").then(|| "system:nodes".to_owned());
        let groups = User::impersonated(self.user.clone(), nodes.into_iter().collect()).groups;
        let mut request = json!({
            "uid": uid, "operation": self.operation.as_str(), "dryRun": false,
            "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
            "name": self.object.pointer("/metadata/name"),
            "userInfo": {"username": self.user, "groups": groups},
            "object": object, "oldObject": old_object,
            "options": {"apiVersion": "meta.k8s.io/v1", "kind": options},
        });
        if let Some(namespace) = &self.namespace {
            merge(&mut request, json!({"namespace": namespace.name}));
        }
        if !subresource.is_empty() {
            let names = json!({"subResource": subresource, "requestSubResource": subresource});
            merge(&mut request, names);
        }
        request
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.operation.as_str(), self.resource.name)?;
        match &self.namespace {
            Some(namespace) if self.resource.namespaced => write!(f, " in {}", namespace.name),
            Some(namespace) => write!(f, "/{}", namespace.name),
            None => Ok(()),
        }
    }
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

impl Webhook {
    /// Whether the request meets the rules, both selectors and the `matchConditions`.
    pub fn matches(&self, request: &Request) -> Match {
        match self.selects(request) {
            Match::No => Match::No,
            selected => selected.min(self.conditions.evaluate(request)),
        }
    }

    /// [`Self::matches`] without the `matchConditions`, which cost the most.
    pub fn selects(&self, request: &Request) -> Match {
        if !self.has_rule_for(request.operation, &request.resource) {
            return Match::No;
        }
        // A namespaceSelector never exempts a cluster-scoped object.
        let namespace = request.namespace.as_ref().map(|namespace| &namespace.labels);
        let by_namespace =
            namespace.map_or(Match::Yes, |l| l.selected_by(&self.namespace_selector));
        by_namespace.min(request.labels.selected_by(&self.object_selector))
    }

    /// Whether it has no rule, or asks for a label to be both present and absent, as a stub does.
    pub fn is_never_called(&self) -> bool {
        let terms = || self.object_selector.match_expressions.iter().flatten();
        let keys = |operator: &'static str| {
            terms().filter(move |it| it.operator == operator).map(|it| &it.key)
        };
        self.rules.is_empty() || keys("Exists").any(|key| keys("DoesNotExist").any(|it| it == key))
    }

    pub fn has_write_rule_for(&self, resource: &Resource) -> bool {
        WRITES.iter().any(|&operation| self.has_rule_for(operation, resource))
    }

    pub fn has_rule_for(&self, operation: Operation, resource: &Resource) -> bool {
        let Resource { group, version, namespaced, .. } = resource;
        let (resource, subresource) = resource.split();
        let resource = doorward_core::Resource { group, version, resource };
        self.rules.iter().any(|rule| rule.covers(operation, resource, subresource, *namespaced))
    }
}
