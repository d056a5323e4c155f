//! No error quotes a value of a Secret or of a looked-up object.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_cel::{Dialect, Global, Program, Scope, signatures};
use doorward_testbed::fixtures::{apply_configuration, json_patch, kubernetes_policy, list, rule};
use doorward_testbed::{Answer, AuditLog, Client, ControlPlane, POLICIES};
use serde_json::{Value, json};

use super::tenant::{SHOP, TenantCluster, policy_on};
use crate::DOORWARD;

const TEXT: &str = "HUNTER2%zz(";
const NUMBER: &str = "73519264";

fn has_marker(text: &str) -> bool {
    text.to_uppercase().contains("HUNTER2") || text.replace([',', '.'], "").contains(NUMBER)
}

fn secret(name: &str) -> Value {
    let data =
        json!({"text": BASE64_STANDARD.encode(TEXT), "number": BASE64_STANDARD.encode(NUMBER)});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "default"}, "data": data})
}

/// An argument of a type that holds the marker. `T` is the text, and `N` the number.
fn argument(kind: &str) -> &'static str {
    match kind.split('<').next().unwrap() {
        "int" => "N",
        "uint" => "uint(N)",
        "double" => "double(N) * 1e300",
        "bytes" => "bytes(T) + b'\\xff'",
        "list" if kind.contains("int") => "[N, 9223372036854775807]",
        "list" => "[dyn(T), dyn(N)]",
        "map" => "{T: N}",
        "timestamp" => "timestamp(N)",
        "duration" => "duration(string(N) + 's')",
        "Quantity" => "quantity(string(N) + 'Ei')",
        "Semver" => "semver(string(N) + '.0.0')",
        "IP" => "ip('10.0.0.1')",
        "CIDR" => "cidr('10.0.0.0/8')",
        "LabelSelector" => "labelSelector('a')",
        _ => "T",
    }
}

/// Each function, with arguments of the right types and of wrong ones.
fn calls() -> Vec<String> {
    let calls_of = |signature: &str| {
        let (head, rest) = signature.split_once('(').unwrap();
        let written =
            rest.split_once(')').unwrap().0.replace("A,B", "").replace("string,string", "");
        let (receiver, name) =
            head.rsplit_once('.').map_or((None, head), |(it, name)| (Some(it), name));
        [None, Some("{T: [N]}")].map(|wrong| {
            let value = |kind: &str| format!("dyn({})", wrong.unwrap_or(argument(kind)));
            let arguments: Vec<_> =
                written.split(", ").filter(|it| !it.is_empty()).map(value).collect();
            let receiver = receiver.map(|it| format!("{}.", value(it))).unwrap_or_default();
            format!("{receiver}{}({})", name.replace("::", "."), arguments.join(", "))
        })
    };
    signatures(Dialect::Doorward).filter(|it| !it.starts_with('-')).flat_map(calls_of).collect()
}

/// The operators, macros and literals.
fn forms() -> Vec<String> {
    let binary = ["+", "-", "*", "/", "%", "<", "<=", ">", ">=", "in", "&&", "||"];
    let mixed = binary.map(|operator| format!("dyn(T) {operator} dyn(N)"));
    let others = [
        "-dyn(T)",
        "!dyn(T)",
        "dyn(T) ? 1 : 2",
        "N / 0",
        "N % 0",
        "N * N * N",
        "{'a': 1}[T]",
        "{1: 1}[N]",
        "[1][N]",
        "dyn([1])[T]",
        "dyn(T).field",
        "has(dyn(T).field)",
        "dyn(T).?field",
        "{T: 1, T: 2}",
        "{dyn([T]): 1}",
        "[?dyn(T)]",
        "{?'a': dyn(T)}",
        "dyn(T).all(x, x)",
        "[T].all(x, dyn(x))",
        "[T].exists_one(x, dyn(x))",
        "[T].filter(x, dyn(x))",
        "dyn(N).map(x, x)",
        "{'a': 1, 'b': 2}.transformMapEntry(k, v, {T: v})",
        "[T, T].sortBy(x, dyn({x: 1}))",
        "dyn(T).optMap(x, x)",
        "dyn(T).orValue(1)",
        "T.follow(x, dyn([x]))",
        "cel.bind(x, T, url(x))",
        "'%d'.format([dyn(T)])",
        "('%' + T).format([1])",
        "T.matches(T)",
        "timestamp(1).getHours(T)",
        "[dyn(T), dyn(N)].sort()",
        "variables.broken",
    ];
    mixed.into_iter().chain(others.map(str::to_owned)).collect()
}

fn with_markers(expression: &str) -> String {
    let is_word = |character: char| character.is_ascii_alphanumeric();
    let replace = |piece: &str| match (piece.trim_end_matches(|it| !is_word(it)), piece.get(1..)) {
        ("T", Some(rest)) => format!("variables.text{rest}"),
        ("N", Some(rest)) => format!("variables.number{rest}"),
        _ => piece.to_owned(),
    };
    expression.split_inclusive(|it| !is_word(it)).map(replace).collect()
}

/// The expressions that compile. The checker refuses a few calls on any `dyn`.
fn expressions() -> Vec<String> {
    let scope =
        Scope { dialect: Dialect::Doorward, globals: &[Global::Object], ..Scope::default() };
    let compiles = |expression: &String| {
        Program::compile(&expression.replace("variables.", "object."), &scope).is_ok()
    };
    let all = calls().into_iter().chain(forms()).map(|it| with_markers(&it));
    let mut all: Vec<_> =
        doorward_cel::with_compiler_stack(|| all.filter(compiles).collect()).unwrap();
    all.sort();
    all.dedup();
    all
}

const MUTATIONS: [&str; 9] = [
    "[JSONPatch{op: T, path: '/a'}]",
    "[JSONPatch{op: 'add', path: T, value: 1}]",
    "[JSONPatch{op: 'add', path: '/' + T + '/a', value: 1}]",
    "[JSONPatch{op: 'add', path: '/' + T, value: 1}]",
    "[JSONPatch{op: 'add', path: '/metadata/labels', value: {T: T}}]",
    "[JSONPatch{op: 'add', path: '/data', value: {T: N}}]",
    "Object{data: {T: N}}",
    "Object{metadata: Object.metadata{finalizers: [T, T]}}",
    "Object{metadata: {T: T}}",
];

fn variables(secret: &str) -> Value {
    json!([
        {"name": "text", "expression": format!("string(base64.decode({secret}.data.text))")},
        {"name": "number", "expression": format!("int(string(base64.decode({secret}.data.number)))")},
        {"name": "broken", "expression": "url(variables.text)"},
    ])
}

fn policies(expressions: &[String]) -> Vec<Value> {
    let validations: Vec<_> = (expressions.iter().enumerate())
        .map(|(number, it)| json!({"expression": format!("request.name != 'case-{number}' || [{it}].size() == 1")}))
        .collect();
    let mutation = |(number, source): (usize, &&str)| {
        let (make, nothing): (fn(&str) -> Value, _) = if source.starts_with('[') {
            (json_patch, "[]")
        } else {
            (apply_configuration, "Object{}")
        };
        make(&format!("request.name == 'mutation-{number}' ? {} : {nothing}", with_markers(source)))
    };
    let mutations: Vec<_> = MUTATIONS.iter().enumerate().map(mutation).collect();
    let lookups = json!([
        {"name": "secrets", "apiVersion": "v1", "kind": "Secret", "fields": ["data"]},
        {"name": "missing", "apiVersion": "example.com/v1", "kind": "Missing"},
    ]);
    let looked_up = variables("lookups.secrets.get('default', 'db').value()");
    let mut by_name = validations.clone();
    by_name.push(json!({"expression": "request.name != 'lookup' || lookups.missing.get(variables.text.substring(0, 7), string(variables.number)).hasValue()"}));
    let [config_maps, secrets] =
        ["configmaps", "secrets"].map(|resource| [rule("", resource, &["CREATE"])]);
    let asked = |name: &str, expression: &str| json!([{"expression": format!("request.name != '{name}' || {expression}")}]);
    let accounts = [rule("", "serviceaccounts", &["CREATE"])];
    let spec = json!({
        "paramKind": {"apiVersion": "v1", "kind": "Secret"}, "matchConstraints": {"resourceRules": accounts},
        "validations": asked("params", "object.metadata[params.metadata.annotations.text] == ''"),
    });
    let param_ref =
        json!({"namespace": "default", "name": "db", "parameterNotFoundAction": "Deny"});
    let [with_params, binding] = kubernetes_policy("params", spec, param_ref);
    vec![
        policy_on(
            "looks-up",
            &config_maps,
            json!({"lookups": lookups, "variables": looked_up, "validations": by_name, "mutations": mutations}),
        ),
        policy_on(
            "reviews",
            &secrets,
            json!({"validationActions": ["Warn", "Audit"], "failurePolicy": "Ignore", "variables": variables("object"), "validations": validations, "mutations": mutations}),
        ),
        // The API server could run these three, and would quote the value.
        policy_on(
            "portable",
            &secrets,
            json!({"validations": asked("portable", "isURL(string(url(object.metadata.annotations.text).getHost()))")}),
        ),
        policy_on(
            "condition",
            &secrets,
            json!({"matchConditions": [{"name": "a", "expression": "request.name == 'condition' && ip(object.metadata.annotations.text).family() == 4"}], "validations": [{"expression": "true"}]}),
        ),
        policy_on(
            "namespace",
            &accounts,
            json!({"validations": asked("namespace", "ip(namespaceObject.metadata.annotations.text).family() == 4")}),
        ),
        with_params,
        binding,
    ]
}

fn annotated(mut object: Value) -> Value {
    object["metadata"]["annotations"] = json!({"text": TEXT});
    object
}

fn is_faulted(answer: &Answer) -> bool {
    !answer.is_admitted() || !answer.warnings.is_empty()
}

#[tokio::test]
async fn no_error_quotes_a_secret() -> Result<()> {
    let (audit, builder) = AuditLog::attach(ControlPlane::builder())?;
    let plane = builder.start().await?;
    Client::new(&plane)?
        .post("/api/v1/namespaces/default/secrets", &annotated(secret("db")))
        .await?
        .admitted()?;
    let expressions = expressions();
    let policies = policies(&expressions);
    let cluster = &TenantCluster::new(plane, &policies).await?;
    cluster.admin.patch("/api/v1/namespaces/shop", &annotated(json!({}))).await?.admitted()?;

    let numbered =
        |prefix: &'static str, count| (0..count).map(move |number| format!("{prefix}-{number}"));
    let names: Vec<_> =
        numbered("case", expressions.len()).chain(numbered("mutation", MUTATIONS.len())).collect();
    let both = names.iter().flat_map(|name| [("configmaps", &**name), ("secrets", name)]);
    let singles = [
        ("configmaps", "lookup"),
        ("secrets", "portable"),
        ("secrets", "condition"),
        ("serviceaccounts", "namespace"),
        ("serviceaccounts", "params"),
    ];
    let (mut said, mut passed) = (Vec::new(), Vec::new());
    for (resource, name) in both.chain(singles) {
        let mut object = json!({"metadata": {"name": name}});
        if resource == "secrets" {
            object = annotated(json!({"metadata": {"name": name}, "data": secret("")["data"]}));
        }
        let answer = cluster.tenant.try_create(SHOP, resource, &object).await?;
        passed.extend((!is_faulted(&answer)).then_some(name));
        said.extend(
            (!answer.is_admitted())
                .then(|| answer.body.to_string())
                .into_iter()
                .chain(answer.warnings),
        );
    }
    let annotations = audit.annotations()?;
    ensure!(json!(annotations).to_string().contains("failed-open"));
    said.extend(annotations.iter().map(Value::to_string));
    let statuses = cluster.admin.get(POLICIES).await?.to_string();
    for text in [
        statuses,
        cluster.metrics().await?,
        cluster.doorward.process.logs(),
        cluster.plane.api_server_logs(),
    ] {
        said.extend(text.lines().map(str::to_owned));
    }
    let faults = 2 * names.len() + singles.len() - passed.len();
    let leaks: Vec<_> = said.iter().filter(|line| has_marker(line)).collect();
    println!("{} expressions, {faults} faults, {} leaks", expressions.len(), leaks.len());
    ensure!(leaks.is_empty(), "{} leaks, such as {:#?}", leaks.len(), &leaks[..leaks.len().min(5)]);
    // Many functions cannot fail on arguments of the right types, but nearly all do on wrong ones.
    ensure!(faults > expressions.len(), "only {faults} faults");
    ensure!(passed.iter().all(|name| name.starts_with("case-")), "{passed:?}");
    values_are_shown_offline(cluster, &policies[0], &names).await
}

/// This also shows that the expressions fail on the marker itself.
async fn values_are_shown_offline(
    cluster: &TenantCluster,
    policy: &Value,
    names: &[String],
) -> Result<()> {
    let file = cluster.plane.dir().join("offline.json");
    std::fs::write(&file, list(&[policy.clone(), secret("db")]))?;
    let config_map = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": SHOP}});
    let mut check = std::process::Command::new(DOORWARD);
    check.args(["check", "-ojson", "-", "--policies"]).arg(file);
    let output =
        doorward_testbed::run(check, &list(&names.iter().map(config_map).collect::<Vec<_>>()))
            .await?;
    let shown = output.stdout.lines().filter(|line| has_marker(line)).count();
    ensure!(shown >= 40, "{shown} errors show the marker: {}", output.stderr);
    Ok(())
}
