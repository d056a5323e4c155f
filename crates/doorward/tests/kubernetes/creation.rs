//! Doorward refuses, or lint warns of, just the policies and bindings that the API server refuses.
//!
//! `DOORWARD_DIFFERENTIAL_SEED` draws other ones.

use anyhow::Result;
use doorward_core::Sources;
use doorward_lint::{Id, Served, lint};
use doorward_manifest::Manifest;
use doorward_schema::Catalog;
use doorward_testbed::seed;
use doorward_testbed::template::draw;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::scenario::{policy_and_bindings, read};
use crate::server::Server;

const DRAWS: usize = 400;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Specs {
    /// Doorward loads those of these that the API server takes.
    alike: Vec<Value>,
    /// Doorward loads them all, and lint tells which the API server refuses.
    linted: Vec<Value>,
    /// Of specs that Doorward may load or not.
    template: Value,
}

enum Outcome {
    Taken,
    Warned(String),
    Refused(String),
}

fn outcome(objects: &[Value]) -> Result<Outcome> {
    let mut sources = Sources::default();
    for object in objects {
        if let Err(error) = sources.add(&Manifest::from_value("policy", object.clone())) {
            return Ok(Outcome::Refused(error.to_string()));
        }
    }
    let findings =
        lint(&sources, &Served::offline(Catalog::builtin()), jiff::Timestamp::now(), |_| true)?;
    let found = findings.iter().find(|it| it.id == Id::RefusedByKubernetes);
    Ok(found.map_or(Outcome::Taken, |it| Outcome::Warned(it.diagnostic.to_string())))
}

pub async fn differences(server: &Server) -> Result<Vec<String>> {
    let Specs { alike, linted, template } = read("creation.yaml").remove(0);
    let mut rng = Rng::with_seed(seed());
    let drawn = (0..DRAWS).map(|_| (draw(&mut rng, &template), None));
    let alike = alike.into_iter().map(|spec| (spec, Some(true)));
    let specs = alike.chain(linted.into_iter().map(|spec| (spec, Some(false)))).chain(drawn);
    let (mut differences, mut counts) = (Vec::new(), [0, 0]);
    for (spec, is_error) in specs {
        let mut rest = spec.clone();
        let metadata = rest.as_object_mut().unwrap().remove("metadata").unwrap_or(json!({}));
        let mut objects = policy_and_bindings("new", "nothing", rest);
        json_patch::merge(&mut objects[0]["metadata"], &metadata);
        let mut theirs = None;
        for object in &objects {
            let reply = server.post(object, "dryRun=All").await?;
            theirs = theirs
                .or((!reply.status().is_success()).then(|| reply.body()["message"].to_string()));
        }
        counts[usize::from(theirs.is_some())] += 1;
        let ours = match (outcome(&objects)?, theirs.is_some()) {
            (Outcome::Taken, false) => continue,
            (Outcome::Warned(_), true) if is_error != Some(true) => continue,
            (Outcome::Refused(_), true) if is_error != Some(false) => continue,
            (Outcome::Taken, _) => "taken".to_owned(),
            (Outcome::Warned(text), _) => format!("warned: {text}"),
            (Outcome::Refused(text), _) => format!("refused: {text}"),
        };
        differences.push(format!("creating {spec}:\n  theirs {theirs:?}\n  ours   {ours}"));
    }
    println!("the API server took {} policies, and refused {}", counts[0], counts[1]);
    assert!(counts.iter().all(|count| *count > DRAWS / 10));
    Ok(differences)
}
