//! The commands, as their users see them.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod audit;
mod check;
mod ci;
mod defaults;
mod docs;
mod errors;
mod eval;
mod help;
mod lint;
mod results;
mod schemas;
mod test;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use doorward_testbed::Output;
use tempfile::TempDir;

const POLICY: &str = r#"apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: pods}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  lookups:
  - {name: maps, apiVersion: v1, kind: ConfigMap}
  validations:
  - forEach: object.spec.containers
    expression: "!item.image.endsWith(':latest')"
    fieldPath: spec.containers[{index}].image
    messageExpression: "item.image + ' is not pinned'"
  - expression: lookups.maps.get(request.namespace, 'settings').hasValue()
    message: the namespace has no settings
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'team': 'shop'}}}"}
"#;

const STATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";

fn pod(name: &str, image: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\n  labels: {{team: shop}}\n\
         spec:\n  containers:\n  - name: app\n    image: {image}\n"
    )
}

/// A policy for new pods, with the rest of its spec in YAML's flow style.
fn pod_policy(name: &str, rest: &str) -> String {
    format!(
        "---\napiVersion: doorward.dev/v1alpha1\nkind: AdmissionPolicy\nmetadata: {{name: {name}}}\nspec: {{\n  \
         matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]}},\n  \
         {rest}\n  }}\n"
    )
}

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A working directory, which begins with `policy.yaml` and `state.yaml`.
struct WorkDir(TempDir);

impl WorkDir {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).with("policy.yaml", POLICY).with("state.yaml", STATE)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Runs a line of bash, in which `doorward` is the program under test.
    fn run(&self, line: &str) -> Output {
        let programs = Path::new(env!("CARGO_BIN_EXE_doorward")).parent().unwrap().display();
        let mut bash = Command::new("bash");
        bash.args(["-c", line]).current_dir(self.0.path()).env_clear();
        bash.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        Output::of(&mut bash).unwrap()
    }
}
