//! `refused-after-mutation`: a mutator whose result the API server's own checks refuse.

use serde_json::Value;

use super::{Findings, Subject, list_some};
use crate::changes::{Change, changes};
use crate::facts::{DryRun, Facts};
use crate::matching::{KnownLabels, Match, Namespace};
use crate::refusal::Refusal;
use crate::report::{Id, Impact, Severity};
use crate::request::{Operation, Request, Variant};
use crate::sample::{CONTAINER, is_well_known};

/// How many namespaces a fix leaves out by name.
const MAX_EXEMPTIONS: usize = 50;

/// A mutator in the path of a dry run, with what it does alone, if that is known.
type Suspect = (usize, Option<Vec<Change>>);

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    if !subject.webhook.mutates() {
        return;
    }
    for run in subject.dry_runs.all().filter(|run| run.request.operation == Operation::Create) {
        let Some(message) = run.message().filter(|it| Refusal::of(it) == Refusal::Other) else {
            continue;
        };
        let culprits = culprits(subject.facts, run, message);
        let Some((_, own)) = culprits.iter().find(|(index, _)| *index == subject.index) else {
            continue;
        };
        let who = if culprits.len() == 1 { "it has" } else { "one of these has" };
        let kind = &run.request.resource.kind;
        let text =
            format!("The API server refuses a valid {kind} once {who} changed it: {message}");
        let (severity, impact) = if is_hypothetical(subject, run) {
            (Severity::Warning, Impact::AtRisk)
        } else {
            (Severity::Error, Impact::Blocked)
        };
        let finding = findings.raise(Id::RefusedAfterMutation, severity, text);
        finding.has(impact).seen(format!("{run}: {message}"));
        if culprits.len() > 1 {
            finding.caused_by(message);
        }
        let paths: Vec<_> = own.iter().flatten().map(|change| &change.path).collect();
        if !paths.is_empty() {
            finding.seen(format!("asked alone, it changes {}", list_some(&paths, 5)));
        }
        finding
            .advise("What it adds must pass Pod Security, the Priority plugin and validation too.");
        let level = run.request.namespace.as_ref().and_then(Namespace::pod_security);
        let enforcing = subject.facts.namespaces.iter().flatten().filter(|it| {
            it.pod_security() == level
                && it.labels.selected_by(&subject.webhook.namespace_selector) == Match::Yes
        });
        let exemptions: Vec<_> =
            enforcing.map(|it| (Id::RefusedAfterMutation, it.name.clone())).collect();
        if level.is_some()
            && message.contains("violates PodSecurity")
            && exemptions.len() <= MAX_EXEMPTIONS
        {
            findings.exemptions.extend(exemptions);
        } else if impact == Impact::Blocked {
            subject.commands.bypass(finding);
        }
    }
}

/// Whether the probe has both opted in by a label, and sought out a namespace that did not. No real
/// pod there need do so.
fn is_hypothetical(subject: &Subject<'_>, run: &DryRun) -> bool {
    let is_elsewhere = |first: &Request| first.namespace != run.request.namespace;
    let mut firsts = subject.samples.iter().filter_map(|sample| sample.first());
    !run.request.labels.labels.is_empty()
        && firsts.any(|first| first.resource == run.request.resource && is_elsewhere(first))
        && KnownLabels::default().selected_by(&subject.webhook.namespace_selector) == Match::Yes
}

/// The mutators that can have caused a refusal. There are none if the object may be at fault itself.
fn culprits(facts: &Facts, run: &DryRun, message: &str) -> Vec<Suspect> {
    let mutates = |index: &usize| facts.webhooks.get(*index).is_some_and(|it| it.mutates());
    let mutators = run.matched.iter().map(|(index, _)| *index).filter(mutates);
    let suspects = mutators.map(|index| (index, changes_by(facts, index, run)));
    let original = run.request.object.to_string();
    let (named, others): (Vec<Suspect>, _) = suspects.partition(|(_, changes)| {
        changes.iter().flatten().any(|change| is_named(change, message, &original))
    });
    if !was_valid(run, message) {
        let is_about_ours = message.contains(CONTAINER)
            || message.contains("exceeded quota")
            || !is_well_known(&run.request.resource);
        return if is_about_ours { Vec::new() } else { named };
    }
    let has_policy = facts.policies.all.iter().filter(|it| it.mutates()).any(|policy| {
        let decisions =
            policy.bindings.iter().map(|it| facts.policies.decide(policy, it, &run.request));
        decisions.flatten().any(|decision| decision.object.is_some())
    });
    if !named.is_empty() || has_policy {
        return named;
    }
    let is_about_metadata = message.contains("metadata.") || message.contains("annotation");
    let matters = |it: &Change| is_about_metadata || !it.path.starts_with("/metadata");
    let (known, unknown): (Vec<Suspect>, _) = others.into_iter().partition(|it| it.1.is_some());
    let changing: Vec<_> =
        known.into_iter().filter(|it| it.1.iter().flatten().any(matters)).collect();
    if changing.is_empty() { unknown } else { changing }
}

/// Whether the probe object itself is known to pass the check that refused it.
fn was_valid(run: &DryRun, message: &str) -> bool {
    let request = &run.request;
    let is_hardened = request.variant == Variant::Restricted
        || request.namespace.as_ref().and_then(|it| it.pod_security()) == Some("restricted");
    let says = |words: &[&str]| words.iter().any(|it| message.contains(it));
    is_well_known(&request.resource)
        && (says(&[
            " is invalid: ",
            "PriorityClass",
            "priority admission controller",
            "RuntimeClass",
        ]) || says(&["violates PodSecurity \"baseline"])
            || says(&["violates PodSecurity"]) && is_hardened)
}

/// What a mutator does to the object that is most like the dry run's.
fn changes_by(facts: &Facts, index: usize, run: &DryRun) -> Option<Vec<Change>> {
    let reviews = facts.probes.as_ref()?.webhooks.get(index)?.reviews.as_ref().ok()?;
    let alike = reviews.iter().filter(|it| it.request.resource == run.request.resource);
    let closest = alike.min_by_key(|it| it.request.variant != run.request.variant)?;
    closest.admitted().map(|(sent, returned)| changes(sent, returned))
}

/// Whether the message quotes a name that the change brought in, or names the field that it set.
fn is_named(change: &Change, message: &str, original: &str) -> bool {
    let words = || message.split(|c: char| !c.is_alphanumeric() && c != '-');
    let mut names = Vec::from_iter(change.path.rsplit('/').next());
    change.value.iter().for_each(|value| collect_names(value, &mut names));
    names.into_iter().any(|name| {
        let quoted = format!("\"{name}\"");
        let is_word = name.len() > 3 && words().any(|word| word == name);
        !original.contains(&quoted) && (is_word || message.contains(&quoted))
    })
}

fn collect_names<'v>(value: &'v Value, names: &mut Vec<&'v str>) {
    match value {
        Value::String(text) if !matches!(&**text, "true" | "false") => names.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_names(item, names)),
        Value::Object(fields) => {
            fields.get("name").into_iter().for_each(|it| collect_names(it, names))
        }
        _ => {}
    }
}
