//! Many policies are found by the labels that their selectors require.

use std::sync::Arc;

use doorward_core::{Admission, Detail, Effort, Phase, Step};
use doorward_testbed::fixtures::json_patch;
use serde_json::{Value, json};

use crate::harness::{World, object, policy, request};

const KEYS: [&str; 3] = ["tenant", "stage", "kubernetes.io/metadata.name"];
const VALUES: [&str; 4] = ["shop", "a", "b", ""];

fn selector(random: &mut fastrand::Rng) -> Value {
    let count = random.usize(1..3);
    let term = |_| {
        let operator = ["In", "In", "In", "Exists", "NotIn", "DoesNotExist"][random.usize(..6)];
        let count = if operator.ends_with("In") { random.usize(1..3) } else { 0 };
        json!({"key": KEYS[random.usize(..3)], "operator": operator, "values": random.choose_multiple(VALUES, count)})
    };
    json!({"matchExpressions": Value::from_iter((0..count).map(term))})
}

fn labels(random: &mut fastrand::Rng) -> Value {
    let label = |key| random.bool().then(|| (key, VALUES[random.usize(..4)]));
    KEYS.into_iter().take(2).filter_map(label).collect()
}

#[test]
fn the_index_of_labels_leaves_out_no_policy_that_applies() {
    let (random, mut applied) = (&mut fastrand::Rng::with_seed(19), 0);
    let policies = Vec::from_iter((0..90).map(|number| {
        let mut it =
            policy(&format!("p{number:02}"), "{lookups: [], validations: [{expression: 'false'}]}");
        let label = format!(
            "[JSONPatch{{op: 'add', path: '/metadata/labels/stage', value: '{}'}}]",
            VALUES[number % 3]
        );
        it["spec"]["mutations"] = json!([json_patch(&label)]);
        for side in [
            &["namespaceSelector"][..],
            &["objectSelector"],
            &["namespaceSelector", "objectSelector"],
        ][number % 3]
        {
            it["spec"]["matchConstraints"][side] = selector(random);
        }
        it
    }));
    for _ in 0..12 {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": labels(random)}});
        let world =
            World::new(&policies, std::slice::from_ref(&namespace)).with_cache(&[namespace]);
        for phase in Phase::ALL.repeat(4) {
            let [new, old] = [(); 2].map(|()| {
                let mut widget = object("Widget", "w", json!({}));
                widget["metadata"]["labels"] = labels(random);
                widget["metadata"]["labels"]["any"] = "yes".into();
                widget
            });
            let review = request(json!({"operation": "UPDATE", "object": new, "oldObject": old}));
            // With full detail every policy is asked why it does not match.
            let [indexed, scanned] = [Detail::Failures, Detail::Full].map(|detail| {
                let mut admission = Admission::new(
                    Arc::clone(&world.policies),
                    review.clone(),
                    phase,
                    detail,
                    None,
                );
                loop {
                    match admission.step(&world, Effort::Full) {
                        Step::Decided(decision) => break (decision.outcomes, decision.object),
                        Step::Fetch(needs) => {
                            needs.into_iter().for_each(|it| admission.provide(world.fetch(it)))
                        }
                        Step::TooHeavy => {}
                    }
                }
            });
            assert_eq!(indexed, scanned, "{phase:?}");
            applied += indexed.0.len();
        }
    }
    assert!(applied > 1000, "only {applied} policies applied");
}
