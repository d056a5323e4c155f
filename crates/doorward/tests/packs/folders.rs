//! Packs in folders: `pack new`, `pack render`, `test --pack`, and what is said of a bad one.

use std::fs;
use std::path::PathBuf;

use doorward_manifest::{Source, documents};
use doorward_testbed::Output;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::doorward;

const POLICY: &str = "policies/widget.yaml";

/// What `pack new` writes.
struct Folder {
    path: PathBuf,
    _parent: TempDir,
}

impl Folder {
    fn new() -> Self {
        let parent = TempDir::new().unwrap();
        let path = parent.path().join("My_Widgets");
        doorward(&["pack", "new", path.to_str().unwrap()]).ok().unwrap();
        Self { path, _parent: parent }
    }

    fn with(self, file: &str, text: &str) -> Self {
        fs::write(self.path.join(file), text).unwrap();
        self
    }

    fn edited(self, file: &str, from: &str, to: &str) -> Self {
        let text = fs::read_to_string(self.path.join(file)).unwrap();
        assert!(text.contains(from), "{from}");
        self.with(file, &text.replace(from, to))
    }

    /// `DIR` stands for the folder.
    fn run(&self, line: &str) -> Output {
        let args = Vec::from_iter(
            line.split(' ').map(|it| it.replace("DIR", self.path.to_str().unwrap())),
        );
        doorward(&Vec::from_iter(args.iter().map(String::as_str)))
    }

    fn rendered(&self, line: &str) -> Vec<Value> {
        let source = Source::new("out", self.run(line).ok().unwrap().as_bytes()).unwrap();
        documents(&source).map(|it| it.unwrap().into_value()).collect()
    }
}

#[test]
fn a_new_pack_passes_its_tests_and_is_never_overwritten() {
    let pack = Folder::new();
    pack.run("test --pack DIR --coverage")
        .printed(0, "2 of 2 rules both passed and broken\n5 cases: 5 passed, 0 failed\n");
    for command in ["lint --fail-on warning", "plan", "audit --state DIR/none.yaml"] {
        let ran = Folder::new().with("none.yaml", "").run(&format!("{command} --pack DIR"));
        assert_eq!(ran.code, Some(0), "{ran}");
    }
    pack.run("pack new DIR").complained(2, &["is not empty"]);
}

#[test]
fn each_lookup_needs_a_case_that_really_meets_its_outage() {
    let without = Folder::new().edited("cases/widget.yaml", "unavailable: [WidgetClass]\n", "");
    let without =
        without.edited("cases/widget.yaml", "{allowed: false, code: 503}", "{allowed: true}");
    let unneeded = "name: elsewhere\nunavailable: [WidgetClass]\nexpect: {allowed: true}\n\
        request: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}";
    let pack = without.with("cases/other.yaml", unneeded);
    let ran = pack.run("test --pack DIR --junit DIR/junit.xml");
    let said =
        "policies/widget.yaml:10: the lookup classes of my-widgets-widget has no case in which";
    assert!(ran.code == Some(1) && ran.stdout.contains(said), "{ran}");
    assert!(ran.stdout.ends_with("6 passed, 0 failed; 1 lookup without an outage case\n"), "{ran}");
    assert!(fs::read_to_string(pack.path.join("junit.xml")).unwrap().contains("failures=\"1\""));
    assert_eq!(pack.run("test --pack DIR DIR/cases").code, Some(0), "named cases may be a part");

    let fails_open =
        Folder::new().edited(POLICY, "  lookups:", "  failurePolicy: Ignore\n  lookups:");
    let fails_open =
        fails_open.edited("cases/widget.yaml", "{allowed: false, code: 503}", "{allowed: true}");
    assert_eq!(fails_open.run("test --pack DIR").code, Some(0));
}

#[test]
fn a_bad_pack_gets_its_file_line_and_cause() {
    let object = "\n\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    for (pack, said) in [
        (
            Folder::new().edited(POLICY, "<= params", "<= <= params"),
            ["policies/widget.yaml:13", "error"],
        ),
        (
            Folder::new().edited(POLICY, "  lookups:", "  params: {a: 1}\n  lookups:"),
            ["policies/widget.yaml:9", "params.yaml"],
        ),
        (
            Folder::new().edited(POLICY, "AdmissionPolicy", "AdmisionPolicy"),
            ["policies/widget.yaml:2", "AdmissionPolicy"],
        ),
        (
            Folder::new().with("policies/map.yaml", object),
            ["policies/map.yaml:4", "holds only policies"],
        ),
        (
            Folder::new().with("params.yaml", "maxSize: 1\nnames: []"),
            ["params.yaml:2", "types.yaml"],
        ),
        (Folder::new().with("params.yaml", "- maxSize"), ["params.yaml:1", "`name: value`"]),
        (
            Folder::new().with("types.yaml", "\nmaxSize: int"),
            ["types.yaml:2", "no type for `maxSize`"],
        ),
        (
            Folder::new().with("types.yaml", "maxSise: integer"),
            ["types.yaml:1", "did you mean `maxSize`"],
        ),
        (
            Folder::new().with("types.yaml", "maxSize: string"),
            ["params.yaml:2", "must be a string"],
        ),
        (Folder::new().with("types.yml", ""), ["types.yml", "types.yaml"]),
        (Folder::new().with(POLICY, "# nothing yet"), ["My_Widgets/policies", "has no policies"]),
    ] {
        for command in
            ["test --pack DIR", "pack render DIR", "serve --state DIR/cases-large --pack DIR"]
        {
            pack.run(command).complained(2, &said);
        }
    }
    let pack = Folder::new().with("mine.yaml", "maxSize: many");
    pack.run("plan --pack DIR=DIR/mine.yaml").complained(2, &["mine.yaml:1", "an integer"]);
    pack.run("plan --pack DIR/cases").complained(2, &["no folder policies/"]);
    pack.run("plan --pack DIR/none").complained(2, &["none", "cannot be read"]);
    pack.run("plan --pack widgets").complained(2, &["a folder is written ./widgets"]);
    pack.run("test --pack hnc").complained(2, &["not built in"]);
}

#[test]
fn a_rendered_pack_has_its_parameters_and_exactly_its_lookups() {
    let limited = "  - {name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [platform], consistency: Strong}\n  validations:";
    let pack =
        Folder::new().edited(POLICY, "  validations:", limited).with("mine.yaml", "maxSize: 3");
    let objects = pack.rendered("pack render DIR=DIR/mine.yaml --instance east --namespace pools");
    let [cluster_role, role, binding, policy] = &objects[..] else { panic!("{objects:?}") };
    let rule = |group, resource, verbs: &[&str]| json!([{"apiGroups": [group], "resources": [resource], "verbs": verbs}]);
    assert_eq!(
        cluster_role["rules"],
        rule("example.com", "widgetclasses", &["get", "list", "watch"])
    );
    assert_eq!(cluster_role["metadata"]["labels"]["doorward.dev/aggregate-to"], "east");
    assert_eq!(role["rules"], rule("", "configmaps", &["get", "list"]));
    assert_eq!(role["metadata"]["namespace"], "platform");
    assert_eq!(
        binding["subjects"],
        json!([{"kind": "ServiceAccount", "name": "east", "namespace": "pools"}])
    );
    assert_eq!(policy["spec"]["params"], json!({"maxSize": 3}));
    let labels = json!({"doorward.dev/instance": "east", "doorward.dev/pack": "my-widgets"});
    assert_eq!(policy["metadata"]["labels"], labels);
    assert!(pack.run("pack render DIR").stderr.contains("guessed to be widgetclasses"));
    assert_eq!(
        pack.rendered("pack render DIR --reports")[0]["rules"][1]["resources"],
        json!(["widgets"])
    );
}

#[test]
fn a_rendered_pack_decides_as_the_pack_does() {
    for pack in doorward_packs::PACKS.iter().map(|it| it.name()) {
        let folder =
            Folder::new().with("rendered.yaml", &doorward(&["pack", "render", pack]).ok().unwrap());
        let ran =
            folder.run(&format!("test --policies DIR/rendered.yaml ../../packs/{pack}/cases"));
        assert_eq!(ran.code, Some(0), "{ran}");
    }
}

#[test]
fn the_examples_pack_checks_a_pool_against_ten_thousand() {
    let pool = |name: usize, addresses: Vec<String>| json!({"apiVersion": "ipam.example.com/v1", "kind": "AddressPool", "metadata": {"name": name.to_string()}, "spec": {"addresses": addresses}});
    let stored = (0..10_000_usize).map(|n| {
        let prefix = format!("10.{}.{}", n / 256, n % 256);
        pool(
            n,
            vec![
                format!("{prefix}.0/25"),
                format!("{prefix}.130-{prefix}.200"),
                format!("fd00:{n:x}::/64"),
            ],
        )
    });
    let free = Vec::from_iter((0..8).map(|n| format!("192.168.{n}.0/24")));
    let inputs = [pool(10_000, free), pool(10_001, vec!["10.39.15.200-10.39.15.201".to_owned()])];
    let list = |objects: Vec<Value>| doorward_testbed::fixtures::list(&objects);
    let folder = Folder::new()
        .with("state.json", &list(stored.collect()))
        .with("new.json", &list(inputs.to_vec()));
    let example = "../../examples/operator";
    let ran = folder.run(&format!("check -ojson --pack {example}/packs/address-pools --state {example}/crds --state DIR/state.json DIR/new.json"));
    let [free, last] = &ran.json_lines().unwrap()[..] else { panic!("{ran}") };
    assert_eq!(free["allowed"], true, "{free}");
    assert!(last["status"]["message"].as_str().unwrap().contains("overlaps"), "{last}");
}
