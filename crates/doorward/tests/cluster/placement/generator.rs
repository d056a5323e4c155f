//! Random policies, and awkward objects for them.

use doorward_testbed::fixtures::{apply_configuration, json_patch};
use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pod,
    /// A custom resource without a schema, so that any field can have any type.
    Widget,
}

/// Many of these fail on some objects, and some pass the cost limit.
const TESTS: &[&str] = &[
    "has(object.metadata.labels) && 'a' in object.metadata.labels",
    "object.metadata.labels.a == 'x'",
    "object.metadata.?labels[?'b'].orValue('') in params.values",
    "object.metadata.annotations['a.b/note'].startsWith('x')",
    "object.metadata.?annotations.orValue({}).all(k, k.matches('^a'))",
    "request.userInfo.username != params.user",
    "request.operation == 'CREATE' || object.spec == oldObject.spec",
    "has(oldObject.metadata.labels)",
    "object.metadata.name.endsWith('1')",
    "'a.b/0' in object.metadata.finalizers",
    "size(object.metadata.?finalizers.orValue([])) > 1",
    "has(object.metadata.ownerReferences)",
    "object.metadata.finalizers.all(a, object.metadata.finalizers.exists(b, a == b))",
];

const POD_TESTS: &[&str] = &[
    "object.spec.containers.all(c, !c.image.endsWith(':latest'))",
    "object.spec.containers.exists(c, c.env.exists(e, e.name == 'A'))",
    "object.spec.containers[0].ports[1].containerPort > 80",
    "size(object.spec.containers.filter(c, has(c.args))) == 0",
    "object.spec.containers.all(c, c.?args.orValue([]).all(a, a.contains('-')))",
    "object.spec.containers.all(c, quantity(c.resources.limits.cpu).isLessThan(quantity('1')))",
    "object.spec.hostNetwork",
    "object.spec.?hostname.orValue('') + '.' + request.operation != 'h.CREATE'",
];

const WIDGET_TESTS: &[&str] = &[
    "object.spec.size <= params.size",
    "has(object.spec.selector)",
    "!has(object.spec.size) || object.spec.size > 0",
    "object.?spec.name.orValue('').lowerAscii() == 'x'",
    "'x' in object.spec.items",
    "object.spec.items.all(i, i != '')",
    "object.spec.items.map(i, i.size).exists(s, s == 1)",
    "object.spec.?open.orValue(false)",
    "object.?spec.size == oldObject.?spec.size",
    "size(object.spec.name) < 2",
];

const PATCHES: &[&str] = &[
    "[JSONPatch{op: 'add', path: '/spec/hostname', value: 'set'}]",
    "[JSONPatch{op: 'add', path: '/metadata/labels/new', value: 'set'}]",
    "[JSONPatch{op: 'replace', path: '/spec/hostname', value: 'set'}]",
    "has(object.metadata.labels) ? [JSONPatch{op: 'add', path: '/metadata/labels/c', value: 'd'}] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {'c': 'd'}}]",
    "[JSONPatch{op: 'add', path: '/spec/imagePullSecrets', value: [{'name': 'registry'}]}]",
    "[JSONPatch{op: 'add', path: '/spec/containers/0/tty', value: true}]",
    "[JSONPatch{op: 'add', path: '/spec/activeDeadlineSeconds', value: 3000000000 / 2}]",
    "[JSONPatch{op: 'add', path: '/spec/imagePullSecrets', value: [Object.spec.imagePullSecrets{name: 'registry'}]}]",
];

const CONFIGURATIONS: &[&str] = &[
    "Object{metadata: Object.metadata{labels: {'a': 'set', 'a.b/c': ''}}}",
    "Object{metadata: {'annotations': {'by': request.userInfo.username}}}",
    "Object{spec: Object.spec{securityContext: Object.spec.securityContext{runAsUser: 0}, hostNetwork: false}}",
    "Object{spec: Object.spec{os: Object.spec.os{name: 'linux'}}}",
    "Object{spec: Object.spec{nodeSelector: {'a': 'b'}}}",
    "Object{spec: Object.spec{containers: [Object.spec.containers{name: 'main', tty: true}]}}",
];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    rng.choice(choices).unwrap().clone()
}

fn test(rng: &mut Rng, kind: Kind, depth: u8) -> String {
    let own = if kind == Kind::Pod { POD_TESTS } else { WIDGET_TESTS };
    let form = if depth == 0 { rng.u8(..2) } else { rng.u8(..7) };
    if form < 2 {
        return pick(rng, [TESTS, own][usize::from(form)]).to_owned();
    }
    let [a, b, c] = [(); 3].map(|()| test(rng, kind, depth - 1));
    match form {
        2 => format!("!({a})"),
        3 => format!("({a}) && ({b})"),
        4 | 5 => format!("({a}) || ({b})"),
        _ => format!("({a}) ? ({b}) : ({c})"),
    }
}

/// The parts of a policy's spec that do not say what it matches or where it runs.
pub fn spec(rng: &mut Rng, number: usize) -> (Kind, Value) {
    let mutations: Vec<_> = (PATCHES.iter().copied().map(json_patch))
        .chain(CONFIGURATIONS.iter().copied().map(apply_configuration))
        .collect();
    let mutation = mutations.get(number);
    let kind = if mutation.is_some() || rng.bool() { Kind::Pod } else { Kind::Widget };
    let mut spec = json!({
        "params": {"values": ["", "x"], "user": "tenant", "size": 1},
        "failurePolicy": pick(rng, &["Fail", "Fail", "Ignore"]),
    });
    let has_condition = mutation.is_none() && rng.u8(..3) > 0;
    if has_condition {
        spec["matchConditions"] = json!([{"name": "it", "expression": test(rng, kind, 2)}]);
    }
    match mutation {
        Some(mutation) => spec["mutations"] = json!([mutation]),
        None if has_condition && rng.bool() => {
            spec["validations"] = json!([{"expression": "false"}])
        }
        None => {
            spec["variables"] = json!([{"name": "it", "expression": test(rng, kind, 1)}]);
            let others = (0..rng.u8(..3)).map(|_| test(rng, kind, 0));
            let all = ["variables.it".to_owned()].into_iter().chain(others);
            spec["validations"] = all.map(|it| json!({"expression": it})).collect();
        }
    }
    (kind, spec)
}

/// Gives each key one of its values, or leaves it out.
fn some_of(rng: &mut Rng, choices: &Value) -> Value {
    let choices = choices.as_object().unwrap().iter();
    let chosen = choices.filter_map(|(key, values)| {
        let values = values.as_array().unwrap();
        Some((key.clone(), values.get(rng.usize(..=values.len()))?.clone()))
    });
    Value::Object(chosen.collect())
}

pub fn object(rng: &mut Rng, kind: Kind, name: &str) -> Value {
    // The quadratic test passes the cost limit between 500 and 700 finalizers.
    let size = if rng.u8(..8) == 0 { pick(rng, &[33, 129, 500, 700, 1025, 2001]) } else { 3 };
    let many = |prefix: &str| Vec::from_iter((0..size).map(|number| format!("{prefix}{number}")));
    let notes: Value = many("a").into_iter().map(|key| (key, "x")).collect();
    let owner = |uid| json!({"apiVersion": "v1", "kind": "Node", "name": "n", "uid": uid});
    let mut metadata = some_of(
        rng,
        &json!({
            "labels": [{"a": "x"}, {"a": "", "b": "y"}, {}, null],
            "annotations": [{"a.b/note": "x".repeat(size * 5)}, {"b": ""}, notes],
            "finalizers": [many("a.b/"), many("a.b/"), ["a.b/0", "a.b/0", "a.b/1"], ["a.b/1"]],
            "ownerReferences": [[owner("1")], [owner("1"), owner("2")]],
        }),
    );
    metadata["name"] = name.into();
    if kind == Kind::Widget {
        let spec = some_of(
            rng,
            &json!({
                "size": [0, 1, 2, 1.5, "1", null],
                "name": ["X", "", "x".repeat(size * 5), 1, ["x"]],
                "items": [["x"], [], [""], [{"size": 1}, {"size": 2}], many("x"), {"x": 1}, "x", null],
                "open": [true, false, "true"],
                "selector": [{}, {"a": "b"}],
            }),
        );
        let spec =
            if rng.u8(..6) == 0 { pick(rng, &[json!(null), json!([]), json!("x")]) } else { spec };
        return json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec});
    }
    let mut container = some_of(
        rng,
        &json!({
            "env": [[{"name": "A"}, {"name": "A", "value": "2"}], [{"name": "B"}]],
            "ports": [[{"containerPort": 81, "name": "a"}, {"containerPort": 81, "name": "b"}], [{"containerPort": 80}]],
            "args": [many("-"), ["a"], null],
            "resources": [{"limits": {"cpu": "500m"}}, {"limits": {"cpu": 2}}],
        }),
    );
    container["name"] = "main".into();
    container["image"] = pick(rng, &["main:1", "main:latest"]).into();
    let mut spec = some_of(
        rng,
        &json!({"hostname": ["h", ""], "nodeSelector": [{"c": "d"}], "securityContext": [{"runAsUser": 1}, null]}),
    );
    spec["containers"] = json!([container]);
    json!({"metadata": metadata, "spec": spec})
}

/// A merge patch that is a cleanup of `object`, or nearly one.
pub fn update(rng: &mut Rng, kind: Kind, object: &Value) -> Value {
    let mut patch = json!({"metadata": {}});
    for list in ["finalizers", "ownerReferences"] {
        let mut items = object["metadata"][list].as_array().cloned().unwrap_or_default();
        match rng.u8(..4) {
            0 => items.clear(),
            1 if !items.is_empty() => drop(items.remove(0)),
            2 => drop(items.pop()),
            _ => {}
        }
        patch["metadata"][list] = items.into();
    }
    match rng.u8(..6) {
        0 => patch["metadata"]["labels"] = json!({"a": "changed"}),
        1..=3 if kind == Kind::Widget => {
            patch["spec"] = pick(
                rng,
                &[
                    json!({"selector": {}}),
                    json!({"selector": null}),
                    json!({"extra": {"open": false}}),
                    json!({"size": 0}),
                    json!({"size": 2}),
                    json!({"items": null}),
                    json!({"name": ""}),
                ],
            );
        }
        _ => {}
    }
    patch
}
