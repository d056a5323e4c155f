//! How policies become entries, and which of them are placed.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a panic is how a test fails")]

mod tenants;

use doorward_core::{Phase, Sources};
use doorward_manifest::Manifest;
use doorward_plan::{
    ActivePolicy, Entry, Filter, Location, TargetCluster, entries, fallback_entries, locations,
    template_entries,
};
use doorward_testbed::fixtures::{apply_configuration, forbidding, json_patch, policy, rule};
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
    TargetCluster::newest(Default::default())
}

fn plan(specs: &[Value], phase: Phase, cluster: &TargetCluster) -> Vec<Entry> {
    entries(load(specs).iter().flat_map(|policy| policy.phases()), phase, cluster)
}

/// The reason why a policy stays in the webhook, which is empty if it is placed.
fn why_not_placed(spec: Value) -> String {
    match load(&[spec])[0].phases()[0].location(&cluster()) {
        Location::ApiServer(_) => String::new(),
        Location::Precheck(_) => "it has a precheck".to_owned(),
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
    let inlined = r#"!(request.userInfo.username == "u")"#;
    assert_eq!(conditions(&[&[user, a], &[user]]), [inlined]);
    assert_eq!(conditions(&[&[a], &["now() > timestamp(0)"]]), [""; 0]);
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
        let annotations = json!([{"key": "no-precheck", "valueExpression": "'a'"}]);
        let actual = why_not_placed(
            json!({"validations": validation(extra), "auditAnnotations": annotations}),
        );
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
        (pods, "Auto", add(label, "has(object.spec) ? 'a' : 'b'"), ""),
        (pods, "Auto", add("/metadata/annotations/a", user), ""),
        (pods, "APIServer", add(label, user), ""),
        (pods, "Auto", add(label, user), "would not store"),
        (pods, "APIServer", add(label, "1"), "would not store"),
        (pods, "Auto", "op: 'remove', path: '/spec/hostname'".to_owned(), "ran twice"),
        (pods, "Auto", add("/metadata/finalizers/-", "'a.b/c'"), "ran twice"),
        (pods, "Auto", add("/spec/hostname", "object.spec.hostname + 'a'"), "ran twice"),
        (pods, "Auto", add("/spec/hostname", "has(object.spec.hostname) ? 'a' : 'b'"), "ran twice"),
        (pods, "Auto", add("/spec/activeDeadlineSeconds", "9007199254740993"), "very large"),
        (
            pods,
            "APIServer",
            add("/spec/imagePullSecrets", "[Object.spec.imagePullSecrets{name: 'a'}]"),
            "has an Object",
        ),
        (pods, "Auto", add("/spec/hostnam", "'a'"), "would not store"),
        (pods, "Auto", add("/status/phase", "'a'"), "would not store"),
        (pods, "APIServer", add(label, "object.spec.priority"), "computes what it writes"),
        (widgets, "APIServer", add(label, "'a'"), "custom resource"),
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

fn labelling(key: &str, value: &str) -> Value {
    let configuration =
        format!("Object{{metadata: Object.metadata{{labels: {{'{key}': {value}}}}}}}");
    json!({"mutations": [apply_configuration(&configuration)]})
}

fn with(mut spec: Value, key: &str, value: Value) -> Value {
    spec[key] = value;
    spec
}

fn when(expression: &str) -> Value {
    json!([{"name": "it", "expression": expression}])
}

#[test]
fn a_mutation_is_placed_only_if_it_may_run_before_the_earlier_ones() {
    let placed = |specs: &[Value]| -> Vec<bool> {
        let policies = load(specs);
        let phases: Vec<_> = policies.iter().flat_map(|policy| policy.phases()).collect();
        locations(&phases, &cluster(), |_| false)
            .iter()
            .map(|it| matches!(it, Location::ApiServer(_)))
            .collect()
    };
    let (a, b) = (labelling("a", "'x'"), labelling("b", "'x'"));
    let called = with(a.clone(), "placement", json!("Webhook"));
    let copy = json!({"mutations": [json_patch("[JSONPatch{op: 'add', path: '/metadata/annotations', value: {'b': object.metadata.labels.a}}]")]});
    let rules = json!([rule("", "configmaps", &["CREATE"])]);
    let selecting = json!({"resourceRules": rules, "objectSelector": {"matchLabels": {"a": "x"}}});
    for (first, second, expected) in [
        (&called, b.clone(), [false, true]),
        (&a, b.clone(), [true, true]),
        (&a, labelling("a", "'y'"), [true, false]),
        (&called, copy.clone(), [false, false]),
        (&copy, a.clone(), [true, false]),
        (&called, with(b.clone(), "matchConstraints", selecting), [false, false]),
        (
            &called,
            with(b.clone(), "matchConditions", when("has(object.metadata.labels)")),
            [false, false],
        ),
        (&with(a.clone(), "reinvocationPolicy", json!("IfNeeded")), b, [false, false]),
        (
            &called,
            with(a.clone(), "matchConstraints", json!({"resourceRules": [creating("pods")]})),
            [false, true],
        ),
    ] {
        assert_eq!(placed(&[first.clone(), second.clone()]), expected, "{first} then {second}");
    }
    // The API server fills in `externalTrafficPolicy` once a placed mutation has set the type.
    let services = json!({"resourceRules": [creating("services")]});
    let setting = |field: &str, value: &str| {
        let patch = format!("[JSONPatch{{op: 'add', path: '/spec/{field}', value: '{value}'}}]");
        json!({"matchConstraints": services, "mutations": [json_patch(&patch)]})
    };
    let (exposes, local) = (setting("type", "NodePort"), setting("externalTrafficPolicy", "Local"));
    let unset = when("!has(object.spec.externalTrafficPolicy)");
    let if_unset = with(local.clone(), "matchConditions", unset);
    assert_eq!(placed(&[exposes.clone(), local]), [true, true]);
    assert!(!placed(&[exposes.clone(), if_unset.clone()])[0] && !placed(&[if_unset, exposes])[1]);

    let for_team = |spec: Value, team: &str| {
        let selector = json!({"matchLabels": {"team": team}});
        with(spec, "matchConstraints", json!({"resourceRules": rules, "objectSelector": selector}))
    };
    let second = for_team(labelling("a", "'y'"), "two");
    assert_eq!(placed(&[for_team(a, "one"), second.clone()]), [true, true]);
    assert_eq!(placed(&[for_team(labelling("team", "'two'"), "one"), second]), [true, false]);
}

#[test]
fn a_policy_that_may_run_again_has_an_entry_of_its_own() {
    let again = with(labelling("a", "'x'"), "reinvocationPolicy", json!("IfNeeded"));
    assert_eq!(groups(&[again.clone(), again], Phase::Mutate), ["p0", "p1"]);
}

#[test]
fn what_the_api_server_may_answer_differently_is_not_placed() {
    let variables = json!([{"name": "q", "expression": "quantity(object.data.a)"}]);
    for (expression, reason) in [
        ("variables.q.add(1).isGreaterThan(variables.q)", "changes in place"),
        ("quantity(object.data.a).add(1).isGreaterThan(variables.q)", ""),
        ("object.data.map(k, k)[0] == 'a'", "order of a map"),
        ("object.data.filter(k, k != 'a').join() == 'bc'", "order of a map"),
        ("params.m.map(k, k).join(',') == object.data.a", "order of a map"),
        ("{'a': 1, 'b': 2}.map(k, k)[0] == object.data.a", "order of a map"),
        ("['a', 'b'].map(k, k)[0] == object.data.a && params.m.all(k, k != '')", ""),
        ("size(object.data.filter(k, k != 'a')) < 2", ""),
        ("object.metadata.ownerReferences.map(o, o.name) == ['a']", ""),
    ] {
        let spec = json!({
            "params": {"m": {"a": 1, "b": 2}},
            "variables": variables,
            "validations": [{"expression": expression}],
        });
        let actual = why_not_placed(on(&[creating("configmaps")], spec));
        assert!(
            actual.contains(reason) && actual.is_empty() == reason.is_empty(),
            "{expression}: {actual}"
        );
    }
}

#[test]
fn the_cluster_decides_what_is_placed() {
    let is_placed = |spec: Value, cluster: &TargetCluster| {
        matches!(load(&[spec])[0].phases()[0].location(cluster), Location::ApiServer(_))
    };
    let aggregating = TargetCluster { aggregated_groups: vec!["example.com".into()], ..cluster() };
    let in_group =
        |group| is_placed(on(&[rule(group, "things", &["CREATE"])], json!({})), &aggregating);
    assert_eq!(["example.com", "*", "example.org"].map(in_group), [false, false, true]);
    let with_lifelines = |group, resource| {
        let spec = on(&[rule(group, resource, &["CREATE"])], json!({"includeLifelines": true}));
        why_not_placed(spec)
    };
    assert!(with_lifelines("*", "*").contains("reviews") && with_lifelines("*", "pods").is_empty());
    assert_eq!(with_lifelines("admissionregistration.k8s.io", "*"), "it matches nothing");
    let at = |minor| is_placed(labelling("a", "'x'"), &TargetCluster { minor, ..cluster() });
    assert_eq!([33, 34].map(at), [false, true]);
}

#[test]
fn a_placed_policy_has_an_entry_only_for_what_the_api_server_cannot_tell() {
    let updating = |group, resource| [rule(group, resource, &["CREATE", "UPDATE"])];
    let (pods, widgets) = (&updating("", "pods"), &updating("example.com", "widgets"));
    let checking = |expression: &str| json!({"validations": [{"expression": expression}]});
    let only_if = |expression| json!({"matchConditions": when(expression)});
    for (rules, spec, operations) in [
        (pods, json!({}), 0),
        (pods, only_if("!request.userInfo.username.startsWith('system:')"), 0),
        (pods, only_if("!('admins' in request.userInfo.groups)"), 0),
        (pods, only_if("has(object.metadata.labels) && 'a' in object.metadata.labels"), 0),
        (pods, only_if("request.operation == 'CREATE' || !has(oldObject.spec.hostname)"), 0),
        (pods, only_if("object.?spec.hostname.orValue('') == 'a'"), 0),
        (pods, only_if("!authorizer.requestResource.check('approve').allowed()"), 0),
        (pods, only_if("object.metadata.labels.a == 'b'"), 2),
        (pods, checking("size(object.metadata.finalizers) > 0"), 1),
        (widgets, json!({}), 1),
    ] {
        let policies = load(&[on(rules, spec.clone())]);
        let phase = &policies[0].phases()[0];
        assert!(matches!(phase.location(&cluster()), Location::ApiServer(_)), "{spec}");
        let entries = fallback_entries([phase], &cluster());
        let matched = entries.iter().flat_map(|it| &it.rules).flat_map(|it| &it.operations);
        assert_eq!(matched.count(), operations, "{spec}");
    }
    assert_eq!(why_not_placed(on(widgets, checking("object.spec.min <= object.spec.max"))), "");
    let annotating = |expression| {
        let annotations = json!([{"key": "a", "valueExpression": expression}]);
        why_not_placed(on(pods, json!({"auditAnnotations": annotations})))
    };
    assert_eq!(annotating("'by ' + request.userInfo.username"), "");
    assert!(annotating("'on ' + object.spec.hostname").contains("annotation can fail"));
    let opaque = checking("object.spec.name.indexOf('-') == 1");
    assert!(why_not_placed(on(widgets, opaque.clone())).contains("would wait"));
    assert_eq!(why_not_placed(on(widgets, with(opaque, "placement", json!("APIServer")))), "");
    assert!(
        why_not_placed(on(pods, only_if("has(namespaceObject.metadata.labels)")))
            .contains("matchCondition")
    );
}

#[test]
fn policies_share_an_entry_only_while_their_conditions_fit_the_cost_limit() {
    let specs = ["a", "b", "c"].map(|verb| {
        let condition = format!("authorizer.requestResource.check('{verb}').allowed()");
        on(&[creating("pods")], json!({"matchConditions": when(&condition)}))
    });
    assert_eq!(groups(&specs, Phase::Validate), ["p0 p1", "p2"]);
}

#[test]
fn a_feature_that_the_api_server_lacks_keeps_a_policy_in_the_webhook_and_says_so() {
    let patch = json_patch("[JSONPatch{op: 'add', path: '/data', value: {}}]");
    let updates = [rule("", "pods", &["CREATE", "UPDATE"])];
    for (spec, said) in [
        (on(&updates, json!({"existingViolations": "Allow"})), "existingViolations"),
        (json!({"mutationMode": "DryRun", "mutations": [patch]}), "DryRun"),
        (
            json!({"validations": [{"expression": "now() > timestamp('2030-01-01T00:00:00Z')"}]}),
            "lacks",
        ),
        (json!({"validations": [{"expression": "isImage(request.operation)"}]}), "lacks"),
    ] {
        let reason = why_not_placed(spec);
        assert!(reason.contains(said), "{said}: {reason}");
    }
    assert_eq!(why_not_placed(on(&[creating("pods")], json!({"podTemplates": {}}))), "");
}

#[test]
fn the_entry_for_templates_fails_open_and_keeps_the_conditions_on_namespaces() {
    let conditions = json!([
        {"name": "not-exempt", "expression": "!(request.namespace in params.exempt)"},
        {"name": "on-a-node", "expression": "has(object.spec.nodeName)"},
    ]);
    let spec =
        json!({"podTemplates": {}, "params": {"exempt": ["cni"]}, "matchConditions": conditions});
    let policies = load(&[on(&[creating("pods")], spec)]);
    let planned = template_entries(policies[0].phases(), &cluster());
    let conditions = json!(planned[0].conditions).to_string();
    assert!(planned.len() == 1 && planned[0].route.to_string().starts_with("/validate/ignore/"));
    assert!(conditions.contains("cni") && !conditions.contains("nodeName"), "{conditions}");
}

#[test]
fn a_precheck_is_given_where_it_can_be_guarded_and_is_quick_to_compile() {
    let with_field = |expression: &str| json!({"expression": expression, "fieldPath": "data"});
    let (plain, partly) = ("has(object.data)", "!has(object.data) || now() > timestamp(0)");
    let lookup = |consistency| json!({"name": "it", "apiVersion": "v1", "kind": "Service", "fields": [], "consistency": consistency});
    let many = (0..300).map(|it| with_field(&format!("object.data.key{it}.startsWith('a')")));
    for (spec, expected) in [
        (json!({"validations": [with_field(plain)]}), "it has a precheck"),
        (
            json!({"validations": [{"expression": plain}], "placement": "Precheck"}),
            "it has a precheck",
        ),
        (
            json!({"validations": [with_field(plain)], "placement": "Webhook"}),
            "its placement is Webhook",
        ),
        (json!({"validations": [with_field(partly)]}), "validations[0] cannot be written"),
        (
            json!({"validations": [with_field(partly)], "placement": "Precheck"}),
            "it has a precheck",
        ),
        (
            json!({"validations": [with_field("now() > timestamp(0)")], "placement": "Precheck"}),
            "cannot be written",
        ),
        (
            json!({"validations": [with_field("namespaceObject != null")]}),
            "it reads namespaceObject",
        ),
        (json!({"validations": Value::from_iter(many)}), "too long"),
        (
            json!({"validations": [with_field(plain)], "lookups": [lookup("Cached")], "placement": "Precheck"}),
            "its lookup it is not a Snapshot",
        ),
    ] {
        let why = why_not_placed(on(&[creating("configmaps")], spec));
        assert!(why.contains(expected), "{why:?} lacks {expected:?}");
    }
}

#[test]
fn no_resource_gives_an_entry_the_name_of_a_fallback_entry() {
    let planned = plan(&[on(&[creating("cleanup")], json!({}))], Phase::Validate, &cluster());
    assert_eq!(planned[0].name, "resources.validate.doorward.dev");
}
