//! The review that an API server would send for a manifest.

use std::collections::BTreeMap;

use doorward_json::{Document, Draft, LimitError};
use doorward_schema::{Catalog, Kind, guess_plural, split_api_version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::stages::Defaulted;
use super::{Defaults, OfflineReview, Operation, Review, ReviewError};

/// A request, described by its objects.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OfflineRequest {
    /// What is done. The default is CREATE.
    #[serde(default)]
    pub operation: Operation,
    /// The subresource, such as `status`.
    pub sub_resource: Option<String>,
    /// The resource, where the object's kind does not tell it: `deployments.apps` for a Scale.
    pub resource: Option<String>,
    /// The object's name, where it has no metadata.
    pub name: Option<String>,
    /// The namespace of a namespaced object that names none. The default is `default`.
    pub namespace: Option<String>,
    /// Who asks. The default is an authenticated user with no other group.
    #[serde(default)]
    pub user: User,
    /// Whether the request is a dry run.
    #[serde(default)]
    pub dry_run: bool,
    /// When the request is made, such as `2027-03-01T00:00:00Z`. It is what `now()` gives, what
    /// exceptions expire by, and a new object's `creationTimestamp`.
    pub time: Option<String>,
    /// Whether a DELETE is part of the deletion of a whole collection. Such a request has no name.
    #[serde(default)]
    pub collection: bool,
    /// The new object. A DELETE has none.
    pub object: Option<Map<String, Value>>,
    /// The stored object, for an UPDATE or a DELETE.
    pub old_object: Option<Map<String, Value>>,
}

/// Who makes a request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct User {
    /// The user's name.
    #[serde(default)]
    pub username: String,
    /// The user's uid.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// The user's groups.
    #[serde(default)]
    pub groups: Vec<String>,
    /// What else the authenticator says of the user.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl Default for User {
    fn default() -> Self {
        Self::impersonated("user".to_owned(), Vec::new())
    }
}

impl User {
    pub(crate) fn service_account(namespace: &str, name: &str) -> Self {
        let username = format!("system:serviceaccount:{namespace}:{name}");
        let groups = vec![
            "system:serviceaccounts".to_owned(),
            format!("system:serviceaccounts:{namespace}"),
        ];
        Self { username, uid: String::new(), groups, extra: BTreeMap::new() }
    }

    /// The user that `kubectl --as` and `--as-group` give, with the groups that the API server adds.
    pub fn impersonated(username: String, mut groups: Vec<String>) -> Self {
        let account = username.strip_prefix("system:serviceaccount:");
        let account = account.and_then(|account| account.split_once(':'));
        if let Some((namespace, name)) = account.filter(|_| groups.is_empty()) {
            groups = Self::service_account(namespace, name).groups;
        }
        let everyone = match username.as_str() {
            "system:anonymous" => "system:unauthenticated",
            _ => "system:authenticated",
        };
        if !groups.iter().any(|group| group == everyone) {
            groups.push(everyone.to_owned());
        }
        Self { username, uid: String::new(), groups, extra: BTreeMap::new() }
    }
}

/// Why no API server would send the request.
#[derive(Debug, thiserror::Error)]
pub enum OfflineError {
    /// The objects do not fit the operation.
    #[error("{0}")]
    Objects(&'static str),
    /// The kind belongs to a subresource that several resources have.
    #[error("`resource` must say whose subresource this is, as in `deployments.apps`")]
    AmbiguousResource,
    /// `resource` names nothing known.
    #[error("no resource is called {0:?}; add its CustomResourceDefinition to the state")]
    UnknownResource(String),
    /// The objects are past a limit.
    #[error(transparent)]
    Review(#[from] ReviewError),
    /// Likewise.
    #[error(transparent)]
    Limit(#[from] LimitError),
}

fn without_nulls(review: &Document, catalog: &Catalog) -> Result<Document, LimitError> {
    let mut draft = Draft::from(review.root());
    let request = draft.members().and_then(|review| review.get_mut("request")?.members());
    for (key, member) in request.into_iter().flatten() {
        if let ("object" | "oldObject", Draft::Shared(object)) = (&**key, &*member) {
            *member = catalog.without_nulls(*object);
        }
    }
    draft.freeze()
}

impl OfflineRequest {
    /// Builds the review. As in a cluster, a namespaced object is put in a namespace.
    pub fn into_review(
        mut self,
        catalog: &Catalog,
        defaults: Defaults,
    ) -> Result<OfflineReview, OfflineError> {
        let time = self.time.as_deref().map(str::parse::<jiff::Timestamp>).transpose();
        let time =
            time.or(Err(OfflineError::Objects("`time` is written like 2027-03-01T00:00:00Z")))?;
        if self.collection && self.operation != Operation::Delete {
            return Err(OfflineError::Objects("only a DELETE can be of a `collection`"));
        }
        let subject = self.subject()?;
        let text =
            |value: Option<&Value>| value.and_then(Value::as_str).unwrap_or_default().to_owned();
        let metadata =
            |key| Some(text(subject.get("metadata")?.get(key))).filter(|value| !value.is_empty());
        let (api_version, kind) = (text(subject.get("apiVersion")), text(subject.get("kind")));
        if api_version.is_empty() || kind.is_empty() {
            return Err(OfflineError::Objects("the object needs `apiVersion` and `kind`"));
        }
        let (name, namespace) = (metadata("name").or(self.name.clone()), metadata("namespace"));
        let (group, version) = split_api_version(&api_version);
        let known = self.resource_kind(catalog, group, version, &kind)?;
        let (resource_group, resource_version, plural) = match known {
            Some(known) => (&*known.group, &*known.version, known.plural.clone()),
            None => (group, version, guess_plural(&kind)),
        };
        let namespace = namespace.or(self.namespace.take());
        let is_namespaced = known.map_or(namespace.is_some(), |known| known.namespaced);
        let namespace = is_namespaced.then(|| namespace.unwrap_or_else(|| "default".into()));
        for object in self.object.iter_mut().chain(&mut self.old_object) {
            if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
                metadata.remove("namespace");
                metadata.extend(namespace.iter().map(|it| ("namespace".to_owned(), json!(it))));
            }
        }
        // The options of a CONNECT are read from its URL.
        let applies_defaults =
            defaults == Defaults::Applied && self.operation != Operation::Connect;
        if applies_defaults {
            self.apply_defaults(catalog);
        }
        let is_namespace = resource_group.is_empty() && plural == "namespaces";
        let kind = json!({"group": group, "version": version, "kind": kind});
        let resource =
            json!({"group": resource_group, "version": resource_version, "resource": plural});
        let mut request = json!({
            "uid": "00000000-0000-0000-0000-000000000000",
            "kind": kind,
            "requestKind": kind,
            "resource": resource,
            "requestResource": resource,
            "subResource": self.sub_resource,
            "requestSubResource": self.sub_resource,
            "namespace": if is_namespace { &name } else { &namespace },
            "name": name.as_ref().filter(|_| !self.collection),
            "operation": self.operation,
            "userInfo": self.user,
            "dryRun": self.dry_run,
        });
        if let Value::Object(request) = &mut request {
            request.retain(|_, value| !value.is_null() && value != "");
            request.insert("options".into(), self.options());
            request.insert("object".into(), self.object.map_or(Value::Null, Value::Object));
            request.insert("oldObject".into(), self.old_object.map_or(Value::Null, Value::Object));
        }
        let mut review = Value::from_iter([
            ("apiVersion", json!("admission.k8s.io/v1")),
            ("kind", json!("AdmissionReview")),
            ("request", request),
        ]);
        let document = Document::from_value(&review).map_err(ReviewError::from)?;
        let timed = |review: Review| Review { time: time.unwrap_or(review.time), ..review };
        if !applies_defaults {
            return Ok(timed(Review::new(without_nulls(&document, catalog)?)?).into());
        }
        let object = review.pointer_mut("/request/object").map(Value::take).unwrap_or_default();
        let defaulted =
            Defaulted { object, catalog: catalog.clone(), time: time.map(|it| format!("{it:.0}")) };
        Ok(OfflineReview { review: timed(Review::new(document)?), defaulted: Some(defaulted) })
    }

    fn apply_defaults(&mut self, catalog: &Catalog) {
        if let Some(old) = &mut self.old_object {
            catalog.prepare_stored(old);
        }
        let Some(object) = &mut self.object else { return };
        if let Some(old) = &self.old_object {
            catalog.inherit(object, old, self.sub_resource.as_deref().unwrap_or_default());
        }
        catalog.apply_defaults(object);
    }

    /// The object that names the request.
    fn subject(&self) -> Result<&Map<String, Value>, OfflineError> {
        use Operation::{Connect, Create, Delete, Update};
        let problem = match (self.operation, &self.object, &self.old_object) {
            (Create | Connect, Some(object), None)
            | (Update, Some(object), Some(_))
            | (Delete, None, Some(object)) => return Ok(object),
            (Create | Connect, ..) => "a CREATE or CONNECT has `object` and no `oldObject`",
            (Update, ..) => "an UPDATE has both `object` and `oldObject`",
            (Delete, ..) => "a DELETE has `oldObject` and no `object`",
        };
        Err(OfflineError::Objects(problem))
    }

    /// The catalog's entry for the resource that the request goes to.
    fn resource_kind<'c>(
        &self,
        catalog: &'c Catalog,
        group: &str,
        version: &str,
        kind: &str,
    ) -> Result<Option<&'c Kind>, OfflineError> {
        let own = catalog.kind(group, version, kind);
        Ok(match (&self.resource, self.sub_resource.as_deref()) {
            (Some(resource), _) => {
                let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
                let named = |other: &&Kind| other.plural == plural && other.group == group;
                let found = own.filter(named).or_else(|| catalog.iter().find(named));
                Some(found.ok_or_else(|| OfflineError::UnknownResource(resource.clone()))?)
            }
            (None, Some(subresource))
                if own.is_none_or(|own| own.subresource(subresource).is_none()) =>
            {
                let mut parents = catalog.iter().filter(|parent| {
                    let found = parent.subresource(subresource);
                    found.is_some_and(|it| it.kind == kind && it.group == group)
                });
                match (parents.next(), parents.next()) {
                    (_, Some(_)) => return Err(OfflineError::AmbiguousResource),
                    (parent, None) => parent.or(own),
                }
            }
            (None, _) => own,
        })
    }

    fn options(&self) -> Value {
        let kind = match self.operation {
            Operation::Create => "CreateOptions",
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
            Operation::Connect => return Value::Null,
        };
        let always = [("apiVersion", json!("meta.k8s.io/v1")), ("kind", json!(kind))];
        always.into_iter().chain(self.dry_run.then(|| ("dryRun", json!(["All"])))).collect()
    }
}
