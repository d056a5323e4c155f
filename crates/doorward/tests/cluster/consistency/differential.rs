//! Generated objects go through each rule twice: in the handler alone, and behind its precheck.
//!
//! `DOORWARD_DIFFERENTIAL_SEED` chooses other objects.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{in_namespace, labelled, list, rule};
use doorward_testbed::{Client, ControlPlane, crds, eventually, seed};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::placement::generator::{self, Kind};
use crate::safety::tenant::{TenantCluster, policy_on};

const OBJECTS: usize = 12;
const PLACES: [&str; 2] = ["Webhook", "Precheck"];

const VARIABLES: [(&str, &str); 2] = [
    ("containers", "object.spec.containers + object.spec.?initContainers.orValue([])"),
    ("both", "object.spec.items + object.spec.?items.orValue(object.spec.name)"),
];

/// Each is a `forEach`, which may be empty, and an expression.
const POD_RULES: &[(&str, &str)] = &[
    ("object.spec.containers", "!item.image.endsWith(':latest')"),
    (
        "object.spec.containers",
        "item.?env.orValue([]).all(e, e.name != 'B' && !e.?value.orValue('').contains('secret'))",
    ),
    (
        "object.spec.containers",
        "item.?args.orValue([]).all(i, a, i == 0 || a.matches('^-[0-9]+$'))",
    ),
    ("object.spec.containers[0].ports", "item.containerPort - index > 79"),
    ("object.metadata.?labels.orValue({})", "index != 'b' && size(item) < 2"),
    (
        "object.metadata.annotations",
        "index.split('/').exists_one(part, part == 'note') || item == 'x'",
    ),
    ("['a', 'b']", "object.metadata.?labels[?item].optMap(it, it != '').orValue(true)"),
    ("variables.containers", "item.image == 'main:1' || sets.contains([item.name], ['c0'])"),
];

const WIDGET_RULES: &[(&str, &str)] = &[
    ("object.spec.items", "item != ''"),
    ("object.spec.items", "item.size * 2 <= 4 && object.spec.items[index] == item"),
    ("object.spec.?selector.orValue({})", "index.startsWith('a') && item == 'b'"),
    ("[object.spec.?size.orValue(1), 2]", "int(item) % 2 == 0 || 4 / item > 1"),
    ("", "cel.bind(name, string(object.spec.name), name == '1' || name.lowerAscii() == 'x')"),
    (
        "",
        "object.spec.?open.hasValue() ? object.spec.?open.value() : object.spec.items.exists(i, v, v == 'x')",
    ),
    (
        "",
        "isDouble(string(object.spec.name)) && double(string(object.spec.name)) < 2 || object.spec.open",
    ),
    ("variables.both", "item != 'x' || size(variables.both) > 2"),
    ("object.spec.open ? [] : [object.spec.items].flatten()", "item == 'x'"),
    ("", "lookups.things.get('data', object.spec.name).hasValue()"),
    ("", "!lookups.things.get(object.spec.name, 'x').hasValue()"),
    (
        "",
        "lookups.things.get('data', object.spec.name.lowerAscii()).value().spec.max >= object.spec.size",
    ),
    (
        "",
        "lookups.things.get('data', 'x').?spec.?tags.orValue([]).exists(tag, tag in object.spec.items)",
    ),
    ("", "lookups.things.by('max', object.spec.size).all(it, it.metadata.name != 'y')"),
    ("", "lookups.things.by('tag', object.spec.name) == []"),
    (
        "lookups.things.list('data')",
        "!has(item.spec.tags) || size(item.spec.tags) != object.spec.size",
    ),
    (
        "",
        "size(lookups.things.list('', {'a': object.metadata.labels.a}).filter(it, has(it.spec))) == 1",
    ),
    (
        "lookups.things.list()",
        "item.?spec.?ports.orValue([]).all(port, port.?number != object.spec.?size)",
    ),
    (
        "",
        "lookups.things.list().map(it, it.metadata.labels).exists(labels, labels == object.metadata.labels)",
    ),
    (
        "",
        "lookups.levels.get(string(object.spec.size)).optMap(it, it.spec.open).orValue(false) == object.spec.open",
    ),
];

/// Some lack fields, or have them with another type.
fn stored() -> Vec<Value> {
    let object = |kind: &str, namespace: Option<&str>, name: &str, label: &str, spec: Value| {
        let metadata = json!({"name": name, "namespace": namespace, "labels": {"a": label}});
        json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let thing = |name, label, spec| object("Thing", Some("data"), name, label, spec);
    vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "data"}}),
        thing(
            "x",
            "x",
            json!({"max": 1, "tags": ["x", "\"$0\n"], "ports": [{"number": 2, "name": "a"}], "hidden": 1}),
        ),
        thing("y", "", json!({"max": 2, "tags": [], "ports": []})),
        thing("z", "", json!({"max": "0", "tags": ["X", 1], "ports": [{"name": "b"}]})),
        thing("w", "w", json!({})),
        object("Level", None, "1", "", json!({"open": true})),
        object("Level", None, "2", "", json!({"open": "true"})),
    ]
}

fn policy(number: usize, kind: Kind, (for_each, expression): (&str, &str), place: &str) -> Value {
    let things = json!({
        "name": "things", "apiVersion": "example.com/v1", "kind": "Thing", "consistency": "Snapshot",
        "fields": ["spec.max", "spec.tags", "spec.ports.number"],
        "indexes": {"max": "[object.spec.max]", "tag": "object.spec.tags"},
    });
    let levels = json!({"name": "levels", "apiVersion": "example.com/v1", "kind": "Level", "consistency": "Snapshot", "fields": ["spec"]});
    let is_read = |it: &Value| {
        [for_each, expression]
            .concat()
            .contains(&format!("lookups.{}", it["name"].as_str().unwrap()))
    };
    let name = name(number, place);
    let mut spec = json!({
        "placement": place,
        "matchConstraints": {"namespaceSelector": in_namespace(&name)},
        "lookups": Vec::from_iter([things, levels].into_iter().filter(is_read)),
        "validations": [{"forEach": Some(for_each).filter(|it| !it.is_empty()), "expression": expression}],
    });
    let variables =
        VARIABLES.iter().filter(|(name, _)| for_each.contains(&format!("variables.{name}")));
    spec["variables"] =
        variables.map(|(name, it)| json!({"name": name, "expression": it})).collect();
    if number % 4 == 3 {
        spec["matchConditions"] =
            json!([{"name": "may-fail", "expression": "object.metadata.labels.a != 'y'"}]);
    }
    let (group, resource) =
        if kind == Kind::Pod { ("", "pods") } else { ("example.com", "widgets") };
    policy_on(&name, &[rule(group, resource, &["CREATE"])], spec)
}

fn name(number: usize, place: &str) -> String {
    format!("p{number}-{}", place.to_lowercase())
}

/// Valid pods at each limit on sizes and just past it, on which a precheck costs the API server the most.
fn large_pods() -> impl Iterator<Item = Value> {
    [(1025, 1, 1), (32, 256, 16), (33, 33, 256), (8, 32, 1025), (4, 128, 1024)].into_iter().map(|(containers, items, chars)| {
        let env = Vec::from_iter((0..items).map(|it| json!({"name": format!("A{it}"), "value": "x".repeat(chars)})));
        let args = vec![format!("-{}", "1".repeat(chars.max(2) - 1)); items.min(64)];
        let container = |it| json!({"name": format!("c{it}"), "image": "main:1", "env": env, "args": args});
        json!({"metadata": {"name": "large"}, "spec": {"containers": Vec::from_iter((0..containers).map(container))}})
    })
}

#[tokio::test]
async fn a_precheck_admits_only_what_the_handler_does_and_refuses_nothing() -> Result<()> {
    let rules = POD_RULES
        .iter()
        .map(|it| (Kind::Pod, *it))
        .chain(WIDGET_RULES.iter().map(|it| (Kind::Widget, *it)));
    let rules = Vec::from_iter(rules.enumerate());
    let plane = ControlPlane::start().await?;
    let admin = &Client::new(&plane)?;
    let kinds = [("Widget", "Namespaced"), ("Thing", "Namespaced"), ("Level", "Cluster")];
    plane
        .apply(&list(&kinds.map(|(kind, scope)| crds::schemaless("example.com/v1", kind, scope))))
        .await?;
    let stored = list(&stored());
    eventually("the objects to be stored", || plane.apply(&stored)).await?;
    let mut policies = Vec::new();
    for (&(number, (kind, rule)), place) in
        rules.iter().flat_map(|it| PLACES.map(|place| (it, place)))
    {
        admin
            .post("/api/v1/namespaces", &labelled(&name(number, place), "any"))
            .await?
            .admitted()?;
        policies.push(policy(number, kind, rule, place));
    }
    let cluster = TenantCluster::new(plane, &policies).await?;

    let (rng, mut codes, mut problems) =
        (&mut Rng::with_seed(seed()), BTreeMap::<u16, usize>::new(), Vec::new());
    let mut without_a_call = 0.0;
    for (number, (kind, rule)) in rules {
        let prechecked = name(number, "Precheck");
        admin.enforced(&[(&prechecked, "Precheck")]).await?;
        let mut objects = Vec::from_iter((0..OBJECTS).map(|_| generator::object(rng, kind, "o")));
        objects.extend(large_pods().filter(|_| (1..3).contains(&number)));
        for object in &objects {
            let (api, resource) =
                if kind == Kind::Pod { ("api", "pods") } else { ("apis/example.com", "widgets") };
            let send = async |place| {
                admin
                    .post(
                        &format!(
                            "/{api}/v1/namespaces/{}/{resource}?dryRun=All",
                            name(number, place)
                        ),
                        object,
                    )
                    .await
            };
            let (handler, precheck) = tokio::try_join!(send(PLACES[0]), send(PLACES[1]))?;
            *codes.entry(handler.code).or_default() += 1;
            if handler.code != precheck.code
                || !(precheck.is_admitted() || precheck.message().contains("denied the request"))
            {
                let (ours, theirs) = (precheck.message(), handler.message());
                problems.push(format!(
                    "{rule:?} on {:.400}: {} {ours:.300}, and not {} {theirs:.300}",
                    object.to_string(),
                    precheck.code,
                    handler.code
                ));
            }
        }
        let calls = async |place| {
            cluster
                .doorward
                .metric("doorward_decisions_total", &[&format!("{:?}", name(number, place))])
                .await
        };
        without_a_call += calls(PLACES[0]).await? - calls(PLACES[1]).await?;
    }
    println!("the handler answered {codes:?}; behind a precheck, {without_a_call} made no call");
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    ensure!(
        [201, 422, 500].iter().all(|it| codes.contains_key(it))
            && without_a_call > codes[&201] as f64 / 2.0
    );
    Ok(())
}
