//! What holds for every pack.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_cel::with_compiler_stack;
use doorward_core::Policy;
use doorward_core::formats::admission_policy::lower;
use doorward_manifest::{Source, documents};
use doorward_packs::{PACKS, Pack};
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::doorward;

/// A folder `cases` or `cases-*` of a pack. Its `params.yaml`, if any, holds for all its cases.
struct Suite {
    pack: &'static Pack,
    folder: PathBuf,
    params: Option<PathBuf>,
}

fn suites() -> impl Iterator<Item = Suite> {
    PACKS.iter().flat_map(|pack| {
        let home = Path::new("../../packs").join(pack.name());
        assert!(home.join("cases").is_dir(), "{} has no cases", pack.name());
        let entries = fs::read_dir(home).unwrap().map(Result::unwrap);
        let folders =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("cases"));
        folders.map(move |entry| {
            let params = Some(entry.path().join("params.yaml")).filter(|file| file.exists());
            Suite { pack, folder: entry.path(), params }
        })
    })
}

fn read(file: &Path) -> Arc<Source> {
    Source::new(file.display().to_string(), &fs::read(file).unwrap()).unwrap()
}

impl Suite {
    /// Each policy's manifest, and what it compiles to.
    fn policies(&self) -> Vec<(Value, Arc<Policy>)> {
        let compile = || {
            let manifests = self.pack.manifests(self.params.as_deref().map(read).as_ref()).unwrap();
            (manifests.iter()).map(|it| (it.value().clone(), lower(it).unwrap().policy)).collect()
        };
        with_compiler_stack(compile).unwrap()
    }

    fn cases(&self) -> Vec<Value> {
        let files = WalkDir::new(&self.folder).into_iter().map(|entry| entry.unwrap().into_path());
        let files = files.filter(|file| file.is_file() && Some(file) != self.params.as_ref());
        files
            .flat_map(|file| documents(&read(&file)))
            .map(|case| case.unwrap().into_value())
            .collect()
    }
}

#[test]
fn every_pack_passes_its_cases() {
    for Suite { pack, folder, params } in suites() {
        let params = params.map(|file| format!("={}", file.display())).unwrap_or_default();
        let pack = format!("{}{params}", pack.name());
        let ran = doorward(&["test", "--pack", &pack, folder.to_str().unwrap()]);
        assert_eq!(ran.code, Some(0), "--pack {pack}:\n{ran}");
    }
}

#[test]
fn every_lookup_has_a_case_in_which_it_is_unavailable() {
    let mut covered = BTreeMap::<String, bool>::new();
    for suite in suites() {
        let cases = suite.cases();
        for (manifest, policy) in suite.policies() {
            let name = &policy.name;
            assert!(
                name.starts_with(&format!("{}-", suite.pack.name())),
                "{name} lacks its prefix"
            );
            for lookup in &policy.lookups {
                let mut kinds = lookup.kinds.iter().map(|it| it.kind.kind());
                let covered = covered.entry(format!("{name}: {}", lookup.name)).or_default();
                *covered = *covered || kinds.any(|kind| meets_outage(&manifest, kind, &cases));
            }
        }
    }
    covered.retain(|_, covered| !*covered);
    assert!(covered.is_empty(), "no case makes these lookups fail: {:#?}", covered.keys());
}

/// Whether the policy, alone, really needs `kind` in one of the cases that make it unavailable.
fn meets_outage(policy: &Value, kind: &str, cases: &[Value]) -> bool {
    let mut policy = policy.clone();
    policy["spec"]["failurePolicy"] = json!("Fail");
    policy["spec"].as_object_mut().unwrap().remove("validationActions");
    let outages = cases.iter().filter(|case| {
        case["unavailable"].as_array().is_some_and(|kinds| kinds.contains(&json!(kind)))
    });
    let outages = outages.cloned().map(|mut case| {
        case["unavailable"] = json!([kind]);
        case["expect"] = json!({"allowed": false, "code": 503});
        format!("---\n{case}\n")
    });
    let folder = tempfile::tempdir().unwrap();
    let [policy, outages] =
        [("policy.json", policy.to_string()), ("cases.yaml", outages.collect())].map(
            |(name, text)| {
                fs::write(folder.path().join(name), text).unwrap();
                folder.path().join(name).display().to_string()
            },
        );
    let ran = doorward(&["test", "--policies", &policy, &outages]);
    ran.to_string().contains(" passed, ") && !ran.to_string().contains(": 0 passed")
}
