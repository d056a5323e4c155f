//! Both phases of admission, one after the other, as an API server would run them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use doorward_cluster::Engine;
use doorward_core::{Detail, Effort, Outcome, Phase, Response, Review, Status};
use doorward_json::{Document, Draft, Json, apply_patch, diff};
use doorward_manifest::Manifest;

use crate::is_review;

/// The longest that an API server would wait for a webhook.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What became of a request.
pub struct Admitted {
    review: Review,
    /// The object, if mutation changed it.
    pub mutated: Option<Document>,
    /// The policies that changed it.
    pub mutators: BTreeSet<String>,
    /// Why it is refused, if it is.
    pub refusal: Option<Status>,
    /// What the client is warned of.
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

    /// The input with the mutations and nothing else: it gains no namespace, and keeps its nulls.
    pub fn as_written(&self, input: &Manifest) -> Result<Document> {
        if is_review(input) || self.object().is_null() {
            return Ok(Document::copy_of(self.object()));
        }
        let written = Document::from_value(input.value())?;
        let changes = diff(self.original(), self.object());
        let mut object = Draft::from(written.root());
        Ok(match apply_patch(&mut object, changes.into_iter().map(Into::into).collect()) {
            Ok(()) => object.freeze()?,
            // A mutation removed the namespace that the input never had, or made too many changes.
            Err(_) => Document::copy_of(self.object()),
        })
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

/// Mutates and then validates.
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
