//! What the server does with input that is not a well-formed review, and how it starts and stops.

use std::process::Command;

use anyhow::{Result, ensure};
use bytes::Bytes;
use doorward_testbed::{Signal, Webhook, creation_review, eventually, run};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::examples::{DOORWARD, EXAMPLES, export};

async fn start(more: &[&str]) -> Result<Webhook> {
    let (policies, state) = (format!("{EXAMPLES}/policies"), format!("{EXAMPLES}/state.yaml"));
    Webhook::start(DOORWARD, &[&["--policies", &policies, "--state", &state], more].concat()).await
}

fn valid_review() -> Value {
    creation_review("exports", &export("db", "red"))
}

/// Writes `request` and reads until the server closes the connection.
async fn until_closed(webhook: &Webhook, request: &str) -> Result<String> {
    let (mut stream, mut reply) = (webhook.dial().await?, Vec::new());
    stream.write_all(request.as_bytes()).await?;
    drop(stream.read_to_end(&mut reply).await);
    Ok(String::from_utf8(reply)?)
}

#[tokio::test]
async fn what_is_not_a_review_gets_its_status_and_cause() -> Result<()> {
    let webhook = start(&[]).await?;
    let without = |pointer: &str| {
        let mut review = valid_review();
        *review.pointer_mut(pointer).unwrap() = json!(7);
        review.to_string()
    };
    for (method, path, body, code, cause) in [
        ("POST", "/validate", String::new(), 400, "the body is not usable JSON"),
        ("POST", "/validate", "{\"kind\": ".to_owned(), 400, "the body is not usable JSON"),
        ("POST", "/mutate", "[]".to_owned(), 400, "`kind` must be \"AdmissionReview\""),
        ("POST", "/validate", without("/apiVersion"), 400, "`apiVersion` must be"),
        ("POST", "/validate", without("/request"), 400, "`request` must be an object"),
        ("POST", "/validate", without("/request/uid"), 400, "`request.uid` must be a string"),
        (
            "POST",
            "/validate",
            without("/request/operation"),
            400,
            "`request.operation` must be CREATE",
        ),
        (
            "POST",
            "/validate",
            without("/request/object"),
            400,
            "`request.object` must be an object or null",
        ),
        ("POST", "/validate", "[".repeat(100_000), 400, "a syntax error at line 1"),
        ("GET", "/validate", String::new(), 405, "POST"),
        ("POST", "/metrics", String::new(), 404, "/validate"),
    ] {
        let reply = webhook.connect().await?.send(method, path, body).await?;
        assert!(reply.status() == code && reply.body().contains(cause), "{cause}: {reply:?}");
    }
    assert_eq!(webhook.metric("doorward_rejected_requests_total", &["code=\"400\""]).await?, 9.0);
    assert_eq!(
        webhook.review("/validate", &valid_review()).await?,
        json!({"uid": "a-uid", "allowed": true})
    );
    Ok(())
}

#[tokio::test]
async fn forty_mebibytes_are_taken_and_one_byte_more_is_refused_unread() -> Result<()> {
    const LIMIT: usize = 40 << 20;
    let webhook = start(&[]).await?;
    let review = valid_review().to_string().replace("\"slice\":", "\"notes\":\"@\",\"slice\":");
    let largest = review.replace('@', &"x".repeat(LIMIT + 1 - review.len()));
    assert_eq!(
        webhook.connect().await?.review("/validate?timeout=30s", largest).await?["allowed"],
        true
    );

    let reply = until_closed(
        &webhook,
        &format!("POST /validate HTTP/1.1\r\ncontent-length: {}\r\n\r\n", LIMIT + 1),
    )
    .await?;
    assert!(
        reply.starts_with("HTTP/1.1 413") && reply.ends_with("the body is larger than 40 MiB\n"),
        "{reply}"
    );
    Ok(())
}

#[tokio::test]
async fn a_client_that_reads_only_after_sending_sees_its_refusal() -> Result<()> {
    const LENGTH: usize = 41 << 20;
    let (webhook, body) = (start(&[]).await?, "x".repeat(LENGTH));
    for (path, status) in [("/validate", "HTTP/1.1 413"), ("/other", "HTTP/1.1 404")] {
        let head = format!("POST {path} HTTP/1.1\r\nconnection: close\r\ncontent-length: {LENGTH}");
        let reply = until_closed(&webhook, &format!("{head}\r\n\r\n{body}")).await?;
        assert!(reply.starts_with(status), "{reply}");
    }
    Ok(())
}

#[tokio::test]
async fn slow_clients_are_dropped_at_every_stage() -> Result<()> {
    let webhook = start(&[]).await?;
    let no_handshake =
        async { anyhow::Ok(TcpStream::connect(webhook.address).await?.read(&mut [0]).await?) };
    let half_a_head = until_closed(&webhook, "POST /validate HTTP/1.1\r\nhost: ");
    let half_a_body = until_closed(
        &webhook,
        "POST /validate?timeout=1s HTTP/1.1\r\ncontent-length: 100\r\n\r\n{",
    );
    let all = async { tokio::try_join!(no_handshake, half_a_head, half_a_body) };
    let (greeting, after_head, after_body) =
        tokio::time::timeout(doorward_testbed::WAIT_LIMIT, all).await??;
    assert_eq!((greeting, after_head.as_str()), (0, ""));
    assert!(after_body.starts_with("HTTP/1.1 408"), "{after_body}");
    Ok(())
}

#[tokio::test]
async fn http2_is_negotiated() -> Result<()> {
    let webhook = start(&[]).await?;
    let stream = webhook
        .connector
        .with_alpn(vec![b"h2".into()])
        .connect(webhook.address.ip().into(), TcpStream::connect(webhook.address).await?)
        .await?;
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = http::Request::post("https://localhost/validate")
        .body(Full::new(Bytes::from(valid_review().to_string())))?;
    let reply: Value =
        serde_json::from_slice(&sender.send_request(request).await?.collect().await?.to_bytes())?;
    assert_eq!(
        reply,
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": "a-uid", "allowed": true}})
    );
    Ok(())
}

#[tokio::test]
async fn after_sigterm_it_answers_closes_each_connection_and_exits_cleanly() -> Result<()> {
    let webhook = start(&["--shutdown-delay", "10m"]).await?;
    let mut kept_alive = webhook.connect().await?;
    kept_alive.review("/validate", valid_review().to_string()).await?;
    webhook.process.signal(Signal::TERM)?;
    eventually("the replica to turn unready", || async {
        ensure!(webhook.get("/readyz").await?.status() == 503);
        Ok(())
    })
    .await?;
    let reply = kept_alive.send("POST", "/validate", valid_review().to_string()).await?;
    assert!(reply.status() == 200 && reply.headers()["connection"] == "close", "{reply:?}");
    assert_eq!(webhook.review("/validate", &valid_review()).await?["allowed"], true);
    webhook.process.signal(Signal::INT)?;
    assert!(webhook.process.wait().await?.success());
    Ok(())
}

#[tokio::test]
async fn a_fault_is_logged_without_the_objects_contents() -> Result<()> {
    let webhook = start(&[]).await?;
    let mut faulty = export("db", "red");
    faulty["spec"]["endpoints"] = json!([{"password": "hunter2"}]);
    for _ in 0..5 {
        assert_eq!(
            webhook.review("/validate", &creation_review("exports", &faulty)).await?["status"]["code"],
            500
        );
    }
    webhook.process.wait_for_log("a policy is at fault").await?;
    let logs = webhook.process.logs();
    assert!(logs.contains("validations[2]") && !logs.contains("hunter2"), "{logs}");
    assert_eq!(
        webhook
            .metric(
                "doorward_decisions_total",
                &["policy=\"export-refers-to-slice\"", "outcome=\"fault\""]
            )
            .await?,
        5.0
    );
    Ok(())
}

#[tokio::test]
async fn an_error_in_a_policy_is_fatal_at_start_up() -> Result<()> {
    let policy =
        std::fs::read_to_string(format!("{EXAMPLES}/policies/export-refers-to-slice.yaml"))?;
    for (right, wrong, place, help) in [
        ("variables.slice.hasValue", "variables.slise.hasValue", ":21:27", "`slice`"),
        ("fieldPath: spec.slice", "feildPath: spec.slice", ":22:5", "`fieldPath`"),
    ] {
        let mut command = Command::new(DOORWARD);
        command.args([
            "serve",
            "--policies",
            "-",
            "--state",
            &format!("{EXAMPLES}/state.yaml"),
            "--listen",
            "127.0.0.1:0",
        ]);
        let output = run(command, &policy.replace(right, wrong)).await?;
        let is_shown = output.stderr.contains(&format!("<stdin>{place}"))
            && output.stderr.contains("^^^^^")
            && output.stderr.contains(help);
        assert!(output.code == Some(2) && is_shown, "{output}");
    }
    Ok(())
}
