//! Which consistency a lookup gets, and where one may not be named.

use doorward_core::spec::Consistency::{Cached, Serializable, Strong};

use crate::harness::{compile, policy};

#[test]
fn a_search_among_the_kind_that_the_policy_guards_is_serializable_by_default() {
    let (by, list) = ("lookups.it.by('name', 'a') == []", "variables.all == []");
    for (resource, named, expression, action, expected) in [
        ("configmaps", "", by, "Deny", Serializable),
        ("configmaps", "", list, "Deny", Serializable),
        ("'*'", "", by, "Deny", Serializable),
        ("configmaps", "", "lookups.it.get('a', 'b').hasValue()", "Deny", Cached),
        ("services", "", by, "Deny", Cached),
        ("configmaps", "", by, "Warn", Cached),
        ("configmaps", "consistency: Cached,", by, "Deny", Cached),
        ("configmaps", "consistency: Strong,", by, "Deny", Strong),
    ] {
        let spec = format!(
            r#"{{matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [{resource}]}}]}},
                lookups: [{{name: it, apiVersion: v1, kind: ConfigMap, {named} indexes: {{name: '[object.metadata.name]'}}}}],
                variables: [{{name: all, expression: 'lookups.it.list()'}}],
                validations: [{{expression: "{expression}"}}], validationActions: [{action}]}}"#
        );
        assert_eq!(compile(policy("p", &spec)).unwrap().lookups[0].consistency, expected, "{spec}");
    }
}

#[test]
fn a_snapshot_needs_fields_and_is_never_of_secrets() {
    for (lookup, problem) in [
        ("apiVersion: v1, kind: ConfigMap", "a Snapshot needs `fields`"),
        ("apiVersion: v1, kind: Secret, fields: []", "Secrets cannot be a Snapshot"),
        (
            "kinds: [{apiVersion: v1, kind: Pod}, {apiVersion: v1, kind: Secret}], fields: []",
            "Secrets",
        ),
        ("apiVersion: meta.k8s.io/v1, kind: APIResource, fields: []", "always read live"),
    ] {
        let spec = format!(
            "{{lookups: [{{name: it, consistency: Snapshot, {lookup}}}], validations: [{{expression: 'true'}}]}}"
        );
        let error = compile(policy("p", &spec)).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}
