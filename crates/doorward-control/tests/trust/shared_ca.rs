use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_control::certificates::{SharedCa, Timing};
use doorward_plan::Instance;
use doorward_testbed::{ControlPlane, eventually};
use doorward_x509::CaBundle;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::replica::{QUICK, Registration, Replica, dawdle};
use crate::{client, plane_with, until};

const STABLE: &[&str] = &["current.crt", "current.key", "format"];
const INTRODUCED: &[&str] = &["current.crt", "current.key", "format", "next.crt", "next.key"];
const PROMOTED: &[&str] = &["current.crt", "current.key", "format", "previous.crt"];

/// A leader that never gets as far as retiring a CA.
const PATIENT: Timing = Timing { overlap: Duration::from_secs(3600), ..QUICK };

type Data = BTreeMap<String, Vec<u8>>;

struct Installation {
    plane: &'static ControlPlane,
    namespace: &'static str,
    registration: Registration,
}

impl Installation {
    async fn new(namespace: &'static str) -> Result<Self> {
        Ok(Self {
            plane: plane_with(namespace).await?,
            namespace,
            registration: Registration::default(),
        })
    }

    async fn replica(&self, leads: bool, timing: Timing) -> Result<Replica> {
        let (client, leader) = (client(self.plane).await?, watch::channel(leads).1);
        Replica::start(&self.registration, timing, |resolver| {
            let mut ca =
                SharedCa::new(client, &Instance::default_in(self.namespace), leader, resolver);
            Ok(Box::pin(async move { ca.run().await }))
        })
        .await
    }

    async fn kubectl(&self, verb: &str, args: &[&str]) -> Result<()> {
        let command = [&[verb, "secret/doorward-ca", "--namespace", self.namespace], args].concat();
        self.plane.kubectl(&command).await?.ok().map(drop)
    }

    async fn store(&self, data: Value) -> Result<()> {
        let metadata = json!({"name": "doorward-ca", "namespace": self.namespace});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data});
        self.plane.apply(&secret.to_string()).await
    }

    async fn data(&self) -> Result<Data> {
        let secret = Api::<Secret>::namespaced(self.plane.client()?, self.namespace)
            .get("doorward-ca")
            .await?;
        Ok(secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect())
    }

    async fn data_when(&self, what: &str, holds: impl Fn(&Data) -> bool) -> Result<Data> {
        eventually(what, || async {
            let data = self.data().await?;
            ensure!(holds(&data), "the Secret has {:?}", data.keys());
            Ok(data)
        })
        .await
    }

    async fn stage(&self, keys: &[&str]) -> Result<Data> {
        self.data_when("a stage of the rotation", |data| data.keys().eq(keys)).await
    }
}

/// A CA's certificate and key, made without the code under test.
fn foreign_ca(name: &str) -> (String, String) {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

#[tokio::test]
async fn replicas_that_start_at_once_serve_under_one_ca_and_are_trusted_only_once_it_is_registered()
-> Result<()> {
    let here = Installation::new("at-once").await?;
    let replicas = try_join_all((0..6).map(|_| here.replica(false, QUICK))).await?;
    let stored = CaBundle::from_pem(&here.stage(STABLE).await?["current.crt"]);
    here.registration.set(&CaBundle::from_pem(b"")).await;
    for replica in &replicas {
        assert_eq!(replica.bundle_of(1).await?, stored);
        assert!(replica.is_under(&stored).await);
        assert!(!*replica.trusted.borrow());
    }
    here.registration.set(&stored).await;
    for replica in &replicas {
        until("trust", &replica.trusted, |trusted| *trusted).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_rotation_outlives_its_leader_at_every_stage_and_fails_no_call() -> Result<()> {
    let here = Installation::new("rotation").await?;
    let survivor = here.replica(false, QUICK).await?;
    let old = survivor.bundle_of(1).await?;
    here.registration.set(&old).await;
    let scenario = async {
        here.kubectl("annotate", &["doorward.dev/rotate=now"]).await?;
        dawdle().await;
        assert!(here.data().await?.keys().eq(STABLE), "only the leader rotates");

        let leader = here.replica(true, QUICK).await?;
        let introduced = here.stage(INTRODUCED).await?;
        let new = CaBundle::from_pem(&introduced["next.crt"]);
        drop(leader);

        let leader = here.replica(true, PATIENT).await?;
        let both = leader.bundle_of(2).await?;
        dawdle().await;
        assert!(here.data().await? == introduced, "the next CA is not registered yet");
        assert!(leader.is_under(&old).await);
        here.registration.set(&both).await;
        drop(leader);

        let leader = here.replica(true, PATIENT).await?;
        assert_eq!(CaBundle::from_pem(&here.stage(PROMOTED).await?["previous.crt"]), old);
        drop(leader);
        survivor.serves_under(&new).await?;

        let leader = here.replica(true, QUICK).await?;
        here.stage(STABLE).await?;
        assert_eq!(leader.bundle_of(1).await?, new);
        drop(leader);

        let leader = here.replica(true, QUICK).await?;
        here.registration.set(&leader.bundle_of(1).await?).await;
        dawdle().await;
        assert_eq!(survivor.bundle_of(1).await?, new, "one request, one rotation");
        Ok(())
    };
    here.registration.calling(&survivor, scenario).await
}

#[tokio::test]
async fn a_deleted_damaged_or_swapped_secret_fails_no_call() -> Result<()> {
    let here = Installation::new("damage").await?;
    let replica = here.replica(true, PATIENT).await?;
    let old = replica.bundle_of(1).await?;
    here.registration.set(&old).await;
    let (original, (certificate, key)) = (here.data().await?, foreign_ca("swapped in"));
    let scenario = async {
        here.kubectl("delete", &["--wait=false"]).await?;
        here.data_when("the Secret to be back", |data| *data == original).await?;
        for damage in [json!({"current.crt": "rubbish"}), json!({"current.key": key})] {
            here.store(damage).await?;
            here.data_when("the Secret to be fixed", |data| *data == original).await?;
        }

        here.store(json!({"current.crt": certificate, "current.key": key})).await?;
        let both = replica.bundle_of(2).await?;
        dawdle().await;
        assert!(replica.is_under(&old).await);
        here.registration.set(&both).await;
        replica.serves_under(&CaBundle::from_pem(certificate.as_bytes())).await
    };
    here.registration.calling(&replica, scenario).await
}

#[tokio::test]
async fn a_damaged_secret_that_nobody_remembers_is_replaced() -> Result<()> {
    let here = Installation::new("forgotten").await?;
    here.store(json!({"format": "1", "current.crt": "rubbish"})).await?;
    let replica = here.replica(false, QUICK).await?;
    assert!(replica.is_under(&CaBundle::from_pem(&here.stage(STABLE).await?["current.crt"])).await);
    Ok(())
}

/// Every release must pass this with the Secret as it is written here.
#[tokio::test]
async fn format_1_is_opened_and_a_later_format_is_never_written() -> Result<()> {
    let here = Installation::new("format").await?;
    let [current, next, previous] = ["current", "next", "previous"].map(foreign_ca);
    let mut data = json!({
        "format": "1",
        "current.crt": current.0, "current.key": current.1,
        "next.crt": next.0, "next.key": next.1,
        "previous.crt": previous.0,
    });
    here.store(data.clone()).await?;
    let follower = here.replica(false, QUICK).await?;
    let all = follower.bundle_of(3).await?;
    assert_eq!(
        all,
        CaBundle::from_pem(format!("{}{}{}", current.0, next.0, previous.0).as_bytes())
    );

    data["format"] = "2".into();
    here.store(data).await?;
    let stored = here.data().await?;
    here.registration.set(&all).await;
    let leader = here.replica(true, QUICK).await?;
    leader.reports_an_error().await?;
    assert!(leader.is_under(&CaBundle::from_pem(current.0.as_bytes())).await);
    assert!(here.data().await? == stored);
    Ok(())
}
