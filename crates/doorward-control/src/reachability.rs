//! Whether the API server's calls arrive, by the leader's own probes. There is no I/O here.

use std::time::{Duration, Instant};

use doorward_kube::RequestError;
use doorward_plan::CANARY_ANSWER;
use doorward_telemetry::redact;

use crate::{Target, canary};

/// The least time between probes while they arrive.
const INTERVAL: Duration = Duration::from_secs(5);

/// Probes may be lost for this long, as while an API server loads the canary or a replica is replaced.
const PATIENCE: Duration = Duration::from_secs(3);

/// What is known of the route to the webhook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// No call to this address has ever arrived, so nothing may depend on it. The text says why.
    Probation(String),
    Reached,
    /// The latest probes were lost, but not yet for long, or this leader has had no answer to one yet.
    Doubtful,
    Unreachable(String),
}

/// What became of one probe.
pub(crate) enum Probe {
    Arrived,
    /// The API server failed open, after this long.
    Lost(Duration),
    /// Something else refused it, before the canary or after the API server had failed open.
    Refused(String),
    /// The API server did not take it, which says nothing of the route.
    NotSent(String),
}

impl Probe {
    pub(crate) fn of<T>(result: Result<T, RequestError>, took: Duration) -> Self {
        match result {
            Ok(_) => Self::Lost(took),
            Err(refusal) if refusal.cause.message().contains(CANARY_ANSWER) => Self::Arrived,
            Err(error) if error.cause.is(&[400, 403, 422, 500]) => Self::Refused(format!(
                "something other than Doorward refused the probe, a dry run: {}",
                redact(&error.cause.message())
            )),
            Err(error) => {
                Self::NotSent(format!("the probe, a dry run, could not be sent: {error}"))
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Reachability {
    pub(crate) was_reached: bool,
    arrived: Option<Instant>,
    /// When the first and the last of the probes since then were lost.
    lost: Option<[Instant; 2]>,
    cause: String,
}

impl Reachability {
    pub(crate) fn is_due(&self, now: Instant) -> bool {
        self.lost.is_some() || self.arrived.is_none_or(|arrived| now - arrived >= INTERVAL)
    }

    pub(crate) fn record(&mut self, probe: Probe, target: &Target, now: Instant) {
        match probe {
            Probe::Arrived => (self.was_reached, self.arrived, self.lost) = (true, Some(now), None),
            Probe::Lost(took) => self.record_loss(likely_cause(target, took), now),
            Probe::Refused(cause) => self.record_loss(cause, now),
            Probe::NotSent(cause) if !self.was_reached => self.cause = cause,
            Probe::NotSent(_) => {}
        }
    }

    fn record_loss(&mut self, cause: String, now: Instant) {
        self.lost = Some([self.lost.map_or(now, |[first, _]| first), now]);
        self.cause = cause;
    }

    /// `has_moved` tells whether an earlier address was reached. Without a canary nothing can be probed.
    pub(crate) fn reach(&self, has_canary: bool, has_moved: bool) -> Reach {
        let explain =
            |state| format!("{state}: {}. `doorward doctor --probe` can tell more", self.cause);
        match self.lost {
            _ if !self.was_reached && has_moved => {
                Reach::Probation(explain("the entries still call the earlier address"))
            }
            _ if !self.was_reached => Reach::Probation(explain("nothing is enforced by webhook")),
            None if has_canary && self.arrived.is_none() => Reach::Doubtful,
            None => Reach::Reached,
            Some([first, last]) if last - first < PATIENCE => Reach::Doubtful,
            Some(_) => Reach::Unreachable(explain(
                "no call is seen to arrive, so its failurePolicy may decide every request that it matches",
            )),
        }
    }
}

/// The API server reports no error when it fails open, so only the elapsed time shows the cause.
fn likely_cause(target: &Target, took: Duration) -> String {
    match target {
        _ if took >= canary::TIMEOUT => format!(
            "the API server's call to {target} timed out, so its packets are probably dropped. With an \
             overlay network (Calico or Cilium on EKS), set hostNetwork: true in the chart. Otherwise \
             allow the control plane to reach the pods' port, not the Service's, in the firewall or \
             security group and in any NetworkPolicy"
        ),
        Target::Url(_) => format!(
            "the API server's call to {target} did not arrive. Check that the host and port lead to \
             --listen from where the API server runs, and the certificate and --client-ca"
        ),
        Target::Service { .. } => format!(
            "the API server's call to {target} did not arrive. That is usual for a few seconds, until a \
             replica is a ready endpoint. If it lasts, check the address and port, the certificate and \
             --client-ca; with an overlay network on EKS, set hostNetwork: true in the chart"
        ),
    }
}
