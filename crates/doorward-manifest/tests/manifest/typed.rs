use serde::Deserialize;

use crate::first_document;

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
struct Policy {
    rules: Vec<Rule>,
    timeout: u32,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Rule {
    expression: String,
    action: Option<Action>,
}

#[derive(Debug, Deserialize, PartialEq)]
enum Action {
    Deny,
    Warn,
}

fn read(text: &str) -> Result<Policy, String> {
    first_document(text).unwrap().deserialize().map_err(|error| error.to_string())
}

#[test]
fn a_null_field_counts_as_absent() {
    assert_eq!(read("rules:\ntimeout: ~"), Ok(Policy::default()));
    let rules = vec![Rule { expression: "a".into(), action: Some(Action::Warn) }];
    assert_eq!(
        read("rules: [{expression: a, action: Warn}]\ntimeout: 3"),
        Ok(Policy { rules, timeout: 3 })
    );
}

#[test]
fn errors_point_at_the_key_or_the_value() {
    for (text, error) in [
        ("rules:\n- expresion: a", "2:3: unknown key `expresion` (did you mean `expression`?)"),
        ("timeout: 1\nother:", "2:1: unknown key `other` (expected one of `rules`, `timeout`)"),
        ("rules:\n- expression: a\n- action: Deny", "3:3: missing key `expression`"),
        (
            "rules:\n- expression: yes",
            "2:15: expected a string, found the boolean true (put it in quotes)",
        ),
        (
            "rules:\n- {expression: a, action: deny}",
            "2:27: unknown value `deny` (did you mean `Deny`?)",
        ),
        ("rules:\n  expression: a", "1:1: expected a list, found a mapping"),
        ("rules:\n- [a, Deny]", "2:3: expected a mapping, found a list"),
        ("timeout: 3s", "1:10: expected an integer from 0 to 4294967295, found the string \"3s\""),
    ] {
        assert_eq!(read(text), Err(format!("f.yaml:{error}")));
    }
}
