//! `serve --reports` and `doorward audit`, under an account with few permissions.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::crds::{reports, schemaless};
use doorward_testbed::fixtures::{exception, labelled, policy, rule};
use doorward_testbed::{
    CHART, Client, ControlPlane, Identity, POLICIES, Relay, Server, eventually, free_port, run,
    workspace,
};
use serde_json::{Value, json};

use super::EXCEPTIONS;
use crate::DOORWARD;
use crate::files::folder;

const OLD_API: &str = "/apis/wgpolicyk8s.io/v1alpha2/policyreports";
const NEW_API: &str = "/apis/openreports.io/v1alpha1/reports";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const PASSWORD: &str = "hunter2-is-the-password";
/// More than two pages, and more than one report.
const MANY: usize = 1300;

struct Scene {
    plane: ControlPlane,
    client: Client,
    link: Relay,
    doorward: Server,
}

/// A ServiceAccount must be named in a ConfigMap in `platform`, and a Secret must be short.
fn policies() -> [Value; 2] {
    let on = |resource| json!({"resourceRules": [rule("", resource, &["CREATE"])]});
    let known = json!({
        "matchConstraints": on("serviceaccounts"),
        "validationActions": ["Warn"],
        "lookups": [{"name": "teams", "apiVersion": "v1", "kind": "ConfigMap", "namespaces": ["platform"]}],
        "validations": [
            {"name": "short", "expression": "object.metadata.name != 'stray'"},
            {"name": "listed", "expression": "lookups.teams.get('platform', object.metadata.name).hasValue()", "message": "no team has it. ".repeat(12).trim()},
            {"name": "by-admin", "expression": "request.userInfo.username == 'admin'"},
        ],
    });
    let short = json!({
        "matchConstraints": on("secrets"),
        "validationActions": ["Warn"],
        "validations": [
            {"expression": "int(string(base64.decode(object.data.password))) > 0"},
            {"forEach": "object.data", "expression": "size(item) < 5", "messageExpression": "item + string(base64.decode(item))", "fieldPath": "data[{item}]"},
        ],
    });
    [policy("known", known), policy("short", short)]
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn reports_follow_the_cluster_and_survive_its_outages() -> Result<()> {
    let scene = Scene::start().await?;
    let result = async {
        scene.each_namespace_has_its_own_results().await?;
        scene.a_second_audit_writes_nothing().await?;
        scene.an_outage_is_no_failure_and_empties_no_report().await?;
        scene.the_command_reads_in_pages_and_waits_when_told().await?;
        scene.an_odd_object_is_judged_like_any_other().await?;
        scene.reports_go_with_their_cause().await
    };
    result.await.map_err(|error| error.context(scene.doorward.process.log_tail()))
}

impl Scene {
    async fn start() -> Result<Self> {
        let plane = ControlPlane::start().await?;
        let (client, link, port) = (Client::new(&plane)?, plane.relay()?, free_port()?);
        for name in ["platform", "one", "many"] {
            client.post("/api/v1/namespaces", &labelled(name, "any")).await?.admitted()?;
        }
        let rbac = json!({
            "lookups": [{"apiGroups": [""], "resources": ["configmaps"], "namespaces": ["platform"]}],
            "audit": [{"apiGroups": ["", "example.com"], "resources": ["secrets", "serviceaccounts", "widgets"]}],
        });
        let values = format!("--set-json=rbac={rbac}");
        let install = ["install", "doorward", CHART, "--namespace=doorward", "--create-namespace"];
        plane
            .helm(&[&install[..], &["--set=reports.enabled=true", &values]].concat())
            .await?
            .ok()?;
        plane.apply(&reports("wgpolicyk8s.io/v1alpha2", "PolicyReport")).await?;

        let account = |namespace: &str, name: &str| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}});
        let many = (0..MANY).map(|number| account("many", &format!("account-{number}")));
        let few =
            [account("one", "listed"), account("one", "stray"), account("kube-system", "stray")];
        plane.seed("serviceaccounts", many.chain(few)).await?;
        let secret = json!({"metadata": {"name": "login"}, "stringData": {"password": PASSWORD}});
        client.post("/api/v1/namespaces/one/secrets", &secret).await?.admitted()?;
        let team = labelled("listed", "any");
        client.post("/api/v1/namespaces/platform/configmaps", &team).await?.admitted()?;
        for policy in policies() {
            client.post(POLICIES, &policy).await?.admitted()?;
        }
        let identity = Identity::ServiceAccount("doorward", "doorward");
        let (kubeconfig, files) =
            (plane.kubeconfig_via(&link, &identity).await?, folder(&plane, "policies")?);
        let flags = ["--reports", "--audit-interval=1s", "--max-staleness=2s"];
        let doorward =
            Server::registering_with(DOORWARD, &kubeconfig, &files, [port; 2], &flags).await?;
        Ok(Self { plane, client, link, doorward })
    }

    async fn reports(&self, api: &str) -> Result<Vec<Value>> {
        Ok(self.client.get(api).await?["items"].as_array().unwrap().clone())
    }

    /// The results in the namespace `one`, such as `fail known/listed stray`.
    async fn results(&self) -> Result<Vec<String>> {
        let path = OLD_API.replace("/policyreports", "/namespaces/one/policyreports/doorward");
        let line = |it: &Value| {
            format!(
                "{} {}/{} {}",
                it["result"], it["policy"], it["rule"], it["resources"][0]["name"]
            )
            .replace('"', "")
        };
        Ok(self.client.get(&path).await?["results"].as_array().unwrap().iter().map(line).collect())
    }

    async fn until_violations(&self, policy: &str, count: usize) -> Result<()> {
        eventually(&format!("{policy} to have {count} violations"), || async {
            let status = self.client.get(&format!("{POLICIES}/{policy}")).await?["status"].take();
            ensure!(status["violations"] == count, "{status:#}");
            Ok(())
        })
        .await
    }

    /// Waits until an audit has begun and ended with this outcome.
    async fn until_audited(&self, outcome: &str) -> Result<()> {
        let label = format!("\"{outcome}\"");
        let count = || async { self.doorward.metric("doorward_audits_total", &[&label]).await };
        let before = count().await?;
        eventually("two more audits", || async {
            ensure!(count().await? >= before + 2.0);
            Ok(())
        })
        .await
    }

    async fn each_namespace_has_its_own_results(&self) -> Result<()> {
        self.until_violations("known", MANY + 2).await?;
        self.client.enforced(&[("known", "Webhook")]).await?;
        let wanted = [
            "error short/0 login",
            "fail short/1 login",
            "skip known/by-admin listed",
            "fail known/short stray",
            "fail known/listed stray",
            "skip known/by-admin stray",
        ];
        let results = self.results().await?;
        ensure!(results == wanted, "{results:#?}");

        let reports = self.reports(OLD_API).await?;
        let names = reports
            .iter()
            .map(|it| format!("{}/{}", it["metadata"]["namespace"], it["metadata"]["name"]));
        let names = Vec::from_iter(names).join(" ").replace('"', "");
        ensure!(names == "many/doorward many/doorward-2 one/doorward", "{names}");
        for report in &reports {
            let is_own =
                |it: &Value| it["resources"][0]["namespace"] == report["metadata"]["namespace"];
            ensure!(report["results"].as_array().unwrap().iter().all(is_own));
        }
        let metrics = self.doorward.get("/metrics").await?.into_body();
        let page = std::fs::read_to_string(workspace::root().join("docs/audit.md"))?;
        let mut documented = page.split(['`', '{']).filter(|it| it.starts_with("doorward_"));
        ensure!(documented.clone().count() >= 3 && documented.all(|it| metrics.contains(it)));
        let written = json!([reports, self.client.get(POLICIES).await?]).to_string();
        holds_no_secret(&(written + &self.doorward.process.logs()))
    }

    async fn a_second_audit_writes_nothing(&self) -> Result<()> {
        let before = self.link.requests().len();
        self.until_audited("complete").await?;
        let requests = self.link.requests().split_off(before);
        let is_periodic =
            |path: &str| ["/leases", "/configmaps"].iter().any(|it| path.contains(it));
        let writes = Vec::from_iter(
            requests.iter().filter(|it| it.method != "GET" && !is_periodic(&it.path)),
        );
        ensure!(writes.is_empty(), "{writes:?}");
        Ok(())
    }

    async fn an_outage_is_no_failure_and_empties_no_report(&self) -> Result<()> {
        let before = self.reports(OLD_API).await?;
        self.link.throttle(Duration::ZERO, |it| it.path == "/api/v1/serviceaccounts");
        self.client.condition("known", "Audited", "Incomplete").await?;
        ensure!(self.reports(OLD_API).await? == before, "the reports have changed");
        self.until_violations("known", MANY + 2).await?;
        self.link.restore()?;
        self.client.condition("known", "Audited", "Audited").await?;

        let binding = format!("{RBAC}/namespaces/platform/rolebindings/doorward-lookups");
        let subjects = self.client.get(&binding).await?["subjects"].take();
        self.client.patch(&binding, &json!({"subjects": []})).await?.admitted()?;
        // A watch outlives the permission for it.
        self.link.cut().await;
        self.link.restore()?;
        let results = eventually("the lookup to fail", || async {
            let results = self.results().await?;
            ensure!(results.contains(&"error known/listed listed".to_owned()), "{results:?}");
            Ok(results)
        })
        .await?;
        let failures = Vec::from_iter(results.iter().filter(|it| it.starts_with("fail known")));
        ensure!(failures == ["fail known/short stray", "fail known/listed stray"], "{results:?}");
        ensure!(results.contains(&"error known/listed stray".to_owned()), "{results:?}");
        self.client.patch(&binding, &json!({"subjects": subjects})).await?.admitted()?;
        self.until_audited("complete").await
    }

    async fn the_command_reads_in_pages_and_waits_when_told(&self) -> Result<()> {
        let link = self.plane.relay()?;
        let (sender, times) = std::sync::mpsc::channel();
        let mut turns = 0;
        link.throttle(Duration::from_secs(2), move |it| {
            let is_later_page =
                it.path == "/api/v1/serviceaccounts" && it.query.contains("continue=");
            turns += usize::from(is_later_page);
            is_later_page && sender.send(Instant::now()).is_ok() && turns == 1
        });
        let mut audit = Command::new(DOORWARD);
        audit.args(["audit", "-o", "json"]);
        audit.env("KUBECONFIG", self.plane.kubeconfig_via(&link, &Identity::Admin).await?);
        let output = run(audit, "").await?;
        let summary = serde_json::from_str::<Value>(&output.stdout)?["summary"].take();
        let wanted = json!({"pass": MANY + 2, "fail": MANY + 3, "skip": MANY + 2, "error": 1});
        ensure!(output.code == Some(1) && summary == wanted, "{summary} {}", output.stderr);
        let times = Vec::from_iter(times.try_iter());
        ensure!(times.len() >= 3 && times[1] - times[0] >= Duration::from_secs(2), "{times:?}");
        ensure!(link.requests().iter().all(|it| it.method == "GET"));
        holds_no_secret(&output.to_string())
    }

    async fn an_odd_object_is_judged_like_any_other(&self) -> Result<()> {
        self.plane.apply(&schemaless("example.com/v1", "Widget", "Namespaced").to_string()).await?;
        let (open, close) = ("[".repeat(500), "]".repeat(500));
        let deep = format!(
            r#"{{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {{"name": "deep"}}, "spec": {open}{close}}}"#
        );
        let widgets = "/apis/example.com/v1/namespaces/one/widgets";
        self.client.send_bytes("POST", widgets, deep.into_bytes()).await?.admitted()?;
        let rules = json!({"resourceRules": [rule("example.com", "widgets", &["CREATE"])]});
        let spec = json!({"matchConstraints": rules, "validations": [{"expression": "!has(object.spec)"}]});
        self.client.post(POLICIES, &policy("plain", spec)).await?.admitted()?;
        self.until_violations("plain", 1).await?;
        self.client.condition("plain", "Audited", "Audited").await.map(drop)
    }

    async fn reports_go_with_their_cause(&self) -> Result<()> {
        let until_counts = async |wanted: [usize; 2]| {
            eventually(&format!("{wanted:?} reports"), || async {
                let counts =
                    [self.reports(OLD_API).await?.len(), self.reports(NEW_API).await?.len()];
                ensure!(counts == wanted, "{counts:?}");
                Ok(())
            })
            .await
        };
        let foreign = json!({"apiVersion": "wgpolicyk8s.io/v1alpha2", "kind": "PolicyReport", "metadata": {"name": "doorward-of-another", "namespace": "one"}});
        self.plane.apply(&foreign.to_string()).await?;
        self.plane.apply(&reports("openreports.io/v1alpha1", "Report")).await?;
        until_counts([1, 3]).await?;

        let spec = json!({"policies": [{"name": "known"}], "namespaces": ["many"]});
        self.client.post(EXCEPTIONS, &exception("many", spec)).await?.admitted()?;
        self.until_violations("known", 2).await?;
        for name in ["known", "short", "plain"] {
            self.client.delete(&format!("{POLICIES}/{name}")).await?.admitted()?;
        }
        until_counts([1, 0]).await
    }
}

fn holds_no_secret(text: &str) -> Result<()> {
    // The second is how the first begins in base64.
    ensure!(
        ![PASSWORD, "aHVudGVyMi1p"].iter().any(|it| text.contains(it)),
        "a Secret's data is shown"
    );
    Ok(())
}
