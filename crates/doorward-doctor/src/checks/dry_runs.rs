//! What the dry runs, which take the real path, say about one webhook.

use std::time::Duration;

use super::reach::is_about_the_reply;
use crate::facts::{Dial, DryRun, DryRunEnd, Facts, Probes};
use crate::matching::Match;
use crate::metrics::Traffic;
use crate::probe::DRY_RUN_TIME;
use crate::refusal::Refusal;
use crate::request::Request;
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
    /// The same for those of less ordinary objects, which say nothing of the route.
    later_runs: Vec<&'a DryRun>,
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
        let [runs, later_runs] = [&probes.dry_runs, &probes.later_dry_runs]
            .map(|all| all.iter().filter(|run| run.may_reach(index)).collect::<Vec<_>>());
        let errors = runs.iter().filter_map(|&run| Some((run, call_error(facts, run, webhook)?)));
        // A webhook that cannot handle one sort of request has been reached all the same.
        let (unhandled, failures): (Vec<_>, Vec<_>) =
            errors.partition(|(run, error)| match webhook.conversion {
                Some(_) => !run.is_list && is_declined_conversion(error),
                None => !run.request.is_ordinary() && is_from_handler(error),
            });
        let counted = counters(facts, probes, webhook);
        let failed_open = counted.is_some_and(|it| it.failed_open > 0.0);
        let answered = match counted {
            // A call that we cut short is counted, but not as a failure.
            Some(counted) => {
                counted.calls > 0.0
                    && !runs.is_empty()
                    && runs.iter().all(|run| run.end != DryRunEnd::Abandoned)
                    && counted.failed_closed <= 0.0
            }
            None => runs.iter().any(|run| {
                let is_required =
                    webhook.fails_closed && run.matched.contains(&(index, Match::Yes));
                is_required && run.end == DryRunEnd::Accepted
            }),
        };
        let has_denied = runs.iter().any(|run| denial(facts, run, webhook).is_some());
        let failure = failures.first().copied();
        let succeeded =
            (answered || has_denied || !unhandled.is_empty()) && failure.is_none() && !failed_open;
        Self { failure, succeeded, failed_open, stalled: None, runs, later_runs }
    }

    /// Whether the API server sent this very request to the webhook and took the reply.
    pub fn succeeded_for(&self, request: &Request) -> bool {
        let is_answered = |run: &DryRun| !matches!(run.refusal(), Some(Refusal::CallFailed { .. }));
        self.succeeded && self.runs.iter().any(|run| run.request == *request && is_answered(run))
    }

    pub fn first(&self) -> Option<&'a DryRun> {
        self.runs.first().copied()
    }

    /// Every dry run that may have reached it.
    pub fn all(&self) -> impl Iterator<Item = &'a DryRun> {
        self.runs.iter().chain(&self.later_runs).copied()
    }

    /// The lines of evidence that the dry runs give for a failing webhook.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let stalled = self.stalled.map(|run| (run, "held up, and by no other webhook"));
        let run =
            self.failure.or(stalled).map(|(run, end)| format!("{run}, {:.1?}: {end}", run.elapsed));
        let bypass = "during the probes the API server failed to call it, and went on without it";
        run.into_iter().chain(self.failed_open.then(|| bypass.to_owned()))
    }
}

/// The API server's metrics have only the name and phase, so they mix such webhooks up.
pub fn has_duplicate_name(facts: &Facts, webhook: &Webhook) -> bool {
    let same = |other: &&Webhook| other.name == webhook.name && other.phase == webhook.phase;
    facts.webhooks.iter().filter(same).count() > 1
}

/// What the API server counted of the webhook during the probes, if that can be told.
fn counters(facts: &Facts, probes: &Probes, webhook: &Webhook) -> Option<Traffic> {
    let (before, after) = (facts.metrics.as_ref().ok()?, probes.metrics_after.as_ref().ok()?);
    let is_counted = webhook.conversion.is_none() && !has_duplicate_name(facts, webhook);
    after.since(before, webhook).filter(|_| is_counted)
}

/// Whether the error of a call shows that the webhook's handler got the request.
pub fn is_from_handler(error: &str) -> bool {
    is_about_the_reply(error)
        || Dial::from_go_error(error) == Some(Dial::Open) && !error.contains("tls")
}

/// Whether a conversion failed in the webhook's own words, which may be about the made-up object.
fn is_declined_conversion(error: &str) -> bool {
    let of_api_server = ["the server ", "couldn't get version/kind", "expected ", "no response"];
    is_about_the_reply(error)
        && !of_api_server.iter().any(|it| error.starts_with(it))
        && !error.contains(" returned ")
}

/// The reason that `webhook` gave for denying a dry run, if it did.
pub fn denial<'a>(facts: &Facts, run: &'a DryRun, webhook: &Webhook) -> Option<&'a str> {
    let Refusal::Denied { webhook: name, reason } = run.refusal()? else { return None };
    let matched = run.matched.iter().filter_map(|&(index, _)| facts.webhooks.get(index));
    (name == webhook.name && matched.filter(|it| it.name == name).count() == 1).then_some(reason)
}

/// The cause that a refused dry run gives, if it is about `webhook`.
pub fn call_error<'a>(facts: &Facts, run: &'a DryRun, webhook: &Webhook) -> Option<&'a str> {
    let cause = match run.refusal()? {
        Refusal::Conversion { cause, .. } if webhook.conversion.is_some() => return Some(cause),
        Refusal::CallFailed { webhook: name, cause } if name == webhook.name => cause,
        _ => return None,
    };
    let matched = run.matched.iter().filter_map(|&(index, _)| facts.webhooks.get(index));
    let same_name: Vec<_> = matched.filter(|w| w.fails_closed && w.name == webhook.name).collect();
    // The address tells webhooks of one name apart, unless they share it and differ in caBundle.
    let mut addressed = same_name.iter().filter(|w| is_addressed(cause, w));
    let is_ours =
        is_addressed(cause, webhook) && addressed.all(|w| w.ca_bundle == webhook.ca_bundle);
    (webhook.fails_closed && (same_name.len() == 1 || is_ours)).then_some(cause)
}

fn is_addressed(cause: &str, webhook: &Webhook) -> bool {
    let path = webhook.path.trim_end_matches('/');
    [authority(&webhook.host, webhook.port), webhook.host.clone()]
        .iter()
        .any(|host| ["?", "/?"].iter().any(|end| cause.contains(&format!("//{host}{path}{end}"))))
}
