//! The `pod-security` pack against kube-apiserver's own PodSecurity admission, on seeded pods.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use doorward_manifest::{Source, documents};
use doorward_testbed::{Client, ControlPlane, UNREACHABLE, Webhook, free_port};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

const MIXED_PODS: usize = 120;

/// Merge patches to a pod that meets the restricted standard.
#[derive(Deserialize)]
struct Changes {
    /// To the pod.
    pod: Vec<Value>,
    /// To the security context of the pod or of a container.
    context: Vec<Value>,
    /// To a container.
    container: Vec<Value>,
}

impl Changes {
    /// Each change, at each place where it can be made.
    fn placed(&self) -> Vec<(&'static str, Value)> {
        let contexts = self.context.iter().map(|context| json!({"securityContext": context}));
        let mut placed: Vec<_> = self.pod.iter().map(|change| ("", change.clone())).collect();
        placed.extend(contexts.clone().map(|change| ("/spec", change)));
        for change in contexts.chain(self.container.iter().cloned()) {
            placed.push(("/spec/containers/0", change.clone()));
            placed.push(("/spec/initContainers/0", change));
        }
        placed
    }
}

fn container(name: &str) -> Value {
    let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({"name": name, "image": "app", "securityContext": context})
}

fn pod<'c>(name: &str, changes: impl IntoIterator<Item = &'c (&'static str, Value)>) -> Value {
    let mut pod = json!({"metadata": {"name": name}, "spec": {
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container("app")],
        "initContainers": [container("sidecar")],
    }});
    pod["spec"]["initContainers"][0]["restartPolicy"] = json!("Always");
    for (place, change) in changes {
        pod.pointer_mut(place).into_iter().for_each(|part| json_patch::merge(part, change));
    }
    pod
}

/// Three namespaces at one level. The API server guards the first, and Doorward the second. The third has
/// the pack's precheck, and no Doorward behind it.
struct Judges {
    client: Client,
    namespaces: [String; 3],
    _webhook: Webhook,
}

impl Judges {
    async fn start(plane: &ControlPlane, level: &str) -> Result<Self> {
        let (client, namespaces) =
            (Client::new(plane)?, ["theirs", "ours", "down"].map(|it| format!("{it}-{level}")));
        let labels = [
            json!({"pod-security.kubernetes.io/enforce": level}),
            json!({"ours": level}),
            json!({"down": level}),
        ];
        for (name, labels) in namespaces.iter().zip(labels) {
            let namespace = json!({"metadata": {"name": name, "labels": labels}});
            client.send("POST", "/api/v1/namespaces", &namespace).await?;
        }
        let params = plane.dir().join(format!("{level}.yaml"));
        fs::write(&params, format!("level: {level}"))?;
        let (pack, kubeconfig) = (format!("pod-security={}", params.display()), plane.kubeconfig());
        let args = ["--pack", &pack, "--kubeconfig", kubeconfig.to_str().unwrap()];
        let webhook = Webhook::start(env!("CARGO_BIN_EXE_doorward"), &args).await?;
        let entry = json!({
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods", "pods/ephemeralcontainers"]}],
            "namespaceSelector": {"matchLabels": {"ours": level}},
            "timeoutSeconds": 30,
        });
        let plan: Value =
            serde_json::from_str(&crate::doorward(&["plan", "--pack", &pack, "-o", "json"]).ok()?)?;
        let entries = plan["validatingWebhooks"].as_array().unwrap();
        let mut down = entry.clone();
        down["matchConditions"] = entries.iter().find(|it| it["failurePolicy"] == "Fail").unwrap()
            ["matchConditions"]
            .clone();
        down["namespaceSelector"] = json!({"matchLabels": {"down": level}});
        down["clientConfig"] = json!({"url": format!("https://127.0.0.1:{}", free_port()?)});
        webhook.register(plane, &format!("down-{level}"), &down).await?;
        webhook.register(plane, level, &entry).await?;
        Ok(Self { client, namespaces, _webhook: webhook })
    }

    /// The code on which all agree.
    async fn judge(&self, method: &str, path: &str, body: &Value) -> Result<u16> {
        let [theirs, ours, down] =
            self.namespaces.each_ref().map(|name| format!("/api/v1/namespaces/{name}/pods{path}"));
        let (theirs, ours, down) = tokio::try_join!(
            self.client.send(method, &theirs, body),
            self.client.send(method, &ours, body),
            self.client.send(method, &down, body)
        )?;
        ensure!(
            down.code == theirs.code && theirs.code != 403
                || down.code == UNREACHABLE.0 && !theirs.is_admitted(),
            "{body}\nwith Doorward down: {down:?}"
        );
        ensure!(
            theirs.code == ours.code,
            "{body}\nthe API server: {} {}\nDoorward: {} {}",
            theirs.code,
            theirs.message(),
            ours.code,
            ours.message()
        );
        Ok(ours.code)
    }

    async fn pods(&self, changes: &[(&'static str, Value)]) -> Result<()> {
        for change in changes {
            let code = self.judge("POST", "?dryRun=All", &pod("alone", [change])).await?;
            ensure!(matches!(code, 201 | 403), "{code}: nobody judged {change:?}");
        }
        let (mut rng, mut codes) = (Rng::with_seed(134), BTreeSet::new());
        for _ in 0..MIXED_PODS {
            let count = rng.usize(2..=4);
            let mixed = pod("mixed", rng.choose_multiple(changes, count));
            codes.insert(self.judge("POST", "?dryRun=All", &mixed).await?);
        }
        ensure!(codes.contains(&201) && codes.contains(&403), "only {codes:?}");
        Ok(())
    }

    async fn ephemeral_containers(&self, changes: &[(&'static str, Value)]) -> Result<()> {
        ensure!(self.judge("POST", "", &pod("running", [])).await? == 201);
        let mut codes = BTreeSet::new();
        for (_, change) in changes.iter().filter(|(place, _)| *place == "/spec/containers/0") {
            let mut debugger = container("debugger");
            json_patch::merge(&mut debugger, change);
            let patch = json!({"spec": {"ephemeralContainers": [debugger]}});
            codes.insert(
                self.judge("PATCH", "/running/ephemeralcontainers?dryRun=All", &patch).await?,
            );
        }
        ensure!(codes.contains(&200) && codes.contains(&403), "only {codes:?}");
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn agrees_with_the_api_server() -> Result<()> {
    let source = Source::new("changes.yaml", include_bytes!("pod_security.yaml"))?;
    let changes: Changes = documents(&source).next().unwrap()?.deserialize()?;
    let changes = changes.placed();
    let plane = ControlPlane::builder().flag("--feature-gates=ImageVolume=true").start().await?;
    for level in ["baseline", "restricted"] {
        let judges = Judges::start(&plane, level).await?;
        judges.pods(&changes).await?;
        judges.ephemeral_containers(&changes).await?;
    }
    Ok(())
}
