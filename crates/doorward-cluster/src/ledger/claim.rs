//! A verdict that is to be confirmed by the ledger, and how recent the data behind it was.

use std::time::Instant;

use doorward_core::cluster::Query;
use doorward_core::serializable::{Digest, Read, Write};
use doorward_core::spec::Consistency;
use parking_lot::Mutex;

/// An answer has every write of its kind up to `version`, and every one that finished before `as_of`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Recency {
    pub(crate) version: u64,
    pub(crate) as_of: Instant,
}

/// One evaluation of a request. There is another if the ledger finds its reads outdated.
#[derive(Default)]
pub(crate) struct Attempt {
    /// Whether Serializable lookups take a cached answer only if it is as good as a live one.
    pub(crate) is_exact: bool,
    answers: Mutex<Vec<(Digest, Recency)>>,
}

impl Attempt {
    pub(super) fn new(is_exact: bool) -> Self {
        Self { is_exact, ..Self::default() }
    }

    pub(crate) fn record(&self, query: &Query<'_>, recency: Recency) {
        if query.consistency == Consistency::Serializable {
            let (answer, mut answers) =
                ((Digest::of_kind(&query.kind), recency), self.answers.lock());
            if !answers.contains(&answer) {
                answers.push(answer);
            }
        }
    }

    pub(super) fn answers(&self) -> Vec<(Digest, Recency)> {
        self.answers.lock().clone()
    }
}

/// A request that every policy has allowed.
pub(super) struct Claim {
    pub(super) write: Write,
    pub(super) reads: Vec<Read>,
    /// By kind, how recent the answers to the reads were.
    pub(super) answers: Vec<(Digest, Recency)>,
    /// When the request arrived. Older ones go first.
    pub(super) arrived: Instant,
    /// Whether it is a creation whose name is not known to be free.
    pub(super) may_clash: bool,
}

/// The ledger's answer to a claim.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    /// The verdict holds, and the write is reserved if it changes anything.
    Confirmed,
    /// A result that it read has changed. The request must be decided again, on this version of the kind.
    Outdated { kind: Digest, version: u64 },
    /// Another object was created under its name.
    NameClash,
    /// The ledger cannot tell for now. The text follows the policy's name.
    Unavailable(String),
    /// Doorward may not keep a ledger, for this reason.
    NoLedger(String),
}
