//! A decision as the `AdmissionReview` that goes back to the API server.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use doorward_json::diff;
use serde::Serialize;

use super::{Decision, Status};
use crate::Review;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'a str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_annotations: Option<&'a BTreeMap<String, String>>,
}

impl Review {
    /// The reply that carries a decision. Its patch is the difference between the object that came
    /// and the one that was decided on, so it applies, and names only what changed.
    pub fn reply(&self, decision: &Decision) -> Vec<u8> {
        let changes =
            decision.object.as_ref().map(|object| diff(self.request().object, object.root()));
        let is_allowed = decision.verdict.is_allowed();
        let patch = changes
            .filter(|changes| !changes.is_empty())
            .map(|changes| BASE64_STANDARD.encode(to_json(&changes)));
        self.wrap(Response {
            uid: self.uid(),
            allowed: is_allowed,
            status: if is_allowed { None } else { decision.verdict.status(&self.request()) },
            patch_type: patch.is_some().then_some("JSONPatch"),
            patch,
            warnings: &decision.warnings,
            audit_annotations: Some(&decision.audit_annotations)
                .filter(|annotations| !annotations.is_empty()),
        })
    }

    /// The reply that refuses the request without any policy having run.
    pub fn refuse(&self, status: Status) -> Vec<u8> {
        self.wrap(Response { uid: self.uid(), status: Some(status), ..Response::default() })
    }

    fn wrap(&self, response: Response<'_>) -> Vec<u8> {
        to_json(&Envelope { api_version: self.api_version(), kind: "AdmissionReview", response })
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(512);
    // Only a key that is not a string can fail.
    drop(serde_json::to_writer(&mut json, value));
    json
}
