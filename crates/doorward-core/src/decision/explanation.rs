//! Why one policy came out as it did, for `check --explain`.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::{Binding, Phase, Policy};

/// One run of a policy, or the reason why there was none. It quotes values, so it is not for logs.
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// The policy's name.
    pub policy: Arc<str>,
    /// The binding's name, if it has one.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub binding: Arc<str>,
    /// The phase.
    #[serde(serialize_with = "phase_name")]
    pub phase: Phase,
    /// Whether the policy applies.
    pub matched: bool,
    /// Why it does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Every variable, whether it was needed or not.
    pub variables: Vec<Named>,
    /// Each lookup, with the names of the objects that it found.
    pub lookups: Vec<Named>,
    /// The expressions that were false, or failed.
    pub failures: Vec<Trace>,
}

/// Some CEL, and its value as text.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Named {
    pub expression: String,
    pub value: String,
}

/// An expression that was false or failed, and the values inside it that led to that.
#[derive(Debug, Serialize)]
pub struct Trace {
    /// Such as `rule no-latest`.
    pub place: String,
    /// The expression, as it is written.
    pub expression: String,
    /// `false`, or the error.
    pub result: String,
    /// The parts that decided it.
    pub values: Vec<Named>,
}

impl Explanation {
    pub(crate) fn new(policy: &Policy, binding: &Binding, phase: Phase) -> Self {
        let (policy, binding) = (Arc::clone(&policy.name), Arc::clone(&binding.name));
        let (reason, variables, lookups, failures) = Default::default();
        Self { policy, binding, phase, matched: true, reason, variables, lookups, failures }
    }

    pub(crate) fn unmatched(self, reason: String) -> Self {
        Self { matched: false, reason: Some(reason), ..self }
    }
}

fn phase_name<S: Serializer>(phase: &Phase, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(phase.as_str())
}
