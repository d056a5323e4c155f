//! What the dry run of one write has shown.

use std::time::Duration;

use serde_json::Value;

use crate::metrics::{Metrics, Traffic};
use crate::refusal::Refusal;
use crate::report::{Phase, Step};
use crate::webhook::Webhook;

pub struct Observed {
    pub elapsed: Duration,
    /// The object that would be stored, or the refusal.
    pub result: Result<Value, String>,
    pub warnings: Vec<String>,
    /// Before it and after it.
    pub metrics: Option<(Metrics, Metrics)>,
}

impl Observed {
    pub fn refusal(&self) -> Option<Refusal<'_>> {
        self.result.as_ref().err().map(|message| Refusal::of(message))
    }

    /// The API server looks for that before anything else.
    pub fn lacks_its_namespace(&self) -> bool {
        self.result
            .as_ref()
            .is_err_and(|it| it.starts_with("namespaces \"") && it.ends_with("not found"))
    }

    /// What the API server counted of a webhook, unless other writes are mixed up with ours.
    pub fn call_to(&self, webhook: &Webhook) -> Option<Traffic> {
        let (before, after) = self.metrics.as_ref()?;
        let most = if webhook.is_reinvoked { 2.0 } else { 1.0 };
        after.since(before, webhook).filter(|it| (1.0..=most).contains(&it.calls))
    }
}

/// Mutators run in turn, and each phase of validation runs whole.
pub fn mark_unreached(steps: &mut [Step], observed: &Observed) {
    let last = steps.iter().enumerate().find(|(_, it)| it.verdict.refuses());
    let last = last.map(|(position, it)| (position, it.name.phase));
    for (position, step) in steps.iter_mut().enumerate() {
        let phase = step.name.phase;
        step.reached = match (observed.refusal(), last) {
            (None, _) => true,
            (Some(Refusal::NotAuthorized), _) => false,
            _ if observed.lacks_its_namespace() => false,
            // Validation and most built-in plugins come between the two halves, and quotas last.
            (Some(Refusal::Other), _) => {
                phase <= Phase::Mutating
                    || observed.result.as_ref().is_err_and(|it| it.contains("quota"))
            }
            (_, Some((last, last_phase))) => {
                position <= last || phase == last_phase && phase > Phase::Mutating
            }
            (_, None) => phase <= Phase::Mutating,
        };
    }
}
