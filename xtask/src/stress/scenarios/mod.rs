//! The stress scenarios. `cargo xtask stress` runs them at full size, and the tests in
//! crates/doorward/tests/stress run them small and untimed.

mod calls;
mod confirmation;
mod denials;
mod edge;
mod freshness;
mod hanging;
mod model;
mod server;
mod soak;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, crds};
use serde_json::{Value, json};

pub use self::confirmation::confirmation;
pub use self::denials::denials;
pub use self::edge::{bodies, burners, connections};
pub use self::freshness::freshness;
pub use self::hanging::hanging;
pub use self::soak::{Load, soak};

const API_VERSION: &str = "stress.example.com/v1";

/// What to put under stress, and how hard.
pub struct Run {
    pub binary: PathBuf,
    /// Full size, with times checked.
    pub is_full: bool,
}

impl Run {
    fn size<T>(&self, quick: T, full: T) -> T {
        if self.is_full { full } else { quick }
    }

    /// Prints how long some calls took. In a full run, none may have taken `limit`.
    fn in_time(
        &self,
        what: &str,
        times: impl IntoIterator<Item = Duration>,
        limit: Duration,
    ) -> Result<()> {
        let times: Vec<_> = times.into_iter().collect();
        let (count, slowest) = (times.len(), times.iter().max().copied().unwrap_or_default());
        println!("  {what}: {count}, median {:.1?}, slowest {slowest:.2?}", median(times));
        ensure!(!self.is_full || slowest < limit, "{what}: {slowest:?} is past {limit:?}");
        Ok(())
    }
}

fn median<T: Ord + Default>(mut values: Vec<T>) -> T {
    values.sort_unstable();
    let middle = values.len() / 2;
    values.into_iter().nth(middle).unwrap_or_default()
}

/// A policy with this spec, for the objects that have its name.
fn policy(name: &str, mut spec: Value) -> Value {
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["probes"], "resourceNames": [name]});
    json_patch::merge(&mut spec, &json!({"matchConstraints": {"resourceRules": [rule]}}));
    json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": name}, "spec": spec})
}

/// Defines a kind that takes any object, and returns its plural.
async fn define(plane: &ControlPlane, kind: &str) -> Result<String> {
    plane.apply(&crds::schemaless(API_VERSION, kind, "Namespaced").to_string()).await?;
    Ok(crds::plural(kind))
}
