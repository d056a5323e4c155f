//! The `hnc` pack.

mod incident;

use std::collections::BTreeSet;
use std::sync::Arc;

use doorward_cel::{Program, with_compiler_stack};
use doorward_core::Policy;
use doorward_core::formats::admission_policy::lower;
use doorward_packs::Pack;

fn policies() -> Vec<Arc<Policy>> {
    let compile = || {
        let manifests = Pack::named("hnc").unwrap().manifests(None).unwrap();
        manifests.iter().map(|it| lower(it).unwrap().policy).collect()
    };
    with_compiler_stack(compile).unwrap()
}

#[test]
fn the_api_server_can_evaluate_every_exemption_and_the_rules_for_a_new_namespace() {
    for policy in policies() {
        let is_placed = ["hnc-namespace-included", "hnc-namespace-labels"].contains(&&*policy.name);
        let programs: Vec<&Program> = if is_placed {
            policy.programs().collect()
        } else {
            policy.conditions.iter().map(|it| &it.program).collect()
        };
        for program in programs {
            assert!(program.is_portable(), "{policy:?}: {}", program.source());
        }
    }
}

#[test]
fn the_three_overwrite_checks_agree_on_what_propagates() {
    let policies = policies();
    let variables = policies.iter().flat_map(|policy| &policy.variables);
    let copies: Vec<_> =
        variables.filter(|it| it.name == "overwrites").map(|it| it.program.source()).collect();
    assert_eq!((copies.len(), BTreeSet::from_iter(&copies).len()), (3, 1));
}
