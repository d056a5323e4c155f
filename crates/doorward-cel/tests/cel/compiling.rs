//! Errors found at load, and the facts that placement relies on.

use std::sync::Arc;

use doorward_cel::{Dialect, Expected, Global, Program, Scope, signatures, string_literal};
use doorward_json::Document;
use serde_json::json;

use crate::support::{World, compile, doorward, kubernetes, variables};

#[test]
fn an_error_has_a_message_a_span_and_help() {
    let declared = variables([("replicas", "1")]);
    let scope = Scope { variables: &declared, ..doorward() };
    for (source, message, underlined, help) in [
        ("'żółć' + objet.x", "undeclared reference to 'objet'", "objet", "did you mean `object`?"),
        (
            "variables.replcas",
            "undefined variable 'replcas'",
            "replcas",
            "did you mean `replicas`?",
        ),
        ("request.nmespace", "undefined field 'nmespace'", "nmespace", "did you mean `namespace`?"),
        (
            "'é'.startWith('a')",
            "undeclared reference to 'startWith'",
            "startWith",
            "did you mean `startsWith`?",
        ),
        (
            "sets.contain([], [])",
            "undeclared reference to 'sets.contain'",
            "contain",
            "did you mean `sets.contains`?",
        ),
        ("lookups.thing.get('a')", "undeclared lookup 'thing'", "thing", "did you mean `things`?"),
        (
            "lookups.things.by('hots', '')",
            "the lookup 'things' has no index 'hots'",
            "'hots'",
            "did you mean `host`?",
        ),
        (
            "'a'.trim(1)",
            "there is no method 'trim' with 1 argument",
            "trim",
            "it is called as `string.trim() -> string`",
        ),
        (
            "[1].all(x)",
            "there is no method 'all' with 1 argument",
            "all",
            "it is called as `list.all(x, condition)`",
        ),
        ("JSONPatch{paht: ''}", "undefined field 'paht'", "JSONPatch", "did you mean `path`?"),
        ("1 + 'a'", "found no matching overload for '_+_' applied to '(int, string)'", "+", ""),
        ("(1 + 2", "syntax error: missing ')' at the end", "2", ""),
        ("'é' &&\n 'é' ) 1", "syntax error: mismatched input ')'", ")", ""),
        ("'a'.matches('a(')", "error parsing regexp: missing closing ): `a(`", "'a('", ""),
        ("[1].all(x.y, true)", "argument must be a simple name", "y", ""),
    ] {
        let error = Program::compile(source, &scope).unwrap_err();
        let found = (
            error.message.as_str(),
            source.get(error.span).unwrap(),
            error.help.as_deref().unwrap_or(""),
        );
        assert_eq!(found, (message, underlined, help), "{source}");
    }
}

#[test]
fn extensions_exist_only_in_doorwards_dialect() {
    for source in [
        "cel.bind(x, 1, x)",
        "math.abs(1)",
        "[1].sortBy(x, x)",
        "base64.encode(b'')",
        "Object{}",
        "jsonpatch.escapeKey('')",
    ] {
        assert!(Program::compile(source, &kubernetes()).is_err(), "{source}");
        assert!(!compile(source, &doorward()).is_portable(), "{source}");
    }
    let mutation = Scope { mutation: true, expected: Expected::JsonPatch, ..kubernetes() };
    assert!(
        compile("[JSONPatch{op: 'remove', path: jsonpatch.escapeKey('/')}]", &mutation)
            .is_portable()
    );
}

#[test]
fn the_expected_type_refuses_only_what_can_never_fit() {
    let scope = Scope { expected: Expected::Bool, ..kubernetes() };
    assert_eq!(
        Program::compile("1", &scope).unwrap_err().message,
        "must evaluate to bool but got int"
    );
    assert!(!compile("object.spec.paused", &scope).is_portable());
    assert!(compile("object.spec.paused == true", &scope).is_portable());
}

#[test]
fn facts_pass_through_variables() {
    let declared =
        variables([("a", "params.x"), ("b", "[variables.a]"), ("c", "lookups.things.list()")]);
    let scope = Scope { variables: &declared, ..doorward() };
    let program = compile("variables.b", &scope);
    assert!(program.reads(Global::Params) && program.uses_variables() && program.is_portable());
    assert!(
        !program.reads(Global::Object) && !program.uses_lookups() && !program.uses_authorizer()
    );
    let program = compile("variables.c", &scope);
    assert!(program.uses_lookups() && !program.is_portable());
    assert!(!compile("[1].all(params, params > 0)", &scope).reads(Global::Params));
}

#[test]
fn params_are_inlined_as_small_literals_with_the_same_meaning() {
    let params = json!({"max": 5, "tags": ["a", 1], "note": "say \"hi\"\n", "deep": {"on": true, "ratio": 2.0}});
    let world = World::new(&json!({ "params": params }));
    let params = Arc::new(Document::from_value(&params).unwrap());
    for (source, inlined) in [
        ("'é' != '' && params.max > 1", "'é' != '' && dyn(5) > 1"),
        ("params.tags[0] + params.note", r#"dyn([dyn("a"), dyn(1)])[0] + dyn("say \"hi\"\n")"#),
        ("has(params.deep.on)", r#"has(dyn({"on": true}).on)"#),
        ("params.?none.orValue(1)", "dyn({}).?none.orValue(1)"),
        ("params.deep.none", "dyn({}).none"),
        ("(params).max", r#"(dyn({"max": 5})).max"#),
        ("params.deep.ratio / 4.0", "dyn(2.0) / 4.0"),
        ("[1].map(params, params)", "[1].map(params, params)"),
    ] {
        let program = compile(source, &kubernetes());
        let with_params =
            doorward_cel::Substitutions { params: Some(params.root()), holder_of_name: None };
        assert_eq!(program.source_with(with_params), inlined);
        let expected = world.run(&program, &[]);
        let rewritten = compile(inlined, &Scope::default());
        assert!(rewritten.is_portable(), "{inlined}");
        assert_eq!(world.run(&rewritten, &[]), expected, "{inlined}");
        let folded = compile(source, &Scope { params: Some(&params), ..kubernetes() });
        assert_eq!(World::default().run(&folded, &[]), expected, "{source}");
    }
}

#[test]
fn a_string_literal_reads_back_as_its_text() {
    let text = "\"'\\\n\r\t\0\u{7f}\u{85}\u{2028}é😀${x}";
    assert_eq!(World::default().eval(&string_literal(text)), json!(text).to_string());
}

#[test]
fn the_reference_names_every_function() {
    let reference = include_str!("../../../../docs/cel.md");
    for signature in signatures(Dialect::Doorward) {
        let name = signature.split('(').next().unwrap().rsplit(['.', ':']).next().unwrap();
        assert!(name == "-_" || reference.contains(&format!("{name}(")), "{signature}");
    }
}
