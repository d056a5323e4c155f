//! A large store, against a plain map.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_core::cluster::{Query, Scope, Select, Store};
use doorward_core::spec::Consistency;
use doorward_json::Document;
use serde_json::{Value, json};

use crate::harness::{World, policy};

#[test]
fn a_store_that_packs_finds_what_a_scan_does_and_reads_no_other_object() {
    let listing =
        policy("p", "{validations: [{expression: \"lookups.parts.list('', {'a': 'b'}) == []\"}]}");
    let spec = World::new(&[listing], &[]).policies.cache_specs().remove(0);
    let (mut store, mut model) = (Store::for_spec(&spec).packing(), BTreeMap::<_, Value>::new());
    let random = &mut fastrand::Rng::with_seed(19);
    let mut pick = |prefix: &str, count: usize| format!("{prefix}{}", random.usize(..count));
    for step in 0..12_000 {
        let (namespace, name) = (pick("n", 20), pick("o", 600));
        if step % 10 == 0 {
            store.remove(&namespace, &name);
            model.remove(&(namespace, name));
            continue;
        }
        let labels = json!({"app": pick("a", 40), "tier": pick("t", 3)});
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        let object = json!({"metadata": metadata, "spec": {"colour": pick("c", 900), "é": [1.5, -7, u64::MAX, null]}});
        store.insert(Arc::new(Document::from_value(&object).unwrap()));
        model.insert((namespace, name), object);
    }
    let plain: usize = store.iter().map(|it| it.heap_size()).sum();
    assert!(store.len() == model.len() && store.bytes() < plain, "nothing is packed");

    for round in 0..200 {
        let namespace = if round % 3 == 0 { String::new() } else { pick("n", 21) };
        let (app, tier, colour, name) =
            (pick("a", 41), pick("t", 3), pick("c", 900), pick("o", 600));
        let by_labels = |labels| {
            Select::Labels(Cow::Owned(
                serde_json::from_value(json!({"matchLabels": labels})).unwrap(),
            ))
        };
        let (select, wanted) = match round % 5 {
            0 => (by_labels(json!({"app": app})), vec![("/metadata/labels/app", &app)]),
            1 => (
                by_labels(json!({"tier": tier, "app": app})),
                vec![("/metadata/labels/app", &app), ("/metadata/labels/tier", &tier)],
            ),
            2 => (by_labels(json!({})), vec![]),
            3 if !namespace.is_empty() => {
                (Select::Name(Cow::Borrowed(&name)), vec![("/metadata/name", &name)])
            }
            _ => (
                Select::Key(Cow::Borrowed(&spec.indexes[0]), Cow::Borrowed(&colour)),
                vec![("/spec/colour", &colour)],
            ),
        };
        let is_by_key = matches!(select, Select::Key(..));
        let (kind, consistency) = (Cow::Borrowed(&spec.kind), Consistency::Cached);
        let query = Query {
            kind,
            namespace: Cow::Borrowed(&namespace),
            is_limited: false,
            select,
            assumes: None,
            consistency,
        };
        let expected = model.iter().filter(|((own, _), object)| {
            (namespace.is_empty() || *own == namespace)
                && wanted.iter().all(|(at, value)| object.pointer(at).unwrap() == *value)
        });
        let expected = Vec::from_iter(expected.map(|(_, object)| object.clone()));
        let scan = store.scan(&query, Scope::Namespaced).unwrap();
        // Two short hashes may collide, which costs a few reads and no more.
        assert!(is_by_key || scan.breadth() <= expected.len() + 1, "{query}");
        if round % 7 == 0 {
            store.unpack(&scan);
            assert_eq!(store.packed(&scan).breadth(), 0);
        }
        let found = store.select(&query, Scope::Namespaced).unwrap();
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| it.root().to_value())),
            expected,
            "{query}"
        );
    }
}
