//! What the dry runs, which take the real path, say about one webhook.

use std::time::Duration;

use crate::facts::{DryRun, DryRunEnd, Facts, Probes};
use crate::matching::{Match, Request};
use crate::metrics::Traffic;
use crate::probe::DRY_RUN_TIME;
use crate::webhook::{Webhook, authority};

/// A busy API server can take this long over a write even without a webhook.
const ORDINARY_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct DryRunEvidence<'a> {
    /// The API server's error for a failed call. It reports one only under `Fail`.
    pub failure: Option<(&'a DryRun, &'a str)>,
    /// The API server called the webhook and took its reply.
    pub succeeded: bool,
    /// The API server's count of calls that it gave up on rose during the probes.
    pub failed_open: bool,
    /// A dry run lasted this webhook's whole timeout, and no other webhook can be the cause.
    pub stalled: Option<&'a DryRun>,
    /// The dry runs that may have reached it.
    runs: Vec<&'a DryRun>,
}

impl<'a> DryRunEvidence<'a> {
    pub fn new(facts: &'a Facts, index: usize, webhook: &Webhook) -> Self {
        let mut evidence = Self::direct(facts, index, webhook);
        let others_answered = |run: &DryRun| {
            let mut others = run.matched.iter().filter(|(other, _)| *other != index);
            others.all(|&(other, _)| {
                facts.webhooks.get(other).is_some_and(|w| Self::direct(facts, other, w).succeeded)
            })
        };
        let least = if evidence.failed_open { Duration::ZERO } else { ORDINARY_DELAY };
        let limit = webhook.timeout.clamp(least, DRY_RUN_TIME);
        evidence.stalled = evidence.runs.iter().copied().find(|run| {
            !evidence.succeeded
                && run.elapsed >= limit
                && run.matched.contains(&(index, Match::Yes))
                && others_answered(run)
        });
        evidence
    }

    /// Everything but `stalled`, which depends on the other webhooks' evidence.
    fn direct(facts: &'a Facts, index: usize, webhook: &Webhook) -> Self {
        let Some(probes) = &facts.probes else { return Self::default() };
        let reached = |run: &&DryRun| run.matched.iter().any(|&(matched, _)| matched == index);
        let runs: Vec<_> = probes.dry_runs.iter().filter(reached).collect();
        let failure = runs.iter().find_map(|&run| Some((run, call_error(facts, run, webhook)?)));
        let counters = counters(facts, probes, webhook);
        let failed_open =
            counters.is_some_and(|(before, after)| after.failed_open > before.failed_open);
        let answered = match counters {
            // A call that we cut short is counted, but not as a failure.
            Some((before, after)) => {
                after.calls > before.calls
                    && !runs.is_empty()
                    && runs.iter().all(|run| run.end != DryRunEnd::Abandoned)
                    && after.failed_closed <= before.failed_closed
            }
            None => runs.iter().any(|run| {
                webhook.fails_closed
                    && run.end == DryRunEnd::Accepted
                    && run.matched.contains(&(index, Match::Yes))
            }),
        };
        let succeeded = answered && failure.is_none() && !failed_open;
        Self { failure, succeeded, failed_open, stalled: None, runs }
    }

    /// Whether the API server sent this very request to the webhook and took the reply.
    pub fn succeeded_for(&self, request: &Request) -> bool {
        self.succeeded && self.runs.iter().any(|run| run.request == *request)
    }

    pub fn why_inconclusive(&self) -> String {
        match self.runs.first().map(|run| &run.end) {
            None => "no dry-run create could be made for it".to_owned(),
            Some(DryRunEnd::Refused(message)) => format!("the dry run was refused: {message}"),
            Some(DryRunEnd::Abandoned) => "the dry run did not end in time".to_owned(),
            Some(DryRunEnd::Accepted) => "the dry run does not show that it was called".to_owned(),
        }
    }

    pub fn refusals_as_sole_mutator(&self, facts: &Facts) -> Vec<(&'a DryRun, &'a str)> {
        let mutates = |index: usize| facts.webhooks.get(index).is_some_and(Webhook::mutates);
        let sole =
            |run: &DryRun| run.matched.iter().filter(|(index, _)| mutates(*index)).count() == 1;
        let refusals = self.runs.iter().filter(|run| sole(run)).filter_map(|&run| match &run.end {
            DryRunEnd::Refused(message) => Some((run, &**message)),
            _ => None,
        });
        refusals.collect()
    }

    /// The lines of evidence that the dry runs give for a failing webhook.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let stalled = self.stalled.map(|run| (run, "held up, and by no other webhook"));
        let run = self.failure.or(stalled).map(|(DryRun { request, elapsed, .. }, end)| {
            format!("dry run of {request}, {elapsed:.1?}: {end}")
        });
        let bypass = "during the probes the API server failed to call it, and went on without it";
        run.into_iter().chain(self.failed_open.then(|| bypass.to_owned()))
    }
}

/// The API server's metrics have only the name and phase, so they mix such webhooks up.
pub fn has_duplicate_name(facts: &Facts, webhook: &Webhook) -> bool {
    let same = |other: &&Webhook| other.name == webhook.name && other.phase == webhook.phase;
    facts.webhooks.iter().filter(same).count() > 1
}

/// The webhook's counters before and after the probes, if both are from one API server.
fn counters(facts: &Facts, probes: &Probes, webhook: &Webhook) -> Option<(Traffic, Traffic)> {
    let (before, after) = (facts.metrics.as_ref().ok()?, probes.metrics_after.as_ref().ok()?);
    let comparable = before.started == after.started && !has_duplicate_name(facts, webhook);
    comparable.then(|| (before.of(webhook), after.of(webhook)))
}

/// The cause that a refused dry run gives, if it is about `webhook`.
fn call_error<'a>(facts: &Facts, run: &'a DryRun, webhook: &Webhook) -> Option<&'a str> {
    let DryRunEnd::Refused(message) = &run.end else { return None };
    // Only at the start is this the API server's own text, and not some webhook's.
    let prefix = format!("Internal error occurred: failed calling webhook \"{}\": ", webhook.name);
    let cause = message.strip_prefix(&prefix).filter(|_| webhook.fails_closed)?;
    let matched = run.matched.iter().filter_map(|&(index, _)| facts.webhooks.get(index));
    let same_name: Vec<_> = matched.filter(|w| w.fails_closed && w.name == webhook.name).collect();
    // The address tells webhooks of one name apart, unless they share it and differ in caBundle.
    let mut addressed = same_name.iter().filter(|w| is_addressed(cause, w));
    let is_ours =
        is_addressed(cause, webhook) && addressed.all(|w| w.ca_bundle == webhook.ca_bundle);
    (same_name.len() == 1 || is_ours).then(|| cause.trim_start_matches("failed to call webhook: "))
}

fn is_addressed(cause: &str, webhook: &Webhook) -> bool {
    let path = webhook.path.trim_end_matches('/');
    [authority(&webhook.host, webhook.port), webhook.host.clone()]
        .iter()
        .any(|host| ["?", "/?"].iter().any(|end| cause.contains(&format!("//{host}{path}{end}"))))
}
