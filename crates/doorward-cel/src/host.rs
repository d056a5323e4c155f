//! The interface through which an evaluation reads globals, lookups and access reviews.

use crate::{Error, Global, Unknown, Value};

/// Supplies globals, lookups and access reviews to an [`Evaluator`](crate::Evaluator). By default every
/// global is null, and every answer unknown.
pub trait Host<'a> {
    /// The value of a global that the program's scope declared.
    fn global(&self, _: Global) -> Result<Value<'a>, Error<'a>> {
        Ok(Value::Null)
    }

    /// The objects that a call finds. The number is a position in [`Scope::lookups`](crate::Scope).
    fn lookup(&self, _: usize, _: LookupCall<'a>) -> Result<&'a [Value<'a>], Unknown> {
        Err(Unknown(0))
    }

    /// The answer to `authorizer…check(verb)`.
    fn authorize(&self, _: &AccessCheck<'a>) -> Result<AccessDecision<'a>, Unknown> {
        Err(Unknown(0))
    }

    /// Whether to give up. Polled about once in a thousand units of cost or of uncharged work.
    fn interrupted(&self, _cost_so_far: u64) -> bool {
        false
    }
}

/// A host for expressions that stand alone.
#[derive(Clone, Copy, Debug)]
pub struct NoHost;

impl Host<'_> for NoHost {}

/// A call on `lookups.NAME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LookupCall<'a> {
    /// `get(name)` or `get(namespace, name)`.
    Get {
        /// Empty when the call gave none.
        namespace: &'a str,
        /// The object's name.
        name: &'a str,
    },
    /// `list()`, `list(namespace)` or `list(namespace, labels)`.
    List {
        /// Empty for all namespaces.
        namespace: &'a str,
        /// The labels that an object must have, sorted by key.
        labels: &'a [(&'a str, &'a str)],
    },
    /// `by(index, key)`.
    By {
        /// A position in [`LookupSignature::indexes`](crate::LookupSignature).
        index: usize,
        /// The key to find.
        key: &'a str,
    },
}

/// An authorization check, as in a SubjectAccessReview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessCheck<'a> {
    /// Who would act.
    pub principal: Principal<'a>,
    /// An API verb, or an HTTP verb for a path.
    pub verb: &'a str,
    /// What would be acted on.
    pub target: AccessTarget<'a>,
}

/// Whose access is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Principal<'a> {
    /// The user who made the request under review.
    Requester,
    /// A service account, with the groups that Kubernetes gives every such account.
    ServiceAccount {
        /// The account's namespace.
        namespace: &'a str,
        /// The account's name.
        name: &'a str,
    },
}

/// What access is checked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessTarget<'a> {
    /// A non-resource path, such as `/healthz`.
    Path(&'a str),
    /// A resource. An attribute that is `None` is empty.
    Resource(ResourceAttributes<'a>),
    /// `authorizer.requestResource`. An attribute that is `None` is the request's.
    RequestResource(ResourceAttributes<'a>),
}

/// The attributes that an expression set on a resource check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are those of Kubernetes' ResourceAttributes")]
pub struct ResourceAttributes<'a> {
    pub group: Option<&'a str>,
    /// The plural name.
    pub resource: Option<&'a str>,
    pub subresource: Option<&'a str>,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    /// A field selector, unparsed.
    pub field_selector: Option<&'a str>,
    /// A label selector, unparsed.
    pub label_selector: Option<&'a str>,
}

/// An authorizer's answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessDecision<'a> {
    /// Whether the access is allowed.
    pub allowed: bool,
    /// The authorizer's explanation.
    pub reason: &'a str,
    /// An error that the authorizer reported with its answer. No answer at all is an [`Unknown`].
    pub error: Option<&'a str>,
}
