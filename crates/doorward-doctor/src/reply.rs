//! What kube-apiserver would make of a webhook's reply.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_json::{Document, Draft, Json, Operation as Step, apply_patch};
use doorward_manifest::head;
use doorward_schema::Schema;
use serde::Deserialize;
use serde_json::Value;

use crate::probe::Answer;
use crate::request::{Operation, Request};
use crate::webhook::Webhook;

/// The longest reply that is read. A patched object past 3 MiB could not be stored anyway.
pub const MAX_REPLY_BYTES: usize = 4 << 20;

#[derive(PartialEq)]
pub enum Outcome {
    /// With the object as the patch leaves it.
    Admitted(Value),
    Denied(String),
    /// The write would fail, even under `Ignore`.
    BadPatch {
        error: String,
        patch: String,
    },
    /// The call would count as failed.
    Malformed(Defect, String),
    /// The connection closed without a reply, with this error.
    HungUp(String),
    Oversized,
    TimedOut(Duration),
    /// Nothing can be concluded, for this reason.
    Inconclusive(String),
}

/// What is wrong with a reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Defect {
    /// It is an HTTP error, or no AdmissionReview.
    NoReview,
    Uid,
    /// It lacks `apiVersion` or `kind`.
    Untyped,
    PatchType,
}

impl Defect {
    /// The defect that an error of the API server is about.
    pub fn in_error(error: &str) -> Self {
        let words = [
            ("expected response.uid", Self::Uid),
            ("expected webhook response of", Self::Untyped),
            ("response.patch", Self::PatchType),
        ];
        words.into_iter().find(|(words, _)| error.contains(words)).map_or(Self::NoReview, |it| it.1)
    }
}

impl Outcome {
    /// Whether the API server would take this as the webhook's decision.
    pub fn is_verdict(&self) -> bool {
        matches!(self, Self::Admitted(_) | Self::Denied(_))
    }
}

/// The fields and types that Go's decoder insists on.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    api_version: Option<String>,
    kind: Option<String>,
    response: Option<Response>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    uid: Option<String>,
    allowed: Option<bool>,
    status: Option<Status>,
    patch: Option<GoBytes>,
    patch_type: Option<String>,
    #[serde(rename = "warnings")]
    _warnings: Option<Vec<Option<String>>>,
    #[serde(rename = "auditAnnotations")]
    _audit_annotations: Option<BTreeMap<String, Option<String>>>,
}

#[derive(Deserialize)]
struct Status {
    message: Option<String>,
    reason: Option<String>,
    #[serde(rename = "code")]
    _code: Option<i32>,
}

/// Go reads a `[]byte` from base64 or from an array of numbers.
#[derive(Deserialize)]
#[serde(untagged, expecting = "response.patch is neither base64 nor an array of bytes")]
enum GoBytes {
    Base64(String),
    Numbers(Vec<u8>),
}

/// A review that was sent, and all that is needed to check the reply.
pub struct SentReview<'a> {
    pub webhook: &'a Webhook,
    pub request: &'a Request,
    /// The API version in which the object was sent.
    pub version: &'a str,
    pub uid: &'a str,
    pub schema: Option<&'a Schema>,
}

impl SentReview<'_> {
    pub fn outcome(&self, answer: &Answer) -> Outcome {
        let Some(body) = &answer.body else { return Outcome::Oversized };
        let status = answer.status;
        match status.as_u16() {
            200..=206 => {
                self.check_body(body).unwrap_or_else(|(it, why)| Outcome::Malformed(it, why))
            }
            // The API server may hold credentials that we lack, follows redirects, and retries.
            301..=308 | 401 | 403 | 429 => Outcome::Inconclusive(format!("it answers {status}")),
            _ => {
                let text = String::from_utf8_lossy(body);
                let reason = format!("the HTTP status is {status}: {}", head(text.trim(), 200));
                Outcome::Malformed(Defect::NoReview, reason.trim_end_matches(": ").to_owned())
            }
        }
    }

    fn check_body(&self, body: &[u8]) -> Result<Outcome, (Defect, String)> {
        let no_review = |reason: String| (Defect::NoReview, reason);
        let bad_patch_type = |reason: &str| (Defect::PatchType, reason.to_owned());
        let review: Review = serde_json::from_slice(body)
            .map_err(|error| no_review(format!("the body is not an AdmissionReview: {error}")))?;
        let response = review.response;
        let response = response.ok_or(no_review("the AdmissionReview has no response".into()))?;
        let patch = match response.patch {
            Some(GoBytes::Base64(text)) => {
                BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).map_err(|error| {
                    bad_patch_type(&format!("response.patch is not base64: {error}"))
                })?
            }
            Some(GoBytes::Numbers(bytes)) => bytes,
            None => Vec::new(),
        };
        let strict = self.webhook.review_version == "v1";
        if strict {
            let kind = (review.api_version.as_deref(), review.kind.as_deref());
            if kind != (Some("admission.k8s.io/v1"), Some("AdmissionReview")) {
                let reason = "the reply is not marked admission.k8s.io/v1 AdmissionReview";
                return Err((Defect::Untyped, reason.to_owned()));
            }
            if response.uid.as_deref() != Some(self.uid) {
                return Err((Defect::Uid, "response.uid is not the request's uid".to_owned()));
            }
            self.check_patch_type(!patch.is_empty(), response.patch_type.as_deref())
                .map_err(bad_patch_type)?;
        }
        if response.allowed != Some(true) {
            let message = response.status.and_then(|status| status.message.or(status.reason));
            return Ok(Outcome::Denied(message.unwrap_or_default()));
        }
        if patch.is_empty() || !self.webhook.mutates() {
            return Ok(Outcome::Admitted(self.request.object.clone()));
        }
        let known_type = !strict || response.patch_type.as_deref() == Some("JSONPatch");
        self.check_patch(&patch, known_type).map_err(bad_patch_type)
    }

    fn check_patch_type(&self, has_patch: bool, patch_type: Option<&str>) -> Result<(), &str> {
        match (self.webhook.mutates(), has_patch, patch_type) {
            (true, true, None | Some("")) => Err("response.patch comes without a patchType"),
            (true, false, Some(_)) => Err("response.patchType comes without a patch"),
            (false, true, _) | (false, _, Some(_)) => {
                Err("a validating webhook may return neither patch nor patchType")
            }
            _ => Ok(()),
        }
    }

    fn check_patch(&self, patch: &[u8], known_type: bool) -> Result<Outcome, &'static str> {
        let bad = |error: String| Outcome::BadPatch {
            error,
            patch: String::from_utf8_lossy(patch).into_owned(),
        };
        let is_list = |it: &Document| it.root().is_null() || it.root().as_array().is_some();
        let Some(document) = Document::parse(patch).ok().filter(is_list) else {
            return Ok(bad("it is not a JSON array of operations".to_owned()));
        };
        if document.root().items_at(&[]).next().is_none() {
            return Ok(Outcome::Admitted(self.request.object.clone()));
        }
        if !known_type {
            return Err("response.patchType is not JSONPatch");
        }
        Ok(self.apply(document.root()).map_or_else(bad, Outcome::Admitted))
    }

    fn apply(&self, patch: Json<'_>) -> Result<Value, String> {
        if self.request.operation == Operation::Delete {
            return Err("a DELETE has no object to patch".to_owned());
        }
        let requested = &self.request.resource.version;
        let sent = self.request.relabelled(&self.request.object, requested, self.version);
        let object = Document::from_value(&sent).map_err(|e| e.to_string())?;
        let mut draft = Draft::from(object.root());
        let steps = patch.items_at(&[]).map(step).collect::<Result<_, _>>()?;
        apply_patch(&mut draft, steps).map_err(|error| error.to_string())?;
        let patched = draft.freeze().map_err(|error| error.to_string())?.root().to_value();
        match self.schema.and_then(|schema| schema.wrong_type(&patched)) {
            Some(wrong) => Err(format!("the result does not decode: {wrong}")),
            None => Ok(self.request.relabelled(&patched, self.version, requested)),
        }
    }
}

fn step(json: Json<'_>) -> Result<Step<'_>, String> {
    let pointer = |key: &str| {
        let text = json.get(key).and_then(Json::as_str);
        text.map(Into::into).ok_or_else(|| format!("an operation has no \"{key}\""))
    };
    let path = pointer("path")?;
    let value = json.get("value").map_or(Draft::Null, Draft::from);
    Ok(match json.text_at(&["op"]) {
        "add" => Step::Add { path, value },
        "remove" => Step::Remove { path },
        "replace" => Step::Replace { path, value },
        "move" => Step::Move { from: pointer("from")?, path },
        "copy" => Step::Copy { from: pointer("from")?, path },
        "test" => Step::Test { path, value },
        other => return Err(format!("\"{other}\" is not an operation")),
    })
}
