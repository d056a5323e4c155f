//! Sixteen writers race through two replicas, first with both current and then with one seconds behind.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::Client;
use doorward_testbed::fixtures::ingress;
use fastrand::Rng;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::pair::{INGRESSES, Pair, WRITERS, codes, example, winners};

const EXAMPLE: &str = "/apis/example.com/v1/namespaces/default";
const NODES: &str = "/api/v1/namespaces/default/configmaps";
const MAX_REPLICAS: i64 = 10;

const NO_LOOPS: &str = "
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: no-loops}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
  lookups:
  - {name: nodes, apiVersion: v1, kind: ConfigMap, fields: [data.parent], consistency: Serializable}
  validations:
  - expression: >-
      !(request.name in object.?data.?parent.orValue('')
        .follow(name, lookups.nodes.get(request.namespace, name).?data.?parent))
    message: this would close a loop
";

/// Its timeout gives it an entry of its own, which the API server calls at the same time as the other.
const UNIQUE_CLASS: &str = "
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: unique-class}
spec:  # left alone
  timeoutSeconds: 29
  matchConstraints:
    objectSelector: {matchExpressions: [{key: class, operator: Exists}]}
    resourceRules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [ingresses]}]
  lookups:
  - {name: ingresses, apiVersion: networking.k8s.io/v1, kind: Ingress, fields: []}
  validations:
  - expression: >-
      size(lookups.ingresses.list('', {'class': object.metadata.labels['class']})) == 0
    message: the class is taken
";

#[tokio::test(flavor = "multi_thread")]
async fn racing_writes_get_the_verdicts_that_they_would_get_one_at_a_time() -> Result<()> {
    let mut policies =
        vec![("no-loops", NO_LOOPS.to_owned()), ("unique-class", UNIQUE_CLASS.to_owned())];
    for name in ["unique-host", "team-quota", "foreign-key"] {
        policies.push((name, example(&format!("consistency/{name}.yaml"))?));
    }
    let pair = Pair::start(&policies, 30).await?;
    let client = pair.client();
    one_host(client, 0..200).await?;
    for (rounds, lag) in [(200..205, Duration::ZERO), (205..210, Duration::from_secs(4))] {
        pair.replicas[1].link.delay_watches(lag);
        let before = pair.confirmed().await?;
        one_host(client, rounds.clone()).await?;
        quota(client, &format!("team{}", rounds.start)).await?;
        loops(client, rounds.clone()).await?;
        foreign_key(client, rounds.clone()).await?;
        repeated_admission(client, &format!("contended{}", rounds.start)).await?;
        two_entries(client, rounds).await?;
        let after = pair.confirmed().await?;
        ensure!(after[0] > before[0] && after[1] > before[1], "one replica had no part: {after:?}");
    }
    pair.replicas[1].link.restore()?;
    one_name(client).await?;
    pair.drained().await
}

async fn one_host(client: &Client, rounds: Range<usize>) -> Result<()> {
    for round in rounds {
        let host = format!("h{round}.example.com");
        let create =
            |writer| ("POST", INGRESSES.to_owned(), ingress(&format!("r{round}-{writer}"), &host));
        let answers = client.race((0..WRITERS).map(create)).await?;
        ensure!(
            winners(&answers, 422, "another Ingress has the host")? == 1,
            "round {round}: {:?}",
            codes(&answers)
        );
    }
    Ok(())
}

/// A write that one entry refuses must not stay reserved by the other, nor may each wait for the other.
async fn two_entries(client: &Client, rounds: Range<usize>) -> Result<()> {
    for round in rounds {
        let create = |writer| {
            let mut object = ingress(
                &format!("c{round}-{writer}"),
                &format!("c{round}-{}.example.com", writer % 2),
            );
            object["metadata"]["labels"] = json!({"class": format!("c{round}")});
            ("POST", INGRESSES.to_owned(), object)
        };
        let answers = client.race((0..WRITERS).map(create)).await?;
        ensure!(winners(&answers, 422, "is invalid")? == 1, "round {round}: {:?}", codes(&answers));
    }
    Ok(())
}

/// The losers could never be stored, so they leave no reservation.
async fn one_name(client: &Client) -> Result<()> {
    let create = |writer| {
        ("POST", INGRESSES.to_owned(), ingress("same", &format!("same{writer}.example.com")))
    };
    client.race([create(0)]).await?.remove(0).admitted()?;
    for answer in client.race((1..WRITERS).map(create)).await? {
        answer.refused(409, r#"ingresses.networking.k8s.io "same" already exists"#)?;
        ensure!(answer.body["reason"] == "AlreadyExists");
    }
    Ok(())
}

/// Patches of one object conflict in the API server, which then admits each again.
async fn repeated_admission(client: &Client, name: &str) -> Result<()> {
    client.post(INGRESSES, &ingress(name, &format!("{name}.example.com"))).await?.admitted()?;
    let patch = |writer| {
        (
            "PATCH",
            format!("{INGRESSES}/{name}"),
            ingress(name, &format!("{name}-{}.example.com", writer % 4)),
        )
    };
    let answers = client.race((0..WRITERS).map(patch)).await?;
    ensure!(winners(&answers, 0, "")? == WRITERS);
    Ok(())
}

/// Three nodes each take the next for their parent.
async fn loops(client: &Client, rounds: Range<usize>) -> Result<()> {
    for round in rounds {
        let name = |node: usize| format!("n{round}-{}", node % 3);
        let create = |node| ("POST", NODES.to_owned(), json!({"metadata": {"name": name(node)}}));
        ensure!(winners(&client.race((0..3).map(create)).await?, 0, "")? == 3);
        let link = |node| {
            (
                "PATCH",
                format!("{NODES}/{}", name(node)),
                json!({"data": {"parent": name(node + 1)}}),
            )
        };
        let answers = client.race((0..3).map(link)).await?;
        ensure!(
            winners(&answers, 422, "this would close a loop")? == 2,
            "round {round}: {:?}",
            codes(&answers)
        );
    }
    Ok(())
}

/// Every other Slice has a finalizer, and so stays after its deletion.
async fn foreign_key(client: &Client, rounds: Range<usize>) -> Result<()> {
    for round in rounds.flat_map(|it| [2 * it, 2 * it + 1]) {
        let object = |kind, name: &str, finalizers: &[&str]| {
            let metadata = json!({"name": name, "finalizers": finalizers});
            json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata, "spec": {"slice": format!("s{round}")}})
        };
        let slice = object("Slice", &format!("s{round}"), &["example.com/hold"][..round % 2]);
        client.post(&format!("{EXAMPLE}/slices"), &slice).await?.admitted()?;
        let mut requests = [
            ("POST", format!("{EXAMPLE}/exports"), object("Export", &format!("e{round}"), &[])),
            ("DELETE", format!("{EXAMPLE}/slices/s{round}"), Value::Null),
        ];
        requests.rotate_left(round / 2 % 2);
        let answers = client.race(requests).await?;
        ensure!(winners(&answers, 422, "Slice")? == 1, "round {round}: {:?}", codes(&answers));
    }
    Ok(())
}

/// Each writer creates, patches, scales and deletes a Deployment of its own, and at last all ask for one
/// replica. A list is one moment of the cluster, and none may have more than the quota.
async fn quota(client: &Client, team: &str) -> Result<()> {
    for namespace in 0..3 {
        let metadata = json!({"name": format!("{team}-{namespace}"), "labels": {"team": team}});
        client.post("/api/v1/namespaces", &json!({"metadata": metadata})).await?.admitted()?;
    }
    let used = async || {
        let all =
            client.get(&format!("/apis/apps/v1/deployments?labelSelector=of%3D{team}")).await?;
        let used = all["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["spec"]["replicas"].as_i64().unwrap())
            .sum::<i64>();
        ensure!(used <= MAX_REPLICAS, "{team} has {used} replicas");
        Ok(used)
    };
    let writer = async |number: usize| {
        let deployments = format!("/apis/apps/v1/namespaces/{team}-{}/deployments", number % 3);
        let (own, mut rng, mut replicas) =
            (format!("{deployments}/w{number}"), Rng::with_seed(number as u64), None);
        let mut set = async |wanted: Option<i64>, subresource| {
            let answer = match (replicas, wanted) {
                (None, None) => return Ok(None),
                (None, Some(wanted)) => {
                    client.post(&deployments, &deployment(number, team, wanted)).await?
                }
                (Some(_), None) => client.delete(&own).await?,
                (Some(_), Some(_)) => {
                    client
                        .patch(
                            &format!("{own}{subresource}"),
                            &json!({"spec": {"replicas": wanted}}),
                        )
                        .await?
                }
            };
            if winners(&[answer], 403, "may have 10 replicas")? == 1 {
                replicas = wanted;
            }
            used().await.map(|_| replicas)
        };
        for _ in 0..5 {
            set(Some(rng.i64(-1..4)).filter(|it| *it >= 0), ["", "/scale"][rng.usize(..2)]).await?;
        }
        set(None, "").await
    };
    try_join_all((0..WRITERS).map(writer)).await?;
    ensure!(used().await? == 0);
    let create = |number| {
        (
            "POST",
            format!("/apis/apps/v1/namespaces/{team}-{}/deployments", number % 3),
            deployment(number, team, 1),
        )
    };
    winners(&client.race((0..WRITERS).map(create)).await?, 403, "may have 10 replicas")?;
    ensure!(used().await? == MAX_REPLICAS, "the quota is not filled");
    Ok(())
}

fn deployment(number: usize, team: &str, replicas: i64) -> Value {
    let labels = json!({"of": team});
    let template = json!({"metadata": {"labels": labels}, "spec": doorward_testbed::fixtures::pod("")["spec"]});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    json!({"metadata": {"name": format!("w{number}"), "labels": labels}, "spec": spec})
}
