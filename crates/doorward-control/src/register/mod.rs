//! The leader's work: makes the cluster agree with the policies in force.
//!
//! Each pass reads what is stored, writes what differs, and reports. Within a phase the order is:
//! place, register, then remove what has moved, so a pass that is cut short leaves no gap.

mod access;
mod configuration;
mod installer;
mod pass;
mod placement;
mod probation;
mod report;
mod status;
mod survey;
mod target;

use std::sync::Arc;
use std::time::Duration;

use doorward_cluster::Connection;
use tokio::sync::watch;
use tokio::time::sleep;

pub(crate) use self::configuration::{Configuration, Which};
use self::pass::Term;
pub use self::survey::survey;
pub use self::target::Target;
use crate::api::Api;
use crate::certificates::CaBundle;
use crate::metrics::Metrics;
use crate::policies::Loaded;

/// How to register.
#[derive(Clone, Debug)]
pub struct Registration {
    /// Where the API server finds Doorward.
    pub target: Target,
    /// Where the Secret and the Lease are kept. It is a lifeline.
    pub namespace: String,
    /// How long a policy that moves runs in both places.
    pub handover_delay: Duration,
}

pub(crate) struct Registrar {
    pub(crate) api: Api,
    pub(crate) connection: Arc<Connection>,
    pub(crate) registration: Registration,
    pub(crate) metrics: Metrics,
}

/// What a pass is made from, and what calls for one.
pub(crate) struct Inputs {
    pub(crate) loaded: watch::Receiver<Option<Arc<Loaded>>>,
    pub(crate) bundle: watch::Receiver<Option<CaBundle>>,
    pub(crate) configurations: watch::Receiver<()>,
}

impl Registrar {
    /// Works while this replica leads, and stops in mid-call when it no longer does.
    pub(crate) async fn run(self, mut leader: watch::Receiver<bool>, mut inputs: Inputs) {
        while leader.wait_for(|leads| *leads).await.is_ok() {
            let deposed = async { drop(leader.wait_for(|leads| !leads).await) };
            tokio::select! {
                () = self.lead(&mut inputs) => {}
                () = deposed => {}
            }
            self.metrics.no_longer_leading();
        }
    }

    async fn lead(&self, inputs: &mut Inputs) {
        // Bounds the rate of writes, should something else keep undoing them.
        const BREATH: Duration = Duration::from_millis(50);
        let mut term = Term::new(self);
        loop {
            inputs.configurations.mark_unchanged();
            let loaded = inputs.loaded.borrow_and_update().clone();
            let bundle = inputs.bundle.borrow_and_update().clone();
            let rest = match loaded.zip(bundle) {
                Some((loaded, bundle)) => term.pass(&loaded, &bundle).await,
                None => pass::RESYNC,
            };
            sleep(BREATH).await;
            tokio::select! {
                Ok(()) = inputs.loaded.changed() => {}
                Ok(()) = inputs.bundle.changed() => {}
                Ok(()) = inputs.configurations.changed() => {}
                () = sleep(rest) => {}
            }
        }
    }
}

fn now() -> String {
    format!("{:.0}", k8s_openapi::jiff::Timestamp::now())
}
