//! The connections of a real API server, which calls a loopback URL over HTTP/2.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::forbid;
use doorward_testbed::{
    Balancer, Client, ControlPlane, Output, Server, Signal, Traffic, free_port,
};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_unusual_chain_is_served_and_a_shutdown_fails_no_call() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let (dir, client, balancer) = (plane.dir(), Client::new(&plane)?, Balancer::start(&[])?);
    issue_chain(dir)?;
    let policies = dir.join("policy.json");
    fs::write(&policies, forbid("bad", "Webhook").to_string())?;
    let start = async |ca: &str| {
        let files = [("cert", "chain.crt"), ("key", "leaf.key"), ("ca", ca)];
        let [cert, key, ca] =
            files.map(|(flag, file)| format!("--tls-{flag}={}", dir.join(file).display()));
        let (ports, flags) =
            ([free_port()?, balancer.address().port()], [&cert, &key, &ca, "--shutdown-delay=10m"]);
        Server::registering(crate::DOORWARD, &plane, &policies, ports, &flags).await
    };
    let refusal = start("namesake.crt").await.err().map(|error| format!("{error:#}"));
    ensure!(refusal.as_ref().is_some_and(|it| it.contains("namesake.crt")), "{refusal:?}");

    let old = start("root.crt").await?;
    balancer.set_backends(&[old.address]);
    client.until_refused("bad", 422, "no bad here").await?;
    let new = start("root.crt").await?;
    new.ready().await?;

    // The balancer is slow to notice, so the replica gets new connections while it drains.
    let traffic = Traffic::start(&client, "bad");
    old.process.signal(Signal::TERM)?;
    let bursts = (0..12).map(|_| Traffic::start(&client, "bad").finish(250));
    futures::future::try_join_all(bursts).await?;
    balancer.set_backends(&[new.address]);
    old.process.signal(Signal::INT)?;
    ensure!(old.process.wait().await?.success());
    Traffic::start(&client, "bad").finish(100).await?;
    traffic.finish(0).await
}

/// Go can check each signature of this chain, and ring none. `namesake` has the root's name and another key.
fn issue_chain(dir: &Path) -> Result<()> {
    let openssl = |name: &str, args: &str| {
        let args = format!("req -x509 -nodes -keyout {name}.key -out {name}.crt {args}");
        Output::of(Command::new("openssl").current_dir(dir).args(args.split(' ')))?.ok().map(drop)
    };
    let ec = |curve| format!("-newkey ec -pkeyopt ec_paramgen_curve:{curve}");
    let by = |issuer, digest| format!("-CA {issuer}.crt -CAkey {issuer}.key -{digest}");
    for root in ["root", "namesake"] {
        openssl(root, &format!("-subj /CN=root {}", ec("P-521")))?;
    }
    openssl("short", &format!("-subj /CN=short -newkey rsa:1024 {}", by("root", "sha256")))?;
    openssl("issuer", &format!("-subj /CN=issuer {} {}", ec("P-384"), by("short", "sha256")))?;
    let leaf = "-subj /CN=leaf -addext subjectAltName=IP:127.0.0.1";
    openssl("leaf", &format!("{leaf} {} {}", ec("P-256"), by("issuer", "sha512")))?;
    let chain =
        ["leaf.crt", "issuer.crt", "short.crt"].map(|file| fs::read_to_string(dir.join(file)));
    Ok(fs::write(dir.join("chain.crt"), chain.into_iter().collect::<Result<String, _>>()?)?)
}
