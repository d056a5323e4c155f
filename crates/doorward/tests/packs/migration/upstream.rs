//! Stand-ins for the upstream releases: their objects' names, Deployments with no pods, and one webhook server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use doorward_testbed::{ADMISSION, ControlPlane, Reply, Stub};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::cluster::Cluster;

pub const REFUSAL: &str = "upstream says no";
pub const GATE: &str = "target-health.elbv2.k8s.aws/cart";
pub const CLASS: &str = "service.k8s.aws/nlb";

/// Refuses what is called `bad`, and gives pods a gate and Services a class.
pub struct Upstream {
    url: String,
    is_serving: Arc<AtomicBool>,
    _stub: Stub,
}

impl Upstream {
    pub async fn serve(plane: &ControlPlane) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("https://{}", listener.local_addr()?);
        let is_serving = Arc::new(AtomicBool::new(true));
        let is_on = Arc::clone(&is_serving);
        let stub = Stub::serve(listener, &plane.authority().issue(&["127.0.0.1"])?, move |it| {
            if is_on.load(Ordering::SeqCst) { answer(it) } else { Reply::Never }
        })?;
        Ok(Self { url, is_serving, _stub: stub })
    }

    pub fn is_serving(&self) -> bool {
        self.is_serving.load(Ordering::SeqCst)
    }

    /// Answers only while one of these Deployments would have a pod that serves webhooks.
    pub fn follow<'a>(&self, mut deployments: impl Iterator<Item = &'a Value>) {
        let serves = |deployment: &Value| {
            let manager = &deployment["spec"]["template"]["spec"]["containers"][0];
            let has =
                |list: &str, item| manager[list].as_array().is_some_and(|it| it.contains(&item));
            deployment["spec"]["replicas"] != 0
                && !has("args", json!("--no-webhooks"))
                && !has("env", json!({"name": "ENABLE_WEBHOOKS", "value": "false"}))
        };
        self.is_serving.store(deployments.any(serves), Ordering::SeqCst);
    }

    /// A configuration whose webhooks are given as `[name, group, resource]`. It has no CA yet.
    pub fn configuration(&self, phase: &str, name: &str, webhooks: &[[&str; 3]]) -> Value {
        let webhooks = webhooks.iter().map(|[name, group, resource]| {
            let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [resource]});
            json!({
                "name": name, "rules": [rule], "clientConfig": {"url": self.url},
                "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 5,
            })
        });
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{phase}WebhookConfiguration"),
            "metadata": {"name": name},
            "webhooks": Vec::from_iter(webhooks),
        })
    }
}

fn answer(request: &Value) -> Reply {
    let add =
        |path, value| Reply::patch(request, &json!([{"op": "add", "path": path, "value": value}]));
    match request["kind"]["kind"].as_str() {
        Some("Pod") => add("/spec/readinessGates", json!([{"conditionType": GATE}])),
        Some("Service") => add("/spec/loadBalancerClass", json!(CLASS)),
        _ if request["name"] == "bad" => Reply::Response(
            json!({"uid": request["uid"], "allowed": false, "status": {"code": 403, "message": REFUSAL}}),
        ),
        _ => Reply::allow(request),
    }
}

pub fn deployment(namespace: &str, name: &str, args: &[&str]) -> Value {
    let labels = json!({"control-plane": name});
    let spec = json!({"containers": [{"name": "manager", "image": "manager", "args": args}]});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    })
}

/// Objects that were installed with `kubectl apply`.
pub struct Release<'a> {
    cluster: &'a Cluster,
    objects: Vec<Value>,
    installed: Vec<Value>,
}

impl<'a> Release<'a> {
    /// Applies the objects, and then adds the CA, as a certificate controller does.
    pub async fn install(cluster: &'a Cluster, objects: Vec<Value>) -> Result<Self> {
        let mut release = Self { cluster, objects, installed: Vec::new() };
        release.apply().await?;
        for object in release.objects.iter().filter(|it| it["kind"] != "Deployment") {
            let mut webhooks = object["webhooks"].clone();
            for webhook in webhooks.as_array_mut().unwrap() {
                webhook["clientConfig"]["caBundle"] = json!(cluster.plane.authority().bundle());
            }
            cluster
                .client
                .patch(&path(object), &json!({"webhooks": webhooks}))
                .await?
                .admitted()?;
        }
        release.installed = release.state().await?;
        Ok(release)
    }

    pub async fn is_as_installed(&self) -> Result<()> {
        let state = self.state().await?;
        ensure!(state == self.installed, "{state:#?}\nis not\n{:#?}", self.installed);
        Ok(())
    }

    /// The way back has restored the release, and applying it again neither fails nor takes the CA away.
    pub async fn is_back(&self) -> Result<()> {
        self.is_as_installed().await?;
        self.apply().await?;
        self.is_as_installed().await
    }

    async fn apply(&self) -> Result<()> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.objects}).to_string();
        let args = ["apply", "--validate=false", "-f-"];
        self.cluster.plane.kubectl_with_stdin(&args, &list).await?.ok()?;
        self.cluster.roll_out().await
    }

    async fn state(&self) -> Result<Vec<Value>> {
        let mut state = Vec::new();
        for object in &self.objects {
            let stored = self.cluster.client.get(&path(object)).await?;
            state.push(json!([stored["webhooks"], stored["spec"]["template"]]));
        }
        Ok(state)
    }
}

pub fn path(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().unwrap();
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}"),
        None => format!("{ADMISSION}/{}s/{name}", object["kind"].as_str().unwrap().to_lowercase()),
    }
}
