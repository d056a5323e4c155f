//! Runs the commands of `docs/tutorial.md` word for word, and plays the kubelet for them.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::manual::Shell;
use doorward_testbed::{
    ControlPlane, Installation, Network, Replica, Signal, TIMINGS, eventually, fixtures,
};
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::DOORWARD;

const PODS: &str = "/api/v1/namespaces/doorward/pods";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_tutorial_does_what_it_says() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let plane = network.control_plane().start().await?;
    let shell = Shell::new(&plane, DOORWARD, &["chart"]).await?;
    tokio::select! {
        outcome = shell.follow_tutorial() => outcome,
        Err(error) = play_the_kubelet(plane, network) => Err(error),
    }
}

/// Keeps as many replicas running as the Deployment asks for, and writes its status.
async fn play_the_kubelet(plane: ControlPlane, network: Network) -> Result<Infallible> {
    eventually("the Deployment", || plane.get(Installation::DEPLOYMENT)).await?;
    let cluster = Installation::existing(plane, network, DOORWARD).await?;
    let (client, mut replicas) = (&cluster.client, Vec::new());
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let deployment = client.send("GET", Installation::DEPLOYMENT, &Value::Null).await?;
        let generation = &deployment.body["metadata"]["generation"];
        // Both are null once it is deleted.
        if *generation == deployment.body["status"]["observedGeneration"] {
            continue;
        }
        stop(&cluster, std::mem::take(&mut replicas)).await?;
        let spec = &deployment.body["spec"];
        for number in 0..spec["replicas"].as_u64().unwrap() {
            let pod = cluster.pod(&format!("doorward-{generation}-{number}")).await?;
            replicas.push(cluster.run(pod, &TIMINGS)?);
        }
        cluster.publish(&Vec::from_iter(&replicas)).await?;
        let labels = json!({"metadata": {"labels": spec["template"]["metadata"]["labels"]}});
        for replica in &replicas {
            client.patch(&format!("{PODS}/{}", replica.pod.name()), &labels).await?.admitted()?;
        }
        let status = fixtures::rolled_out(&deployment.body);
        client.patch(&format!("{}/status", Installation::DEPLOYMENT), &status).await?.admitted()?;
    }
}

async fn stop(cluster: &Installation, replicas: Vec<Replica>) -> Result<()> {
    cluster.publish(&[]).await?;
    let stopped = replicas.iter().map(async |replica| {
        // Unlike SIGTERM, this does not wait for the shutdown delay.
        replica.process.signal(Signal::INT)?;
        let (status, logs) = (replica.process.wait().await?, replica.process.logs());
        ensure!(status.success() && logs.contains("the cache is warm"), "{logs}");
        cluster.client.delete(&format!("{PODS}/{}", replica.pod.name())).await?.admitted()
    });
    try_join_all(stopped).await.map(drop)
}
