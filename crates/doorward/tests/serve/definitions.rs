//! Lookups follow what the cluster serves: CRDs that are made anew, and aggregated APIs that are down.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Identity, Version, crds, eventually};
use serde_json::{Value, json};

use crate::examples::{Examples, export, lookup, policy};

#[tokio::test(flavor = "multi_thread")]
async fn lookups_follow_what_is_served() -> Result<()> {
    for version in [Version::default(), Version::V1_24] {
        let plane = ControlPlane::builder().version(version).start().await?;
        a_crd_comes_back_with_another_scope_or_plural(&plane).await?;
        a_dead_aggregated_api_is_an_outage_only_of_itself(&plane).await?;
    }
    Ok(())
}

fn gadget(namespace: &str, name: &str) -> String {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": metadata}).to_string()
}

async fn a_crd_comes_back_with_another_scope_or_plural(plane: &ControlPlane) -> Result<()> {
    let crd = |scope| crds::schemaless("example.com/v1", "Gadget", scope);
    plane.apply(&crd("Cluster").to_string()).await?;
    plane.apply(&gadget("", "old")).await?;
    let sees = "lookups.l.list('default').map(it, it.metadata.name).join(',') == object.spec.slice";
    let policies = ["Cached", "Strong"].map(|consistency| {
        let lookup =
            lookup("example.com/v1", "Gadget", json!({"consistency": consistency, "fields": []}));
        policy(&consistency.to_lowercase(), lookup, sees)
    });
    let examples =
        Examples::start(plane, &Identity::Admin, Some(&policies.join("\n")), "3s").await?;
    let both_see = async |names: &str| {
        for policy in ["strong", "cached"] {
            let answer = examples.ask_about(&export(policy, names)).await?;
            ensure!(answer.0 == 200, "{policy} does not see {names}: {answer:?}");
        }
        Ok(())
    };
    let replace = async |old: &str, new: Value| {
        plane.kubectl(&["delete", "crd", old]).await?.ok()?;
        plane.apply(&new.to_string()).await
    };
    let create = async |plural: &str, namespace: &str, name: &str| {
        let path = format!("/apis/example.com/v1/namespaces/{namespace}/{plural}");
        let args = ["create", "--raw", &path, "-f-"];
        plane.kubectl_with_stdin(&args, &gadget(namespace, name)).await?.ok().map(drop)
    };
    both_see("old").await?;

    replace("gadgets.example.com", crd("Namespaced")).await?;
    create("gadgets", "default", "here").await?;
    create("gadgets", "kube-public", "there").await?;
    both_see("here").await?;

    let renamed = crd("Namespaced").to_string().replace("gadgets", "gizmos");
    replace("gadgets.example.com", serde_json::from_str(&renamed)?).await?;
    create("gizmos", "default", "renamed").await?;
    both_see("renamed").await
}

async fn a_dead_aggregated_api_is_an_outage_only_of_itself(plane: &ControlPlane) -> Result<()> {
    let resources =
        || lookup("meta.k8s.io/v1", "APIResource", json!({"indexes": {"name": "[object.name]"}}));
    let policies = [
        policy("get", resources(), "lookups.l.get(object.spec.slice).hasValue()"),
        policy("by", resources(), "lookups.l.by('name', object.spec.slice).size() > 0"),
    ];
    let examples =
        Examples::start(plane, &Identity::Admin, Some(&policies.join("\n")), "3s").await?;
    let spec = json!({
        "group": "dead.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
        "service": {"namespace": "default", "name": "none"}, "insecureSkipTLSVerify": true,
    });
    let metadata = json!({"name": "v1.dead.example.com"});
    let service = json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": spec});
    plane.apply(&service.to_string()).await?;
    eventually("the API to be listed as down", || async {
        let (code, message) = examples.ask_about(&export("get", "things.dead.example.com")).await?;
        ensure!(code == 503, "{code}: {message}");
        Ok(())
    })
    .await?;
    for (policy, name, code) in [
        ("get", "deployments.apps", 200),
        ("get", "secrets", 200),
        ("get", "things.apps", 422),
        ("by", "secrets", 200),
        ("by", "things", 503),
    ] {
        assert_eq!(examples.ask_about(&export(policy, name)).await?.0, code, "{policy} {name}");
    }
    // `events.k8s.io` has such a resource too, but it is not the whole answer.
    examples.link.throttle(Duration::from_secs(1), |request| request.path == "/api/v1");
    assert_eq!(examples.ask_about(&export("by", "events")).await?.0, 503);
    Ok(())
}
