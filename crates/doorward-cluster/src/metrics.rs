//! Metrics of lookups and caches. Their labels come from policies, never from requests.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Weak;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::Connection;
use crate::cache::Statistics;

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub(crate) struct Metrics {
    lookups: Family<Labels, Counter>,
    reads: Family<Labels, Counter>,
}

/// One kind's counters, found once so that a lookup hashes no label.
pub(crate) struct LookupCounters {
    pub(crate) cached: Counter,
    pub(crate) live: Counter,
    pub(crate) failed: Counter,
    /// Fewer than `live` and `failed` together, as reads are merged.
    pub(crate) reads: Counter,
}

impl Metrics {
    pub(crate) fn counters(&self, kind: &str) -> LookupCounters {
        let kind = ("kind", kind.to_owned());
        let [cached, live, failed] = ["cached", "live", "failed"].map(|it| {
            self.lookups.get_or_create_owned(&vec![kind.clone(), ("result", it.to_owned())])
        });
        LookupCounters { cached, live, failed, reads: self.reads.get_or_create_owned(&vec![kind]) }
    }

    pub(crate) fn register(&self, registry: &mut Registry, connection: Weak<Connection>) {
        let help = "Lookups, by kind and by whether the cache or the API server answered";
        registry.register("lookups", help, self.lookups.clone());
        let help = "Reads sent to the API server for lookups";
        registry.register("live_reads", help, self.reads.clone());
        registry.register_collector(Box::new(CacheGauges(connection)));
    }
}

#[derive(Debug)]
struct CacheGauges(Weak<Connection>);

type Gauge = (&'static str, &'static str, fn(&Statistics) -> f64);

const GAUGES: [Gauge; 3] = [
    ("cache_objects", "Objects in the watch cache", |cache| cache.objects as f64),
    ("cache_bytes", "Memory that the cached objects' contents take", |cache| cache.bytes as f64),
    (
        "cache_age_seconds",
        "Time since the cache was last known to be current; +Inf if it never was",
        |cache| cache.age.map_or(f64::INFINITY, |age| age.as_secs_f64()),
    ),
];

impl Collector for CacheGauges {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let informers = self.0.upgrade().map(|it| it.informers()).unwrap_or_default();
        // While policies reload, a kind may have two caches. The newer is listed later.
        let caches: BTreeMap<String, Statistics> = informers
            .iter()
            .filter_map(|it| it.cache().filter(|cache| !cache.is_absent()))
            .map(|cache| (cache.spec.key().to_string(), cache.statistics()))
            .collect();
        for (name, help, value) in GAUGES {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (kind, cache) in &caches {
                ConstGauge::new(value(cache))
                    .encode(family.encode_family(&[("kind", kind.as_str())])?)?;
            }
        }
        let newest: BTreeMap<_, _> =
            informers.iter().map(|it| (it.spec.key().to_string(), it)).collect();
        let help =
            "Stored objects that have no keys in an index, because its expression fails on them";
        let mut family =
            encoder.encode_descriptor("unindexed_objects", help, None, MetricType::Gauge)?;
        for (kind, informer) in &newest {
            // Several policies may each have an index of one name.
            let mut counts: BTreeMap<_, _> =
                informer.spec.indexes.iter().map(|it| (it.name(), 0)).collect();
            let unindexed = informer.unindexed();
            unindexed
                .iter()
                .for_each(|it| *counts.entry(it.index.name()).or_default() += it.objects);
            for (index, count) in counts {
                let labels = [("kind", kind.as_str()), ("index", index)];
                ConstGauge::new(count as f64).encode(family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}
