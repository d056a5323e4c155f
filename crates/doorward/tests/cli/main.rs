//! The commands, as their users see them.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod check;
mod eval;
mod help;
mod mistakes;
mod schemas;
mod test;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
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

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A working directory, which begins with `policy.yaml` and `state.yaml`.
struct Desk(TempDir);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Desk {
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
    fn run(&self, line: &str) -> Ran {
        let programs = Path::new(env!("CARGO_BIN_EXE_doorward")).parent().unwrap().display();
        let output = Command::new("bash")
            .args(["-c", line])
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()))
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Ran { code: output.status.code().unwrap(), out, err }
    }
}

impl Ran {
    #[track_caller]
    fn printed(&self, code: i32, out: &str) {
        assert_eq!((self.code, &*self.out, &*self.err), (code, out, ""));
    }

    #[track_caller]
    fn complained(&self, code: i32, parts: &[&str]) {
        let has_all = parts.iter().all(|part| self.err.contains(part));
        assert!(self.code == code && has_all, "no {parts:?} in exit {}: {}", self.code, self.err);
    }

    fn lines(&self) -> Vec<Value> {
        assert_eq!(self.err, "");
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
