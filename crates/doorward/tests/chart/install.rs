//! Installs the chart, and plays the kubelet for one of its pods.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use doorward_testbed::{
    Authority, ControlPlane, Identity, Network, Pod, Process, Service, Version, eventually,
    mount_config_maps, run,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::alerts::break_glass_command;
use crate::{CHART, DOORWARD, documents, project_file, render};

const ACCOUNT: &str = "system:serviceaccount:gate:doorward";

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/gate/deployments/doorward";

const NEEDS_ITS_SERVICE: &str = "
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: needs-its-service}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  lookups: [{name: services, apiVersion: v1, kind: Service}]
  validations:
  - {expression: 'lookups.services.get(request.namespace, object.metadata.name).hasValue()', message: no such Service}
";

const PLACED: &str = "
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: no-secrets}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: 'false', message: no Secrets here}]
";

pub async fn install(plane: &ControlPlane, values: &Value) -> Result<()> {
    let file = plane.dir().join("values.json");
    fs::write(&file, values.to_string())?;
    let args = [
        "upgrade",
        "--install",
        "doorward",
        CHART,
        "--namespace=gate",
        "--create-namespace",
        "--no-hooks",
    ];
    plane.helm(&[&args[..], &["--values", file.to_str().unwrap()]].concat()).await?.ok().map(drop)
}

async fn pod_template(plane: &ControlPlane) -> Result<Value> {
    let deployment = plane.get(DEPLOYMENT).await?;
    Ok(deployment["spec"]["template"]["spec"].clone())
}

/// Runs the Deployment's arguments as its account, with its ConfigMaps under `root`.
async fn start(plane: &ControlPlane, pod: &Pod, root: &Path) -> Result<Process> {
    let deployment = plane.get(DEPLOYMENT).await?;
    let args = mount_config_maps(plane, &deployment, root).await?;
    let kubeconfig = plane.kubeconfig_for(&Identity::ServiceAccount("gate", "doorward")).await?;
    Process::spawn(pod.command(DOORWARD).args(args).env("KUBECONFIG", kubeconfig))
}

async fn get(pod: &Pod, path: &str) -> Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect((pod.ip(), 9444)).await?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
    stream.read_to_string(&mut reply).await?;
    ensure!(reply.starts_with("HTTP/1.0 200"), "{reply}");
    Ok(reply)
}

/// What the API server says to a dry run of `kubectl create WHAT`.
async fn answer(plane: &ControlPlane, what: &str, holds: &str) -> Result<()> {
    let args: Vec<_> = ["create", "--dry-run=server"].into_iter().chain(what.split(' ')).collect();
    let output = plane.kubectl(&args).await?;
    ensure!(output.stdout.contains(holds) || output.stderr.contains(holds), "{output}");
    Ok(())
}

/// Flags for an API server that shows a client certificate as docs/security.md says, and logs
/// what Doorward's account asks of it.
fn api_server_flags(dir: &Path, callers: &Authority) -> Result<[String; 3]> {
    let (page, certificate) =
        (project_file("docs/security.md"), callers.issue(&["kube-apiserver"])?);
    let mut examples = page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let dir = dir.to_str().unwrap();
    for name in ["admission.yaml", "webhooks.kubeconfig"] {
        let example = examples.next().unwrap().replace("/etc/kubernetes", dir);
        fs::write(format!("{dir}/{name}"), example.replace(".doorward.svc", ".gate.svc"))?;
    }
    fs::write(format!("{dir}/webhook-client.crt"), certificate.pem)?;
    fs::write(format!("{dir}/webhook-client.key"), certificate.key)?;
    let rules = json!([{"level": "Metadata", "users": [ACCOUNT]}]);
    let audit = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules});
    fs::write(format!("{dir}/audit.json"), audit.to_string())?;
    Ok([
        format!("--admission-control-config-file={dir}/admission.yaml"),
        format!("--audit-policy-file={dir}/audit.json"),
        format!("--audit-log-path={dir}/audit.log"),
    ])
}

#[tokio::test]
async fn it_installs_enforces_upgrades_steps_aside_and_uninstalls() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let (dir, callers) = (TempDir::new()?, Authority::new()?);
    let flags = api_server_flags(dir.path(), &callers)?;
    let plane = flags
        .into_iter()
        .fold(network.control_plane(), |plane, flag| plane.flag(flag))
        .start()
        .await?;
    let mut values = json!({
        "policies": {"service": NEEDS_ITS_SERVICE},
        "rbac": {"lookups": [{"apiGroups": [""], "resources": ["services"]}]},
        "clientCA": {"configMap": "callers"},
    });
    install(&plane, &values).await?;
    let callers = format!("--from-literal=ca.crt={}", callers.pem());
    plane.kubectl(&["create", "configmap", "callers", "--namespace=gate", &callers]).await?.ok()?;
    check_pod_is_restricted(&plane).await?;

    let pod = network.pod("doorward-0").await?;
    let doorward = start(&plane, &pod, dir.path()).await?;
    doorward.wait_until("readiness", || get(&pod, "/readyz")).await?;
    Service::new("gate", "doorward", 9443).publish(&plane, &[&pod], &[]).await?;
    plane.apply(PLACED).await?;
    let rules =
        [("configmap orphan", "no such Service"), ("secret generic any", "no Secrets here")];
    for (what, refusal) in rules {
        doorward.wait_until("a refusal", || answer(&plane, what, refusal)).await?;
    }
    answer(&plane, "configmap kubernetes", "created").await?;
    check_metrics(&get(&pod, "/metrics").await?);
    check_rights(&plane, &fs::read_to_string(dir.path().join("audit.log"))?).await?;

    let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/doorward";
    let registered = plane.get(path).await?;
    values["replicas"] = 3.into();
    install(&plane, &values).await?;
    assert_eq!(
        plane.get(path).await?["metadata"]["generation"],
        registered["metadata"]["generation"]
    );

    let command = break_glass_command("docs/runbook.md").replace('\'', "");
    let args: Vec<_> = command.split(' ').skip(1).collect();
    run(plane.kubectl_command(&plane.kubeconfig(), &args), "").await?.ok()?;
    install(&plane, &values).await?;
    for (what, _) in rules {
        eventually("break-glass", || answer(&plane, what, "created")).await?;
    }
    assert_eq!(plane.get(path).await?["metadata"]["labels"]["doorward.dev/paused"], "true");

    plane.helm(&["uninstall", "doorward", "--namespace=gate"]).await?.ok()?;
    let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
    assert_eq!(plane.kubectl(&["get", kinds, "-oname"]).await?.ok()?, "");
    Ok(())
}

#[tokio::test]
async fn it_installs_on_1_24_with_every_option_that_needs_no_operator() -> Result<()> {
    let plane = ControlPlane::builder().version(Version::V1_24).start().await?;
    let mut values = render::everything();
    for operator in ["certManager", "serviceMonitor", "prometheusRule"] {
        values[operator]["enabled"] = false.into();
    }
    install(&plane, &values).await?;
    assert_eq!(pod_template(&plane).await?["hostNetwork"], true);
    Ok(())
}

async fn check_pod_is_restricted(plane: &ControlPlane) -> Result<()> {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict", "labels": labels}});
    let spec = pod_template(plane).await?;
    assert_eq!(spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "strict"}, "spec": spec});
    plane.apply(&format!("{namespace}\n{pod}")).await
}

/// The names of Doorward's metrics in a text.
fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words
        .filter(|word| *word != "doorward_instance")
        .filter(|word| word.strip_prefix("doorward_").is_some_and(|rest| !rest.is_empty()))
        .collect()
}

/// The alerts name only metrics that exist, and the reference names exactly those that do.
fn check_metrics(exposition: &str) {
    let types = exposition.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let exported = types
        .map(|(name, kind)| format!("{name}{}", if kind == "counter" { "_total" } else { "" }));
    let exported: Vec<_> = exported.collect();
    let exported: BTreeSet<_> = exported.iter().map(String::as_str).collect();
    let alerts = documents(&project_file("chart/files/alerts.yaml"))[0].to_string();
    for name in metric_names(&alerts) {
        assert!(exported.contains(name.trim_end_matches("_bucket")), "{name} is not exported");
    }
    let reference = project_file("docs/operations.md") + &project_file("docs/registration.md");
    assert_eq!(metric_names(&reference.replace("_bucket", "")), exported);
}

/// Nothing that it asked for was refused, and it may not do what it has no need of.
async fn check_rights(plane: &ControlPlane, audit_log: &str) -> Result<()> {
    let events: Vec<Value> =
        audit_log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    assert!(events.iter().any(|event| event["objectRef"]["name"] == "doorward-ca"));
    let refused = events.iter().filter(|event| event["responseStatus"]["code"] == 403);
    assert_eq!(
        refused.map(|event| &event["responseStatus"]["message"]).collect::<Vec<_>>(),
        [&Value::Null; 0]
    );

    let questions = [
        "list secrets --namespace=gate",
        "get secrets/another --namespace=gate",
        "get secrets/doorward-ca --namespace=default",
        "update leases/doorward --namespace=default",
        "update configmaps --namespace=gate",
        "create validatingwebhookconfigurations",
        "update mutatingwebhookconfigurations/another",
        "update admissionpolicies.doorward.dev",
        "update services --namespace=default",
        "list pods --all-namespaces",
    ];
    for question in questions {
        let args: Vec<_> =
            ["auth", "can-i", "--as", ACCOUNT].into_iter().chain(question.split(' ')).collect();
        assert_eq!(plane.kubectl(&args).await?.stdout.trim(), "no", "{question}");
    }
    Ok(())
}
