//! A namespace in two slices, and each guard on deletion against a new reference. No controller runs.

use anyhow::{Result, ensure};
use doorward_testbed::{Client, UNREACHABLE};
use serde_json::{Value, json};

use super::ROUNDS;
use crate::consistency::pair::{WRITERS, winners};

pub const ORDERED: &[&str] = &[
    "kubeslice-cluster-deletion",
    "kubeslice-project-deletion",
    "kubeslice-qos-deletion",
    "kubeslice-slice-deletion",
    "kubeslice-slice-members",
    "kubeslice-slice-namespaces",
    "kubeslice-slice-project",
    "kubeslice-slice-settings",
];

const API: &str = "controller.kubeslice.io/v1alpha1";

type Request = (&'static str, String, Value);

/// As under the controller, each object has a finalizer.
fn create(project: &str, kind: &str, name: &str, spec: &Value) -> Request {
    let path = format!("/apis/{API}/namespaces/kubeslice-{project}/{}s", kind.to_lowercase());
    let metadata = json!({"name": name, "finalizers": ["example.com/hold"]});
    let status = json!({"registrationStatus": "Registered", "nodeIPs": ["192.0.2.1"]});
    (
        "POST",
        path,
        json!({"apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec, "status": status}),
    )
}

fn slice(project: &str, name: &str, members: &[&str]) -> Request {
    let spec = json!({"overlayNetworkDeploymentMode": "no-network", "clusters": members});
    create(project, "SliceConfig", name, &spec)
}

async fn store(client: &Client, (method, path, object): &Request) -> Result<()> {
    client.send(method, path, object).await?.admitted().map(drop)
}

async fn add_namespace(client: &Client, project: &str) -> Result<()> {
    let name = format!("kubeslice-{project}");
    let labels = json!({"kubeslice-controller-resource-name": format!("Project-{name}")});
    client
        .post("/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": labels}}))
        .await?
        .admitted()
        .map(drop)
}

pub async fn race(client: &Client) -> Result<()> {
    for project in ["controller", "zoo"] {
        add_namespace(client, project).await?;
    }
    store(client, &create("zoo", "Cluster", "oslo", &json!({}))).await?;
    for round in 0..ROUNDS {
        let (name, none) = (&format!("r{round}"), &json!({}));
        let claim = |writer| {
            let mut request = slice("zoo", &format!("{name}-{writer}"), &["oslo"]);
            let entry = json!({"namespace": name, "clusters": ["*"]});
            request.2["spec"]["namespaceIsolationProfile"] =
                json!({"applicationNamespaces": [entry]});
            request
        };
        ensure!(
            winners(&client.race((0..WRITERS / 2).map(claim)).await?, 422, "another slice")? == 1
        );

        add_namespace(client, name).await?;
        let export = json!({"sliceName": name, "sourceCluster": "oslo"});
        let networked = json!({"sliceSubnet": "10.7.0.0/16", "sliceGatewayProvider": {}, "standardQosProfileName": name});
        for (referent, reference) in [
            (slice("zoo", name, &["oslo"]), create("zoo", "ServiceExportConfig", name, &export)),
            (
                create("zoo", "Cluster", name, none),
                slice("zoo", &format!("{name}-member"), &[name]),
            ),
            (
                create("zoo", "SliceQoSConfig", name, none),
                create("zoo", "SliceConfig", &format!("{name}-qos"), &networked),
            ),
            (create("controller", "Project", name, none), slice(name, "blue", &[])),
        ] {
            store(client, &referent).await?;
            let mut requests =
                [("DELETE", format!("{}/{name}", referent.1), Value::Null), reference];
            requests.rotate_left(round % 2);
            let answers = client.race(requests).await?;
            ensure!(winners(&answers, 422, "policy kubeslice-")? == 1, "{}", referent.1);
        }
    }
    Ok(())
}

pub async fn while_down(client: &Client) -> Result<()> {
    let project = |name, user| {
        create("controller", "Project", name, &json!({"serviceAccount": {"readOnly": [user]}}))
    };
    let update = |(_, path, object): Request| {
        let name = object["metadata"]["name"].as_str().unwrap();
        ("PATCH", format!("{path}/{name}"), json!({"spec": object["spec"]}))
    };
    let cluster = |address, latitude| {
        let place = json!({"geoLocation": {"latitude": latitude, "longitude": "-10.75"}});
        update(create(
            "zoo",
            "Cluster",
            "oslo",
            &json!({"nodeIPs": [address], "clusterProperty": place}),
        ))
    };
    let profile = |guaranteed| {
        let spec = json!({"bandwidthGuaranteedKbps": guaranteed, "bandwidthCeilingKbps": 2});
        update(create("zoo", "SliceQoSConfig", "r0", &spec))
    };
    for valid in [project("farm", "ann"), cluster("2001:db8::1", "59.9"), profile(2)] {
        store(client, &valid).await?;
    }
    let invalid = [
        project("a.b", "ann"),
        project("barn", "-"),
        cluster("x", "0"),
        cluster("192.0.2.1", "90.5"),
        profile(3),
    ];
    ensure!(winners(&client.race(invalid).await?, UNREACHABLE.0, UNREACHABLE.1)? == 0);
    Ok(())
}
