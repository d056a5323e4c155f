//! More requests than may wait, whose lookups hang.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{ControlPlane, eventually};
use futures::stream::{FuturesUnordered, TryStreamExt};
use serde_json::json;

use super::calls::{Line, expect_codes, review};
use super::server::{Cluster, LONG, PROMPT, Server};
use super::{Run, policy};

const MAY_WAIT: usize = 1024;
const SHED: &str = "too many lookups are waiting";

pub async fn hanging(run: &Run, plane: &ControlPlane) -> Result<()> {
    let looking_up = |name, kind, failure_policy| {
        let lookup =
            json!({"name": "l", "apiVersion": "v1", "kind": kind, "consistency": "Strong"});
        let rule = json!({"expression": "!lookups.l.get('default', object.spec.key).hasValue()"});
        policy(
            name,
            json!({"failurePolicy": failure_policy, "lookups": [lookup], "validations": [rule]}),
        )
    };
    let policies = [
        looking_up("closed", "ConfigMap", "Fail"),
        looking_up("open", "ConfigMap", "Ignore"),
        looking_up("other-kind", "Service", "Fail"),
    ];
    let link = plane.relay()?;
    let cluster = Cluster::Behind { plane, link: &link, max_staleness: LONG };
    let server = Server::start(run, cluster, &policies).await?;
    let (webhook, timeout) = (&*server.webhook, Duration::from_secs(run.size(4, 10)));
    let mut lines = Line::apart(webhook, run.size(0, 2000)).await?;
    for _ in 0..run.size(11, 0) {
        lines.extend(Line::together(webhook, 100).await?);
    }
    let requests = lines.len();

    let ask = async |(number, mut line): (usize, Line)| {
        let (policy, code) = if number % 2 == 0 { ("closed", 503) } else { ("open", 200) };
        let answer =
            line.ask(review(policy, json!({"key": format!("key-{number}")})), timeout).await?;
        ensure!(
            answer.code == code && answer.message.contains("could not"),
            "{policy}: {answer:?}"
        );
        Ok(answer)
    };
    let ask_about_another_kind = async || {
        Line::http1(webhook).await?.ask(review("other-kind", json!({"key": "a"})), timeout).await
    };
    link.freeze();
    let stress = async {
        let mut calls: FuturesUnordered<_> = lines.into_iter().enumerate().map(ask).collect();
        // The first answer is that of a request which found the limit reached.
        let first = calls.try_next().await?.context("no answer")?;
        let (mut answers, other) =
            tokio::try_join!(calls.try_collect::<Vec<_>>(), ask_about_another_kind())?;
        ensure!(other.code == 503 && !other.message.contains(SHED), "another kind: {other:?}");
        answers.push(first);
        Ok(answers)
    };
    let answers = server.endure(run, 256, PROMPT, stress).await?;
    let shed = answers.iter().filter(|answer| answer.message.contains(SHED)).count();
    ensure!(shed >= requests - MAY_WAIT, "{shed} of {requests} were shed, so too many waited");
    run.in_time(
        "answers",
        answers.iter().map(|answer| answer.took),
        timeout - Duration::from_secs(1),
    )?;
    let at_once = answers.iter().filter(|answer| answer.took < timeout / 2).count();
    let reads = webhook.metric("doorward_live_reads_total", &["ConfigMap"]).await?;
    println!("  shed at once: {at_once}; reads sent: {reads}");
    ensure!(!run.is_full || at_once == requests - MAY_WAIT, "{MAY_WAIT} should have waited");

    link.restore()?;
    eventually("lookups to work again", || async {
        let answer =
            Line::http1(webhook).await?.ask(review("closed", json!({"key": "a"})), LONG).await?;
        expect_codes(&[answer], &[200])
    })
    .await?;
    server.rest(run).await
}
