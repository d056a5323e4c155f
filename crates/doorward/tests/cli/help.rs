//! `--help`, and its examples.

use doorward_testbed::crds::schemaless;

use crate::{POLICY, STATE, WorkDir, pod};

#[test]
fn every_command_has_an_example() {
    let dir = WorkDir::new();
    let help = dir.run("doorward --help").stdout;
    let listed =
        help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.contains(&"check"), "{help}");
    for command in commands {
        let help = dir.run(&format!("doorward {command} --help")).stdout;
        let example = help.split("Example").nth(1).unwrap_or_default();
        assert!(example.contains(&format!("doorward {command}")), "{help}");
    }
}

#[test]
fn the_examples_of_the_offline_commands_work() {
    let case =
        "name: a\nrequest: {object: {apiVersion: v1, kind: Secret}}\nexpect: {allowed: true}\n";
    let dir = WorkDir::new()
        .with("policies/pods.yaml", POLICY)
        .with("cluster.yaml", STATE)
        .with("cases/a.yaml", case)
        .with("crds/a.json", schemaless("example.com/v1", "Widget", "Cluster").to_string())
        .with("pod.yaml", pod("web", "a:1"));
    for command in ["lint", "check", "test", "eval", "schema", "completions"] {
        let help = dir.run(&format!("doorward {command} --help")).stdout;
        let example = help.split("Example:\n").nth(1).unwrap();
        let ran = dir.run(&format!("helm() {{ cat pod.yaml - cluster.yaml <<< ---; }}\n{example}"));
        assert_eq!((ran.code, &*ran.stderr), (Some(0), ""), "{example}");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(
            WorkDir::new()
                .run(&format!("doorward completions {shell}"))
                .stdout
                .contains("as-group")
        );
    }
}
