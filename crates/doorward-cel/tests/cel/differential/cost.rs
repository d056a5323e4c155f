//! Compares costs. The server does not tell them, so each expression follows padding whose cost the
//! request sets, and a search finds the most padding that stays within the limit.

use kube::Client;
use serde_json::{Value, json};

use super::server::{self, Answer};
use crate::support::{World, compile, kubernetes};

/// `$words` is a list of 20 words, and `$text` a text of 200 characters.
const EXPRESSIONS: &[&str] = &[
    "true",
    "$words.all(w, true)",
    "$words.exists(w, w == 'none')",
    "$words.exists_one(w, w != 'none')",
    "$words.map(w, w).size() > 0",
    "$words.filter(w, w.startsWith('w')).size() > 0",
    "$words.filter(w, w.endsWith('x')).size() > 0",
    "$words.transformList(i, w, i).size() > 0",
    "$words.transformMap(i, w, [w]).size() > 0",
    "$words.all(w, has(object.metadata.labels) && object.metadata.labels['policy'] != w)",
    "$words.all(w, object.?spec.?none.orValue(w) == w)",
    "$words.all(w, object.?data.optMap(d, w).hasValue())",
    "$words.all(w, w in $words && !(w in ['a', 'b']) && !(w in object.data))",
    "$words.all(w, {'k': w}.k == (w == '' ? w : w))",
    "$words.all(w, $text + w != $text)",
    "$words.all(w, $text.matches('^[a-z ]+$') && $text.contains(w))",
    "$words.all(w, $text.replace('o', w).trim().indexOf(w) >= 0)",
    "$words.all(w, $words.isSorted() && $words.join(',') != '' && sets.intersects($words, [w]))",
    "$words.all(w, format.dns1123Label().validate($text).hasValue() && !isURL($text) && !isQuantity($text) && !isIP($text))",
    "$words.all(w, '%s and %s'.format([w, $text]) != '' && string(size($text)) != w)",
    "$words.all(w, cidr('10.0.0.0/8').containsIP('10.0.0.1') && quantity('1Gi').add(1).isGreaterThan(quantity('1')))",
];

/// The first part costs just over 990,000, and the second a tenth of the padding's length.
const PADDING: &str =
    "object.data.big.contains(string(object.data.big)) && object.data.pad.lowerAscii() != ''";
const BIG_CHARS: usize = 9_950;

fn object(index: usize, padding: u64) -> Value {
    let mut object = server::object("cost", index);
    let pad = "x".repeat(10 * usize::try_from(padding).unwrap());
    object["data"] =
        json!({"big": "x".repeat(BIG_CHARS), "pad": pad, "text": "word word ".repeat(20)});
    object
}

async fn most_padding(client: &Client, index: usize) -> u64 {
    let (mut fits, mut too_much) = (1, 10_000);
    while too_much - fits > 1 {
        let middle = u64::midpoint(fits, too_much);
        match server::ask(client, object(index, middle)).await {
            Answer::Text(_) => fits = middle,
            _ => too_much = middle,
        }
    }
    fits
}

/// The expressions whose cost in Doorward is more than a tenth off.
pub async fn disagreements(client: &Client) -> Vec<String> {
    let sources: Vec<_> = EXPRESSIONS.iter().map(|source| spelled_out(source)).collect();
    let padded: Vec<_> =
        sources.iter().map(|source| format!("[{PADDING}, {source}][0] ? 'within' : ''")).collect();
    server::install(client, "cost", &padded.iter().map(String::as_str).collect::<Vec<_>>()).await;

    let world = World::new(&json!({"object": object(0, 1)}));
    let room = most_padding(client, 0).await;
    let mut found = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let theirs = room - most_padding(client, index).await;
        let (_, ours) = world.measure(&compile(source, &kubernetes()), &[]);
        if ours.abs_diff(theirs) > theirs / 10 {
            found.push(format!(
                "{}\n  kube-apiserver: costs {theirs}\n  Doorward:       costs {ours}",
                EXPRESSIONS[index]
            ));
        }
    }
    found
}

fn spelled_out(source: &str) -> String {
    source.replace("$words", "$text.split(' ', 20)").replace("$text", "object.data.text")
}
