use doorward_manifest::{FieldPath, Manifest, Source, documents, nearest, printable};
use serde_json::json;

use crate::{first_document, read_objects};

#[test]
fn a_range_of_a_string_is_found_in_every_style() {
    for text in [
        "e: é + oops + b",
        "e: a +\n  b +\n\n  oops",
        "e: 'it''s ''a''\n  + oops'",
        "e: \"\\\"\\u00e9\\x20\\n\\t\\U0001F600 \\\n  \\ oops\"",
        "e: | # a comment\n\n  é &&\n    oops\n",
        "e: >-\n  a &&\n  b\n\n  oops\nz: 1",
        "e: |2-\n     a oops",
        "a: &a !!str >\n  x oops\ne: *a",
        "a: &a {e: x oops}\n<<: *a",
        "e: first\n---\n# comment\ne: overridden\ne: x oops",
        "{\"z\": 1}\n\t{\"z\": 2,\n\t\"e\":\"\\ud83d\\ude00\\/\\n oops\"}",
    ] {
        let before = &text[..text.find("oops").unwrap()];
        let position =
            (before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1);
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let manifest = documents(&Source::new("f.yaml", text.as_bytes()).unwrap())
                .last()
                .unwrap()
                .unwrap();
            let start = manifest.value()["e"].as_str().unwrap().find("oops").unwrap();
            let error = manifest.error_in_string(&"e".into(), start..start + 4, "bad");
            assert_eq!(error.position(), Some(position), "{text}");
            assert!(
                error.render(false).contains(&format!("f.yaml:{}:{}\n", position.0, position.1))
            );
            assert!(error.render(false).ends_with(" ^^^^"), "{}", error.render(false));
        }
    }
}

#[test]
fn the_end_of_a_string_is_just_after_its_last_character() {
    let manifest = first_document("e: |\n  a +\nz: 1").unwrap();
    for range in [3..3, 4..4, 99..100] {
        assert_eq!(manifest.error_in_string(&"e".into(), range, "bad").position(), Some((2, 6)));
    }
}

#[test]
fn rendering_shows_the_line_and_a_pointer() {
    let manifest = first_document("spec:\n  rule: objet.spec\n").unwrap();
    let error = manifest
        .error_in_string(&"spec.rule".into(), 0..5, "unknown variable")
        .with_help("try `object`");
    assert_eq!(error.to_string(), "f.yaml:2:9: unknown variable (try `object`)");
    assert_eq!(
        error.render(false),
        "error: unknown variable\n --> f.yaml:2:9\n  |\n2 |   rule: objet.spec\n  |         ^^^^^\n  |\n  = help: try `object`"
    );
    assert!(error.render(true).contains('\u{1b}'));
}

#[test]
fn without_text_the_path_and_the_string_are_shown() {
    let manifest =
        Manifest::from_value("policy/p", json!({"spec": {"rules": ["a &&\nobjet.spec"]}}));
    let error = manifest.child(&"spec".into()).unwrap().error_in_string(
        &"rules[0]".into(),
        5..10,
        "unknown variable",
    );
    assert_eq!(error.to_string(), "policy/p: spec.rules[0]: unknown variable");
    assert_eq!(
        error.render(false),
        "error: unknown variable\n--> policy/p: spec.rules[0]\n |\n | objet.spec\n | ^^^^^"
    );
    assert_eq!(manifest.line(), None);
}

#[test]
fn huge_lines_are_clipped_and_control_characters_escaped() {
    let padding = "é".repeat(100_000);
    let manifest = first_document(&format!("e: {padding}\u{202e}oops{padding}")).unwrap();
    let error =
        manifest.error_in_string(&"e".into(), 200_003..200_007, format!("\u{1b}[2J\n{padding}"));
    assert_eq!(error.position(), Some((1, 100_005)));
    for shown in [error.to_string(), error.render(false)] {
        assert!(shown.len() < 4000 && !shown.contains(['\u{1b}', '\u{202e}']), "{shown}");
    }
    assert!(error.render(false).contains("\\u{202e}oops"));
    assert!(error.render(false).contains("f.yaml:1:100005\n"));
    assert_eq!(printable("a\r\n\u{9b}é"), "a\\r\\n\\u{9b}é");
}

#[test]
fn items_and_children_know_their_lines() {
    let text = "# list\napiVersion: v1\nkind: PodList\nitems:\n- spec: {}\n- metadata:\n    labels:\n      a.b/c: x\n";
    let pods = read_objects(text).unwrap();
    assert_eq!(pods.iter().map(Manifest::line).collect::<Vec<_>>(), [Some(5), Some(6)]);
    let line_of = |path: &str| pods[1].line_of(&path.into());
    assert_eq!(
        ["metadata.labels[a.b/c]", "metadata.labels.gone[3]", "gone"].map(line_of),
        [Some(8), Some(7), Some(6)]
    );
    let labels = pods[1].child(&"metadata.labels".into()).unwrap();
    assert_eq!(labels.error_at(&FieldPath::root().key("a.b/c"), "bad").position(), Some((8, 14)));
    assert!(pods[1].child(&"metadata.gone".into()).is_none());
}

#[test]
fn a_bad_document_does_not_hide_the_next() {
    let source =
        Source::new("f.yaml", b"a: 1\n---\na: b: c\n---\na: 3\n...\na: 4\n---\na: 5").unwrap();
    let lines: Vec<_> = documents(&source)
        .map(|read| read.map(|m| m.line().unwrap()).map_err(|e| e.position().unwrap().0))
        .collect();
    assert_eq!(lines, [Ok(1), Err(3), Err(7), Ok(9)]);
}

#[test]
fn an_object_needs_its_api_version() {
    let error = read_objects("# a pod\nkind: Pod").unwrap_err();
    assert_eq!(error.to_string(), "f.yaml:2:1: this object has no `apiVersion`");
}

#[test]
fn lists_of_lists_are_flattened_in_order() {
    let list = |items: &str| format!("{{apiVersion: v1, kind: List, items: [{items}]}}");
    let inner = list("\n{apiVersion: v1, kind: A},\n{apiVersion: v1, kind: B}");
    let objects = read_objects(list(&format!("{inner},\n{{apiVersion: v1, kind: C}}"))).unwrap();
    let found: Vec<_> =
        objects.iter().map(|o| (o.value()["kind"].as_str().unwrap(), o.line().unwrap())).collect();
    assert_eq!(found, [("A", 2), ("B", 3), ("C", 4)]);
}

#[test]
fn broken_json_is_reported_as_json() {
    let error = first_document("\n{\"a\": 1\n \"b\": 2}").unwrap_err();
    assert_eq!(error.to_string(), "f.yaml:3:2: invalid JSON: expected `,` or `}`");
}

#[test]
fn paths_print_as_they_parse() {
    let path = FieldPath::root().key("spec").key("rules").index(0).key("a.b/c").key("d");
    assert_eq!(path.to_string(), "spec.rules[0][a.b/c].d");
    assert_eq!(FieldPath::from("spec.rules[0][a.b/c].d"), path);
    assert_eq!(FieldPath::from(".spec.rules[0]['a.b/c'].d"), path);
}

#[test]
fn only_close_names_are_suggested() {
    let suggest = |name| nearest(name, ["validations", "variables", "kind", "x"]);
    assert_eq!(
        ["validation", "Variables", "knid", "other", "z"].map(suggest),
        [Some("validations"), Some("variables"), Some("kind"), None, None]
    );
}
