//! A cluster to which tests add webhooks, and what the doctor is expected to say of each.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use doorward_doctor::{Finding, Id, Options, Report, Severity, examine};
use doorward_testbed::{
    Certificate, ControlPlane, Network, Pod, Reply, Service, Stub, eventually, free_port, run,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

static LAST: AtomicUsize = AtomicUsize::new(0);

pub type Behaviour = fn(&Value) -> Reply;

const SLOW: (Id, Severity) = (Id::Slow, Severity::Warning);

/// One configuration with one webhook. By default it sees only pods that carry its own label.
pub struct Hook {
    pub name: String,
    pub port: u16,
    kind: &'static str,
    entry: Value,
    expected: BTreeSet<(Id, Severity)>,
    /// What those findings must say.
    words: Vec<(Id, &'static str)>,
}

impl Hook {
    pub fn mutating(&mut self) -> &mut Self {
        self.kind = "MutatingWebhookConfiguration";
        self.on(&["CREATE"], "", &["pods"])
    }

    /// Changes the webhook by a merge patch.
    pub fn with(&mut self, fields: Value) -> &mut Self {
        json_patch::merge(&mut self.entry, &fields);
        self
    }

    pub fn on(&mut self, operations: &[&str], group: &str, resources: &[&str]) -> &mut Self {
        let rule = json!({
            "operations": operations, "apiGroups": [group], "apiVersions": ["v1"], "resources": resources,
        });
        self.with(json!({"rules": [rule]}))
    }

    pub fn ignored(&mut self) -> &mut Self {
        self.with(json!({"failurePolicy": "Ignore"}))
    }

    /// Makes it see every object in these namespaces, and none elsewhere.
    pub fn only_in(&mut self, namespaces: &[&str]) -> &mut Self {
        let term =
            json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
        self.with(
            json!({"objectSelector": null, "namespaceSelector": {"matchExpressions": [term]}}),
        )
    }

    pub fn expect(&mut self, id: Id, severity: Severity) -> &mut Self {
        self.expected.insert((id, severity));
        self
    }

    /// Expects a finding that has these words in it.
    pub fn says(&mut self, id: Id, severity: Severity, words: &'static str) -> &mut Self {
        self.words.push((id, words));
        self.expect(id, severity)
    }

    pub fn when(&mut self, expression: &str) -> &mut Self {
        self.with(json!({"matchConditions": [{"name": "wanted", "expression": expression}]}))
    }
}

pub struct Cluster {
    pub plane: ControlPlane,
    /// Every Service leads here, each to a port of its own.
    pub pod: Pod,
    pub stubs: Vec<Stub>,
    hooks: Vec<Hook>,
}

impl Cluster {
    pub async fn new(network: &Network, plane: ControlPlane, pod: &str) -> Result<Self> {
        Ok(Self { plane, pod: network.pod(pod).await?, stubs: Vec::new(), hooks: Vec::new() })
    }

    /// A webhook whose Service `NAME/webhook` does not exist.
    pub fn orphan(&mut self, name: &str) -> Result<&mut Hook> {
        let entry = json!({
            "name": format!("{name}.example.com"),
            "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "objectSelector": {"matchLabels": {"hook": name}},
            "clientConfig": {
                "service": {"namespace": name, "name": "webhook", "path": "/review"},
                "caBundle": self.plane.authority().bundle(),
            },
        });
        let (name, kind) = (name.to_owned(), "ValidatingWebhookConfiguration");
        let (expected, words) = Default::default();
        let port = 9443 + u16::try_from(self.hooks.len())?;
        let hook = self.hooks.push_mut(Hook { name, port, kind, entry, expected, words });
        Ok(hook.on(&["CREATE", "UPDATE"], "", &["pods", "pods/ephemeralcontainers"]))
    }

    /// A webhook whose Service has a pod, on whose port nothing listens yet.
    pub async fn vacant(&mut self, name: &str, ready: bool) -> Result<&mut Hook> {
        let port = self.orphan(name)?.port;
        self.namespace(name, json!({})).await?;
        let service = Service::new(name, "webhook", port);
        service.create(&self.plane).await?;
        let pods = [&self.pod];
        let (ready, unready) = pods.split_at(ready.into());
        service.publish(&self.plane, ready, unready).await?;
        Ok(self.hooks.last_mut().unwrap())
    }

    pub async fn behind_service(&mut self, name: &str, behaviour: Behaviour) -> Result<&mut Hook> {
        let certificate = self.plane.authority().issue(&[&format!("webhook.{name}.svc")])?;
        self.presenting(name, &certificate, behaviour).await
    }

    pub async fn presenting(
        &mut self,
        name: &str,
        certificate: &Certificate,
        behaviour: Behaviour,
    ) -> Result<&mut Hook> {
        let port = self.vacant(name, true).await?.port;
        self.stubs.push(Stub::serve(self.pod.listen(port)?, certificate, behaviour)?);
        Ok(self.hooks.last_mut().unwrap())
    }

    /// A webhook at a loopback URL where nothing listens yet.
    pub fn vacant_url(&mut self, name: &str) -> Result<&mut Hook> {
        let hook = self.orphan(name)?;
        hook.port = free_port()?;
        let url = format!("https://127.0.0.1:{}/review", hook.port);
        Ok(hook.with(json!({"clientConfig": {"service": null, "url": url}})))
    }

    pub async fn at_url(&mut self, name: &str, behaviour: Behaviour) -> Result<&mut Hook> {
        let certificate = self.plane.authority().issue(&["127.0.0.1"])?;
        self.presenting_at_url(name, &certificate, behaviour).await
    }

    pub async fn presenting_at_url(
        &mut self,
        name: &str,
        certificate: &Certificate,
        behaviour: Behaviour,
    ) -> Result<&mut Hook> {
        let listener = TcpListener::bind(("127.0.0.1", self.vacant_url(name)?.port)).await?;
        self.stubs.push(Stub::serve(listener, certificate, behaviour)?);
        Ok(self.hooks.last_mut().unwrap())
    }

    pub async fn create(&self, path: &str, object: Value) -> Result<()> {
        let request = http::Request::post(path).body(object.to_string().into_bytes())?;
        self.plane.client()?.request_text(request).await?;
        Ok(())
    }

    /// Registers the webhooks, and waits until the API server calls them.
    pub async fn register(&self) -> Result<()> {
        let api = "/apis/admissionregistration.k8s.io/v1";
        for Hook { name, kind, entry, .. } in &self.hooks {
            let configuration = json!({"metadata": {"name": name}, "webhooks": [entry]});
            self.create(&format!("{api}/{}s", kind.to_lowercase()), configuration).await?;
        }
        self.settle().await
    }

    /// Waits until the API server has loaded the configurations as they are.
    pub async fn settle(&self) -> Result<()> {
        let api = "/apis/admissionregistration.k8s.io/v1";
        // Each kind is loaded in order, so once a last one is in force the others are.
        for kind in ["mutating", "validating"] {
            let path = format!("{api}/{kind}webhookconfigurations");
            let rule = json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["podtemplates"]});
            let last = format!("{kind}-{}.example.com", LAST.fetch_add(1, Ordering::Relaxed));
            let entry = json!({
                "name": last, "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": "https://127.0.0.1:1"}, "rules": [rule],
                "objectSelector": {"matchLabels": {"last": kind}},
            });
            self.create(&path, json!({"metadata": {"name": "last"}, "webhooks": [entry]})).await?;
            let template = json!({
                "metadata": {"name": "last", "labels": {"last": kind}},
                "template": {"spec": {"containers": [{"name": "last", "image": "last"}]}},
            });
            eventually("the webhooks to be in force", || async {
                let outcome = self
                    .create("/api/v1/namespaces/default/podtemplates?dryRun=All", template.clone())
                    .await;
                ensure!(outcome.is_err_and(|error| error.to_string().contains(&last)));
                Ok(())
            })
            .await?;
            self.plane.kubectl(&["delete", "--raw", &format!("{path}/last")]).await?.ok()?;
        }
        Ok(())
    }

    /// Runs the commands of these findings' fixes, as a user who pastes them would.
    pub async fn paste(&self, findings: impl IntoIterator<Item = &Finding>) -> Result<()> {
        let fixes: Vec<_> = findings.into_iter().map(|finding| finding.fix.to_string()).collect();
        // What only shows more needs a kubelet.
        let script = fixes.iter().filter_map(|fix| fix.split("# To see more:").next());
        let mut shell = Command::new("/bin/sh");
        shell.arg("-e").current_dir(self.plane.dir()).env_clear();
        shell.env("PATH", self.plane.binaries().path("")).env("HOME", self.plane.dir());
        shell.env("KUBECONFIG", self.plane.kubeconfig());
        run(shell, &script.collect::<Vec<_>>().join("\n")).await?.ok()?;
        self.settle().await
    }

    /// Leaves the webhooks so far out of later calls to [`Self::register`].
    pub fn forget_hooks(&mut self) {
        self.hooks.clear();
    }

    pub async fn namespace(&self, name: &str, labels: Value) -> Result<()> {
        self.create("/api/v1/namespaces", json!({"metadata": {"name": name, "labels": labels}}))
            .await
    }

    pub async fn doctor(&self, probe: bool) -> Result<Report> {
        doctor(&self.plane.kubeconfig(), probe).await
    }

    /// Every webhook has the findings expected of it, and no others.
    pub fn assert_expected(&self, report: &Report) {
        let mut mismatches = Vec::new();
        for Hook { name, expected, words, .. } in &self.hooks {
            let found = if expected.contains(&SLOW) {
                findings_of(report, name)
            } else {
                findings_but_slowness(report, name)
            };
            if found != *expected {
                mismatches.push(format!("{name}: expected {expected:?}, found {found:?}"));
                mismatches.extend(affecting(report, name).map(Finding::to_string));
                continue;
            }
            let unsaid = words
                .iter()
                .filter(|(id, it)| !finding(report, name, *id).to_string().contains(it));
            mismatches.extend(unsaid.map(|(id, words)| format!("{name}: {id} lacks {words:?}")));
        }
        assert!(mismatches.is_empty(), "{}\n\n{report}", mismatches.join("\n"));
    }
}

pub async fn doctor(kubeconfig: &Path, probe: bool) -> Result<Report> {
    let options = Options { probe, ..Options::default() };
    let client = doorward_kube::Client::connect(Some(kubeconfig), None).await?;
    Ok(examine(&client, &options, &|_| {}).await?)
}

fn affecting<'a>(report: &'a Report, configuration: &str) -> impl Iterator<Item = &'a Finding> {
    let affects =
        move |it: &&Finding| it.affects.iter().any(|it| it.configuration == configuration);
    report.findings.iter().filter(affects)
}

pub fn findings_of(report: &Report, configuration: &str) -> BTreeSet<(Id, Severity)> {
    affecting(report, configuration).map(|finding| (finding.id, finding.severity)).collect()
}

/// On a busy machine any webhook that answers may truly be slow.
pub fn findings_but_slowness(report: &Report, configuration: &str) -> BTreeSet<(Id, Severity)> {
    &findings_of(report, configuration) - &[SLOW].into()
}

pub fn finding<'a>(report: &'a Report, configuration: &str, id: Id) -> &'a Finding {
    let found = affecting(report, configuration).find(|finding| finding.id == id);
    found.unwrap_or_else(|| panic!("{configuration} has no {id:?}:\n{report}"))
}

/// The findings of `before` that are still more than a note, each with a configuration that it affects.
pub fn left_of(before: &Report, after: &Report) -> BTreeSet<(String, Id)> {
    let each = |report: &Report| -> BTreeSet<_> {
        let weighty = report.findings.iter().filter(|it| it.severity > Severity::Info);
        weighty
            .flat_map(|it| it.affects.iter().map(|own| (own.configuration.clone(), it.id)))
            .collect()
    };
    &each(before) & &each(after)
}
