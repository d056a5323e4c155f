//! Label selectors, images and `follow`, which only Doorward's dialect has.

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

#[test]
fn a_selector_can_be_a_struct() {
    let world = World::default();
    let term = |operator, values| {
        format!(
            "{{'matchExpressions': [{{'key': 'a', 'operator': '{operator}', 'values': {values}}}]}}"
        )
    };
    for (selector, wanted) in [
        ("{}".to_owned(), "true"),
        ("{'matchLabels': {'a': 'x'}}".to_owned(), "true"),
        ("{'matchLabels': {'a': 'x', 'b': 'y'}}".to_owned(), "false"),
        (term("In", "['y', 'x']"), "true"),
        (term("NotIn", "['x']"), "false"),
        (term("Exists", "[]"), "true"),
        (term("DoesNotExist", "[]"), "false"),
    ] {
        let source = format!("labelSelector({selector}).selects({{'a': 'x'}})");
        assert_eq!(world.eval(&source), wanted, "{selector}");
    }
    for selector in [term("In", "[]"), term("Exists", "['x']"), term("Is", "['x']")] {
        assert_eq!(world.eval(&format!("isLabelSelector({selector})")), "false", "{selector}");
        assert!(world.eval(&format!("labelSelector({selector})")).starts_with("error"));
    }
}

#[test]
fn an_image_has_the_parts_that_a_container_runtime_gives_it() {
    let (world, digest) = (World::default(), format!("sha256:{}", "a".repeat(64)));
    for (reference, wanted) in [
        ("nginx".to_owned(), ["docker.io", "library/nginx", "latest", ""]),
        ("team/app:1.2".to_owned(), ["docker.io", "team/app", "1.2", ""]),
        ("localhost/app".to_owned(), ["localhost", "app", "latest", ""]),
        ("host:5000/a/b".to_owned(), ["host:5000", "a/b", "latest", ""]),
        ("example.com".to_owned(), ["docker.io", "library/example.com", "latest", ""]),
        (format!("example.com/app@{digest}"), ["example.com", "app", "", &digest]),
        (format!("example.com/app:v1@{digest}"), ["example.com", "app", "v1", &digest]),
    ] {
        let source = format!(
            "cel.bind(it, image('{reference}'), [it.registry(), it.repository(), it.tag(), it.digest()])"
        );
        assert_eq!(world.eval(&source), serde_json::json!(wanted).to_string(), "{reference}");
    }
    for reference in ["", "Upper", "a:", "a@sha256:1", "a b", "a//b", "https://example.com/a"] {
        assert_eq!(world.eval(&format!("isImage('{reference}')")), "false", "{reference}");
        assert!(world.eval(&format!("image('{reference}').tag()")).starts_with("error"));
    }
    assert!(Program::compile("isImage('a')", &kubernetes()).is_err());
}
