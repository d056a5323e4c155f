//! What kube-apiserver cannot vouch for: Doorward's extensions, and the evaluator's own interface.

use bumpalo::Bump;
use doorward_cel::{Evaluator, NoHost, Program, Scope, Value};

use crate::support::{World, compile, doorward, variables};

#[test]
fn the_extensions_work() {
    for (source, expected) in [
        ("cel.bind(p, object.spec.ports, p[0].port + size(p))", "82"),
        ("cel.bind(unused, object.none, 1)", "1"),
        ("cel.bind(a, 1, cel.bind(a, a + 1, a))", "2"),
        ("object.spec.ports.sortBy(p, -p.port).map(p, p.port)", "[443,80]"),
        ("['b', 'a', 'b'].distinct().sort()", r#"["a","b"]"#),
        ("[1, 1.0, 2].distinct()", "[1,2]"),
        ("[1, 'a'].sort()", "error: list elements must have the same type"),
        ("[[1, [2]], [3]].flatten()", "[1,[2],3]"),
        ("[[1, [2]], [3]].flatten(2)", "[1,2,3]"),
        ("lists.range(5).slice(1, 4).reverse()", "[3,2,1]"),
        ("[1].slice(0, 2)", "error: cannot slice(0, 2), list is length 1"),
        ("[math.greatest(1, 2.5, 2u), math.least([3, -1]), math.least(4)]", "[2.5,-1,4]"),
        (
            "[math.abs(-2), math.sign(-3), math.bitXor(5, 3), math.bitShiftRight(-1, 63)]",
            "[2,-1,6,1]",
        ),
        ("math.round(-1.5) == -2.0 && math.sqrt(9) == 3.0 && math.isNaN(0.0 / 0.0)", "true"),
        ("['.5', '0x1p4', '1e999', '', '1 '].map(s, isDouble(s))", "[true,true,false,false,false]"),
        ("base64.encode(b'hi') + string(base64.decode('aGk'))", r#""aGk=hi""#),
        ("jsonpatch.escapeKey('a/b~')", r#""a~1b~0""#),
    ] {
        assert_eq!(World::default().eval(source), expected, "{source}");
    }
}

#[test]
fn shortcuts_change_no_error() {
    let not_an_index = "error: unsupported index type 'string' in list";
    for (source, expected) in [
        ("object.spec.ports.?k.orValue(1)", not_an_index),
        ("object.?spec.ports.k.orValue(1)", not_an_index),
        ("'a'.findAll('a', dyn(false))", "error: no such overload"),
        (
            "'a'.findAll('a' + '', dyn(false))",
            "error: no such overload: findAll(string, string, bool)",
        ),
    ] {
        assert_eq!(World::default().eval(source), expected, "{source}");
    }
}

#[test]
fn a_script_is_known_only_by_its_exact_name() {
    let search = |name| World::default().eval(&format!(r"'α'.matches(r'\p{{{name}}}' + '')"));
    assert_eq!(["Greek", "Old_Italic", "Thai"].map(search), ["true", "false", "false"]);
    for name in ["Grek", "greek", "GReek", "OldItalic", "Unknown"] {
        assert!(search(name).contains("invalid character class range"), "{name}");
    }
}

#[test]
fn values_become_json() {
    for (source, expected) in [
        (
            "JSONPatch{op: 'add', value: Object.spec{a: 1, ?b: optional.none()}}",
            r#"{"op":"add","value":{"a":1}}"#,
        ),
        (
            "[b'hi', duration('1m'), timestamp(0), optional.none()]",
            r#"["aGk=","60s","1970-01-01T00:00:00Z",null]"#,
        ),
        ("[quantity('1.5'), quantity('1.5Ki'), cidr('::1/64')]", r#"["1500m","1536","::1/64"]"#),
        ("{1: 2}", "error: a key in JSON must be a string"),
        ("1.0 / 0.0", "error: JSON has no NaN and no infinity"),
    ] {
        assert_eq!(World::default().eval(source), expected, "{source}");
    }
}

#[test]
fn a_variable_is_evaluated_at_most_once() {
    let declared = variables([
        ("unused", "lookups.things.list()"),
        ("costly", "lists.range(500).map(i, object)"),
    ]);
    let program = compile("size(variables.costly)", &Scope { variables: &declared, ..doorward() });
    let arena = Bump::new();
    let mut evaluator = Evaluator::new(&arena, &NoHost, &declared, u64::MAX);
    let mut spent = 0;
    let mut cost_of_one = || {
        assert!(matches!(evaluator.eval(&program), Ok(Value::Int(500))));
        evaluator.cost() - std::mem::replace(&mut spent, evaluator.cost())
    };
    assert!(cost_of_one() > 500);
    assert_eq!(cost_of_one(), 3);
}

#[test]
fn a_failing_variable_is_never_absent() {
    let declared = variables([("bad", "object.none")]);
    for source in ["variables.bad", "has(variables.bad)", "variables.?bad.orValue(1)"] {
        let program = compile(source, &Scope { variables: &declared, ..doorward() });
        let expected = "error: composited variable \"bad\" fails to evaluate: no such key: none";
        assert_eq!(World::default().run(&program, &declared), expected);
    }
}

#[test]
fn values_are_small_and_programs_can_be_shared() {
    fn shareable<T: Send + Sync>() {}
    shareable::<Program>();
    assert_eq!(size_of::<Result<Value<'_>, doorward_cel::Error<'_>>>(), 24);
}
