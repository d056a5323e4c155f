//! What kube-apiserver has counted of each webhook since it started.

use std::collections::HashMap;

use crate::webhook::Webhook;

const PREFIX: &str = "apiserver_admission_webhook_";

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub calls: f64,
    pub seconds: f64,
    pub within_half_a_second: f64,
    pub within_a_second: f64,
    pub failed_open: f64,
    /// Calls that failed and took the request with them, and patches that did not apply.
    pub failed_closed: f64,
}

impl Traffic {
    pub fn failed(&self) -> f64 {
        self.failed_open + self.failed_closed
    }
}

#[derive(Default)]
pub struct Metrics {
    /// Tells one API server from another behind the same address.
    pub started: String,
    /// By the webhook's name and whether it mutates. The configuration's name is not recorded.
    traffic: HashMap<(String, bool), Traffic>,
}

impl Metrics {
    pub fn parse(text: &str) -> Self {
        let mut metrics = Self::default();
        for line in text.lines() {
            if let Some(time) = line.strip_prefix("process_start_time_seconds ") {
                time.clone_into(&mut metrics.started);
            }
            metrics.add(line);
        }
        metrics
    }

    pub fn of(&self, webhook: &Webhook) -> Traffic {
        self.traffic.get(&(webhook.name.clone(), webhook.mutates())).copied().unwrap_or_default()
    }

    /// What has been counted of a webhook since `earlier`, if both are from one API server.
    pub fn since(&self, earlier: &Self, webhook: &Webhook) -> Option<Traffic> {
        let (now, then) = (self.of(webhook), earlier.of(webhook));
        (self.started == earlier.started).then_some(Traffic {
            calls: now.calls - then.calls,
            seconds: now.seconds - then.seconds,
            within_half_a_second: now.within_half_a_second - then.within_half_a_second,
            within_a_second: now.within_a_second - then.within_a_second,
            failed_open: now.failed_open - then.failed_open,
            failed_closed: now.failed_closed - then.failed_closed,
        })
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let (series, rest) = line.strip_prefix(PREFIX)?.split_once('{')?;
        let (labels, value) = rest.rsplit_once("} ")?;
        // Webhook names are domain names, so no value that matters holds a comma or an escape.
        let label = |key: &str| {
            let mut pairs = labels.split(',');
            pairs.find_map(|it| it.strip_prefix(key)?.strip_prefix("=\"")?.strip_suffix('"'))
        };
        let key = (label("name")?.to_owned(), label("type")? == "admit");
        let traffic = self.traffic.entry(key).or_default();
        let counter = match (series, label("le")) {
            ("admission_duration_seconds_count", _) => &mut traffic.calls,
            ("admission_duration_seconds_sum", _) => &mut traffic.seconds,
            ("admission_duration_seconds_bucket", Some("0.5")) => &mut traffic.within_half_a_second,
            ("admission_duration_seconds_bucket", Some("1" | "1.0")) => {
                &mut traffic.within_a_second
            }
            ("fail_open_count", _) => &mut traffic.failed_open,
            ("rejection_count", _) if label("error_type")? != "no_error" => {
                &mut traffic.failed_closed
            }
            _ => return None,
        };
        *counter += value.parse::<f64>().ok()?;
        Some(())
    }
}
