//! The `hnc` pack.

mod incident;

use std::sync::Arc;

use doorward_cel::Program;
use doorward_core::Policy;
use doorward_packs::BuiltIn;

fn policies() -> Vec<Arc<Policy>> {
    let policies = crate::load(BuiltIn::named("hnc").unwrap()).policy_set();
    policies.policies().iter().map(|it| Arc::clone(&it.policy)).collect()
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
