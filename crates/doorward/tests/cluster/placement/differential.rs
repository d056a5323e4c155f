//! Generated objects go through the same generated policies in the webhook and in the API server.
//!
//! `DOORWARD_DIFFERENTIAL_SEED` chooses other cases, and `DOORWARD_DIFFERENTIAL_ROUNDS` sends more objects.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{in_namespace, labelled, list, rule};
use doorward_testbed::{Answer, Client, ControlPlane, crds, eventually};
use fastrand::Rng;
use serde_json::{Value, json};

use super::generator::{self, Kind};
use crate::safety::tenant::{TenantCluster, policy_on};

const POLICIES: usize = 44;

/// How many objects each policy gets in a round, to create and to update.
const OBJECTS: usize = 4;

const PLACES: [&str; 2] = ["called", "auto"];

/// One policy, with a copy and a namespace for each place.
struct Subject {
    number: usize,
    kind: Kind,
    spec: Value,
    /// Objects that are older than the policy, and so may violate it.
    stored: Vec<Value>,
}

impl Subject {
    fn name(&self, place: &str) -> String {
        format!("p{}-{place}", self.number)
    }

    fn path(&self, place: &str) -> String {
        let (api, resource) = match self.kind {
            Kind::Pod => ("api", "pods"),
            Kind::Widget => ("apis/example.com", "widgets"),
        };
        format!("/{api}/v1/namespaces/{}/{resource}", self.name(place))
    }

    fn policy(&self, place: &str) -> Value {
        let mut spec = self.spec.clone();
        spec["matchConstraints"] = json!({"namespaceSelector": in_namespace(&self.name(place))});
        if place == "called" {
            spec["placement"] = "Webhook".into();
            // The API server lacks `cel.bind`, so only the engine evaluates this.
            if let Some(condition) = spec.pointer_mut("/matchConditions/0/expression") {
                *condition =
                    format!("cel.bind(unused, object, {})", condition.as_str().unwrap()).into();
            }
        }
        let (group, resource) =
            if self.kind == Kind::Pod { ("", "pods") } else { ("example.com", "widgets") };
        policy_on(&self.name(place), &[rule(group, resource, &["CREATE", "UPDATE"])], spec)
    }

    /// Every other object is left terminating.
    async fn store(&self, admin: &Client, place: &str) -> Result<()> {
        admin.post("/api/v1/namespaces", &labelled(&self.name(place), "any")).await?.admitted()?;
        for (number, object) in self.stored.iter().enumerate() {
            admin.post(&self.path(place), object).await?.admitted()?;
            if number % 2 == 0 && object["metadata"]["finalizers"].is_array() {
                admin.delete(&format!("{}/o{number}", self.path(place))).await?.admitted()?;
            }
        }
        Ok(())
    }

    /// Gives the webhook's answer, and the other one if that differs.
    async fn compare(
        &self,
        admin: &Client,
        method: &str,
        suffix: &str,
        body: &Value,
    ) -> Result<(u16, Option<String>)> {
        let send = async |place| {
            admin.send(method, &format!("{}{suffix}?dryRun=All", self.path(place)), body).await
        };
        let (called, auto) = tokio::try_join!(send(PLACES[0]), send(PLACES[1]))?;
        // The API server has codes of its own for the error of a validation or a mutation.
        let is_fault = called.message().contains("is at fault")
            && !called.message().contains("in matchConditions");
        let agrees = match is_fault {
            true => auto.code >= 400 && auto.message().contains(&self.name("auto")),
            false => outcome(&called) == outcome(&auto),
        };
        let difference = format!(
            "{}\n  {method} {suffix} {:.600}\n  called: {} {:.600}\n  auto: {} {:.600}",
            self.spec,
            body.to_string(),
            called.code,
            called.body.to_string(),
            auto.code,
            auto.body.to_string(),
        );
        Ok((called.code, (!agrees).then_some(difference)))
    }
}

fn outcome(answer: &Answer) -> (u16, Option<Value>) {
    let mut object = answer.is_admitted().then(|| answer.body.clone());
    if let Some(metadata) = object.as_mut().and_then(|it| it["metadata"].as_object_mut()) {
        let own = ["namespace", "uid", "resourceVersion", "managedFields"];
        metadata.retain(|key, _| !own.contains(&key.as_str()) && !key.ends_with("Timestamp"));
    }
    (answer.code, object)
}

fn setting(name: &str) -> Result<usize> {
    Ok(std::env::var(format!("DOORWARD_DIFFERENTIAL_{name}")).map_or(Ok(1), |it| it.parse())?)
}

#[tokio::test]
async fn a_policy_gives_the_same_verdict_and_object_in_both_places() -> Result<()> {
    let (rng, objects) =
        (&mut Rng::with_seed(setting("SEED")? as u64), OBJECTS * setting("ROUNDS")?);
    let subject = |number| {
        let (kind, spec) = generator::spec(rng, number);
        let stored =
            (0..objects).map(|it| generator::object(rng, kind, &format!("o{it}"))).collect();
        Subject { number, kind, spec, stored }
    };
    let subjects: Vec<_> = (0..POLICIES).map(subject).collect();
    let plane = ControlPlane::start().await?;
    let admin = &Client::new(&plane)?;
    plane.apply(&list(&[crds::schemaless("example.com/v1", "Widget", "Namespaced")])).await?;
    eventually("Widgets to be served", || admin.get("/apis/example.com/v1/widgets")).await?;
    let mut policies = Vec::new();
    for subject in &subjects {
        tokio::try_join!(subject.store(admin, PLACES[0]), subject.store(admin, PLACES[1]))?;
        policies.extend(PLACES.map(|place| subject.policy(place)));
    }
    let cluster = TenantCluster::new(plane, &policies).await?;

    let (mut placed, mut codes, mut differences) =
        (0, std::collections::BTreeMap::<u16, usize>::new(), Vec::new());
    for subject in &subjects {
        placed += usize::from(cluster.placement(&subject.name("auto")).await? == "APIServer");
        for (number, stored) in subject.stored.iter().enumerate() {
            let new = generator::object(rng, subject.kind, &format!("new{number}"));
            let [one, other] = [(); 2].map(|()| generator::update(rng, subject.kind, stored));
            let name = format!("/o{number}");
            for (method, suffix, body) in
                [("POST", "", new), ("PATCH", &name, one), ("PATCH", &name, other)]
            {
                let (code, difference) = subject.compare(admin, method, suffix, &body).await?;
                *codes.entry(code).or_default() += 1;
                differences.extend(difference);
            }
        }
    }
    let requests: usize = codes.values().sum();
    println!(
        "{placed} of {POLICIES} placed, {requests} requests {codes:?}, {} differ",
        differences.len()
    );
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    ensure!(placed > POLICIES / 2 && [200, 201, 422, 500].iter().all(|it| codes.contains_key(it)));
    Ok(())
}
