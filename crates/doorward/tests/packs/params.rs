//! `--pack` and its file of parameters.

use doorward_testbed::Output;

use crate::doorward;

/// Checks a namespace called `team` against the `hnc` pack.
fn check_with(params: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let (file, object) = (folder.path().join("mine.yaml"), folder.path().join("team.yaml"));
    std::fs::write(&file, params).unwrap();
    std::fs::write(&object, "{apiVersion: v1, kind: Namespace, metadata: {name: team}}").unwrap();
    let pack = format!("hnc={}", file.display());
    doorward(&["check", "--pack", &pack, "-o", "json", object.to_str().unwrap()])
}

#[test]
fn a_file_that_sets_nothing_means_the_defaults() {
    for params in ["", "# nothing\n", "---\n", "{}", "\u{feff}excludedNamespaces:\r\n"] {
        let ran = check_with(params);
        assert_eq!(ran.code, Some(0), "{params:?}: {ran}");
    }
}

#[test]
fn an_error_is_shown_with_its_line_and_the_valid_parameters() {
    for (params, message) in [
        (
            "excludedNamespace: [a]",
            "no parameter `excludedNamespace`; did you mean `excludedNamespaces`?",
        ),
        ("excludedNamespaces: a", "`excludedNamespaces` must be a list, each item a string"),
        ("excludedNamespaces: [no]", "`excludedNamespaces[0]` must be a string: put it in quotes"),
        ("includedNamespaceRegex: '('", "`includedNamespaceRegex` must be a regular expression: "),
        (
            "managedNamespaceLabels: ['*']",
            "`managedNamespaceLabels[0]` must be a regular expression",
        ),
        ("noPropagationLabels: {a: [b]}", "`noPropagationLabels.a` must be a string"),
        (
            "propagatedKinds: [{kind: Secret}]",
            "must be a mapping with the keys apiVersion, kind, resource (optional)",
        ),
        (
            "propagatedKinds: [{kind: A, group: b}]",
            "must be a mapping with the keys apiVersion, kind, resource (optional)",
        ),
    ] {
        let ran = check_with(&format!("# mine\n{params}\n"));
        assert_eq!(ran.code, Some(2), "{params}: {ran}");
        for part in [message, "mine.yaml:2:", "`controllerNamespace` (a string)"] {
            assert!(ran.to_string().contains(part), "{params}: no {part:?} in {ran}");
        }
    }
}

#[test]
fn parameters_are_one_mapping() {
    for (params, message) in [("- a\n", "name: value"), ("{}\n---\na: 1\n", "one YAML document")] {
        let ran = check_with(params);
        assert!(ran.code == Some(2) && ran.to_string().contains(message), "{params:?}: {ran}");
    }
}

#[test]
fn a_wrong_pack_is_refused() {
    for (args, message) in [
        (&["--pack", "hcn"][..], "there is no such pack; the packs are "),
        (&["--pack", "hnc="], "a file of parameters must follow"),
        (&["--pack", "hnc=no-such.yaml"], "cannot be read"),
        (&["--pack", "hnc", "--pack", "hnc"], "hnc is given twice"),
    ] {
        let ran = doorward(&[&["test", "../../packs/hnc/cases"], args].concat());
        assert!(ran.code == Some(2) && ran.to_string().contains(message), "{args:?}: {ran}");
    }
}
