//! What a request reads and writes of the Serializable lookups, as digests that replicas can compare.
//! docs/serializable.md has the protocol, whose ledger is in `doorward-cluster`.

mod footprint;
mod keys;
mod write;

pub use self::footprint::Footprint;
pub(crate) use self::footprint::Participant;
pub(crate) use self::keys::lookup_id;
pub use self::keys::{Changes, Digest, Read, Uid};
pub use self::write::Write;

/// Whether there is a ledger, or why there can be none. It is `None` until that is known.
pub type LedgerStatus = Option<Result<(), String>>;
