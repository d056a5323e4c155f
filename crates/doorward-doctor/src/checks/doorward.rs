//! `paused` and `not-running`, and what Doorward itself knows of the route to it.

use doorward_plan::names::{CANARY_ENTRY, PAUSED_LABEL};
use serde_json::json;

use super::{Findings, Subject, list_some};
use crate::Options;
use crate::facts::{Doorward, Facts, OwnConfiguration};
use crate::report::{Affected, Finding, Id, Impact, Phase, Report, Severity, json_argument, word};
use crate::webhook::Webhook;

/// The findings that a stopped Doorward gives rise to.
const SYMPTOMS: [Id; 3] = [Id::ServiceMissing, Id::NoEndpoints, Id::Unreachable];

pub fn check_entry(subject: &Subject<'_>, findings: &mut Findings) {
    let facts = subject.facts;
    let Some(doorward) = facts.doorward_of(subject.webhook) else { return };
    if let Some(evidence) = &doorward.stopped {
        let fault = not_running(doorward);
        let id = SYMPTOMS.into_iter().find(|id| findings.has_any(&[*id]));
        let finding = findings.raise_failure(id.unwrap_or(Id::NotRunning), &fault);
        if id.is_some() {
            finding.message = format!("{fault}. {}", finding.message);
        }
        stopped(facts, doorward, evidence, finding);
        subject.commands.fail_open(finding);
    } else if let Some(evidence) = lost_probes(facts, doorward)
        && !findings.has_failure()
        && !subject.dry_runs.succeeded
    {
        let fault = format!("The API server's calls do not arrive at {}", doorward.title());
        let finding = findings.raise_failure(Id::Unreachable, &fault);
        finding.seen(evidence).advise("`doorward doctor --probe` finds the cause.");
        subject.commands.fail_open(finding);
    }
}

fn not_running(doorward: &Doorward) -> String {
    match doorward.instance.is_default() {
        true => "No Doorward replica is running".to_owned(),
        false => format!("No replica of {} is running", doorward.title()),
    }
}

/// The leader tests its route all the time, so its status and its canary's metrics are current.
fn lost_probes(facts: &Facts, doorward: &Doorward) -> Option<String> {
    let status = doorward.unreachable.as_ref().map(|it| format!("a policy's status says: {it}"));
    status.or_else(|| {
        let canary =
            facts.webhooks.iter().find(|it| it.name == doorward.instance.entry(CANARY_ENTRY))?;
        let recent = facts.later_metrics.as_ref()?.since(facts.metrics.as_ref().ok()?, canary)?;
        (recent.failed() > 0.0 && recent.failed() >= recent.calls)
            .then(|| "the API server's latest calls to its canary have all failed".to_owned())
    })
}

fn stopped(facts: &Facts, doorward: &Doorward, evidence: &str, finding: &mut Finding) {
    let namespace = format!("{} -n {}", facts.kubectl, word(&doorward.instance.namespace));
    finding
        .seen(evidence)
        .seen_all(stale_statuses(doorward))
        .advise(
            "Start Doorward. Until then, only policies that run in the API server are enforced.",
        )
        .inspect(format!("{namespace} get deployments,pods"));
}

fn stale_statuses(doorward: &Doorward) -> Option<String> {
    let names = &doorward.enforced;
    let stale = "still says Enforced, since only a replica can change it";
    (!names.is_empty()).then(|| format!("the status of {} {stale}", list_some(names, 3)))
}

/// What is wrong with an instance as a whole, which may have no webhook at all.
pub fn check_installation(
    facts: &Facts,
    doorward: &Doorward,
    options: &Options,
    is_wanted: &dyn Fn(&Affected) -> bool,
    report: &mut Report,
) {
    // The probes do not reach every entry, and those without a symptom have the same cause.
    let fault = not_running(doorward);
    let is_stopped = |it: &Finding| it.cause.ends_with(&fault);
    let symptom = report.findings.iter().filter(|it| is_stopped(it)).map(|it| it.id).min();
    for finding in report.findings.iter_mut().filter(|it| is_stopped(it)) {
        finding.id = symptom.unwrap_or(finding.id);
    }
    let [configuration, webhook] = [&doorward.instance.name; 2].map(String::clone);
    let affected = Affected { configuration, webhook, phase: Phase::Validating };
    if !is_wanted(&affected) {
        return;
    }
    let mut findings = Findings::new(affected, false);
    paused(facts, doorward, &mut findings);
    let has_entries = facts.webhooks.iter().any(|it| doorward.owns(it));
    if doorward.configurations.is_empty() && !doorward.enforced.is_empty() {
        unregistered(facts, doorward, &mut findings);
    } else if let Some(evidence) = doorward.stopped.as_ref().filter(|_| !has_entries) {
        let message = format!("{fault}, so nothing registers or updates its policies.");
        let finding = findings.raise(Id::NotRunning, Severity::Error, message);
        stopped(facts, doorward, evidence, finding.has(Impact::Degraded));
    }
    findings.add_to(report, options);
}

fn unregistered(facts: &Facts, doorward: &Doorward, findings: &mut Findings) {
    let message = format!(
        "{}'s webhook configurations are gone, so none of its policies is enforced.",
        doorward.title()
    );
    let finding = findings.raise(Id::NotRunning, Severity::Error, message).has(Impact::Degraded);
    finding.seen_all(doorward.stopped.clone()).seen_all(stale_statuses(doorward));
    finding.advise("Restore them with `helm upgrade --install`.");
    if doorward.stopped.is_some() {
        let (kubectl, policies) = (&facts.kubectl, "admissionpolicies.doorward.dev");
        // Other instances' policies are of the same kind.
        let names = Vec::from_iter(doorward.policies.iter().map(|it| word(it))).join(" ");
        let save = format!(
            "test ! -e {policies}.yaml && {kubectl} get {policies} {names} -o yaml > {policies}.yaml"
        );
        finding
            .advise("Only if Doorward is gone for good, save its policies and remove them:")
            .run(format!("{save} && {kubectl} delete {policies} {names}"));
    }
}

fn paused(facts: &Facts, doorward: &Doorward, findings: &mut Findings) {
    let paused: Vec<_> = doorward.configurations.iter().filter(|it| it.is_paused).collect();
    let (title, switch) = (doorward.title(), doorward.instance.switch());
    let message = match paused.iter().filter(|it| it.name == switch).count() {
        _ if paused.is_empty() => return,
        0 => format!("{title} is paused, so the policies in its webhook are not enforced."),
        all if all == paused.len() => {
            format!("{title}'s placed policies are paused, and are not enforced.")
        }
        _ => format!("{title} is paused, so none of its policies is enforced."),
    };
    let names: Vec<_> = paused.into_iter().map(object_name).collect();
    findings
        .raise(Id::Paused, Severity::Error, message)
        .has(Impact::Degraded)
        .seen_all(names.iter().map(|name| format!("{name} has the label {PAUSED_LABEL}")))
        .advise("Once the trouble is over, resume, and audit what was written meanwhile:")
        .run(format!("{} label {} {PAUSED_LABEL}-", facts.kubectl, names.join(" ")));
}

fn object_name(configuration: &OwnConfiguration) -> String {
    format!("{}webhookconfiguration/{}", configuration.phase, word(&configuration.name))
}

/// Advises pausing the webhook. Placed policies need no replica, and stay on.
pub fn break_glass(facts: &Facts, webhook: &Webhook, finding: &mut Finding) {
    let Some(doorward) = facts.doorward_of(webhook) else { return };
    let entries = doorward.configurations.iter().filter(|it| it.name != doorward.instance.switch());
    let names = entries.map(object_name).collect::<Vec<_>>().join(" ");
    let patch = json!({"metadata": {"labels": {PAUSED_LABEL: "true"}}, "webhooks": null});
    finding.advise("Break-glass: to let requests through meanwhile, unchecked, pause it:").run(
        format!(
            "{} patch {names} --field-manager=flux-client-side-apply --type=merge -p {}",
            facts.kubectl,
            json_argument(&patch)
        ),
    );
}
