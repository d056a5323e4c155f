//! Sharing variables between policies changes neither their results nor their costs.

use bumpalo::Bump;
use doorward_cel::{Program, Scope, SharedVariables, Variable};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::{World, compile, doorward, variables};

/// Expressions that differ in little. `@` stands for an earlier variable.
const FORMS: &[&str] = &[
    "object.spec.ports",
    "object.spec.ports.map(it, it.port)",
    "object.spec.ports.map(it, it.name)",
    "object.spec.ports.filter(it, has(it.name))",
    "object.spec.?replicas",
    "object.spec.replicas + 1",
    "object.spec.replicas - 1",
    "object.metadata.name.matches('^w')",
    "object.metadata.name.matches('^x')",
    "object.metadata.name.upperAscii()",
    "object.metadata.name.lowerAscii()",
    "[object.spec.?replicas]",
    "[?object.spec.?replicas]",
    "lookups.things.get('a').hasValue()",
    "params",
    "[@, 1]",
    "[@, 1u]",
    "[@, @]",
    "{'a': @}",
    "{'b': @}",
    "lists.range(20).map(it, @)",
];

fn policy(forms: &[(&str, usize)], read: &[usize]) -> (Program, Vec<Variable>) {
    let source = |(at, (form, earlier)): (usize, &(&str, usize))| {
        let earlier = earlier.checked_rem(at).map(|it| format!("variables.v{it}"));
        (format!("v{at}"), form.replace('@', earlier.as_deref().unwrap_or("object.metadata")))
    };
    let sources = Vec::from_iter(forms.iter().enumerate().map(source));
    let variables = variables(sources.iter().map(|(name, it)| (name.as_str(), it.as_str())));
    let reads = Vec::from_iter(read.iter().map(|it| format!("variables.v{}", it % forms.len())));
    let scope = Scope { variables: &variables, ..doorward() };
    (compile(&format!("[{}]", reads.join(", ")), &scope), variables)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_policy_fares_as_it_would_alone(
        policies in prop::collection::vec((
            prop::collection::vec((select(FORMS), 0..4_usize), 1..5),
            prop::collection::vec(0..4_usize, 1..4),
        ), 2..12),
    ) {
        let policies = Vec::from_iter(policies.iter().map(|(forms, read)| policy(forms, read)));
        let (world, arena) = (World::default(), Bump::new());
        let shared = SharedVariables::new(&arena);
        for (program, variables) in policies.iter().chain(&policies) {
            let together = world.measure_in(&arena, Some(&shared), program, variables);
            prop_assert_eq!(together, world.measure(program, variables));
        }
    }
}

#[test]
fn an_equal_variable_is_not_evaluated_again() {
    let policies = [(); 2].map(|()| policy(&[("object.spec.replicas", 0)], &[0]));
    let (first, empty, arena) = (World::default(), World::new(&().into()), Bump::new());
    let shared = SharedVariables::new(&arena);
    for (world, (program, variables)) in [&first, &empty].into_iter().zip(&policies) {
        assert_eq!(world.measure_in(&arena, Some(&shared), program, variables).0, "[3]");
    }
}
