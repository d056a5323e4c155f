//! `examples/operator`, installed by real Helm both ways, with every pod under its own account.

mod guide;
mod sharing;
mod shipping;
mod uninstall;

use anyhow::{Result, ensure};
use doorward_testbed::manual::Shell;
use doorward_testbed::{Answer, Binaries, Kubelet, Network, Output, Process};
use serde_json::{Value, json};

use crate::{DOORWARD, ROOT};

const API: &str = "/apis/ipam.example.com/v1";

/// A cluster, and a shell in a copy of the project's chart and examples.
struct Cluster {
    kubelet: Kubelet,
    shell: Shell,
}

impl Cluster {
    /// `None` outside the test's network namespace.
    async fn start() -> Result<Option<Self>> {
        let helm_3 = Binaries::helm_3().await?;
        let Some(network) = Network::enter().await? else { return Ok(None) };
        let kubelet = Kubelet::start(network, DOORWARD).await?;
        let shell = Shell::new(&kubelet.plane, DOORWARD, &[]).await?;
        let cluster = Self { kubelet, shell };
        let helm_3 = helm_3.display();
        cluster
            .ok(&format!("cp -r '{ROOT}/chart' '{ROOT}/examples' . && ln -s '{helm_3}' helm3"))
            .await?;
        cluster.ok("rm -rf examples/operator/charts examples/operator/Chart.lock").await?;
        Ok(Some(cluster))
    }

    fn controllers(&self) -> Result<Option<Process>> {
        let names = ["clusterrole-aggregation", "garbagecollector", "namespace"];
        self.kubelet.plane.start_controllers(&names)
    }

    async fn run(&self, script: &str) -> Result<Output> {
        println!("$ {script}");
        self.kubelet.during(self.shell.run(script)).await
    }

    async fn ok(&self, script: &str) -> Result<String> {
        self.run(script).await?.ok()
    }

    async fn fails(&self, script: &str, says: &str) -> Result<()> {
        let output = self.run(script).await?;
        ensure!(!output.success() && output.stdout.contains(says), "{script}: {output}");
        Ok(())
    }

    async fn install_doorward(&self) -> Result<()> {
        self.ok(
            "helm install doorward ./chart -n doorward --create-namespace --set wait.enabled=true",
        )
        .await
        .map(drop)
    }

    /// The command that installs or upgrades a release, in the namespace of its name.
    fn release(&self, helm: &str, name: &str, values: &Value) -> Result<String> {
        self.shell.save(&format!("{name}.json"), &values.to_string())?;
        Ok(format!(
            "test -d examples/operator/charts || {helm} dependency build examples/operator
             {helm} upgrade --install {name} examples/operator -n {name} --create-namespace -f {name}.json"
        ))
    }

    async fn pool(&self, namespace: &str, name: &str) -> Result<Answer> {
        let path = format!("{API}/namespaces/{namespace}/addresspools/{name}");
        self.kubelet.client.send("GET", &path, &Value::Null).await
    }

    async fn create(&self, namespace: &str, kind: &str, name: &str, spec: Value) -> Result<Answer> {
        let object = json!({"apiVersion": "ipam.example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let path = format!("{API}/namespaces/{namespace}/{}s", kind.to_lowercase());
        self.kubelet.client.post(&path, &object).await
    }

    /// Tries each rule once, against the pool `default`.
    async fn check_rules(&self, namespace: &str) -> Result<()> {
        let (client, api) = (&self.kubelet.client, format!("{API}/namespaces/{namespace}"));
        let claim = |name, spec| self.create(namespace, "AddressClaim", name, spec);
        let pool = self.pool(namespace, "default").await?.admitted()?;
        let made =
            claim("web", json!({"pool": "default", "address": "10.10.0.7"})).await?.admitted()?;
        ensure!(pool["spec"]["leaseTime"].is_string(), "the release's pool got no default");
        assert_eq!(made["spec"]["leaseTime"], pool["spec"]["leaseTime"]);

        let moved = json!({"spec": {"pool": "other"}});
        client
            .patch(&format!("{api}/addressclaims/web"), &moved)
            .await?
            .refused(422, "cannot be changed")?;
        claim("lost", json!({"pool": "other"}))
            .await?
            .refused(422, "no AddressPool is called other")?;
        let overlapping = json!({"addresses": ["10.10.0.255-10.10.1.9"]});
        self.create(namespace, "AddressPool", "second", overlapping)
            .await?
            .refused(422, "overlaps")?;
        let deletion = format!("{api}/addresspools/default?dryRun=All");
        client.delete(&deletion).await?.refused(403, "delete the AddressClaims")?;
        client.delete(&format!("{api}/addressclaims/web")).await?.admitted()?;
        client.delete(&deletion).await?.admitted().map(drop)
    }
}
