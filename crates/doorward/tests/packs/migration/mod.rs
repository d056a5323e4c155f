//! Runs each pack's migration and way back from its README, word for word, under steady writes.

mod cluster;
mod upstream;

use std::fs;

use anyhow::{Result, anyhow, ensure};

use doorward_testbed::eventually;
use doorward_testbed::manual::{Step, steps};
use doorward_testbed::meanwhile;
use serde_json::{Value, json};

use self::cluster::Cluster;
use self::upstream::{CLASS, GATE, REFUSAL, Release, deployment, path};

const NAMESPACES: &str = "/api/v1/namespaces";

// Two packs share each control plane, paired so that the tests take about as long.

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn to_aws_lbc_and_hnc_and_back() -> Result<()> {
    let cluster = Cluster::start().await?;
    Box::pin(aws_lbc(&cluster)).await?;
    Box::pin(hnc(&cluster)).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn to_pod_security_and_kubeslice_and_back() -> Result<()> {
    let cluster = Cluster::start().await?;
    // First, since its audit would find KubeSlice's Deployment.
    Box::pin(pod_security(&cluster)).await?;
    Box::pin(kubeslice(&cluster)).await
}

async fn hnc(cluster: &Cluster) -> Result<()> {
    let [
        _,
        save,
        enable,
        check,
        delete,
        stub,
        stop,
        stop_ha,
        start,
        start_ha,
        restore,
        disable,
        revoke,
    ] = &blocks("hnc")?;
    cluster.plane.apply(include_str!("../crds/hnc.yaml")).await?;
    add_namespace(cluster, "hnc-system", json!({})).await?;
    let (group, upstream) = ("hnc.x-k8s.io", &cluster.upstream);
    let label = ["namespacelabel.hnc.x-k8s.io", "", "namespaces"];
    let mutating =
        upstream.configuration("Mutating", "hnc-mutating-webhook-configuration", &[label]);
    let validating = upstream.configuration(
        "Validating",
        "hnc-validating-webhook-configuration",
        &[
            ["subnamespaceanchors.hnc.x-k8s.io", group, "subnamespaceanchors"],
            ["hierarchyconfigurations.hnc.x-k8s.io", group, "hierarchyconfigurations"],
            ["hncconfigurations.hnc.x-k8s.io", group, "hncconfigurations"],
            ["namespaces.hnc.x-k8s.io", "", "namespaces"],
            ["objects.hnc.x-k8s.io", "rbac.authorization.k8s.io", "roles"],
            ["hrq.hnc.x-k8s.io", group, "hierarchicalresourcequotas"],
            ["resourcesquotasstatus.hnc.x-k8s.io", "", "resourcequotas/status"],
        ],
    );
    let certificates = "--enable-internal-cert-management";
    let controller = deployment("hnc-system", "hnc-controller-manager", &[certificates]);
    let objects = vec![mutating, validating.clone(), controller.clone()];
    let release = Release::install(cluster, objects).await?;

    let roles = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles";
    let labelled = |key: &str| json!({"metadata": {"name": "bad", "labels": {key: "1"}}});
    // One rule is placed in the API server, and one runs in the webhook.
    let holds = || async {
        admitted(cluster, NAMESPACES, &json!({"metadata": {"name": "good"}})).await?;
        admitted(cluster, roles, &json!({"metadata": {"name": "good"}})).await?;
        let forged = labelled("x.tree.hnc.x-k8s.io/depth");
        refused(cluster, NAMESPACES, &forged, [REFUSAL, "hnc-namespace-labels"]).await?;
        let copy = labelled("hnc.x-k8s.io/inherited-from");
        refused(cluster, roles, &copy, [REFUSAL, "policy hnc-object"]).await
    };
    let webhooks = || async {
        let stored = cluster.client.get(&path(&validating)).await?;
        let names = stored["webhooks"].as_array().unwrap().iter().map(|it| it["name"].as_str());
        anyhow::Ok(Vec::from_iter(names.flatten()).join(" ").replace(".hnc.x-k8s.io", ""))
    };
    let steps = async {
        save_webhooks(cluster, save, "hnc-webhooks.json").await?;
        cluster.enable("hnc", [enable, check], "hnc-parent").await?;
        release.is_as_installed().await?;
        // The manual's upgrade must keep what these steps have set.
        let upgrade = scripts("docs/install.md")?.into_iter().find(|it| it.contains("image.tag"));
        for block in [delete, stub, stop, &upgrade.unwrap()] {
            cluster.run(block).await?;
        }
        assert_eq!(webhooks().await?, "objects");
        let stored = cluster.client.get(&path(&controller)).await?;
        let args = &stored["spec"]["template"]["spec"]["containers"][0]["args"];
        assert_eq!(*args, json!(["--no-webhooks", certificates]));
        assert!(!upstream.is_serving());
        holds().await?;

        // With this second Deployment, the cluster is a high-availability install before its last step.
        let replicas = deployment("hnc-system", "hnc-controller-manager-ha", &["--webhooks-only"]);
        cluster.plane.apply(&replicas.to_string()).await?;
        for (block, serves) in [(stop_ha, false), (start_ha, true)] {
            cluster.run(block).await?;
            assert_eq!(upstream.is_serving(), serves, "{block}");
        }
        cluster.client.delete(&path(&replicas)).await?.admitted()?;

        cluster.run(start).await?;
        cluster.run(restore).await?;
        release.is_back().await?;
        cluster.disable(disable).await?;
        cluster.revoke(revoke, "secrets").await
    };
    throughout(steps, holds).await
}

async fn kubeslice(cluster: &Cluster) -> Result<()> {
    let [_, save, enable, check, delete, stop, start, restore, disable, revoke] =
        &blocks("kubeslice")?;
    cluster.plane.apply(include_str!("../crds/kubeslice.yaml")).await?;
    add_namespace(cluster, "kubeslice-controller", json!({})).await?;
    let project = json!({"kubeslice-controller-resource-name": "Project-kubeslice-demo"});
    add_namespace(cluster, "kubeslice-demo", project).await?;
    let configuration = |phase: &str, webhook| {
        let name = format!("kubeslice-controller-{}-webhook-configuration", phase.to_lowercase());
        cluster.upstream.configuration(
            phase,
            &name,
            &[[webhook, "controller.kubeslice.io", "clusters"]],
        )
    };
    let objects = vec![
        configuration("Mutating", "mcluster.kb.io"),
        configuration("Validating", "vcluster.kb.io"),
        deployment("kubeslice-controller", "kubeslice-controller-manager", &["--leader-elect"]),
    ];
    let release = Release::install(cluster, objects).await?;

    let holds = || async {
        let object = |name| json!({"apiVersion": "controller.kubeslice.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name}});
        let clusters =
            |it| format!("/apis/controller.kubeslice.io/v1alpha1/namespaces/{it}/clusters");
        admitted(cluster, &clusters("kubeslice-demo"), &object("good")).await?;
        let words = [REFUSAL, "policy kubeslice-belongs-in-project"];
        refused(cluster, &clusters("default"), &object("bad"), words).await
    };
    let steps = async {
        save_webhooks(cluster, save, "kubeslice-webhooks.json").await?;
        cluster.enable("kubeslice", [enable, check], "kubeslice-cluster").await?;
        release.is_as_installed().await?;
        cluster.run(delete).await?;
        cluster.run(stop).await?;
        assert!(!cluster.upstream.is_serving());
        holds().await?;
        cluster.run(start).await?;
        cluster.run(restore).await?;
        cluster.disable(disable).await?;
        cluster.revoke(revoke, "sliceconfigs.controller.kubeslice.io").await?;
        release.is_back().await
    };
    throughout(steps, holds).await
}

async fn aws_lbc(cluster: &Cluster) -> Result<()> {
    let [save, enable, check, remove, check_gate, restore, disable, revoke] = &blocks("aws-lbc")?;
    cluster.plane.apply(include_str!("../crds/aws-lbc.yaml")).await?;
    let opt_in = json!({"elbv2.k8s.aws/pod-readiness-gate-inject": "enabled"});
    add_namespace(cluster, "store", opt_in).await?;
    let services = "/api/v1/namespaces/store/services";
    let service = |name, kind| json!({"metadata": {"name": name}, "spec": {"type": kind, "selector": {"app": "cart"}, "ports": [{"port": 80}]}});
    cluster.client.post(services, &service("cart", "ClusterIP")).await?.admitted()?;
    let binding = json!({
        "apiVersion": "elbv2.k8s.aws/v1beta1", "kind": "TargetGroupBinding",
        "metadata": {"name": "cart", "namespace": "store"},
        "spec": {"targetType": "ip", "serviceRef": {"name": "cart"}},
    });
    cluster.plane.apply(&binding.to_string()).await?;
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "cart", "namespace": "store", "labels": {"app": "cart"}},
        "spec": {"containers": [{"name": "app", "image": "cart"}]},
    });
    cluster.shell.save("pod.yaml", &pod.to_string())?;
    let kept = "mtargetgroupbinding.elbv2.k8s.aws";
    let mutating = cluster.upstream.configuration(
        "Mutating",
        "aws-load-balancer-webhook",
        &[
            ["mpod.elbv2.k8s.aws", "", "pods"],
            ["mservice.elbv2.k8s.aws", "", "services"],
            [kept, "elbv2.k8s.aws", "targetgroupbindings"],
        ],
    );
    let release = Release::install(cluster, vec![mutating.clone()]).await?;

    let holds = || async {
        let gated = admitted(cluster, "/api/v1/namespaces/store/pods", &pod).await?;
        ensure!(gated["spec"]["readinessGates"] == json!([{"conditionType": GATE}]), "{gated}");
        let classed = admitted(cluster, services, &service("front", "LoadBalancer")).await?;
        ensure!(classed["spec"]["loadBalancerClass"] == CLASS, "{classed}");
        Ok(())
    };
    let steps = async {
        save_webhooks(cluster, save, "lbc-webhooks.json").await?;
        cluster.enable("aws-lbc", [enable, check], "aws-lbc-probe").await?;
        release.is_as_installed().await?;
        cluster.run(remove).await?;
        let left = cluster.client.get(&path(&mutating)).await?["webhooks"].take();
        assert_eq!((&left[0]["name"], left.get(1)), (&json!(kept), None));
        cluster.run(check_gate).await?;
        cluster.run(restore).await?;
        cluster.disable(disable).await?;
        cluster.revoke(revoke, "services").await?;
        release.is_back().await
    };
    throughout(steps, holds).await
}

async fn pod_security(cluster: &Cluster) -> Result<()> {
    let [_, audit, enable, check, unlabel, relabel, disable] = &blocks("pod-security")?;
    let enforce = "pod-security.kubernetes.io/enforce";
    add_namespace(cluster, "shop", json!({enforce: "restricted"})).await?;
    let context = json!({
        "allowPrivilegeEscalation": false, "runAsNonRoot": true,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let pod = |context| json!({"metadata": {"name": "app"}, "spec": {"containers": [{"name": "app", "image": "app", "securityContext": context}]}});
    // Only the level `restricted` refuses the second.
    let (good, bad) = (pod(context), pod(json!({})));

    cluster.client.post("/api/v1/namespaces/default/pods", &bad).await?.admitted()?;
    let found = cluster.shell.run(audit).await?;
    assert!(!found.success() && found.stdout.contains("default/app"), "{found}");
    cluster.client.delete("/api/v1/namespaces/default/pods/app").await?.admitted()?;
    cluster.run(audit).await?;

    let pods = "/api/v1/namespaces/shop/pods";
    let holds = || async {
        admitted(cluster, pods, &good).await?;
        refused(cluster, pods, &bad, ["violates PodSecurity", "policy pod-security-pods"]).await
    };
    let level = || async {
        let shop = cluster.client.get("/api/v1/namespaces/shop").await?;
        anyhow::Ok(shop["metadata"]["labels"][enforce].clone())
    };
    let steps = async {
        cluster.enable("pod-security", [enable, check], "pod-security-pods").await?;
        cluster.run(unlabel).await?;
        assert_eq!(level().await?, Value::Null);
        holds().await?;
        cluster.run(relabel).await?;
        assert_eq!(level().await?, "restricted");
        cluster.disable(disable).await
    };
    throughout(steps, holds).await
}

/// Every `sh` block of a pack's README, so that none can be added without a place in the test.
fn blocks<const N: usize>(pack: &str) -> Result<[String; N]> {
    let all = scripts(&format!("packs/{pack}/README.md"))?;
    all.try_into().map_err(|all| anyhow!("not {N} blocks: {all:#?}"))
}

fn scripts(page: &str) -> Result<Vec<String>> {
    let script = |step| if let Step::Script(script) = step { Some(script) } else { None };
    Ok(steps(page)?.into_iter().filter_map(script).collect())
}

/// From the moment that upstream's webhooks answer, no write may get a wrong answer.
async fn throughout<F: Future<Output = Result<()>>>(
    steps: impl Future<Output = Result<()>>,
    holds: impl Fn() -> F,
) -> Result<()> {
    eventually("upstream to answer", &holds).await?;
    meanwhile(steps, holds).await
}

async fn save_webhooks(cluster: &Cluster, block: &str, file: &str) -> Result<()> {
    cluster.run(block).await?;
    let saved = fs::read_to_string(cluster.shell.folder().join(file))?;
    for field in ["resourceVersion", "uid", "creationTimestamp", "generation"] {
        ensure!(!saved.contains(&format!("\"{field}\"")), "{field} is in\n{saved}");
    }
    Ok(())
}

async fn add_namespace(cluster: &Cluster, name: &str, labels: Value) -> Result<()> {
    let namespace = json!({"metadata": {"name": name, "labels": labels}});
    cluster.client.post(NAMESPACES, &namespace).await?.admitted().map(drop)
}

async fn admitted(cluster: &Cluster, path: &str, object: &Value) -> Result<Value> {
    cluster.client.post(&format!("{path}?dryRun=All"), object).await?.admitted()
}

/// A verdict in upstream's words or in Doorward's. A failed call is neither.
async fn refused(cluster: &Cluster, path: &str, object: &Value, words: [&str; 2]) -> Result<()> {
    let answer = cluster.client.post(&format!("{path}?dryRun=All"), object).await?;
    let is_known = words.iter().any(|it| answer.message().contains(it));
    ensure!((400..500).contains(&answer.code) && is_known, "{path}: {answer:?}");
    Ok(())
}
