//! Every finding, raised by its fault under the ClusterRoles that are shipped.

use std::path::PathBuf;

use anyhow::Result;
use doorward_doctor::{Health, Id, Impact, Report, Severity};
use doorward_testbed::{Call, Identity, Network, Relay, Stub, eventually};
use serde_json::json;

use crate::cluster::{Cluster, doctor, finding, findings_but_slowness, findings_of, left_of};
use crate::faults;

#[tokio::test(flavor = "multi_thread")]
async fn every_fault_is_found_and_no_twin_is_blamed() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let mut cluster =
        Cluster::new(&network, network.control_plane().start().await?, "webhook-0").await?;
    faults::mutations(&mut cluster).await?;
    faults::services(&mut cluster).await?;
    let _frozen = faults::routes(&mut cluster).await?;
    let stranded = network.pod("stranded-0").await?;
    faults::frozen_node(&mut cluster, &stranded).await?;
    faults::certificates(&mut cluster).await?;
    faults::replies(&mut cluster).await?;
    faults::rules(&mut cluster).await?;
    cluster.plane.apply(include_str!("../../../../deploy/doctor-rbac.yaml")).await?;
    cluster.plane.apply(LISTER).await?;
    cluster.register().await?;

    alone_it_only_reads(&cluster).await?;
    without_rights_nothing_is_healthy(&cluster).await?;
    let report = probes_are_dry_runs_without_credentials(&cluster).await?;
    cluster.assert_expected(&report);
    faults_are_told_apart(&report);
    what_could_not_be_checked_is_named(&report);
    metrics_remember(&cluster).await?;
    pasted_fixes_mend(&cluster, &report).await
}

const LISTER: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: lister}
rules: [{apiGroups: [admissionregistration.k8s.io], resources: ['*'], verbs: [list]}]";

/// A kubeconfig for a new service account that has these ClusterRoles.
async fn account(cluster: &Cluster, name: &str, roles: &[&str]) -> Result<(PathBuf, Relay)> {
    let accounts = "/api/v1/namespaces/default/serviceaccounts";
    cluster.create(accounts, json!({"metadata": {"name": name}})).await?;
    for role in roles {
        let binding = json!({
            "metadata": {"name": format!("{name}-{role}")},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
        });
        cluster.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding).await?;
    }
    let relay = cluster.plane.relay()?;
    let identity = Identity::ServiceAccount("default", name);
    let kubeconfig = cluster.plane.kubeconfig_for(&identity).await?;
    // The last role is bound last, and each lets it list.
    let last = if roles.len() > 1 {
        "/api/v1/nodes"
    } else {
        "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
    };
    let read =
        || async { cluster.plane.kubectl_as(&kubeconfig, &["get", "--raw", last]).await?.ok() };
    eventually("the binding to be in force", read).await?;
    Ok((cluster.plane.kubeconfig_via(&relay, &identity).await?, relay))
}

/// What the webhooks were sent, apart from the API server's renewals of its own Lease.
fn calls(cluster: &Cluster) -> impl Iterator<Item = Call> {
    let all = cluster.stubs.iter().flat_map(Stub::calls);
    all.filter(|call| call.request["userInfo"]["username"] != "system:apiserver")
}

fn assert_none_healthy(report: &Report) {
    assert!(report.webhooks.iter().all(|webhook| webhook.health != Health::Healthy), "{report}");
}

async fn alone_it_only_reads(cluster: &Cluster) -> Result<()> {
    let (kubeconfig, relay) = account(cluster, "reader", &["doorward-doctor"]).await?;
    let report = doctor(&kubeconfig, false).await?;
    finding(&report, "unready", Id::NoEndpoints);
    assert_none_healthy(&report);
    assert!(report.not_checked.iter().all(|gap| gap.reason.contains("--probe")), "{report}");
    for request in relay.requests() {
        assert!(request.method == "GET" && !request.path.contains("/proxy"), "{request:?}");
    }
    assert_eq!(calls(cluster).count(), 0);
    Ok(())
}

async fn without_rights_nothing_is_healthy(cluster: &Cluster) -> Result<()> {
    let (kubeconfig, _relay) = account(cluster, "stranger", &["lister"]).await?;
    let report = doctor(&kubeconfig, false).await?;
    assert_none_healthy(&report);
    assert_eq!(findings_of(&report, "orphan"), [].into());
    for check in ["service", "latency and bypasses"] {
        let gap = report.not_checked.iter().find(|gap| gap.check == check).unwrap();
        assert!(gap.reason.contains("forbidden"), "{gap:?}");
    }
    Ok(())
}

async fn probes_are_dry_runs_without_credentials(cluster: &Cluster) -> Result<Report> {
    let (kubeconfig, relay) =
        account(cluster, "prober", &["doorward-doctor", "doorward-doctor-probe"]).await?;
    eventually("the CRD to be published", || cluster.plane.get("/openapi/v3/apis/example.com/v1"))
        .await?;
    let report = doctor(&kubeconfig, true).await?;
    for request in relay.requests().iter().filter(|request| request.method != "GET") {
        assert!(request.query == "dryRun=All" || request.path.contains("/proxy/"), "{request:?}");
    }
    for call in calls(cluster) {
        assert!(!call.headers.contains_key("authorization"), "{call:?}");
        assert!(call.request.is_null() || call.request["dryRun"] == true, "{call:?}");
    }
    assert_eq!(cluster.plane.get("/api/v1/namespaces/default/pods").await?["items"], json!([]));
    Ok(report)
}

fn faults_are_told_apart(report: &Report) {
    for (name, id, words) in [
        ("dropped", Id::Unreachable, "are dropped"),
        ("dropped", Id::Unreachable, "1. a security group or firewall: port 443 of the same pod"),
        ("dropped-open", Id::Unreachable, "1. a NetworkPolicy: deny-all"),
        ("closed", Id::Unreachable, "Nothing listens"),
        ("frozen", Id::Slow, "never answers"),
        ("silent", Id::Slow, "can be reached"),
        ("flooding", Id::BadResponse, "over 4 MiB"),
        ("wrong-type", Id::BadPatch, ".spec.priority cannot be a string"),
        ("old-widget", Id::DropsFields, "each Widget: spec.colour."),
        // The API server agrees with the doctor's reading of these.
        ("no-uid", Id::BadResponse, "expected response.uid"),
        ("lone-type", Id::BadResponse, "patchType but not response.patch"),
        ("no-parent", Id::BadPatch, "add operation does not apply"),
        ("untrusted", Id::TlsUntrusted, "x509: certificate signed by unknown authority"),
    ] {
        let text = finding(report, name, id).to_string();
        assert!(text.contains(words), "{words:?} is not in:\n{text}\n{}", gaps(report, name));
    }
    let blocking = report.findings.iter().take_while(|it| it.impact == Impact::Blocked).count();
    assert!(
        blocking > 10 && report.findings[blocking..].iter().all(|it| it.impact != Impact::Blocked)
    );
    assert!(!finding(report, "stranded", Id::Unreachable).fix.to_string().contains("irewall"));
    assert_eq!(finding(report, "ping", Id::BlocksEachOther).affects.len(), 2);
    assert!(!report.to_string().contains(|c: char| c.is_control() && c != '\n'));
}

fn gaps(report: &Report, configuration: &str) -> String {
    let own = report.not_checked.iter().filter(|gap| gap.configuration == configuration);
    own.map(|gap| format!("{}: {}\n", gap.check, gap.reason)).collect()
}

fn what_could_not_be_checked_is_named(report: &Report) {
    let gaps = |name| gaps(report, name);
    assert!(gaps("unmatched").contains("replies: no namespace matches"), "{report}");
    assert!(gaps("on-delete").contains("reachability: this machine cannot reach it"), "{report}");
    for sound in ["sound", "sound-url", "denying", "own-authority", "deliberate", "defaults"] {
        assert_eq!(gaps(sound), "", "{sound}");
    }
}

/// The dry runs have left their traces, which are enough without `--probe`.
async fn metrics_remember(cluster: &Cluster) -> Result<()> {
    let report = doctor(&cluster.plane.kubeconfig(), false).await?;
    assert!(finding(&report, "dawdling", Id::Slow).evidence.contains("on average"));
    assert!(finding(&report, "closed-url-open", Id::FailingOpen).evidence.contains("1 of 1"));
    // Its calls all timed out, which is not what a slow handler's do.
    assert_eq!(findings_of(&report, "dropped"), [(Id::CallsFailing, Severity::Warning)].into());
    assert!(finding(&report, "dropped", Id::CallsFailing).evidence.contains("timed out"));
    Ok(())
}

/// Each printed command ends its finding, or else lets writes through where only a server can be mended.
async fn pasted_fixes_mend(cluster: &Cluster, before: &Report) -> Result<()> {
    cluster.paste(&before.findings).await?;
    let stopped = cluster.plane.get("/apis/apps/v1/namespaces/stopped/deployments/webhook").await?;
    assert_eq!(stopped["spec"]["replicas"], 1);
    assert_eq!(cluster.plane.get("/api/v1/nodes/frozen").await?["spec"]["unschedulable"], true);
    let stranded = cluster.plane.get("/api/v1/namespaces/stranded/pods/stranded-0").await?;
    assert!(stranded["metadata"]["deletionTimestamp"].is_string());

    let after = cluster.doctor(true).await?;
    assert!(after.findings.iter().all(|finding| finding.impact != Impact::Blocked), "{after}");
    assert_eq!(findings_but_slowness(&after, "side-door"), [].into());
    assert_eq!(findings_but_slowness(&after, "annotating-updates"), [].into());
    for (name, id) in left_of(before, &after) {
        let needs_its_server = match id {
            Id::NoEndpoints => name != "wrong-port",
            Id::DropsFields => name == "current-types",
            Id::Unreachable | Id::Slow | Id::BadResponse | Id::NotIdempotent => true,
            Id::TlsWrongName | Id::TlsExpired | Id::TlsExpiring => true,
            _ => false,
        };
        assert!(needs_its_server, "{id} of {name} is not mended:\n{after}");
    }
    Ok(())
}
