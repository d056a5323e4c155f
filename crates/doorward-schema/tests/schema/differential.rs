//! Generated apply configurations, merged both by a real MutatingAdmissionPolicy and by Doorward.
//!
//! The server defaults and validates after it mutates. So Doorward's result is sent through the same
//! dry run, with no policy, and the two answers must be equal.
//!
//! `DOORWARD_DIFFERENTIAL_ROUNDS` sets the number of rounds, each with a seed of its own.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use doorward_schema::{Catalog, MergeError, Schema};
use doorward_testbed::template::draw;
use doorward_testbed::{ControlPlane, eventually};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::subjects::{self, Subject};
use crate::{apply, catalog, document, generate};

const CASES_PER_KIND: usize = 30;
const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies";
const BINDINGS: &str = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicybindings";

/// An object, or the code and message of a refusal.
type Answer = Result<Value, (u16, String)>;

#[tokio::test]
async fn doorward_agrees_with_a_real_api_server() -> Result<()> {
    let rounds =
        std::env::var("DOORWARD_DIFFERENTIAL_ROUNDS").map_or(Ok(1), |rounds| rounds.parse())?;
    let plane = ControlPlane::start().await?;
    plane.apply(&subjects::widget_crd().to_string()).await?;
    let server = Server(plane.client()?);
    check_catalog(&plane).await?;

    let subjects = subjects::all();
    let mut schemas = Vec::new();
    for subject in &subjects {
        schemas.push(schemas_of(&plane, subject).await?);
    }
    let mut outcomes = BTreeMap::<_, u64>::new();
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let mut cases = Vec::new();
        for (subject, schemas) in
            subjects.iter().zip(&schemas).cycle().take(CASES_PER_KIND * subjects.len())
        {
            let case =
                Case::new(format!("seed-{seed}-case-{}", cases.len()), subject, schemas, &mut rng);
            server.install(&case.name, &case.configuration).await;
            cases.push(case);
        }
        server.wait_for_policies(&format!("seed-{seed}-last"), &subjects).await?;
        for case in &cases {
            case.compare_decoding(&server).await;
            *outcomes.entry(case.compare_merge(&server).await).or_default() += 1;
        }
        for collection in [BINDINGS, POLICIES] {
            server.send("DELETE", collection, &json!({})).await.unwrap();
        }
    }
    println!("{outcomes:#?}");
    // Agreeing only on refusals would prove little.
    assert!(outcomes["merged"] * 3 > outcomes.values().sum(), "{outcomes:?}");
    assert!(
        outcomes.contains_key("atomic") && outcomes.contains_key("bad configuration"),
        "{outcomes:?}"
    );
    Ok(())
}

/// A CRD gives the kinds that discovery shows, and equivalent resources share their storage.
async fn check_catalog(plane: &ControlPlane) -> Result<()> {
    let mut discovered = Catalog::default();
    discovered.add_discovery(document(&plane.get("/apis/example.com/v1").await?).root());
    assert_eq!(discovered.iter().next(), catalog().kind("example.com", "v1", "Widget"));

    let mut hashes = Vec::new();
    for path in ["/api/v1", "/apis/events.k8s.io/v1"] {
        let list = plane.get(path).await?;
        let events = list["resources"]
            .as_array()
            .unwrap()
            .iter()
            .find(|resource| resource["name"] == "events");
        hashes.push(events.unwrap()["storageVersionHash"].as_str().unwrap().to_owned());
    }
    assert_eq!(hashes[0], hashes[1]);
    Ok(())
}

/// The offline schema, and the one that the server publishes.
async fn schemas_of(plane: &ControlPlane, subject: &Subject) -> Result<[Schema; 2]> {
    let url = format!("/openapi/v3{}", subject.api());
    let published = eventually(&url, || async {
        let openapi = document(&plane.get(&url).await?);
        Schema::from_openapi(openapi.root(), subject.group, "v1", subject.kind)
            .ok_or(anyhow::anyhow!("not there yet"))
    });
    Ok([catalog().schema(subject.group, "v1", subject.kind).unwrap(), published.await?])
}

struct Case<'a> {
    name: String,
    subject: &'a Subject,
    schemas: &'a [Schema; 2],
    object: Value,
    configuration: Value,
}

impl<'a> Case<'a> {
    fn new(name: String, subject: &'a Subject, schemas: &'a [Schema; 2], rng: &mut Rng) -> Self {
        let mut object = draw(rng, &subject.template);
        (subject.complete)(&mut object);
        Self {
            name,
            subject,
            schemas,
            object,
            configuration: generate::configuration(rng, &subject.template),
        }
    }

    /// Strict validation of a request uses the decoder that follows a JSON Patch.
    async fn compare_decoding(&self, server: &Server) {
        if self.subject.kind != "Widget" {
            let answer = server.dry_run(self.subject, &self.configuration, "none", "Strict").await;
            for schema in self.schemas {
                let ours = schema.check_change(
                    doorward_json::Json::null(),
                    document(&self.configuration).root(),
                );
                assert_eq!(
                    ours.is_err(),
                    matches!(answer, Err((400, _))),
                    "{}: {ours:?} but {answer:?}",
                    self.name
                );
            }
        }
    }

    /// Returns the sort of outcome on which both agreed.
    async fn compare_merge(&self, server: &Server) -> &'static str {
        // Admission sees an object that has been defaulted.
        let Ok(object) = server.dry_run(self.subject, &self.object, "none", "Ignore").await else {
            return "invalid before the merge";
        };
        let context =
            format!("{}\nobject: {object}\nconfiguration: {}", self.name, self.configuration);
        let [ours, from_openapi] =
            self.schemas.each_ref().map(|schema| apply(schema, &object, &self.configuration));
        assert_eq!(ours, from_openapi, "{context}");
        let theirs = server.dry_run(self.subject, &object, &self.name, "Ignore").await;
        match ours {
            Ok(merged) => {
                let ours = server.dry_run(self.subject, &merged, "none", "Ignore").await;
                let [ours, theirs] = [ours, theirs]
                    .map(|answer| answer.map_err(|(code, text)| (code, sorted_parts(&text))));
                let show = |answer| serde_json::to_string(answer).unwrap();
                assert!(
                    ours == theirs,
                    "{context}\nours: {}\ntheirs: {}",
                    show(&ours),
                    show(&theirs)
                );
                if ours.is_ok() { "merged" } else { "invalid after the merge" }
            }
            Err(error) => {
                let (outcome, phrases) = expected_refusal(&error);
                let agrees = matches!(&theirs, Err((403, text)) if phrases.iter().all(|phrase| text.contains(phrase)));
                assert!(agrees, "{context}\nours: {error}\ntheirs: {theirs:?}");
                outcome
            }
        }
    }
}

/// The order of a refusal's causes varies.
fn sorted_parts(message: &str) -> Vec<String> {
    let mut parts: Vec<_> =
        message.split([',', '[', ']']).map(|part| part.trim().to_owned()).collect();
    parts.sort();
    parts
}

fn expected_refusal(error: &MergeError) -> (&'static str, Vec<String>) {
    let words = |text: &str| vec![text.to_owned()];
    match error {
        MergeError::Configuration(_) => {
            ("bad configuration", words("failed to convert patch object"))
        }
        MergeError::Object(fault) => {
            let path = words(fault.to_string().split_once(": ").unwrap().0);
            ("bad object", [words("failed to convert original object"), path].concat())
        }
        MergeError::Atomic(paths) => {
            ("atomic", [paths.clone(), words("may not mutate atomic")].concat())
        }
        MergeError::Result(_) => ("undecodable", words("unable to convert unstructured object")),
    }
}

struct Server(kube::Client);

impl Server {
    async fn send(&self, method: &str, path: &str, body: &Value) -> Answer {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", "application/json");
        self.0.request(request.body(body.to_string().into_bytes()).unwrap()).await.map_err(
            |error| match error {
                kube::Error::Api(status) => (status.code, status.message),
                other => panic!("{method} {path}: {other}"),
            },
        )
    }

    /// Installs a policy for the objects that are labelled with its name.
    async fn install(&self, name: &str, configuration: &Value) {
        let expression = generate::expression(configuration, "Object");
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]});
        let spec = json!({
            "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"policy": name}}},
            "reinvocationPolicy": "Never",
            "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}],
        });
        for (collection, spec) in [(POLICIES, spec), (BINDINGS, json!({"policyName": name}))] {
            self.send("POST", collection, &json!({"metadata": {"name": name}, "spec": spec}))
                .await
                .unwrap();
        }
    }

    /// Policies take effect in the order of their creation, so a last one stands for all.
    async fn wait_for_policies(&self, name: &str, subjects: &[Subject]) -> Result<()> {
        self.install(name, &json!({"stray": 1})).await;
        for subject in subjects {
            let in_force = || async {
                let answer = self.dry_run(subject, &json!({}), name, "Ignore").await;
                ensure!(
                    matches!(&answer, Err((403, text)) if text.contains(".stray")),
                    "{answer:?}"
                );
                Ok(())
            };
            eventually("the policies to take effect", in_force).await?;
        }
        Ok(())
    }

    /// Creates `object` under a policy, and removes from the answer what differs between any two runs.
    async fn dry_run(
        &self,
        subject: &Subject,
        object: &Value,
        policy: &str,
        validation: &str,
    ) -> Answer {
        let mut object = object.clone();
        object["apiVersion"] = format!("{}/v1", subject.group).trim_start_matches('/').into();
        object["kind"] = subject.kind.into();
        object["metadata"]["name"] = "subject".into();
        object["metadata"]["labels"]["policy"] = policy.into();
        let path = format!(
            "{}/namespaces/default/{}?dryRun=All&fieldValidation={validation}",
            subject.api(),
            subject.plural
        );
        let mut created = self.send("POST", &path, &object).await?;
        let metadata = created["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| {
            !matches!(key.as_str(), "uid" | "creationTimestamp" | "managedFields")
        });
        metadata["labels"]["policy"] = "none".into();
        Ok(created)
    }
}
