//! Answers lookups from a cluster: a watch cache of bounded age, with live reads behind it.
//!
//! ```text
//! Engine ── View ── Reader, one for each kind ──┬─ Cache ← watcher (list, short watches, heartbeat)
//!             │                                 └─ Flights of live reads
//!             └──── Connection: access reviews, schemas, metrics
//! ```
//!
//! The [`Engine`] drives `doorward-core`'s pure evaluation: it fetches what that asks for, keeps heavy
//! work off the threads that serve sockets, and holds everything to the request's deadline.

mod access;
mod api;
mod cache;
mod confirmation;
mod connection;
mod discovery;
mod endpoint;
mod engine;
mod flights;
mod heavy;
mod meter;
mod metrics;
mod proof;
mod reader;
mod schemas;
mod throttle;
mod watcher;
mod watches;

pub use api::{ConnectError, connect};
pub use connection::{Connection, View};
pub use engine::{Backend, Engine};
pub use heavy::{Panicked, heavy_work};
pub use throttle::Throttle;
