//! The ledger, by which Serializable lookups see the writes that are admitted and not stored yet.
//! docs/serializable.md has the protocol, and why it is safe.
//!
//! ```text
//! a request ─► Ledger::decide ─► Claim ─► Keeper ⇄ Reserver (no I/O) ─► Contents, in a Lease
//!                    ▲                                 ▲
//!                    └─── caches ─► Sightings ─────────┘
//! ```

mod call;
mod claim;
mod contents;
mod decide;
mod history;
mod keeper;
mod lease;
mod reserver;
mod sightings;
#[cfg(test)]
mod simulation;
mod tracker;

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_core::serializable::LedgerStatus;
use doorward_telemetry::register;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, mpsc, oneshot, watch};

pub(crate) use self::claim::{Attempt, Recency};
use self::claim::{Claim, Outcome};
pub use self::decide::{OtherEntries, Serialized};
pub use self::keeper::Keeper;
use self::lease::Lease;
pub(crate) use self::sightings::Sightings;
use crate::Connection;

type Results = Family<[(&'static str, &'static str); 1], Counter>;
type Ticket = oneshot::Sender<Outcome>;

/// How requests reach the ledger. Clones share it.
#[derive(Clone)]
pub struct Ledger {
    lease: Arc<Lease>,
    sightings: Arc<Sightings>,
    claims: mpsc::UnboundedSender<(Claim, Ticket)>,
    needed: Arc<Notify>,
    status: watch::Sender<LedgerStatus>,
    results: Results,
}

impl Ledger {
    /// The ledger in the Lease with this name and label, and the task that must run for it.
    pub fn new(
        cluster: &Connection,
        (namespace, name): (&str, &str),
        labels: BTreeMap<String, String>,
        registry: &mut Registry,
    ) -> (Self, Keeper) {
        let (claims, received) = mpsc::unbounded_channel();
        let help = "Verdicts that were checked against the ledger, by what came of that";
        let ledger = Self {
            lease: Arc::new(Lease::new(&cluster.client, namespace, name, labels)),
            sightings: Arc::clone(&cluster.sightings),
            claims,
            needed: Arc::default(),
            status: watch::Sender::default(),
            results: results(registry, "ledger_checks", help, "confirmed"),
        };
        (ledger.clone(), Keeper::new(ledger, received, registry))
    }

    /// Has the ledger created and followed from now on. Until a policy needs it, there is none.
    pub fn start(&self) {
        self.needed.notify_one();
    }

    /// Follows its status.
    pub fn status(&self) -> watch::Receiver<LedgerStatus> {
        self.status.subscribe()
    }
}

/// A counter with the label `result`. The `usual` one is exported before it has happened.
fn results(registry: &mut Registry, name: &str, help: &str, usual: &'static str) -> Results {
    let results: Results = register(registry, name, help);
    drop(results.get_or_create(&[("result", usual)]));
    results
}
