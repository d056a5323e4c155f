//! `doorward eval`.

use crate::{WorkDir, pod};

fn eval(expression: &str, rest: &str) -> doorward_testbed::Output {
    let dir = WorkDir::new().with("expression", expression).with("pod.yaml", pod("web", "a:1"));
    dir.run(&format!(r#"doorward eval "$(< expression)" {rest}"#))
}

#[test]
fn every_value_prints_as_json() {
    for (expression, json) in [
        ("-1", "-1"),
        ("[1.5, 18446744073709551615u, null]", "[1.5,18446744073709551615,null]"),
        ("[1.0 / 0.0, -1.0 / 0.0, 0.0 / 0.0]", r#"["Infinity","-Infinity","NaN"]"#),
        ("{1: 'a', true: {'b': 2}}", r#"{"1":"a","true":{"b":2}}"#),
        ("[optional.of({1: 2}), optional.none()]", r#"[{"1":2},null]"#),
        (
            "[timestamp('2020-01-01T00:00:00Z'), duration('90s')]",
            r#"["2020-01-01T00:00:00Z","90s"]"#,
        ),
        ("[quantity('1500m'), ip('::1'), b'ab', type(1)]", r#"["1500m","::1","YWI=","int"]"#),
        ("JSONPatch{op: 'remove', path: '/a'}", r#"{"op":"remove","path":"/a"}"#),
        (r"'\u001b\u009bé'", r#""\u001b\u009bé""#),
    ] {
        eval(expression, "").printed(0, &format!("{json}\n"));
    }
}

#[test]
fn the_object_comes_from_a_file_or_a_pipe() {
    for source in ["pod.yaml", "- < pod.yaml"] {
        eval("object.metadata", &format!("--object {source}"))
            .printed(0, "{\"labels\":{\"team\":\"shop\"},\"name\":\"web\"}\n");
    }
    eval("1", "--object <(cat pod.yaml; echo ---; cat pod.yaml)")
        .complained(2, &["takes one object", ":11:1"]);
}

#[test]
fn an_evaluation_error_is_1_and_a_compile_error_is_2() {
    eval("object.none", "--object pod.yaml").complained(1, &["no such key: none"]);
    eval("1 + objct.a", "").complained(2, &["<expression>:1:5", "^^^^^", "did you mean `object`?"]);
    eval("1 +", "").complained(2, &["syntax error"]);
}
