//! Who may call a registered Doorward, and which Doorward may register.

use std::process::Command;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{forbid, labelled};
use doorward_testbed::{
    ADMISSION, ADMITTED, Balancer, Client, ControlPlane, Signal, TIMINGS, UNREACHABLE, Webhook,
    creation_review, eventually,
};
use serde_json::{Value, json};

/// A Doorward in `namespace` with one policy, also of that name, which `url` leads to.
async fn start(
    plane: &ControlPlane,
    url: &Balancer,
    namespace: &str,
    flags: &[&str],
) -> Result<Webhook> {
    let file = plane.dir().join(format!("{namespace}.json"));
    std::fs::write(&file, forbid(namespace, "Webhook").to_string())?;
    let mut command = Command::new(crate::DOORWARD);
    command.args(["serve", "--namespace", namespace]).args(TIMINGS).args(flags);
    command.arg(format!("--register-url=https://{}", url.address()));
    command.arg("--policies").arg(file).arg("--kubeconfig").arg(plane.kubeconfig());
    let webhook = Webhook::spawn(command).await?;
    url.set_backends(&[webhook.address]);
    Ok(webhook)
}

async fn registered_path(client: &Client) -> Result<String> {
    let entries = client.webhooks("validating").await?;
    let url = entries[0]["clientConfig"]["url"].as_str().unwrap();
    Ok(format!("/{}", url.splitn(4, '/').last().unwrap()))
}

/// The status of a made-up review that the policy `label` would deny, and whether the reply tells so.
async fn ask(webhook: &Webhook, path: &str, label: &str) -> Result<(u16, bool)> {
    let mut object = labelled("made-up", label);
    (object["apiVersion"], object["kind"]) = ("v1".into(), "ConfigMap".into());
    object["metadata"]["namespace"] = "default".into();
    let review = creation_review("configmaps", &object).to_string();
    let reply = webhook.connect().await?.send("POST", path, review).await?;
    Ok((reply.status().as_u16(), reply.body().contains(&format!("no {label} here"))))
}

#[tokio::test]
async fn only_the_api_server_may_call_and_only_one_doorward_may_register() -> Result<()> {
    let (plane, url) = (ControlPlane::start().await?, Balancer::start(&[])?);
    let client = &Client::new(&plane)?;
    let first = start(&plane, &url, "first", &[]).await?;
    client.until_refused("first", 422, "no first here").await?;
    a_caller_without_the_token_learns_nothing(client, &first).await?;

    let other_url = Balancer::start(&[])?;
    let second = start(&plane, &other_url, "second", &["--allow-direct-calls"]).await?;
    a_second_doorward_writes_nothing(client, &second).await?;

    first.process.signal(Signal::INT)?;
    first.process.wait().await?;
    client
        .delete("/apis/coordination.k8s.io/v1/namespaces/first/leases/doorward")
        .await?
        .admitted()?;
    client.until("second", (422, "no second here"), &[UNREACHABLE, ADMITTED]).await?;
    second.ready().await?;
    assert_eq!(registered_path(client).await?, "/validate/fail/second/file");
    assert_eq!(ask(&second, "/validate", "second").await?, (200, true));
    Ok(())
}

async fn a_caller_without_the_token_learns_nothing(
    client: &Client,
    webhook: &Webhook,
) -> Result<()> {
    assert_eq!(ask(webhook, "/validate", "first").await?, (403, false));
    let path = registered_path(client).await?;
    assert_eq!(ask(webhook, &path, "first").await?, (200, true));
    let (route, token) = path.rsplit_once('/').unwrap();
    let guessed = format!("{route}/{}-{}", token.split_once('-').unwrap().0, "0".repeat(64));
    for path in ["/mutate", "/canary", route, &guessed, &path.replace("/fail/", "/ignore/")] {
        assert_eq!(ask(webhook, path, "first").await?, (403, false), "{path}");
    }
    ensure!(!webhook.process.logs().contains(token));

    // The leader takes a token's age from the configuration, so an old one there is replaced.
    let aged = |webhook: &mut Value| {
        let url = webhook["clientConfig"]["url"].as_str().unwrap();
        let (rest, token) = url.rsplit_once('/').unwrap();
        let (issued, digits) = token.split_once('-').unwrap();
        let url = format!("{rest}/{}-{digits}", issued.parse::<i64>().unwrap() - 600);
        webhook["clientConfig"]["url"] = url.into();
    };
    let mut mutating = client.webhooks("mutating").await?;
    let mut validating = client.webhooks("validating").await?;
    mutating.iter_mut().chain(&mut validating).for_each(aged);
    webhook.process.signal(Signal::STOP)?;
    for (phase, webhooks) in [("mutating", mutating), ("validating", validating)] {
        let path = format!("{ADMISSION}/{phase}webhookconfigurations/doorward");
        client.patch(&path, &json!({"webhooks": webhooks})).await?.admitted()?;
    }
    webhook.process.signal(Signal::CONT)?;
    // A leader that was frozen between its reads of the two goes back to the token that it had.
    let issued = |path: &str| path.rsplit(['/', '-']).nth(1).unwrap().parse::<i64>().unwrap();
    eventually("a recent token", || async {
        ensure!(issued(&registered_path(client).await?) >= issued(&path));
        Ok(())
    })
    .await?;
    client.try_config_map("first").await?.refused(422, "no first here")
}

async fn a_second_doorward_writes_nothing(client: &Client, second: &Webhook) -> Result<()> {
    let before = client.webhooks("validating").await?;
    let named = || async {
        ensure!(second.process.logs().matches("the namespace first owns").count() >= 2);
        Ok(())
    };
    eventually("it to have named the first twice, ten seconds apart", named).await?;
    assert_eq!(second.get("/readyz").await?.status(), 503);
    assert_eq!(client.webhooks("validating").await?, before);
    client.send("GET", "/api/v1/namespaces/second", &Value::Null).await?.refused(404, "not found")
}
