//! Why a lookup has no answer. "Not found" is an answer, so it is not here.

use std::sync::Arc;

use super::Scope;

/// A failed lookup.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    /// No usable answer came. The text repeats nothing of the query.
    #[error("{0}")]
    Unreachable(Arc<str>),
    /// The cluster answered with an error.
    #[error("{summary}: {message}")]
    Failed {
        /// Who failed, and with which code.
        summary: Arc<str>,
        /// The cluster's message, which may repeat the query.
        message: Arc<str>,
    },
    /// The API server did not answer before the request's deadline.
    #[error("the API server did not answer in time")]
    TimedOut,
    /// Too many live reads are waiting already.
    #[error("too many lookups are waiting for the API server")]
    Overloaded,
    /// The cluster has no such kind, perhaps not yet.
    #[error("the cluster does not serve this kind; is its CustomResourceDefinition installed?")]
    NotServed,
    /// The cluster serves the kind, and has no OpenAPI schema for it.
    #[error("the API server publishes none for this kind")]
    NoSchema,
    /// Doorward's own account may not make the read.
    #[error("Doorward lacks the RBAC permission: {0}")]
    Forbidden(Arc<str>),
    /// The kind has this scope, and the query assumed the other.
    #[error("{}", match .0 {
        Scope::Namespaced => "the kind is namespaced, and no namespace was given",
        Scope::Cluster => "the kind is cluster-scoped, and a namespace was given",
    })]
    WrongScope(Scope),
    /// The query is for a namespace that its lookup may not read.
    #[error("the namespace is not among the lookup's `namespaces`")]
    OtherNamespace,
    /// An index cannot be trusted, since its expression reads what the lookup does not keep.
    #[error("{0}")]
    BrokenIndex(Arc<str>),
    /// One request needs more live reads than it may make.
    #[error("one request may make {reads} live reads, in {rounds} rounds")]
    TooMany {
        /// The limit on reads.
        reads: usize,
        /// The limit on reads that depend on each other.
        rounds: usize,
    },
}

impl LookupError {
    /// Like its `Display`, but without the cluster's message.
    pub fn summary(&self) -> String {
        match self {
            Self::Failed { summary, .. } => summary.to_string(),
            Self::Forbidden(_) => "Doorward lacks the RBAC permission".to_owned(),
            Self::Unreachable(_)
            | Self::TimedOut
            | Self::Overloaded
            | Self::NotServed
            | Self::NoSchema
            | Self::WrongScope(_)
            | Self::OtherNamespace
            | Self::BrokenIndex(_)
            | Self::TooMany { .. } => self.to_string(),
        }
    }

    /// Whether trying again can help. If not, the policy or its installation is at fault.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Unreachable(_)
            | Self::Failed { .. }
            | Self::TimedOut
            | Self::Overloaded
            | Self::NotServed => true,
            Self::NoSchema
            | Self::Forbidden(_)
            | Self::WrongScope(_)
            | Self::OtherNamespace
            | Self::BrokenIndex(_)
            | Self::TooMany { .. } => false,
        }
    }
}
