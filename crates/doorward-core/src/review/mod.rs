//! The `AdmissionReview` that the API server sends.

mod cleanup;
mod offline;
mod stages;
mod stored;

pub use cleanup::{CLEANUP_KEYS, MAX_CLEANUP_KEYS, MAX_CLEANUP_PAIRS, is_empty_value};
use doorward_json::{Document, Draft, Json, ParseError};
use jiff::Timestamp;
pub use offline::{OfflineError, OfflineRequest, User};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use stages::{Defaults, OfflineReview};

/// The groups and resources whose objects no error may quote.
pub const CONFIDENTIAL_RESOURCES: [(&str, &str); 2] =
    [("", "secrets"), ("authentication.k8s.io", "tokenreviews")];

/// An `AdmissionReview` with a request. It is parsed once and never decoded into types.
#[derive(Clone)]
pub struct Review {
    document: Document,
    operation: Operation,
    /// When it arrived.
    time: Timestamp,
}

/// Why a body is not an `AdmissionReview`.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    /// It is not JSON, or is past a limit.
    #[error("the body is not usable JSON: {0}")]
    Json(#[from] ParseError),
    /// A field is missing or has the wrong value.
    #[error("not an AdmissionReview: `{field}` must be {expected}")]
    Field {
        /// The field's path.
        field: &'static str,
        /// What it must be.
        expected: &'static str,
    },
}

/// What is being done to an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    /// It is being created.
    #[default]
    Create,
    /// It is being updated or patched.
    Update,
    /// It is being deleted.
    Delete,
    /// A client is connecting to it.
    Connect,
}

impl Operation {
    /// Every operation.
    pub const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Connect];

    /// Its name on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }

    /// The operations that admission sees on a subresource in an API group. An aggregated API server may
    /// give a name of its own any meaning.
    pub fn of_subresource(group: &str, subresource: &str) -> &'static [Self] {
        match (subresource, group) {
            ("", _) => &[Self::Create, Self::Update, Self::Delete],
            ("log", "") => &[],
            ("attach" | "exec" | "portforward" | "proxy", "") => &[Self::Connect],
            ("binding" | "eviction" | "token", "") => &[Self::Create],
            ("status" | "scale", _) | (_, "" | "certificates.k8s.io") => &[Self::Update],
            _ => &Self::ALL,
        }
    }

    /// The operation with this name on the wire.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|operation| operation.as_str() == name)
    }
}

impl Review {
    /// Parses a request body.
    pub fn parse(body: &[u8]) -> Result<Self, ReviewError> {
        Self::new(Document::parse_review(body)?)
    }

    /// Checks that a document is an `AdmissionReview` with a request.
    pub fn new(document: Document) -> Result<Self, ReviewError> {
        let require = |holds: bool, field, expected| {
            if holds { Ok(()) } else { Err(ReviewError::Field { field, expected }) }
        };
        let root = document.root();
        require(root.text_at(&["kind"]) == "AdmissionReview", "kind", "\"AdmissionReview\"")?;
        let version = root.text_at(&["apiVersion"]);
        let known_version = matches!(version, "admission.k8s.io/v1" | "admission.k8s.io/v1beta1");
        require(known_version, "apiVersion", "\"admission.k8s.io/v1\"")?;
        let request = member(root, "request");
        require(request.as_object().is_some(), "request", "an object")?;
        require(!request.text_at(&["uid"]).is_empty(), "request.uid", "a string")?;
        let resource = request.text_at(&["resource", "resource"]);
        require(!resource.is_empty(), "request.resource.resource", "a string")?;
        for (key, field) in [("object", "request.object"), ("oldObject", "request.oldObject")] {
            let object = member(request, key);
            require(object.is_null() || object.as_object().is_some(), field, "an object or null")?;
        }
        let (field, expected) = ("request.operation", "CREATE, UPDATE, DELETE or CONNECT");
        let operation = Operation::named(request.text_at(&["operation"]));
        let operation = operation.ok_or(ReviewError::Field { field, expected })?;
        Ok(Self { document, operation, time: Timestamp::now() })
    }

    /// The review's own `apiVersion`, which the answer repeats.
    pub fn api_version(&self) -> &str {
        self.document.root().text_at(&["apiVersion"])
    }

    /// What the answer must repeat.
    pub fn uid(&self) -> &str {
        self.document.root().text_at(&["request", "uid"])
    }

    /// The request.
    pub fn request(&self) -> Request<'_> {
        let json = member(self.document.root(), "request");
        let (resource, name) = (Resource::read(member(json, "resource")), json.text_at(&["name"]));
        let requested = json.get("requestResource").filter(|json| !json.is_null());
        Request {
            json,
            operation: self.operation,
            time: self.time,
            resource,
            requested: requested.map_or(resource, Resource::read),
            subresource: json.text_at(&["subResource"]),
            namespace: json.text_at(&["namespace"]),
            name,
            requested_name: name,
            object: member(json, "object"),
            old_object: member(json, "oldObject"),
        }
    }
}

pub(crate) fn member<'a>(object: Json<'a>, key: &str) -> Json<'a> {
    object.get(key).unwrap_or_else(|| Json::null())
}

/// The parts of a [`Review`] that matching needs. An absent string is empty.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The whole `request`.
    pub json: Json<'a>,
    /// What is being done.
    pub operation: Operation,
    /// What `now()` gives, and what exceptions expire by.
    pub time: Timestamp,
    /// The resource, in the version that the objects are in.
    pub resource: Resource<'a>,
    /// The resource in the version that the client used.
    pub requested: Resource<'a>,
    /// The subresource.
    pub subresource: &'a str,
    /// The object's namespace. A Namespace's is its own name.
    pub namespace: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// The name that the client gave, and so was authorized for.
    pub requested_name: &'a str,
    /// The new object, or null.
    pub object: Json<'a>,
    /// The stored object, or null.
    pub old_object: Json<'a>,
}

impl<'a> Request<'a> {
    /// The group, version and kind of the objects.
    pub fn kind(&self) -> (&'a str, &'a str, &'a str) {
        let kind = member(self.json, "kind");
        (kind.text_at(&["group"]), kind.text_at(&["version"]), kind.text_at(&["kind"]))
    }

    /// The object's name, unless that is yet to be generated.
    pub fn object_name(&self) -> Option<&'a str> {
        let of = |object: Json<'a>| object.text_at(&["metadata", "name"]);
        [self.name, of(self.object), of(self.old_object)].into_iter().find(|name| !name.is_empty())
    }

    /// The object's name, or the prefix from which it is yet to be generated.
    pub fn display_name(&self) -> &'a str {
        self.object_name().unwrap_or_else(|| self.object.text_at(&["metadata", "generateName"]))
    }

    /// When a collection is deleted, each object is reviewed with no `name`. This is such a request's
    /// JSON with the name put in.
    pub(crate) fn json_with_deleted_name(&self) -> Option<Document> {
        if self.operation != Operation::Delete || !self.name.is_empty() {
            return None;
        }
        let mut json = Draft::from(self.json);
        json.members()?.insert("name".into(), Draft::String(self.object_name()?.into()));
        json.freeze().ok()
    }

    /// Whether the objects hold credentials.
    pub(crate) fn is_confidential(&self) -> bool {
        CONFIDENTIAL_RESOURCES.contains(&(self.resource.group, self.resource.resource))
    }

    pub(crate) fn user(&self) -> User {
        let user = member(self.json, "userInfo");
        let strings = |list: Json<'_>| {
            list.items_at(&[]).filter_map(Json::as_str).map(str::to_owned).collect()
        };
        let extra = user.entries_at(&["extra"]);
        User {
            username: user.text_at(&["username"]).to_owned(),
            uid: user.text_at(&["uid"]).to_owned(),
            groups: strings(member(user, "groups")),
            extra: extra.map(|(key, values)| (key.to_owned(), strings(values))).collect(),
        }
    }

    /// Whether the object is a Namespace.
    pub fn is_about_a_namespace(&self) -> bool {
        self.resource.group.is_empty() && self.resource.resource == "namespaces"
    }

    /// Whether the object lives in a namespace, or is one.
    pub(crate) fn has_a_namespace(&self) -> bool {
        !self.namespace.is_empty() || self.is_about_a_namespace()
    }

    /// The namespace that the object lives in, or is.
    pub fn own_namespace(&self) -> Option<&'a str> {
        let name = if self.is_about_a_namespace() { self.given_name() } else { self.namespace };
        Some(name).filter(|name| !name.is_empty())
    }

    /// The name that the API server has for the object, which no mutation can have written.
    pub(crate) fn given_name(&self) -> &'a str {
        if self.name.is_empty() {
            self.old_object.text_at(&["metadata", "name"])
        } else {
            self.name
        }
    }

    /// Whether the object lives in a namespace.
    pub fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty() && !self.is_about_a_namespace()
    }
}

/// A resource in one API version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource<'a> {
    /// The API group, which is empty for the core group.
    pub group: &'a str,
    /// The version within the group.
    pub version: &'a str,
    /// The plural name.
    pub resource: &'a str,
}

impl<'a> Resource<'a> {
    fn read(json: Json<'a>) -> Self {
        let text = |key| json.text_at(&[key]);
        Self { group: text("group"), version: text("version"), resource: text("resource") }
    }
}
