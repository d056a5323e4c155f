//! `breaks-mirror-pods` and `rollout-loop`: mutations that a kubelet or a controller cannot live with.

use serde_json::Value;

use super::operations::is_mirror_pod;
use super::{Findings, Subject, list_some};
use crate::changes::changed_paths;
use crate::matching::Match;
use crate::references::references;
use crate::report::{Id, Impact, Severity};
use crate::request::{Request, Resource, Variant};

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    for review in subject.reviews() {
        let (request, Some(objects)) = (&review.request, review.admitted()) else { continue };
        match request.variant {
            Variant::Mirror => mirror_pod(subject, request, objects.1, findings),
            Variant::Controlled if request.resource.is("apps", "replicasets") => {
                replica_set(subject, request, objects, findings);
            }
            _ => {}
        }
    }
}

fn mirror_pod(subject: &Subject<'_>, request: &Request, pod: &Value, findings: &mut Findings) {
    let added = pod.get("spec").map(references).unwrap_or_default();
    let added: Vec<_> = added.iter().map(|it| format!("{} {}", it.kind, it.name)).collect();
    if added.is_empty() {
        return;
    }
    let message = "It makes mirror pods refer to other objects. The API server then refuses them, \
                   so static pods do not show in the API.";
    let finding = findings.raise(Id::BreaksMirrorPods, Severity::Warning, message);
    finding.seen(format!("asked alone about {request}, it added {}", list_some(&added, 3)));
    let advice = "A change to a mirror pod has no effect on the node. Leave them out:";
    subject.commands.leave_out(finding, advice, "not-mirror-pods", &is_mirror_pod());
}

fn replica_set(
    subject: &Subject<'_>,
    request: &Request,
    (sent, returned): (&Value, &Value),
    findings: &mut Findings,
) {
    let mut changed = changed_paths(sent, returned);
    changed.retain(|path| path.starts_with("/spec/template"));
    // A server with an entry for each kind has most likely made the same change to the Deployment.
    let deployment =
        Request { resource: Resource::v1("apps", "deployments", "Deployment"), ..request.clone() };
    let mut siblings = subject.facts.webhooks.iter().enumerate().filter(|(index, it)| {
        *index != subject.index && it.mutates() && it.configuration == subject.webhook.configuration
    });
    if changed.is_empty() || siblings.any(|(_, it)| it.selects(&deployment) != Match::No) {
        return;
    }
    let message = "It changes the pod template of a Deployment's ReplicaSet. The Deployment does not \
                   know it again, and makes new ones without end.";
    let finding = findings.raise(Id::RolloutLoop, Severity::Warning, message).has(Impact::Degraded);
    finding.seen(format!("asked alone about {request}, it changed {}", list_some(&changed, 5)));
    let is_owned = r#"request.kind.kind == "ReplicaSet" && object != null && has(object.metadata.ownerReferences)"#;
    let advice = "Mutate the Deployment or its pods, and leave out ReplicaSets that have an owner:";
    subject.commands.leave_out(finding, advice, "not-owned-replicasets", is_owned);
}
