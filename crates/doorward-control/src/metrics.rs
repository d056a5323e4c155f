//! Metrics of registration.

use doorward_telemetry::register;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

/// What the observer and the reconciler report.
#[derive(Clone)]
pub struct Metrics {
    pub(crate) leader: Gauge,
    pub(crate) probation: Gauge,
    pub(crate) unreachable: Gauge,
    pub(crate) paused: Gauge,
    pub(crate) forbidden: Gauge,
    pub(crate) failures: Counter,
    pub(crate) policies: Family<[(&'static str, &'static str); 1], Gauge>,
}

impl Metrics {
    /// Adds them to a registry.
    pub fn register(registry: &mut Registry) -> Self {
        let failures = "Attempts to bring the cluster up to date that failed";
        let forbidden = "Policies that lack a permission for a lookup, on the leader";
        let metrics = Self {
            leader: register(registry, "leader", "1 on the replica that writes to the cluster"),
            probation: register(registry, "probation", "1 until the API server's first call"),
            unreachable: register(registry, "unreachable", "1 while the leader's probes are lost"),
            paused: register(registry, "paused", "1 while break-glass is in use"),
            forbidden: register(registry, "policies_forbidden", forbidden),
            failures: register(registry, "registration_failures", failures),
            policies: register(registry, "policies", "Policies by where they run, on the leader"),
        };
        metrics.probation.set(1);
        metrics
    }
}
