//! Pure checks over the facts, one module to a topic.

mod blast_radius;
mod budget;
mod commands;
mod conditions;
mod controllers;
mod deadlock;
mod decoding;
mod doorward;
mod dry_runs;
mod findings;
mod lifelines;
mod mutations;
mod operations;
mod policies;
mod reach;
mod refusals;
mod replies;
mod route;
mod rules;
mod selector;
mod service;
#[cfg(test)]
mod tests;
mod tls;
mod traffic;
mod unmatched;

use self::commands::Commands;
use self::dry_runs::DryRunEvidence;
use self::findings::Findings;
pub use self::reach::meaning_of;
use self::selector::Strays;
use crate::Options;
use crate::facts::{Exchange, Facts, Replica, ReviewProbe, Seen, WebhookProbe};
use crate::report::{Affected, NotChecked, Report, WebhookSummary, by_cause, list_some, printable};
use crate::sample::{self, Lifelines, Sample};
use crate::webhook::Webhook;

/// The report on the webhooks and policies for which `is_wanted` holds.
pub fn run(facts: &Facts, options: &Options, is_wanted: &dyn Fn(&Affected) -> bool) -> Report {
    let samples: Vec<_> = facts.webhooks.iter().map(|it| sample::choose(facts, it)).collect();
    let lifelines = &Lifelines::of(facts);
    let deadlocks = deadlock::Dependencies::find(facts);
    let chains = budget::overlong_chains(facts, &samples);
    let mut report = Report {
        probed: facts.probes.is_some(),
        time: format!("{:.0}", facts.now),
        kubernetes_version: printable(&facts.version),
        ..Report::default()
    };
    for (index, (webhook, samples)) in facts.webhooks.iter().zip(&samples).enumerate() {
        if !is_wanted(&webhook.as_affected()) {
            continue;
        }
        let subject = Subject::new(facts, index, webhook, samples);
        // The order matters: a later check does not report the effects of a cause already found.
        let mut findings = Findings::of_webhook(&subject);
        service::check(&subject, &mut findings);
        selector::check(&subject, &mut findings);
        tls::check(&subject, &mut findings);
        reach::check(&subject, &mut findings);
        replies::check(&subject, &mut findings);
        if webhook.conversion.is_none() {
            decoding::check(&subject, &mut findings);
            operations::check(&subject, &mut findings);
            mutations::check(&subject, &mut findings);
            controllers::check(&subject, &mut findings);
            refusals::check(&subject, &mut findings);
            doorward::check_entry(&subject, &mut findings);
            traffic::check(&subject, &mut findings);
            deadlocks.check(&subject, &mut findings);
            lifelines::check(&subject, lifelines, &mut findings);
            budget::check(&subject, &chains, &mut findings);
            conditions::check(&subject, &mut findings);
            rules::check(&subject, &mut findings);
            unmatched::check(&subject, &mut findings);
        }
        findings.add_exemptions(&subject.commands);
        let health = findings.add_to(&mut report, options);
        report.webhooks.push(WebhookSummary {
            name: webhook.as_affected(),
            server: printable(&webhook.server()),
            failure_policy: webhook.failure_policy(),
            timeout_seconds: webhook.timeout.as_secs(),
            health,
            if_down: printable(&blast_radius::if_down(&subject)),
            intercepts: blast_radius::activities(&subject, &lifelines.matched),
        });
    }
    policies::check_all(facts, &lifelines.judged, options, is_wanted, &mut report);
    for instance in &facts.doorwards {
        doorward::check_installation(facts, instance, options, is_wanted, &mut report);
    }
    report.not_checked.extend(facts.gaps.iter().map(|(check, reason)| {
        let (configuration, webhook) = Default::default();
        NotChecked { configuration, webhook, check, reason: printable(reason), is_unread: true }
    }));
    Report { findings: by_cause(report.findings), ignored: by_cause(report.ignored), ..report }
}

/// One webhook, and what is known of it.
struct Subject<'a> {
    facts: &'a Facts,
    index: usize,
    webhook: &'a Webhook,
    samples: &'a [Sample],
    /// `None` without `--probe`.
    probe: Option<&'a WebhookProbe>,
    /// The pods that its Service selects by mistake.
    strays: Option<Strays<'a>>,
    /// The other addresses that were dialled.
    replicas: Vec<&'a Replica>,
    dry_runs: DryRunEvidence<'a>,
    commands: Commands<'a>,
}

impl<'a> Subject<'a> {
    fn new(
        facts: &'a Facts,
        index: usize,
        webhook: &'a Webhook,
        samples: &'a Seen<Vec<Sample>>,
    ) -> Self {
        let probe = facts.probes.as_ref().and_then(|probes| probes.webhooks.get(index));
        let dialled = probe.map(|probe| &*probe.replicas).unwrap_or_default();
        let strays = Strays::find(facts, webhook, dialled);
        let is_own = |replica: &&Replica| strays.as_ref().is_none_or(|it| !it.includes(replica));
        Self {
            facts,
            index,
            webhook,
            samples: samples.as_deref().unwrap_or_default(),
            probe,
            replicas: dialled.iter().filter(is_own).collect(),
            strays,
            dry_runs: DryRunEvidence::new(facts, index, webhook),
            commands: Commands { facts, webhook },
        }
    }

    fn reviews(&self) -> &'a [ReviewProbe] {
        self.probe.and_then(|probe| probe.reviews.as_deref().ok()).unwrap_or_default()
    }

    /// The direct calls about the most ordinary request of each kind.
    fn exchanges(&self) -> impl Iterator<Item = &'a Exchange> + use<'a> {
        self.reviews().iter().filter(|review| review.is_first).flat_map(|review| &review.plain)
    }
}
