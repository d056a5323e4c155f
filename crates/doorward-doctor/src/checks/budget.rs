//! `timeout-budget`: timeouts that add up past the time that a write is given.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use super::commands::Commands;
use super::{Findings, Subject};
use crate::facts::{Facts, Seen};
use crate::matching::{Match, Namespace};
use crate::report::{Id, Severity};
use crate::request::Request;
use crate::sample::Sample;
use crate::webhook::Webhook;

/// kube-apiserver gives up on any write after this.
const REQUEST_TIME: Duration = Duration::from_secs(34);

/// The webhooks that one request waits for in turn: each mutator, then the slowest validator.
pub struct Chain<'a> {
    request: Request,
    calls: Vec<(usize, &'a Webhook)>,
}

impl<'a> Chain<'a> {
    fn of(facts: &'a Facts, request: Request, matches: fn(&Webhook, &Request) -> Match) -> Self {
        let called =
            facts.webhooks.iter().enumerate().filter(|(_, w)| matches(w, &request) == Match::Yes);
        let (mut calls, validators): (Vec<_>, Vec<_>) = called.partition(|(_, w)| w.mutates());
        calls.extend(validators.into_iter().max_by_key(|(_, w)| (w.timeout, !w.fails_closed)));
        Self { request, calls }
    }

    fn webhooks(&self) -> impl Iterator<Item = &'a Webhook> {
        self.calls.iter().map(|&(_, webhook)| webhook)
    }

    fn total(&self) -> Duration {
        self.webhooks().map(|webhook| webhook.timeout).sum()
    }

    /// One long timeout in each phase is common, and harmless unless both promise to fail open:
    /// a fail-closed webhook that runs out of time ends the request anyway.
    fn severity(&self) -> Severity {
        let overruns = |counts: fn(&Webhook) -> bool| {
            let timeouts = self.webhooks().filter(|w| counts(w)).map(|webhook| webhook.timeout);
            timeouts.sum::<Duration>() > REQUEST_TIME
        };
        if overruns(Webhook::mutates) || overruns(|webhook| !webhook.fails_closed) {
            Severity::Warning
        } else {
            Severity::Info
        }
    }
}

/// The worst chain past the limit for each webhook that has the longest timeout in one.
pub fn overlong_chains<'a>(
    facts: &'a Facts,
    samples: &[Seen<Vec<Sample>>],
) -> BTreeMap<usize, Chain<'a>> {
    let mut worst = BTreeMap::<usize, Chain<'_>>::new();
    for request in requests(facts, samples) {
        // Conditions only shorten a chain, and are costly to evaluate.
        let at_most = Chain::of(facts, request, Webhook::selects);
        if at_most.total() <= REQUEST_TIME {
            continue;
        }
        let chain = Chain::of(facts, at_most.request, Webhook::matches);
        let longest = chain.calls.iter().min_by_key(|(_, webhook)| Reverse(webhook.timeout));
        let rank = |chain: &Chain<'_>| (chain.severity(), chain.total());
        if let Some(&(index, _)) = longest
            && chain.total() > REQUEST_TIME
            && worst.get(&index).is_none_or(|known| rank(known) < rank(&chain))
        {
            worst.insert(index, chain);
        }
    }
    worst
}

/// Each webhook's sample requests, in every sort of namespace.
fn requests<'a>(
    facts: &'a Facts,
    all: &[Seen<Vec<Sample>>],
) -> impl Iterator<Item = Request> + use<'a> {
    let mut samples: Vec<Request> = Vec::new();
    for request in all.iter().flatten().flatten().filter_map(|sample| sample.first()) {
        if !samples.contains(request) {
            samples.push(request.clone());
        }
    }
    let namespaces = distinct_namespaces(facts);
    samples.into_iter().flat_map(move |request| {
        let elsewhere = namespaces.iter().filter(|_| request.resource.namespaced);
        let moved: Vec<_> =
            elsewhere.map(|&namespace| request.clone().moved_to(namespace)).collect();
        [request].into_iter().chain(moved)
    })
}

/// One of each group of namespaces that the selectors treat alike.
fn distinct_namespaces(facts: &Facts) -> Vec<&Namespace> {
    let by_selection = facts.namespaces.iter().flatten().map(|namespace| {
        let selectors = facts.webhooks.iter().map(|webhook| &webhook.namespace_selector);
        (selectors.map(|selector| namespace.labels.selected_by(selector)).collect(), namespace)
    });
    by_selection.collect::<BTreeMap<Vec<_>, _>>().into_values().collect()
}

pub fn check(subject: &Subject<'_>, chains: &BTreeMap<usize, Chain<'_>>, findings: &mut Findings) {
    let Some(chain) = chains.get(&subject.index) else { return };
    let (total, request) = (chain.total(), &chain.request);
    let message = format!(
        "The timeouts on the way of {request} add up to {total:?}. \
         After {REQUEST_TIME:?} the write fails, even under Ignore."
    );
    let finding = findings.raise(Id::TimeoutBudget, chain.severity(), message);
    let share = (30 / chain.calls.len() as u64).clamp(1, 10);
    let advice = format!("Give each at most {share}s:");
    for webhook in chain.webhooks() {
        let Webhook { timeout, phase, .. } = webhook;
        finding.seen(format!("{timeout:?}: {webhook} ({phase}, {})", webhook.failure_policy()));
        if timeout.as_secs() > share {
            let commands = Commands { webhook, ..subject.commands };
            commands.patch(finding, &advice, json!({"timeoutSeconds": share}));
        }
    }
}
