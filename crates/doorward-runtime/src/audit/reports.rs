//! An audit's results as policy reports: one for each namespace and one for the cluster, split by size.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use doorward_core::{KindRef, ResultRecord};
use doorward_json::Json;
use doorward_plan::Instance;
use doorward_plan::names::{MANAGED_BY, digest, is_manager};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::results::Namespace;
use super::{Counts, Object, Results};

/// How the name of each report begins, and the source of every result.
const NAME: &str = "doorward";
/// The annotation that lists the kinds whose results a namespace's reports hold.
const KINDS: &str = "doorward.dev/kinds";
/// A third of what etcd takes.
const MAX_REPORT_BYTES: usize = 512 << 10;

/// One of the two APIs for policy reports, which have the same fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReportApi {
    pub(super) api_version: &'static str,
    /// The namespaced kind, and the cluster-scoped one.
    pub(super) kinds: [&'static str; 2],
}

impl ReportApi {
    /// The successor, which is written if it is served.
    pub const OPEN_REPORTS: Self =
        Self { api_version: "openreports.io/v1alpha1", kinds: ["Report", "ClusterReport"] };
    /// The API of Kubernetes' Policy Working Group.
    pub const POLICY_REPORTS: Self = Self {
        api_version: "wgpolicyk8s.io/v1alpha2",
        kinds: ["PolicyReport", "ClusterPolicyReport"],
    };
    pub(super) const ALL: [Self; 2] = [Self::OPEN_REPORTS, Self::POLICY_REPORTS];

    pub(super) fn kind(self, namespace: &str) -> &'static str {
        if namespace.is_empty() { self.kinds[1] } else { self.kinds[0] }
    }
}

/// Whether an object of this API group is a report of some instance's.
pub(super) fn is_own(group: &str, object: Json<'_>) -> bool {
    ReportApi::ALL
        .iter()
        .any(|it| it.api_version.strip_prefix(group).is_some_and(|rest| rest.starts_with('/')))
        && object.text_at(&["metadata", "name"]).starts_with(NAME)
        && is_manager(object.text_at(&["metadata", "labels", MANAGED_BY]))
}

/// The earlier `fail` results of one namespace, by the policy and the object's kind and name.
pub(super) type EarlierFailures = BTreeMap<[String; 3], Vec<Value>>;

/// Every report, with `now` as the time of its results.
pub fn reports<'r>(
    results: &'r Results,
    instance: &'r Instance,
    api: ReportApi,
    now: Timestamp,
) -> impl Iterator<Item = Value> + 'r {
    static NONE: EarlierFailures = BTreeMap::new();
    results
        .namespaces
        .iter()
        .flat_map(move |(name, it)| of_namespace(name, it, &NONE, instance, api))
        .map(move |it| with_time(it, now))
}

/// The reports of one namespace, one at a time. Where a lookup failed, the `earlier` failures stay listed.
pub(super) fn of_namespace<'r>(
    name: &'r str,
    namespace: &'r Namespace,
    earlier: &'r EarlierFailures,
    instance: &'r Instance,
    api: ReportApi,
) -> impl Iterator<Item = Value> + 'r {
    let mut results =
        namespace.objects.iter().flat_map(move |it| of_object(name, it, earlier)).peekable();
    (1..).map_while(move |number| {
        let (mut listed, mut counts, mut bytes) = (Vec::new(), Counts::default(), 0);
        while let Some(result) = results.next_if(|_| bytes < MAX_REPORT_BYTES) {
            counts.count(result.get("result").and_then(Value::as_str).unwrap_or_default());
            bytes += result.to_string().len();
            listed.push(result);
        }
        let mut metadata = json!({"name": instance.report(number), "namespace": name, "labels": instance.labels()});
        if number == 1 {
            counts.pass = namespace.by_policy.values().map(|it| it.pass).sum();
            let kinds = Vec::from_iter(namespace.kinds.iter().map(KindRef::to_string)).join(",");
            metadata.as_object_mut()?.insert("annotations".into(), json!({KINDS: kinds}));
        } else if listed.is_empty() {
            return None;
        }
        let Counts { pass, fail, skip, error } = counts;
        let mut report = without_empty(json!({
            "apiVersion": api.api_version,
            "kind": api.kind(name),
            "metadata": without_empty(metadata),
            "source": (api == ReportApi::OPEN_REPORTS).then_some(NAME),
            "summary": {"pass": pass, "fail": fail, "warn": 0, "error": error, "skip": skip},
        }));
        report.as_object_mut()?.insert("results".into(), listed.into());
        Some(report)
    })
}

fn of_object(namespace: &str, object: &Object, earlier: &EarlierFailures) -> Vec<Value> {
    let mut results = Vec::from_iter(object.results.iter().map(|it| result(namespace, object, it)));
    for undecided in object.results.iter().filter(|it| it.met_an_outage) {
        let key = [&*undecided.policy, object.kind.kind(), &object.name].map(str::to_owned);
        for failure in earlier.get(&key).into_iter().flatten() {
            results.extend((!results.contains(failure)).then(|| failure.clone()));
        }
    }
    results
}

fn result(
    namespace: &str,
    Object { kind, name, uid, .. }: &Object,
    record: &ResultRecord,
) -> Value {
    let ResultRecord { policy, binding, rule, result, actions, field, message, exception, .. } =
        record;
    let resource = json!({"apiVersion": kind.api_version(), "kind": kind.kind(), "namespace": namespace, "name": name, "uid": uid});
    // Readers tell results apart by their messages, unless they have an id. Two can differ in their field alone.
    let id =
        digest(&json!([resource, policy, binding, rule, result, field, message]).to_string(), 8);
    let actions = Vec::from_iter(actions.iter().map(|it| format!("{it:?}"))).join(",");
    let properties = json!({"resultID": id, "binding": binding, "actions": actions, "field": field, "exceptions": exception});
    without_empty(json!({
        "source": NAME,
        "policy": policy,
        "rule": rule,
        "result": result,
        "message": message,
        "scored": true,
        "resources": [without_empty(resource)],
        "properties": without_empty(properties),
    }))
}

fn without_empty(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|it| it.retain(|_, value| !value.is_null() && value != ""));
    object
}

fn each_result(report: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    report
        .get_mut("results")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
}

pub(super) fn with_time(mut report: Value, now: Timestamp) -> Value {
    let time = json!({"seconds": now.as_second(), "nanos": 0});
    each_result(&mut report)
        .for_each(|result| drop(result.insert("timestamp".into(), time.clone())));
    report
}

pub(super) fn without_time(mut report: Value) -> Value {
    each_result(&mut report).for_each(|result| drop(result.remove("timestamp")));
    report
}

/// Equal for two reports without times that say the same.
pub(super) fn fingerprint(report: &Value) -> u64 {
    let results = report.get("results").filter(|it| it.as_array().is_some_and(|it| !it.is_empty()));
    BuildHasherDefault::<DefaultHasher>::default().hash_one((
        report.get("summary"),
        results,
        Vec::from_iter(kinds(report)),
    ))
}

/// The kinds whose results a namespace's first report says that it holds.
pub(super) fn kinds(report: &Value) -> impl Iterator<Item = KindRef> {
    let listed = report.pointer("/metadata/annotations").and_then(|it| it.get(KINDS)?.as_str());
    listed
        .into_iter()
        .flat_map(|it| it.split(','))
        .filter_map(|it| it.split_once(' '))
        .map(|(version, kind)| KindRef::new(version, kind))
}

/// Adds the `fail` results of those policies in a stored report that have met a failed lookup since.
pub(super) fn keep_failures(report: &Value, results: &Results, failures: &mut EarlierFailures) {
    for result in report.get("results").and_then(Value::as_array).into_iter().flatten() {
        let text = |pointer| result.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        if text("/result") == "fail" && results.outages.contains_key(text("/policy")) {
            let key =
                ["/policy", "/resources/0/kind", "/resources/0/name"].map(|it| text(it).to_owned());
            failures.entry(key).or_default().push(result.clone());
        }
    }
}
