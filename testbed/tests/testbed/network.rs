use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{Network, Pod, Service, eventually, run};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

async fn greet(listener: TcpListener) -> Result<()> {
    loop {
        let (mut stream, _) = listener.accept().await?;
        tokio::spawn(async move {
            let _ = stream.read(&mut [0; 4096]).await;
            stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n\"hello\"").await
        });
    }
}

async fn is_silent(pod: &Pod, port: u16) -> bool {
    timeout(Duration::from_secs(1), TcpStream::connect((pod.ip(), port))).await.is_err()
}

#[tokio::test]
async fn pods_and_the_api_server_reach_each_other_until_packets_are_dropped() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let plane = network.control_plane().start().await?;
    let pod = network.pod("greeter-0").await?;
    tokio::spawn(greet(pod.listen(8080)?));
    let service = Service::new("default", "greeter", 8080);
    service.create(&plane).await?;
    service.publish(&plane, &[&pod], &[]).await?;

    let proxy = "/api/v1/namespaces/default/services/http:greeter:https/proxy/";
    let greeted = || async {
        ensure!(plane.get(proxy).await? == "hello");
        Ok(())
    };
    eventually("the Service to answer", greeted).await?;

    pod.drop_port(8080)?;
    assert!(is_silent(&pod, 8080).await);
    let mut kubectl = pod.command(plane.binaries().path("kubectl"));
    kubectl.env("KUBECONFIG", plane.kubeconfig()).env("HOME", plane.dir());
    kubectl.args(["get", "--raw", "/readyz"]);
    assert_eq!(run(kubectl, "").await?.ok()?, "ok");

    pod.drop_packets()?;
    assert!(is_silent(&pod, 8081).await);
    pod.restore()?;
    eventually("the Service to answer again", greeted).await?;

    service.publish(&plane, &[], &[&pod]).await?;
    assert!(plane.get(proxy).await.is_err());
    Ok(())
}
