//! What a client and the audit log are told, in one form for all who answer.

use std::collections::BTreeMap;

use doorward_json::{Document, diff};
use http::Response;
use serde_json::{Value, json};

use crate::scenario::Call;

pub struct Answer {
    /// The code, the reason and the message.
    refusal: Option<(u64, String, String)>,
    warnings: Vec<String>,
    object: Option<Value>,
    /// `check` does not show them.
    annotations: Option<BTreeMap<String, Value>>,
}

/// Without what storage adds, which differs from one request to the next.
pub fn without_bookkeeping(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        for key in ["uid", "creationTimestamp", "managedFields", "generation"] {
            metadata.remove(key);
        }
    }
    if let Some(status) = object.get_mut("status").and_then(Value::as_object_mut) {
        status.remove("qosClass");
    }
    object
}

fn refusal(status: &Value) -> Option<(u64, String, String)> {
    let message = status["message"].as_str().filter(|_| status["status"] == "Failure")?;
    // A connection that admission lets through finds no kubelet.
    if message.contains("does not have a host assigned") {
        return None;
    }
    let own = message
        .strip_prefix("admission webhook ")
        .and_then(|rest| rest.split_once(" denied the request: "));
    let reason = status["reason"].as_str().unwrap_or_default();
    Some((
        status["code"].as_u64()?,
        reason.to_owned(),
        own.map_or(message, |(_, own)| own).to_owned(),
    ))
}

/// `POLICY.KEY`, from the API server's key or from the one that it gives a webhook's annotation.
fn annotation((key, value): (&String, &Value)) -> Option<(String, Value)> {
    let (owner, key) = key.split_once('/')?;
    let key = match owner {
        "validate.doorward.dev" | "validation.policy.admission.k8s.io" => key.to_owned(),
        _ if owner.ends_with("k8s.io") || owner.ends_with("kubernetes.io") => return None,
        _ => format!("{owner}.{key}"),
    };
    Some((key, serde_json::from_str(value.as_str()?).unwrap_or(value.clone())))
}

impl Answer {
    pub fn of_check(line: &Value) -> Self {
        Self {
            refusal: refusal(&line["status"]),
            warnings: serde_json::from_value(line["warnings"].clone()).unwrap(),
            object: Some(line["object"].clone()),
            annotations: None,
        }
    }

    pub fn of_server(reply: &Response<Value>, event: &Value) -> Self {
        let warnings = reply.headers().get_all("warning").iter().map(|header| {
            serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ").unwrap()).unwrap()
        });
        let annotations = event["annotations"].as_object().into_iter().flatten();
        Self {
            refusal: refusal(reply.body()),
            warnings: warnings
                .filter(|warning: &String| warning.starts_with("Validation failed"))
                .collect(),
            object: (reply.body()["kind"] != "Status")
                .then(|| without_bookkeeping(reply.body().clone())),
            annotations: Some(annotations.filter_map(annotation).collect()),
        }
    }

    pub fn is_allowed(&self) -> bool {
        self.refusal.is_none()
    }

    /// How `ours` differs from this answer of the API server's.
    pub fn difference(&self, ours: &Self, call: &Call) -> Option<String> {
        let comparable = |answer: &Self| {
            let (code, reason, message) = answer.refusal.clone()?;
            let kept = ["denied request: ", "Internal error occurred: "]
                .iter()
                .find_map(|end| message.find(end));
            Some((
                code,
                reason,
                message
                    .split_at(kept.filter(|_| call.reworded).unwrap_or(message.len()))
                    .0
                    .to_owned(),
            ))
        };
        let show = |theirs: &dyn std::fmt::Debug, ours: &dyn std::fmt::Debug| {
            Some(format!("\n  theirs {theirs:?}\n  ours   {ours:?}"))
        };
        if comparable(self) != comparable(ours) {
            return show(&self.refusal, &ours.refusal);
        }
        if self.warnings != ours.warnings {
            return show(&self.warnings, &ours.warnings);
        }
        if ours.annotations.is_some() && self.annotations != ours.annotations {
            return show(&self.annotations, &ours.annotations);
        }
        let (theirs, ours) = self
            .object
            .as_ref()
            .zip(ours.object.as_ref())
            .filter(|_| call.operation != "DELETE")?;
        let [theirs, ours] = [theirs, ours].map(|object| Document::from_value(object).unwrap());
        let patch = diff(ours.root(), theirs.root());
        (!patch.is_empty())
            .then(|| format!("the API server's object is ours with {}", json!(patch)))
    }
}
