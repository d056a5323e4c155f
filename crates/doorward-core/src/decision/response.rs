//! A decision's results as the `AdmissionReview` that goes back to the API server.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use doorward_json::{Document, diff};
use serde::Serialize;

use super::annotations::{Annotations, EXCEPTIONS_KEY, annotation_key, clip};
use super::{Decision, Effect, Failure, Finding, RuleResult, Skipped, Status, Violation};
use crate::spec::{Reason, ValidationAction};
use crate::{Request, Review};

/// The API server drops all warnings past 4 KiB, so one need not be longer.
const MAX_WARNING_BYTES: usize = 1024;

/// What the API server is told. The default allows the request as it is.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    /// Why the request is refused, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// For the client, whatever the verdict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For the audit event.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub audit_annotations: BTreeMap<String, String>,
}

impl Decision {
    /// The results as a refusal, warnings and audit annotations.
    pub fn response(&self, review: &Review) -> Response {
        if self.results.is_empty() && self.annotations.is_empty() {
            return Response::default();
        }
        let (mut warnings, mut annotations) = (Vec::new(), Annotations::default());
        self.annotations.iter().for_each(|(key, value)| annotations.add(key, value));
        for result in &self.results {
            let warning = describe(result, &mut annotations).map(|text| for_header(result, text));
            warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
        }
        let status = self.refusal().map(|first| self.status(first, &review.request()));
        Response { status, warnings, audit_annotations: annotations.finish() }
    }

    fn status(&self, first: &RuleResult, request: &Request<'_>) -> Status {
        let wording = &first.policy.semantics.wording;
        let message = first.message().unwrap_or_default();
        match &first.finding {
            Finding::Failure(Failure::Violation(violation)) => {
                let causes = self.results.iter().filter(|it| it.refuses()).filter_map(|it| {
                    Some((it.policy.semantics.wording.cause)(&it.binding.title, it.violation()?))
                });
                (wording.denial)(request, violation.reason, causes.collect())
            }
            Finding::Failure(Failure::Fault(fault)) => {
                (wording.fault)(request, &first.binding.title, fault)
                    .unwrap_or_else(|| Status::internal_error(message))
            }
            _ => Status::unavailable(message),
        }
    }
}

/// Adds what the audit event says of a result, and returns the client's warning, if there is one.
fn describe(result: &RuleResult, annotations: &mut Annotations) -> Option<String> {
    let (position, violation) = match (result.effect, &result.finding) {
        (_, Finding::Notice(_)) => return result.message(),
        (_, Finding::Skip(Skipped::Excepted(it))) => {
            annotations.add(&annotation_key(&result.policy.name, EXCEPTIONS_KEY), &it.name);
            return None;
        }
        (Effect::Warn, _) => {
            let message = result.message()?;
            annotations.add("failed-open", &message);
            return Some(format!("not enforced: {message}"));
        }
        (Effect::Act | Effect::Tolerate, Finding::Failure(Failure::Violation(it))) => {
            (result.validation, it.clone())
        }
        // kube-apiserver warns of, and audits, an evaluation error as it does a broken rule.
        (Effect::Act, Finding::Failure(Failure::Fault(it))) => (
            it.place.trim_matches(|character: char| !character.is_ascii_digit()).parse().ok(),
            Violation { reason: Reason::Invalid, field: None, message: it.message.clone() },
        ),
        _ => return None,
    };
    if result.actions().contains(&ValidationAction::Audit) {
        annotations.audit(result, position.unwrap_or_default(), &violation.message);
    }
    let prefix = if result.effect == Effect::Tolerate { "existing violation: " } else { "" };
    let warning = || {
        prefix.to_owned()
            + &(result.policy.semantics.wording.warning)(&result.binding.title, &violation)
    };
    result.actions().contains(&ValidationAction::Warn).then(warning)
}

/// A warning travels in a header, and the API server drops one that is unfit for that.
fn for_header(result: &RuleResult, mut text: String) -> String {
    if !result.policy.semantics.keeps_spaces_in_warnings || text.contains(char::is_control) {
        let words = text.split(|character: char| character.is_control() || character == ' ');
        text = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    }
    clip(text, MAX_WARNING_BYTES)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionReview<'a> {
    api_version: &'a str,
    kind: &'static str,
    response: AdmissionResponse<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionResponse<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(flatten)]
    rest: &'a Response,
}

impl Review {
    /// The body of the reply. Its patch is the difference between the object that came and `mutated`,
    /// so it applies, and names only what changed.
    pub fn reply(&self, response: &Response, mutated: Option<&Document>) -> Vec<u8> {
        let allowed = response.status.is_none();
        let is_plain = response.warnings.is_empty() && response.audit_annotations.is_empty();
        if allowed && is_plain && mutated.is_none() {
            return self.plain_reply();
        }
        let changes = mutated.filter(|_| allowed).map(|it| diff(self.request().object, it.root()));
        let patch =
            changes.filter(|it| !it.is_empty()).map(|it| BASE64_STANDARD.encode(to_json(&it)));
        let patch_type = patch.is_some().then_some("JSONPatch");
        let response =
            AdmissionResponse { uid: self.uid(), allowed, patch_type, patch, rest: response };
        let api_version = self.api_version();
        to_json(&AdmissionReview { api_version, kind: "AdmissionReview", response })
    }

    /// Nearly every reply is this one, of which only the uid can need escaping.
    fn plain_reply(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(160);
        let start = [
            r#"{"apiVersion":""#,
            self.api_version(),
            r#"","kind":"AdmissionReview","response":{"uid":"#,
        ];
        start.iter().for_each(|it| json.extend_from_slice(it.as_bytes()));
        drop(serde_json::to_writer(&mut json, self.uid()));
        json.extend_from_slice(br#","allowed":true}}"#);
        json
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(512);
    // Only a key that is not a string can fail.
    drop(serde_json::to_writer(&mut json, value));
    json
}
