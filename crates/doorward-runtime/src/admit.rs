//! Both phases of admission, one after the other, as an API server would run them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use doorward_cluster::Engine;
use doorward_core::{
    Detail, Effort, Explanation, OfflineReview, Outcome, Phase, Response, Review, RuleResult,
    Status,
};
use doorward_json::{Document, Json};
use doorward_manifest::Manifest;
use serde_json::Value;

use crate::PackedManifest;
use crate::changes::with_changes;
use crate::{Loaded, Requests};

/// The longest that an API server would wait for a webhook.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What became of a request.
pub struct Admitted {
    review: Review,
    /// The review that validation saw, or would have seen.
    validated: Review,
    /// The object, if mutation changed it.
    pub mutated: Option<Document>,
    /// The policies that changed it.
    pub mutators: BTreeSet<String>,
    /// Why it is refused, if it is.
    pub refusal: Option<Status>,
    /// What the client is warned of.
    pub warnings: Vec<String>,
    /// How the rules came out, in both phases.
    pub results: Vec<RuleResult>,
    /// Why, if that was asked for.
    pub explanations: Vec<Explanation>,
}

impl Admitted {
    /// The object as mutation got it.
    pub fn original(&self) -> Json<'_> {
        self.review.request().object
    }

    /// The object as validation saw it.
    pub fn effective_object(&self) -> Json<'_> {
        self.validated.request().object
    }

    /// The object as it is `written`, with the mutations and nothing else: it gains no namespace and no
    /// defaults, and keeps its nulls.
    pub fn with_mutations(&self, written: &Value) -> Value {
        match &self.mutated {
            _ if self.original().is_null() => Value::Null,
            Some(mutated) => with_changes(written, self.original(), mutated.root()),
            None => written.clone(),
        }
    }

    /// The results of the rules that the object breaks, whatever is done about that.
    pub fn violations(&self) -> impl Iterator<Item = &RuleResult> {
        self.results.iter().filter(|result| result.violation().is_some())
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

/// The inputs with the policies' changes, which is how a cluster would store them: those that differ, by
/// their position.
pub async fn as_mutated(
    loaded: &Loaded,
    requests: &mut Requests,
    inputs: impl Iterator<Item = Manifest>,
) -> Result<BTreeMap<usize, PackedManifest>> {
    let (policies, mut changed) = (loaded.sources.policy_set(), BTreeMap::new());
    if !policies.policies().iter().any(|it| it.policy.acts_in(Phase::Mutate)) {
        return Ok(changed);
    }
    let engine = loaded.engine_for(policies, |files| files);
    for (position, input) in inputs.enumerate() {
        // The error comes again when the input is checked.
        let Ok(review) = requests.review(&input).await else { continue };
        let (engine, due) = (engine.before(&review.review.request()), Instant::now() + TIMEOUT);
        let (review, mutation) = engine
            .decide(Phase::Mutate, review.review, due, Effort::Brief, Detail::Failures)
            .await?;
        if let Some(mutated) = mutation.object {
            let object = with_changes(input.value(), review.request().object, mutated.root());
            changed.insert(position, PackedManifest::new(&input.with_value(object)));
        }
    }
    Ok(changed)
}

/// Mutates and then validates.
pub async fn admit(engine: &Engine, offline: OfflineReview, detail: Detail) -> Result<Admitted> {
    let decide = |phase, review| {
        engine.decide(phase, review, Instant::now() + TIMEOUT, Effort::Brief, detail)
    };
    let (review, mut mutation) = decide(Phase::Mutate, offline.review.clone()).await?;
    let Response { status: mut refusal, mut warnings, .. } = mutation.response(&review);
    let mutators = mutation.outcomes.iter().filter(|(_, outcome)| *outcome == Outcome::Mutated);
    let mutators = mutators.filter_map(|&(position, _)| engine.policies.policies().get(position));
    let mutators = mutators.map(|bound| bound.policy.name.to_string()).collect();
    let mut validated = offline.for_validation(mutation.object.as_ref().map(Document::root))?;
    if refusal.is_none() {
        let mut validation;
        (validated, validation) = decide(Phase::Validate, validated).await?;
        let mut response = validation.response(&validated);
        response.warnings.retain(|warning| !warnings.contains(warning));
        warnings.append(&mut response.warnings);
        refusal = response.status;
        mutation.results.append(&mut validation.results);
        mutation.explanations.append(&mut validation.explanations);
    }
    let (mutated, results, explanations) =
        (mutation.object, mutation.results, mutation.explanations);
    Ok(Admitted { review, validated, mutated, mutators, refusal, warnings, results, explanations })
}
