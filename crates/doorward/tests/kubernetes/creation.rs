//! Doorward loads the policies and bindings that the API server takes, and refuses the others.

use anyhow::Result;
use doorward_core::Sources;
use doorward_manifest::Manifest;
use serde::Deserialize;
use serde_json::Value;

use crate::scenario::{policy_and_bindings, read};
use crate::server::Server;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Specs {
    alike: Vec<Value>,
    /// Known differences.
    only_doorward_takes: Vec<Value>,
}

pub async fn differences(server: &Server) -> Result<Vec<String>> {
    let Specs { alike, only_doorward_takes } = read("creation.yaml").remove(0);
    let specs = alike.into_iter().map(|spec| (spec, false));
    let mut differences = Vec::new();
    for (spec, is_known) in specs.chain(only_doorward_takes.into_iter().map(|spec| (spec, true))) {
        let (mut theirs, mut ours) = (None, None);
        for object in policy_and_bindings("new", "nothing", spec.clone()) {
            let reply = server.post(&object, "dryRun=All").await?;
            theirs = theirs
                .or((!reply.status().is_success()).then(|| reply.body()["message"].to_string()));
            ours = ours.or(Sources::default()
                .add(&Manifest::from_value("policy", object))
                .err()
                .map(|error| error.to_string()));
        }
        let as_expected = if is_known {
            theirs.is_some() && ours.is_none()
        } else {
            theirs.is_some() == ours.is_some()
        };
        if !as_expected {
            differences.push(format!("creating {spec}:\n  theirs {theirs:?}\n  ours   {ours:?}"));
        }
    }
    Ok(differences)
}
