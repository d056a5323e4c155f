//! The status of the policies from files, which have no object to hold one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_manifest::head;
use serde::{Deserialize, Serialize};

use super::Statuses;
use crate::PolicyVersion;

/// The status shares a ConfigMap with the files, so few problems are given in full.
const MAX_PROBLEMS: usize = 20;
const MAX_PROBLEM_CHARS: usize = 600;

/// A stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FileStatuses {
    /// The uid of the switch. The ConfigMap outlasts an uninstall, and must not speak for the next install.
    pub(crate) installation: String,
    /// The keys of the versions that are ready.
    pub(crate) ready: BTreeSet<String>,
    /// By name, why a policy is not.
    pub(crate) problems: BTreeMap<String, String>,
}

impl FileStatuses {
    /// A version of which too little is known is ready if it was among those `ready` before.
    pub(crate) fn of(
        installation: &str,
        files: &[Arc<PolicyVersion>],
        statuses: &Statuses,
        ready: &BTreeSet<String>,
    ) -> Self {
        let mut next = Self { installation: installation.to_owned(), ..Self::default() };
        for version in files {
            let was_ready = ready.contains(&version.key);
            let problem = match statuses.get(version.id()).and_then(Option::as_ref) {
                Some(status) => status.problem().map(|it| format!("{}: {}", it.reason, it.message)),
                None => (!was_ready).then(|| "Pending: the leader has yet to check it".to_owned()),
            };
            let Some(problem) = problem else {
                next.ready.insert(version.key.clone());
                continue;
            };
            if next.problems.len() < MAX_PROBLEMS {
                let problem = head(&problem, MAX_PROBLEM_CHARS).into_owned();
                next.problems.insert(version.id().name.to_string(), problem);
            }
        }
        next
    }
}
