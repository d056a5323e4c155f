//! Functions that are written in CEL.

use doorward_cel::{CompileError, Functions, Import, Program, Scope, with_compiler_stack};

use crate::support::{World, doorward, kubernetes};

/// Compiles `source` with functions such as `add(a, b): a + b`, which it calls as `lib.add`.
fn compile(definitions: &[&str], source: &str) -> Result<Program, CompileError> {
    let mut functions = Functions::default();
    for definition in definitions {
        let (head, body) = definition.split_once("): ").unwrap();
        let (name, parameters) = head.split_once('(').unwrap();
        let parameters = Vec::from_iter(parameters.split_terminator(", ").map(str::to_owned));
        functions.define(name, &parameters, body)?;
    }
    let imports = [Import { alias: "lib".into(), functions }];
    Program::compile(source, &Scope { imports: &imports, ..doorward() })
}

#[test]
fn a_call_gives_what_its_body_would_whatever_the_names() {
    let library = [
        "minus(a, b): a - b",
        "twice(a): a + a",
        "anyAbove(list, limit): list.exists(x, x > limit)",
        "nested(x): anyAbove([1, 2], x) // a comment at the end",
        "nameOf(object): object.?name.orValue('none')",
        "hasPort(it): has(it.port)",
        "quoted(a): 'a' + a + \"a\"",
    ];
    for (source, wanted) in [
        ("2 * lib.minus(5, 2 - 1)", "8"),
        ("[1].map(b, [5].map(a, lib.minus(b, a)))", "[[-4]]"),
        ("lib.twice(lib.twice(object.spec.replicas - 1))", "8"),
        ("[0, 5].map(x, lib.anyAbove([1, 2], x))", "[true,false]"),
        ("[0, 5].map(x, lib.nested(x + 0))", "[true,false]"),
        ("object.spec.ports.map(port, lib.nameOf(port))", r#"["http","none"]"#),
        ("lib.hasPort(object.spec.ports[1])", "true"),
        ("lib.quoted('b')", r#""aba""#),
        ("['x'].map(lib, lib.size())", "[1]"),
    ] {
        let program = compile(&library, source).unwrap_or_else(|it| panic!("{source}: {it}"));
        assert_eq!(World::default().run(&program, &[]), wanted, "{source}");
    }
}

#[test]
fn the_api_server_can_run_a_call_as_its_expansion() {
    let library = ["named(it, name): has(it.metadata.name) && it.metadata.name == name"];
    let program = compile(&library, "lib.named(object, 'web')").unwrap();
    let expanded = Program::compile(program.expanded_source(), &kubernetes()).unwrap();
    assert!(program.is_portable());
    assert_eq!(World::default().run(&expanded, &[]), "true");
}

#[test]
fn a_function_sees_only_its_parameters_and_earlier_functions() {
    for (library, source, said) in [
        (&["a(): object.spec"][..], "lib.a()", "object"),
        (&["a(): a()"], "lib.a()", "a"),
        (&["a(): b()", "b(): 1"], "lib.a()", "b"),
        (&["a(): x"], "[1].map(x, lib.a())", "x"),
        (&["a(x): x"], "lib.a()", "1 argument"),
        (&["apple(x): x"], "lib.aple(1)", "no function 'aple'"),
    ] {
        let error = compile(library, source).map(drop).unwrap_err().to_string();
        assert!(error.contains(said), "{library:?}: {error}");
    }
}

#[test]
fn calls_that_double_at_each_level_are_refused() {
    let level = |n: usize| format!("f{n}(x): f{0}(x) + f{0}(x)", n - 1);
    let library = Vec::from_iter(["f0(x): x".to_owned()].into_iter().chain((1..60).map(level)));
    let library = Vec::from_iter(library.iter().map(String::as_str));
    let error = with_compiler_stack(|| compile(&library, "lib.f59(1)").map(drop)).unwrap();
    assert!(error.unwrap_err().to_string().contains("too large"));
}
