//! `mutates-pod-updates` and `misses-subresource`.

use serde_json::json;

use super::{Findings, Subject, list_some};
use crate::changes::changed_paths;
use crate::facts::{Exchange, Experiment};
use crate::matching::Match;
use crate::report::{Id, Impact, Severity};
use crate::request::{Operation, Request, Resource};
use crate::sample::NAME;

/// A resource, the subresource through which its spec can be changed unseen, and what does so.
const SPEC_SUBRESOURCES: [(&str, &str, &str, &str); 4] = [
    ("", "pods", "ephemeralcontainers", "kubectl debug"),
    ("apps", "deployments", "scale", "kubectl scale"),
    ("apps", "statefulsets", "scale", "kubectl scale"),
    ("apps", "replicasets", "scale", "kubectl scale"),
];

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    // Doorward's entries are made from its policies: it guards cleanups, and `lint` checks the rules.
    if subject.commands.is_doorwards() {
        return;
    }
    let webhook = subject.webhook;
    let update = Request::new(Operation::Update, Resource::pods(), None, NAME, NAME);
    let is_update = |it: &Request| {
        it.is_ordinary() && it.operation == Operation::Update && it.resource.is("", "pods")
    };
    let sees_updates = subject.samples.iter().flatten().any(is_update)
        || webhook.has_rule_for(update.operation, &update.resource)
            && webhook.conditions.evaluate(&webhook.review_of(&update)) != Match::No;
    if !webhook.mutates() {
        unguarded_subresources(subject, findings);
    } else if sees_updates {
        pod_updates(subject, findings);
    }
}

fn pod_updates(subject: &Subject<'_>, findings: &mut Findings) {
    let removals = subject.reviews().iter().flat_map(|it| it.of(Experiment::FinalizerRemoval));
    let changed =
        removals.filter_map(Exchange::admitted).flat_map(|(old, new)| changed_paths(old, new));
    let changed: Vec<_> = changed.filter(|path| is_immutable(path)).collect();
    let (severity, fault) = if changed.is_empty() {
        (Severity::Info, "It may mutate pods on update. If it changes their spec,")
    } else {
        (Severity::Warning, "It changes the immutable spec of pods on update, so")
    };
    let message = format!("{fault} finalizers cannot come off older pods, and Jobs never finish.");
    let finding = findings.raise(Id::MutatesPodUpdates, severity, message);
    finding.seen("its rules match UPDATE of pods");
    if !changed.is_empty() {
        let paths = list_some(&changed, 5);
        finding
            .has(Impact::Blocked)
            .seen(format!("asked alone about removing a finalizer, it changed {paths}"));
    }
    let on_create = subject.webhook.has_rule_for(Operation::Create, &Resource::pods());
    let advice = "Register it for CREATE of pods only:";
    match &*subject.webhook.rules {
        [only] if on_create && only.resources == ["pods"] => {
            subject.commands.set(finding, advice, "rules/0/operations", json!(["CREATE"]));
        }
        _ => {
            let is_update = r#"request.operation == "UPDATE" && request.kind.kind == "Pod" && !has(request.subResource)"#;
            subject.commands.leave_out(finding, advice, "not-pod-updates", is_update);
        }
    }
}

fn is_immutable(pointer: &str) -> bool {
    let mutable = ["/spec/tolerations", "/spec/activeDeadlineSeconds", "/spec/schedulingGates"];
    pointer.starts_with("/spec")
        && !pointer.ends_with("/image")
        && !mutable.iter().any(|prefix| pointer.starts_with(prefix))
}

fn unguarded_subresources(subject: &Subject<'_>, findings: &mut Findings) {
    let webhook = subject.webhook;
    for (group, name, subresource, command) in SPEC_SUBRESOURCES {
        let unguarded = Resource::v1(group, &format!("{name}/{subresource}"), "");
        let guarded = [Operation::Create, Operation::Update]
            .into_iter()
            .any(|operation| webhook.has_rule_for(operation, &Resource::v1(group, name, "")));
        let mut siblings =
            subject.facts.webhooks.iter().filter(|w| w.configuration == webhook.configuration);
        if !guarded || siblings.any(|sibling| sibling.has_rule_for(Operation::Update, &unguarded)) {
            continue;
        }
        let rule = json!({
            "apiGroups": [group], "apiVersions": ["v1"],
            "operations": ["UPDATE"], "resources": [unguarded.name],
        });
        let message = "Objects that it validates can be changed without it, through a subresource.";
        let finding = findings.raise(Id::MissesSubresource, Severity::Info, message);
        finding
            .seen(format!("it matches {name} but not {}, which {command} writes", unguarded.name));
        let advice = "If its policy covers those changes, and it can handle them, add a rule:";
        subject.commands.set(finding, advice, "rules/-", rule);
    }
}
