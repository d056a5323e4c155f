//! Metrics of reviews and policies. No label comes from a request, so their number is bounded.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use doorward_core::{Decision, Outcome, Phase, PolicySet};
use doorward_telemetry::register;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Registry, Unit};

use super::router::Target;
use crate::audit::Load;

const LATENCY_BUCKETS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0];

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ByPolicy {
    policy: Arc<str>,
    phase: &'static str,
    outcome: &'static str,
}

/// Each policy's counter for each outcome, found once so that a review hashes no label.
pub(super) struct DecisionCounters(Box<[[OnceLock<Counter>; Outcome::COUNT]]>);

impl DecisionCounters {
    pub(super) fn of(policies: &PolicySet) -> Self {
        Self(policies.policies().iter().map(|_| Default::default()).collect())
    }
}

/// The series of one phase, found once like those of the policies.
struct PhaseMetrics {
    allowed: Counter,
    denied: Counter,
    unavailable: Counter,
    fault: Counter,
    latency: Histogram,
}

pub(super) struct Metrics {
    mutate: PhaseMetrics,
    validate: PhaseMetrics,
    decisions: Family<ByPolicy, Counter>,
    pub(super) unknown_policy_calls: Counter,
}

impl Metrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let latency = Family::<[(&str, &str); 1], Histogram>::new_with_constructor(|| {
            Histogram::new(LATENCY_BUCKETS)
        });
        let help = "Time from a call's head to its answer";
        registry.register_with_unit("review_duration", help, Unit::Seconds, latency.clone());
        let help = "Reviews answered, by phase and verdict";
        let reviews: Family<[(&str, &str); 2], Counter> = register(registry, "reviews", help);
        let of = |phase: Phase| {
            let phase = ("phase", phase.as_str());
            let counter = |verdict| reviews.get_or_create_owned(&[phase, ("verdict", verdict)]);
            PhaseMetrics {
                allowed: counter("allowed"),
                denied: counter("denied"),
                unavailable: counter("unavailable"),
                fault: counter("fault"),
                latency: latency.get_or_create_owned(&[phase]),
            }
        };
        let unknown = "Calls for a policy that this replica does not have";
        Self {
            mutate: of(Phase::Mutate),
            validate: of(Phase::Validate),
            decisions: register(registry, "decisions", "How each policy that applied came out"),
            unknown_policy_calls: register(registry, "unknown_policy_calls", unknown),
        }
    }

    pub(super) fn decided(&self, target: &Target, decision: &Decision, latency: Duration) {
        let Target { phase, engine, counters, .. } = target;
        let (phase, policies) = (*phase, engine.policies.policies());
        let series = self.of(phase);
        let reviews = match decision.verdict() {
            Outcome::Denied => &series.denied,
            Outcome::Unavailable => &series.unavailable,
            Outcome::Fault => &series.fault,
            _ => &series.allowed,
        };
        reviews.inc();
        series.latency.observe(latency.as_secs_f64());
        for &(position, outcome) in &decision.outcomes {
            let counter = counters.0.get(position).and_then(|all| all.get(outcome as usize));
            let Some((counter, bound)) = counter.zip(policies.get(position)) else { continue };
            let labels = || ByPolicy {
                policy: Arc::clone(&bound.policy.name),
                phase: phase.as_str(),
                outcome: outcome.as_str(),
            };
            counter.get_or_init(|| self.decisions.get_or_create_owned(&labels())).inc();
        }
    }

    /// Counts the reviews that have been answered.
    pub(super) fn load(&self) -> Load {
        let of = |it: &PhaseMetrics| {
            [&it.allowed, &it.denied, &it.unavailable, &it.fault].map(Counter::clone)
        };
        let counters = [of(&self.mutate), of(&self.validate)];
        Arc::new(move || counters.iter().flatten().map(Counter::get).sum())
    }

    pub(super) fn unavailable(&self, phase: Phase) {
        self.of(phase).unavailable.inc();
    }

    fn of(&self, phase: Phase) -> &PhaseMetrics {
        match phase {
            Phase::Mutate => &self.mutate,
            Phase::Validate => &self.validate,
        }
    }
}

/// How many errors keep a policy or a file from being loaded, by source.
pub(super) struct PolicyErrors {
    pub(super) files: Gauge,
    pub(super) cluster: Gauge,
}

impl PolicyErrors {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let help = "Errors that keep a policy or a file from being loaded";
        let family: Family<[(&str, &str); 1], Gauge> = register(registry, "policy_mistakes", help);
        let of = |source| family.get_or_create_owned(&[("source", source)]);
        Self { files: of("files"), cluster: of("cluster") }
    }
}
