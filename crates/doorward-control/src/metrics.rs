//! Metrics of loading and registration.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    pub(crate) probation: Gauge,
    pub(crate) paused: Gauge,
    pub(crate) registration_failures: Counter,
    policies: Family<[(&'static str, &'static str); 1], Gauge>,
}

impl Metrics {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { probation, paused, registration_failures, policies } = metrics.clone();
        probation.set(1);
        registry.register("probation", "1 until a call from the API server has arrived", probation);
        registry.register("paused", "1 while the way out is in use", paused);
        registry.register("policies", "Policies by where they run, on the leader", policies);
        registry.register(
            "registration_failures",
            "Attempts to bring the cluster up to date that failed",
            registration_failures,
        );
        metrics
    }

    pub(crate) fn placed(&self, placement: &'static str, policies: usize) {
        let gauge = self.policies.get_or_create(&[("placement", placement)]);
        gauge.set(policies.try_into().unwrap_or(i64::MAX));
    }

    pub(crate) fn no_longer_leading(&self) {
        self.policies.clear();
    }
}
