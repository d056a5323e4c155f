//! What an audit has found. Passes are only counted.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use doorward_core::{Finding, KindRef, PolicySet, ResultRecord, RuleResult};
use doorward_json::{Json, LimitError};
use foldhash::HashSet;
use serde::Serialize;

/// The results of one audit.
#[derive(Default)]
pub struct Results {
    /// By namespace. Cluster-scoped objects have the empty name.
    pub(super) namespaces: BTreeMap<Box<str>, Namespace>,
    /// The kinds that could not be listed to their end.
    pub unlisted: Vec<Unlisted>,
    /// How many objects were judged.
    pub objects: usize,
    /// Most results differ only in their object, so each is kept once.
    records: HashSet<Arc<ResultRecord>>,
    /// For each policy, the first result that a failed lookup left undecided.
    pub(super) outages: BTreeMap<Arc<str>, Arc<ResultRecord>>,
}

#[derive(Default)]
pub(super) struct Namespace {
    pub(super) by_policy: BTreeMap<Arc<str>, Counts>,
    /// The kinds that have results.
    pub(super) kinds: BTreeSet<KindRef>,
    pub(super) objects: Vec<Object>,
}

/// An object that has results other than passes.
#[expect(missing_docs, reason = "the names are those of an ObjectReference")]
pub struct Object {
    pub kind: KindRef,
    pub name: Box<str>,
    pub uid: Box<str>,
    /// Those results.
    pub results: Box<[Arc<ResultRecord>]>,
}

/// A kind whose objects were not all judged.
pub struct Unlisted {
    /// The kind, whose name is empty if all of its API is down.
    pub kind: KindRef,
    /// The policies that would have judged them.
    pub policies: Vec<Arc<str>>,
    /// Why.
    pub error: String,
}

impl Unlisted {
    /// An `error` for each of its policies.
    pub fn results(&self) -> impl Iterator<Item = ResultRecord> {
        self.policies.iter().map(|policy| error_of(policy, &self.to_string()))
    }
}

fn error_of(policy: &Arc<str>, message: &str) -> ResultRecord {
    let (policy, message) = (Arc::clone(policy), Some(message.into()));
    ResultRecord { policy, result: "error", message, ..ResultRecord::default() }
}

impl fmt::Display for Unlisted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cannot list {}: {}", self.kind.to_string().trim_end(), self.error)
    }
}

/// How many results there are of each sort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the names are those of the results")]
pub struct Counts {
    pub pass: u64,
    pub fail: u64,
    pub skip: u64,
    pub error: u64,
}

impl Counts {
    /// Each count with its name.
    pub fn named(self) -> [(&'static str, u64); 4] {
        [("pass", self.pass), ("fail", self.fail), ("skip", self.skip), ("error", self.error)]
    }

    pub(super) fn count(&mut self, result: &str) {
        *match result {
            "pass" => &mut self.pass,
            "fail" => &mut self.fail,
            "skip" => &mut self.skip,
            _ => &mut self.error,
        } += 1;
    }
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            pass: self.pass + other.pass,
            fail: self.fail + other.fail,
            skip: self.skip + other.skip,
            error: self.error + other.error,
        }
    }
}

impl Results {
    pub(super) fn add(&mut self, kind: &KindRef, object: Json<'_>, results: &[RuleResult]) {
        if results.is_empty() {
            return;
        }
        let namespace = self.namespace_of(kind, object);
        for of_policy in results.chunk_by(|one, next| Arc::ptr_eq(&one.policy, &next.policy)) {
            let Some(first) = of_policy.first() else { continue };
            let counts = namespace.by_policy.entry(Arc::clone(&first.policy.name)).or_default();
            for result in of_policy {
                counts.count(result.result());
            }
        }
        let listed = results.iter().filter(|it| !matches!(it.finding, Finding::Pass));
        self.list(kind, object, listed.map(ResultRecord::from));
    }

    /// An object of which no review can be made is an error of its own, and holds back no other.
    pub(super) fn add_unjudged(
        &mut self,
        kind: &KindRef,
        object: Json<'_>,
        policies: &PolicySet,
        error: &LimitError,
    ) {
        let (names, message) = (
            policies.policies().iter().map(|it| &it.policy.name),
            format!("the object cannot be judged: {error}"),
        );
        for name in names.clone() {
            self.namespace_of(kind, object).by_policy.entry(Arc::clone(name)).or_default().error +=
                1;
        }
        self.list(kind, object, names.map(|name| error_of(name, &message)));
    }

    fn namespace_of(&mut self, kind: &KindRef, object: Json<'_>) -> &mut Namespace {
        let name = object.text_at(&["metadata", "namespace"]);
        let namespace = self.namespaces.entry(name.into()).or_default();
        namespace.kinds.insert(kind.clone());
        namespace
    }

    fn list(
        &mut self,
        kind: &KindRef,
        object: Json<'_>,
        records: impl Iterator<Item = ResultRecord>,
    ) {
        let results: Box<[_]> = records.map(|record| self.shared(record)).collect();
        if !results.is_empty() {
            let [name, uid] = ["name", "uid"].map(|key| object.text_at(&["metadata", key]).into());
            self.namespace_of(kind, object).objects.push(Object {
                kind: kind.clone(),
                name,
                uid,
                results,
            });
        }
    }

    fn shared(&mut self, record: ResultRecord) -> Arc<ResultRecord> {
        if let Some(known) = self.records.get(&record) {
            return Arc::clone(known);
        }
        let record = Arc::new(record);
        self.records.insert(Arc::clone(&record));
        if record.met_an_outage {
            self.outages.entry(Arc::clone(&record.policy)).or_insert_with(|| Arc::clone(&record));
        }
        record
    }

    /// The same results in an order that depends on nothing but the objects.
    pub(super) fn sorted(mut self) -> Self {
        fn key(object: &Object) -> impl Ord + use<'_> {
            (
                object.kind.kind(),
                object.kind.api_version(),
                &object.name,
                object.results.first().map(|it| &it.policy),
            )
        }
        self.namespaces
            .values_mut()
            .for_each(|it| it.objects.sort_unstable_by(|a, b| key(a).cmp(&key(b))));
        Self { records: HashSet::default(), ..self }
    }

    /// Each object that has results other than passes, with its namespace.
    pub fn listed(&self) -> impl Iterator<Item = (&str, &Object)> {
        self.namespaces
            .iter()
            .flat_map(|(name, it)| it.objects.iter().map(move |object| (&**name, object)))
    }

    /// The counts by policy, and then by namespace. A kind that was not listed is an error in none.
    pub fn by_policy_and_namespace(&self) -> BTreeMap<(&str, &str), Counts> {
        let of_namespaces = self.namespaces.iter().flat_map(|(namespace, it)| {
            it.by_policy.iter().map(move |(policy, counts)| ((&**policy, &**namespace), *counts))
        });
        let mut all: BTreeMap<_, _> = of_namespaces.collect();
        for policy in self.unlisted.iter().flat_map(|it| &it.policies) {
            all.entry((policy, "")).or_default().error += 1;
        }
        all
    }

    /// The counts by policy.
    pub fn by_policy(&self) -> BTreeMap<&str, Counts> {
        let mut all = BTreeMap::new();
        for ((policy, _), counts) in self.by_policy_and_namespace() {
            all.entry(policy).and_modify(|sum| *sum = *sum + counts).or_insert(counts);
        }
        all
    }

    /// The counts of all results.
    pub fn total(&self) -> Counts {
        self.by_policy().into_values().fold(Counts::default(), std::ops::Add::add)
    }

    /// Whether some objects of a kind, in any version, may have been missed.
    pub(super) fn is_unlisted(&self, kind: &KindRef) -> bool {
        let is_it =
            |it: &KindRef| it.group() == kind.group() && ["", kind.kind()].contains(&it.kind());
        self.unlisted.iter().any(|it| is_it(&it.kind))
    }

    /// Whether every object was listed, and no lookup failed.
    pub fn is_complete(&self) -> bool {
        self.unlisted.is_empty() && self.outages.is_empty()
    }

    /// Why a policy has not judged every object, if it has not.
    pub(crate) fn problem_of(&self, policy: &str) -> Option<String> {
        let unlisted = self.unlisted.iter().find(|it| it.policies.iter().any(|it| **it == *policy));
        let outage = || self.outages.get(policy)?.message.as_deref().map(str::to_owned);
        unlisted.map(Unlisted::to_string).or_else(outage)
    }
}
