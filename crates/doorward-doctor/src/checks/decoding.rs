//! `strict-decoding`: a webhook that refuses an object for a field that it does not know.

use super::{Findings, Subject};
use crate::facts::{Experiment, ReviewProbe};
use crate::reply::Outcome;
use crate::report::{Id, Impact, Severity};
use crate::sample::INVENTED_FIELD;

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    // Doorward decodes nothing into types. It refuses a misspelt key in a policy on purpose.
    if subject.commands.is_doorwards() {
        return;
    }
    for review in subject.reviews() {
        let (request, kind) = (&review.request, &review.request.resource.kind);
        let refuses = "It decodes strictly, and refuses any";
        let real = review.plain.iter().take(1).chain(review.of(Experiment::UserItems));
        let known =
            real.filter_map(|it| refusal(&it.outcome)).find(|it| it.contains("unknown field"));
        let (severity, message, reason) = if let Some(reason) = known {
            (
                Severity::Error,
                format!("{refuses} {kind} with a field that this cluster has."),
                reason,
            )
        } else if let Some(reason) = refusal_of(review, Experiment::UnknownMetadata) {
            let harm = "After a Kubernetes upgrade, even status writes can fail";
            (
                Severity::Warning,
                format!("{refuses} {kind} with metadata that it does not know. {harm}."),
                reason,
            )
        } else if let Some(reason) = refusal_of(review, Experiment::UnknownFields) {
            let upgraded = if request.resource.is_custom() { "its CRD" } else { "Kubernetes" };
            let message = format!(
                "{refuses} {kind} with a field that it does not know. Writes can fail once {upgraded} is upgraded."
            );
            (
                if request.resource.is_custom() { Severity::Info } else { Severity::Warning },
                message,
                reason,
            )
        } else {
            continue;
        };
        let finding = findings.raise(Id::StrictDecoding, severity, message);
        let with = if known.is_some() { "" } else { ", with an invented field" };
        finding.seen(format!("asked alone about {request}{with}: {reason}"));
        finding.advise(
            "Make it ignore unknown fields. Until then, upgrade it before what it decodes.",
        );
        if known.is_some() {
            subject.commands.bypass(finding.has(Impact::Blocked));
        }
    }
}

fn refusal(outcome: &Outcome) -> Option<&str> {
    match outcome {
        Outcome::Denied(reason) | Outcome::Malformed(_, reason) | Outcome::HungUp(reason) => {
            Some(reason)
        }
        _ => None,
    }
}

/// Its reason, if the invented field alone makes it refuse.
fn refusal_of(review: &ReviewProbe, experiment: Experiment) -> Option<&str> {
    let reason = refusal(&review.of(experiment).next()?.outcome)?;
    (review.admitted().is_some() || reason.contains(INVENTED_FIELD)).then_some(reason)
}
