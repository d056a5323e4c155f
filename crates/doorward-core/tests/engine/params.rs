//! A Kubernetes policy is judged by the parameters of the moment, whichever it has met before.

use serde_json::{Value, json};

use crate::harness::{World, object, yaml};

fn policy_and_binding(param_ref: &str) -> [Value; 2] {
    let policy = yaml(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: size},
          spec: {paramKind: {apiVersion: example.com/v1, kind: Limit},
            matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: [widgets]}]},
            variables: [{name: max, expression: params.spec.max}],
            validations: [{expression: object.spec.size <= variables.max, messageExpression: \"'over ' + string(variables.max)\"}]}}",
    );
    let binding = yaml(&format!(
        "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: size}},
           spec: {{policyName: size, validationActions: [Deny], paramRef: {{{param_ref}, parameterNotFoundAction: Deny}}}}}}"
    ));
    [policy, binding]
}

fn limit(name: &str, max: usize) -> Value {
    object("Limit", name, json!({"max": max}))
}

#[test]
fn a_new_version_of_the_parameters_counts_at_once() {
    let mut world = World::new(&policy_and_binding("name: limit"), &[limit("limit", 5)]);
    for (cached, size, code) in [(9, 9, 200), (8, 9, 422), (1, 5, 200), (1, 6, 422), (6, 6, 200)] {
        world = world.with_cache(&[limit("limit", cached)]);
        let answer = world.validate(json!({"size": size}));
        assert_eq!(answer.code(), code, "{size} under a cached {cached}");
        assert_eq!(answer.message().ends_with("over 5"), code == 422, "{}", answer.message());
    }
}

#[test]
fn each_of_many_parameter_objects_counts() {
    for strictest in 0..12 {
        let max = |number| if number == strictest { 3 } else { 9 };
        let limits: Vec<_> =
            (0..12).map(|number| limit(&format!("limit-{number:02}"), max(number))).collect();
        let world = World::new(&policy_and_binding("selector: {}"), &limits);
        assert_eq!(world.validate(json!({"size": 3})).code(), 200);
        assert!(world.validate(json!({"size": 4})).message().ends_with("over 3"), "{strictest}");
    }
}
