//! The policies of a simulation. Each version denies one label, which its message names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use doorward_core::Sources;
use doorward_manifest::Manifest;
use doorward_plan::PolicyId;
use doorward_testbed::fixtures::{policy, rule};
use serde_json::{Value, json};

use crate::crd::LastGood;
use crate::{Files, PolicyVersion};

pub(super) const NAMES: [&str; 3] = ["a", "b", "c"];

/// The name of the one policy that comes from a file, which is also what it denies.
pub(super) const FILE: &str = "file";

/// The platform refuses an entry for this resource.
pub(super) const REFUSED_RESOURCE: &str = "services";

/// What is wrong with a version, if anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    None,
    DoesNotCompile,
    IsRefused,
}

pub(super) fn spec(denies: &str, is_placed: bool, flaw: Flaw) -> Value {
    let expression = if flaw == Flaw::DoesNotCompile { "1 +" } else { "false" };
    let mut rules = vec![rule("", "configmaps", &["CREATE"])];
    rules.extend((flaw == Flaw::IsRefused).then(|| rule("", REFUSED_RESOURCE, &["CREATE"])));
    json!({
        "placement": if is_placed && flaw == Flaw::None { "Auto" } else { "Webhook" },
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": expression, "message": denies}],
    })
}

pub(super) fn is_flawless(spec: &Value) -> bool {
    spec["validations"][0]["expression"] == "false"
        && spec["matchConstraints"]["resourceRules"][1].is_null()
}

/// What a spec denies, be it Doorward's or that of a placed policy.
pub(super) fn denied_by(spec: &Value) -> &str {
    spec["validations"][0]["message"].as_str().unwrap_or_default()
}

pub(super) fn denied_by_version(version: &PolicyVersion) -> &str {
    &version.active.policy.validations[0].checks[0].fallback
}

type Compiled = Result<Arc<PolicyVersion>, String>;

thread_local! {
    /// Compiling would take most of the time, and seeds share their few versions.
    static COMPILED: RefCell<HashMap<(PolicyId, u64, String), Compiled>> = RefCell::default();

    static FILES: Files = {
        let mut sources = Sources::default();
        sources.add(&Manifest::from_value(FILE, policy(FILE, spec(FILE, false, Flaw::None)))).unwrap();
        Files::from(&sources)
    };
}

pub(super) fn compile(id: &PolicyId, record: LastGood) -> Compiled {
    let key = (id.clone(), record.generation, record.spec.to_string());
    let compile = || PolicyVersion::from_object(id, record, &Default::default());
    COMPILED.with_borrow_mut(|known| known.entry(key).or_insert_with(compile).clone())
}

pub(super) fn files(has_file: bool) -> Files {
    if has_file { FILES.with(Files::clone) } else { Files::default() }
}
