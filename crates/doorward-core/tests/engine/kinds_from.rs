//! Rules and lookups whose kinds come from `params`.

use serde_json::{Value, json};

use crate::harness::{World, compile, part, policy, yaml};

fn with_kinds(kinds: &str) -> Value {
    let spec = "
        matchConstraints: {resourceRules: [{kindsFrom: params.kinds, operations: [CREATE]}]}
        lookups: [{name: all, kinds: [{apiVersion: example.com/v1, kind: Part}], kindsFrom: params.kinds}]
        validations: [{expression: 'size(lookups.all.list()) == 1'}]";
    policy("p", &format!("{spec}\n        params: {{kinds: {kinds}}}"))
}

#[test]
fn the_kinds_are_matched_and_looked_up_once_each() {
    let policies = [with_kinds(
        "[{apiVersion: example.com/v1, kind: Widget}, {apiVersion: example.com/v1, kind: Part}]",
    )];
    assert_eq!(World::new(&policies, &[part("bolt")]).validate(json!({})).code(), 200);
    assert_eq!(World::new(&policies, &[]).validate(json!({})).code(), 422);
    let others = [with_kinds("[{apiVersion: v1, kind: Secret}]")];
    assert_eq!(World::new(&others, &[]).validate(json!({})).code(), 200);
}

#[test]
fn the_compiled_policy_has_each_kind_under_its_plural() {
    for (kind, resources) in [
        ("apiVersion: v1, kind: Endpoints", "[endpoints]"),
        ("apiVersion: example.com/v1, kind: Widget", "[widgets]"),
        ("apiVersion: example.com/v1, kind: Gateway", "[gateways]"),
        ("apiVersion: example.com/v1, kind: Mesh", "[meshes, meshs]"),
        ("apiVersion: example.com/v1, kind: Mouse, resource: mice", "[mice]"),
    ] {
        let policy = compile(with_kinds(&format!("[{{{kind}}}]"))).unwrap();
        let constraints = json!(policy.constraints);
        assert_eq!(constraints["resourceRules"][0]["resources"], yaml(resources));
        assert_eq!(policy.lookups[0].kinds.len(), 2);
        assert!(!constraints.to_string().contains("kindsFrom"), "{constraints}");
    }
}

#[test]
fn what_is_no_list_of_kinds_is_refused() {
    for (kinds, message) in [
        ("[]", "the policy matches nothing"),
        ("[Secret]", "`kindsFrom` gives no kinds"),
        ("[{kind: Secret}]", "missing field `apiVersion`"),
        ("[{apiVersion: v1, kind: ../x}]", "is not an `apiVersion` and a `kind`"),
        ("[{apiVersion: v1, kind: Secret, resource: '*'}]", "not the name of a resource"),
    ] {
        let error = compile(with_kinds(kinds)).unwrap_err();
        assert!(error.contains(message), "{kinds}: {error}");
    }
}

#[test]
fn a_rule_has_one_source_of_kinds_and_only_in_doorwards_own_kind() {
    let mut both = with_kinds("[{apiVersion: v1, kind: Secret}]");
    both["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = json!(["pods"]);
    assert!(compile(both).unwrap_err().contains("takes the place of"));

    let native = yaml(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: p},
          spec: {matchConstraints: {resourceRules: [{kindsFrom: '[]', operations: [CREATE]}]},
                 validations: [{expression: 'true'}]}}",
    );
    assert!(compile(native).unwrap_err().contains("only an AdmissionPolicy"));
}
