//! Many policies that each have a selector of their own.

use doorward_core::spec::{FailurePolicy, LabelSelector, ResourceRule, ValidationAction};
use doorward_core::{Operation, Resource};
use doorward_plan::MAX_PATH_BYTES;
use doorward_testbed::fixtures::for_tenants;

use super::*;

fn of_tenants(tenants: &[&str], rule: Value, mut spec: Value) -> Value {
    spec["matchConstraints"] = for_tenants(tenants.iter().copied());
    spec["matchConstraints"]["resourceRules"] = json!([rule]);
    spec["validations"] = forbidding("a");
    spec
}

fn mutating() -> Value {
    json!({"mutations": [json_patch("[]")]})
}

/// The API server's side of matching, for a write with these labels.
struct Write {
    resource: &'static str,
    namespace: Vec<(&'static str, String)>,
    objects: [Vec<(&'static str, String)>; 2],
}

impl Write {
    fn in_namespace(namespace: &[(&'static str, &str)]) -> Self {
        let namespace = namespace.iter().map(|&(key, value)| (key, value.to_owned())).collect();
        Self { resource: "pods", namespace, objects: Default::default() }
    }

    fn is_namespaced(&self) -> bool {
        self.resource != "persistentvolumes"
    }

    fn matches(&self, rules: &[ResourceRule], [namespaces, objects]: &[LabelSelector; 2]) -> bool {
        let resource = Resource { group: "", version: "v1", resource: self.resource };
        rules.iter().any(|it| it.covers(Operation::Update, resource, "", self.is_namespaced()))
            && (!self.is_namespaced() || selects(namespaces, &self.namespace))
            && self.objects.iter().any(|labels| selects(objects, labels))
    }

    fn calls<'e>(&self, entries: &'e [Entry]) -> Vec<&'e Entry> {
        entries.iter().filter(|it| self.matches(&it.rules, &it.selectors())).collect()
    }

    /// How the policy is to fail, if it applies.
    fn applies(&self, it: &ActivePolicy, phase: Phase) -> Option<FailurePolicy> {
        let constraints = &it.policy.constraints;
        let selectors = [&constraints.namespace_selector, &constraints.object_selector];
        self.matches(&constraints.resource_rules, &selectors.map(Clone::clone)).then_some(())?;
        let mut overrides = it.binding.overrides.iter().filter(|_| self.is_namespaced());
        let first = overrides.find(|it| selects(&it.namespace_selector, &self.namespace));
        let actions = first.map_or(&it.binding.actions, |it| &it.validation_actions);
        let enforces = phase == Phase::Mutate || actions.contains(&ValidationAction::Deny);
        Some(if enforces { it.policy.failure_policy } else { FailurePolicy::Ignore })
    }
}

fn selects(selector: &LabelSelector, labels: &[(&str, String)]) -> bool {
    selector.matches(|key| Some(&*labels.iter().find(|it| it.0 == key)?.1))
}

fn updating(resource: &str) -> Value {
    rule("", resource, &["UPDATE"])
}

const KEYS: [&str; 3] = ["tenant", "team", "stage"];

/// `variety` is how often, in 100, a policy differs from the usual tenant's in each way.
fn random_policy(random: &mut fastrand::Rng, variety: u8, values: usize) -> Value {
    let mut differs = || random.u8(..100) < variety;
    let [resource, key, operator, second, none, object, open, warns, again] =
        [(); 9].map(|()| differs());
    let mut term = |other_key: bool, other_operator: bool| {
        let key = KEYS[if other_key { random.usize(1..3) } else { 0 }];
        let values =
            Vec::from_iter((0..random.usize(1..3)).map(|_| format!("v{}", random.usize(..values))));
        json!({"key": key, "operator": if other_operator { "NotIn" } else { "In" }, "values": values})
    };
    let mut terms = Vec::from_iter((!none).then(|| term(key, operator)));
    terms.extend(second.then(|| term(true, false)));
    let overrides = warns.then(|| json!({"namespaceSelector": {"matchExpressions": [term(key, false)]}, "validationActions": ["Warn"]}));
    let resource = ["pods", "secrets", "persistentvolumes", "*"]
        [if resource { random.usize(1..4) } else { 0 }];
    let selector = if object { "objectSelector" } else { "namespaceSelector" };
    json!({
        "matchConstraints": {"resourceRules": [updating(resource)], selector: {"matchExpressions": terms}},
        "failurePolicy": if open { "Ignore" } else { "Fail" },
        "validationActionOverrides": Vec::from_iter(overrides),
        "reinvocationPolicy": if again { "IfNeeded" } else { "Never" },
        "validations": forbidding("a"), "mutations": [json_patch("[]")],
    })
}

#[test]
fn a_write_is_sent_to_each_policy_that_matches_it_once_and_in_order_and_is_never_sent_in_vain() {
    let (random, mut merged, mut disjoint) = (&mut fastrand::Rng::with_seed(19), 0, 0);
    for round in 0..40 {
        let (variety, values) = ([1, 3, 10, 30][round % 4], [12, 200][round / 4 % 2]);
        let policies =
            load(&Vec::from_iter((0..50).map(|_| random_policy(random, variety, values))));
        let labels = |random: &mut fastrand::Rng| {
            let value =
                |key| (random.u8(..4) > 0).then(|| (key, format!("v{}", random.usize(..values))));
            Vec::from_iter(KEYS.into_iter().filter_map(value))
        };
        for phase in Phase::ALL {
            let planned = entries(policies.iter().flat_map(|it| it.phases()), phase, &cluster());
            merged += usize::from(planned.len() < 25);
            let members = planned.iter().map(|it| it.route.members.len()).sum::<usize>();
            disjoint += usize::from(variety == 1 && members > 50);
            for _ in 0..200 {
                let resource = ["pods", "pods", "secrets", "persistentvolumes"][random.usize(..4)];
                let write = Write {
                    resource,
                    namespace: labels(random),
                    objects: [labels(random), labels(random)],
                };
                let applying = policies
                    .iter()
                    .filter_map(|it| Some((&it.policy.name, write.applies(it, phase)?)));
                let (wanted, mut run) = (Vec::from_iter(applying), Vec::new());
                for Entry { route, name, .. } in
                    write.calls(&planned).into_iter().filter(|it| !it.route.only_unnamed)
                {
                    let own = wanted
                        .iter()
                        .filter(|it| route.members.iter().any(|member| member.id.name == *it.0));
                    let own = Vec::from_iter(own.map(|it| (it.0, route.failure_policy)));
                    assert!(!own.is_empty(), "round {round}: {name} is called in vain");
                    let is_reinvoked = |it: &&std::sync::Arc<ActivePolicy>| {
                        phase == Phase::Mutate
                            && format!("{:?}", it.policy.reinvocation_policy) == "IfNeeded"
                    };
                    let mut reinvoked = policies.iter().filter(is_reinvoked);
                    assert!(
                        own.len() == 1
                            || reinvoked.all(|it| own.iter().all(|own| *own.0 != it.policy.name))
                    );
                    run.extend(own);
                }
                if phase == Phase::Validate {
                    run.sort_by_key(|it| it.0);
                }
                assert_eq!(run, wanted, "round {round}, {phase:?}");
            }
        }
    }
    assert!(
        merged > 30 && disjoint > 3,
        "only {merged} plans were merged, and {disjoint} made disjoint"
    );
}

#[test]
fn ten_of_many_policies_that_match_a_write_cost_one_call_in_each_phase() {
    let tenant = |number: usize| {
        let own = format!("t{number}");
        let tenants = [&*own].into_iter().chain(number.is_multiple_of(100).then_some("shared"));
        of_tenants(&Vec::from_iter(tenants), updating("pods"), mutating())
    };
    let policies = load(&Vec::from_iter((0..1000).map(tenant)));
    for phase in Phase::ALL {
        let planned = entries(policies.iter().flat_map(|it| it.phases()), phase, &cluster());
        assert!(planned.len() < 8, "{} entries", planned.len());
        assert!(planned.iter().all(|it| it.route.to_string().len() <= MAX_PATH_BYTES));
        let calls = |tenant| Write::in_namespace(&[("tenant", tenant)]).calls(&planned).len();
        assert_eq!([calls("shared"), calls("t999"), calls("nobody")], [1, 1, 0]);
    }
}

#[test]
fn policies_for_everybody_and_for_other_labels_share_the_call_of_a_tenant() {
    let mut specs = Vec::from_iter(
        (0..400).map(|it| of_tenants(&[&format!("t{it}")], updating("pods"), json!({}))),
    );
    let mut gold = on(&[updating("pods")], json!({}));
    gold["matchConstraints"]["namespaceSelector"] = json!({"matchLabels": {"tier": "gold"}});
    specs.extend([gold, on(&[updating("pods")], json!({}))]);
    let planned = plan(&specs, Phase::Validate, &cluster());
    let (tenant, gold) = (("tenant", "t7"), ("tier", "gold"));
    for labels in [&[tenant, gold][..], &[tenant], &[gold], &[]] {
        assert_eq!(Write::in_namespace(labels).calls(&planned).len(), 1, "{labels:?}");
    }
}

#[test]
fn tenants_with_different_conditions_stay_apart_so_that_no_exempt_caller_waits() {
    let tenant = |number: usize| {
        let condition = json!({"name": "others", "expression": format!("request.namespace != 'n{}'", number % 2)});
        of_tenants(
            &[&format!("t{number}")],
            updating("pods"),
            json!({"matchConditions": [condition]}),
        )
    };
    let planned = plan(&Vec::from_iter((0..40).map(tenant)), Phase::Validate, &cluster());
    assert_eq!(planned.len(), 2);
    for (entry, exempt) in planned.iter().zip(["n0", "n1"]) {
        assert!(entry.conditions.last().unwrap().expression.contains(exempt));
        assert_eq!(entry.route.members.len(), 20);
    }
}

#[test]
fn auto_leaves_the_policies_of_many_tenants_in_the_webhook_but_for_those_that_are_placed() {
    let placed = |count: usize, operation: &str| {
        let rule = rule("example.com", "widgets", &[operation]);
        let tenants =
            (0..count).map(|it| of_tenants(&[&format!("t{it}")], rule.clone(), json!({})));
        let policies = load(&Vec::from_iter(
            [on(std::slice::from_ref(&rule), json!({}))].into_iter().chain(tenants),
        ));
        let phases = Vec::from_iter(policies.iter().flat_map(|it| it.phases()));
        let located = locations(&phases, &cluster(), |it| &*it.member.id.name == "p7");
        let placed =
            phases.iter().zip(located).filter(|(_, it)| matches!(it, Location::ApiServer(_)));
        Vec::from_iter(placed.map(|(it, _)| it.member.id.name.to_string()))
    };
    assert_eq!(placed(200, "CREATE").len(), 201);
    assert_eq!(placed(201, "CREATE"), ["p0", "p7"]);
    assert_eq!(placed(201, "UPDATE"), ["p0"], "its cleanups would take an entry");
}
