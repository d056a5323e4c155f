//! `intercepts-lifeline` and `blocks-lifeline`: writes that the cluster needs in order to keep running.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Findings, Subject, list_some};
use crate::matching::Match;
use crate::reply::Outcome;
use crate::report::{Activity, Id, Impact, Severity};
use crate::request::{API_SERVER, Request};
use crate::sample::{Lifeline, Lifelines};

const SYSTEM_USERS: &str = "^system:(node:|kube-|serviceaccount:kube-system:)";

pub fn check(subject: &Subject<'_>, lifelines: &Lifelines, findings: &mut Findings) {
    denials(subject, &lifelines.judged, findings);
    // One that denies them is mended by the same commands, and gets no second finding.
    let denies = findings.has_any(&[Id::BlocksLifeline]);
    let id = if denies { Id::BlocksLifeline } else { Id::InterceptsLifeline };
    let mut unselectable = Vec::new();
    for lifeline in &lifelines.matched {
        let with = |certainty| {
            lifeline.requests.iter().filter(move |it| subject.webhook.matches(it) == certainty)
        };
        let matched: Vec<_> = with(Match::Yes).collect();
        if matched.is_empty() {
            if let Some(request) = with(Match::Maybe).next() {
                let unknown = "labels, contents or permissions that are not known";
                let reason = format!("whether it matches {request} depends on {unknown}");
                findings.skip("lifelines", reason);
            }
            continue;
        }
        let (severity, message) = impact(subject.webhook.fails_closed, lifeline.is_critical());
        let names: Vec<_> = matched.iter().map(|it| describe(it)).collect();
        // The message about a denial stands, whatever the severity.
        let finding = findings.raise(id, if denies { Severity::Info } else { severity }, message);
        finding.severity = finding.severity.max(severity);
        finding.seen(format!("{}: it matches {}", lifeline.purpose, list_some(&names, 3)));
        for request in matched {
            match request.namespace_name().filter(|_| request.user != API_SERVER) {
                Some(name) => {
                    findings.exemptions.insert((id, name.into()));
                }
                None => unselectable.push(request),
            }
        }
    }
    if let Some(finding) = findings.by_id.get_mut(&id) {
        for (name, condition) in exclusions(&unselectable) {
            let advice = "Leave out what no namespaceSelector can:";
            subject.commands.leave_out(finding, advice, name, &condition);
        }
    }
}

fn denials(subject: &Subject<'_>, lifelines: &[Lifeline], findings: &mut Findings) {
    let exchanges = subject.probe.map(|probe| &*probe.lifelines).unwrap_or_default();
    for lifeline in lifelines {
        for (request, outcome) in exchanges.iter().filter(|(it, _)| lifeline.requests.contains(it))
        {
            // It may have looked for the made-up node or role.
            if let Outcome::Denied(reason) = outcome
                && !reason.to_lowercase().contains("not found")
            {
                raise_refusal(lifeline, request, reason, findings);
            }
        }
    }
}

/// Raises `blocks-lifeline` for a webhook or a policy.
pub fn raise_refusal(
    lifeline: &Lifeline,
    request: &Request,
    reason: &str,
    findings: &mut Findings,
) {
    let vital = "It refuses writes that keep the cluster alive.";
    // Real nodes and pods may well have what the made-up ones lack.
    let (severity, impact, message) = match lifeline.activity {
        Activity::NodeRegistration => (
            Severity::Warning,
            Impact::AtRisk,
            "It refuses a Node as a kubelet registers it by default.",
        ),
        Activity::KubeSystem => (
            Severity::Warning,
            Impact::AtRisk,
            "It refuses a plain pod in kube-system, where Kubernetes' own run.",
        ),
        Activity::ApiServerStart => (Severity::Error, Impact::AtRisk, vital),
        _ => (Severity::Error, Impact::Blocked, vital),
    };
    let finding = findings.raise(Id::BlocksLifeline, severity, message).has(impact);
    if !finding.evidence.contains(lifeline.purpose) {
        finding.seen(format!("{}: it refuses {}: {reason}", lifeline.purpose, describe(request)));
    }
}

fn describe(request: &Request) -> String {
    if request.user == API_SERVER {
        format!("{request} by {API_SERVER}")
    } else {
        request.to_string()
    }
}

/// The names of conditions that leave out these requests, and the requests in CEL.
pub fn exclusions(requests: &[&Request]) -> impl Iterator<Item = (&'static str, String)> {
    let is_pod = |it: &&&Request| it.resource.is("", "pods");
    let in_kube_system = requests.iter().find(is_pod).map(|_| {
        (
            "not-kube-system",
            r#"has(request.namespace) && request.namespace == "kube-system""#.to_owned(),
        )
    });
    let others = requests.iter().filter(|it| it.user != API_SERVER && !is_pod(it));
    let resources: BTreeSet<_> = others.map(|it| it.resource.split().0).collect();
    let (reviews, objects): (Vec<&str>, _) =
        resources.iter().partition(|it| it.ends_with("reviews"));
    // Any server may ask for a review. The rest stays guarded against everybody but Kubernetes.
    let by_kubernetes = format!(" && request.userInfo.username.matches({})", json!(SYSTEM_USERS));
    let by_resource =
        [("not-reviews", reviews, String::new()), ("not-lifelines", objects, by_kubernetes)];
    let by_resource = by_resource.into_iter().filter(|(_, resources, _)| !resources.is_empty());
    let by_resource = by_resource.map(|(name, resources, by)| {
        (name, format!("request.resource.resource in {}{by}", json!(resources)))
    });
    let by_user = requests
        .iter()
        .any(|it| it.user == API_SERVER)
        .then(|| ("not-api-server", format!("request.userInfo.username == {}", json!(API_SERVER))));
    by_resource.chain(by_user).chain(in_kube_system)
}

fn impact(fails_closed: bool, is_critical: bool) -> (Severity, &'static str) {
    match (fails_closed, is_critical) {
        (true, true) => {
            (Severity::Error, "While it is down, writes that keep the cluster alive fail.")
        }
        (true, false) => (Severity::Warning, "While it is down, kube-system cannot be repaired."),
        (false, _) => (
            Severity::Warning,
            "While it hangs, writes that the cluster needs wait for it, and those with a short \
             deadline fail despite Ignore.",
        ),
    }
}
