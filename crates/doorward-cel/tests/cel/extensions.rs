//! Label selectors and `follow`, which only Doorward's dialect has.

use doorward_cel::Program;

use crate::support::{World, compile, doorward, kubernetes};

#[test]
fn a_selector_selects_as_in_kubernetes() {
    let selects = |selector| {
        let source =
            format!("labelSelector('{selector}').selects({{'a': 'x', 'n': '5', 'in': ''}})");
        World::default().eval(&source)
    };
    for selector in [
        "",
        " ",
        "a",
        "!b",
        "a=x",
        "a == x",
        "b!=x",
        "a in (y, x),n>4",
        "b notin (x)",
        "in in ()",
        "in=",
        "n<6",
    ] {
        assert_eq!(selects(selector), "true", "{selector}");
    }
    for selector in ["b", "!a", "a=y", "a!=x", "a notin (x)", "b in ()", "a,b", "n>5", "a<9", "b<9"]
    {
        assert_eq!(selects(selector), "false", "{selector}");
    }
}

#[test]
fn a_selector_tells_its_operators_or_its_error() {
    let world = World::default();
    let operators = world.eval("labelSelector('a,!b,c==1,d notin (2),e>3').operators()");
    assert_eq!(operators, r#"["exists","!","==","notin",">"]"#);
    for (selector, error) in [
        ("a,", "expected a label key, found the end"),
        ("a in (b", "expected `,` or `)`, found the end"),
        ("!a=b", r#"expected `,`, found "=""#),
        ("a/b/c", r#""a/b/c" is not a valid label key"#),
        ("a=-1", r#""-1" is not a valid label value"#),
        ("a>b", r#""a" is not compared with an integer"#),
    ] {
        assert_eq!(world.eval(&format!("labelSelector('{selector}')")), format!("error: {error}"));
        let told = world.eval(&format!("labelSelectorError('{selector}').value()"));
        assert_eq!(told, serde_json::json!(error).to_string());
    }
}

#[test]
fn follow_ends_at_nothing_or_at_the_first_repeat() {
    let links = "{'a': 'b', 'b': 'c', 'x': 'y', 'y': 'z', 'z': 'y', 'e': ''}";
    for (start, path) in
        [("a", r#"["a","b","c"]"#), ("x", r#"["x","y","z","y"]"#), ("e", r#"["e"]"#), ("", "[]")]
    {
        for next in ["[?name]", "[?name].orValue('')"] {
            let source = format!("'{start}'.follow(name, {links}{next})");
            assert_eq!(World::default().eval(&source), path, "{source}");
        }
    }
}

#[test]
fn follow_never_takes_a_failure_for_the_end() {
    let world = World::default();
    let outage = world.eval("'down'.follow(name, lookups.things.get(name).?metadata.?name)");
    assert!(outage.starts_with("Unknown"), "{outage}");
    assert_eq!(world.eval("'a'.follow(name, object.spec.replicas)"), "error: no such overload");
    let endless = world.eval("'1'.follow(n, string(int(n) + 1))");
    assert!(endless.contains("Cost") || endless.contains("cost"), "{endless:.100}");
}

#[test]
fn kubernetes_has_neither() {
    for source in ["isLabelSelector('a')", "'a'.follow(name, '')"] {
        assert!(Program::compile(source, &kubernetes()).is_err(), "{source}");
        assert!(!compile(source, &doorward()).is_portable(), "{source}");
    }
}
