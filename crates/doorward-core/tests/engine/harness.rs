//! Policies, clusters and requests from a few lines of YAML.

use std::sync::Arc;

use doorward_core::cluster::{
    Access, AccessReview, Cluster, Fetched, LookupError, MemoryCluster, Need, Objects, Origin,
    Query, Reading,
};
use doorward_core::spec::Consistency;
use doorward_core::{
    Admission, Detail, Effort, KindRef, OfflineRequest, Phase, Policy, PolicySet, Review, Sources,
    Step,
};
use doorward_manifest::{Manifest, Source, documents};
use doorward_schema::{Catalog, Schema};
use serde_json::{Value, json};

pub fn yaml(text: &str) -> Value {
    documents(&Source::new("test.yaml", text.as_bytes()).unwrap())
        .next()
        .unwrap()
        .unwrap()
        .into_value()
}

/// A policy on Widgets, with the lookup `parts` unless its spec has lookups of its own.
pub fn policy(name: &str, spec: &str) -> Value {
    let mut spec = yaml(spec);
    let defaults = yaml(
        "{matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: ['*'], resources: [widgets]}]},
          lookups: [{name: parts, apiVersion: example.com/v1, kind: Part, indexes: {colour: '[object.spec.colour]'}}]}",
    );
    for (key, value) in defaults.as_object().unwrap() {
        spec.as_object_mut().unwrap().entry(key).or_insert_with(|| value.clone());
    }
    json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": name}, "spec": spec})
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

pub fn part(name: &str) -> Value {
    object("Part", name, json!({"colour": "red", "weight": 1}))
}

/// An `AdmissionPolicy`, or the error in any manifest.
pub fn compile(manifest: Value) -> Result<Arc<Policy>, String> {
    let mut sources = Sources::default();
    sources.add(&Manifest::from_value("test", manifest)).map_err(|error| error.to_string())?;
    Ok(Arc::clone(&sources.policy_set().policies()[0].policy))
}

fn load(manifests: &[Value]) -> Sources {
    let mut sources = Sources::default();
    manifests
        .iter()
        .for_each(|manifest| sources.add(&Manifest::from_value("test", manifest.clone())).unwrap());
    sources
}

pub fn creation(object: Value) -> Review {
    request(json!({"object": object}))
}

pub fn request(request: Value) -> Review {
    serde_json::from_value::<OfflineRequest>(request)
        .unwrap()
        .into_review(&Catalog::builtin(), doorward_core::Defaults::AsWritten)
        .unwrap()
        .review
}

/// A cluster whose cache may differ from what a live read finds.
pub struct World {
    pub policies: Arc<PolicySet>,
    cache: Option<MemoryCluster>,
    live: MemoryCluster,
}

/// The `response` of the reply, and the live reads that it took, round by round.
pub struct Answer {
    pub response: Value,
    pub results: Value,
    pub unmatched: Vec<String>,
    pub rounds: Vec<Vec<String>>,
}

impl Answer {
    pub fn code(&self) -> u64 {
        self.response["status"]["code"].as_u64().unwrap_or(200)
    }

    pub fn message(&self) -> &str {
        self.response["status"]["message"].as_str().unwrap_or_default()
    }
}

impl World {
    /// There is no cache: every lookup is a live read.
    pub fn new(policies: &[Value], live: &[Value]) -> Self {
        let policies = Arc::new(load(policies).policy_set());
        Self {
            cache: None,
            live: MemoryCluster::new(&load(live).state, None, &policies.cache_specs()),
            policies,
        }
    }

    pub fn with_cache(self, cached: &[Value]) -> Self {
        Self {
            cache: Some(MemoryCluster::new(
                &load(cached).state,
                None,
                &self.policies.cache_specs(),
            )),
            ..self
        }
    }

    pub fn validate(&self, spec: Value) -> Answer {
        self.validate_while(spec, |_| None)
    }

    /// `failure` says how a live read, given its description, fails.
    pub fn validate_while(
        &self,
        spec: Value,
        failure: impl Fn(&str) -> Option<LookupError>,
    ) -> Answer {
        self.decide(Phase::Validate, creation(object("Widget", "w", spec)), failure)
    }

    pub fn admission(&self, phase: Phase, review: Review) -> Admission {
        Admission::new(Arc::clone(&self.policies), review, phase, Detail::Full, None)
    }

    pub fn decide(
        &self,
        phase: Phase,
        review: Review,
        failure: impl Fn(&str) -> Option<LookupError>,
    ) -> Answer {
        let (mut admission, mut rounds) = (self.admission(phase, review), Vec::new());
        loop {
            let needs = match admission.step(self, Effort::Full) {
                Step::Fetch(needs) => needs,
                Step::TooHeavy => continue,
                Step::Decided(decision) => {
                    let review = admission.into_review();
                    let reply = review.reply(&decision.response(&review), decision.object.as_ref());
                    let reply: Value = serde_json::from_slice(&reply).unwrap();
                    let unmatched = decision.unmatched.into_iter().map(|(_, why)| why).collect();
                    let (response, results) = (reply["response"].clone(), json!(decision.results));
                    return Answer { response, results, unmatched, rounds };
                }
            };
            let mut round: Vec<String> = needs.iter().map(Need::to_string).collect();
            for (need, description) in needs.into_iter().zip(&round) {
                admission.provide(
                    failure(description).map_or_else(
                        || self.fetch(need.clone()),
                        |error| need.clone().failed(error),
                    ),
                );
            }
            round.sort();
            rounds.push(round);
        }
    }

    pub fn fetch(&self, need: Need) -> Fetched {
        match need {
            Need::Objects(query) => {
                Fetched::Objects(query.clone(), exact(self.live.objects(&query, None)))
            }
            Need::Access(review) => {
                Fetched::Access(review.clone(), exact(self.live.access(&review)))
            }
            Need::Schema(kind) => Fetched::Schema(kind.clone(), exact(self.live.schema(&kind))),
        }
    }
}

fn exact<T>(reading: Reading<T>) -> Result<T, LookupError> {
    if let Reading::Exact(result) = reading { result } else { Err(LookupError::TimedOut) }
}

impl Cluster for World {
    fn objects(
        &self,
        query: &Query<'_>,
        fields: Option<&doorward_json::Projection>,
    ) -> Reading<Objects> {
        let cache = self.cache.as_ref().filter(|_| query.consistency != Consistency::Strong);
        cache
            .and_then(|cache| exact(cache.objects(query, fields)).ok())
            .map_or(Reading::MustFetch, Reading::Cached)
    }

    fn access(&self, _: &AccessReview) -> Reading<Access> {
        Reading::MustFetch
    }

    fn schema(&self, _: &KindRef) -> Reading<Schema> {
        Reading::MustFetch
    }

    fn catalog(&self) -> &Catalog {
        self.live.catalog()
    }

    fn origin(&self) -> Origin {
        Origin::ApiServer
    }
}

pub fn outage(_: &str) -> Option<LookupError> {
    Some(LookupError::Unreachable("connection refused".into()))
}
