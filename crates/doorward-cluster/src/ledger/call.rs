//! The calls that a replica makes for the ledger's Lease, and their replies.

use super::contents::Contents;

/// One version of the Lease.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stored {
    pub(super) uid: String,
    pub(super) version: u64,
    pub(super) contents: Contents,
}

/// A call to the API server. There is one at a time.
#[derive(Clone, Debug)]
pub(super) enum Call {
    Read,
    Create(Contents),
    /// Stores the contents if the Lease still has that uid and version.
    Replace(Stored),
    /// The same as a dry run.
    Check(Stored),
}

#[derive(Clone, Debug)]
pub(super) enum Reply {
    /// The Lease as it is after the call, if it exists.
    Stored(Option<Stored>),
    /// The Lease is not as the call expected, and nothing was written.
    Conflict,
    Forbidden(String),
    /// A write may have been stored all the same.
    Failed(String),
}
