//! `doorward wait`: tells which policies are not in force yet. It only reads.

use std::collections::BTreeSet;
use std::sync::Arc;

use doorward_core::Sources;
use doorward_core::formats::admission_policy::imported_names;
use doorward_core::spec::OwnKind;
use doorward_kube::{Client, RequestError};
use doorward_plan::Instance;
use serde_json::Value;

use crate::PolicyVersion;
use crate::json::text;
use crate::objects::{Listed, StoredObject, instance_of, list_own};
use crate::registration::{Configuration, ConfigurationId};
use crate::status::FileStatuses;
use crate::stored_files::read_file_statuses;

/// What is waited for.
pub enum AwaitedPolicies {
    /// The policies that are objects and have these names, whichever instance serves them.
    Named(Vec<String>),
    /// The policies that are objects and match this label selector. There must be some.
    Selected(String),
    /// These versions, among the policies from an instance's files: each name, with its version's key.
    Files(Instance, Vec<(String, String)>),
    /// All that an instance has loaded.
    All(Instance),
}

impl AwaitedPolicies {
    /// The policies that `instance` has once its files are those that `sources` were read from.
    pub fn files(instance: Instance, sources: &Sources) -> Self {
        let versions = PolicyVersion::from_files(sources);
        let named = versions.iter().map(|it| (it.id().name.to_string(), it.key().to_owned()));
        Self::Files(instance, named.collect())
    }

    /// A line for each thing that is not ready, so none once the wait is over.
    pub async fn pending(&self, client: &Client) -> Result<Vec<String>, RequestError> {
        Ok(match self {
            Self::Named(names) => {
                let mut found = list_own(client, OwnKind::POLICY, "").await?;
                found.retain(|name, _| names.contains(name));
                let missing = names.iter().filter(|name| !found.contains_key(*name));
                let missing =
                    missing.map(|name| format!("{name}: there is no such AdmissionPolicy"));
                let pending = objects_pending(client, &found).await?;
                missing.chain(pending).collect()
            }
            Self::Selected(selector) => {
                let policies = list_own(client, OwnKind::POLICY, selector).await?;
                if policies.is_empty() {
                    return Ok(vec![format!("no AdmissionPolicy matches {selector}")]);
                }
                objects_pending(client, &policies).await?
            }
            Self::Files(instance, versions) => match file_statuses(client, instance).await? {
                Ok(statuses) => {
                    let pending = versions.iter().filter(|(_, key)| !statuses.ready.contains(key));
                    let describe = |(name, _): &(String, _)| match statuses.problems.get(name) {
                        Some(problem) => format!("{name}: {problem}"),
                        None => format!(
                            "{name}: this version is not in force yet; does every replica have it?"
                        ),
                    };
                    pending.map(describe).collect()
                }
                Err(why) => vec![why],
            },
            Self::All(instance) => {
                let mut policies = list_own(client, OwnKind::POLICY, "").await?;
                policies.retain(|_, it| instance_of(it) == instance.name);
                let mut pending = objects_pending(client, &policies).await?;
                match file_statuses(client, instance).await? {
                    Ok(it) => {
                        pending.extend(it.problems.iter().map(|(name, it)| format!("{name}: {it}")))
                    }
                    Err(why) => pending.push(why),
                }
                pending.dedup();
                pending
            }
        })
    }
}

/// The uid of the instance's switch, or else why it enforces nothing. No replica need be running to
/// say so in a status.
async fn installation(
    client: &Client,
    instance: &Instance,
) -> Result<Result<String, String>, RequestError> {
    let mut uid = String::new();
    for id in ConfigurationId::ALL {
        let (kind, name) = (id.kind(), id.name(instance));
        let Some(object) = client.get_opt(&id.path(instance)).await? else {
            return Ok(Err(format!("there is no {kind} {name}; is Doorward installed?")));
        };
        if id == ConfigurationId::Switch {
            text(&object, "/metadata/uid").clone_into(&mut uid);
        }
        if (Configuration { id, object }).is_paused() {
            return Ok(Err(format!("Paused: the {kind} {name} has the break-glass label")));
        }
    }
    Ok(Ok(uid))
}

/// The inner error is why nothing can be said.
async fn file_statuses(
    client: &Client,
    instance: &Instance,
) -> Result<Result<FileStatuses, String>, RequestError> {
    let (uid, statuses) =
        (installation(client, instance).await?, read_file_statuses(client, instance).await?);
    Ok(uid.and_then(|uid| match statuses.installation == uid {
        true => Ok(statuses),
        false => {
            Err(format!("no replica in the namespace {} has reported yet", instance.namespace))
        }
    }))
}

async fn objects_pending(client: &Client, policies: &Listed) -> Result<Vec<String>, RequestError> {
    let libraries = match policies.values().any(|it| imported_names(it).next().is_some()) {
        true => list_own(client, OwnKind::LIBRARY, "").await?,
        false => Listed::new(),
    };
    let line = |(name, it)| Some(format!("{name}: {}", problem(it, &libraries)?));
    let mut pending = Vec::from_iter(policies.iter().filter_map(line));
    if pending.is_empty() {
        for name in BTreeSet::from_iter(policies.values().map(|it| instance_of(it))) {
            let instance = Instance { name: name.to_owned(), ..Instance::default() };
            pending.extend(installation(client, &instance).await?.err());
        }
    }
    Ok(pending)
}

/// Why a policy is not in force as it is stored now, with its libraries as they are stored now.
fn problem(policy: &Arc<Value>, libraries: &Listed) -> Option<String> {
    let StoredObject { status, generation, .. } = StoredObject::new(policy);
    let status = Some(status).filter(|it| it.observed_generation == generation);
    let ready = status.iter().flat_map(|it| &it.conditions).find(|it| it.r#type == "Ready");
    let Some(ready) = ready else {
        let instance = instance_of(policy);
        return Some(format!("the instance {instance} has not reported on it; is that running?"));
    };
    if ready.status != "True" {
        return Some(format!("{}: {}", ready.reason, ready.message));
    }
    // An edit of a library leaves the policy's generation, and for a moment its status, as they were.
    let mut in_force = status.iter().flat_map(|it| &it.last_good).flat_map(|it| &it.libraries);
    let is_ours = |it: &&Arc<Value>| instance_of(it) == instance_of(policy);
    let is_outdated = |(name, spec): &(&String, &Value)| {
        libraries.get(*name).filter(is_ours).is_some_and(|it| it.get("spec") != Some(spec))
    };
    let (name, _) = in_force.find(is_outdated)?;
    Some(format!("the latest version of the AdmissionLibrary {name} is not in force"))
}
