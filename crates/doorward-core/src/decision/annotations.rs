//! The audit annotations of one decision, within the API server's limits.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use serde::Serialize;

use super::RuleResult;
use crate::spec::ValidationAction;

/// The key under which a policy's audit annotation names the exceptions that held.
pub const EXCEPTIONS_KEY: &str = "exceptions";

/// Kubernetes' limit on the value of an audit annotation.
const MAX_VALUE_BYTES: usize = 10 * 1024;

/// What is left of each message when they do not all fit.
const CLIPPED_MESSAGE_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Annotations {
    values: BTreeMap<String, Vec<String>>,
    audited: Vec<AuditedFailure>,
}

/// One item of `validation_failure`, with kube-apiserver's keys.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AuditedFailure {
    binding: Arc<str>,
    expression_index: usize,
    message: String,
    policy: Arc<str>,
    validation_actions: Vec<ValidationAction>,
}

impl Annotations {
    pub(super) fn add(&mut self, key: &str, value: &str) {
        let values = self.values.entry(key.to_owned()).or_default();
        if !values.iter().any(|other| other == value) {
            values.push(value.to_owned());
        }
    }

    pub(super) fn audit(&mut self, result: &RuleResult, expression_index: usize, message: &str) {
        self.audited.push(AuditedFailure {
            binding: Arc::clone(&result.binding.name),
            expression_index,
            message: message.to_owned(),
            policy: Arc::clone(&result.policy.name),
            validation_actions: result.actions().to_vec(),
        });
    }

    pub(super) fn finish(self) -> BTreeMap<String, String> {
        let join =
            |(key, values): (_, Vec<String>)| (key, clip(values.join(", "), MAX_VALUE_BYTES));
        let mut annotations: BTreeMap<_, _> = self.values.into_iter().map(join).collect();
        if self.audited.is_empty() {
            return annotations;
        }
        let total = self.audited.len();
        let kept = fit_to_limit(self.audited);
        if kept.len() < total {
            let omitted = total - kept.len();
            annotations.insert("validation_failure_omitted".into(), omitted.to_string());
        }
        annotations.insert("validation_failure".into(), to_json(&kept));
        annotations
    }
}

/// `POLICY.KEY`. The API server puts the webhook's name in front, and drops a key over 63 bytes.
pub(crate) fn annotation_key(policy: &str, key: &str) -> String {
    let key = format!("{policy}.{key}");
    if key.len() <= 63 {
        return key;
    }
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&key) as u32;
    format!("{}-{digest:08x}", clip(key, 54))
}

/// The failures that fit as a JSON array. They are taken from each policy in turn, so that a flood
/// from one hides no other.
fn fit_to_limit(failures: Vec<AuditedFailure>) -> Vec<AuditedFailure> {
    if to_json(&failures).len() <= MAX_VALUE_BYTES {
        return failures;
    }
    let mut counts = BTreeMap::<Arc<str>, usize>::new();
    let with_turn = |failure: AuditedFailure| {
        let turn =
            counts.entry(Arc::clone(&failure.policy)).and_modify(|turn| *turn += 1).or_default();
        (*turn, AuditedFailure { message: clip(failure.message, CLIPPED_MESSAGE_BYTES), ..failure })
    };
    let mut failures: Vec<_> = failures.into_iter().map(with_turn).collect();
    failures.sort_by_key(|(turn, _)| *turn);
    let mut bytes = "[".len();
    let fits = |failure: &AuditedFailure| {
        bytes += to_json(failure).len() + ",".len();
        bytes <= MAX_VALUE_BYTES
    };
    failures.into_iter().map(|(_, failure)| failure).take_while(fits).collect()
}

fn to_json(value: &impl Serialize) -> String {
    // Only a key that is not a string can fail.
    serde_json::to_string(value).unwrap_or_default()
}

pub(super) fn clip(mut text: String, bytes: usize) -> String {
    text.truncate(text.floor_char_boundary(bytes));
    text
}

#[cfg(test)]
mod tests {
    /// Users search their audit logs for it, and Rust is free to change its default hasher.
    #[test]
    fn a_shortened_key_is_the_same_in_every_release() {
        assert_eq!(super::annotation_key(&"p".repeat(60), "reason"), "p".repeat(54) + "-6fb3de5a");
    }
}
