//! The checks over facts written by hand. `tests/doctor` has those that need a cluster.

mod report;

use std::collections::BTreeMap;

use doorward_testbed::Authority;
use jiff::Timestamp;
use serde_json::{Value, from_value, json};

use crate::Options;
use crate::facts::{Backend, Endpoint, Facts};
use crate::matching::{KnownLabels, Namespace};
use crate::metrics::Metrics;
use crate::report::Id::{self, *};
use crate::report::Severity::{self, Error, Info, Warning};
use crate::report::{Phase, Report};
use crate::request::Resource;
use crate::webhook::Configuration;

/// A fail-closed webhook on new pods everywhere, served from the namespace of its name.
fn hook(name: &str, changes: Value) -> Value {
    let mut entry = json!({
        "name": name, "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {
            "service": {"namespace": name, "name": "webhook"},
            "caBundle": Authority::new().unwrap().bundle(),
        },
        "rules": rules(&["CREATE"], "", &["pods"]),
    });
    json_patch::merge(&mut entry, &changes);
    entry
}

fn rules(operations: &[&str], group: &str, resources: &[&str]) -> Value {
    json!([{"operations": operations, "apiGroups": [group], "apiVersions": ["*"], "resources": resources}])
}

fn namespaces(operator: &str, names: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": operator, "values": names}]})
}

fn conditions(expression: &str) -> Value {
    json!([{"name": "only", "expression": expression}])
}

/// A cluster in which each of these mutating webhooks has one ready pod.
fn cluster(hooks: &[Value]) -> Facts {
    let configuration = json!({"metadata": {"name": "configuration"}, "webhooks": hooks});
    let configuration: Configuration = from_value(configuration).unwrap();
    let webhooks: Vec<_> = configuration.webhooks(Phase::Mutating).collect();
    let backend = || Backend {
        spec: from_value(json!({"ports": [{"port": 443}], "selector": {"app": "webhook"}}))
            .unwrap(),
        endpoints: Ok(vec![Endpoint {
            ip: "10.0.0.2".into(),
            port_name: String::new(),
            port: 9443,
            ready: true,
            pod: None,
        }]),
        pods: Ok(vec![
            from_value(json!({"metadata": {"name": "pod", "labels": {"app": "webhook"}}})).unwrap(),
        ]),
        deployments: Vec::new(),
    };
    let services: BTreeMap<_, _> =
        webhooks.iter().filter_map(|w| Some((w.service.clone()?, Ok(Some(backend()))))).collect();
    let names = ["default", "kube-system", "kube-node-lease"].into_iter();
    let namespaces = names.chain(services.keys().map(|service| &*service.namespace)).map(|name| {
        let Namespace { name, labels } = Namespace::named(name);
        Namespace { name, labels: KnownLabels::exactly(labels.labels) }
    });
    Facts {
        now: Timestamp::now(),
        kubectl: "kubectl".into(),
        version: "v1.34.3".into(),
        namespaces: Ok(namespaces.collect()),
        resources: vec![Resource::pods(), Resource::v1("", "nodes", "Node").cluster_scoped()],
        metrics: Ok(Metrics::default()),
        later_metrics: None,
        policies: Default::default(),
        unknown_groups: Default::default(),
        doorwards: Default::default(),
        gaps: Vec::new(),
        probes: None,
        webhooks,
        services,
    }
}

fn run(facts: &Facts) -> Report {
    crate::checks::run(facts, &Options::default(), &|_| true)
}

fn found(facts: &Facts) -> Vec<(Id, Severity)> {
    run(facts).findings.iter().map(|finding| (finding.id, finding.severity)).collect()
}

fn is_skipped(facts: &Facts, check: &str) -> bool {
    run(facts).not_checked.iter().any(|gap| gap.check == check)
}

#[test]
fn a_wildcard_needs_conditions_as_well_as_a_namespace_selector() {
    let wildcard = json!({
        "rules": rules(&["CREATE"], "*", &["*"]),
        "namespaceSelector": namespaces("NotIn", &["own", "kube-system", "kube-node-lease"]),
    });
    let mut entry = hook("own", wildcard);
    let mut facts = cluster(std::slice::from_ref(&entry));
    assert_eq!(found(&facts), [(InterceptsLifeline, Error)]);
    assert!(run(&facts).findings[0].evidence.contains("tokenreviews"));
    facts.version = "v1.37.0".into();
    assert!(!run(&facts).findings[0].evidence.contains("tokenreviews"));

    let reviews =
        "!(request.resource.resource in ['nodes', 'tokenreviews', 'subjectaccessreviews'])";
    entry["matchConditions"] = conditions(reviews);
    assert!(
        run(&cluster(std::slice::from_ref(&entry))).findings[0]
            .evidence
            .contains("system:apiserver")
    );
    entry["matchConditions"] =
        conditions(&format!("{reviews} && request.userInfo.username != 'system:apiserver'"));
    assert_eq!(found(&cluster(&[entry])), []);
}

#[test]
fn a_stub_that_is_never_called_gets_only_notes() {
    let terms =
        ["Exists", "DoesNotExist"].map(|operator| json!({"key": "a", "operator": operator}));
    for (terms, severity) in [(&terms[..], Info), (&terms[..1], Error)] {
        let mut facts =
            cluster(&[hook("stub", json!({"objectSelector": {"matchExpressions": terms}}))]);
        facts.services.values_mut().for_each(|service| *service = Ok(None));
        assert_eq!(found(&facts), [(ServiceMissing, severity)]);
    }
}

#[test]
fn conditions_see_the_namespace_the_user_and_the_real_pod() {
    let with = |expression| {
        found(&cluster(&[hook("own", json!({"matchConditions": conditions(expression)}))]))
    };
    assert_eq!(with("!(request.namespace in ['own', 'kube-system'])"), []);
    assert_eq!(with("!('system:serviceaccounts:kube-system' in request.userInfo.groups)"), []);
    assert_eq!(with("request.namespace != 'kube-system'"), [(BlocksOwnPods, Error)]);
    assert_eq!(
        with("object.metadata.?labels.app.orValue('') != 'webhook'"),
        [(InterceptsLifeline, Warning)]
    );
}

#[test]
fn what_cannot_be_decided_offline_is_neither_a_finding_nor_health() {
    let expression = "!authorizer.group('').resource('pods').check('breakglass').allowed()";
    let facts = cluster(&[hook("own", json!({"matchConditions": conditions(expression)}))]);
    assert_eq!(found(&facts), []);
    assert!(is_skipped(&facts, "lifelines") && is_skipped(&facts, "deadlocks"));

    let opt_out = json!({"matchExpressions": [{"key": "exempt", "operator": "DoesNotExist"}]});
    let mut facts = cluster(&[hook("own", json!({"namespaceSelector": opt_out}))]);
    assert_eq!(found(&facts), [(BlocksOwnPods, Error), (InterceptsLifeline, Warning)]);
    facts.namespaces = Err("forbidden".into());
    assert_eq!(found(&facts), []);
    assert!(is_skipped(&facts, "deadlocks"));
}

#[test]
fn ignore_ends_a_deadlock_but_not_the_wait() {
    let facts = cluster(&[hook("own", json!({"failurePolicy": "Ignore"}))]);
    assert_eq!(found(&facts), [(InterceptsLifeline, Warning)]);
}

#[test]
fn custom_resources_and_opt_in_labels_touch_no_lifeline() {
    let custom = hook("a", json!({"rules": rules(&["*"], "example.com", &["*/*"])}));
    let opt_in = hook("b", json!({"objectSelector": {"matchLabels": {"inject": "true"}}}));
    assert_eq!(found(&cluster(&[custom, opt_in])), []);
}

#[test]
fn only_the_members_of_a_cycle_are_blamed() {
    let guarding =
        |name, other| hook(name, json!({"namespaceSelector": namespaces("In", &[other])}));
    let mut hooks = [("a", "b"), ("b", "c"), ("c", "a"), ("d", "a")].map(|(x, y)| guarding(x, y));
    let report = run(&cluster(&hooks));
    let [cycle] = &*report.findings else { panic!("{report}") };
    assert_eq!((cycle.id, cycle.evidence.lines().count()), (BlocksEachOther, 3));
    assert_eq!(Vec::from_iter(cycle.affects.iter().map(|it| &*it.webhook)), ["a", "b", "c"]);

    hooks[1]["failurePolicy"] = json!("Ignore");
    assert_eq!(found(&cluster(&hooks)), []);
}

#[test]
fn timeouts_add_up_only_on_one_request_and_in_turn() {
    let slow = |name, namespace| {
        hook(
            name,
            json!({"timeoutSeconds": 20, "namespaceSelector": namespaces("In", &[namespace])}),
        )
    };
    let mut facts = cluster(&[slow("a", "default"), slow("b", "default")]);
    assert_eq!(found(&facts), [(TimeoutBudget, Warning)]);
    facts.webhooks[1].phase = Phase::Validating;
    assert!(found(&facts).contains(&(TimeoutBudget, Info)));
    facts.webhooks.iter_mut().for_each(|webhook| webhook.fails_closed = false);
    assert!(found(&facts).contains(&(TimeoutBudget, Warning)));
    facts.webhooks[0].phase = Phase::Validating;
    assert!(found(&facts).iter().all(|&(id, _)| id == MissesSubresource));
    assert_eq!(found(&cluster(&[slow("a", "default"), slow("b", "a")])), []);
}

#[test]
fn metrics_blame_a_webhook_only_when_they_can_mean_no_other() {
    let with = |copies, fast, bypassed| {
        let quiet = hook(
            "a",
            json!({"failurePolicy": "Ignore", "namespaceSelector": namespaces("In", &["default"])}),
        );
        let mut facts = cluster(&vec![quiet; copies]);
        let (series, labels) = ("apiserver_admission_webhook", r#"name="a",type="admit""#);
        facts.metrics = Ok(Metrics::parse(&format!(
            "{series}_admission_duration_seconds_bucket{{{labels},le=\"0.5\"}} {fast}\n\
             {series}_admission_duration_seconds_bucket{{{labels},le=\"1\"}} {fast}\n\
             {series}_admission_duration_seconds_count{{{labels}}} 1e+03\n\
             {series}_fail_open_count{{{labels}}} {bypassed}\n"
        )));
        facts
    };
    assert_eq!(found(&with(1, 990, 0)), []);
    assert_eq!(found(&with(1, 990, 2)), [(FailingOpen, Info)]);
    assert_eq!(found(&with(1, 800, 50)), [(Slow, Warning), (FailingOpen, Warning)]);
    assert_eq!(found(&with(2, 800, 50)), []);
    assert!(is_skipped(&with(2, 800, 50), "latency and bypasses"));
}

#[test]
fn a_bundle_is_judged_without_a_call() {
    let with = |bundle: Value| {
        let changes = json!({"clientConfig": {"caBundle": bundle}, "namespaceSelector": namespaces("In", &["default"])});
        cluster(&[hook("own", changes)])
    };
    assert_eq!(found(&with(Value::Null)), [(TlsUntrusted, Warning)]);
    assert_eq!(found(&with(json!("Cg=="))), [(TlsUntrusted, Error)]);
    // rcgen's certificates last until the year 4096.
    let mut facts = with(json!(Authority::new().unwrap().bundle()));
    facts.now = "4095-12-20T00:00:00Z".parse().unwrap();
    assert_eq!(found(&facts), [(TlsExpiring, Warning)]);
    facts.now = "4096-01-02T00:00:00Z".parse().unwrap();
    assert_eq!(found(&facts), [(TlsExpired, Error)]);
}

fn only_in_default(name: &str, changes: Value) -> Value {
    let mut entry = hook(
        name,
        json!({"namespaceSelector": namespaces("In", &["default"]), "timeoutSeconds": 1}),
    );
    json_patch::merge(&mut entry, &changes);
    entry
}

#[test]
fn calls_that_time_out_are_failing_and_not_slow() {
    let metrics = |calls: u32, failed: u32| {
        let (series, labels) = ("apiserver_admission_webhook", r#"name="a",type="admit""#);
        let fast = calls - failed;
        Metrics::parse(&format!(
            "{series}_admission_duration_seconds_bucket{{{labels},le=\"0.5\"}} {fast}\n\
             {series}_admission_duration_seconds_bucket{{{labels},le=\"1\"}} {fast}\n\
             {series}_admission_duration_seconds_count{{{labels}}} {calls}\n\
             {series}_rejection_count{{error_type=\"calling_webhook_error\",{labels}}} {failed}\n"
        ))
    };
    let with = |first, later| {
        let facts = cluster(&[only_in_default("a", json!({}))]);
        found(&Facts { metrics: Ok(first), later_metrics: later, ..facts })
    };
    assert_eq!(with(metrics(12, 12), None), [(CallsFailing, Error)]);
    assert_eq!(with(metrics(12, 12), Some(metrics(15, 12))), [(CallsFailing, Warning)]);
    assert_eq!(with(metrics(9000, 12), None), [(CallsFailing, Info)]);
    assert_eq!(with(metrics(9000, 12), Some(metrics(9002, 14))), [(CallsFailing, Error)]);
}
