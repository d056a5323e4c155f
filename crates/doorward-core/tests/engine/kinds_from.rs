//! Rules and lookups whose kinds come from `params`.

use doorward_core::{Policy, PolicyKind};
use doorward_manifest::Manifest;
use serde_json::{Value, json};

use crate::harness::{World, part, policy, yaml};

fn with_kinds(kinds: &str) -> Value {
    let spec = "
        matchConstraints: {resourceRules: [{kindsFrom: params.kinds, operations: [CREATE]}]}
        lookups: [{name: all, kinds: [{apiVersion: example.com/v1, kind: Part}], kindsFrom: params.kinds}]
        validations: [{expression: 'size(lookups.all.list()) == 1'}]";
    policy("p", &format!("{spec}\n        params: {{kinds: {kinds}}}"))
}

fn compile(policy: Value, kind: PolicyKind) -> Result<Value, String> {
    Policy::compile(&Manifest::from_value("test", policy), kind)
        .map(|policy| json!(policy.spec()))
        .map_err(|mistake| mistake.to_string())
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
fn the_spec_shows_each_kind_under_its_plural() {
    for (kind, resources) in [
        ("apiVersion: v1, kind: Endpoints", "[endpoints]"),
        ("apiVersion: example.com/v1, kind: Widget", "[widgets]"),
        ("apiVersion: example.com/v1, kind: Gateway", "[gateways]"),
        ("apiVersion: example.com/v1, kind: Mesh", "[meshes, meshs]"),
        ("apiVersion: example.com/v1, kind: Mouse, resource: mice", "[mice]"),
    ] {
        let spec = compile(with_kinds(&format!("[{{{kind}}}]")), PolicyKind::Doorward).unwrap();
        assert_eq!(spec["matchConstraints"]["resourceRules"][0]["resources"], yaml(resources));
        assert_eq!(spec["lookups"][0]["kinds"].as_array().unwrap().len(), 2);
        assert!(!spec.to_string().contains("kindsFrom"), "{spec}");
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
        let mistake = compile(with_kinds(kinds), PolicyKind::Doorward).unwrap_err();
        assert!(mistake.contains(message), "{kinds}: {mistake}");
    }
}

#[test]
fn a_rule_has_one_source_of_kinds_and_only_in_doorwards_own_kind() {
    let mut both = with_kinds("[{apiVersion: v1, kind: Secret}]");
    both["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = json!(["pods"]);
    assert!(compile(both, PolicyKind::Doorward).unwrap_err().contains("takes the place of"));

    let native = yaml(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: p},
          spec: {matchConstraints: {resourceRules: [{kindsFrom: '[]', operations: [CREATE]}]},
                 validations: [{expression: 'true'}]}}",
    );
    assert!(
        compile(native, PolicyKind::Validating).unwrap_err().contains("only an AdmissionPolicy")
    );
}
