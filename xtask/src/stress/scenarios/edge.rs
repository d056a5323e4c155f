//! Callers and policies that take all that they can: memory, connections and CPU.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::future::{join_all, try_join_all};
use futures::stream::{self, StreamExt, TryStreamExt};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::calls::{Line, count, expect_codes, flood, review};
use super::server::{Cluster, LONG, PROMPT, Server};
use super::{Run, policy};

const MIB: usize = 1 << 20;

/// A review of exactly `bytes` bytes, with a list of `values` numbers in it.
fn large_review(bytes: usize, values: usize) -> Result<Bytes> {
    let review = String::from_utf8(review("plain", json!({"list": "#", "text": "@"})).into())?;
    let review = review.replace("\"#\"", &format!("[{}0]", "0,".repeat(values)));
    Ok(review.replace('@', &"x".repeat(bytes + 1 - review.len())).into())
}

pub async fn bodies(run: &Run) -> Result<()> {
    let server = Server::start(run, Cluster::None(""), &[]).await?;
    let size = run.size(2 * MIB, 40 * MIB);
    let reviews = [large_review(size, 0)?, large_review(size, run.size(10_000, 3_990_000))?];
    let stress = async {
        // Those that wait for room must not stall the two that have it.
        let garbage = Bytes::from(vec![0xff; 27 * MIB]);
        for reply in try_join_all(
            Line::together(&server.webhook, 4)
                .await?
                .into_iter()
                .map(async |mut line| line.post(garbage.clone(), LONG).await),
        )
        .await?
        {
            ensure!(reply.0 == 400, "on a shared connection: {reply:?}");
        }

        let lines = Line::apart(&server.webhook, run.size(4, 100)).await?;
        let post = async |(mut line, review): (Line, &Bytes)| {
            let sent = Instant::now();
            // A server that refuses a body unread closes the connection under the sender.
            let status = line.post(review.clone(), LONG).await.map(|(status, _)| status).ok();
            (status, sent.elapsed())
        };
        Ok(join_all(lines.into_iter().zip(reviews.iter().cycle()).map(post)).await)
    };
    let (statuses, times): (Vec<_>, Vec<_>) =
        server.endure(run, 512, PROMPT, stress).await?.into_iter().unzip();
    let reviewed = statuses.iter().filter(|status| **status == Some(200)).count();
    println!(
        "  reviewed: {reviewed}; refused for want of room or time: {}",
        statuses.len() - reviewed
    );
    let is_expected = |status: &Option<u16>| matches!(status, Some(200 | 408 | 503) | None);
    ensure!(reviewed >= 2 && statuses.iter().all(is_expected), "{statuses:?}");
    run.in_time("large bodies", times, LONG)?;
    server.rest(run).await
}

pub async fn connections(run: &Run) -> Result<()> {
    // Left alone, an idle connection keeps its place for 100 s.
    const LOCKED_OUT: Duration = Duration::from_secs(90);
    // One that has just been used makes way within two checks, 2 s apart.
    const MAKING_WAY: Duration = Duration::from_secs(5);
    let limits = run.size("ulimit -Sn 64; ulimit -Hn 128", "ulimit -Sn 1024");
    let server = Server::start(run, Cluster::None(limits), &[]).await?;
    let webhook = &*server.webhook;
    let limits = fs::read_to_string(format!("/proc/{}/limits", webhook.process.id()))?;
    let files = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max open files")?.split_whitespace().next());
    ensure!(files.context("no limit")?.parse::<u64>()? > run.size(64, 1024), "{limits}");

    let idle = async |_| {
        let mut line = Line::http1(webhook).await?;
        expect_codes(&[line.ask(review("plain", json!({})), LONG).await?], &[200])?;
        anyhow::Ok(line)
    };
    let stalled = async |_| {
        let mut socket = TcpStream::connect(webhook.address).await?;
        // The head of a TLS record that never comes.
        socket.write_all(&[0x16, 0x03, 0x01, 0x3f, 0xff]).await?;
        anyhow::Ok(socket)
    };
    let crowd = async {
        let stalled: Vec<_> =
            stream::iter(0..run.size(20, 4000)).then(stalled).try_collect().await?;
        let idle =
            stream::iter(0..run.size(110, 11_000)).map(idle).buffer_unordered(run.size(4, 32));
        let idle: Vec<_> = idle.try_collect().await?;
        println!(
            "  stalled handshakes: {}; idle connections, each served once: {}",
            stalled.len(),
            idle.len()
        );
        anyhow::Ok(())
    };
    let stress = async {
        tokio::time::timeout(LOCKED_OUT, crowd).await.context("newcomers are locked out")?
    };
    server.endure(run, 512, MAKING_WAY, stress).await?;
    server.rest(run).await
}

pub async fn burners(run: &Run) -> Result<()> {
    // Each stays under the limit for one expression, and together they pass the policy's budget.
    let rule = json!({"expression": "object.spec.all(a, object.spec.all(b, a != -b))"});
    let server = Server::start(
        run,
        Cluster::None(""),
        &[policy("burner", json!({"validations": vec![rule; 40]}))],
    )
    .await?;
    let (burner, timeout) =
        (review("burner", (1..300).collect()), Duration::from_secs(run.size(2, 5)));
    let lines = Line::apart(&server.webhook, run.size(8, 200)).await?;
    let stress = flood(lines, run.size(1, 3), timeout, |_| burner.clone());
    let answers = server.endure(run, 128, PROMPT, stress).await?;
    expect_codes(&answers, &[500, 503])?;
    let fault =
        answers.iter().find(|answer| answer.code == 500 && !answer.message.contains("budget"));
    ensure!(fault.is_none(), "{fault:?}");
    println!("  out of budget: {}; out of time: {}", count(&answers, 500), count(&answers, 503));
    // These work until their time is up, so their answers are the closest to the deadline.
    run.in_time("answers", answers.iter().map(|answer| answer.took), timeout)?;
    server.rest(run).await
}
