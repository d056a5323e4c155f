//! Both phases of admission, one after the other, as an API server would run them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use doorward_cluster::Engine;
use doorward_core::{Detail, Effort, Outcome, Phase, Response, Review, Status};
use doorward_json::{Document, Json};

/// The longest that an API server would wait for a webhook.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What became of a request.
pub struct Admitted {
    review: Review,
    /// The object, if mutation changed it.
    pub mutated: Option<Document>,
    /// The policies that changed it.
    pub mutators: BTreeSet<String>,
    pub refusal: Option<Status>,
    pub warnings: Vec<String>,
}

impl Admitted {
    /// The object as it came.
    pub fn original(&self) -> Json<'_> {
        self.review.request().object
    }

    /// The object after mutation.
    pub fn object(&self) -> Json<'_> {
        self.mutated.as_ref().map_or(self.original(), Document::root)
    }

    /// `Pod shop/web`.
    pub fn subject(&self) -> String {
        let request = self.review.request();
        let (kind, name) = (request.kind().2, request.display_name());
        if request.is_namespaced() {
            format!("{kind} {}/{name}", request.namespace)
        } else {
            format!("{kind} {name}")
        }
    }
}

pub async fn admit(engine: &Engine, review: Review) -> Result<Admitted> {
    let decide = |phase, review| {
        engine.decide(phase, review, Instant::now() + TIMEOUT, Effort::Brief, Detail::Failures)
    };
    let (review, mutation) = decide(Phase::Mutate, review).await?;
    let Response { status: refusal, warnings, .. } = mutation.response(&review);
    let mutators = mutation.outcomes.iter().filter(|(_, outcome)| *outcome == Outcome::Mutated);
    let mutators = mutators.filter_map(|&(position, _)| engine.policies.policies().get(position));
    let mutators = mutators.map(|bound| bound.policy.name.to_string()).collect();
    let mut admitted = Admitted { review, mutated: mutation.object, mutators, refusal, warnings };
    if admitted.refusal.is_none() {
        let (review, validation) =
            decide(Phase::Validate, admitted.review.with_object(admitted.object())?).await?;
        let Response { status, mut warnings, .. } = validation.response(&review);
        warnings.retain(|warning| !admitted.warnings.contains(warning));
        admitted.refusal = status;
        admitted.warnings.extend(warnings);
    }
    Ok(admitted)
}
