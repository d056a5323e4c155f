use doorward_manifest::{
    Diagnostic, Documents, FieldPath, MAX_DEPTH, MAX_FILE_BYTES, MAX_OBJECT_VALUES, Manifest,
    Source, documents, objects,
};
use fastrand::Rng;

use crate::{first_document, read_objects};

const TOO_MUCH: &str = "the aliases in this file expand to too much data";

/// Each level repeats the one before it nine times.
fn bomb(seed: &str, levels: usize, level: fn(String) -> String) -> String {
    let levels = (0..levels)
        .map(|n| format!("a{0}: &a{0} {1}\n", n + 1, level(format!("*a{n}, ").repeat(9))));
    format!("a0: &a0 {seed}\n{}", levels.collect::<String>())
}

#[test]
fn alias_bombs_are_refused() {
    let list = |aliases| format!("[{aliases}]");
    for text in [
        bomb("x", 30, list),
        bomb("[]", 30, list),
        bomb(&"x".repeat(100_000), 4, list),
        bomb("{}", 30, |aliases| format!("{{<<: [{aliases}]}}")),
    ] {
        assert_eq!(first_document(&text).unwrap_err().message(), TOO_MUCH);
    }
}

#[test]
fn documents_share_one_budget_for_aliases() {
    let document = bomb(&"x".repeat(1000), 4, |aliases| format!("[{aliases}]")) + "---\n";
    let source = Source::new("f.yaml", document.repeat(100).as_bytes()).unwrap();
    let read = documents(&source).take_while(Result::is_ok).count();
    assert!((1..10).contains(&read), "{read}");
}

#[test]
fn nesting_is_limited_in_every_syntax() {
    let syntaxes: [fn(usize) -> String; 4] = [
        |depth| "[".repeat(depth) + &"]".repeat(depth),
        |depth| "- ".repeat(depth) + "a",
        |depth| "{\"a\":".repeat(depth) + "1" + &"}".repeat(depth),
        |depth| {
            (1..depth)
                .map(|n| format!("- &a{n} [*a{}]\n", n - 1))
                .fold("- &a0 x\n".into(), |text, line| text + &line)
        },
    ];
    for nested in syntaxes {
        first_document(&nested(MAX_DEPTH)).unwrap();
        for depth in [MAX_DEPTH + 1, 50_000] {
            assert_eq!(
                first_document(&nested(depth)).unwrap_err().message(),
                "lists and mappings nest more than 127 deep"
            );
        }
    }
}

#[test]
fn an_oversized_file_is_refused() {
    let error = Source::new("f.yaml", &vec![0; MAX_FILE_BYTES + 1]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "f.yaml: the file is larger than 512 MiB (split it into several files)"
    );
}

#[test]
fn a_long_stream_keeps_its_lines() {
    let objects = read_objects("---\napiVersion: v1\nkind: Pod\n".repeat(10_000)).unwrap();
    assert!(objects.iter().map(|object| object.line().unwrap()).eq((2..30_000).step_by(3)));
}

#[test]
fn any_text_gives_values_or_diagnostics_inside_it() {
    let parts = "a|é|e: |e: |\n|\n  |\r\n|\r|\t|- |---|...|: |? |[|]|{|}|,|\"|'|\\|\\u|&a |*a|<<|!!int |>|#|%|\u{feff}|{\"e\":";
    let parts: Vec<_> = parts.split('|').chain(["|"]).collect();
    let mut rng = Rng::with_seed(3);
    for _ in 0..5000 {
        let text: String = (0..rng.u8(..12)).map(|_| *rng.choice(&parts).unwrap()).collect();
        for read in documents(&Source::new("f.yaml", text.as_bytes()).unwrap()) {
            let range = rng.usize(..6)..rng.usize(..9);
            let error = read.map_or_else(
                |error| error,
                |m| m.error_in_string(&FieldPath::from("e"), range, "bad"),
            );
            assert!(error.position().unwrap().0 <= text.split('\n').count(), "{text:?}");
            let (line, column) = error.position().unwrap();
            assert!(
                error.render(false).contains(&format!("--> f.yaml:{line}:{column}\n")),
                "{text:?}"
            );
        }
    }
}

fn streamed(bytes: Vec<u8>, limit: usize) -> Documents {
    Documents::read("f.yaml", Box::new(std::io::Cursor::new(bytes)), limit)
}

/// What a user sees of each object: its value, and where its name is.
fn described(objects: impl Iterator<Item = Result<Manifest, Diagnostic>>) -> Vec<String> {
    let describe =
        |it: Manifest| format!("{} {}", it.value(), it.error_at(&"metadata.name".into(), "here"));
    objects.map(|it| it.map_or_else(|error| error.to_string(), describe)).collect()
}

#[test]
fn a_file_that_is_read_in_parts_gives_what_it_does_whole() {
    let mut rng = Rng::with_seed(19);
    let yaml = |pad: String| {
        format!(
            "apiVersion: v1\r\nkind: Pod\r\nmetadata: {{pad: '{pad}', name: é}}\r\n--- # next\r\n"
        )
    };
    let json = |pad: String| {
        format!(
            r#"{{"apiVersion": "v1", "kind": "Pod", "metadata": {{"pad": "{pad}", "name": "é"}}}}"#
        )
    };
    let syntaxes: [(&dyn Fn(String) -> String, &str); 3] =
        [(&yaml, ""), (&json, "\n"), (&json, "")];
    for (document, separator) in syntaxes {
        let sizes = (0..400).map(|it| if it == 200 { 90_000 } else { rng.usize(..600) });
        let text = Vec::from_iter(sizes.map(|it| document("é".repeat(it)))).join(separator) + "]";
        let utf16 =
            Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
        let whole = described(objects(&Source::new("f.yaml", text.as_bytes()).unwrap()));
        assert_eq!(whole.len(), 401);
        for bytes in [text.into_bytes(), utf16] {
            assert!(described(streamed(bytes, MAX_FILE_BYTES).objects()) == whole, "{separator:?}");
        }
    }
}

#[test]
fn a_stream_is_refused_when_it_passes_its_limit() {
    let last = streamed(b"a: b\n---\n".repeat(200_000), 1 << 20).last().unwrap();
    assert_eq!(last.unwrap_err().message(), "the file is larger than 1 MiB");
}

#[test]
fn an_object_with_too_many_values_is_refused_and_a_list_of_as_many_is_read() {
    let numbers = format!("[{}1]", "1,".repeat(MAX_OBJECT_VALUES / 4));
    let item = format!(r#"{{"metadata": {{"name": "a"}}, "spec": {numbers}}}"#);
    let items = [&*item; 4].join(",\n  ");
    for start in ["", "# YAML\n"] {
        let document = |key| {
            format!(
                "{start}{{\"apiVersion\": \"v1\", \"{key}\": [\n  {items}], \"kind\": \"PodList\"}}"
            )
        };
        let error = read_objects(document("things")).unwrap_err();
        assert!(error.message().starts_with("this object has more than 1000000 keys and values"));
        let last = read_objects(document("items")).unwrap().remove(3);
        assert_eq!(last.text("/kind"), "Pod");
        let position = last.error_at(&"metadata.name".into(), "here").position();
        assert_eq!(position, Some((5 + start.lines().count(), 25)));
    }
}

#[test]
fn a_mapping_counts_as_three_values() {
    for start in ["", "# YAML\n"] {
        let object = |count| {
            let spec = r#"{"a":1},"#.repeat(count);
            let head = r#""apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}"#;
            read_objects(format!(r#"{start}{{{head}, "spec": [{spec}1]}}"#))
        };
        assert!(object(MAX_OBJECT_VALUES / 5 - 10).is_ok());
        let error = object(MAX_OBJECT_VALUES / 5).unwrap_err();
        assert!(error.message().contains("a mapping counts as 3"));
    }
}

#[test]
fn a_part_may_end_anywhere_in_a_number() {
    let object = |pad: usize| {
        let start = r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}"#;
        format!(
            r#"{start}, "pad": "{}", "x": [{}true]}}"#,
            " ".repeat(pad),
            "-1.5e+1,".repeat(3000)
        )
    };
    for pad in 0..8 {
        let text = object(pad) + &object(0).repeat(5);
        let found = Result::<Vec<_>, _>::from_iter(streamed(text.into_bytes(), usize::MAX));
        assert_eq!(found.unwrap().len(), 6);
    }
}
