//! Object queries and access reviews.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Index, LookupError};
use crate::KindRef;
use crate::names::is_path_segment;
use crate::spec::{Consistency, LabelSelector};

/// Asks for some objects of one kind. It borrows, so that a cache hit allocates nothing for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query<'q> {
    /// The kind.
    pub kind: Cow<'q, KindRef>,
    /// Empty for all namespaces. It is ignored for a cluster-scoped kind.
    pub namespace: Cow<'q, str>,
    /// Whether its lookup is limited to some namespaces, and so reads a cache of this one alone.
    pub is_limited: bool,
    /// Which objects.
    pub select: Select<'q>,
    /// The scope that the kind must have for the query to be valid.
    pub assumes: Option<Scope>,
    /// Whether a recent answer will do.
    pub consistency: Consistency,
}

/// Which objects a [`Query`] asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Select<'q> {
    /// The one with this name.
    Name(Cow<'q, str>),
    /// Those with matching labels.
    Labels(Cow<'q, LabelSelector>),
    /// Those for which the index yields the key.
    Key(Cow<'q, Arc<Index>>, Cow<'q, str>),
}

impl Select<'_> {
    pub(crate) fn borrowed(&self) -> Select<'_> {
        match self {
            Self::Name(name) => Select::Name(Cow::Borrowed(name)),
            Self::Labels(selector) => Select::Labels(Cow::Borrowed(selector)),
            Self::Key(index, key) => Select::Key(Cow::Borrowed(index), Cow::Borrowed(key)),
        }
    }
}

/// Where a kind's objects live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// In namespaces.
    Namespaced,
    /// Cluster-scoped.
    Cluster,
}

impl Scope {
    /// The scope that discovery's `namespaced` flag stands for.
    pub fn of(namespaced: bool) -> Self {
        if namespaced { Self::Namespaced } else { Self::Cluster }
    }
}

impl Query<'_> {
    /// The [namespace](super::CacheSpec::namespace) of the cache that answers it.
    pub fn cache_namespace(&self) -> Option<&str> {
        self.is_limited.then_some(&self.namespace)
    }

    /// The namespace to read, given the kind's scope.
    pub(super) fn namespace_in(&self, scope: Scope) -> Result<&str, LookupError> {
        match scope {
            _ if self.assumes.is_some_and(|assumed| assumed != scope) => {
                Err(LookupError::WrongScope(scope))
            }
            Scope::Namespaced => Ok(&self.namespace),
            Scope::Cluster => Ok(""),
        }
    }

    /// Whether no object can match, because a name or label is one that Kubernetes never stores.
    /// Such text comes from users, and must not reach a URL.
    pub(crate) fn is_impossible(&self) -> bool {
        !(self.namespace.is_empty() || is_path_segment(&self.namespace))
            || match &self.select {
                Select::Name(name) => !is_path_segment(name),
                Select::Labels(selector) => selector.error().is_some(),
                Select::Key(..) => false,
            }
    }

    /// Describes the query without the names and keys that an expression computed.
    pub(crate) fn summary(&self) -> String {
        match &self.select {
            Select::Name(_) => format!("{} by name", self.kind),
            Select::Labels(selector) if selector.is_empty() => format!("{} objects", self.kind),
            Select::Labels(_) => format!("{} objects by label", self.kind),
            Select::Key(index, _) => format!("{} objects by {}", self.kind, index.name()),
        }
    }

    pub(crate) fn to_static(&self) -> Query<'static> {
        fn own<T: ToOwned + ?Sized>(value: &T) -> Cow<'static, T> {
            Cow::Owned(value.to_owned())
        }
        Query {
            kind: own(&*self.kind),
            namespace: own(&*self.namespace),
            select: match &self.select {
                Select::Name(name) => Select::Name(own(&**name)),
                Select::Labels(selector) => Select::Labels(own(&**selector)),
                Select::Key(index, key) => Select::Key(own(&**index), own(&**key)),
            },
            is_limited: self.is_limited,
            assumes: self.assumes,
            consistency: self.consistency,
        }
    }
}

impl fmt::Display for Query<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.select {
            Select::Name(name) => write!(formatter, "{} {name:?}", self.kind)?,
            _ => formatter.write_str(&self.summary())?,
        }
        if self.namespace.is_empty() {
            Ok(())
        } else {
            write!(formatter, " in namespace {:?}", self.namespace)
        }
    }
}

/// Asks whether a user may do something, as a `SubjectAccessReview` does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AccessReview {
    /// The user's name.
    pub user: String,
    /// The user's uid.
    pub uid: String,
    /// The user's groups.
    pub groups: Vec<String>,
    /// What else the authenticator said of the user.
    pub extra: BTreeMap<String, Vec<String>>,
    /// What the user would do.
    pub verb: String,
    /// What the user would do it to.
    pub target: Target,
}

/// What an [`AccessReview`] is about. An empty string means "any" or "none", as in Kubernetes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are those of a SubjectAccessReview")]
pub enum Target {
    /// A non-resource URL path.
    Path(String),
    /// A resource.
    Resource {
        group: String,
        resource: String,
        subresource: String,
        namespace: String,
        name: String,
        field_selector: String,
        label_selector: String,
    },
}

/// The answer to an [`AccessReview`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// Whether the user may.
    pub allowed: bool,
    /// What the authorizer gave as its reason.
    pub reason: String,
    /// What went wrong inside the authorizer, which decided all the same.
    pub error: Option<String>,
}
