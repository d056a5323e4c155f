use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::labelled;
use doorward_testbed::{Balancer, Client, ControlPlane, Identity, Relay, Version, eventually};
use kube::config::{Config, Kubeconfig};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// How long something that must not happen is given to happen.
const A_WHILE: Duration = Duration::from_millis(500);

#[tokio::test]
async fn two_api_servers_and_their_faults() -> Result<()> {
    let plane = ControlPlane::builder().version(Version::V1_32).two_api_servers().start().await?;
    one_loses_etcd(&plane).await?;
    one_is_upgraded(&plane).await?;
    a_relay_throttles(&plane).await?;
    a_relay_balances_and_splits(&plane).await?;
    etcd_is_restored(&plane).await
}

async fn one_loses_etcd(plane: &ControlPlane) -> Result<()> {
    let (first, second) = (plane.api_server(0).client()?, plane.api_server(1).client()?);
    let (link, path) = (plane.api_server(1).etcd_link()?, format!("{MAPS}/kept"));
    first.post(MAPS, &labelled("kept", "any")).await?.admitted()?;
    second.get(&path).await?;
    link.delay(Duration::from_secs(3600));
    assert!(timeout(A_WHILE, second.get(&path)).await.is_err());
    link.freeze();
    assert!(timeout(A_WHILE, second.get(&path)).await.is_err());
    link.cut().await;
    assert!(!matches!(timeout(A_WHILE, second.get(&path)).await, Ok(Ok(_))));
    first.get(&path).await?;
    link.restore()?;
    eventually("reads to work", || second.get(&path)).await.map(drop)
}

async fn minor(client: &Client) -> Result<Value> {
    Ok(client.get("/version").await?["minor"].take())
}

async fn one_is_upgraded(plane: &ControlPlane) -> Result<()> {
    plane.api_server(1).upgrade(Version::default()).await?;
    assert_eq!(minor(&plane.api_server(0).client()?).await?, "32");
    assert_ne!(minor(&plane.api_server(1).client()?).await?, "32");
    Ok(())
}

async fn client_of(plane: &ControlPlane, relay: &Relay) -> Result<Client> {
    let file = Kubeconfig::read_from(plane.kubeconfig_via(relay, &Identity::Admin).await?)?;
    let mut config = Config::from_custom_kubeconfig(file, &Default::default()).await?;
    config.default_retry = false;
    Ok(kube::Client::try_from(config)?.into())
}

async fn a_relay_throttles(plane: &ControlPlane) -> Result<()> {
    let relay = plane.relay()?;
    let client = client_of(plane, &relay).await?;
    relay.throttle_every(2, Duration::from_secs(7));
    for code in [201, 429, 201, 429] {
        assert_eq!(client.try_config_map("any").await?.code, code);
    }
    relay.throttle(Duration::from_secs(7), |request| request.method == "POST");
    client.get(MAPS).await?;
    assert_eq!(client.try_config_map("any").await?.body["details"]["retryAfterSeconds"], 7);
    relay.restore()?;
    client.try_config_map("any").await?.admitted().map(drop)
}

/// The two servers are told apart by their releases.
async fn a_relay_balances_and_splits(plane: &ControlPlane) -> Result<()> {
    let relay = plane.relay()?;
    relay.balance(plane.api_servers());
    let clients = [client_of(plane, &relay).await?, client_of(plane, &relay).await?];
    assert_ne!(minor(&clients[0]).await?, minor(&clients[1]).await?);

    relay.split(plane.api_server(1), plane.api_server(0));
    for client in &clients {
        assert_ne!(client.get("/version?watch=true").await?["minor"], "32");
        assert_eq!(minor(client).await?, "32");
    }
    Ok(())
}

async fn etcd_is_restored(plane: &ControlPlane) -> Result<()> {
    let client = Client::new(plane)?;
    client.post(MAPS, &labelled("saved", "any")).await?.admitted()?;
    let snapshot = plane.snapshot_etcd()?;
    client.post(MAPS, &labelled("lost", "any")).await?.admitted()?;
    plane.restore_etcd(&snapshot).await?;
    for server in plane.api_servers() {
        server.client()?.get(&format!("{MAPS}/saved")).await?;
        ensure!(server.client()?.delete(&format!("{MAPS}/lost")).await?.code == 404);
    }
    Ok(())
}

#[tokio::test]
async fn a_balancer_takes_turns_and_skips_a_dead_backend() -> Result<()> {
    let (a, b) = (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
    let balancer = Balancer::start(&[])?;
    balancer.set_backends(&[a.local_addr()?, b.local_addr()?]);
    let reaches = async |backend: &TcpListener| {
        let _client = TcpStream::connect(balancer.address()).await?;
        eventually("a connection", || async { Ok(backend.accept().await?) }).await.map(drop)
    };
    reaches(&a).await?;
    reaches(&b).await?;
    drop(a);
    reaches(&b).await
}
