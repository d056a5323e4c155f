//! No input makes the compiler or a parser panic, and what they accept is consistent.

use doorward_cel::{Program, with_compiler_stack};
use fastrand::Rng;
use serde_json::json;

use crate::support::{World, compile, doorward};

/// Seeded strings of up to `most` pieces.
fn strings(pieces: &'static str, most: usize, count: usize) -> impl Iterator<Item = String> {
    let pieces: Vec<_> = pieces.split_whitespace().collect();
    let mut rng = Rng::with_seed(1);
    (0..count)
        .map(move |_| (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect())
}

#[test]
fn the_compiler_answers_any_text_with_a_program_or_a_span() {
    let pieces = "object params variables lookups.things x 1 2u .5 'é' \" ''' b'' ( ) ( ) [ ] { } . .? , : ? ! - + \
                  == && .all( .map(x, has( size( cel.bind( Object{ .get( null ` \\ é //";
    let run = || {
        let mut accepted = 0;
        for source in strings(pieces, 7, 4_000) {
            match Program::compile(&source, &doorward()) {
                Ok(program) => {
                    World::default().run(&program, &[]);
                    accepted += 1;
                }
                Err(error) => assert!(source.get(error.span).is_some(), "{source}"),
            }
        }
        accepted
    };
    assert!(with_compiler_stack(run).unwrap() > 50);
}

#[test]
fn a_quantity_is_refused_or_obeys_arithmetic() {
    let program = compile(
        "!isQuantity(object) ? 'refused' : cel.bind(q, quantity(object), \
         q == q && q.compareTo(quantity('0')) == sign(q) && sign(q.sub(q)) == 0 ? q : 'wrong')",
        &doorward(),
    );
    let rereads = compile("quantity(object[0]) == quantity(object[1])", &doorward());
    for text in strings("0 1 9 99999999999 . . - + e E e- Ki Ei m n k i é 400 2147483648", 5, 4_000)
    {
        let result = World::new(&json!({ "object": text })).run(&program, &[]);
        if result == "\"refused\"" || result.ends_with("too many digits") || text.len() > 10 {
            continue;
        }
        let printed: String = serde_json::from_str(&result).unwrap();
        assert_eq!(
            World::new(&json!({"object": [text, printed]})).run(&rereads, &[]),
            "true",
            "{text} {printed}"
        );
    }
}

#[test]
fn a_pattern_that_go_accepts_always_translates() {
    let program = compile("'aé-b'.findAll(object)", &doorward());
    let pieces = r"a é - ^ $ . | ( ) ( ) (?i) (?s: (?P<n> [ [^ ] ] [:alpha:] * + ? { } {2} {1,} , \ \d \W \b \B \Q \E \pN \x{d800} \0 && ~";
    for pattern in strings(pieces, 6, 3_000) {
        let result = World::new(&json!({ "object": pattern })).run(&program, &[]);
        // Go's own refusals quote the pattern. One that does not came from the translation.
        assert!(result.starts_with('[') || result.ends_with('`'), "{pattern}: {result}");
    }
}

#[test]
fn a_label_selector_is_refused_with_a_reason_or_can_be_used() {
    let program = compile(
        "labelSelectorError(object).hasValue() ? (isLabelSelector(object) ? 'wrong' : 'refused') \
         : cel.bind(labels, {'a': '1', 'in': ''}, labelSelector(object).selects(labels) \
           == labelSelector(size(labelSelector(object).operators()) == 0 ? 'a' : object + ',a').selects(labels))",
        &doorward(),
    );
    let mut accepted = 0;
    for text in strings("a a 1 x/y in notin _ _ = == != ! < > ( ) , , é - \0", 7, 6_000) {
        let text = text.replace('_', " ");
        let result = World::new(&json!({ "object": text })).run(&program, &[]);
        assert!(result == "true" || result == "\"refused\"", "{text:?}: {result}");
        accepted += usize::from(result == "true");
    }
    assert!(accepted > 500, "{accepted}");
}
