//! What the engine asks of a cluster, and a cluster made of files.
//!
//! The engine never waits. It takes what a [`Cluster`] can answer at once, and hands anything else
//! back to its caller as a [`Need`].

mod error;
mod memory;
mod postings;
mod query;
mod rbac;
mod slots;
mod spec;
mod state;
mod store;
mod table;

use std::fmt;
use std::sync::Arc;

use doorward_json::{Document, Projection};
use doorward_schema::{Catalog, Schema};
pub use error::LookupError;
pub use memory::MemoryCluster;
pub use query::{Access, AccessReview, Query, Scope, Select, Target};
pub use spec::{CacheKey, CacheSpec, Index};
pub use state::{State, api_resource};
pub use store::{Scan, Store, identity};
pub use table::Unindexed;

use crate::KindRef;

/// Objects sorted by namespace and name. Most queries find one.
pub type Objects = smallvec::SmallVec<[Arc<Document>; 1]>;

/// A [`Cluster`]'s immediate answer.
#[derive(Debug)]
pub enum Reading<T> {
    /// The answer, as good as a live read.
    Exact(Result<T, LookupError>),
    /// A recent answer: enough to allow a request, but not to deny one.
    Cached(T),
    /// It takes a live read.
    MustFetch,
}

/// The objects that policies may look up. No method may block.
pub trait Cluster {
    /// The objects that `query` selects, with at least these `fields`, or whole if there are none.
    fn objects(&self, query: &Query<'_>, fields: Option<&Projection>) -> Reading<Objects>;

    /// Whether a user may do something.
    fn access(&self, review: &AccessReview) -> Reading<Access>;

    /// How objects of a kind are typed and merged.
    fn schema(&self, kind: &KindRef) -> Reading<Schema>;

    /// The kinds that are known without asking.
    fn catalog(&self) -> &Catalog;

    /// Where its objects come from.
    fn origin(&self) -> Origin;
}

/// Where the objects of a [`Cluster`] come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An API server.
    ApiServer,
    /// Files that whoever gets the answers may not be able to read.
    ServedFiles,
    /// Files of the user who gets the answers. Only then may an error quote their values.
    OwnFiles,
}

/// A live read that a decision waits for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// See [`Cluster::objects`].
    Objects(Query<'static>),
    /// See [`Cluster::access`].
    Access(AccessReview),
    /// See [`Cluster::schema`].
    Schema(KindRef),
}

/// A [`Need`] with the result of its read.
#[derive(Clone, Debug)]
pub enum Fetched {
    /// Answers [`Need::Objects`].
    Objects(Query<'static>, Result<Objects, LookupError>),
    /// Answers [`Need::Access`].
    Access(AccessReview, Result<Access, LookupError>),
    /// Answers [`Need::Schema`].
    Schema(KindRef, Result<Schema, LookupError>),
}

impl Fetched {
    /// The read that it answers.
    pub fn need(&self) -> Need {
        match self {
            Self::Objects(query, _) => Need::Objects(query.clone()),
            Self::Access(review, _) => Need::Access(review.clone()),
            Self::Schema(kind, _) => Need::Schema(kind.clone()),
        }
    }

    /// Why the read failed, if it did.
    pub fn error(&self) -> Option<&LookupError> {
        match self {
            Self::Objects(_, result) => result.as_ref().err(),
            Self::Access(_, result) => result.as_ref().err(),
            Self::Schema(_, result) => result.as_ref().err(),
        }
    }
}

impl Need {
    /// Like its `Display`, but without the names that an expression chose.
    pub fn summary(&self) -> String {
        match self {
            Self::Objects(query) => format!("look up {}", query.summary()),
            Self::Access(_) => "review access".to_owned(),
            Self::Schema(_) => self.to_string(),
        }
    }

    /// The objects that it reads, if it reads objects.
    pub fn cache_key(&self) -> Option<CacheKey> {
        let Self::Objects(query) = self else { return None };
        Some(CacheKey {
            kind: KindRef::clone(&query.kind),
            namespace: query.cache_namespace().map(Arc::from),
        })
    }

    /// The result of this read if it fails with `error`.
    pub fn failed(self, error: LookupError) -> Fetched {
        match self {
            Self::Objects(query) => Fetched::Objects(query, Err(error)),
            Self::Access(review) => Fetched::Access(review, Err(error)),
            Self::Schema(kind) => Fetched::Schema(kind, Err(error)),
        }
    }
}

/// Completes the sentence "could not …".
impl fmt::Display for Need {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Objects(query) => write!(formatter, "look up {query}"),
            Self::Access(review) => write!(formatter, "review the access of {:?}", review.user),
            Self::Schema(kind) => write!(formatter, "read the schema of {kind}"),
        }
    }
}
