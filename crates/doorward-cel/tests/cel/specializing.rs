//! Folding `params` into a compiled program changes neither its result nor its cost.

use std::sync::Arc;

use doorward_cel::{Scope, Variable};
use doorward_json::Document;
use serde_json::{Value, json};

use crate::support::{World, compile, doorward, variables};

fn params() -> Value {
    json!({"max": 5, "none": [], "tags": ["a*", "b"], "on": true, "deep": {"ratio": 2.0, "a": "b"}})
}

/// A world that has `params`, one that has lost them, and the document to fold.
fn worlds() -> (World, World, Arc<Document>) {
    let object = json!({"tags": ["b", "c"], "size": 3, "name": "a"});
    (
        World::new(&json!({"object": object, "params": params()})),
        World::new(&json!({"object": object})),
        Arc::new(Document::from_value(&params()).unwrap()),
    )
}

#[test]
fn every_form_of_expression_survives() {
    let (with, without, params) = worlds();
    for source in [
        "object.size < params.max && !has(params.min)",
        "params.on || object.missing",
        "!params.on || params.missing || object.size == 3",
        "params.on ? object.name : params.missing",
        "has(params.missing) ? params.missing : []",
        "params.deep.ratio / 4.0",
        "params.deep[object.name] + params.tags[object.size]",
        "params.?deep.?missing.orValue(object.name)",
        "params.?max.optMap(max, max + object.size).value()",
        "[params.max, ?params.?missing, object.size]",
        "{object.name: params.tags, params.deep.a: {'x': params.max}}",
        "params.tags.filter(tag, tag.endsWith('*')).map(tag, tag.replace('*', ''))",
        "object.tags.filter(tag, params.tags.exists(other, other == tag))",
        "object.tags.all(tag, params.none.all(other, other == tag))",
        "params.tags.map(tag, params.tags.map(other, tag + other + object.name))",
        "params.deep.transformMap(key, value, key != object.name, [key, params.max])",
        "cel.bind(size, object.size, cel.bind(max, params.max, max - size))",
        "object.name.follow(name, params.deep[?name])",
        "lookups.things.get(params.deep.a).value().size",
        "lookups.things.get('down' + params.deep.a).hasValue()",
        "authorizer.path(params.deep.a).check('get').allowed()",
        "object.name.matches(params.tags[0])",
        "params.max / (params.max - 5)",
        &format!("{}params.max{}", "[object.size, ".repeat(100), "]".repeat(100)),
    ] {
        let program = compile(source, &doorward());
        let specialized = program.specialized(&params, &[]);
        assert_eq!(without.measure(&specialized, &[]), with.measure(&program, &[]), "{source}");
    }
}

#[test]
fn variables_are_folded_through() {
    let (with, without, params) = worlds();
    let general = variables([
        ("tags", "params.tags"),
        ("exact", "variables.tags.filter(tag, !tag.endsWith('*'))"),
        ("broken", "params.missing"),
        ("mine", "object.tags.filter(tag, tag in variables.exact)"),
    ]);
    let mut folded = Vec::new();
    for Variable { name, program } in general.clone() {
        let program = program.specialized(&params, &folded);
        folded.push(Variable { name, program });
    }
    for (source, expected) in [
        ("variables.mine + variables.exact", r#"["b","b"]"#),
        (
            "variables.broken",
            r#"error: composited variable "broken" fails to evaluate: no such key: missing"#,
        ),
    ] {
        let program = compile(source, &Scope { variables: &general, ..doorward() });
        assert_eq!(with.run(&program, &general), expected);
        assert_eq!(without.run(&program, &folded), expected);
        assert_eq!(without.run(&program.specialized(&params, &folded), &folded), expected);
    }
}
