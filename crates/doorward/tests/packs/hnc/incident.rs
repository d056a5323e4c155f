//! HNC's incident: the API server cannot reach the webhook. Doorward runs with the chart's permissions.

use std::process::Command;

use anyhow::{Result, ensure};
use doorward_testbed::{
    CHART, ControlPlane, Identity, Output, Process, Signal, eventually, free_port,
};
use serde_json::{Value, json};

const CONTROLLER: &str = "system:serviceaccount:hnc-system:default";
const INCLUDED: &str = "hnc.x-k8s.io/included-namespace";
const PARAMS: &str = r#"{"propagatedKinds": [{"apiVersion": "v1", "kind": "Secret"}]}"#;
const STUB: &str = "validatingwebhookconfiguration/hnc-validating-webhook-configuration";

#[tokio::test(flavor = "multi_thread")]
async fn the_api_server_takes_over_all_that_a_new_namespace_needs() -> Result<()> {
    let cluster = Cluster::start(ControlPlane::start().await?).await?;
    cluster.the_rules_hold().await?;
    cluster.selectors_parse_as_in_the_api_server().await?;
    cluster.the_chart_leaves_hncs_own_configuration_alone().await?;

    cluster.doorward.signal(Signal::STOP)?;
    let calls = cluster.webhook_calls().await?;
    let created = cluster.apply("admin", &namespace("fresh", json!({}))).await?.ok()?;
    assert!(created.contains(INCLUDED), "{created}");
    assert_eq!(cluster.webhook_calls().await?, calls);
    cluster.survives_the_outage().await
}

#[tokio::test(flavor = "multi_thread")]
async fn without_mutating_policies_only_the_label_fails_open() -> Result<()> {
    let plane = ControlPlane::builder()
        .flag("--feature-gates=MutatingAdmissionPolicy=false")
        .flag("--runtime-config=admissionregistration.k8s.io/v1beta1=false");
    let cluster = Cluster::start(plane.start().await?).await?;

    cluster.doorward.signal(Signal::STOP)?;
    let created = cluster.apply("admin", &namespace("fresh", json!({}))).await?.ok()?;
    assert!(!created.contains(INCLUDED), "{created}");
    cluster.survives_the_outage().await
}

struct Cluster {
    doorward: Process,
    plane: ControlPlane,
}

impl Cluster {
    async fn start(plane: ControlPlane) -> Result<Self> {
        plane.apply(include_str!("../crds/hnc.yaml")).await?;
        install_chart(&plane).await?;
        let kubeconfig =
            plane.kubeconfig_for(&Identity::ServiceAccount("doorward", "doorward")).await?;
        let params = plane.dir().join("hnc.json");
        std::fs::write(&params, PARAMS)?;
        let address = format!("127.0.0.1:{}", free_port()?);
        let doorward = Process::spawn(
            Command::new(env!("CARGO_BIN_EXE_doorward"))
                .args(["serve", "--namespace=doorward", "--metrics-listen=127.0.0.1:0"])
                .args(["--listen", &address, "--register-url", &format!("https://{address}")])
                .args(["--pack", &format!("hnc={}", params.display()), "--kubeconfig"])
                .arg(kubeconfig),
        )?;
        let cluster = Self { doorward, plane };
        cluster.doorward.wait_until("the pack to be in force", || cluster.is_in_force()).await?;
        for object in [in_tree(&["org"]), in_tree(&["team", "org"]), hierarchy("team", "org")] {
            cluster.apply(CONTROLLER, &object).await?.ok()?;
        }
        Ok(cluster)
    }

    async fn is_in_force(&self) -> Result<()> {
        let labelled = self.dry_run("admin", &namespace("probe", json!({}))).await?.ok()?;
        ensure!(labelled.contains(INCLUDED), "{labelled}");
        refused(self.dry_run("admin", &in_tree(&["probe"])).await?, "ValidatingAdmissionPolicy")?;
        refused(self.dry_run("admin", &hierarchy("kube-system", "")).await?, "does not manage")?;
        let entries =
            self.plane.kubectl(&["get", "validatingwebhookconfiguration/doorward", "-oyaml"]);
        ensure!(entries.await?.ok()?.contains("failurePolicy: Fail"), "still on probation");
        Ok(())
    }

    async fn the_rules_hold(&self) -> Result<()> {
        let anchor =
            hnc("SubnamespaceAnchor", json!({"name": "a", "namespace": "kube-system"}), json!({}));
        refused(self.apply("admin", &anchor).await?, "does not manage kube-system")?;
        refused(self.apply("admin", &hierarchy("org", "team")).await?, "org -> team -> org")?;

        let grant =
            ["create", "clusterrole", "tenant", "--verb=create,get,patch", "--resource=namespaces"];
        self.plane.kubectl(&grant).await?.ok()?;
        let bind =
            ["create", "clusterrolebinding", "tenant", "--clusterrole=tenant", "--user=alice"];
        self.plane.kubectl(&bind).await?.ok()?;
        eventually("alice's permissions", || async {
            refused(
                self.dry_run("alice", &subnamespace("sly", "org")).await?,
                "alice may not update",
            )
        })
        .await?;

        let resources = json!({"resources": [{"resource": "secrets"}, {"resource": "configmaps"}]});
        let config = hnc("HNCConfiguration", json!({"name": "config"}), resources);
        for namespace in ["org", "team"] {
            self.apply("admin", &secret(namespace)).await?.ok()?;
        }
        eventually("the clash to be seen", || async {
            refused(
                self.dry_run("admin", &config).await?,
                "the Secret key in team would be overwritten",
            )
        })
        .await?;
        self.plane.kubectl(&["delete", "secret", "key", "--namespace=org"]).await?.ok()?;
        let accepted = self.apply("admin", &config).await?;
        assert!(
            accepted.success() && accepted.stderr.contains("does not watch configmaps"),
            "{accepted}"
        );
        eventually("the mode to be seen", || async {
            refused(self.dry_run("admin", &secret("org")).await?, "of the same name in team")
        })
        .await?;
        refused(self.plane.kubectl(&["delete", "hncconfiguration", "config"]).await?, "needs its")
    }

    async fn survives_the_outage(&self) -> Result<()> {
        let wrong = namespace("wrong", json!({"labels": {INCLUDED: "false"}}));
        refused(self.apply("admin", &wrong).await?, "to \"true\"")?;
        refused(self.apply("admin", &in_tree(&["forged", "org"])).await?, "only HNC may")?;

        let calls = self.webhook_calls().await?;
        let system = namespace("kube-system", json!({"labels": {INCLUDED: "true"}}));
        refused(self.apply("admin", &system).await?, "remove the label")?;
        self.plane.kubectl(&["label", "namespace", "team", "colour=red"]).await?.ok()?;
        let mut copy = secret("sub");
        copy["metadata"]["labels"] = json!({"hnc.x-k8s.io/inherited-from": "org"});
        for write in
            [subnamespace("sub", "org"), in_tree(&["sub", "org"]), hierarchy("sub", "org"), copy]
        {
            self.apply(CONTROLLER, &write).await?.ok()?;
        }
        let delete = ["delete", "namespace", "sub", "--wait=false", "--as", CONTROLLER, MASTERS];
        self.plane.kubectl(&delete).await?.ok()?;
        assert_eq!(
            self.webhook_calls().await?,
            calls,
            "one of these writes waited for the webhook"
        );

        // What needs a lookup stays closed, and opens again by itself.
        let moved = hierarchy("team", "");
        refused(self.apply("admin", &moved).await?, "failed calling webhook")?;
        assert!(self.webhook_calls().await? > calls);
        self.doorward.signal(Signal::CONT)?;
        eventually("the move", || async { self.apply("admin", &moved).await?.ok().map(drop) }).await
    }

    async fn selectors_parse_as_in_the_api_server(&self) -> Result<()> {
        let pieces = ["a", "1", "x/y", " in ", " notin", "=", "!", "<", "(", ")", ",", " ", "-"];
        let mut rng = fastrand::Rng::with_seed(1);
        let texts: Vec<String> = (["", "a", "a in (", "a=1,"].iter().cycle().take(800))
            .map(|start| {
                (0..rng.usize(..5))
                    .fold(start.to_string(), |text, _| text + pieces[rng.usize(..pieces.len())])
            })
            .collect();
        let file = self.plane.dir().join("selectors.json");
        std::fs::write(
            &file,
            json!({"apiVersion": "v1", "kind": "Texts", "texts": texts}).to_string(),
        )?;
        let call = "object.texts.map(text, isLabelSelector(text))";
        let ran = crate::doorward(&["eval", call, "--object", file.to_str().unwrap()]);
        let (ours, client): (Vec<bool>, _) =
            (serde_json::from_str(&ran.to_string())?, self.plane.client()?);
        for (text, ours) in texts.iter().zip(ours) {
            let list = kube::core::Request::new("/api/v1/limitranges")
                .list(&kube::api::ListParams::default().labels(text))?;
            assert_eq!(client.request_text(list).await.is_ok(), ours, "{text:?}");
        }
        Ok(())
    }

    async fn the_chart_leaves_hncs_own_configuration_alone(&self) -> Result<()> {
        let stub = || async { self.plane.kubectl(&["get", STUB, "-oyaml"]).await?.ok() };
        assert!(stub().await?.contains("name: objects.hnc.x-k8s.io"));
        let render =
            ["upgrade", "doorward", CHART, "-ndoorward", "--reuse-values", "--dry-run=server"];
        let has_stub =
            || async { anyhow::Ok(self.plane.helm(&render).await?.ok()?.contains("objects.hnc")) };
        assert!(has_stub().await?);
        self.plane.kubectl(&["label", STUB, "app.kubernetes.io/name-"]).await?.ok()?;
        assert!(!has_stub().await?);
        Ok(())
    }

    /// How often the API server has called, or tried to call, any webhook.
    async fn webhook_calls(&self) -> Result<u64> {
        let metrics = self.plane.kubectl(&["get", "--raw=/metrics"]).await?.ok()?;
        let series = metrics
            .lines()
            .filter(|line| line.starts_with("apiserver_admission_webhook_request_total"));
        series.map(|line| Ok(line.rsplit(' ').next().unwrap().parse::<u64>()?)).sum()
    }

    async fn apply(&self, user: &str, object: &Value) -> Result<Output> {
        self.write(user, object, "--dry-run=none").await
    }

    async fn dry_run(&self, user: &str, object: &Value) -> Result<Output> {
        self.write(user, object, "--dry-run=server").await
    }

    async fn write(&self, user: &str, object: &Value, dry_run: &str) -> Result<Output> {
        let group = if user == "alice" { "--as-group=tenants" } else { MASTERS };
        let args = ["apply", "--validate=false", "-f-", "-ojson", dry_run, "--as", user, group];
        self.plane.kubectl_with_stdin(&args, &object.to_string()).await
    }
}

const MASTERS: &str = "--as-group=system:masters";

async fn install_chart(plane: &ControlPlane) -> Result<()> {
    let values = format!(r#"packs.hnc={{"enabled": true, "stub": true, "params": {PARAMS}}}"#);
    let install = ["install", "doorward", CHART, "-ndoorward", "--create-namespace"];
    plane.helm(&[&install[..], &["--set-json", &values]].concat()).await?.ok().map(drop)
}

fn refused(output: Output, message: &str) -> Result<()> {
    ensure!(!output.success() && output.stderr.contains(message), "no {message:?} in {output}");
    Ok(())
}

fn namespace(name: &str, mut metadata: Value) -> Value {
    metadata["name"] = json!(name);
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}

fn subnamespace(name: &str, parent: &str) -> Value {
    namespace(name, json!({"annotations": {"hnc.x-k8s.io/subnamespace-of": parent}}))
}

/// The first of `line`, as the controller labels it below the others.
fn in_tree(line: &[&str]) -> Value {
    let depths = line.iter().enumerate();
    let labels: Value = depths
        .map(|(depth, name)| (format!("{name}.tree.hnc.x-k8s.io/depth"), depth.to_string()))
        .chain([(INCLUDED.to_owned(), "true".to_owned())])
        .collect();
    namespace(line[0], json!({"labels": labels}))
}

fn hnc(kind: &str, metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": "hnc.x-k8s.io/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec})
}

fn hierarchy(namespace: &str, parent: &str) -> Value {
    let metadata = json!({"name": "hierarchy", "namespace": namespace});
    hnc("HierarchyConfiguration", metadata, json!({"parent": parent}))
}

fn secret(namespace: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": namespace}})
}
