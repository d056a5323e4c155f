//! The findings of `--watch`, for Prometheus.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use doorward_doctor::{Finding, Report, Severity, word};
use doorward_server::{Lifecycle, Operations, listen};
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

/// The series by their metric's name and help. A round replaces them at once, so that no scrape sees
/// a finding gone that is still there.
type Series = BTreeMap<(&'static str, &'static str), BTreeMap<Labels, i64>>;

const FINDING: (&str, &str) =
    ("doorward_doctor_finding", "1 for each webhook or policy that a finding affects");
const FINDINGS: (&str, &str) = ("doorward_doctor_findings", "Findings by severity");
const NOT_CHECKED: (&str, &str) = ("doorward_doctor_not_checked", "Checks that could not run");
const UP: (&str, &str) = ("doorward_doctor_up", "1 if the last round could read the cluster");
const LAST_SUCCESS: (&str, &str) = (
    "doorward_doctor_last_success_timestamp_seconds",
    "When the last round that could read the cluster ended",
);

#[derive(Clone, Default)]
pub struct Metrics {
    series: Arc<Mutex<Series>>,
    lifecycle: Lifecycle,
}

impl Metrics {
    pub fn serve(&self, address: SocketAddr) -> std::io::Result<()> {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(Snapshot(Arc::clone(&self.series))));
        tokio::spawn(
            Operations { registry, lifecycle: self.lifecycle.clone() }.serve(listen(address)?),
        );
        Ok(())
    }

    pub fn record(&self, findings: &[Finding], report: &Report) {
        let affected = findings.iter().flat_map(|finding| {
            finding.affects.iter().map(|it| {
                let labels = vec![
                    ("id", finding.id.to_string()),
                    ("severity", finding.severity.to_string()),
                    ("impact", finding.impact.to_string()),
                    ("type", it.phase.to_string()),
                    ("configuration", word(&it.configuration).to_owned()),
                    ("webhook", word(&it.webhook).to_owned()),
                ];
                (labels, 1)
            })
        });
        let counts = [Severity::Error, Severity::Warning, Severity::Info].map(|severity| {
            let count = findings.iter().filter(|it| it.severity == severity).count();
            (vec![("severity", severity.to_string())], count as i64)
        });
        *self.series.lock() = Series::from([
            (FINDING, affected.collect()),
            (FINDINGS, counts.into()),
            (NOT_CHECKED, single(report.not_checked.len() as i64)),
            (UP, single(1)),
            (LAST_SUCCESS, single(Timestamp::now().as_second())),
        ]);
        self.lifecycle.ready();
    }

    /// The findings stay, since nothing shows that they are mended.
    pub fn record_failure(&self) {
        self.series.lock().insert(UP, single(0));
    }
}

fn single(value: i64) -> BTreeMap<Labels, i64> {
    BTreeMap::from([(Labels::new(), value)])
}

#[derive(Debug)]
struct Snapshot(Arc<Mutex<Series>>);

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        for ((name, help), series) in &*self.0.lock() {
            let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (labels, value) in series {
                if labels.is_empty() {
                    metric.encode_gauge(value)?;
                } else {
                    ConstGauge::new(*value).encode(metric.encode_family(labels)?)?;
                }
            }
        }
        Ok(())
    }
}
