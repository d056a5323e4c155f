//! Kubernetes' own policies give the same answers in kube-apiserver, in `serve` and in `check`.
//!
//! The files in `data/` hold no expected results: the API server gives those.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod answer;
mod creation;
mod effective;
mod scenario;
mod server;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use doorward_testbed::{Identity, Webhook, run};
use serde_json::{Value, json};

use self::answer::Answer;
use self::scenario::{Call, Suite};
use self::server::Server;

const DOORWARD: &str = env!("CARGO_BIN_EXE_doorward");

#[tokio::test]
async fn kubernetes_policies_answer_as_in_the_api_server() -> Result<()> {
    let (server, mut suite) = (Server::start().await?, Suite::load());
    server.create(&suite.state).await?;
    for call in &mut suite.calls {
        server.complete(call).await?;
    }
    let write = |name, objects: &[Value]| {
        let path = server.plane.dir().join(name);
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        std::fs::write(&path, list.to_string()).map(|()| path.display().to_string())
    };
    let policies = write("policies.json", &suite.policies)?;
    let state = write("state.json", &suite.state)?;

    let offline = check(&["--policies", &policies, "--state", &state], &suite.calls).await?;
    let live = check_reading_only(&server, &policies, &suite.calls).await?;
    let served = serve(&server, &policies, &suite.calls).await?;
    server.enforce(&suite.policies).await?;
    let oracle = server.answers("policies", &suite.calls).await?;
    ensure!(oracle.iter().any(Answer::is_allowed) && !oracle.iter().all(Answer::is_allowed));

    let mut differences = creation::differences(&server).await?;
    for (index, (call, expected)) in suite.calls.iter().zip(&oracle).enumerate() {
        let ours = [("check", &offline), ("check --kubeconfig", &live), ("serve", &served)];
        differences.extend(ours.iter().find_map(|(command, answers)| {
            let difference = expected.difference(&answers[index], call)?;
            Some(format!("{}, in {command}: {difference}", call.label))
        }));
    }
    println!(
        "compared {} requests under {} policies and bindings",
        oracle.len(),
        suite.policies.len()
    );
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    Ok(())
}

async fn check(sources: &[&str], calls: &[Call]) -> Result<Vec<Answer>> {
    let mut command = Command::new(DOORWARD);
    command.arg("check").args(sources).args(["-o", "json", "-"]);
    let reviews: Vec<_> = calls.iter().map(|call| call.review().to_string()).collect();
    let output = run(command, &reviews.join("\n---\n")).await?;
    ensure!(output.code == Some(1), "{}", output.stderr);
    output.stdout.lines().map(|line| Ok(Answer::of_check(&serde_json::from_str(line)?))).collect()
}

/// A SubjectAccessReview is posted, but is a question, and is not stored.
async fn check_reading_only(
    server: &Server,
    policies: &str,
    calls: &[Call],
) -> Result<Vec<Answer>> {
    let relay = server.plane.relay()?;
    let kubeconfig = server.plane.kubeconfig_via(&relay, &Identity::Admin).await?;
    let answers =
        check(&["--policies", policies, "--kubeconfig", text(&kubeconfig)], calls).await?;
    let (reads, others): (Vec<_>, Vec<_>) =
        relay.requests().into_iter().partition(|request| request.method == "GET");
    assert!(reads.iter().any(|request| request.path.starts_with("/openapi/v3/apis/example.com")));
    assert!(
        others.iter().all(|request| request.path.ends_with("/subjectaccessreviews")),
        "{others:?}"
    );
    Ok(answers)
}

async fn serve(server: &Server, policies: &str, calls: &[Call]) -> Result<Vec<Answer>> {
    let relay = server.plane.relay()?;
    let kubeconfig = server.plane.kubeconfig_via(&relay, &Identity::Admin).await?;
    let args = ["--policies", policies, "--kubeconfig", text(&kubeconfig), "--max-staleness", "5m"];
    let webhook = Webhook::start(DOORWARD, &args).await?;
    let entry = json!({
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}],
        "matchConditions": [{"name": "ours", "expression": "request.userInfo.username != 'admin' && request.userInfo.username != 'system:apiserver'"}],
        "timeoutSeconds": 30,
    });
    webhook.register(&server.plane, "doorward", &entry).await?;
    let answers = server.answers("serve", calls).await?;

    // In an outage params come from the cache, and an access review is unavailable, never a "no".
    relay.cut().await;
    let review = |label: &str| calls.iter().find(|call| call.label == label).unwrap().review();
    let cached = webhook.review("/validate", &review("params-allow #0")).await?;
    assert_eq!(cached["allowed"], true, "{cached}");
    let unreviewed = webhook.review("/validate", &review("access-denied #0")).await?;
    assert_eq!(unreviewed["status"]["code"], 503, "{unreviewed}");

    server.unregister("doorward", &calls[0], webhook).await?;
    Ok(answers)
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
