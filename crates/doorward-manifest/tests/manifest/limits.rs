use doorward_manifest::{FieldPath, MAX_DEPTH, MAX_FILE_BYTES, Source, documents};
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
