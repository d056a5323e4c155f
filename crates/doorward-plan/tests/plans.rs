//! How policies become entries, and which of them are placed.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a panic is how a test fails")]

use doorward_core::{Phase, Sources};
use doorward_manifest::Manifest;
use doorward_plan::{ActivePolicy, Entry, Filter, Location, TargetCluster, entries};
use doorward_testbed::fixtures::{forbidding, policy, rule};
use serde_json::{Value, json};

fn load(specs: &[Value]) -> Vec<std::sync::Arc<ActivePolicy>> {
    let mut sources = Sources::default();
    for (index, spec) in specs.iter().enumerate() {
        sources
            .add(&Manifest::from_value("test", policy(&format!("p{index}"), spec.clone())))
            .unwrap();
    }
    ActivePolicy::from_files(&sources.policy_set())
}

fn cluster() -> TargetCluster {
    TargetCluster::newest("doorward".to_owned())
}

fn plan(specs: &[Value], phase: Phase, cluster: &TargetCluster) -> Vec<Entry> {
    entries(load(specs).iter().flat_map(|policy| policy.phases()), phase, cluster)
}

/// The reason why a policy stays in the webhook, which is empty if it is placed.
fn why_not_placed(spec: Value) -> String {
    match load(&[spec])[0].phases()[0].location(&cluster()) {
        Location::ApiServer(_) => String::new(),
        Location::Webhook(reason) => reason,
        Location::Nowhere => "it matches nothing".to_owned(),
    }
}

/// The members of each entry, such as `p0 p1`.
fn groups(specs: &[Value], phase: Phase) -> Vec<String> {
    let names = |entry: &Entry| {
        entry.route.members.iter().map(|it| &*it.id.name).collect::<Vec<_>>().join(" ")
    };
    plan(specs, phase, &cluster()).iter().map(names).collect()
}

fn on(rules: &[Value], mut spec: Value) -> Value {
    spec["matchConstraints"] = json!({"resourceRules": rules});
    spec.as_object_mut().unwrap().entry("validations").or_insert(forbidding("a"));
    spec
}

fn creating(resource: &str) -> Value {
    rule("", resource, &["CREATE"])
}

#[test]
fn policies_share_an_entry_if_one_request_can_match_both() {
    let [pods, secrets, services] = ["pods", "secrets", "services"].map(creating);
    let both = [pods.clone(), secrets.clone()];
    let specs = [&[pods][..], &[secrets], &[services], &both].map(|rules| on(rules, json!({})));
    assert_eq!(groups(&specs[..3], Phase::Validate), ["p0", "p1", "p2"]);
    assert_eq!(groups(&specs, Phase::Validate), ["p2", "p1 p0 p3"]);
}

#[test]
fn a_policy_that_cannot_deny_is_registered_apart_and_fails_open() {
    let extras = [
        json!({}),
        json!({"validationActions": ["Warn", "Audit"]}),
        json!({"failurePolicy": "Ignore"}),
    ];
    let planned =
        plan(&extras.map(|extra| on(&[creating("pods")], extra)), Phase::Validate, &cluster());
    let paths: Vec<String> = planned.iter().map(|entry| entry.route.to_string()).collect();
    assert_eq!(paths, ["/validate/fail/p0/file", "/validate/ignore/p1/file/p2/file"]);
    assert_ne!(planned[0].name, planned[1].name);
}

#[test]
fn mutations_keep_their_order_across_entries() {
    let mutations = json!([{"patchType": "JSONPatch", "jsonPatch": {"expression": "[]"}}]);
    let specs = ["Fail", "Ignore", "Fail", "Fail"].map(|failure| {
        on(&[creating("pods")], json!({"failurePolicy": failure, "mutations": mutations}))
    });
    assert_eq!(groups(&specs, Phase::Mutate), ["p0", "p1", "p2 p3"]);
}

#[test]
fn policies_that_want_different_versions_of_an_object_get_a_call_each() {
    let in_versions = |group: &str, resource: &str| {
        ["v1", "*"].map(|version| {
            let mut rule = rule(group, resource, &["CREATE"]);
            rule["apiVersions"] = json!([version]);
            on(&[rule], json!({}))
        })
    };
    assert_eq!(groups(&in_versions("example.com", "exports"), Phase::Validate), ["p0", "p1"]);
    assert_eq!(groups(&in_versions("", "pods"), Phase::Validate), ["p0 p1"]);
}

#[test]
fn rules_lose_their_lifelines_and_what_they_say_twice() {
    let rules = |resources: Value, extra: Value, cluster: &TargetCluster| {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1", "*"], "operations": ["CREATE"], "resources": resources});
        let planned = plan(&[on(&[rule], extra)], Phase::Validate, cluster);
        planned
            .iter()
            .flat_map(|it| &it.rules)
            .flat_map(|it| it.resources.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(rules(json!(["nodes", "pods/*", "pods/status"]), json!({}), &cluster()), ["pods/*"]);
    assert_eq!(rules(json!(["nodes/status", "events"]), json!({}), &cluster()), [""; 0]);
    assert_eq!(rules(json!(["nodes"]), json!({"includeLifelines": true}), &cluster()), ["nodes"]);
    assert_eq!(rules(json!(["*", "pods"]), json!({}), &cluster()), ["*"]);
    let old = TargetCluster { filter: Filter::Rules(vec![String::new()]), ..cluster() };
    let spelt_out = rules(json!(["*"]), json!({}), &old);
    let has = |resource: &str| spelt_out.iter().any(|it| it == resource);
    assert!(has("pods") && !has("nodes") && !has("events") && !has("*"), "{spelt_out:?}");
}

#[test]
fn a_condition_narrows_an_entry_only_if_no_member_needs_the_call() {
    let conditions = |members: &[&[&str]]| {
        let spec = |expressions: &&[&str]| {
            let named = expressions
                .iter()
                .enumerate()
                .map(|(n, it)| json!({"name": format!("c{n}"), "expression": it}));
            on(
                &[creating("pods")],
                json!({"matchConditions": named.collect::<Vec<_>>(), "params": {"user": "u"}}),
            )
        };
        let planned =
            plan(&members.iter().map(spec).collect::<Vec<_>>(), Phase::Validate, &cluster());
        let own = planned[0].conditions.iter().filter(|it| !it.name.contains("lifeline"));
        own.map(|it| it.expression.clone()).collect::<Vec<_>>()
    };
    let (user, a, b) =
        ("request.userInfo.username != params.user", "has(object.a)", "has(object.b)");
    let inlined = r#"request.userInfo.username != dyn("u")"#;
    assert_eq!(conditions(&[&[user, a], &[user]]), [inlined]);
    assert_eq!(conditions(&[&[a], &["cel.bind(x, object.a, x == 1)"]]), [""; 0]);
    let either = conditions(&[&[user, a], &[user, b]]);
    assert_eq!(either.len(), 2);
    assert!(either[1].contains("(has(object.a))) || (") && either[1].contains(b), "{either:?}");
}

#[test]
fn a_policy_stays_in_the_webhook_for_a_stated_reason() {
    let validation = |extra: Value| {
        let mut validation = json!({"expression": "has(object.a)"});
        validation.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap());
        json!([validation])
    };
    for (extra, reason) in [
        (json!({}), ""),
        (json!({"forEach": "[1]"}), "validations[0] has forEach"),
        (json!({"fieldPath": "a"}), "validations[0] has a fieldPath"),
        (json!({"reason": "Conflict"}), "validations[0] has a reason"),
        (json!({"expression": "cel.bind(x, object.a, x == 1)"}), "validations[0] uses CEL"),
    ] {
        let actual = why_not_placed(json!({"validations": validation(extra)}));
        assert!(actual.starts_with(reason) && actual.is_empty() == reason.is_empty(), "{actual}");
    }
    assert_eq!(
        why_not_placed(
            json!({"placement": "APIServer", "validations": validation(json!({"fieldPath": "a"}))})
        ),
        ""
    );
}

#[test]
fn a_mutation_is_placed_only_if_its_source_shows_that_it_is_stored_whole() {
    let why = |rule: &Value, placement: &str, operation: &str| {
        let patch = json!({"expression": format!("[JSONPatch{{{operation}}}]")});
        let mutations = json!([{"patchType": "JSONPatch", "jsonPatch": patch}]);
        let spec =
            on(std::slice::from_ref(rule), json!({"placement": placement, "mutations": mutations}));
        why_not_placed(spec)
    };
    let add = |path: &str, value: &str| format!("op: 'add', path: '{path}', value: {value}");
    let (pods, widgets) = (&creating("pods"), &rule("example.com", "widgets", &["CREATE"]));
    let (label, user) = ("/metadata/labels/a", "request.userInfo.username");
    for (rule, placement, operation, reason) in [
        (pods, "Auto", add("/spec/hostname", "'a'"), ""),
        (pods, "Auto", add("/spec/hostname", "oldObject.spec.hostname"), ""),
        (pods, "Auto", "op: 'remove', path: '/spec/hostname'".to_owned(), ""),
        (widgets, "Auto", add(label, "has(object.spec) ? 'a' : 'b'"), ""),
        (widgets, "Auto", add("/metadata/annotations/a", user), ""),
        (widgets, "APIServer", add(label, user), ""),
        (widgets, "Auto", add(label, user), "would not store"),
        (widgets, "APIServer", add(label, "1"), "would not store"),
        (pods, "Auto", add("/spec/hostnam", "'a'"), "would not store"),
        (pods, "Auto", add("/status/phase", "'a'"), "would not store"),
        (widgets, "APIServer", add(label, "object.spec.replicas"), "computes what it writes"),
        (widgets, "Auto", add("/spec/a", "1"), "more than metadata"),
        (
            &rule("apps", "replicasets", &["CREATE"]),
            "Auto",
            add("/spec/replicas", "1"),
            "more than metadata",
        ),
        (&creating("pods/*"), "Auto", add(label, "'a'"), "for a subresource"),
    ] {
        let actual = why(rule, placement, &operation);
        assert!(
            actual.contains(reason) && actual.is_empty() == reason.is_empty(),
            "{operation}: {actual}"
        );
    }
}

#[test]
fn what_could_quote_a_secret_is_not_left_to_the_api_server() {
    let is_placed = |resource: &str, expression: &str| {
        let spec = on(&[creating(resource)], json!({"validations": [{"expression": expression}]}));
        why_not_placed(spec).is_empty()
    };
    let (quiet, quoting) = ("size(object.data.a) > 8", "url(object.data.a).getHost() != ''");
    assert!(is_placed("secrets", quiet) && is_placed("configmaps", quoting));
    assert!(!is_placed("secrets", quoting) && !is_placed("*", quoting));
}
