//! What holds for every pack.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_core::{BoundPolicy, Policy};
use doorward_manifest::{Source, documents};
use doorward_packs::{PACKS, Pack};
use doorward_testbed::fixtures::list;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::{doorward, load};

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
    /// What each policy compiles to, and its manifest after those of its libraries.
    fn policies(&self) -> Vec<(Vec<Value>, Arc<Policy>)> {
        let sources = load(self.pack, self.params.as_deref().map(read).as_ref());
        let with_manifests = |bound: &BoundPolicy| {
            let manifests = sources
                .records(bound)
                .into_iter()
                .map(|it| serde_json::from_str::<Value>(&it.manifest).unwrap());
            (manifests.collect(), Arc::clone(&bound.policy))
        };
        sources.policy_set().policies().iter().map(with_manifests).collect()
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
        for (manifests, policy) in suite.policies() {
            let name = &policy.name;
            assert!(
                name.starts_with(&format!("{}-", suite.pack.name())),
                "{name} lacks its prefix"
            );
            for lookup in &policy.lookups {
                let mut kinds = lookup.kinds.iter().map(|it| it.kind.kind());
                let covered = covered.entry(format!("{name}: {}", lookup.name)).or_default();
                *covered = *covered || kinds.any(|kind| meets_outage(&manifests, kind, &cases));
            }
        }
    }
    covered.retain(|_, covered| !*covered);
    assert!(covered.is_empty(), "no case makes these lookups fail: {:#?}", covered.keys());
}

/// Whether the policy, alone, really needs `kind` in one of the cases that make it unavailable.
fn meets_outage(manifests: &[Value], kind: &str, cases: &[Value]) -> bool {
    let mut manifests = manifests.to_vec();
    let policy = manifests.last_mut().unwrap();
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
    let [policy, outages] = [("policy.json", list(&manifests)), ("cases.yaml", outages.collect())]
        .map(|(name, text)| {
            fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name).display().to_string()
        });
    let ran = doorward(&["test", "--policies", &policy, &outages]);
    ran.to_string().contains(" passed, ") && !ran.to_string().contains(": 0 passed")
}
