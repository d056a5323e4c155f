//! Answers lookups from a cluster: a watch cache of bounded age, with live reads behind it.
//!
//! ```text
//! Engine ── View ── Informer, one for each kind ──┬─ SharedCache ← reflector
//!             │                                   └─ ReadBatcher of live reads
//!             └──── Connection: access reviews, schemas, metrics
//! ```
//!
//! The [`Engine`] drives `doorward-core`'s pure evaluation: it fetches what that asks for, keeps heavy
//! work off the threads that serve sockets, and holds everything to the request's deadline. The
//! [`Ledger`] orders the writes that Serializable lookups decide, and is all that this crate writes to.

mod access;
mod background;
mod batcher;
mod budget;
mod cache;
mod confirmation;
mod connection;
mod engine;
mod heavy;
mod informer;
mod informers;
mod ledger;
mod live;
mod metrics;
mod overlay;
mod probe;
mod schemas;
mod shared_cache;
mod snapshot;
mod view;

pub use background::{Background, Outages};
pub use connection::Connection;
pub use engine::{Backend, Engine};
pub use heavy::{Panicked, heavy_work};
pub use ledger::{Keeper, Ledger, OtherEntries, Serialized};
pub use snapshot::LookupCaches;
pub use view::View;
