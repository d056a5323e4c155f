//! On the leader, audits the stored objects, for the policies' statuses and for the reports.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_cluster::Engine;
use doorward_control::{Audit, Audits, Policies};
use doorward_kube::{Client, LeaderElector};
use doorward_plan::Instance;
use doorward_telemetry::{describe, register};
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::loader::Published;
use super::router::Router;
use crate::audit::{self, Load, Results};

/// Lets the objects of one `kubectl apply` arrive, so that one audit serves them all.
const SETTLE: Duration = Duration::from_millis(500);
/// An audit that met an error is repeated after this, and then after twice as long, up to the interval.
const FIRST_RETRY: Duration = Duration::from_secs(5);

/// What `--reports` asks for.
#[derive(Clone)]
pub(super) struct AuditOptions {
    interval: Duration,
    load: Load,
    results: Family<[(&'static str, String); 2], Gauge>,
    audits: Family<[(&'static str, &'static str); 1], Counter>,
    report_writes: Counter,
}

impl AuditOptions {
    pub(super) fn new(interval: Duration, load: Load, registry: &mut Registry) -> Self {
        Self {
            interval,
            load,
            results: register(registry, "audit_results", "Results of the last audit, by policy"),
            audits: register(registry, "audits", "Audits, by whether all was judged and reported"),
            report_writes: register(
                registry,
                "report_writes",
                "Reports that were written or deleted",
            ),
        }
    }
}

pub(super) struct Auditor {
    pub(super) client: Client,
    pub(super) instance: Instance,
    pub(super) router: Arc<Router>,
    pub(super) loaded: Published,
    pub(super) options: AuditOptions,
    pub(super) results: watch::Sender<Option<Arc<Audits>>>,
}

impl Auditor {
    pub(super) async fn run(&self, elector: &LeaderElector) {
        loop {
            // What an earlier term found may be outdated.
            self.results.send_replace(Some(Arc::default()));
            self.options.results.clear();
            elector.lead(|began| self.lead(began)).await;
        }
    }

    async fn lead(&self, began: Instant) {
        drop(self.loaded.freshness.subscribe().wait_for(|it| it.is_current_as_of(began)).await);
        let (mut published, mut retry) = (self.loaded.policies.subscribe(), FIRST_RETRY);
        loop {
            sleep(SETTLE).await;
            let Some(policies) = published.borrow_and_update().clone() else { continue };
            let (started, mut pause) = (Timestamp::now(), self.options.interval);
            let is_complete = self.audit(&policies).await;
            let outcome = if is_complete { "complete" } else { "incomplete" };
            self.options.audits.get_or_create(&[("outcome", outcome)]).inc();
            (pause, retry) = if is_complete {
                (pause, FIRST_RETRY)
            } else {
                (pause.min(retry), pause.min(2 * retry))
            };
            if let Some(expiry) = policies.exceptions().next_expiry(started) {
                pause = pause
                    .min(expiry.duration_since(Timestamp::now()).try_into().unwrap_or_default());
            }
            let keys = policies.keys();
            let changed = published.wait_for(|it| it.iter().any(|it| it.keys() != keys));
            drop(timeout(pause, async { drop(changed.await) }).await);
        }
    }

    /// Tells whether every object was judged, and every report is up to date.
    async fn audit(&self, policies: &Policies) -> bool {
        let began = Instant::now();
        let audit = audit::Audit {
            engine: Engine { policies: Arc::new(policies.policy_set()), ..self.router.engine() },
            cluster: Some(self.client.clone()),
            files: None,
            instance: self.instance.clone(),
            namespace: None,
            load: Some(Arc::clone(&self.options.load)),
        };
        let results = match audit.run(began, |_| {}).await {
            Ok(results) => results,
            Err(error) => {
                let problem = describe(error.as_ref());
                tracing::warn!(error = problem, "cannot audit");
                self.publish(policies, |_| Audit { violations: 0, problem: Some(problem.clone()) });
                return false;
            }
        };
        self.record(&results, began);
        let written = audit::write_reports(
            &self.client,
            &self.instance,
            &results,
            &self.options.report_writes,
        )
        .await;
        written
            .as_ref()
            .inspect_err(|error| tracing::warn!(%error, "cannot write the reports"))
            .ok();
        // The reports come first, so that they are there for whoever waits for the status.
        let counts = results.by_policy();
        self.publish(policies, |name| Audit {
            violations: counts.get(name).map_or(0, |it| it.fail),
            problem: results.problem_of(name),
        });
        written.is_ok() && results.is_complete()
    }

    fn record(&self, results: &Results, began: Instant) {
        self.options.results.clear();
        for (policy, counts) in results.by_policy() {
            for (result, count) in counts.named() {
                let labels = [("policy", policy.to_owned()), ("result", result.to_owned())];
                self.options.results.get_or_create(&labels).set(count as i64);
            }
        }
        for unlisted in &results.unlisted {
            tracing::warn!(problem = %unlisted, "an audit is incomplete");
        }
        let (total, seconds) = (results.total(), began.elapsed().as_secs_f64());
        tracing::info!(
            objects = results.objects,
            fail = total.fail,
            error = total.error,
            seconds,
            "audited"
        );
    }

    fn publish(&self, policies: &Policies, of: impl Fn(&str) -> Audit) {
        let audits =
            policies.in_force().into_iter().map(|it| (it.key().to_owned(), of(&it.id().name)));
        let audits = Some(Arc::new(audits.collect()));
        self.results.send_if_modified(|old| std::mem::replace(old, audits.clone()) != audits);
    }
}
