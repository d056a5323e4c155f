//! `paused` and `not-running`, and what Doorward itself knows of the route to it.

use doorward_plan::names::{CANARY, CONFIGURATION, PAUSED_LABEL, SWITCH};
use serde_json::json;

use super::{Findings, Subject, list_some};
use crate::Options;
use crate::facts::{Facts, OwnConfiguration};
use crate::report::{Affected, Finding, Id, Impact, Phase, Report, Severity, json_argument, word};

const NOT_RUNNING: &str = "No Doorward replica is running";

/// The findings that a stopped Doorward gives rise to.
const SYMPTOMS: [Id; 3] = [Id::ServiceMissing, Id::NoEndpoints, Id::Unreachable];

pub fn check_entry(subject: &Subject<'_>, findings: &mut Findings) {
    if !subject.commands.is_doorwards() {
        return;
    }
    let facts = subject.facts;
    if let Some(evidence) = &facts.doorward.stopped {
        let id = SYMPTOMS.into_iter().find(|id| findings.has_any(&[*id]));
        let finding = findings.raise_failure(id.unwrap_or(Id::NotRunning), NOT_RUNNING);
        if id.is_some() {
            finding.message = format!("{NOT_RUNNING}. {}", finding.message);
        }
        stopped(facts, evidence, finding);
        subject.commands.fail_open(finding);
    } else if let Some(evidence) = lost_probes(facts)
        && !findings.has_failure()
        && !subject.dry_runs.succeeded
    {
        let fault = "The API server's calls do not arrive at Doorward";
        let finding = findings.raise_failure(Id::Unreachable, fault);
        finding.seen(evidence).advise("`doorward doctor --probe` finds the cause.");
        subject.commands.fail_open(finding);
    }
}

/// The leader tests its route all the time, so its status and its canary's metrics are current.
fn lost_probes(facts: &Facts) -> Option<String> {
    let status =
        facts.doorward.unreachable.as_ref().map(|it| format!("a policy's status says: {it}"));
    status.or_else(|| {
        let canary = facts.webhooks.iter().find(|it| it.name == CANARY)?;
        let recent = facts.later_metrics.as_ref()?.since(facts.metrics.as_ref().ok()?, canary)?;
        (recent.failed() > 0.0 && recent.failed() >= recent.calls)
            .then(|| "the API server's latest calls to its canary have all failed".to_owned())
    })
}

fn stopped(facts: &Facts, evidence: &str, finding: &mut Finding) {
    let namespace = format!("{} -n {}", facts.kubectl, word(&facts.doorward.namespace));
    finding
        .seen(evidence)
        .seen_all(stale_statuses(facts))
        .advise(
            "Start Doorward. Until then, only policies that run in the API server are enforced.",
        )
        .inspect(format!("{namespace} get deployments,pods"));
}

fn stale_statuses(facts: &Facts) -> Option<String> {
    let names = &facts.doorward.enforced;
    let stale = "still says Enforced, since only a replica can change it";
    (!names.is_empty()).then(|| format!("the status of {} {stale}", list_some(names, 3)))
}

/// What is wrong with Doorward as a whole, which may have no webhook at all.
pub fn check_installation(
    facts: &Facts,
    options: &Options,
    is_wanted: &dyn Fn(&Affected) -> bool,
    report: &mut Report,
) {
    // The probes do not reach every entry, and those without a symptom have the same cause.
    let is_stopped = |it: &Finding| it.cause.ends_with(NOT_RUNNING);
    let symptom = report.findings.iter().filter(|it| is_stopped(it)).map(|it| it.id).min();
    for finding in report.findings.iter_mut().filter(|it| is_stopped(it)) {
        finding.id = symptom.unwrap_or(finding.id);
    }
    let [configuration, webhook] = [CONFIGURATION; 2].map(str::to_owned);
    let affected = Affected { configuration, webhook, phase: Phase::Validating };
    if !is_wanted(&affected) {
        return;
    }
    let (doorward, mut findings) = (&facts.doorward, Findings::new(affected, false));
    paused(facts, &mut findings);
    let has_entries = facts.webhooks.iter().any(|it| doorward.owns(it.phase, &it.configuration));
    if doorward.configurations.is_empty() && !doorward.enforced.is_empty() {
        unregistered(facts, &mut findings);
    } else if let Some(evidence) = doorward.stopped.as_ref().filter(|_| !has_entries) {
        let message = format!("{NOT_RUNNING}, so nothing registers or updates its policies.");
        let finding = findings.raise(Id::NotRunning, Severity::Error, message);
        stopped(facts, evidence, finding.has(Impact::Degraded));
    }
    findings.add_to(report, options);
}

fn unregistered(facts: &Facts, findings: &mut Findings) {
    let message =
        "Doorward's webhook configurations are gone, so none of its policies is enforced.";
    let finding = findings.raise(Id::NotRunning, Severity::Error, message).has(Impact::Degraded);
    finding.seen_all(facts.doorward.stopped.clone()).seen_all(stale_statuses(facts));
    finding.advise("Restore them with `helm upgrade --install`.");
    if facts.doorward.stopped.is_some() {
        let (kubectl, policies) = (&facts.kubectl, "admissionpolicies.doorward.dev");
        let save = format!(
            "test ! -e {policies}.yaml && {kubectl} get {policies} -o yaml > {policies}.yaml"
        );
        finding
            .advise("Only if Doorward is gone for good, save its policies and remove them:")
            .run(format!("{save} && {kubectl} delete {policies} --all"));
    }
}

fn paused(facts: &Facts, findings: &mut Findings) {
    let paused: Vec<_> = facts.doorward.configurations.iter().filter(|it| it.is_paused).collect();
    let message = match paused.iter().filter(|it| it.name == SWITCH).count() {
        _ if paused.is_empty() => return,
        0 => "Doorward is paused, so the policies in its webhook are not enforced.",
        all if all == paused.len() => {
            "Doorward's placed policies are paused, and are not enforced."
        }
        _ => "Doorward is paused, so none of its policies is enforced.",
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
pub fn break_glass(facts: &Facts, finding: &mut Finding) {
    let entries = facts.doorward.configurations.iter().filter(|it| it.name != SWITCH);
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
