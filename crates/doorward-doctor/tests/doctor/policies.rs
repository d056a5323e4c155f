//! What is not an admission webhook, and the path of one write through all of it.

use anyhow::{Result, ensure};
use doorward_doctor::Id::{
    BlocksLifeline, FailsOnRequest, InterceptsLifeline, ParamMissing, TypeWarnings,
};
use doorward_doctor::Severity::{Error, Warning};
use doorward_testbed::{ADMISSION, Client, Network, Reply, eventually, fixtures};
use serde_json::{Value, json};

use crate::cluster::{Cluster, finding, findings_of, left_of};
use crate::{conversions, explain};

#[tokio::test(flavor = "multi_thread")]
async fn conversions_and_policies_are_examined_and_writes_explained() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let mut cluster =
        Cluster::new(&network, network.control_plane().start().await?, "webhook-0").await?;
    conversions::are_examined(&mut cluster).await?;
    policies_are_examined(&mut cluster).await?;
    explain::shows_the_path(&mut cluster).await
}

/// A policy on new ConfigMaps with its own label, and its binding. Both take a merge patch.
pub fn policy(name: &str, expression: &str, [spec, binding]: [Value; 2]) -> [Value; 2] {
    let rule = json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]});
    let constraints =
        json!({"resourceRules": [rule], "objectSelector": {"matchLabels": {"hook": name}}});
    [
        ("", json!({"matchConstraints": constraints, "validations": [{"expression": expression}]}), spec),
        ("Binding", json!({"policyName": name, "validationActions": ["Deny"]}), binding),
    ]
    .map(|(suffix, mut spec, changes)| {
        json_patch::merge(&mut spec, &changes);
        let kind = format!("ValidatingAdmissionPolicy{suffix}");
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    })
}

async fn policies_are_examined(cluster: &mut Cluster) -> Result<()> {
    let Some(_controllers) =
        cluster.plane.start_controllers(&["validatingadmissionpolicy-status-controller"])?
    else {
        return Ok(());
    };
    let with_param = |api_version, kind, name, action| {
        let reference =
            json!({"name": name, "namespace": "default", "parameterNotFoundAction": action});
        [
            json!({"paramKind": {"apiVersion": api_version, "kind": kind}}),
            json!({"paramRef": reference}),
        ]
    };
    let on = |groups: &[&str], resources: &[&str], action| {
        let rule = json!({"operations": ["CREATE", "UPDATE"], "apiGroups": groups, "apiVersions": ["*"], "resources": resources});
        let constraints = json!({"resourceRules": [rule], "objectSelector": null});
        [json!({"matchConstraints": constraints}), json!({"validationActions": [action]})]
    };
    let (owned, rbac) = ("object.metadata.labels.owner != ''", "rbac.authorization.k8s.io");
    let rule = json!({"operations": ["DELETE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]});
    let deleting =
        [json!({"matchConstraints": {"resourceRules": [rule], "objectSelector": null}}), json!({})];
    let cases = [
        (
            "no-param",
            "true",
            with_param("v1", "ConfigMap", "gone", "Deny"),
            Some((ParamMissing, Error)),
        ),
        (
            "no-kind",
            "true",
            with_param("gone.example.com/v1", "Limit", "gone", "Allow"),
            Some((ParamMissing, Error)),
        ),
        ("has-param", "true", with_param("v1", "ConfigMap", "limits", "Deny"), None),
        ("optional-param", "true", with_param("v1", "ConfigMap", "gone", "Allow"), None),
        (
            "owned-leases",
            owned,
            on(&["coordination.k8s.io"], &["leases"], "Deny"),
            Some((BlocksLifeline, Error)),
        ),
        (
            "owned-roles",
            owned,
            on(&[rbac], &["clusterroles"], "Deny"),
            Some((BlocksLifeline, Error)),
        ),
        ("warned-roles", owned, on(&[rbac], &["clusterroles"], "Warn"), None),
        (
            "no-admins",
            "object.roleRef.name != 'cluster-admin'",
            on(&[rbac], &["clusterrolebindings"], "Deny"),
            None,
        ),
        ("owned-pods", owned, on(&[""], &["pods"], "Deny"), Some((BlocksLifeline, Warning))),
        (
            "undeletable",
            "object.metadata.name != 'x'",
            deleting.clone(),
            Some((FailsOnRequest, Error)),
        ),
        ("protected", "oldObject.metadata.name != 'x'", deleting, None),
        (
            "misspelt",
            "object.dta.size() < 9",
            [json!({}), json!({})],
            Some((TypeWarnings, Warning)),
        ),
    ];
    cluster
        .create("/api/v1/namespaces/default/configmaps", json!({"metadata": {"name": "limits"}}))
        .await?;
    let objects = cases
        .iter()
        .flat_map(|(name, expression, changes, _)| policy(name, expression, changes.clone()));
    cluster.plane.apply(&fixtures::list(&Vec::from_iter(objects))).await?;
    let bootstrap =
        cluster.at_url("bootstrap", Reply::allow).await?.with(json!({"objectSelector": null}));
    bootstrap.on(&["CREATE"], rbac, &["clusterrolebindings"]).says(
        InterceptsLifeline,
        Error,
        "system:apiserver",
    );
    cluster.register().await?;

    let client = Client::new(&cluster.plane)?;
    let try_labelled = async |name| {
        let object = json!({"metadata": {"name": "a", "labels": {"hook": name}}});
        client.try_create("default", "configmaps", &object).await
    };
    eventually("the policies to be checked and in force", || async {
        let misspelt =
            client.get(&format!("{ADMISSION}/validatingadmissionpolicies/misspelt")).await?;
        ensure!(misspelt["status"]["typeChecking"]["expressionWarnings"].is_array());
        try_labelled("no-param").await?.refused(422, "no params found")?;
        try_labelled("no-kind").await?.refused(422, "failed to configure policy")
    })
    .await?;

    let before = cluster.doctor(false).await?;
    cluster.assert_expected(&before);
    for (name, .., expected) in cases {
        assert_eq!(findings_of(&before, name), expected.into_iter().collect(), "{name}:\n{before}");
    }
    assert!(finding(&before, "misspelt", TypeWarnings).evidence.contains("undefined field 'dta'"));
    assert!(finding(&before, "owned-roles", BlocksLifeline).evidence.contains("start and upgrade"));

    cluster.paste(&before.findings).await?;
    let after = cluster.doctor(false).await?;
    assert_eq!(left_of(&before, &after), [("misspelt".to_owned(), TypeWarnings)].into(), "{after}");
    let lease = json!({"metadata": {"name": "a"}});
    eventually("the fixes to be in force", || async {
        try_labelled("no-param").await?.admitted()?;
        try_labelled("no-kind").await?.admitted()?;
        client
            .named("system:kube-controller-manager")
            .post("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases?dryRun=All", &lease)
            .await?
            .admitted()
    })
    .await?;
    let all = "validatingadmissionpolicies,validatingadmissionpolicybindings,validatingwebhookconfigurations";
    cluster.plane.kubectl(&["delete", all, "--all"]).await?.ok().map(drop)
}
