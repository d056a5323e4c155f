//! The cache answers only while it is current, and finds its way back after every fault.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Identity, creation_review, eventually};
use serde_json::{Value, json};

use crate::examples::{Examples, control_plane, export, policy, slice};

const BOUND: Duration = Duration::from_secs(3);

#[tokio::test(flavor = "multi_thread")]
async fn the_cache_keeps_its_bound_and_recovers() -> Result<()> {
    let plane = control_plane().await?;
    let examples = Examples::start(&plane, &Identity::Admin, None, "3s").await?;

    plane.apply(&slice("frozen")).await?;
    examples.cache_has("frozen").await?;
    examples.link.freeze();
    no_approval_outlives_the_bound(&examples, "frozen").await?;
    examples.link.restore()?;

    // An API server without etcd still ends its watches cleanly.
    examples.cache_has("frozen").await?;
    plane.freeze_etcd()?;
    no_approval_outlives_the_bound(&examples, "frozen").await?;
    plane.thaw_etcd()?;
    examples.cache_has("frozen").await?;

    plane.restart_api_server().await?;
    plane.apply(&slice("restarted")).await?;
    examples.cache_has("restarted").await?;

    examples.link.cut().await;
    plane.kubectl(&["delete", "slice", "frozen"]).await?.ok()?;
    plane.apply(&slice("unseen")).await?;
    plane.expire_watches().await?;
    examples.link.restore()?;
    examples.cache_has("unseen").await?;
    assert!(
        examples.webhook.process.logs().contains("the kind is listed again"),
        "{}",
        examples.webhook.process.logs()
    );
    assert_eq!(examples.ask("frozen").await?.0, 422);
    assert_eq!(examples.webhook.metric("doorward_cache_objects", &["Slice"]).await?, 2.0);
    Ok(())
}

/// Asks until the answer is "unavailable". No call that began past the bound may be approved.
async fn no_approval_outlives_the_bound(examples: &Examples, slice: &str) -> Result<()> {
    let fault_began = Instant::now();
    loop {
        let asked_after = fault_began.elapsed();
        match examples.ask(slice).await? {
            (200, _) => {
                ensure!(asked_after < BOUND, "approved from a cache that was {asked_after:?} old")
            }
            (code, message) => {
                ensure!(code == 503 && message.contains("could not look up"), "{code}: {message}");
                return Ok(());
            }
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn live_reads_and_the_cache_agree_and_a_bad_kind_harms_only_its_policies() -> Result<()> {
    let plane = control_plane().await?;
    live_reads_and_the_cache_agree(&plane).await?;
    a_missing_or_forbidden_kind_affects_only_its_policies(&plane).await
}

async fn live_reads_and_the_cache_agree(plane: &ControlPlane) -> Result<()> {
    let odd = "a b?c=d&e#f:é";
    plane.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": odd, "namespace": "default", "labels": {"example.com/team": "a"}}}).to_string()).await?;
    let bottomless = format!("{}{}", "[".repeat(500), "]".repeat(500));
    plane
        .kubectl_with_stdin(&["create", "-f-"], &slice("deep").replace("[\"east\"]", &bottomless))
        .await?
        .ok()?;
    let roles = |more: Value| {
        let mut lookup = json!({"name": "l", "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "indexes": {"team": "[object.metadata.labels['example.com/team']]"}});
        lookup.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        lookup
    };
    let finds_the_role = format!(
        "[[lookups.l.get('default', '{odd}').value()], lookups.l.by('team', 'a'), lookups.l.list('default'), lookups.l.list('', {{'example.com/team': 'a'}})]
           .all(found, found.map(role, role.metadata.name) == ['{odd}'] && found[0].kind == 'Role')
         && !lookups.l.get('default', 'a b').hasValue() && !lookups.l.get('nowhere', 'a').hasValue()"
    );
    for (more, max_staleness) in [
        (json!({}), "60s"),
        (json!({"fields": ["kind"]}), "60s"),
        (json!({"consistency": "Strong", "fields": ["kind"]}), "60s"),
        (json!({}), "0s"),
    ] {
        let is_live = max_staleness == "0s" || more.get("consistency").is_some();
        let policies = [
            policy("roles", roles(more), &finds_the_role),
            policy(
                "deep",
                json!({"name": "l", "apiVersion": "example.com/v1", "kind": "Slice"}),
                "lookups.l.list().size() == 1",
            ),
        ];
        let examples =
            Examples::start(plane, &Identity::Admin, Some(&policies.join("\n")), max_staleness)
                .await?;
        assert_eq!(examples.ask_about(&export("roles", "")).await?, (200, String::new()));
        assert_eq!(examples.live_reads().await? > 0.0, is_live);
        assert_eq!(examples.ask_about(&export("deep", "")).await?, (200, String::new()));
    }
    Ok(())
}

async fn a_missing_or_forbidden_kind_affects_only_its_policies(plane: &ControlPlane) -> Result<()> {
    let grant = async |name: &str, resources: &str| {
        plane.apply(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}}}, rules: [{{apiGroups: ['*'], resources: [{resources}], verbs: [get, list, watch]}}]}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: {name}}}, subjects: [{{kind: User, name: doorward}}], roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {name}}}}}"
        ))
        .await
    };
    grant("first", "slices, gadgets").await?;
    let looking_up = |name, api_version, kind| {
        policy(
            name,
            json!({"name": "l", "apiVersion": api_version, "kind": kind}),
            "!lookups.l.get('default', 'x').hasValue()",
        )
    };
    let policies = [
        looking_up("sound", "example.com/v1", "Slice"),
        looking_up("late", "example.com/v1", "Gadget"),
        looking_up("forbidden", "v1", "ConfigMap"),
    ];
    let examples =
        Examples::start(plane, &Identity::User("doorward", &[]), Some(&policies.join("\n")), "3s")
            .await?;
    let admits = |name: &'static str| {
        eventually("the policy to admit", || async {
            let response = examples
                .webhook
                .review("/validate", &creation_review("exports", &export(name, "")))
                .await?;
            ensure!(response["allowed"] == true, "{response}");
            Ok(())
        })
    };
    admits("sound").await?;
    let (code, message) = examples.ask_about(&export("late", "")).await?;
    assert!(
        code == 503 && message.ends_with("is its CustomResourceDefinition installed?"),
        "{message}"
    );
    let (code, message) = examples.ask_about(&export("forbidden", "")).await?;
    assert!(
        code == 500
            && message.contains("lacks the RBAC permission")
            && message.contains("cannot get resource \"configmaps\""),
        "{message}"
    );

    grant("second", "configmaps").await?;
    let crds = std::fs::read_to_string(format!("{}/crds.yaml", crate::examples::EXAMPLES))?;
    plane.apply(&crds.replace("slices", "gadgets").replace("Slice", "Gadget")).await?;
    admits("late").await?;
    admits("forbidden").await?;

    // Once the kind is gone again, its objects are not merely absent.
    plane.kubectl(&["delete", "crd", "gadgets.example.com"]).await?.ok()?;
    eventually("the policy to notice", || async {
        ensure!(examples.ask_about(&export("late", "")).await?.0 == 503);
        Ok(())
    })
    .await
}
