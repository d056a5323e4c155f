//! Files mean to Doorward what they mean to the real kubectl.

use std::io::Write;
use std::process::{Command, Stdio};

use doorward_manifest::{Manifest, to_yaml};
use doorward_testbed::{Binaries, Version};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::read_objects;

const HEAD: &str = "apiVersion: v1\nkind: X\nmetadata: {name: x, annotations: {}}\n";
const JSON_HEAD: &str =
    r#""apiVersion": "v1", "kind": "X", "metadata": {"name": "x", "annotations": {}}"#;

/// What kubectl reads, if it does. Removing an annotation that is not there changes nothing.
async fn kubectl(file: &[u8]) -> Option<Vec<Value>> {
    let mut child = Command::new(Binaries::get(Version::default()).await.unwrap().path("kubectl"))
        .env_clear()
        .args([
            "--kubeconfig=/dev/null",
            "annotate",
            "--local",
            "--filename=-",
            "--output=json",
            "absent-",
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut stdin, file) = (child.stdin.take().unwrap(), file.to_vec());
    std::thread::spawn(move || stdin.write_all(&file));
    let output = child.wait_with_output().unwrap();
    let objects = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    output.status.success().then(|| objects.map(Result::unwrap).collect())
}

async fn assert_read_alike(file: impl AsRef<[u8]>) -> Vec<Value> {
    let shown = String::from_utf8_lossy(file.as_ref()).chars().take(300).collect::<String>();
    let ours: Vec<_> = read_objects(&file).unwrap().into_iter().map(Manifest::into_value).collect();
    let theirs = kubectl(file.as_ref()).await.unwrap_or_default();
    assert_eq!(ours.len(), theirs.len(), "{shown}");
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert_eq!(ours, theirs);
    }
    ours
}

fn stream(bodies: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    bodies.into_iter().map(|body| format!("---\n{HEAD}{}\n", body.as_ref())).collect()
}

#[tokio::test]
async fn scalars_keys_tags_and_merges() {
    let file = stream([
        "v: [yes, 0644, 089, 1e3, 1.0, 1_000, 2001-01-01]",
        "v: [yEs, tRue, y, N, Off, ~, Null, nULL, 0o17, 0x1F, -0X1f, +1, _1, 1_, 1.5, .5, 1., 0b11, -0b11, 0b-1]",
        "v: [1:30, 2001-01-01T00:00:00Z, 1e18, 1e21, 1e400, -0.0, ._5, .5_0, 0x, 1e-7, <<, =, 0x1p2, inf, -nan]",
        "v: [9223372036854775807, -9223372036854775808, 9007199254740993.0, 1.2345678901234567e18]",
        "v: {yes: 1, 010: 2, 1.0: 3, 1.23456789012: 4, 1e10: 5, .inf: 6, 1e-5: 7, 100000.0: 8, .nan: 9, -0.0: 0}",
        r#"v: [!!binary aGk=, !!binary 4oI=, !!str 1, !!int "1", !!float 1, !mine 1, ! 1, !!bool "yes", !!null ""]"#,
        "v: [!!timestamp 2001-01-01, !!set {a}, !!str , !<tag:yaml.org,2002:int> '7']\nw: !!str\nx:\nz: |\nzz: ''",
        "v: {a: 1, <<: {a: 2, b: 2}, b: 3}\nw: {<<: [{a: 1}, {a: 2, b: 2}]}\nx: {'<<': {a: 1}}\nz: {a: 1, a: 2}",
        "a: &a {k: 1}\nb: &b {<<: *a, l: &s text}\nc: {<<: [*b, *a], *s : *s}\nd: &a 2\ne: *a",
        "v: [a,\nb]\nw: \"a\nb\"\nx: {\n  a: 1\n}\nz:\ttab # comment\n? long\n: key",
        "a: |\n  x\n\n   y\n\nb: >-\n  x\n  y\n\n  z\nc: |+\n  x\n\nd: |2\n    x\ne: a\n  b\n\n  c",
        r#"v: "\t\x41\u00e9\U0001F600\e\0\N\_\L\ \"\\""#,
    ]);
    let objects = assert_read_alike(&file).await;
    assert_eq!(objects[0]["v"], json!([true, 420, 89, 1000, 1, 1000, "2001-01-01"]));
    assert_eq!(assert_read_alike(file.replace('\n', "\r\n")).await, objects);
}

#[tokio::test]
async fn generated_plain_scalars() {
    let mut rng = Rng::with_seed(1);
    let parts =
        ["0", "0", "1", "7", "9", "_", ".", "-", "+", "e1", "E-1", "0x", "0b", "0o", "f", "n", "o"];
    let mut scalar = || (0..rng.u8(2..6)).map(|_| rng.choice(parts).unwrap()).collect::<String>();
    let scalars = (0..3000)
        .map(|_| scalar())
        .filter(|text| text.matches(['e', 'E']).count() < 2 && text.len() < 8);
    assert_read_alike(stream(scalars.map(|text| format!("text: '{text}'\nvalue: {text}")))).await;
}

#[tokio::test]
async fn encodings_separators_json_and_lists() {
    let yaml = format!(
        "# only a comment\n---\n--- # note\n{HEAD}v: é\n...\n---\nnull\n---\n{HEAD}v: |\n  no newline"
    );
    let object =
        format!(r#"{{{JSON_HEAD}, "v": [1.0, 1e3, 0.5, "\ud83d\ude00\/"], "w": 1, "w": 2}}"#);
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{yaml}").encode_utf16().flat_map(bytes).collect()
    };
    let item = "{metadata: {name: x, annotations: {}}}";
    let files: [Vec<u8>; 11] = [
        format!("\u{feff}{yaml}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [HEAD.as_bytes(), b"v: a\xffb"].concat(),
        format!("{HEAD}---\n\u{feff}{HEAD}").into(),
        format!("\u{feff}\n {object}{object}\r\n\t{object}\n").into(),
        format!("{object}\n---\n{HEAD}").into(),
        format!("{{{JSON_HEAD}, v: yes,}}").into(),
        format!("apiVersion: v1\nkind: PodList\nitems: [{item}]\n---\napiVersion: v1\nkind: Pod\nitems: [{item}]").into(),
        format!("apiVersion: v1\nkind: List\nitems: [{{{JSON_HEAD}}}, {{{JSON_HEAD}}}]").into(),
        format!("apiVersion: v1\nkind: List\nitems:\n---\n{}", HEAD.replace('X', "AllowList")).into(),
    ];
    for file in files {
        assert!(!assert_read_alike(file).await.is_empty());
    }
}

#[tokio::test]
async fn what_kubectl_refuses_is_refused_with_its_place() {
    for (body, error) in [
        (
            "v: .inf",
            "4:4: Kubernetes has no infinite or undefined numbers (quote it to make it a string)",
        ),
        ("~: 1", "4:1: a key must be a string, a number or a boolean"),
        (
            "v: {{ .Values.x }}",
            "4:5: a key must be a string, a number or a boolean (this looks like a template: render it first)",
        ),
        ("v: !!int x", "4:10: this value is not a valid !!int"),
        ("<<: 1", "4:5: `<<` takes a mapping or a list of mappings"),
        ("v: &a [*a]", "4:8: this alias is inside its own anchor"),
        ("v: a\u{1}", "4:5: control characters are not allowed in YAML"),
        ("--- {a: b}", "4:1: only a comment may follow `---` on its line"),
        ("---\napiVersion: v1\nknid: X", "6:1: this object has no `kind` (did you mean `kind`?)"),
        ("---\n- a", "5:1: expected a Kubernetes object: a mapping with `apiVersion` and `kind`"),
        ("items: 1", "4:8: `items` must be a list of objects"),
    ] {
        let file = format!("{HEAD}{body}\n");
        assert_eq!(read_objects(&file).unwrap_err().to_string(), format!("f.yaml:{error}"));
        assert_eq!(kubectl(file.as_bytes()).await, None, "{body}");
    }
}

fn any_text(rng: &mut Rng) -> String {
    let parts = "a|a|b|yes|1|0x| | |\n|\n|\r|\t|:|#|-|--|---|'|\"|\\|<<|~|é|😀|\u{1b}|\u{85}|\u{a0}|\u{2028}|\u{feff}|{|&|.";
    let parts: Vec<_> = parts.split('|').collect();
    let text: String = (0..rng.u8(..6)).map(|_| *rng.choice(&parts).unwrap()).collect();
    text.repeat(if rng.u8(..100) == 0 { 600 } else { 1 })
}

fn any_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => rng
            .choice([json!(null), json!(true), json!(i64::MIN), json!(-0.25), json!(1e21)])
            .unwrap(),
        1..4 => any_text(rng).into(),
        4..6 => (0..rng.u8(..4)).map(|_| any_value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (any_text(rng), any_value(rng, depth - 1))).collect(),
    }
}

#[tokio::test]
async fn written_yaml_reads_back_the_same() {
    let mut rng = Rng::with_seed(2);
    let values: Vec<_> = (0..1000).map(|_| any_value(&mut rng, 3)).collect();
    let objects =
        assert_read_alike(stream(values.iter().map(|value| to_yaml(&json!({"v": value}))))).await;
    for (object, value) in objects.iter().zip(&values) {
        assert_eq!(&object["v"], value);
    }
}

#[test]
fn written_yaml_has_kubectls_layout() {
    let value = json!({"a": [{"args": ["--v=2", "no"], "b": {}}], "c": {"d": "x\ny\n"}});
    assert_eq!(
        to_yaml(&value),
        "a:\n- args:\n  - --v=2\n  - \"no\"\n  b: {}\nc:\n  d: |\n    x\n    y\n"
    );
}
