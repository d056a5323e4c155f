//! Pure checks over the facts, one module to a topic.

mod budget;
mod commands;
mod deadlock;
mod dry_runs;
mod lifelines;
mod mutations;
mod reach;
mod replies;
mod route;
mod rules;
mod service;
#[cfg(test)]
mod tests;
mod tls;
mod traffic;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use self::commands::Commands;
use self::dry_runs::DryRunEvidence;
use crate::facts::{Exchange, Facts, Replica, ReviewProbe, WebhookProbe};
use crate::report::{Finding, Health, Id, NotChecked, Report, Severity, WebhookSummary, printable};
use crate::webhook::Webhook;

pub fn run(facts: &Facts) -> Report {
    let blast_radius = deadlock::BlastRadius::find(facts);
    let chains = budget::overlong_chains(facts);
    let mut report = Report::default();
    for (index, webhook) in facts.webhooks.iter().enumerate() {
        let subject = Subject {
            facts,
            index,
            webhook,
            probe: facts.probes.as_ref().and_then(|probes| probes.webhooks.get(index)),
            dry_runs: DryRunEvidence::new(facts, index, webhook),
            commands: Commands { kubectl: &facts.kubectl, webhook },
        };
        // The order matters: a later check does not report the effects of a cause already found.
        let mut findings = Findings::new(webhook);
        service::check(&subject, &mut findings);
        tls::check(&subject, &mut findings);
        reach::check(&subject, &mut findings);
        replies::check(&subject, &mut findings);
        mutations::check(&subject, &mut findings);
        traffic::check(&subject, &mut findings);
        blast_radius.check(&subject, &mut findings);
        lifelines::check(&subject, &mut findings);
        budget::check(&subject, &chains, &mut findings);
        rules::check(&subject, &mut findings);
        findings.add_to(&subject, &mut report);
    }
    report.findings.sort_by_key(|finding| Reverse(finding.severity));
    report
}

/// One webhook, and what is known of it.
struct Subject<'a> {
    facts: &'a Facts,
    index: usize,
    webhook: &'a Webhook,
    /// `None` without `--probe`.
    probe: Option<&'a WebhookProbe>,
    dry_runs: DryRunEvidence<'a>,
    commands: Commands<'a>,
}

impl<'a> Subject<'a> {
    fn replicas(&self) -> &'a [Replica] {
        self.probe.map(|probe| &*probe.replicas).unwrap_or_default()
    }

    fn reviews(&self) -> &'a [ReviewProbe] {
        self.probe.and_then(|probe| probe.reviews.as_deref().ok()).unwrap_or_default()
    }

    /// The direct calls about ordinary objects.
    fn exchanges(&self) -> impl Iterator<Item = &'a Exchange> + use<'a> {
        self.reviews().iter().flat_map(|review| &review.plain)
    }

    /// The message for `fault`, with its effect under the failure policy.
    fn broken(&self, fault: &str) -> String {
        if self.webhook.fails_closed {
            format!("{fault}, so every request that it matches fails.")
        } else {
            format!("{fault}, so requests pass without it.")
        }
    }
}

struct Findings<'a> {
    webhook: &'a Webhook,
    by_id: BTreeMap<Id, Finding>,
    skipped: Vec<NotChecked>,
    /// Namespaces that the webhook should leave out, and the findings that say so. They share one
    /// patch, since a second would overwrite the first.
    exemptions: BTreeSet<(Id, String)>,
}

impl<'a> Findings<'a> {
    fn new(webhook: &'a Webhook) -> Self {
        Self { webhook, by_id: BTreeMap::new(), skipped: Vec::new(), exemptions: BTreeSet::new() }
    }

    /// Raises a finding, or adds to the one with this id. The most severe message stands.
    fn raise(&mut self, id: Id, severity: Severity, message: impl AsRef<str>) -> &mut Finding {
        let severity = if self.webhook.is_never_called() { Severity::Info } else { severity };
        let message = printable(message.as_ref());
        let finding = self.by_id.entry(id).or_insert_with(|| Finding {
            id,
            severity,
            configuration: printable(&self.webhook.configuration),
            webhook: printable(&self.webhook.name),
            message: message.clone(),
            evidence: String::new(),
            fix: String::new(),
        });
        if severity > finding.severity {
            (finding.severity, finding.message) = (severity, message);
        }
        finding
    }

    fn has_any(&self, ids: &[Id]) -> bool {
        ids.iter().any(|id| self.by_id.contains_key(id))
    }

    /// Whether it is already known that calls cannot get through to the server.
    fn is_unreachable(&self) -> bool {
        self.has_any(&[Id::ServiceMissing, Id::NoEndpoints, Id::Unreachable])
    }

    /// Records that a check could not run. The first reason stands.
    fn skip(&mut self, check: &'static str, reason: impl AsRef<str>) {
        if self.skipped.iter().all(|it| it.check != check) {
            self.skipped.push(NotChecked {
                configuration: printable(&self.webhook.configuration),
                webhook: printable(&self.webhook.name),
                check,
                reason: printable(reason.as_ref()),
            });
        }
    }

    fn add_to(mut self, subject: &Subject<'_>, report: &mut Report) {
        let namespaces = self.exemptions.iter().map(|(_, namespace)| &**namespace).collect();
        for (id, _) in &self.exemptions {
            if let Some(finding) = self.by_id.get_mut(id) {
                subject.commands.exempt(finding, &namespaces);
            }
        }
        let health = match self.by_id.values().map(|finding| finding.severity).max() {
            Some(Severity::Error) => Health::Error,
            Some(Severity::Warning) => Health::Warning,
            _ if self.skipped.is_empty() => Health::Healthy,
            _ => Health::NotChecked,
        };
        report.webhooks.push(WebhookSummary {
            configuration: printable(&self.webhook.configuration),
            webhook: printable(&self.webhook.name),
            phase: self.webhook.phase,
            failure_policy: self.webhook.failure_policy(),
            health,
            if_down: printable(&rules::if_down(subject)),
        });
        report.findings.extend(self.by_id.into_values());
        report.not_checked.extend(self.skipped);
    }
}

/// The first few of `items`, and how many more there are.
fn list_some(items: &[impl AsRef<str>], shown: usize) -> String {
    let first = items.iter().take(shown).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(shown) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
