//! An API server that is slow to get to the doctor's requests. No webhook is blamed for that.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use doorward_doctor::Id::{Slow, Unreachable};
use doorward_doctor::Severity::Error;
use doorward_testbed::{Identity, Network, Reply};
use serde_json::json;

use crate::cluster::{Cluster, doctor, finding};

/// More than any margin that the doctor adds to a timeout.
const QUEUE_TIME: Duration = Duration::from_millis(3500);

#[tokio::test(flavor = "multi_thread")]
async fn time_in_the_api_servers_queue_is_not_the_webhooks() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let mut cluster =
        Cluster::new(&network, network.control_plane().start().await?, "webhook-0").await?;
    let frozen = cluster.vacant("frozen", true).await?.says(Slow, Error, "never answers").port;
    let _frozen = cluster.pod.listen(frozen)?;
    let dropped = cluster.behind_service("dropped", Reply::allow).await?;
    let dropped = dropped.says(Unreachable, Error, "are dropped").port;
    cluster.pod.drop_port(dropped)?;
    cluster.vacant("closed", true).await?.says(Unreachable, Error, "Nothing listens");
    // No dry run can speak for it.
    let hasty = cluster.behind_service("hasty", Reply::allow).await?;
    hasty.on(&["DELETE"], "", &["configmaps"]).with(json!({"timeoutSeconds": 1}));
    cluster.register().await?;

    let relay = cluster.plane.relay()?;
    let mut asked = BTreeSet::new();
    relay.delay_requests(move |request| {
        let proxied = request.path.split_once("/pods/").filter(|it| it.1.contains("/proxy"));
        let Some((namespace, pod)) = proxied else {
            return Duration::ZERO;
        };
        // The queue forms after the first request, and the other port answers before the closed one.
        let is_first = asked.insert(namespace.to_owned()) && !pod.starts_with("https:");
        let overtakes = namespace.ends_with("/closed") && pod.starts_with("http:");
        if is_first || overtakes { Duration::ZERO } else { QUEUE_TIME }
    });
    let kubeconfig = cluster.plane.kubeconfig_via(&relay, &Identity::Admin).await?;
    let report = doctor(&kubeconfig, true).await?;
    cluster.assert_expected(&report);
    let closed = finding(&report, "closed", Unreachable);
    assert!(!closed.evidence.contains("does speak TLS"), "{closed}");
    Ok(())
}
